"""An output folder that may also hold the user's own files."""

import contextlib
import json
from collections.abc import Collection, Iterator
from pathlib import Path

from gbsr_tf.common.atomic import locked, write_json
from gbsr_tf.common.errors import UserError

_LEDGER = ".gbsr-files.json"


@contextlib.contextmanager
def owning(folder: Path, names: Collection[str]) -> Iterator[set[str]]:
    """Locks `folder` and records `names` as ours. A `social.csv` that is not may be an input.

    Yields the names that were ours before.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, where a folder is needed.")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        ledger = folder / _LEDGER
        try:
            ours = set(json.loads(ledger.read_bytes())) if ledger.exists() else set()
        except (ValueError, TypeError) as error:
            raise UserError(f"{ledger} is damaged. Write to a new folder.") from error
        for name in sorted(set(names) - ours):
            if (folder / name).exists():
                raise UserError(
                    f"{folder / name} was not written by gbsr, so it is not replaced. "
                    "Move it, or use another folder."
                )
        write_json(ledger, sorted(ours | set(names)))
        yield ours
