"""The tables that set our runs beside the paper's."""

import itertools
from collections.abc import Sequence

from benchmarks import paper_runs
from benchmarks.cells import CUT_SHORT, NOT_RUN, PAIR, Rows, figures, mean, pair, recorded, spread
from benchmarks.records import load
from benchmarks.search import SEARCHED
from benchmarks.sources import TITLES
from gbsr_tf.cli.flags import parse
from gbsr_tf.ranking.evaluation import STANDARD_CUTOFFS
from gbsr_tf.settings.catalog import BENCHMARKS
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training.published import paper_row
from gbsr_tf.training.stopping import was_cut_short

PAPER_SYSTEMS = {
    "paper_lightgcn": "LightGCN",
    "paper_graphrec": "GraphRec",
    "paper_diffnetpp": "DiffNet++",
    "paper_sociallgn": "SocialLGN",
    "paper_none": "LightGCN-S",
    "paper_rule": "Rule-based",
    "paper_esrf": "ESRF",
    "paper_gdmsr": "GDMSR",
    "default": "GBSR",
    "paper_no_hsic": "GBSR without HSIC",
    "paper_graphrec_gbsr": "GraphRec + GBSR",
    "paper_diffnetpp_gbsr": "DiffNet++ + GBSR",
    "paper_sociallgn_gbsr": "SocialLGN + GBSR",
}
OTHER_SYSTEMS = {"ease": "EASE", "tuned": "`tuned`"}


def published(data: str, system: str) -> dict[str, float]:
    """Returns the paper's figures for one of the systems in `paper_runs`."""
    flags = paper_runs.runs().get(f"{data}_{system}_0") or paper_runs.WITH_GBSR[system].split()
    row = paper_row(vars(resolve(**parse(flags, Config, "") | {"dataset": data})))
    assert row is not None
    return row[1]


def _beside_the_paper(data: str, system: str) -> list[str]:
    """Returns our mean over seeds, the paper's figures, their ratio, and each seed's best epoch."""
    runs, paper = recorded(f"{data}_{system}"), published(data, system)
    shares = " / ".join(f"{mean(runs, metric) / paper[metric]:.1%}" for metric in PAIR if runs)
    epochs = ", ".join(f"{run['best_epoch']} of {run['epochs']}" for run in runs)
    return [pair(runs), figures(paper), shares, epochs]


def headline() -> Rows:
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in BENCHMARKS)]
    yield [
        "The paper's GBSR, as published",
        *(figures(published(d, "default")) for d in BENCHMARKS),
    ]
    protocols = {"released": "the authors' protocol", "default": "our defaults"}
    for name, protocol in protocols.items():
        cells = (pair(recorded(f"{data}_{name}")) for data in BENCHMARKS)
        yield [f"Run here, with {protocol}", *cells]


def reproduction() -> Rows:
    yield ["Data", "Run", "Epoch chosen on", "Ours", "Paper", "Share", "Best epoch, of those run"]
    systems = {
        "default": ("GBSR", "validation"),
        "released": ("GBSR as released", "test"),
        "released_l2": ("GBSR as released, `--l2=0.001`", "test"),
        "lightgcn_s": ("LightGCN-S", "test"),
        "four_layers": ("GBSR, `--layers=4`", "validation"),
    }
    for data in BENCHMARKS:
        for system, labels in systems.items():
            if f"{data}_{system}_0" in paper_runs.runs():
                yield [TITLES[data], *labels, *_beside_the_paper(data, system)]


def lastfm_baselines() -> Rows:
    yield ["System", "Recall@20 / NDCG@20", "Standard deviation", "Seeds", "Best epochs"]
    yield ["Popularity", pair(recorded("lastfm_tuned"), "popularity"), "", "", ""]
    for name, system in (PAPER_SYSTEMS | OTHER_SYSTEMS).items():
        if f"lastfm_{name}_0" in paper_runs.runs():
            runs = recorded(f"lastfm_{name}")
            epochs = ", ".join(str(run["best_epoch"]) for run in runs if run["epochs"])
            yield [system, pair(runs), spread(runs), str(len(runs) or ""), epochs]


