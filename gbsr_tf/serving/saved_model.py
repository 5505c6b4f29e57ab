"""A SavedModel of stock ops, from user ids to the lists that `recommend` gives them."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from gbsr_tf.ops.tf_context import as_os_errors
from gbsr_tf.ranking.shortlist import top_of_many
from gbsr_tf.runs.saved import Serving


class _Lists(tf.Module):
    """Arrays are variables, not constants: a graph may not hold more than 2 GB."""

    def __init__(self, serving: Serving, k: int, exact: bool) -> None:
        shape = len(serving.user_ids), min(k, len(serving.item_ids))
        items, scores = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
        for ranked in top_of_many(
            serving.ranker, serving.ranker.everyone, serving.known, k, exact=exact
        ):
            items[ranked.users, ranked.ranks] = ranked.items
            scores[ranked.users, ranked.ranks] = ranked.scores
        numbers = np.arange(len(serving.user_ids), dtype=np.int64)
        initializer = tf.lookup.KeyValueTensorInitializer(serving.user_ids, numbers)
        self.user_numbers = tf.lookup.StaticHashTable(initializer, default_value=-1)
        self.item_ids = tf.Variable(["", *serving.item_ids], trainable=False)
        self.items = tf.Variable(items + 1, trainable=False)
        self.scores = tf.Variable(scores, trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="users")])
    def recommend(self, users: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns `items` and `scores`, [users, k], of which each row's first `counts` are real."""
        rows = self.user_numbers.lookup(users)
        unknown = tf.boolean_mask(users, rows < 0)
        with tf.control_dependencies([tf.Assert(tf.size(unknown) == 0, ["Unknown user", unknown])]):
            rows = tf.identity(rows)
        items = tf.gather(self.items, rows)
        return {
            "items": tf.gather(self.item_ids, items),
            "scores": tf.gather(self.scores, rows),
            "counts": tf.math.count_nonzero(items, axis=1),
        }


def save_model(serving: Serving, folder: Path, k: int, exact: bool) -> None:
    model = _Lists(serving, k, exact)
    with as_os_errors(folder):
        tf.saved_model.save(model, str(folder), signatures={"serving_default": model.recommend})
