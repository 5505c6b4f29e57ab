"""Runs and records what the docs quote: `python -m benchmarks.experiments 'yelp_tuned_*' ...`.

Runs, in order, each experiment that a pattern matches and that has no result.
`paper`, `time` and `tuned` match those whole lists. The same command resumes after a stop.
"""

import argparse
import fnmatch
import math
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import filelock

from benchmarks import paper_runs, records, time_runs, tuned_runs
from benchmarks.records import Result
from benchmarks.sources import Runs
from gbsr_tf.cli.flags import parse
from gbsr_tf.common.errors import UserError
from gbsr_tf.runs.folder import RUNS, RunFolder, digest
from gbsr_tf.settings.config import Config
from gbsr_tf.training import provenance

LISTS = {
    "paper": paper_runs.runs,
    "time": time_runs.runs,
    "tuned": tuned_runs.runs,
}
FOLDERS = RUNS / "experiments"


def experiments() -> Runs:
    return {name: flags for runs in LISTS.values() for name, flags in runs().items()}


def matching(patterns: Sequence[str]) -> Runs:
    known = experiments()
    chosen: Runs = {}
    for pattern in patterns:
        names = LISTS[pattern]() if pattern in LISTS else fnmatch.filter(known, pattern)
        if not names:
            raise UserError(f"No experiment matches {pattern!r}.")
        chosen |= {name: known[name] for name in names}
    return chosen


def is_due(name: str) -> bool:
    return name not in records.load()


def train(flags: Sequence[str], folder: Path) -> Result:
    """Returns the run's metrics. Here `--max_minutes` is CPU time: waiting for a core is free."""
    allowed, raised = parse(flags, Config, "").get("max_minutes"), list[str]()
    while True:
        command = [sys.executable, str(provenance.CHECKOUT / "run.py"), *flags, *raised]
        subprocess.run([*command, f"--run_dir={folder}"], check=True)
        metrics = RunFolder(folder).load_metrics()
        assert metrics is not None
        wall, cpu = (sum(r[k] for r in metrics["history"]) / 60 for k in ("seconds", "cpu_seconds"))
        if allowed is None or metrics["stopped"] != "max_minutes" or cpu >= allowed:
            return metrics
        raised = [f"--max_minutes={math.ceil(wall + allowed - cpu)}"]


def summary(metrics: Result) -> Result:
    """Returns a run's metrics without what is bulky or unset."""
    kept = {k: v for k, v in metrics.items() if k not in ("history", "test_by_activity")}
    config = {name: value for name, value in metrics["config"].items() if value is not None}
    return kept | {"config": config, "epochs": len(metrics["history"])}


def curve(metrics: Result) -> Result:
    history = metrics["history"]
    columns = {key: [epoch[key] for epoch in history] for key in ("val_recall@20", "val_ndcg@20")}
    return {"steps_per_epoch": history[0]["steps"], **columns}


def folder_of(name: str, flags: Sequence[str]) -> Path:
    """Other code or flags get another folder, so only the very same run is ever resumed."""
    return FOLDERS / f"{name}-{digest([provenance.code_digest(), flags])}"


def run(name: str, flags: Sequence[str]) -> None:
    folder = folder_of(name, flags)
    metrics: Result = {}

    def measure() -> Result:
        metrics.update(train(flags, folder))
        return summary(metrics) | (time_runs.leads(metrics) if name in time_runs.runs() else {})

    try:
        result = records.record(name, measure)
    except records.CodeChangedError:
        shutil.rmtree(folder)  # It may be the work of either version.
        raise
    if name in paper_runs.CURVES:
        line = {"name": name, "recorded": result["recorded"], **curve(metrics)}
        records.store([line], records.curves_file())


def run_all(runs: Runs, redo: bool) -> list[str]:
    """Returns the names of those that failed. One that another process is running is left to it."""
    failed = []
    FOLDERS.mkdir(parents=True, exist_ok=True)
    for name, flags in runs.items():
        try:
            with filelock.FileLock(FOLDERS / f".{name}.lock", blocking=False):
                if redo or is_due(name):
                    run(name, flags)
        except filelock.Timeout:
            print(f"Another process is running {name}.", file=sys.stderr)
        except subprocess.CalledProcessError:
            failed.append(name)
    return failed


def merge(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is not a file of results.")
    records.store(records.load(path).values())
    records.store(records.load(records.curves_file(path)).values(), records.curves_file())


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--redo", action="store_true", help="also replace results that exist")
    parser.add_argument("--list", action="store_true", help="only print what would run")
    parser.add_argument("--merge", type=Path, help="take the newer lines of another results file")
    given = parser.parse_args(arguments)
    try:
        runs = matching(given.patterns)
        if given.merge:
            merge(given.merge)
        elif not runs:
            parser.error("name the experiments to run")
        if given.list:
            print(*(name for name in runs if given.redo or is_due(name)), sep="\n")
        elif runs and (failed := run_all(runs, given.redo)):
            sys.exit(f"Failed: {', '.join(failed)}. Repeat the command to retry.")
    except UserError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
