"""ESRF (Yu et al., TKDE 2020): a generator proposes substitute friends, against the recommender.

It follows its authors' code in QRec. Departures: the recommender is LightGCN-S, with its readout,
batch means and L2; substitutes come from a user's 100 strongest motif neighbours, not from all
users, and the motif graph is cut to those; one Adam serves all three phases.
"""

import enum
import functools

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.baselines.motifs import motif_graph
from gbsr_tf.common.sparse import row_counts
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.model import losses
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.initializers import seeds_from
from gbsr_tf.ops import SparseMatrix
from gbsr_tf.settings.config import Config

SUBSTITUTES, CANDIDATES, WINDOW = 30, 100, 100
TEMPERATURE, ADVERSARIAL_WEIGHT = 0.2, 0.2
# Adam ignores a gradient's scale, so weights stored at a fifth of their size learn 5 times as fast.
GENERATOR_PACE = 5

Phase = enum.Enum("Phase", ["ALONE", "FROZEN_GENERATOR", "ADVERSARIAL"])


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
        candidates, is_real = (
            tf.gather(self.candidates, window),
            tf.gather(self.is_candidate, window),
        )
        rows, places = tf.unique(tf.concat([window, tf.reshape(candidates, [-1])], 0))
        z0 = GENERATOR_PACE * self.profiles
        z1 = self.kernels.propagate([self.motifs], z0)
        z2 = self.kernels.propagate([self.motifs], z1, rows=rows)
        z0, z1 = (losses.take_rows(layer, rows) for layer in (z0, z1))
        z = tf.gather((z0 + losses.unit_rows(z1) + losses.unit_rows(z2)) / 3, places)
        own, theirs = tf.split(z, [tf.size(window), -1])
        affinity = tf.linalg.matvec(tf.reshape(theirs, [-1, CANDIDATES, z.shape[1]]), own)
        selectors = tf.gather(GENERATOR_PACE * self.selectors, candidates)
        logits = (tf.transpose(selectors, [0, 2, 1]) * affinity[:, None] + noise) / TEMPERATURE
        draws = tf.nn.softmax(tf.where(is_real[:, None], logits, -1e9))
        return tf.where(is_real, tf.reduce_mean(draws, 1), 0.0)

    def train_step(self, batch: tf.Tensor) -> dict[str, tf.Tensor]:
        # Each phase has a branch of its own, so that it pays only for the terms that it uses.
        branches = [functools.partial(self._terms_and_gradients, batch, phase) for phase in Phase]
        phase = tf.cast(self.optimizer.iterations // self.phase_steps, tf.int32)
        terms, gradients = tf.switch_case(phase, branches)
        self.optimizer.apply(gradients, [self.embeddings, self.profiles, self.selectors])
        return {mean.name: mean(terms[mean.name]) for mean in self.means}

    def _terms_and_gradients(
        self, batch: tf.Tensor, phase: Phase
    ) -> tuple[dict[str, tf.Tensor], list[tf.Tensor]]:
        """Returns the recommender's loss, and gradients for E⁰, the profiles and the selectors."""
        generator = [self.profiles, self.selectors]
        nodes = tf.concat([batch[0], batch[1] + self.users, batch[2] + self.users], 0)

        with tf.GradientTape(persistent=True) as tape:
            e0 = tf.convert_to_tensor(self.embeddings)
            if phase is Phase.ALONE:
                vectors = self.backbone.encoder(e0, self.training_graph)(None, nodes)
            else:
                window, noise = self.draw(self.optimizer.iterations)
                shares = self.propose(window, noise)
                others = tf.reshape(tf.gather(self.candidates, window), [-1])
                rows = tf.concat([nodes, others], 0) if phase is Phase.ADVERSARIAL else nodes
                vectors = self._encode(e0, window, shares, rows)
                vectors, theirs = tf.split(vectors, [tf.size(nodes), -1])
            u, v_i, v_j = tf.split(vectors, 3)
            terms = {"ranking": losses.bpr(u, v_i, v_j)}
            if self.config.l2:
                terms["l2"] = self.config.l2 * losses.l2(e0, nodes, tf.size(batch[0]))
            terms["loss"] = sum(terms.values())
            if phase is Phase.ADVERSARIAL:
                stand_ins = _at(batch[0], window, _mix(shares, theirs))
                margins = tf.reduce_sum((u - stand_ins) * v_i, 1)
                terms["loss"] += ADVERSARIAL_WEIGHT * tf.reduce_mean(tf.nn.softplus(-margins))
                generator_loss = ADVERSARIAL_WEIGHT * tf.reduce_mean(tf.nn.softplus(margins))

        gradients = tape.gradient(terms["loss"], [self.embeddings])
        if phase is Phase.ADVERSARIAL:
            gradients += tape.gradient(generator_loss, generator)
        else:
            gradients += map(tf.zeros_like, generator)
        return terms, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _encode(
        self, e0: tf.Tensor, window: tf.Tensor, shares: tf.Tensor, rows: tf.Tensor
    ) -> tf.Tensor:
        """Returns `rows` of the readout of the layers Eˡ⁺¹ = (Â + T / K) Eˡ."""
        adjacency, product = self.training_graph.adjacency, self.kernels.propagate
        others = tf.reshape(tf.gather(self.candidates, window), [-1])
        layers = [e0]
        for _ in range(self.config.layers - 1):
            added = _mix(shares, losses.take_rows(layers[-1], others))
            spread = product(adjacency, layers[-1])
            layers.append(tf.tensor_scatter_nd_add(spread, window[:, None], added))
        # Nothing reads the last layer's other rows.
        added = _mix(shares, losses.take_rows(layers[-1], others))
        last = product(adjacency, layers[-1], rows=rows) + _at(rows, window, added)
        return (losses.take_rows(tf.add_n(layers), rows) + last) / (len(layers) + 1)


def _mix(shares: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    """Returns (T / K)·X, [window, dim], from X's row for each of the window's candidates."""
    per_user = tf.reshape(vectors, [-1, CANDIDATES, vectors.shape[1]])
    return tf.linalg.matvec(per_user, shares, transpose_a=True)


def _at(rows: tf.Tensor, window: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    """Returns `rows` of a matrix that holds `vectors` in the window and zeros elsewhere."""
    places = rows - window[0]
    is_inside = (places >= 0) & (places < tf.size(window))
    return tf.gather(tf.pad(vectors, [[1, 0], [0, 0]]), tf.where(is_inside, places + 1, 0))
