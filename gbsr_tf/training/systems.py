"""Gets final vectors from a backbone, by training it or in closed form."""

import dataclasses
import logging
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from gbsr_tf.data.stages import MIN_VALIDATION_PAIRS, Stage
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.ranking.blending import Blender
from gbsr_tf.ranking.evaluation import evaluate
from gbsr_tf.ranking.top_k import Vectors
from gbsr_tf.runs.folder import Checkpoint, RunFolder
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.config import Config
from gbsr_tf.training.links import Links
from gbsr_tf.training.stopping import StoppingRule, best_epoch

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class System:
    """The vectors for any stage, the links as the run exports them, and facts to record."""

    vectors: Callable[[Stage], Vectors]
    links: Links
    facts: dict[str, Any]


def solve(config: Config, training: Stage, links: Links) -> System:
    def vectors(stage: Stage) -> Vectors:
        return pkgutil.resolve_name(BACKBONES[config.backbone].target)(stage.full_graph(), config)

    validation = evaluate(vectors(training), training) if training.targets.nnz else {}
    facts = {"validation": validation, "best_epoch": 0, "stopped": "closed_form", "history": []}
    return System(vectors, links, facts)


def train(
    training: Stage,
    links: Links,
    rule: StoppingRule,
    folder: RunFolder,
    checkpoint: Checkpoint,
    callbacks: Sequence[Any],
) -> System:
    config = rule.config
    if rule.popularity_score is None:
        log.info(
            f"Under {MIN_VALIDATION_PAIRS} validation pairs are too few to choose an epoch on: "
            "holding none out, and training for a fixed number of steps."
        )
    elif config.select_on == "validation":
        log.info(f"Choosing the epoch on {training.targets.nnz:,} validation pairs.")
    else:
        log.info("Choosing the epoch on the test set, which flatters the result.")

    # Importing TensorFlow takes seconds, which mistakes and finished runs should not wait for.
    from gbsr_tf.model.graph import Graph
    from gbsr_tf.ops import device_name
    from gbsr_tf.training.fitting import fit

    graph = Graph(training.graph, links.weighted())
    model = pkgutil.resolve_name(DENOISERS[config.denoiser].model)(graph, config=config)
    model.compile()
    if rule.reason(checkpoint.history) is None:
        fit(model, training, rule, folder, checkpoint, callbacks)
    model.set_weights(checkpoint.best_weights)
    if model.gate is not None:
        found = LinkWeights(*model.link_weights())
        links = dataclasses.replace(links, found=found)

    def scorer(stage: Stage) -> Blender:
        return Blender(config, model.final_vectors(model.graph_with(stage.graph)), stage)

    log.info("Scoring the best epoch.")
    blend, validation = scorer(training).choose_blend()
    facts = {
        "validation": validation,
        "blend": blend._asdict(),
        "kernels": model.kernels.NAME,
        "device": device_name(),
        "best_epoch": best_epoch(checkpoint.history),
        "stopped": rule.reason(checkpoint.history) or "callback",
        "history": checkpoint.history,
    }
    return System(lambda stage: scorer(stage).vectors(blend), links, facts)
