"""The text that ends a run."""

from typing import Any

from gbsr_tf.config import Config
from gbsr_tf.paper import paper_row
from gbsr_tf.training.stopping import PATIENCE


def summarise(config: Config, metrics: dict[str, Any]) -> str:
    """Returns the test figures beside popularity's and the paper's, and how training ended."""
    table = _table(config, metrics) if metrics["test"] else ["No test pairs, so no test figures."]
    return "\n".join([*table, *_ending(config, metrics), *_extras(config, metrics)])


def _table(config: Config, metrics: dict[str, Any]) -> list[str]:
    system = config.backbone + ("" if config.denoiser == "none" else f" + {config.denoiser}")
    rows = {system: metrics["test"], "popularity": metrics["popularity"]}
    if paper := paper_row(metrics["config"]):
        rows[f"paper's {paper[0]}"] = paper[1]
    names = [f"{metric}@{k}" for k in config.top_k for metric in ("recall", "ndcg")]
    cells = [["test", *names]]
    for label, figures in rows.items():
        cells.append([label, *(f"{figures[n]:.4f}" if n in figures else "-" for n in names)])
    width = max(len(row[0]) for row in cells)
    return [row[0].ljust(width) + "".join(cell.rjust(12) for cell in row[1:]) for row in cells]


def _ending(config: Config, metrics: dict[str, Any]) -> list[str]:
    history, best, stopped = metrics["history"], metrics["best_epoch"], metrics["stopped"]
    if not history:
        return []
    if "val_ndcg@20" not in history[-1]:
        lines = [
            f"Trained for {history[-1]['steps']:,} steps; too few pairs to choose an epoch on."
        ]
    else:
        on = "validation" if config.select_on == "validation" else "the TEST set (optimistic)"
        lines = [f"Best epoch: {best} of {len(history)}, chosen on {on}."]
    if stopped in ("epochs", "max_minutes"):
        is_recent = len(history) - best < PATIENCE[config.loss][0]
        state = "still improving" if is_recent else "not yet converged"
        lines.append(f"Stopped by --{stopped} while {state}. Raise it to continue this run.")
    return lines


def _extras(config: Config, metrics: dict[str, Any]) -> list[str]:
    lines, blend, links = [], metrics.get("blend", {}), metrics["links"]
    if any(blend.values()):
        weights = ", ".join(f"{name} {weight:g}" for name, weight in blend.items())
        lines.append(f"Weights in the score: {weights}.")
    if links["random_share"] is not None:
        lines.append(f"Links that look random: {links['random_share']:.0%}.")
    if links["auc"] is not None:
        lines.append(f"AUC of confidence, real against fake links: {links['auc']:.3f}.")
    return lines
