"""A SavedModel of stock ops, from user ids to their best unknown items."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from gbsr_tf.ops.tf_context import as_os_errors
from gbsr_tf.runs.saved import Serving


class _Retrieval(tf.Module):
    """Arrays are variables, not constants: a graph may not hold more than 2 GB."""

    def __init__(self, serving: Serving, k: int) -> None:
        self.k = min(k, len(serving.item_ids))
        numbers = np.arange(len(serving.user_ids), dtype=np.int64)
        initializer = tf.lookup.KeyValueTensorInitializer(serving.user_ids, numbers)
        self.user_numbers = tf.lookup.StaticHashTable(initializer, default_value=-1)
        self.item_ids = tf.Variable(serving.item_ids, trainable=False)
        self.users = tf.Variable(serving.vectors.users, trainable=False)
        self.items = tf.Variable(serving.vectors.items, trainable=False)
        self.known_starts = tf.Variable(serving.known.indptr.astype(np.int64), trainable=False)
        self.known_items = tf.Variable(serving.known.indices.astype(np.int64), trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="users")])
    def recommend(self, users: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns `items` and `scores`, [users, k], of which each row's first `counts` are real."""
        rows = self.user_numbers.lookup(users)
        unknown = tf.boolean_mask(users, rows < 0)
        with tf.control_dependencies([tf.Assert(tf.size(unknown) == 0, ["Unknown user", unknown])]):
            rows = tf.identity(rows)
        scores = tf.matmul(tf.gather(self.users, rows), self.items, transpose_b=True)
        spans = tf.ragged.range(*(tf.gather(self.known_starts, rows + end) for end in (0, 1)))
        known = tf.stack([spans.value_rowids(), tf.gather(self.known_items, spans.values)], axis=1)
        scores = tf.tensor_scatter_nd_update(scores, known, tf.fill(tf.shape(known)[:1], -np.inf))
        best = tf.math.top_k(scores, self.k)
        is_real = tf.math.is_finite(best.values)
        return {
            "items": tf.where(is_real, tf.gather(self.item_ids, best.indices), ""),
            "scores": tf.where(is_real, best.values, 0.0),
            "counts": tf.math.count_nonzero(is_real, axis=1),
        }


def save_model(serving: Serving, folder: Path, k: int) -> None:
    model = _Retrieval(serving, k)
    with as_os_errors(folder):
        tf.saved_model.save(model, str(folder), signatures={"serving_default": model.recommend})
