"""GraphRec (Fan et al., WWW 2019), after its authors' code, adapted to ranking."""

import itertools
from collections.abc import Iterator

import keras
import tensorflow as tf

from gbsr_tf.model.backbones.attention import Attention
from gbsr_tf.model.backbones.base import Backbone, Encoder, by_side
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.initializers import seeds_from
from gbsr_tf.model.losses import take_rows
from gbsr_tf.ops import Kernels, SparseMatrix
from gbsr_tf.settings.config import Config

# At the embeddings' rate, the dense layers soon drown them, and rank worse than no graph at all.
# Adam ignores a gradient's scale, so weights stored at 20 times their size learn 20 times slower.
DENSE_PACE = 0.05


class _Mlp(keras.layers.Layer):
    """Linear maps between the given widths, with a relu between each two and no biases."""

    def __init__(self, seeds: Iterator[int], *widths: int) -> None:
        super().__init__()
        glorot = keras.initializers.VarianceScaling
        self.matrices = [
            self.add_weight(shape, glorot(DENSE_PACE**-2, "fan_avg", "uniform", next(seeds)))
            for shape in itertools.pairwise(widths)
        ]
        self.built = True

    def of(self, *inputs: tf.Tensor) -> tf.Tensor:
        x = tf.concat(inputs, 1) @ (DENSE_PACE * self.matrices[0])
        for matrix in self.matrices[1:]:
            x = tf.nn.relu(x) @ (DENSE_PACE * matrix)
        return x


class _AttentionLogits(keras.layers.Layer):
    """The attention with the logits wᵀ relu(W[centre_a; message_b])."""

    def __init__(self, dim: int, seeds: Iterator[int], kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        self.centre, self.message, self.score = (_Mlp(seeds, dim, n) for n in (dim, dim, 1))
        self.built = True

    def of(self, edges: SparseMatrix, centres: tf.Tensor, messages: tf.Tensor) -> Attention:
        hidden = self.centre.of(centres), self.message.of(messages)
        logits = self.kernels.edge_mlp(edges, *hidden, DENSE_PACE * self.score.matrices[0][:, 0])
        return Attention(self.kernels, edges, logits)


class GraphRec(Backbone):
    """One hop of attention over each relation; p and q are the users' and items' rows of E⁰.

        x_i = q_i + MLP(q_i)                     f_a = p_a + MLP(p_a)
        m_a = Σ α_ai x_i over a's items          m_i = Σ μ_ia f_a over i's users
        s_a = Σ ρ_ab β_ab p_b over a's friends   h_a = relu(Lin[p_a; m_a])
        u_a = p_a + m_a + s_a + MLP[h_a; s_a]    v_i = q_i + m_i + MLP[q_i; m_i]

    Departures: a dot product and BPR replace the rating MLP; attention has one hidden layer, not
    two; residuals around each MLP replace biases and batch normalisation; dropout is on E⁰ alone;
    dense layers learn at a twentieth of the rate, and λ penalises the MLPs as well as E⁰.
    `--layers` and `--readout` do not apply.
    """

    # Attention grows so sharp that one unseen pair can take over an item, and top everyone's list.
    takes_new_pairs = False

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(config, kernels)
        d, seeds = config.dim, seeds_from(config.seed, 1)
        self.item_message, self.user_message = (_Mlp(seeds, d, d, d) for _ in range(2))
        self.scorers = [_AttentionLogits(d, seeds, kernels) for _ in range(3)]
        self.taste = _Mlp(seeds, 2 * d, d)
        self.user_head, self.item_head = (_Mlp(seeds, 2 * d, d, d, d) for _ in range(2))

    def squared_norm(self) -> tf.Tensor:
        """Attention is left out: it is normalised, so it cannot enlarge a vector."""
        mlps = (self.item_message, self.user_message, self.taste, self.user_head, self.item_head)
        return DENSE_PACE**2 * sum(tf.reduce_sum(w * w) for mlp in mlps for w in mlp.matrices)

    def encoder(self, e0: tf.Tensor, graph: Graph) -> Encoder:
        p, q = tf.split(e0, [graph.users, graph.items])
        x, f = q + self.item_message.of(q), p + self.user_message.of(p)
        follows, uses, used_by = graph.relations
        alpha = self.scorers[0].of(uses, p, x)
        beta = self.scorers[1].of(follows, p, p)
        mu = self.scorers[2].of(used_by, q, f)

        def users(a: tf.Tensor, gates: tf.Tensor | None) -> tf.Tensor:
            p_a, m_a, s_a = take_rows(p, a), alpha.over(x, a), beta.over(p, a, gates)
            return p_a + m_a + s_a + self.user_head.of(tf.nn.relu(self.taste.of(p_a, m_a)), s_a)

        def items(i: tf.Tensor) -> tf.Tensor:
            q_i, m_i = take_rows(q, i), mu.over(f, i)
            return q_i + m_i + self.item_head.of(q_i, m_i)

        return lambda gates, rows: by_side(rows, graph, lambda a: users(a, gates), items)
