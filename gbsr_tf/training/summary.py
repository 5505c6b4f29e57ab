"""The text that ends a run."""

from typing import Any

from gbsr_tf.config import Config
from gbsr_tf.paper import paper_row
from gbsr_tf.training.stopping import PATIENCE_EPOCHS


def summarise(config: Config, metrics: dict[str, Any]) -> str:
    """Returns the test figures beside popularity's and the paper's, and how training ended."""
    table = _table(config, metrics) if metrics["test"] else ["No test pairs, so no test figures."]
    return "\n".join([*table, *_ending(config, metrics)])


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
        state = "still improving" if len(history) - best < PATIENCE_EPOCHS else "not yet converged"
        lines.append(f"Stopped by --{stopped} while {state}. Raise it to continue this run.")
    return lines
