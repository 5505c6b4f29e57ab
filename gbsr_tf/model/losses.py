"""The terms of the objective (Eq. 21). m is the length of the batch."""

from collections.abc import Sequence

import tensorflow as tf

from gbsr_tf.ops import Kernels
from gbsr_tf.settings.config import Config


def bpr_term(ranked: Sequence[tf.Tensor], config: Config, kernels: Kernels) -> tf.Tensor:
    return bpr(*ranked)


def softmax_term(ranked: Sequence[tf.Tensor], config: Config, kernels: Kernels) -> tf.Tensor:
    users, items = ranked
    return in_batch_softmax(users, items, config.softmax_temperature, config.softmax_block, kernels)


def bpr(users: tf.Tensor, positives: tf.Tensor, negatives: tf.Tensor) -> tf.Tensor:
    """Mean of −log σ(r̂_ai − r̂_aj) (Eq. 20), from three [m, width] tensors."""
    return tf.reduce_mean(tf.nn.softplus(-tf.reduce_sum(users * (positives - negatives), axis=1)))


def in_batch_softmax(
    users: tf.Tensor, items: tf.Tensor, temperature: float, block: int, kernels: Kernels
) -> tf.Tensor:
    """Mean of −log softmax_j(cos(e_a, e_j) / temperature)[i], from two [m, width] tensors.

    Not the paper's. j runs over the items of one of the equal blocks that the batch is cut into.
    Where they do not come out even, the batch's first pairs fill the last block.
    """
    m = tf.shape(users)[0]
    blocks = (m + block - 1) // block
    size = (m + blocks - 1) // blocks
    users, items = (
        tf.reshape(tf.concat([side, side[: blocks * size - m]], 0), [blocks, size, -1])
        for side in (unit_rows(users) / temperature, unit_rows(items))
    )
    total = kernels.log_partition(users, items) - tf.reduce_sum(users * items)
    return total / tf.cast(blocks * size, tf.float32)


def l2(embeddings: tf.Tensor, nodes: tf.Tensor, m: tf.Tensor) -> tf.Tensor:
    """Σ ‖e⁰‖² / 2m over the batch's nodes (Eq. 20)."""
    return tf.nn.l2_loss(take_rows(embeddings, nodes)) / tf.cast(m, tf.float32)


def hsic(
    x: tf.Tensor, y: tf.Tensor, sigma2: float, kernels: Kernels, m: tf.Tensor | None = None
) -> tf.Tensor:
    """HSIC of two [n, width] views of n nodes, with an RBF kernel on unit rows (Eq. 11, 12).

    (ΣK⊙L / m² + ΣK·ΣL / n⁴ − 2⟨K1, L1⟩ / (n²m)) · (m / (m − 1))²

    With m = n, the default, this is tr(KHLH) / (n − 1)². The authors' code takes the length of
    the batch for m. Fewer than two nodes give 0.
    """
    n = tf.cast(tf.shape(x)[0], tf.float32)
    m = n if m is None else tf.cast(m, tf.float32)
    weights = tf.stack([1 / m**2, 1 / n**4, -2 / (n**2 * m)]) * (m / (m - 1)) ** 2
    weights = tf.where(n < 2, 0.0, weights)
    return kernels.kernel_dependence(unit_rows(x), unit_rows(y), sigma2, weights)


def take_rows(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a dense gradient, which the reshape brings about.

    Added to a dense one, a sparse gradient is slow, and Keras's Adam would not sum its repeats.
    """
    return tf.gather(tf.reshape(table, table.shape), rows)


def unit_rows(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, axis=1)
