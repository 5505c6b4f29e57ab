"""What a trained backbone must provide."""

import keras
import tensorflow as tf

from gbsr_tf.config import Config
from gbsr_tf.graph import Graph
from gbsr_tf.losses import take_rows
from gbsr_tf.ops import Kernels


class Backbone(keras.layers.Layer):
    """Turns E⁰ into final vectors.

    A subclass overrides `all_nodes` or, to spare the rows that nobody reads, `encode`.
    """

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(name="backbone")
        self.config, self.kernels = config, kernels
        self.built = True

    def encode(
        self,
        embeddings: tf.Tensor,
        graph: Graph,
        social_weights: tf.Tensor | None,
        rows: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        """Returns the final vectors, of any width, of `rows` (by default all nodes).

        Args:
            embeddings: E⁰, [users + items, dim].
            graph: What to propagate over.
            social_weights: [links] factors on the normalised links, or None for all ones.
            rows: [n] node numbers; item i is node `graph.users + i`.
            training: Whether this is a training step.
        """
        nodes = self.all_nodes(embeddings, graph, social_weights, training)
        return nodes if rows is None else take_rows(nodes, rows)

    def all_nodes(
        self, e0: tf.Tensor, graph: Graph, gates: tf.Tensor | None, training: bool
    ) -> tf.Tensor:
        raise NotImplementedError

    def bind(self, graph: Graph) -> None:
        """Makes any weights that belong to the training graph's edges."""

    def read_layers(self, layers: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns those of layers 0 to L that `--readout` reads."""
        return layers if self.config.readout == "mean" else layers[1:]
