"""ESRF (Yu et al., TKDE 2020): a generator proposes substitute friends, against the recommender.

It follows its authors' code in QRec. Departures: the recommender is LightGCN-S, with its readout,
batch means and L2; substitutes come from a user's 100 strongest motif neighbours, not from all
users, and the motif graph is cut to those; one Adam serves all three phases.
"""

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf import losses
from gbsr_tf.config import Config
from gbsr_tf.data.dataset import row_counts
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.denoisers.motifs import motif_graph
from gbsr_tf.graph import Graph
from gbsr_tf.layers import seeds_from
from gbsr_tf.model import GBSR
from gbsr_tf.ops import SparseMatrix

SUBSTITUTES, CANDIDATES, WINDOW = 30, 100, 100
TEMPERATURE, ADVERSARIAL_WEIGHT = 0.2, 0.2
# Adam ignores a gradient's scale, so weights stored at a fifth of their size learn 5 times as fast.
GENERATOR_PACE = 5


@keras.saving.register_keras_serializable("gbsr_tf")
class ESRF(GBSR):
    """Three phases of `--phase_epochs`: alone, with a frozen generator, and against it.

    Scoring uses no substitutes, so everything but the step is LightGCN-S's.
    """

    def __init__(self, config: Config, users: int, items: int) -> None:
        super().__init__(config, users, items)
        seeds, init = seeds_from(config.seed, 1), keras.initializers
        small = init.TruncatedNormal(stddev=0.005 / GENERATOR_PACE, seed=next(seeds))
        glorot = init.VarianceScaling(GENERATOR_PACE**-2, "fan_avg", "uniform", next(seeds))
        self.profiles = self.add_weight((users, config.dim), small, name="profiles")
        self.selectors = self.add_weight((users, SUBSTITUTES), glorot, name="selectors")

    def compile(self, graph: Graph, optimizer: keras.Optimizer | None = None) -> None:
        super().compile(graph, optimizer)
        links, pairs, _ = graph.matrices
        motifs = motif_graph(pairs, links, CANDIDATES)
        self.motifs = SparseMatrix.from_scipy(motifs)
        candidates = np.zeros((self.users, CANDIDATES), np.int32)
        is_candidate = np.arange(CANDIDATES) < row_counts(motifs)[:, None]
        candidates[is_candidate] = motifs.indices
        self.candidates, self.is_candidate = tf.constant(candidates), tf.constant(is_candidate)
        steps = TripleSampler(pairs, self.config.batch_size, 0).steps_per_epoch
        self.phase_steps = steps * self.config.phase_epochs

    def draw(self, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns this step's window of consecutive users, and Gumbel noise for each choice."""
        seeds = tf.random.split(tf.stack([self.config.seed, tf.cast(step, tf.int32)]))
        size = min(WINDOW, self.users)
        first = tf.random.stateless_uniform([], seeds[0], 0, self.users - size + 1, tf.int32)
        uniform = tf.random.stateless_uniform([size, SUBSTITUTES, CANDIDATES], seeds[1], 1e-10, 1)
        return first + tf.range(size), -tf.math.log(-tf.math.log(uniform))

    def propose(self, window: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns T / K, [window, candidates]: the mean of K relaxed draws of a substitute."""
        layers = [GENERATOR_PACE * self.profiles]
        for _ in range(2):
            layers.append(self.kernels.propagate([self.motifs], layers[-1]))
        z = (layers[0] + losses.unit_rows(layers[1]) + losses.unit_rows(layers[2])) / 3
        candidates, is_real = (
            tf.gather(self.candidates, window),
            tf.gather(self.is_candidate, window),
        )
        affinity = tf.linalg.matvec(tf.gather(z, candidates), tf.gather(z, window))
        selectors = tf.gather(GENERATOR_PACE * self.selectors, candidates)
        logits = (tf.transpose(selectors, [0, 2, 1]) * affinity[:, None] + noise) / TEMPERATURE
        draws = tf.nn.softmax(tf.where(is_real[:, None], logits, -1e9))
        return tf.where(is_real, tf.reduce_mean(draws, 1), 0.0)

    def train_step(self, batch: tf.Tensor) -> dict[str, tf.Tensor]:
        config, step = self.config, self.optimizer.iterations
        uses_substitutes, is_adversarial = (
            tf.cast(step >= phase * self.phase_steps, tf.float32) for phase in (1, 2)
        )
        nodes = tf.concat([batch[0], batch[1] + self.users, batch[2] + self.users], 0)
        window, noise = self.draw(step)

        with tf.GradientTape(persistent=True) as tape:
            shares = uses_substitutes * self.propose(window, noise)

            def from_substitutes(x: tf.Tensor) -> tf.Tensor:
                theirs = losses.take_rows(x, tf.gather(self.candidates, window))
                means = tf.linalg.matvec(theirs, shares, transpose_a=True)
                return tf.scatter_nd(window[:, None], means, x.shape)

            layers = [tf.convert_to_tensor(self.embeddings)]
            for _ in range(config.layers):
                spread = self.kernels.propagate(self.training_graph.adjacency, layers[-1])
                layers.append(spread + from_substitutes(layers[-1]))
            final = tf.add_n(layers) / len(layers)
            u, v_i, v_j = tf.split(losses.take_rows(final, nodes), 3)
            margins = tf.reduce_sum(
                (u - losses.take_rows(from_substitutes(final), batch[0])) * v_i, 1
            )
            terms = {"ranking": losses.bpr(u, v_i, v_j)}
            if config.l2:
                terms["l2"] = config.l2 * losses.l2(layers[0], nodes, tf.size(batch[0]))
            weight = is_adversarial * ADVERSARIAL_WEIGHT
            terms["loss"] = sum(terms.values()) + weight * tf.reduce_mean(tf.nn.softplus(-margins))
            generator_loss = weight * tf.reduce_mean(tf.nn.softplus(margins))

        gradients = tape.gradient(terms["loss"], [self.embeddings])
        gradients += tape.gradient(generator_loss, [self.profiles, self.selectors])
        self.optimizer.apply(gradients, [self.embeddings, self.profiles, self.selectors])
        return {mean.name: mean(terms[mean.name]) for mean in self.means}
