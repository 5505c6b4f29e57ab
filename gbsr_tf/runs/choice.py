"""Which run a command means. docs/outputs.md gives the rule."""

import dataclasses
import logging
import os
from pathlib import Path
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.runs.folder import RUNS, SWEEP_SUMMARY, RunFolder
from gbsr_tf.runs.versions import PublishedFolder

_YARDSTICK = "popularity"

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Candidate:
    """`time` is empty for a run of format 1, which so sorts first; `config` if it is unfinished."""

    path: Path
    time: str
    config: dict[str, Any]

    @property
    def standing(self) -> tuple[bool, bool]:
        """Real data comes before the demo, and then a real model before a yardstick or a test."""
        is_trial = self.config["backbone"] == _YARDSTICK or self.config["fake_links"]
        return self.config["dataset"] != "demo", not is_trial

    def __str__(self) -> str:
        data = self.config["dataset"] or self.config["interactions"]
        planted = ", planted links" if self.config["fake_links"] else ""
        time = f"{self.time[:19]} UTC" if self.time else "no recorded time"
        return f"{self.path} ({data}, {self.config['backbone']}{planted}, {time})"


def run_folder(path: Path) -> RunFolder:
    """A published folder means its current version."""
    published = PublishedFolder(path)
    return published.current() if published.exists() else RunFolder(path)


def finished_run(path: str | os.PathLike[str] | None) -> RunFolder:
    """Returns the finished run at `path`, by default the newest real one under runs/."""
    folder = run_folder(_choose() if path is None else Path(path).expanduser())
    if (folder.path / SWEEP_SUMMARY).exists():
        raise UserError(f"{path} is a sweep. Its results.csv names each row's run folder.")
    if not folder.exists() and not folder.cure:
        raise UserError(f"{path} is not a run folder: it has no run.json.")
    folder.manifest()
    folder.finished_metrics()
    return folder


def _choose() -> Path:
    runs = sorted(_candidates(), key=lambda run: run.time, reverse=True)
    finished = [run for run in runs if run.config]
    if not finished:
        stopped = "".join(f" {run.path} has not finished." for run in runs)
        raise UserError(
            f"No finished run under {RUNS}/.{stopped} Train first, or give a --run_dir."
        )
    best = max(run.standing for run in finished)
    chosen, *rivals = peers = [run for run in finished if run.standing == best]
    for rival in rivals:
        # A benchmark that was run since may or may not be meant to replace the user's own data.
        if rival.time == chosen.time or (chosen.config["dataset"] and not rival.config["dataset"]):
            listing = "".join(f"\n  {run}" for run in peers)
            raise UserError(f"It is unclear which run is meant. Give one as --run_dir:{listing}")
    log.info("Using the run %s", chosen)
    for run in runs:
        if run is chosen or run.time < chosen.time:
            continue
        age = "newer" if run.time else "perhaps newer"
        if run.config:
            log.warning(f"Passed over {run}, which is {age} but a trial. --run_dir selects it.")
        else:
            log.warning(f"{run.path} is {age}, but has not finished. Repeat its command to go on.")
    return chosen.path


def _candidates() -> list[_Candidate]:
    """A folder that cannot be read may be the one that is meant, so it stops the choice."""
    paths = {file.parent.resolve(): file.parent for file in sorted(RUNS.glob("*/run.json"))}
    found = []
    for folder in map(RunFolder, paths.values()):
        try:
            time, metrics = folder.manifest()["time"], folder.load_metrics()
        except UserError as error:
            raise UserError(
                f"Give a --run_dir, since {folder.path} cannot be compared with the others: {error}"
            ) from error
        found.append(_Candidate(folder.path, time or "", metrics["config"] if metrics else {}))
    return found
