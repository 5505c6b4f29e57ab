"""Gets each stage's vectors from a backbone, by training it or in closed form."""

import dataclasses
import gc
import logging
import math
import pkgutil
from collections.abc import Sequence
from typing import Any

import numpy as np

from gbsr_tf.common.activity import doing
from gbsr_tf.common.heap import trim_heap
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.data.splits import MIN_VALIDATION_PAIRS
from gbsr_tf.data.stages import Stage
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.runs.folder import Checkpoint, RunFolder
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.config import Config
from gbsr_tf.training.links import Links
from gbsr_tf.training.stopping import StoppingRule, best_epoch

# A Keras model refers to itself, so only a collection frees it. That takes a fraction of a second.
_WORTH_COLLECTING = 2**23

log = logging.getLogger(__name__)


class ClosedForm:
    """A system that trains nothing: a baseline, or the terms of the score that need no vectors."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.facts: dict[str, Any] = {"best_epoch": 0, "stopped": "closed_form", "history": []}

    def at(self, stage: Stage, links: Links, effort: int = 1) -> tuple[Vectors | None, Links]:
        entry = BACKBONES[self._config.backbone]
        if entry.is_trained:
            return None, links
        with doing("Solving"):
            return pkgutil.resolve_name(entry.target)(stage.full_graph(), self._config), links


class Trained:
    """Trains on the first stage, or takes up where `checkpoint` ends."""

    def __init__(
        self,
        training: Stage,
        links: Links,
        rule: StoppingRule,
        folder: RunFolder,
        checkpoint: Checkpoint,
        callbacks: Sequence[Any],
    ) -> None:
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
        with doing("Building the model"):
            from gbsr_tf.model.graph import Graph
            from gbsr_tf.ops import device_name
            from gbsr_tf.training.fitting import fit

            graph = Graph(training.graph, links.weighted(training.graph.shape[0]))
            model = pkgutil.resolve_name(DENOISERS[config.denoiser].model)(graph, config=config)
            model.compile()
        if rule.reason(checkpoint.history) is None:
            with doing("Training", is_silent=True):
                fit(model, training, rule, folder, checkpoint, callbacks)
        model.set_weights(checkpoint.best_weights)
        checkpoint.weights = checkpoint.optimizer = checkpoint.best_weights = []  # Whole tables.
        self._model = model
        self.facts: dict[str, Any] = {
            "kernels": model.kernels.NAME,
            "device": device_name(),
            "best_epoch": best_epoch(checkpoint.history),
            "stopped": rule.reason(checkpoint.history) or "callback",
            "history": checkpoint.history,
        }

    def at(self, stage: Stage, links: Links, effort: int = 1) -> tuple[Vectors | None, Links]:
        """Returns a stage's vectors, and its links as a gate weighs them. Ask in their order.

        `effort` multiplies the epochs of finishing.
        """
        from gbsr_tf.training.fitting import finish

        social = links.weighted(stage.graph.shape[0])
        epochs = effort * math.ceil(self._model.config.finish_share * self.facts["best_epoch"])
        has_negatives = not np.isin(row_counts(stage.graph), (0, stage.graph.shape[1])).all()
        has_grown = stage.graph.nnz > self._model.training_graph.matrices[1].nnz
        if epochs and has_grown and has_negatives:
            log.info(f"Finishing on {stage.graph.nnz:,} pairs.")
            with doing("Finishing"):
                self._move(stage.graph, social)
                finish(self._model, epochs)
        with doing("Propagating"):
            graph = self._model.graph_with(stage.graph, social)
            if self._model.gate is not None:
                found = LinkWeights(*self._model.link_weights(graph))
                links = dataclasses.replace(links, found=found)
            vectors = self._model.final_vectors(graph)
            del graph
            if epochs:  # The next stage needs the weights alone, a quarter of what a model holds.
                own_links, own_pairs, _ = self._model.training_graph.matrices
                self._move(own_pairs, own_links)
        return vectors, links

    def _move(self, pairs: Matrix, links: Matrix) -> None:
        from gbsr_tf.training.fitting import moved

        trim_heap()
        self._model = moved(self._model, pairs, links)
        if math.prod(self._model.embeddings.shape) > _WORTH_COLLECTING:
            gc.collect()
            trim_heap()
