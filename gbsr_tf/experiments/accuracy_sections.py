"""What the report shows of a run beside the baselines. A run of format 1 recorded no intervals."""

from typing import Any

from gbsr_tf.experiments import figures
from gbsr_tf.experiments.page import Page, html_table
from gbsr_tf.ranking.evaluation import SELECTION_METRIC

_NOTE = (
    "In brackets are 95% intervals over users. "
    "Coverage is the share of all items that are in someone's first 20."
)


def add_accuracy(page: Page, runs: figures.Runs) -> None:
    compared = {label: run for label, run in runs.items() if run["comparison"]}
    if compared:
        page.add("Against the baselines", f"{html_table(_systems(compared))}<p>{_NOTE}</p>", True)
    if len(runs) == len(compared) == 1:
        (run,) = runs.values()
        table = html_table(_groups(run["test_by_activity"]))
        page.add("The lead by a user's items", table, True)
    page.add_figure("activity", "Accuracy by a user's items", figures.accuracy_by_activity(runs))


def _systems(runs: figures.Runs) -> list[list[str]]:
    def row(label: str, run: dict[str, Any], name: str) -> list[str]:
        found = run["comparison"]["intervals"][name]
        return [label, _spelled(found), f"{run['coverage'][name]:.1%}"]

    table = [["System", "Test NDCG@20", "Coverage", "Best baseline", "Lead over it"]]
    for label, run in runs.items():
        lead = run["comparison"]["lead"]
        table.append([*row(label, run, "run"), lead["over"], _spelled(lead, "+")])
    first = next(iter(runs.values()))
    return table + [[*row(name, first, name), "", ""] for name in figures.shared_baselines(runs)]


def _groups(groups: list[dict[str, Any]]) -> list[list[str]]:
    table = [["Items", "Users", "NDCG@20", "Best baseline", "Lead over it"]]
    for group in groups:
        ours, lead = f"{group[SELECTION_METRIC]:.4f}", group["lead"]
        users = f"{group['users']:,}"
        table.append([figures.span(group), users, ours, lead["over"], _spelled(lead, "+")])
    return table


def _spelled(interval: dict[str, Any], sign: str = "") -> str:
    mean, low, high = (f"{interval[key] or 0:{sign}.4f}" for key in ("mean", "low", "high"))
    return mean if interval["low"] is None else f"{mean} ({low} to {high})"
