"""The tables on the logs that are split by time, for docs/evaluating.md and the README."""

import statistics
from collections.abc import Callable

from benchmarks.cells import NOT_RUN, Rows, figures, mean, pair, recorded, spread
from benchmarks.records import Result
from benchmarks.sources import TIMED
from gbsr_tf.experiments.figures import span

_TITLES = [title for title, _ in TIMED.values()]
_BASELINES = ("popularity", "recent popularity", "friends' most used")


def _row(
    label: str, system: str, cell: Callable[[list[Result]], str], seeds: str = "?"
) -> list[str]:
    found = (recorded(f"{data}_{system}", seeds) for data in TIMED)
    return [label, *(cell(runs) if runs else NOT_RUN for runs in found)]


def _baseline(name: str) -> Callable[[list[Result]], str]:
    return lambda runs: figures(runs[0]["comparison"]["baselines"][name])


def _lead(lead: Result) -> str:
    return "{mean:+.4f} ({low:+.4f} to {high:+.4f})".format(**lead)


def time_headline() -> Rows:
    yield ["Recall@20 / NDCG@20, split by time", *_TITLES]
    yield _row("Popularity", "tuned", _baseline("popularity"))
    yield _row("`implicit`'s ALS", "als", pair)
    yield _row("`--preset=tuned`", "tuned", pair)


def time_systems() -> Rows:
    yield ["Recall@20 / NDCG@20", *_TITLES]
    for name in _BASELINES:
        yield _row(name.capitalize(), "tuned", _baseline(name))
    yield _row("ALS", "als", pair)
    yield _row("**`tuned`**", "tuned", pair)
    yield _row("Its standard deviation over seeds", "tuned", spread)
    yield _row("Its lead in NDCG@20 over ALS, seed 0", "als", lambda r: _lead(r[0]["lead_of_run"]))


def time_costs() -> Rows:
    def seconds(runs: list[Result]) -> str:
        return f"{statistics.mean(run['cpu_seconds'] for run in runs):.0f}"

    def setting(runs: list[Result]) -> str:
        return ", ".join(f"{name} {value}" for name, value in runs[0]["setting"].items())

    yield ["", *_TITLES]
    yield _row("`tuned`: coverage", "tuned", lambda runs: f"{mean(runs, 'run', 'coverage'):.0%}")
    yield _row("ALS: coverage", "als", lambda runs: f"{runs[0]['coverage']:.0%}")
    yield _row("`tuned`: CPU seconds, the whole run", "tuned", seconds)
    yield _row("ALS: CPU seconds, one fit and its lists", "als", seconds)
    yield _row("ALS: the setting chosen", "als", setting)


def time_by_activity() -> Rows:
    yield [
        "Data",
        "Items",
        "Users",
        "Best baseline",
        "Lead in NDCG@20, seed 0",
        "In the worst seed",
    ]
    for data, (title, _) in TIMED.items():
        seeds = (run["lead_by_activity"] for run in recorded(f"{data}_tuned"))
        for number, groups in enumerate(zip(*seeds, strict=True)):
            first, worst = groups[0], min(groups, key=lambda group: group["lead"]["mean"])
            cells = [span(first), f"{first['users']:,}", first["lead"]["over"]]
            yield [title * (number == 0), *cells, _lead(first["lead"]), _lead(worst["lead"])]


def time_parts() -> Rows:
    yield ["Recall@20 / NDCG@20, seed 0", *_TITLES]
    changes = {"": "`tuned`", "_no_time": "No time terms", "_no_links": "No links"}
    for suffix, label in changes.items():
        yield _row(label, f"tuned{suffix}", pair, "0")


def time_and_random() -> Rows:
    yield ["NDCG@20, seed 0", "Split", "`tuned`", "Popularity", "Times popularity"]
    for data, (title, _) in TIMED.items():
        for label, split, suffix in ((title, "random", "_random"), ("", "by time", "")):
            cells = [NOT_RUN, "", ""]
            if runs := recorded(f"{data}_tuned{suffix}", "0"):
                ours, plain = (mean(runs, "ndcg@20", part) for part in ("test", "popularity"))
                cells = [f"{ours:.4f}", f"{plain:.4f}", f"{ours / plain:.2f}"]
            yield [label, split, *cells]
