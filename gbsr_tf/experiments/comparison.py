"""The table of a sweep: means over seeds, the winners on validation, and a paired test."""

import dataclasses
import re
import statistics
from collections.abc import Sequence
from typing import Any

from scipy import stats

from gbsr_tf.experiments.plan import describe
from gbsr_tf.ranking.evaluation import SELECTION_METRIC
from gbsr_tf.training.stopping import was_cut_short


@dataclasses.dataclass
class Row:
    """One system at one point of the grid. `runs` has the metrics of each finished seed.

    `folder` is that of the first of them.
    """

    system: str
    point: dict[str, Any]
    runs: dict[int, dict[str, Any]] = dataclasses.field(default_factory=dict)
    folder: str = ""

    @property
    def label(self) -> str:
        return " ".join([self.system, *describe(self.point)])

    def values(self, part: str, metric: str) -> list[float]:
        return [run[part][metric] for run in self.runs.values() if metric in run[part]]

    @property
    def validation(self) -> float | None:
        scores = self.values("validation", SELECTION_METRIC)
        return statistics.mean(scores) if scores else None


def group_rows(trials: Sequence[dict[str, Any]]) -> list[Row]:
    """Takes the trials of sweep.json."""
    rows: dict[str, Row] = {}
    for trial in trials:
        row = Row(trial["system"], trial["point"])
        row = rows.setdefault(row.label, row)
        if "metrics" in trial:
            row.runs[trial["seed"]] = trial["metrics"]
            row.folder = row.folder or trial["folder"]
    return list(rows.values())


def winners(rows: Sequence[Row]) -> dict[str, Row]:
    """Returns each system's best row on validation, or its only one. Test figures play no part."""
    best = {}
    for system in dict.fromkeys(row.system for row in rows):
        own = [row for row in rows if row.system == system]
        scored = [r for r in own if r.runs and (len(own) == 1 or r.validation is not None)]
        if scored:
            best[system] = max(scored, key=lambda row: row.validation or 0)
    return best


def paired_p_value(row: Row, baseline: Row) -> float | None:
    """A two-sided t-test of test NDCG@20, paired by seed. It needs two seeds that differ."""
    pairs = [
        (run["test"][SELECTION_METRIC], baseline.runs[seed]["test"][SELECTION_METRIC])
        for seed, run in row.runs.items()
        if run["test"] and seed in baseline.runs and baseline.runs[seed]["test"]
    ]
    if len({ours - theirs for ours, theirs in pairs}) < 2:
        return None
    return float(stats.ttest_rel(*zip(*pairs, strict=True)).pvalue)


def records(rows: Sequence[Row], metrics: Sequence[str], baseline: str | None) -> list[dict]:
    """Returns each row's figures by name; one that cannot be computed is None."""
    best = winners(rows)
    against, result = best.get(baseline or ""), []
    for row in rows:
        record: dict[str, Any] = {
            "system": row.system,
            "settings": " ".join(describe(row.point)),
            "winner": best.get(row.system) is row,
            "seeds": len(row.runs),
            "cut_short": sum(map(was_cut_short, row.runs.values())),
            "validation": row.validation,
        }
        for metric in metrics:
            values = row.values("test", metric)
            record[metric] = statistics.mean(values) if values else None
            record[f"{metric}_sd"] = statistics.stdev(values) if len(values) > 1 else None
        record["p"] = paired_p_value(row, against) if against else None
        result.append(record | {"folder": row.folder})
    return result


def cells(sweep: dict[str, Any]) -> tuple[list[list[str]], list[str]]:
    """Returns the table for people, its header first, and the notes under it."""
    metrics, baseline = sweep["metrics"], sweep["baseline"]
    figures = records(group_rows(sweep["trials"]), metrics, baseline)
    table = [["System", "Seeds", "Validation", *metrics, *["p"] * bool(baseline)]]
    for r in figures:
        marks = " *" * bool(r["winner"] and r["settings"]) + " (cut short)" * bool(r["cut_short"])
        line = [
            f"{r['system']} {r['settings']}".strip() + marks,
            str(r["seeds"]),
            _number(r["validation"]),
        ]
        for metric in metrics:
            spread = r[f"{metric}_sd"]
            line.append(_number(r[metric]) + ("" if spread is None else f" ± {spread:.4f}"))
        table.append(line + ["-" if r["p"] is None else f"{r['p']:.2g}"] * bool(baseline))
    notes = ["Test figures are the mean ± standard deviation over seeds; validation is NDCG@20."]
    if any(r["seeds"] and r["validation"] is None for r in figures):
        notes.append("There are too few pairs for validation, so no settings were chosen.")
    if any(r["seeds"] and r[metrics[0]] is None for r in figures):
        notes.append("There are no test pairs.")
    if any(r["winner"] and r["settings"] for r in figures):
        notes.append("* marks the settings that each system's validation score chose.")
    if baseline:
        notes.append(f"p: two-sided t-test of test NDCG@20 against {baseline}, paired by seed.")
    if sweep["select_on"] == "test":
        notes.append("With select_on=test, validation IS the test set, which flatters the result.")
    return table, notes


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def markdown(table: list[list[str]], notes: list[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\|<>\[\]`&]|\*(?=\S)|\b_", r"\\\g<0>", text)

    table = [[escaped(cell) for cell in row] for row in table]
    widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    lines = ["| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in rows]
    return "\n".join([*lines, "", escaped(" ".join(notes)), ""])


_LATEX = {ord(c): f"\\{c}" for c in "&%$#_{}"} | {
    ord("\\"): r"\textbackslash{}",
    ord("~"): r"\textasciitilde{}",
    ord("^"): r"\textasciicircum{}",
    ord("<"): "$<$",
    ord(">"): "$>$",
    ord("|"): "$|$",
    ord("±"): r"$\pm$",
}


def latex(table: list[list[str]], notes: list[str]) -> str:
    # The braces keep a name that starts with [ or * from being read as an argument of \\.
    header, *body = ("{}" + " & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in table)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    lines = [opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join([*(f"% {note}" for note in notes), *lines, ""])
