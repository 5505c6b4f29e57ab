"""The text that ends a run."""

from typing import Any

from gbsr_tf.data.description import counted
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.config import Config
from gbsr_tf.training.published import paper_row
from gbsr_tf.training.stopping import SCORE, patient_epochs, was_cut_short

# A gate that gives a link this confidence lets it through more often than not.
KEPT_CONFIDENCE = 0.5


def summarise(config: Config, metrics: dict[str, Any]) -> str:
    """Returns the test figures beside the baselines' and the paper's, and how training ended."""
    return "\n".join([*aligned(cells(config, metrics)), *notes(config, metrics)])


def aligned(rows: list[list[str]]) -> list[str]:
    width = max((len(row[0]) for row in rows), default=0)
    return [row[0].ljust(width) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows]


def system_name(config: Config) -> str:
    is_idle = BACKBONES[config.backbone].is_trained and not config.is_trained
    name = ("closed form" if is_idle else config.backbone) + (
        "" if config.denoiser == "none" else f" + {config.denoiser}"
    )
    is_papers = config.preset == "paper" or not BACKBONES[config.backbone].is_trained
    return name if is_papers else f"{name} ({config.preset})"


def cells(config: Config, metrics: dict[str, Any]) -> list[list[str]]:
    """Returns the table of test figures, its header first, or nothing."""
    if not metrics["test"]:
        return []
    baselines = metrics["comparison"].get("baselines", {"popularity": metrics["popularity"]})
    rows = {system_name(config): metrics["test"]} | baselines
    if paper := paper_row(metrics["config"]):
        rows[f"paper's {paper[0]}"] = paper[1]
    names = [f"{metric}@{k}" for k in config.top_k for metric in ("recall", "ndcg")]
    table = [["test", *names]]
    for label, figures in rows.items():
        table.append([label, *(f"{figures[n]:.4f}" if n in figures else "-" for n in names)])
    return table


def notes(config: Config, metrics: dict[str, Any]) -> list[str]:
    lines = [] if metrics["test"] else ["No test pairs, so no test figures."]
    lines += lead_notes(metrics["comparison"]) if metrics["comparison"] else []
    lines += _ending(config, metrics) if metrics["history"] else []
    blend, links = metrics.get("blend", {}), metrics["links"]
    if any(weight for name, weight in blend.items() if name != "taste"):
        weights = ", ".join(f"{name} {weight:.2g}" for name, weight in blend.items() if weight)
        lines.append(f"Weights in a typical user's score: {weights}.")
    if links["random_share"] is not None:
        lines.append(f"Links that look random: {links['random_share']:.0%}.")
    lines += kept_every_link(config.denoiser, links.get("least_confidence"))
    if links["auc"] is not None:
        lines.append(f"AUC of confidence, real against fake links: {links['auc']:.3f}.")
    return lines


def kept_every_link(denoiser: str, least_confidence: float | None) -> list[str]:
    """Returns a sentence if the run has a gate that dropped no link, and otherwise nothing."""
    if not DENOISERS[denoiser].gate or (least_confidence or 0) < KEPT_CONFIDENCE:
        return []
    return [
        f"The gate has kept every link: the lowest confidence is {least_confidence:.2f}. "
        "To look for false links, use `gbsr links`."
    ]


def lead_notes(comparison: dict[str, Any]) -> list[str]:
    lead, users = comparison["lead"], counted(comparison["users"], "user")
    if comparison["users"] < comparison["of_users"]:
        users = f"a sample of {users}, out of {comparison['of_users']:,}"
    line = f"Lead in ndcg@20 over {lead['over']}: {lead['mean']:+.4f}"
    if lead["low"] is None:
        return [f"{line}, for {users}, which shows nothing."]
    lines = [f"{line} (95% interval {lead['low']:+.4f} to {lead['high']:+.4f}, over {users})."]
    if lead["high"] < 0:
        lines.append(f"This run is WORSE than {lead['over']}.")
    elif lead["low"] <= 0:
        lines.append(f"This run does NOT beat {lead['over']} by more than chance.")
    return lines


def _ending(config: Config, metrics: dict[str, Any]) -> list[str]:
    history, best = metrics["history"], metrics["best_epoch"]
    is_scored = SCORE in history[-1]
    if is_scored:
        on = "validation" if config.select_on == "validation" else "the TEST set (optimistic)"
        lines = [f"Best epoch: {best} of {len(history)}, chosen on {on}."]
    elif metrics["validation"]:
        lines = [f"Ended in epoch {best}, before the phase whose epochs are compared."]
    else:
        lines = [
            f"Trained for {history[-1]['steps']:,} steps; too few pairs to choose an epoch on."
        ]
    if metrics["stopped"] == "callback":
        lines.append("Stopped by a callback. Repeat the call without it to continue this run.")
    if was_cut_short(metrics):
        is_rising = is_scored and len(history) - best < patient_epochs(config)
        state = "while still improving" if is_rising else "before its end"
        lines.append(f"Stopped by --{metrics['stopped']} {state}. Raise it to continue this run.")
    if len(history) > config.epochs:
        lines.append(
            f"This is the stored run of {len(history)} epochs. "
            f"For one of --epochs={config.epochs}, use a new --run_dir."
        )
    return lines
