"""The backbones and denoisers by name. Each is imported only when a run uses it."""

from typing import NamedTuple


class BackboneEntry(NamedTuple):
    """`target` is a `Backbone` class or, without `is_trained`, a function (pairs) -> Vectors."""

    target: str
    reads_links: bool = True
    is_trained: bool = True


class DenoiserEntry(NamedTuple):
    """`gate` is a layer that works inside each step; `weigher` runs once, before training."""

    gate: str | None = None
    weigher: str | None = None


BACKBONES = {
    "lightgcn_s": BackboneEntry("gbsr_tf.backbones.lightgcn:LightGCN"),
    "lightgcn": BackboneEntry("gbsr_tf.backbones.lightgcn:LightGCN", reads_links=False),
    "popularity": BackboneEntry(
        "gbsr_tf.backbones.popularity:popularity", reads_links=False, is_trained=False
    ),
}

DENOISERS = {
    "gbsr": DenoiserEntry(gate="gbsr_tf.denoisers.gate:EdgeGate"),
    "evidence": DenoiserEntry(weigher="gbsr_tf.denoisers.evidence:weigh_links"),
    "none": DenoiserEntry(),
}

BENCHMARKS = ("douban_book", "yelp", "epinions")
