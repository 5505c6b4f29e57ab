"""The model and its training step."""

import dataclasses
import pkgutil
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.model import losses
from gbsr_tf.model.graph import Graph
from gbsr_tf.ops import choose_kernels
from gbsr_tf.ops.optimizer import FusedAdam
from gbsr_tf.ranking.top_k import Vectors
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.config import Config


@keras.saving.register_keras_serializable("gbsr_tf")
class GBSR(keras.Model):
    """Holds E⁰, [users + items, dim], the backbone and, with `--denoiser=gbsr`, the edge scorer.

    `compile` it with a graph, then `fit` it on [3, m] batches of (user, positive, negative).
    """

    def __init__(self, config: Config, users: int, items: int) -> None:
        super().__init__(name="gbsr")
        self.config, self.users, self.items = config, users, items
        self.kernels = choose_kernels(config.kernels)
        normal = keras.initializers.RandomNormal(stddev=config.init_std, seed=config.seed)
        self.embeddings = self.add_weight((users + items, config.dim), normal, name="embeddings")
        backbone, gate = BACKBONES[config.backbone].target, DENOISERS[config.denoiser].gate
        self.backbone = pkgutil.resolve_name(backbone)(config, self.kernels)
        self.gate = pkgutil.resolve_name(gate)(config, self.kernels) if gate else None
        terms = ["loss", "ranking", *["l2"] * (config.l2 > 0), *["hsic"] * config.uses_hsic]
        self.means = [keras.metrics.Mean(name=term) for term in terms]
        self.built = True

    def compile(self, graph: Graph, optimizer: keras.Optimizer | None = None) -> None:
        """Sets the graph to train on. The optimizer defaults to the paper's Adam."""
        self.training_graph, config = graph, self.config
        self.backbone.bind(graph)
        # Gradients start near 1e-7, so Keras's default epsilon would change the run.
        optimizer = optimizer or FusedAdam(
            config.learning_rate,
            config.momentum,
            epsilon=1e-8,
            weight_decay=config.weight_decay or None,
        )
        optimizer.build(self.trainable_variables)
        super().compile(optimizer=optimizer, jit_compile=False)  # XLA has no sparse product.

    def train_step(self, batch: tf.Tensor) -> dict[str, tf.Tensor]:
        """Algorithm 1, lines 5 to 11."""
        config, graph = self.config, self.training_graph
        users, positives, negatives = batch[0], batch[1] + self.users, batch[2] + self.users
        ranked = [users, positives, negatives] if config.loss == "bpr" else [users, positives]
        m, nodes = tf.size(users), tf.concat(ranked, 0)
        sides = self._hsic_sides(users, positives)
        sizes = [tf.size(side) for side in sides]

        with tf.GradientTape() as tape:
            e0 = tf.convert_to_tensor(self.embeddings)
            encode = self.backbone.encoder(e0, graph)
            # Lines 5 and 6: the denoised graph S′.
            gates = None
            if self.gate is not None:
                gates = self.gate.sample(e0, graph.links, self.optimizer.iterations)
            # Lines 7 and 9: E′ on S′, and the recommendation loss.
            denoised = encode(gates, tf.concat([nodes, *sides], 0))
            vectors, *denoised_sides = tf.split(denoised, [tf.size(nodes), *sizes])
            terms = {"ranking": self._ranking_loss(*tf.split(vectors, len(ranked)))}
            if config.l2:
                terms["l2"] = config.l2 * (
                    losses.l2(e0, nodes, m) + self.backbone.squared_norm() / 2
                )
            # Lines 8 and 10: E on S, and the bottleneck between E and E′.
            if sides:
                original = encode(None, tf.concat(sides, 0))
                scale = m if config.hsic == "released" else None
                terms["hsic"] = config.beta * sum(
                    losses.hsic(x, y, config.sigma2, self.kernels, scale)
                    for x, y in zip(tf.split(original, sizes), denoised_sides, strict=True)
                )
            terms["loss"] = sum(terms.values())

        # Line 11.
        self.optimizer.apply(tape.gradient(terms["loss"], self.trainable_variables))
        return {mean.name: mean(terms[mean.name]) for mean in self.means}

    def _ranking_loss(self, users: tf.Tensor, *items: tf.Tensor) -> tf.Tensor:
        config = self.config
        if config.loss == "bpr":
            return losses.bpr(users, *items)
        return losses.in_batch_softmax(
            users, items[0], config.softmax_temperature, config.softmax_block, self.kernels
        )

    def _hsic_sides(self, users: tf.Tensor, positives: tf.Tensor) -> list[tf.Tensor]:
        """Returns the distinct nodes of each HSIC term: users and, as released, items."""
        if not self.config.uses_hsic:
            return []
        sides = [users, positives] if self.config.hsic == "released" else [users]
        return [tf.unique(side).y for side in sides]

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        """Leaves out the tracker that `compile` adds, which nothing here updates."""
        return self.means

    def final_vectors(self, graph: Graph) -> Vectors:
        """Returns E′ on any graph of the same nodes."""
        e0 = tf.convert_to_tensor(self.embeddings)
        weights = None if self.gate is None else self.gate.weigh(e0, graph.links)[1]
        nodes = self.backbone.encoder(e0, graph)(weights, tf.range(len(e0))).numpy()
        return Vectors(nodes[: self.users], nodes[self.users :])

    def link_weights(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Returns each link's confidence and weight: the gate's, else the graph's own."""
        if self.gate is None:
            return graph.links.values.numpy(), graph.links.values.numpy()
        confidence, weights = self.gate.weigh(tf.convert_to_tensor(self.embeddings), graph.links)
        return confidence.numpy(), weights.numpy()

    def get_config(self) -> dict[str, Any]:
        return {"config": dataclasses.asdict(self.config), "users": self.users, "items": self.items}

    @classmethod
    def from_config(cls, saved: dict[str, Any]) -> Self:
        return cls(Config(**saved["config"]), saved["users"], saved["items"])

    def get_compile_config(self) -> None:
        """A saved model loads uncompiled, since the graph is not part of it."""
