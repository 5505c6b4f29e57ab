"""GDMSR (Quan et al., WWW 2023): learn to prune links, then train on what is left.

Departures from its authors' code: the link loss has the weight 0.5, where their default of 0
leaves the scorer untrained; the pruning rule is their paper's, and a pruned link can return; the
Transformer has no dropout and a feed-forward width of 4d; this stage has a fixed length.
"""

import logging

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.common.sparse import Matrix, entry_rows, rank_in_row, row_counts, select_entries
from gbsr_tf.data.sampling import TripleSampler, draw_unseen
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.model import losses
from gbsr_tf.model.graph import Graph
from gbsr_tf.model.initializers import affine, seeds_from
from gbsr_tf.ops import SparseMatrix, choose_kernels
from gbsr_tf.ops.optimizer import FusedAdam
from gbsr_tf.ops.tf_context import repeatable_graphs
from gbsr_tf.settings.config import Config

DIM, LAYERS, HISTORY = 8, 2, 30
LINK_LOSS_WEIGHT, SMOOTHING, PRUNE_EVERY = 0.5, 0.5, 10

log = logging.getLogger(__name__)


class Pruner(keras.layers.Layer):
    """A small graph recommender, and a link scorer that reads the same item embeddings."""

    def __init__(self, config: Config, pairs: Matrix, social: Matrix) -> None:
        super().__init__()
        self.config, self.kernels = config, choose_kernels(config.kernels)
        self.graph, seeds = Graph(pairs, social), seeds_from(config.seed, 3)
        is_popular = rank_in_row(pairs, -pairs.sum(axis=0)[pairs.indices]) < HISTORY
        self.history = SparseMatrix.from_scipy(select_entries(pairs, is_popular))
        self.users, self.items, self.tokens = (
            self.add_weight((n, DIM), keras.initializers.RandomNormal(stddev=0.1, seed=next(seeds)))
            for n in (*pairs.shape, 2)
        )
        self.convolutions = [[affine(DIM, DIM, seeds) for _ in range(3)] for _ in range(LAYERS)]
        self.query, self.key, self.value, self.mixed, self.hidden = (
            affine(DIM, DIM, seeds) for _ in range(5)
        )
        self.expand, self.shrink = affine(DIM, 4 * DIM, seeds), affine(4 * DIM, DIM, seeds)
        self.norms = [keras.layers.LayerNormalization(epsilon=1e-5) for _ in range(2)]
        for norm in self.norms:
            norm.build((None, DIM))
        self.logit = affine(DIM, 1, seeds)
        self.built = True

    def encode(self, kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns user and item vectors. `kept`, [links], is 0 for a pruned link."""
        follows, uses, used_by = self.graph.normalised_relations
        users, items = [tf.convert_to_tensor(self.users)], [tf.convert_to_tensor(self.items)]
        for weights in self.convolutions:
            sources = (follows.scaled(kept), users[-1]), (uses, items[-1]), (used_by, users[-1])
            social, taste, audience = (
                tf.nn.relu(layer(self.kernels.propagate([edges], x)))
                for layer, (edges, x) in zip(weights, sources, strict=True)
            )
            users.append((social + taste) / 2)
            items.append(audience)
        return tf.concat(users, 1), tf.concat(items, 1)

    def link_logits(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        """A Transformer layer over (a's items, separator, b's items, end), read at the end token.

        That token's query is the same for every pair, so the attention's sums are made per user.
        """
        end = self.tokens[1:]
        inputs = tf.concat([self.items, self.tokens], 0)
        scores = tf.matmul(self.key(inputs), self.query(end), transpose_b=True) / DIM**0.5
        odds = tf.exp(scores - tf.stop_gradient(tf.reduce_max(scores)))
        items, tokens = tf.split(tf.concat([odds * self.value(inputs), odds], 1), [-1, 2])
        per_user = self.kernels.propagate([self.history], items)
        sums = tf.gather(per_user, a) + tf.gather(per_user, b) + tf.reduce_sum(tokens, 0)
        x = self.norms[0](end + self.mixed(sums[:, :-1] / sums[:, -1:]))
        x = self.norms[1](x + self.shrink(tf.nn.relu(self.expand(x))))
        return self.logit(tf.nn.relu(self.hidden(x)))[:, 0]

    def objective(self, batch: tf.Tensor, kept: tf.Tensor) -> tf.Tensor:
        """`batch` is [5, m]: user, item, unseen item, friend, stranger."""
        a, i, j, friend, stranger = tf.unstack(batch, 5)
        users, items = self.encode(kept)
        u, v = tf.gather(users, a), tf.gather(items, i)
        logits = self.link_logits(tf.tile(a, [2]), tf.concat([friend, stranger], 0))
        real, made_up = tf.split(logits, 2)
        link_loss = tf.reduce_mean(tf.nn.softplus(-real) + tf.nn.softplus(made_up)) / 2
        ranking = (1 - LINK_LOSS_WEIGHT) * losses.bpr(u, v, tf.gather(items, j))
        penalty = self.config.l2 * tf.reduce_mean(tf.reduce_sum(u**2 + v**2, 1))
        return ranking + LINK_LOSS_WEIGHT * link_loss + penalty


@repeatable_graphs()
def prune(config: Config, pairs: Matrix, social: Matrix) -> LinkWeights:
    """Trains a `Pruner`, pruning anew after the first epoch and every tenth."""
    pruner, sampler = (
        Pruner(config, pairs, social),
        TripleSampler(pairs, config.batch_size, config.seed),
    )
    optimizer = FusedAdam(config.learning_rate, epsilon=1e-8)

    @tf.function(input_signature=[tf.TensorSpec([5, None], tf.int32), tf.TensorSpec([social.nnz])])
    def step(batch: tf.Tensor, kept: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = pruner.objective(batch, kept)
        variables = pruner.trainable_variables
        optimizer.apply(tape.gradient(loss, variables), variables)

    kept, smoothed = np.ones(social.nnz, bool), None
    for epoch in range(1, config.gdmsr_epochs + 1):
        triples, rng = sampler.epoch(epoch), np.random.default_rng([config.seed, 6, epoch])
        friends = _draw_friends(select_entries(social, kept), triples[0], rng)
        rows = np.vstack([triples, friends, draw_unseen(social, triples[0], rng)], dtype=np.int32)
        mask = tf.constant(kept, tf.float32)
        for start in range(0, rows.shape[1], config.batch_size):
            step(rows[:, start : start + config.batch_size], mask)
        if epoch in (1, config.gdmsr_epochs) or epoch % PRUNE_EVERY == 0:
            now = tf.sigmoid(pruner.link_logits(entry_rows(social), social.indices)).numpy()
            smoothed = now if smoothed is None else SMOOTHING * smoothed + (1 - SMOOTHING) * now
            kept = surviving(social, smoothed, config.prune_share)
            log.info(f"GDMSR's first stage: epoch {epoch} of {config.gdmsr_epochs}.")
    note = f"Removed {np.sum(~kept):,} of {social.nnz:,} directed links."
    return LinkWeights(np.asarray(smoothed), kept.astype(np.float32), note)


def surviving(social: Matrix, confidence: np.ndarray, share: float) -> np.ndarray:
    """A user with n friends loses the ⌊⌊log₁₀ n⌋ · share · n⌋ least trusted of them."""
    counts = row_counts(social)
    quota = np.floor(np.floor(np.log10(np.maximum(counts, 1))) * share * counts + 1e-9)
    return rank_in_row(social, confidence) >= quota[entry_rows(social)]


def _draw_friends(social: Matrix, users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Someone without friends gets themselves."""
    counts = row_counts(social)[users]
    places = social.indptr[users] + rng.integers(np.maximum(counts, 1))
    return np.where(counts > 0, np.append(social.indices, 0)[places], users)
