"""LightGCN-S (§3.5) and, on a graph without links, LightGCN (He et al., 2020)."""

import numpy as np
import tensorflow as tf

from gbsr_tf.model.backbones.base import Backbone, Encoder
from gbsr_tf.model.graph import Graph


class LightGCN(Backbone):
    """E = mean(E⁰, ÂE⁰, ..., Â^L E⁰) (Eq. 18, 19). Gated links are not normalised again."""

    def encoder(self, e0: tf.Tensor, graph: Graph) -> Encoder:
        social, interactions = graph.adjacency
        layers = self.config.layers
        readout = [1 / (layers + 1)] * (layers + 1)
        if self.config.readout == "neighbours":
            readout = [0.0] + [1.0] * layers
        shared: list[tf.Tensor] | None = [] if self.config.uses_hsic else None

        def encode(gates: tf.Tensor | None, rows: tf.Tensor) -> tf.Tensor:
            parts = [social.scaled(gates), interactions]
            return self.kernels.propagate(parts, e0, readout, rows, shared)

        return encode

    def messages(self, e0: tf.Tensor, graph: Graph) -> np.ndarray | None:
        """Without layer 0, E = ÂX = D^-½ A H, for X = E⁰ + ... + Â^(L−1) E⁰ and H = D^-½ X."""
        if self.config.readout == "mean":
            return None
        layers = self.config.layers
        x = self.kernels.propagate(graph.adjacency, e0, [1.0] * layers) if layers > 1 else e0
        return np.asarray(x) / np.sqrt(np.maximum(graph.degrees, 1), dtype=np.float32)[:, None]
