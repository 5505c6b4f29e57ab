"""A step's inputs and outputs, and the check of the ids that a caller gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from gbsr_tf.common.errors import UserError

TRIPLES, PAIRS = ("user", "positive", "negative"), ("user", "item")


class Batch(NamedTuple):
    """A batch's node numbers or, in the same layout, a vector for each. Item i is node M + i.

    Attributes:
        ranked: The m users, their positives and, if the loss reads them, their negatives.
        distinct: For each HSIC term, its distinct nodes: the users, then any positives.
    """

    ranked: tuple[tf.Tensor, ...]
    distinct: tuple[tf.Tensor, ...]


class Views(NamedTuple):
    """What a step propagated, and what the objective is computed from.

    Attributes:
        initial: All of E⁰, [users + items, dim].
        denoised: The batch's rows of E′, which is propagated over the gated graph.
        original: The rows of E, over the graph as it is, for each of `Batch.distinct`.
    """

    initial: tf.Tensor
    denoised: Batch
    original: tuple[tf.Tensor, ...]


def rows_of(encode: Callable, gates: tf.Tensor | None, groups: Any) -> Any:
    """Returns the final vectors of nested groups of nodes, all from one propagation."""
    flat = tf.nest.flatten(groups)
    if not flat:
        return groups
    vectors = tf.split(encode(gates, tf.concat(flat, 0)), [tf.size(group) for group in flat])
    return tf.nest.pack_sequence_as(groups, vectors)


def checked_nodes(ids: Any, columns: Sequence[str], users: int, items: int) -> list[tf.Tensor]:
    """Returns each column of `ids` as node numbers. The first has users, and the others items."""
    layout = f"one integer array of shape [n, {len(columns)}], with rows ({', '.join(columns)})"
    if isinstance(ids, tuple) and all(each is None for each in ids[1:]):
        ids = ids[0]  # Keras's (x, y, sample_weight), as `train_on_batch` passes it.
    if not tf.is_tensor(ids):
        raise UserError(f"Give {layout}, without labels or weights, not a {type(ids).__name__}.")
    if not ids.dtype.is_integer or not ids.shape.is_compatible_with([None, len(columns)]):
        raise UserError(f"Give {layout}, not {ids.dtype.name} of shape {ids.shape}.")
    ids = tf.cast(tf.ensure_shape(ids, [None, len(columns)]), tf.int64)
    is_item = tf.constant([0] + [1] * (len(columns) - 1), tf.int64)
    # An item's number past its range, or a user's, would silently be some other node.
    in_range = tf.reduce_all((ids >= 0) & (ids < users + is_item * (items - users)))
    message = (
        f"An id is out of range. In ({', '.join(columns)}), users are numbered from 0 to "
        f"{users - 1} and items from 0 to {items - 1}, by their places in the data's id lists."
    )
    if tf.executing_eagerly() and not in_range:
        raise UserError(message)
    with tf.control_dependencies([tf.debugging.Assert(in_range, [message])]):
        return tf.unstack(tf.cast(ids + is_item * users, tf.int32), axis=1)
