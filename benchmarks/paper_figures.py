"""Draws the paper's Figure 3 from the recorded curves: `python -m benchmarks.paper_figures`."""

from matplotlib.figure import Figure

from benchmarks import records
from benchmarks.sources import TITLES
from benchmarks.tables import ROOT
from gbsr_tf.experiments.figures import styled

DATA = ("douban_book", "yelp")
SYSTEMS = {"default": "GBSR", "paper_none": "LightGCN-S"}


def convergence() -> Figure:
    curves, results = records.load(records.curves_file()), records.load()
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    for place, data in enumerate(DATA, 1):
        axes = figure.add_subplot(1, len(DATA), place, title=TITLES[data], xlabel="Epoch")
        axes.set_ylabel("Validation NDCG@20")
        for system, label in SYSTEMS.items():
            if (name := f"{data}_{system}_0") in curves:
                scores, best = curves[name]["val_ndcg@20"], results[name]["best_epoch"]
                epochs, label = range(1, len(scores) + 1), f"{label}, best at {best}"
                axes.plot(epochs, scores, "-o", markevery=[best - 1], label=label)
        axes.legend(frameon=False, loc="lower right")
    return figure


if __name__ == "__main__":
    with styled():
        convergence().savefig(ROOT / "docs" / "convergence.png", dpi=110)