def baseline_search() -> Rows:
    """Each system's best trial is in bold."""
    yield ["Trial", *(f"`--{name}`" for name in SEARCHED), "Validation NDCG@20", "Best epoch"]
    trials = load()["lastfm_search"]["trials"]
    scores = {name: trial["validation"]["ndcg@20"] for name, trial in trials.items()}
    for system, group in itertools.groupby(trials, lambda name: name.split()[0]):
        names = list(group)
        for name in names:
            trial, mark = trials[name], "**" * (name == max(names, key=scores.__getitem__))
            settings = (
                f"{trial[key]:g}" * (key != "prune_share" or system == "GDMSR") for key in SEARCHED
            )
            yield [name, *settings, f"{mark}{scores[name]:.4f}{mark}", str(trial["best_epoch"])]


def joined_pairs() -> Rows:
    yield ["Validation Recall@20 / NDCG@20", "Kept out of the graph", "Joined to it"]
    (result,) = recorded("lastfm_joined_pairs")
    for backbone in ("graphrec", "diffnetpp"):
        cells = (figures(result[f"{backbone}_{key}"]) for key in ("kept_out", "joined"))
        yield [PAPER_SYSTEMS[f"paper_{backbone}"], *cells]


def other_baselines() -> Rows:
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in BENCHMARKS)]
    # Every run scores popularity on its own test.
    yield ["Popularity", *(pair(recorded(f"{d}_tuned", "0"), "popularity") for d in BENCHMARKS)]
    for system, label in ({"default": "GBSR"} | OTHER_SYSTEMS).items():
        yield [label, *(pair(recorded(f"{data}_{system}")) for data in BENCHMARKS)]


def _paper_table(systems: Sequence[str], cutoffs: Sequence[int]) -> Rows:
    """Each cell has seed 0 under our protocol, and below it the paper's figures."""

    def cell(data: str, system: str, k: int) -> str:
        metrics, paper = (f"recall@{k}", f"ndcg@{k}"), published(data, system)
        ours = pair(recorded(f"{data}_{system}", "0"), metrics=metrics)
        return ours + (f"<br>*{figures(paper, metrics)}*" if metrics[0] in paper else "")

    columns = list(itertools.product(BENCHMARKS, cutoffs))
    yield ["", *(f"{TITLES[data]} @{k}" for data, k in columns)]
    for system in systems:
        yield [PAPER_SYSTEMS[system], *(cell(data, system, k) for data, k in columns)]


def table_2() -> Rows:
    return _paper_table(paper_runs.TABLES["table2"], STANDARD_CUTOFFS)


def table_3() -> Rows:
    return _paper_table(paper_runs.TABLES["table3"], STANDARD_CUTOFFS)


def backbone_betas() -> Rows:
    """Each cell has the validation NDCG@20, and below it the test figures."""

    def cell(system: str) -> str:
        runs = recorded(f"yelp_{system}", "0")
        return f"{pair(runs, 'validation', ['ndcg@20'])}<br>{pair(runs)}" if runs else ""

    yield ["Yelp", "Alone", "With GBSR at the paper's β of 2", "At β = 0.2"]
    for gated in paper_runs.WITH_GBSR:
        alone = gated.removesuffix("_gbsr")
        yield [PAPER_SYSTEMS[alone], *map(cell, (alone, gated, f"{gated}_tenth"))]


def table_4() -> Rows:
    return _paper_table(paper_runs.TABLES["table4"], STANDARD_CUTOFFS)


def mean_confidence() -> Rows:
    """Each cell has a line for every seed whose record holds the figures."""

    def cell(name: str) -> str:
        line = "{mean_confidence:.3f} ± {std_confidence:.3f}"
        runs = recorded(name) + recorded(f"{name}_confidence")
        kept = (run for run in runs if "mean_confidence" in run["links"])
        lines = (line.format(**run["links"]) + CUT_SHORT * was_cut_short(run) for run in kept)
        return "<br>".join(lines) or NOT_RUN

    yield ["Mean ± standard deviation", *(TITLES[data] for data in BENCHMARKS)]
    for system, label in (("released", "Untrained scorer"), ("default", "Trained scorer")):
        yield [label, *(cell(f"{data}_{system}") for data in BENCHMARKS)]
