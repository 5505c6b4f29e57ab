"""DiffNet++ (Wu et al., TKDE 2020), in the form of its authors' code."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.common.sparse import Matrix, entry_rows
from gbsr_tf.model.backbones.attention import Attention
from gbsr_tf.model.backbones.base import Backbone, Encoder, by_side
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.initializers import affine, seeds_from
from gbsr_tf.model.losses import take_rows
from gbsr_tf.ops import Kernels
from gbsr_tf.settings.config import Config

_Layers = list[tf.Tensor]


class _EdgeLogits(keras.layers.Layer):
    """exp(sigmoid(w·θ_e + b)), with a trained θ for each edge of the training graph."""

    def __init__(self, edges: Matrix, seeds: Iterator[int]) -> None:
        super().__init__()
        self._trained = edges
        normal = keras.initializers.RandomNormal(stddev=1.0, seed=next(seeds))
        self.theta = self.add_weight((edges.nnz,), normal)
        self.scale = affine(1, 1, seeds)
        self.built = True

    def of(self, edges: Matrix) -> tf.Tensor:
        """An edge that joined the graph after training has θ = 0."""
        theta = tf.convert_to_tensor(self.theta)
        if edges is not self._trained and edges.nnz:
            old = self._trained
            numbered = Matrix(
                (np.arange(1, old.nnz + 1), old.indices, old.indptr), old.shape, copy=True
            )
            numbered.resize(edges.shape)
            theta = tf.gather(tf.pad(theta, [[1, 0]]), numbered[entry_rows(edges), edges.indices])
        return tf.exp(tf.sigmoid(theta * self.scale.kernel[0] + self.scale.bias))


class _Importance(keras.layers.Layer):
    """φ(x) = exp(leaky_relu(w₂·tanh(w₁ᵀx + b₁) + b₂)), as [nodes, 1]."""

    def __init__(self, width: int, seeds: Iterator[int]) -> None:
        super().__init__()
        self.inner, self.outer = affine(width, 1, seeds), affine(1, 1, seeds)
        self.built = True

    def of(self, *inputs: tf.Tensor) -> tf.Tensor:
        return tf.exp(tf.nn.leaky_relu(self.outer(tf.tanh(self.inner(tf.concat(inputs, 1)))), 0.2))


class DiffNetPP(Backbone):
    """Each layer attends over friends (m^S, gated), items (m^I) and an item's users (m^U):

        c_I = φ[u; m^I] + 0.7,  c_S = φ[u; m^S] + 0.3     u′ = ½u + ½(c_I m^I + c_S m^S)/(c_I + c_S)
        c_0 = φ(v) + 1,         c_U = φ(m^U) + 1          v′ = (c_0 v + c_U m^U)/(c_0 + c_U)

    The final vectors are all layers side by side. Departures: BPR with one negative replaces the
    squared error; there are no content features; every θ starts from N(0, 1).
    """

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(config, kernels)
        dim, seeds = config.dim, seeds_from(config.seed, 1)
        self.importances = [
            [_Importance(width, seeds) for width in (2 * dim, 2 * dim, dim, dim)]
            for _ in range(config.layers)
        ]

    def bind(self, graph: Graph) -> None:
        seeds = seeds_from(self.config.seed, 2)
        self.logits = [[_EdgeLogits(m, seeds) for m in graph.matrices] for _ in self.importances]

    def encoder(self, e0: tf.Tensor, graph: Graph) -> Encoder:
        attentions = [
            [
                Attention(self.kernels, edges, logits.of(matrix))
                for logits, edges, matrix in zip(each, graph.relations, graph.matrices, strict=True)
            ]
            for each in self.logits
        ]

        def next_users(
            k: int, us: _Layers, vs: _Layers, gates: tf.Tensor | None, a: tf.Tensor | None = None
        ) -> tf.Tensor:
            (alpha, beta, _), (phi_i, phi_s, _, _) = attentions[k], self.importances[k]
            u = us[k] if a is None else take_rows(us[k], a)
            m_s, m_i = alpha.over(us[k], a, gates), beta.over(vs[k], a)
            c_i, c_s = phi_i.of(u, m_i) + 0.7, phi_s.of(u, m_s) + 0.3
            return (u + m_s + c_i / (c_i + c_s) * (m_i - m_s)) / 2

        def next_items(k: int, us: _Layers, vs: _Layers, i: tf.Tensor | None = None) -> tf.Tensor:
            (_, _, eta), (_, _, phi_0, phi_u) = attentions[k], self.importances[k]
            v = vs[k] if i is None else take_rows(vs[k], i)
            m_u = eta.over(us[k], i)
            c_0, c_u = phi_0.of(v) + 1, phi_u.of(m_u) + 1
            return v + c_u / (c_0 + c_u) * (m_u - v)

        p, q = tf.split(e0, [graph.users, graph.items])
        first_items = next_items(0, [p], [q])  # No gate reaches them.
        last = self.config.layers - 1

        def read(layers: _Layers, rows: tf.Tensor, last_layer: tf.Tensor) -> tf.Tensor:
            earlier = (take_rows(layer, rows) for layer in layers)
            return tf.concat(self.read_layers([*earlier, last_layer]), 1)

        def encode(gates: tf.Tensor | None, rows: tf.Tensor) -> tf.Tensor:
            us, vs = [p], [q]
            for k in range(last):
                us.append(next_users(k, us, vs, gates))
                vs.append(next_items(k, us, vs) if k else first_items)
            return by_side(
                rows,
                graph,
                lambda a: read(us, a, next_users(last, us, vs, gates, a)),
                lambda i: read(vs, i, next_items(last, us, vs, i)),
            )

        return encode
