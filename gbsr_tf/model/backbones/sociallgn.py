"""SocialLGN (Liao et al., Information Sciences 2022), after its authors' code."""

import tensorflow as tf

from gbsr_tf.model.backbones.base import Backbone
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.initializers import affine, seeds_from
from gbsr_tf.ops import Kernels
from gbsr_tf.settings.config import Config


class SocialLGN(Backbone):
    """S̃ and R̃ are normalised apart, and one set of weights fuses them in every layer:

        H = [tanh((ρ ⊙ S̃) U W₁); tanh(R̃ V W₂)] W₃ + b        U′ = H / ‖H‖_F        V′ = R̃ᵀ U

    ‖H‖_F is one number for all users. The readout is the mean of the layers. Departure: an epoch
    visits each pair once, where their code draws users uniformly.
    """

    def __init__(self, config: Config, kernels: Kernels) -> None:
        super().__init__(config, kernels)
        dim, seeds = config.dim, seeds_from(config.seed, 1)
        self.social, self.taste = (affine(dim, dim, seeds, bias=False) for _ in range(2))
        self.fusion = affine(2 * dim, dim, seeds)

    def all_nodes(self, e0: tf.Tensor, graph: Graph, gates: tf.Tensor | None) -> tf.Tensor:
        u, v = tf.split(e0, [graph.users, graph.items])
        follows, uses, used_by = graph.normalised_relations
        us, vs, product = [u], [v], self.kernels.propagate
        for _ in range(self.config.layers):
            views = self.social(product([follows.scaled(gates)], u)), self.taste(product([uses], v))
            u, v = (
                tf.math.l2_normalize(self.fusion(tf.tanh(tf.concat(views, 1)))),
                product([used_by], u),
            )
            us.append(u)
            vs.append(v)
        us, vs = self.read_layers(us), self.read_layers(vs)
        return tf.concat([tf.add_n(us), tf.add_n(vs)], 0) / len(us)
