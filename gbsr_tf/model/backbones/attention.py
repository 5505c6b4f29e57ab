"""The softmax over a node's neighbours that GraphRec and DiffNet++ share."""

import tensorflow as tf

from gbsr_tf.ops import Kernels, SparseMatrix


class Attention:
    """softmax_b(logit_ab) over each row a of `edges`, from logits of [entries]."""

    def __init__(self, kernels: Kernels, edges: SparseMatrix, logits: tf.Tensor) -> None:
        rows, height = edges.entry_rows, edges.shape[0]
        highest = tf.stop_gradient(tf.math.unsorted_segment_max(logits, rows, height))
        odds = tf.exp(logits - tf.gather(highest, rows))
        self._kernels, self._odds = kernels, edges.scaled(odds)
        self._totals = tf.math.unsorted_segment_sum(odds, rows, height)

    def over(
        self, x: tf.Tensor, rows: tf.Tensor | None, gates: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns Σ_b gate_ab · value_ab · softmax_ab · x_b for each a of `rows` (None: all).

        It is 0 with no neighbours. Gates are not normalised away.
        """
        sums = self._kernels.propagate([self._odds.scaled(gates)], x, rows=rows)
        totals = self._totals if rows is None else tf.gather(self._totals, rows)
        return sums * tf.math.reciprocal_no_nan(totals)[:, None]
