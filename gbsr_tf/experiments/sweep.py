"""Runs a sweep, and keeps its table beside its trials' ordinary run folders."""

import collections
import contextlib
import dataclasses
import json
import logging
import time
from pathlib import Path
from typing import Any

from gbsr_tf.common.atomic import replacing, write_json
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import write_table
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.experiments import comparison, workers
from gbsr_tf.experiments.plan import Trial
from gbsr_tf.experiments.trial_folders import folder_names, with_stored_defaults
from gbsr_tf.runs.folder import (
    RUNS,
    SWEEP_SUMMARY,
    RunFolder,
    digest,
    source_digest,
)
from gbsr_tf.runs.formats import FORMAT_VERSION, upgrade_sweep
from gbsr_tf.runs.storage import reading
from gbsr_tf.settings.fields import Settings, setting

_FILES = (SWEEP_SUMMARY, "results.csv", "results.md", "results.tex")
_WRITE_SECONDS = 30

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepOptions(Settings):
    seeds: int = setting(1, "Runs of each setting, with seeds from --seed on.", at_least=1)
    baseline: str | None = setting(None, "The --system that the others are tested against.")
    jobs: int = setting(
        1, "Trials at once, which share this machine's cores.", at_least=1, at_most=1024
    )
    scheduler: str | None = setting(None, "A Dask scheduler's address, to run the trials there.")


def run_sweep(
    trials: list[Trial], options: SweepOptions, path: str | None
) -> tuple[Path, dict[str, Any]]:
    """Returns the sweep's folder and summary. A failed trial is recorded, and the rest go on."""
    if options.baseline not in {None, *(trial.system for trial in trials)}:
        raise UserError(f"--baseline={options.baseline} is not the name of a --system.")
    first = trials[0].config
    dataset = load_dataset(first)  # A wrong file is one mistake, not a failure of every trial.
    data_hash = dataset.digest()
    # Further seeds and higher limits keep the default name, and so the trials that have been run.
    plan = [
        (t.system, t.config.identity(), data_hash) for t in trials if t.config.seed == first.seed
    ]
    default = RUNS / f"sweep-{first.dataset or 'own'}-{digest([plan, source_digest()])}"
    folder = Path(path).expanduser() if path else default
    if RunFolder(folder).exists():
        raise UserError(f"{folder} holds a single run. Give the sweep another --run_dir.")
    with contextlib.suppress(UserError):  # A summary that is missing or damaged is written anew.
        trials = with_stored_defaults(trials, load_sweep(folder)["trials"], data_hash)
    entries: list[dict[str, Any]] = [
        {"system": t.system, "point": t.point, "seed": t.config.seed, "folder": name}
        for t, name in zip(trials, folder_names(trials, folder, data_hash), strict=True)
    ]

    # Trials that are the same run under two names run once.
    sharing = collections.defaultdict(list)
    for trial, entry in zip(trials, entries, strict=True):
        sharing[dataclasses.replace(trial.config, run_dir=str(folder / entry["folder"]))].append(
            (trial, entry)
        )
    if options.scheduler:
        outcomes = workers.run_on_dask(list(sharing), options.scheduler)
    else:
        outcomes = workers.run_locally(list(sharing), options.jobs)

    summary = {
        "format": FORMAT_VERSION,
        "metrics": [f"{m}@{k}" for k in first.top_k for m in ("recall", "ndcg")],
        "baseline": options.baseline,
        "select_on": first.select_on,
        "trials": entries,
    }
    log.info(f"{len(sharing):,} trials in {folder}")
    with owning(folder, _FILES):
        written = time.monotonic()
        for count, (config, outcome) in enumerate(outcomes, 1):
            for trial, entry in sharing[config]:
                if isinstance(outcome, BaseException):
                    entry["error"] = f"{type(outcome).__name__}: {outcome}"
                else:
                    entry["metrics"] = outcome
                log.info(f"[{count}/{len(sharing)}] {trial}: {entry.get('error', 'done')}")
            is_due = count == len(sharing) or time.monotonic() > written + _WRITE_SECONDS
            if is_due and any("metrics" in entry for entry in entries):
                _write(folder, summary)
                written = time.monotonic()
    return folder, summary


def load_sweep(folder: Path) -> dict[str, Any]:
    with reading(folder / SWEEP_SUMMARY, "Repeat the sweep's command to write it again.") as path:
        return upgrade_sweep(json.loads(path.read_bytes()))


def _write(folder: Path, summary: dict[str, Any]) -> None:
    write_json(folder / SWEEP_SUMMARY, summary)
    rows = comparison.group_rows(summary["trials"])
    records = comparison.records(rows, summary["metrics"], summary["baseline"])
    cells = ([*record.values(), summary["select_on"]] for record in records)
    with replacing(folder / "results.csv", "w") as file:
        write_table(file, [*records[0], "select_on"], cells, "csv")
    for name, render in (("results.md", comparison.markdown), ("results.tex", comparison.latex)):
        with replacing(folder / name, "w") as file:
            file.write(render(*comparison.cells(summary)))
