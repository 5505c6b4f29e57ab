"""The backbones and denoisers by name. Each is imported only when a run uses it."""

from typing import NamedTuple


class BackboneEntry(NamedTuple):
    """`target` is a `Backbone` or, without `is_trained`, a function (pairs, config) -> Vectors."""

    target: str
    reads_links: bool = True
    is_trained: bool = True


class DenoiserEntry(NamedTuple):
    """`gate` is a layer that works inside each step; `weigher` runs once, before training.

    `model` is for a method with a `train_step` of its own.
    """

    gate: str | None = None
    weigher: str | None = None
    model: str = "gbsr_tf.model.gbsr:GBSR"


BACKBONES = {
    "lightgcn_s": BackboneEntry("gbsr_tf.model.backbones.lightgcn:LightGCN"),
    "lightgcn": BackboneEntry("gbsr_tf.model.backbones.lightgcn:LightGCN", reads_links=False),
    "graphrec": BackboneEntry("gbsr_tf.model.backbones.graphrec:GraphRec"),
    "diffnetpp": BackboneEntry("gbsr_tf.model.backbones.diffnetpp:DiffNetPP"),
    "sociallgn": BackboneEntry("gbsr_tf.model.backbones.sociallgn:SocialLGN"),
    "ease": BackboneEntry("gbsr_tf.ranking.ease:ease", reads_links=False, is_trained=False),
    "popularity": BackboneEntry(
        "gbsr_tf.ranking.popularity:popularity", reads_links=False, is_trained=False
    ),
}

DENOISERS = {
    "gbsr": DenoiserEntry(gate="gbsr_tf.model.edge_scorer:EdgeScorer"),
    "evidence": DenoiserEntry(weigher="gbsr_tf.links.evidence:weigh"),
    "rule": DenoiserEntry(weigher="gbsr_tf.links.rule:prune"),
    "esrf": DenoiserEntry(model="gbsr_tf.baselines.esrf:ESRF"),
    "gdmsr": DenoiserEntry(weigher="gbsr_tf.baselines.gdmsr:prune"),
    "none": DenoiserEntry(),
}

BENCHMARKS = ("douban_book", "yelp", "epinions")
