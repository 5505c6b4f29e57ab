"""GraphRec (Fan et al., WWW 2019), after its authors' code, adapted to ranking."""

from collections.abc import Iterator

import keras
import tensorflow as tf

from gbsr_tf.backbones.attention import attend
from gbsr_tf.backbones.base import Backbone
from gbsr_tf.config import Config
from gbsr_tf.graph import Graph
from gbsr_tf.layers import affine, seeds_from
from gbsr_tf.ops import Kernels, SparseMatrix


class _Attention(keras.layers.Layer):
    """Σ_b softmax_b(wᵀ relu(W[message_b; centre_a] + bias)) · message_b."""

    def __init__(self, dim: int, seeds: Iterator[int], kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        self.centre = affine(dim, dim, seeds)
        self.message = affine(dim, dim, seeds, bias=False)
        self.score = affine(dim, 1, seeds, bias=False)
        self.built = True

    def gather(
        self,
        edges: SparseMatrix,
        centres: tf.Tensor,
        messages: tf.Tensor,
        gates: tf.Tensor | None = None,
    ) -> tf.Tensor:
        hidden = self.centre(centres), self.message(messages)
        logits = self.kernels.edge_mlp(edges, *hidden, self.score.kernel[:, 0])
        return attend(self.kernels, edges, logits, messages, gates)


class GraphRec(Backbone):
    """One hop of attention over each relation; p and q are the users' and items' rows of E⁰.

        h_a = relu(Lin[p_a; Att over a's items of MLP(q_i)])      s_a = Att over friends of ρ·p_b
        z_i = relu(Lin[q_i; Att over i's users of MLP(p_a)])
        u_a = p_a + Lin(relu(Lin(relu(Lin[h_a; s_a]))))           v_i = q_i + Lin(relu(Lin z_i))

    Departures: a dot product and BPR replace the rating MLP; attention has one hidden layer, not
    two; batch normalisation and dropout give way to the residuals p and q. `--layers` and
    `--readout` do not apply.
    """

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(config, kernels)
        dim, seeds = config.dim, seeds_from(config.seed, 1)

        def layers(*inputs: int) -> list[keras.Layer]:
            return [affine(width, dim, seeds) for width in inputs]

        self.item_message, self.user_message = layers(dim, dim), layers(dim, dim)
        self.attentions = [_Attention(dim, seeds, kernels) for _ in range(3)]
        self.taste = layers(2 * dim)
        self.user_head, self.item_head = layers(2 * dim, dim, dim), layers(2 * dim, dim, dim)

    def all_nodes(
        self, e0: tf.Tensor, graph: Graph, gates: tf.Tensor | None, training: bool
    ) -> tf.Tensor:
        p, q = tf.split(e0, [graph.users, graph.items])
        follows, uses, used_by = graph.relations
        over_items, over_friends, over_users = self.attentions
        items = over_items.gather(uses, p, _relus(self.item_message, q))
        users = over_users.gather(used_by, q, _relus(self.user_message, p))
        h, s = _relus(self.taste, p, items), over_friends.gather(follows, p, p, gates)
        u = self.user_head[-1](_relus(self.user_head[:-1], h, s))
        v = self.item_head[-1](_relus(self.item_head[:-1], q, users))
        return e0 + tf.concat([u, v], 0)


def _relus(layers: list[keras.Layer], *inputs: tf.Tensor) -> tf.Tensor:
    x = tf.concat(inputs, 1)
    for layer in layers:
        x = tf.nn.relu(layer(x))
    return x
