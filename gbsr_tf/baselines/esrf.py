"""ESRF (Yu et al., TKDE 2020): a generator proposes substitute friends, against the recommender.

It follows its authors' code in QRec. Departures: the recommender is LightGCN-S, with its readout,
batch means and L2; substitutes come from a user's 100 strongest motif neighbours, not from all
users, and the motif graph is cut to those; one Adam serves all three phases.
"""

import enum
import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.baselines.motifs import motif_graph
from gbsr_tf.common.sparse import row_counts
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.model import losses
from gbsr_tf.model.batch import Batch
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.graph_model import Terms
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

    def __init__(
        self, data: Dataset | Graph, config: Config | None = None, **settings: Any
    ) -> None:
        super().__init__(data, config, **{"denoiser": "esrf"} | settings)
        config, users = self.config, self.users
        seeds, init = seeds_from(config.seed, 1), keras.initializers
        small = init.TruncatedNormal(stddev=0.005 / GENERATOR_PACE, seed=next(seeds))
        glorot = init.VarianceScaling(GENERATOR_PACE**-2, "fan_avg", "uniform", next(seeds))
        self.profiles = self.add_weight((users, config.dim), small, name="profiles")
        self.selectors = self.add_weight((users, SUBSTITUTES), glorot, name="selectors")
        links, pairs, _ = self.training_graph.matrices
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

    def train_step(self, triples: tf.Tensor) -> Terms:
        batch = self.batch_of(triples)
        # Each phase has a branch of its own, so that it pays only for the terms that it uses.
        branches = [functools.partial(self._terms_and_gradients, batch, phase) for phase in Phase]
        phase = tf.cast(self.optimizer.iterations // self.phase_steps, tf.int32)
        terms, gradients = tf.switch_case(phase, branches)
        self.descend(gradients)
        return self.means.update(terms)

    def _terms_and_gradients(self, batch: Batch, phase: Phase) -> tuple[Terms, list[tf.Tensor]]:
        """Returns the recommender's loss, and a gradient for each trainable variable."""
        nodes = tf.concat(batch.ranked, 0)
        with tf.GradientTape(persistent=True) as tape:
            # Later phases replace these vectors, and then run this only for a backbone's losses.
            views = self(batch, training=True)
            if phase is not Phase.ALONE:
                window, noise = self.draw(self.optimizer.iterations)
                shares = self.propose(window, noise)
                others = tf.reshape(tf.gather(self.candidates, window), [-1])
                rows = tf.concat([nodes, others], 0) if phase is Phase.ADVERSARIAL else nodes
                vectors = self._encode(views.initial, window, shares, rows)
                vectors, theirs = tf.split(vectors, [tf.size(nodes), -1])
                views = views._replace(denoised=Batch(tuple(tf.split(vectors, 3)), ()))
            terms = self.with_total(self.objective(batch, views))
            generator_loss = tf.zeros([])
            if phase is Phase.ADVERSARIAL:
                u, v_i, _ = views.denoised.ranked
                stand_ins = _at(batch.ranked[0], window, _mix(shares, theirs))
                margins = tf.reduce_sum((u - stand_ins) * v_i, 1)
                terms["loss"] += ADVERSARIAL_WEIGHT * tf.reduce_mean(tf.nn.softplus(-margins))
                generator_loss = ADVERSARIAL_WEIGHT * tf.reduce_mean(tf.nn.softplus(margins))
                generator_loss += terms.get("added", 0.0)

        # Keras lists a model's own weights first, and then those of its layers.
        e0, profiles, selectors, *rest = (each.value for each in self.trainable_variables)
        slopes = functools.partial(tape.gradient, unconnected_gradients="zero")
        first, *last = slopes(terms["loss"], [e0, *rest])
        gradients = [first, *slopes(generator_loss, [profiles, selectors]), *last]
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
