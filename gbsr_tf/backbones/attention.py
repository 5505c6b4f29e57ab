"""The softmax over a node's neighbours that GraphRec and DiffNet++ share."""

import tensorflow as tf

from gbsr_tf.ops import Kernels, SparseMatrix


def attend(
    kernels: Kernels, edges: SparseMatrix, logits: tf.Tensor, x: tf.Tensor, gates: tf.Tensor | None
) -> tf.Tensor:
    """Returns Σ_b gate_ab · value_ab · softmax_b(logit_ab) · x_b, which is 0 with no neighbours.

    `logits` and `gates` are [entries]; x is [columns, dim]. Gates are not normalised away.
    """
    rows, height = edges.entry_rows, edges.shape[0]
    highest = tf.stop_gradient(tf.math.unsorted_segment_max(logits, rows, height))
    odds = tf.exp(logits - tf.gather(highest, rows))
    totals = tf.math.unsorted_segment_sum(odds, rows, height)
    sums = kernels.propagate([edges.scaled(odds if gates is None else odds * gates)], x)
    return tf.math.divide_no_nan(sums, totals[:, None])
