"""The tables of docs/link-weights.md."""

import itertools

import numpy as np

from benchmarks.cells import Rows
from benchmarks.links import BINS, DATA, SHARES
from benchmarks.records import load
from benchmarks.sources import TITLES
from gbsr_tf.settings.planting import FAKE_KINDS

SCORERS = {
    "evidence": "`evidence`",
    "left_out": "`evidence`, never taught the kind",
    "blind": "`evidence`, direction ignored",
    "jaccard": "Jaccard",
}


def _seeds(name: str) -> list[dict]:
    return load()[f"links_{name}"]["seeds"]


def _aucs(seeds: list[dict], noise: str, scorer: str) -> list[str]:
    """Returns each kind's mean, or one empty cell if this scorer was not measured."""
    if scorer not in seeds[0][noise]:
        return [""]
    means = np.mean([list(seed[noise][scorer].values()) for seed in seeds], axis=0)
    return [f"{mean:.3f}" for mean in means]


def link_aucs() -> Rows:
    yield ["Data", "Scorer", *(f"`{kind}`" for kind in FAKE_KINDS), "`rewired` alone, 50%"]
    noises, paper = ("mixed 0.15", "rewired 0.5"), load()["links_papers_scorer"]
    for data in DATA:
        for scorer in "evidence", "left_out", "jaccard":
            cells = (cell for noise in noises for cell in _aucs(_seeds(data), noise, scorer))
            yield [TITLES[data] * (scorer == "evidence"), SCORERS[scorer], *cells]
        if data == "lastfm":
            cells = (f"{auc:.3f}" for noise in noises for auc in paper[noise].values())
            yield ["", "The paper's scorer", *cells]


def link_calibration() -> Rows:
    yield ["Data", "Noise", *(f"{low:g} to {high:g}" for low, high in itertools.pairwise(BINS))]
    for data in DATA:
        for row, (noise, share) in enumerate(itertools.product(("mixed", "rewired"), SHARES)):
            counts = [seed["calibration"][f"{noise} {share}"] for seed in _seeds(data)]
            planted, links = (np.sum([c[n] for c in counts], axis=0) for n in ("planted", "all"))
            cells = (f"{a / b:.0%}" if b else "" for a, b in zip(planted, links, strict=True))
            yield [TITLES[data] * (row == 0), f"{noise}, {share:.0%}", *cells]


def link_top_accounts() -> Rows:
    yield ["Kind", "Links of each bot", "Bots among the top accounts, by seed"]
    for name, found in load()["links_top_accounts"]["bots"].items():
        kind, size = name.split(maxsplit=1)
        yield [f"`{kind}`", size, ", ".join(f"{top} of {bots}" for top, bots in found)]


def link_direction() -> Rows:
    seeds = _seeds("direction")
    yield ["Data", *(SCORERS[scorer] for scorer in seeds[0])]
    yield ["FilmTrust", *(f"{np.mean([seed[n] for seed in seeds]):.3f}" for n in seeds[0])]


def link_imitators() -> Rows:
    yield ["Data", "Scorer", "Friends of friends", "Inside a ring", "From a ring to others"]
    for data, scorer in itertools.product(DATA, ("evidence", "jaccard")):
        cells = _aucs(_seeds(data), "imitators", scorer)
        yield [TITLES[data] * (scorer == "evidence"), SCORERS[scorer], *cells]


def link_cost() -> Rows:
    yield ["Graph", "Links", "CPU seconds"]
    for name, graph in load()["links_cost"]["graphs"].items():
        title = TITLES.get(name, "Ten copies of Yelp")
        yield [title, f"{graph['links']:,}", f"{graph['seconds']:.1f}"]
