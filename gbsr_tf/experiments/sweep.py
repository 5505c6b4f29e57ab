"""Runs a sweep, and keeps its table beside its trials' ordinary run folders."""

import dataclasses
import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from gbsr_tf.atomic import replacing, write_json
from gbsr_tf.errors import UserError
from gbsr_tf.experiments import comparison, workers
from gbsr_tf.experiments.plan import Trial
from gbsr_tf.owned import owning
from gbsr_tf.runs import FORMAT_VERSION, RUNS, reading
from gbsr_tf.settings import Settings, setting
from gbsr_tf.tables import write_table

SUMMARY = "sweep.json"
_FILES = (SUMMARY, "results.csv", "results.md", "results.tex")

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
    folder = Path(path).expanduser() if path else RUNS / _name(trials)
    # Trials that are the same run, such as LightGCN's under two names, run once.
    configs = list(dict.fromkeys(trial.config for trial in trials))
    if options.scheduler:
        outcomes = workers.run_on_dask(configs, folder, options.scheduler)
    else:
        outcomes = workers.run_locally(configs, folder, options.jobs)

    entries: list[dict[str, Any]] = [
        {"system": t.system, "point": t.point, "seed": t.config.seed} for t in trials
    ]
    summary = {
        "format": FORMAT_VERSION,
        "metrics": [f"{m}@{k}" for k in trials[0].config.top_k for m in ("recall", "ndcg")],
        "baseline": options.baseline,
        "trials": entries,
    }
    log.info(f"{len(configs):,} trials in {folder}")
    with owning(folder, _FILES):
        for count, (number, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, BaseException):
                result: dict[str, Any] = {"error": f"{type(outcome).__name__}: {outcome}"}
            else:
                result = {"folder": outcome[0], "metrics": outcome[1]}
            for trial, entry in zip(trials, entries, strict=True):
                if trial.config == configs[number]:
                    entry |= result
                    log.info(f"[{count}/{len(configs)}] {trial}: {result.get('error', 'done')}")
        _write(folder, summary)
    return folder, summary


def load_sweep(folder: Path) -> dict[str, Any]:
    with reading(folder / SUMMARY, "Repeat the sweep's command to write it again.") as path:
        return json.loads(path.read_bytes())


def _name(trials: list[Trial]) -> str:
    """Further seeds and higher limits keep the name, and so the trials that have been run."""
    first = trials[0].config
    plan = [(t.system, t.config.identity()) for t in trials if t.config.seed == first.seed]
    digest = hashlib.sha256(json.dumps([first.interactions, plan]).encode()).hexdigest()
    return f"sweep-{first.dataset or 'own'}-{digest[:10]}"


def _write(folder: Path, summary: dict[str, Any]) -> None:
    write_json(folder / SUMMARY, summary)
    rows = comparison.group_rows(summary["trials"])
    records = comparison.records(rows, summary["metrics"], summary["baseline"])
    with replacing(folder / "results.csv", "w") as file:
        write_table(file, list(records[0]), (list(r.values()) for r in records), "csv")
    for name, render in (("results.md", comparison.markdown), ("results.tex", comparison.latex)):
        with replacing(folder / name, "w") as file:
            file.write(render(*comparison.cells(summary)))
