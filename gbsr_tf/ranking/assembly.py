"""Puts a stage's `Ranker` together from what was learned, and chooses its weights and rank."""

import dataclasses
import logging

import numpy as np

from gbsr_tf.common.activity import doing
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking.blending import Bounds, fit_weights, prior_weights
from gbsr_tf.ranking.evaluation import SELECTION_METRIC, Metrics, evaluate
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.ranking.neighbours import neighbour_tables
from gbsr_tf.ranking.profiles import Profiles
from gbsr_tf.ranking.ranker import ACTIVITY_KNOTS, Ranker, Weights, knot_shares
from gbsr_tf.ranking.spectral import spectral_tables
from gbsr_tf.ranking.terms import TERMS, Tables
from gbsr_tf.settings.catalog import BACKBONES, LOSSES
from gbsr_tf.settings.config import Config

# A higher rank is tried where the spectral term's weight reaches this many times the learned
# one's, and kept if it multiplies the validation score by the second number.
LEADING_WEIGHT, WORTHWHILE_GAIN = 2.0, 1.01

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Blend:
    """What validation chooses after the epoch. A later stage may start from `spectral`."""

    weights: Weights
    spectral_rank: int
    spectral: Tables | None = None

    def facts(self, stage: Stage) -> dict[str, object]:
        """Returns what `metrics.json` records; `blend` is for a user with the median of items."""
        weights = {name: np.zeros(len(ACTIVITY_KNOTS)) for name in TERMS} | self.weights
        return {
            "blend": {name: round(_typical(each, stage), 3) for name, each in weights.items()},
            "blend_by_activity": {"items": list(ACTIVITY_KNOTS)}
            | {name: each.tolist() for name, each in self.weights.items()},
            "spectral_rank": self.spectral_rank,
        }


def _typical(weights: np.ndarray, stage: Stage) -> float:
    return float(knot_shares(np.median(row_counts(stage.graph), keepdims=True))[0] @ weights)


def _bounds(config: Config) -> Bounds:
    """A closed-form baseline is scored as it is, under any preset."""
    return config.weight_bounds() if BACKBONES[config.backbone].is_trained else {"taste": (1, 1)}


def epoch_blend(config: Config) -> Blend:
    """Returns the weights that epochs are compared under, without the terms that are slow."""
    bounds = {n: b for n, b in _bounds(config).items() if n not in ("spectral", "neighbour")}
    return Blend(prior_weights(bounds), config.spectral_rank[0])


def with_link_terms(config: Config, blend: Blend) -> Blend:
    """For a blend that was chosen before the first link: the friends' terms get their priors."""
    bounds = {n: b for n, b in _bounds(config).items() if n in ("friend", "recent_friend")}
    return dataclasses.replace(blend, weights=blend.weights | prior_weights(bounds))


def assemble(
    config: Config, blend: Blend, vectors: Vectors | None, stage: Stage, social: Matrix
) -> Ranker:
    """`social` holds the links' weights. Only the terms that `blend` names get their tables."""
    everyone = Profiles.of_stage(stage, social)
    is_cosine = BACKBONES[config.backbone].is_trained and LOSSES[config.loss].is_cosine
    tables = vectors.tables(stage.known.shape, is_cosine) if vectors else {}
    if "spectral" in blend.weights:
        with doing("Finding the spectral term"):
            tables |= spectral_tables(
                everyone.rows["items"], blend.spectral_rank, config.seed, blend.spectral
            )
    if "neighbour" in blend.weights:
        with doing("Finding each item's neighbours"):
            tables |= neighbour_tables(everyone.rows["items"], config.seed)
    return Ranker(tables, everyone, blend.weights)


def plain_ranker(vectors: Vectors, stage: Stage, is_cosine: bool = False) -> Ranker:
    """Returns the ranker whose score is the vectors' product, or their cosine."""
    everyone = Profiles.of_stage(stage, Matrix((0, 0), dtype=np.float32))
    tables = vectors._replace(messages=None).tables(stage.known.shape, is_cosine)
    return Ranker(tables, everyone, prior_weights({"taste": (1, 1)}))


def choose_blend(
    config: Config, vectors: Vectors | None, stage: Stage, social: Matrix
) -> tuple[Blend, Metrics]:
    """Returns the weights and rank that score best on the stage's targets, and those scores."""
    bounds, (rank, *higher) = _bounds(config), config.spectral_rank

    def fitted(ranker: Ranker, rank: int) -> tuple[Blend, Metrics]:
        with doing("Fitting the weights"):
            ranker = fit_weights(ranker, stage.known, stage.targets, bounds)
        spectral = {n: table for n, table in ranker.tables.items() if n.startswith("spectral")}
        blend = Blend({name: ranker.weights[name] for name in ranker.terms}, rank, spectral)
        with doing("Validating"):
            return blend, evaluate(ranker, stage).means()

    ranker = assemble(config, Blend(prior_weights(bounds), rank), vectors, stage, social)
    del vectors  # The tables hold what is needed of them.
    best, scores = fitted(ranker, rank)
    for rank in higher:
        most = {name: each.max() for name, each in best.weights.items()}
        leads = most.get("spectral", 0) > LEADING_WEIGHT * most.get("taste", np.inf)
        if not (scores and leads and rank < min(stage.graph.shape)):
            break
        log.info(f"The spectral term carries the score. Trying its rank at {rank:,}.")
        with doing("Finding the spectral term"):
            tables = ranker.tables | spectral_tables(stage.full_graph(), rank, config.seed)
        blend, tried = fitted(Ranker(tables, ranker.everyone, ranker.weights | best.weights), rank)
        if tried[SELECTION_METRIC] < WORTHWHILE_GAIN * scores[SELECTION_METRIC]:
            break
        best, scores = blend, tried
    return best, scores
