"""`Kernels` in plain `tf.sparse`, with automatic gradients: the definition, and the GPU path."""

from collections.abc import Sequence

import tensorflow as tf

from gbsr_tf.ops.interface import SparseMatrix

NAME = "tf"
MAX_PRODUCT_TERMS = 2**31 - 1  # Entries × columns that a sparse product takes on a GPU.


def propagate(
    parts: Sequence[SparseMatrix],
    x: tf.Tensor,
    mix: Sequence[float] = (0.0, 1.0),
    rows: tf.Tensor | None = None,
    shared: list[tf.Tensor] | None = None,
) -> tf.Tensor:
    matrices = [_sparse_tensor(part) for part in parts]
    layers = [x]
    for _ in mix[1:]:
        layers.append(tf.add_n([_product(a, layers[-1]) for a in matrices]))
    total = tf.add_n([weight * layer for weight, layer in zip(mix, layers, strict=True) if weight])
    return total if rows is None else tf.gather(total, rows)


def edge_mlp(
    edges: SparseMatrix, left: tf.Tensor, right: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    hidden = tf.nn.relu(tf.gather(left, edges.entry_rows) + tf.gather(right, edges.indices))
    return tf.linalg.matvec(hidden, weights)


def kernel_dependence(x: tf.Tensor, y: tf.Tensor, sigma2: float, weights: tf.Tensor) -> tf.Tensor:
    kernel_x, kernel_y = (tf.exp((tf.matmul(z, z, transpose_b=True) - 1) / sigma2) for z in (x, y))
    # Row sums are added up in float64, since the three terms nearly cancel.
    sums_x, sums_y, overlaps = (
        tf.cast(tf.reduce_sum(matrix, axis=1), tf.float64)
        for matrix in (kernel_x, kernel_y, kernel_x * kernel_y)
    )
    terms = [
        tf.reduce_sum(overlaps),
        tf.reduce_sum(sums_x) * tf.reduce_sum(sums_y),
        tf.reduce_sum(sums_x * sums_y),
    ]
    return tf.cast(tf.reduce_sum(tf.cast(weights, tf.float64) * tf.stack(terms)), tf.float32)


def log_partition(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.reduce_logsumexp(tf.matmul(x, y, transpose_b=True), axis=2))


def _product(matrix: tf.SparseTensor, x: tf.Tensor) -> tf.Tensor:
    step = max(MAX_PRODUCT_TERMS // max(matrix.indices.shape[0], 1), 1)
    if (x.shape[1] or 0) <= step:
        return tf.sparse.sparse_dense_matmul(matrix, x)
    blocks = (x[:, start : start + step] for start in range(0, x.shape[1], step))
    return tf.concat([tf.sparse.sparse_dense_matmul(matrix, block) for block in blocks], 1)


def _sparse_tensor(matrix: SparseMatrix) -> tf.SparseTensor:
    coordinates = tf.cast(tf.stack([matrix.entry_rows, matrix.indices], axis=1), tf.int64)
    return tf.SparseTensor(coordinates, matrix.values, matrix.shape)
