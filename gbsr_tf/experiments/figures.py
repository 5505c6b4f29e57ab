"""The report's figures, after the paper's Figures 3 to 5. Each returns None if it has no data."""

import io
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gbsr_tf.experiments.comparison import Row
from gbsr_tf.runs.saved import Serving
from gbsr_tf.training.stopping import SCORE

MAX_FRIENDS_SHOWN = 40
# An id with a $ is no formula. Text stays text, so that a browser finds a font for any script.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gbsr",
    "axes.spines.top": False,
    "axes.spines.right": False,
}

Runs = dict[str, dict[str, Any]]


def styled() -> Any:
    return matplotlib.rc_context(STYLE)


def as_svg(axes: Axes) -> bytes:
    file, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()


def _axes(**labels: str) -> Axes:
    return Figure(figsize=(6, 3.8), layout="constrained").add_subplot(**labels)


def convergence(runs: Runs) -> Axes | None:
    axes = _axes(xlabel="Epoch", ylabel="NDCG@20 on the pairs that choose the epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    lines = {}
    for label, run in runs.items():
        scores = {r["epoch"]: r[SCORE] for r in run["history"] if SCORE in r}
        if scores:
            best = [list(scores).index(run["best_epoch"])]
            (lines[label],) = axes.plot(list(scores), list(scores.values()), "-o", markevery=best)
    if lines:
        axes.legend(lines.values(), lines, frameon=False, fontsize="small")
    return axes if lines else None


def span(group: dict[str, Any]) -> str:
    """Names a group of `test_by_activity`."""
    low, high = group["from_items"], group["to_items"]
    return f"{low}+" if high is None else f"{low}–{high}" if low < high else str(low)


def shared_baselines(runs: Runs) -> list[str]:
    """Returns those that scored alike in all runs. Other data, or planted links, changes them."""
    first, *others = (run["comparison"].get("intervals", {}) for run in runs.values())
    names = (name for name in first if name != "run")
    return [name for name in names if all(each.get(name) == first[name] for each in others)]


def accuracy_by_activity(runs: Runs) -> Axes | None:
    tested = {
        label: [g for g in run["test_by_activity"] if g["users"]] for label, run in runs.items()
    }
    tested = {label: groups for label, groups in tested.items() if groups}
    if not tested:
        return None
    everyone = sorted(itertools.chain(*tested.values()), key=lambda group: group["from_items"])
    sizes = {
        span(g): {each["users"] for each in everyone if span(each) == span(g)} for g in everyone
    }
    series = [(label, groups, "run") for label, groups in tested.items()]
    series += [(name, series[0][1], name) for name in shared_baselines(runs)]
    axes = _axes(
        xlabel="Items that the user had (number of users)",
        ylabel="Test NDCG@20" + ", with 95% intervals" * any(g["intervals"] for g in everyone),
    )
    bars, width = list[Any](), 0.8 / len(series)
    for number, (_, groups, name) in enumerate(series):
        found = [g["intervals"].get(name, {"mean": g["ndcg@20"], "low": None}) for g in groups]
        places = [list(sizes).index(span(g)) + (number + 0.5) * width - 0.4 for g in groups]
        margins = [np.nan if each["low"] is None else each["mean"] - each["low"] for each in found]
        means, colour = [each["mean"] for each in found], f"C{number}"
        bars.append(
            axes.bar(places, means, width, color=colour, alpha=1 if name == "run" else 0.45)
        )
        if not np.isnan(margins).all():
            axes.errorbar(places, means, margins, fmt="none", ecolor="0.2", elinewidth=0.8)
    names = [name + f"\n({max(users):,})" * (len(users) == 1) for name, users in sizes.items()]
    axes.set_xticks(range(len(names)), names)
    axes.set_ylim(0, min(axes.get_ylim()[1], 1))
    labels = [label for label, *_ in series]
    axes.figure.legend(
        bars, labels, loc="outside upper center", ncols=2, frameon=False, fontsize="small"
    )
    return axes


def confidence_spread(serving: Serving) -> Axes:
    mean, spread = serving.confidence.mean(), serving.confidence.std()
    axes = _axes(
        xlabel=f"Confidence (mean {mean:.3f}, standard deviation {spread:.3f})", ylabel="Links"
    )
    axes.stairs(*np.histogram(serving.confidence, bins=40, range=(0, 1)), fill=True)
    if serving.is_planted is not None:
        planted = serving.confidence[serving.is_planted]
        axes.stairs(*np.histogram(planted, bins=40, range=(0, 1)), fill=True, label="Planted")
        axes.legend(frameon=False)
    return axes


def ego_network(serving: Serving, user: int) -> Axes:
    """A hub's friends are thinned evenly over their order of confidence."""
    entries = np.flatnonzero(serving.links[0] == user)
    entries = entries[np.argsort(serving.confidence[entries], kind="stable")]
    total = len(entries)
    entries = entries[np.linspace(0, total - 1, min(total, MAX_FRIENDS_SHOWN), dtype=int)]
    angles = np.linspace(0, 2 * np.pi, len(entries), endpoint=False)
    x, y = np.cos(angles), np.sin(angles)
    note = ", some perhaps planted" if serving.has_unmarked_links else ""
    if serving.is_planted is not None:
        note = " (* planted)"
    axes = _axes(
        aspect="equal",
        title=f"{_short(serving.user_ids[user])}: {len(entries)} of {total:,} friends{note}",
    )
    axes.plot([0 * x, x], [0 * y, y], color="0.85", linewidth=0.8, zorder=0)
    shade = serving.confidence[entries]
    dots = axes.scatter(x, y, 130, shade, cmap="Blues", vmin=0, vmax=1, edgecolors="0.4")
    axes.scatter(0, 0, 200, "tab:red")
    for entry, angle in zip(entries, angles, strict=True):
        mark = "*" if serving.is_planted is not None and serving.is_planted[entry] else ""
        axes.text(
            1.12 * np.cos(angle),
            1.12 * np.sin(angle),
            _short(serving.user_ids[serving.links[1, entry]]) + mark,
            rotation=np.degrees(angle) + 180 * (np.cos(angle) < 0),
            rotation_mode="anchor",
            ha="left" if np.cos(angle) >= 0 else "right",
            va="center",
            fontsize="x-small",
        )
    axes.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6))
    axes.set_axis_off()
    axes.figure.colorbar(dots, label="Confidence", shrink=0.8)
    return axes


