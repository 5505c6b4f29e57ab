"""The backbones, denoisers and losses by name. Each is imported only when a run uses it."""

from typing import NamedTuple


class BackboneEntry(NamedTuple):
    """`target` is a `Backbone` or, without `is_trained`, a function (pairs, config) -> Vectors."""

    target: str
    reads_links: bool = True
    is_trained: bool = True


class DenoiserEntry(NamedTuple):
    """`gate` is a layer that works inside each step; `weigher` runs once, before training.

    `model` is for a method with a `train_step` of its own. With `phases`, it trains for that many
    times `--phase_epochs`, and only the last phase's epochs can be chosen. `needs` are the
    (setting, value) pairs that it works with alone.
    """

    gate: str | None = None
    weigher: str | None = None
    model: str = "gbsr_tf.model.gbsr:GBSR"
    phases: int = 0
    needs: tuple[tuple[str, str | float], ...] = ()


class LossEntry(NamedTuple):
    """A ranking loss, and how a run with it scores and stops.

    Attributes:
        target: A function (ranked, config, kernels) -> scalar. `ranked` has the [m, width] final
            vectors of the users, their positives and, with `uses_negatives`, their negatives.
        is_cosine: Whether the score is the vectors' cosine, and not their dot product.
        least_travel: A run lasts at least this many steps, divided by the learning rate.
        patience_epochs: The epochs without a gain that end a run.
        patience_steps: The steps without a gain that must also have passed.
        least_gain: The share by which a score must rise to count as a gain.
        validation_users: The most users that each epoch is scored on.
        is_slow: Whether it starts on a plateau, and later gains less per epoch than scores vary.
    """

    target: str
    uses_negatives: bool = True
    is_cosine: bool = False
    least_travel: float = 5
    patience_epochs: int = 11
    patience_steps: int = 300
    least_gain: float = 0
    validation_users: int = 20_000
    is_slow: bool = True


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
    "esrf": DenoiserEntry(
        model="gbsr_tf.baselines.esrf:ESRF",
        phases=3,
        needs=(("backbone", "lightgcn_s"), ("loss", "bpr"), ("readout", "mean"), ("dropout", 0)),
    ),
    "gdmsr": DenoiserEntry(weigher="gbsr_tf.baselines.gdmsr:prune"),
    "none": DenoiserEntry(),
}

LOSSES = {
    # BPR first ranks no better than popularity, for about 3 / learning rate steps.
    "bpr": LossEntry("gbsr_tf.model.losses:bpr_term"),
    "softmax": LossEntry(
        "gbsr_tf.model.losses:softmax_term",
        uses_negatives=False,
        is_cosine=True,
        least_travel=2,
        patience_epochs=2,
        patience_steps=60,
        least_gain=0.01,
        validation_users=5000,
        is_slow=False,
    ),
}

BENCHMARKS = ("douban_book", "yelp", "epinions")
