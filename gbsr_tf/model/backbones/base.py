"""What a trained backbone must provide."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.model.graph import Graph
from gbsr_tf.model.losses import take_rows
from gbsr_tf.ops import Kernels
from gbsr_tf.settings.config import Config

# (gates, rows) -> those rows' final vectors, of any width. `gates`, [links], multiply the
# normalised links, and None stands for all ones. In `rows`, item i is node `graph.users + i`.
Encoder = Callable[[tf.Tensor | None, tf.Tensor], tf.Tensor]
OfNodes = Callable[[tf.Tensor], tf.Tensor]


class Backbone(keras.layers.Layer):
    """Turns E⁰, [users + items, dim], into final vectors.

    A subclass overrides `all_nodes` or, to be faster, `encoder`. What it gives to `add_loss`
    there, and its layers' regularizers, join the objective once a step.
    """

    # Whether pairs that were held out of training join the graph afterwards.
    takes_new_pairs = True

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(name="backbone")
        self.config, self.kernels = config, kernels
        self.built = True

    def encoder(self, e0: tf.Tensor, graph: Graph) -> Encoder:
        """A step calls the result with and without gates, so what both share belongs here."""
        return lambda gates, rows: take_rows(self.all_nodes(e0, graph, gates), rows)

    def all_nodes(self, e0: tf.Tensor, graph: Graph, gates: tf.Tensor | None) -> tf.Tensor:
        raise NotImplementedError

    def messages(self, e0: tf.Tensor, graph: Graph) -> np.ndarray | None:
        """Returns `Vectors.messages` if users' vectors are sums. Else a newcomer gets means."""
        return None

    def bind(self, graph: Graph) -> None:
        """Makes any weights that belong to the training graph's edges."""

    def squared_norm(self) -> tf.Tensor | float:
        """Returns ‖W‖² of any weights that could enlarge E⁰, and so undo its penalty (Eq. 20)."""
        return 0.0

    def read_layers(self, layers: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns those of layers 0 to L that `--readout` reads."""
        return layers if self.config.readout == "mean" else layers[1:]


def by_side(rows: tf.Tensor, graph: Graph, of_users: OfNodes, of_items: OfNodes) -> tf.Tensor:
    """Returns a vector for each of `rows`, asking once for each distinct user and item number."""
    nodes, repeats = tf.unique(rows)
    is_item = tf.cast(nodes >= graph.users, tf.int32)
    users, items = tf.dynamic_partition(nodes, is_item, 2)
    places = tf.dynamic_partition(tf.range(tf.size(nodes)), is_item, 2)
    vectors = tf.dynamic_stitch(places, [of_users(users), of_items(items - graph.users)])
    return tf.gather(vectors, repeats)