def _short(name: str) -> str:
    """SVG cannot hold control characters."""
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= 14 else name[:13] + "…"


def heat_map(rows: Sequence[Row]) -> Axes | None:
    """Where other settings vary too, a cell shows their best."""
    scores: dict[tuple[float, float], float] = {}
    for row in rows:
        if {"beta", "sigma2"} <= row.point.keys() and row.validation is not None:
            cell = row.point["sigma2"], row.point["beta"]
            scores[cell] = max(scores.get(cell, 0), row.validation)
    if not scores:
        return None
    widths, betas = (sorted(set(values)) for values in zip(*scores, strict=True))
    grid = np.array([[scores.get((width, beta), np.nan) for beta in betas] for width in widths])
    axes = _axes(xlabel="β", ylabel="σ²", title="Validation NDCG@20")
    axes.imshow(grid, cmap="Blues", aspect="auto", origin="lower")
    axes.set_xticks(range(len(betas)), [f"{beta:g}" for beta in betas])
    axes.set_yticks(range(len(widths)), [f"{width:g}" for width in widths])
    for (width, beta), score in scores.items():
        colour = "white" if score > 0.4 * np.nanmin(grid) + 0.6 * np.nanmax(grid) else "black"
        place = betas.index(beta), widths.index(width)
        axes.text(*place, f"{score:.4f}", ha="center", va="center", color=colour)
    return axes
