"""The runs behind docs/evaluating.md."""

from benchmarks.records import Result
from benchmarks.sources import SEEDS, TIMED, Runs, timed_runs_on

# Changes to the default run, one at a time.
VARIANTS = {
    "no_time": "--recent_taste_weight=0 --recent_popularity_weight=0 --trend_weight=0 "
    "--recent_friend_weight=0",
    "no_links": "--backbone=lightgcn",
}


def runs() -> Runs:
    listed: Runs = {}
    for data in TIMED:
        listed |= timed_runs_on(data, "tuned", "", SEEDS)
        for name, flags in VARIANTS.items():
            listed |= timed_runs_on(data, f"tuned_{name}", flags)
        listed |= timed_runs_on(data, "tuned_random", "--split=random", tests_on_next=False)
    return listed


def leads(metrics: Result) -> Result:
    """Returns what these runs keep of their figures by activity."""
    keys = ("from_items", "to_items", "users", "lead")
    return {"lead_by_activity": [{k: g[k] for k in keys} for g in metrics["test_by_activity"]]}
