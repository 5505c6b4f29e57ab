"""LightGCN-S (§3.5) and, on a graph without links, LightGCN (He et al., 2020)."""

import tensorflow as tf

from gbsr_tf.backbones.base import Backbone
from gbsr_tf.graph import Graph


class LightGCN(Backbone):
    """E = mean(E⁰, ÂE⁰, ..., Â^L E⁰) (Eq. 18, 19). Gated links are not normalised again."""

    def encode(
        self,
        embeddings: tf.Tensor,
        graph: Graph,
        social_weights: tf.Tensor | None,
        rows: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        social, interactions = graph.adjacency
        adjacency = [social.scaled(social_weights), interactions]
        layers = self.config.layers
        readout = [1 / (layers + 1)] * (layers + 1)
        if self.config.readout == "neighbours":
            readout = [0.0] + [1.0] * layers
        return self.kernels.propagate(adjacency, embeddings, readout, rows)
