"""Files that are either whole or as they were before, whenever the process dies."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import filelock

from gbsr_tf.common.errors import UserError


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes this process the folder's only writer. The lock goes with the process if it dies."""
    try:
        lock = filelock.FileLock(folder / ".gbsr.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another process is writing to {folder}.") from None
    with lock:
        yield


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb") -> Iterator[IO]:
    """Opens a file that takes the place of `path` on success. Writers must hold a lock."""
    partial = path.with_name(f".{path.name}.partial")
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    try:
        with partial.open(mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path, "w") as file:
        json.dump(value, file, indent=1, allow_nan=False)
        file.write("\n")
