"""Files that are either whole or as they were before, whenever the process dies."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Self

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
def naming(path: Path | str) -> Iterator[None]:
    """Adds `path` to a failed write, such as to a full disk, which by itself names no file."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise


class Replacement:
    """Files that take the place of others together, on success. Writers must hold a lock.

    Nothing changes until all are written. Then the old ones go before any new one comes, so those
    that exist at any moment belong together. The last one written goes first and comes last: while
    it exists, so do all. The first is replaced in one step, and is never missing.
    """

    def __init__(self) -> None:
        self._partials: dict[Path, Path] = {}

    def partial(self, path: Path) -> Path:
        """Returns where to write the file, or the new folder, that is to become `path`."""
        self._partials[path] = partial = path.with_name(f".{path.name}.partial")
        _remove(partial)
        return partial

    @contextlib.contextmanager
    def open(self, path: Path, mode: str = "wb") -> Iterator[IO]:
        text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
        with naming(path), self.partial(path).open(mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    def write_json(self, path: Path, value: Any) -> None:
        with self.open(path, "w") as file:
            json.dump(value, file, indent=1, allow_nan=False)
            file.write("\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        try:
            if error_type is None:
                for path in reversed(list(self._partials)[1:]):
                    path.unlink(missing_ok=True)
                for path, partial in self._partials.items():
                    partial.replace(path)
        finally:
            for partial in self._partials.values():
                _remove(partial)


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb") -> Iterator[IO]:
    """Opens a file that takes the place of `path` on success. Writers must hold a lock."""
    with Replacement() as files, files.open(path, mode) as file:
        yield file


def write_json(path: Path, value: Any) -> None:
    with Replacement() as files:
        files.write_json(path, value)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
