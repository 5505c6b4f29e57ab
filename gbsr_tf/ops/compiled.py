"""`Kernels` on the C++ ops of ops.cc, with hand-written gradients."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from gbsr_tf.ops.build import BuildError, library_path
from gbsr_tf.ops.interface import SparseMatrix
from gbsr_tf.ops.tf_context import custom_gradient

NAME = "compiled"


@functools.cache
def library() -> Any:
    """Returns the raw ops, or raises `BuildError`."""
    path = library_path()
    try:
        return tf.load_op_library(str(path))
    except tf.errors.OpError as error:
        raise BuildError(f"cannot load the kernels: {error.message}") from error


def propagate(
    parts: Sequence[SparseMatrix],
    x: tf.Tensor,
    mix: Sequence[float] = (0.0, 1.0),
    rows: tf.Tensor | None = None,
    shared: list[tf.Tensor] | None = None,
) -> tf.Tensor:
    height = parts[0].shape[0]
    learned = [part for part in parts if part.constant]
    parts = [*learned, *(part for part in parts if not part.constant)]
    # The wanted rows, once each and in order, which is the fastest to read. Row r is the
    # slots[r]-th of them, or has the slot -1.
    wanted = slots = tf.range(height)
    if rows is not None:
        is_wanted = tf.scatter_nd(rows[:, None], tf.ones_like(rows), [height]) > 0
        wanted = tf.cast(tf.where(is_wanted)[:, 0], tf.int32)
        slots = tf.where(is_wanted, tf.cumsum(tf.cast(is_wanted, tf.int32), exclusive=True), -1)

    @custom_gradient
    def polynomial(x: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        layers = [x]
        if shared is not None and mix[2:] and learned:  # Ax reads the same rows, scaled or not.
            twins = [part.constant.values for part in learned if part.constant]
            first, *shared[:] = _products(parts, x, tf.range(height), twins)
            layers.append(first)
        elif shared:
            layers += shared
        for _weight in mix[len(layers) + 1 :]:
            layers += _products(parts, layers[-1], tf.range(height))
        # Nothing reads the last layer's other rows.
        total = _times(mix[-1], _products(parts, layers[-1], wanted)[0])
        for weight, layer in zip(mix, layers, strict=False):
            if weight:
                total += _times(weight, layer if rows is None else tf.gather(layer, wanted))

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            held, nothing = tf.convert_to_tensor(upstream), tf.zeros([0, 0])
            transposes = _inputs([_transposed(part) for part in parts])
            # Horner's rule, from the last layer back. Each step returns addend + Aᵀ·flow, and for
            # each learned entry (a, b), in the transpose's order, ⟨flow[a], layer[b]⟩. A matrix
            # that comes with slots holds only the wanted rows, and the others are zero.
            flow, dots = (_times(mix[-1], held), () if rows is None else slots), []
            for layer, weight in reversed(list(zip(layers, mix, strict=False))):
                addend = (_times(weight, held), slots) if weight else (nothing, ())
                # Only those dots read a layer, which is otherwise freed on the way forward.
                out, per_part = library().gbsr_csr_product_gradient(
                    *transposes, *flow, *addend, layer if learned else nothing, len(learned)
                )
                flow = tf.ensure_shape(out, layer.shape), ()
                dots.append(per_part)
            sums = zip(map(tf.add_n, zip(*dots, strict=True)), learned, strict=True)
            return [flow[0], *(_take(values, part.orders[1]) for values, part in sums)]

        return total, gradient

    total = polynomial(tf.convert_to_tensor(x), *(part.values for part in learned))
    return total if rows is None else tf.gather(total, tf.gather(slots, rows))


def edge_mlp(
    edges: SparseMatrix, left: tf.Tensor, right: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    @custom_gradient
    def scores(u: tf.Tensor, v: tf.Tensor, w: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            op, back = library().gbsr_edge_mlp_gradient, edges.transposed
            du, dw_of_u = op(edges.indptr, edges.indices, u, v, w, upstream)
            dv, dw_of_v = op(back.indptr, back.indices, v, u, w, _take(upstream, edges.orders[0]))
            # relu(z) = z·relu′(z), so w's gradient needs no third pass over the edges.
            dw = tf.reduce_sum(tf.concat([dw_of_u, dw_of_v], 0), 0)
            return [tf.ensure_shape(grad, of.shape) for grad, of in ((du, u), (dv, v), (dw, w))]

        out = library().gbsr_edge_mlp(edges.indptr, edges.indices, u, v, w)
        return tf.ensure_shape(out, edges.indices.shape), gradient

    return scores(left, right, tf.convert_to_tensor(weights))


def kernel_dependence(x: tf.Tensor, y: tf.Tensor, sigma2: float, weights: tf.Tensor) -> tf.Tensor:
    return _total(lambda x, y: library().gbsr_kernel_dependence(x, y, sigma2, weights), x, y)


def log_partition(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return _total(library().gbsr_log_partition, x, y)


def _total(op: Callable, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Sums the values of an op that returns that sum's gradients along with them."""

    @custom_gradient
    def total(x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        values, dx, dy = op(x, y)
        slopes = [tf.ensure_shape(slope, x.shape) for slope in (dx, dy)]
        return tf.reduce_sum(values), lambda upstream: [upstream * slope for slope in slopes]

    return total(x, y)


def _products(
    parts: Sequence[SparseMatrix], x: tf.Tensor, rows: tf.Tensor, twins: Sequence[tf.Tensor] = ()
) -> list[tf.Tensor]:
    """Returns these rows of (Σ parts)·x, then the same with any `twins` as the first values."""
    outs = library().gbsr_csr_product(*_inputs(parts), x, rows, twins)[: 2 if twins else 1]
    return [tf.ensure_shape(out, [rows.shape[0], x.shape[1]]) for out in outs]


def _times(weight: float, x: tf.Tensor) -> tf.Tensor:
    return x if weight == 1 else weight * x


def _inputs(parts: Sequence[SparseMatrix]) -> list[list[tf.Tensor]]:
    return [[getattr(part, name) for part in parts] for name in ("indptr", "indices", "values")]


def _transposed(matrix: SparseMatrix) -> SparseMatrix:
    if not matrix.constant:
        return matrix.transposed
    return dataclasses.replace(matrix.transposed, values=_take(matrix.values, matrix.orders[0]))


def _take(values: tf.Tensor, order: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(library().gbsr_take(values, order), order.shape)
