"""The model and its training step. Line numbers are those of the paper's Algorithm 1."""

import pkgutil
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.data.dataset import Dataset
from gbsr_tf.model import losses
from gbsr_tf.model.batch import PAIRS, TRIPLES, Batch, Views, rows_of
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.graph_model import GraphModel, Terms
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS, LOSSES
from gbsr_tf.settings.config import Config


@keras.saving.register_keras_serializable("gbsr_tf")
class GBSR(GraphModel):
    """Holds E⁰, [users + items, dim], the backbone and, with `denoiser="gbsr"`, the edge scorer.

        model = GBSR(data, beta=2.0, sigma2=0.25)
        model.compile()
        model.fit(data, epochs=100)
        model.predict(pairs)

    Args:
        data: What `gbsr_tf.load` returns, or a `Graph`, which is used as it is.
        config: The settings to start from. By default the paper's.
        **settings: Any flag of the method, such as `layers=2` or `backbone="sociallgn"`.
    """

    def __init__(
        self, data: Dataset | Graph, config: Config | None = None, **settings: Any
    ) -> None:
        super().__init__(data, config, **settings)
        config, nodes = self.config, self.users + self.items
        normal = keras.initializers.RandomNormal(stddev=config.init_std, seed=config.seed)
        self.embeddings = self.add_weight((nodes, config.dim), normal, name="embeddings")
        backbone, gate = BACKBONES[config.backbone].target, DENOISERS[config.denoiser].gate
        self.backbone = pkgutil.resolve_name(backbone)(config, self.kernels)
        self.backbone.bind(self.training_graph)
        self.gate = pkgutil.resolve_name(gate)(config, self.kernels) if gate else None

    def train_step(self, triples: tf.Tensor) -> Terms:
        """Lines 5 to 11, on [m, 3] triples."""
        batch = self.batch_of(triples)
        with tf.GradientTape() as tape:
            views = self(batch, training=True)
            terms = self.with_total(self.objective(batch, views))
        self.descend(tape.gradient(terms["loss"], self.trainable_variables))
        return self.means.update(terms)

    def propagate(self, batch: Batch, training: bool) -> Views:
        """Lines 5 to 8: draws the gates, and propagates with and without them."""
        e0 = tf.convert_to_tensor(self.embeddings)
        encode = self.backbone.encoder(self._with_dropout(e0, training), self.training_graph)
        gates = self.gates(e0, self.training_graph, training)
        denoised = rows_of(encode, gates, batch)
        with keras.StatelessScope():  # What a backbone gives to `add_loss` counts once.
            original = rows_of(encode, None, batch.distinct)
        return Views(e0, denoised, original)

    def objective(self, batch: Batch, views: Views) -> Terms:
        """Lines 9 and 10: the weighted terms of Eq. 21, by name. Training minimises their sum."""
        config, m = self.config, tf.size(batch.ranked[0])
        ranking_loss = pkgutil.resolve_name(LOSSES[config.loss].target)
        terms = {"ranking": ranking_loss(views.denoised.ranked, config, self.kernels)}
        if config.l2:
            norm = losses.l2(views.initial, tf.concat(batch.ranked, 0), m)
            terms["l2"] = config.l2 * (norm + self.backbone.squared_norm() / 2)
        if config.uses_hsic:
            scale = m if config.hsic == "released" else None
            terms["hsic"] = config.beta * sum(
                losses.hsic(original, denoised, config.sigma2, self.kernels, scale)
                for original, denoised in zip(views.original, views.denoised.distinct, strict=True)
            )
        return terms

    def gates(self, e0: tf.Tensor, graph: Graph, training: bool = False) -> tf.Tensor | None:
        """Returns ρ, [links], or None without a gate. Only training draws noise."""
        if self.gate is None:
            return None
        if training:
            return self.gate.sample(e0, graph.links, self.optimizer.iterations)
        return self.gate.weigh(e0, graph.links)[1]

    def batch_of(self, triples: tf.Tensor) -> Batch:
        """HSIC compares the distinct users and, as released, the distinct positives."""
        config = self.config
        users, positives, negatives = self.nodes_of(triples, TRIPLES)
        sampled = [negatives] if LOSSES[config.loss].uses_negatives else []
        sides = [users, positives] if config.hsic == "released" else [users]
        distinct = [tf.unique(side).y for side in sides] if config.uses_hsic else []
        return Batch((users, positives, *sampled), tuple(distinct))

    def call(self, inputs: tf.Tensor | Batch, training: bool = False) -> tf.Tensor | Views:
        """Scores [n, 2] pairs of user and item, as [n].

        A step propagates its `Batch` through here too, since Keras keeps layers' losses and hands
        down `training` within one call.
        """
        if isinstance(inputs, Batch):
            return self.propagate(inputs, training)
        e0 = tf.convert_to_tensor(self.embeddings)
        vectors = self._final_rows(e0, self.training_graph, self.nodes_of(inputs, PAIRS))
        if LOSSES[self.config.loss].is_cosine:
            vectors = [losses.unit_rows(side) for side in vectors]
        return tf.reduce_sum(vectors[0] * vectors[1], axis=1)

    def final_vectors(self, graph: Graph | None = None) -> Vectors:
        """Returns E′ on the training graph, or on any other that has its nodes first."""
        graph = graph or self.training_graph
        e0 = self.embeddings_for(graph.users, graph.items)
        nodes = self._final_rows(e0, graph, tf.range(len(e0))).numpy()
        messages = self.backbone.messages(e0, graph) if self.gate is None else None
        return Vectors(nodes[: graph.users], nodes[graph.users :], messages)

    def embeddings_for(self, users: int, items: int) -> tf.Tensor:
        """Returns E⁰ with zeros for further users and items."""
        more = users - self.users, items - self.items
        if not any(more):
            return tf.convert_to_tensor(self.embeddings)
        sides = tf.split(self.embeddings, [self.users, self.items])
        return tf.concat([tf.pad(s, [[0, n], [0, 0]]) for s, n in zip(sides, more, strict=True)], 0)

    def link_weights(self, graph: Graph | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Returns each link's confidence and weight: the gate's, else the graph's own."""
        graph = graph or self.training_graph
        if self.gate is None:
            return graph.links.values.numpy(), graph.links.values.numpy()
        e0 = self.embeddings_for(graph.users, graph.items)
        confidence, weights = self.gate.weigh(e0, graph.links)
        return confidence.numpy(), weights.numpy()

    def _with_dropout(self, e0: tf.Tensor, training: bool) -> tf.Tensor:
        """Only for baselines. Keyed on the step, as the gates' noise is, but apart from it."""
        if not (training and self.config.dropout):
            return e0
        seed = tf.stack([self.config.seed, -1 - tf.cast(self.optimizer.iterations, tf.int32)])
        return tf.nn.experimental.stateless_dropout(e0, self.config.dropout, seed)

    def _final_rows(self, e0: tf.Tensor, graph: Graph, groups: Any) -> Any:
        return rows_of(self.backbone.encoder(e0, graph), self.gates(e0, graph), groups)
