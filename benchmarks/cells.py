"""What the modules of tables share: recorded runs, and their figures as text."""

import fnmatch
import statistics
from collections.abc import Iterator, Sequence

from benchmarks.records import Result, load
from gbsr_tf.training.stopping import was_cut_short

NOT_RUN = "not run"
CUT_SHORT = " (cut short)"
PAIR = ("recall@20", "ndcg@20")

# A table: its header, then its rows.
Rows = Iterator[list[str]]


def recorded(name: str, seeds: str = "?") -> list[Result]:
    """Returns the results of the runs NAME_SEED. `seeds` is a pattern."""
    results = load()
    return [results[found] for found in sorted(fnmatch.filter(results, f"{name}_{seeds}"))]


def mean(runs: list[Result], metric: str, part: str = "test") -> float:
    return statistics.mean(run[part][metric] for run in runs)


def figures(values: dict[str, float], metrics: Sequence[str] = PAIR) -> str:
    return " / ".join(f"{values[metric]:.4f}" for metric in metrics)


def pair(runs: list[Result], part: str = "test", metrics: Sequence[str] = PAIR) -> str:
    """Returns the mean Recall / NDCG, marked if a run was cut short."""
    if not runs:
        return NOT_RUN
    ours = (run for run in runs if "stopped" in run)  # Another tool's result has no epochs.
    mark = CUT_SHORT * (part != "popularity" and any(map(was_cut_short, ours)))
    return figures({metric: mean(runs, metric, part) for metric in metrics}, metrics) + mark


def spread(runs: list[Result]) -> str:
    if len(runs) < 2:
        return ""
    return figures({m: statistics.stdev(run["test"][m] for run in runs) for m in PAIR})
