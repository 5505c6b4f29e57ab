"""A published folder: numbered copies of finished runs, and one file that names the current one.

Every change is one rename of that file. What it does not list is cleared away afterwards or, if the
process dies first, the next time.
"""

import contextlib
import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gbsr_tf.common.atomic import locked, replacing, write_json
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.formats import FORMAT_VERSION, check_format
from gbsr_tf.runs.storage import reading

_INDEX, _VERSIONS, _WORK = "published.json", "versions", ".training"
_MARK = ".gbsr-version.json"  # In each version: its number and its files.
_CURE = "Go back with `gbsr rollback`, or publish again."

log = logging.getLogger(__name__)

Size = dict[str, int]


class PublishedFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._index = path, path / _INDEX

    def exists(self) -> bool:
        return self._index.exists() or (self.path / _WORK).exists()

    def history(self) -> list[dict[str, Any]]:
        """Returns the `number`, `version` and data `size` of each version, the current one last."""
        if not self._index.exists():
            return []
        cure = "Restore it, or delete it and publish again, which removes all earlier versions."
        with reading(self._index, cure) as path:
            index = json.loads(path.read_bytes())
            check_format(index["format"])
            return [
                {
                    "number": int(each["number"]),
                    "version": each["version"],
                    "size": {**each["size"]},
                }
                for each in index["versions"]
            ]

    def current(self) -> RunFolder:
        if history := self.history():
            return self._folder(history[-1]["number"])
        raise UserError(f"Nothing has been published to {self.path} yet.")

    @contextlib.contextmanager
    def night(self) -> Iterator[Path]:
        """Yields where to train, and keeps other publishers out. A rollback can still come."""
        if RunFolder(self.path).exists():
            raise UserError(f"{self.path} is a run folder. Publish to a folder of its own.")
        with owning(self.path, {_INDEX, _VERSIONS, _WORK}):
            (self.path / _WORK).mkdir(exist_ok=True)
        with locked(self.path / _WORK):
            yield self.path / _WORK / "run"

    def add(self, run: RunFolder, size: Size, keep: int) -> None:
        """Makes a copy of `run` the current version. Call it within `night`."""
        staged, versions = self.path / _WORK / "version", self.path / _VERSIONS
        shutil.rmtree(staged, ignore_errors=True)
        names = [file.relative_to(run.path).as_posix() for file in run.result_files()]
        for name in names:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            with (run.path / name).open("rb") as source, replacing(staged / name) as copy:
                shutil.copyfileobj(source, copy)
        version = RunFolder(staged).load_result()[1].version
        with locked(self.path):
            history = self.history()
            if history and history[-1]["version"] == version and self._loads(history[-1]):
                log.info("The current version is this very recommender already.")
                shutil.rmtree(staged)
            else:
                versions.mkdir(exist_ok=True)
                taken = [int(entry.name) for entry in versions.iterdir() if entry.name.isdecimal()]
                number = max([0, *taken, *(each["number"] for each in history)]) + 1
                write_json(staged / _MARK, {"number": number, "files": names})
                staged.rename(self._folder(number).path)
                history.append({"number": number, "version": version, "size": size})
            self._switch(history[-keep:])
            kept = {str(each["number"]) for each in history[-keep:]}
            for entry in versions.iterdir():
                if entry.name not in kept:
                    _remove_version(entry)

    def roll_back(self) -> RunFolder:
        """Makes the latest earlier version that is sound the current one, and returns it."""
        if not self.exists():
            raise UserError(f"{self.path} is not a folder that --publish wrote.")
        with locked(self.path):
            history = self.history()[:-1]
            while history and not self._loads(history[-1]):
                history.pop()
            if not history:
                raise UserError(f"{self.path} has no sound earlier version. Nothing was changed.")
            self._switch(history)
        return self.current()

    def _switch(self, history: list[dict[str, Any]]) -> None:
        write_json(self._index, {"format": FORMAT_VERSION, "versions": history})

    def _folder(self, number: int) -> RunFolder:
        return RunFolder(self.path / _VERSIONS / str(number), _CURE)

    def _loads(self, entry: dict[str, Any]) -> bool:
        folder = self._folder(entry["number"])
        try:
            folder.manifest()
            folder.load_result()
        except UserError:
            log.warning("%s is damaged, and is passed over.", folder.path)
            return False
        return True


def _remove_version(folder: Path) -> None:
    """Removes the files that `add` wrote there, if any, and folders that are then empty."""
    try:
        mark = json.loads((folder / _MARK).read_bytes())
    except OSError, ValueError:
        return
    if str(mark["number"]) != folder.name:  # Someone's copy.
        return
    files = [folder / name for name in (*mark["files"], _MARK)]
    for file in files:
        file.unlink(missing_ok=True)
    for parent in sorted({file.parent for file in files}, reverse=True):
        with contextlib.suppress(OSError):
            parent.rmdir()
