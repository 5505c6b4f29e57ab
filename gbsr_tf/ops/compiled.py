"""`Kernels` on the C++ ops of ops.cc, with hand-written gradients."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from gbsr_tf.ops.build import BuildError, library_path
from gbsr_tf.ops.interface import SparseMatrix

NAME = "compiled"

_Csr = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


class _Rows(NamedTuple):
    """A dense matrix. With `slots`, row r is `held[slots[r]]`, or zero where that slot is -1."""

    held: tf.Tensor
    slots: tf.Tensor | None = None

    def inputs(self) -> tuple[tf.Tensor, Any]:
        return self.held, () if self.slots is None else self.slots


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
) -> tf.Tensor:
    height, width = parts[0].shape
    matrices = [(part.indptr, part.indices, part.values) for part in parts]
    learned = [part for part in parts if part.transposed_values is None]
    wanted, repeats = (tf.range(height), None) if rows is None else tf.unique(rows)

    @tf.custom_gradient
    def polynomial(x: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        layers = [x]
        for _weight in mix[2:]:
            layers.append(_product(matrices, _Rows(layers[-1]), tf.range(height)))
        # Nothing reads the last layer's other rows.
        total = mix[-1] * _product(matrices, _Rows(layers[-1]), wanted)
        for weight, layer in zip(mix, layers, strict=False):
            if weight:
                total += weight * tf.gather(layer, wanted)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            upstream = tf.convert_to_tensor(upstream)
            transposes = [_transposed(part, part.values, part.transposed_values) for part in parts]
            slots = tf.scatter_nd(wanted[:, None], tf.range(tf.size(wanted)) + 1, [height]) - 1
            # Horner's rule from the last layer back; `flow` starts with only the wanted rows.
            flow, dots = _Rows(mix[-1] * upstream, slots), []
            for layer, weight in reversed(list(zip(layers, mix, strict=False))):
                dots.append([_edge_dot(part, flow, layer) for part in learned])
                addend = _Rows(weight * upstream, slots) if weight else None
                flow = _Rows(_product(transposes, flow, tf.range(width), addend))
            return [flow.held, *(tf.add_n(per_layer) for per_layer in zip(*dots, strict=True))]

        return total, gradient

    total = polynomial(tf.convert_to_tensor(x), *(part.values for part in learned))
    return total if repeats is None else tf.gather(total, repeats)


def edge_mlp(
    edges: SparseMatrix, left: tf.Tensor, right: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    @tf.custom_gradient
    def scores(u: tf.Tensor, v: tf.Tensor, w: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            op = library().gbsr_edge_mlp_gradient
            indptr, indices, reordered = _transposed(edges, upstream)
            du = tf.ensure_shape(op(edges.indptr, edges.indices, u, v, upstream), u.shape)
            dv = tf.ensure_shape(op(indptr, indices, v, u, reordered), v.shape)
            # relu(z) = z·relu′(z), so w's gradient needs no third pass over the edges.
            return [du * w, dv * w, tf.reduce_sum(du * u, 0) + tf.reduce_sum(dv * v, 0)]

        out = library().gbsr_edge_mlp(edges.indptr, edges.indices, u, v, w)
        return tf.ensure_shape(out, edges.indices.shape), gradient

    return scores(left, right, tf.convert_to_tensor(weights))


def kernel_dependence(x: tf.Tensor, y: tf.Tensor, sigma2: float, weights: tf.Tensor) -> tf.Tensor:
    return _total(lambda x, y: library().gbsr_kernel_dependence(x, y, sigma2, weights), x, y)


def log_partition(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return _total(library().gbsr_log_partition, x, y)


def _total(op: Callable, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Sums the values of an op that returns that sum's gradients along with them."""

    @tf.custom_gradient
    def total(x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        values, dx, dy = op(x, y)
        slopes = [tf.ensure_shape(slope, x.shape) for slope in (dx, dy)]
        return tf.reduce_sum(values), lambda upstream: [upstream * slope for slope in slopes]

    return total(x, y)


def _product(
    matrices: Sequence[_Csr], x: _Rows, rows: tf.Tensor, addend: _Rows | None = None
) -> tf.Tensor:
    """Returns the given rows of (Σ matrices)·x, plus an addend that has slots."""
    operands = (*x.inputs(), *(addend or _Rows(tf.zeros([0, 0]))).inputs())
    out = library().gbsr_csr_product(*zip(*matrices, strict=True), rows, *operands)
    return tf.ensure_shape(out, [rows.shape[0], x.held.shape[1]])


def _edge_dot(edges: SparseMatrix, left: _Rows, right: tf.Tensor) -> tf.Tensor:
    """Returns ⟨left[a], right[b]⟩ for each entry (a, b)."""
    slots = tf.range(edges.shape[0]) if left.slots is None else left.slots
    out = library().gbsr_edge_dot(edges.indptr, edges.indices, left.held, right, slots)
    return tf.ensure_shape(out, edges.indices.shape)


def _transposed(
    pattern: SparseMatrix, values: tf.Tensor, reordered: tf.Tensor | None = None
) -> _Csr:
    if reordered is None:
        reordered = library().gbsr_take(values, pattern.transposed_order)
    return pattern.transposed_indptr, pattern.transposed_indices, reordered
