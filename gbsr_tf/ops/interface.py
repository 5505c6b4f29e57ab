"""The operations that cost a step its time, and the sparse matrix they work on."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np
import tensorflow as tf

from gbsr_tf.common.sparse import Matrix, entry_rows


@dataclasses.dataclass(frozen=True)
class SparseMatrix:
    """A CSR matrix of any shape, with the layout of its transpose.

    Attributes:
        shape: (rows, columns).
        indptr: [rows + 1] where each row's entries start.
        indices: [entries] the column of each entry.
        entry_rows: [entries] the row of each entry.
        values: [entries].
        transposed_indptr: [columns + 1].
        transposed_indices: [entries].
        transposed_order: [entries]; `values[transposed_order]` are the transpose's values.
        transposed_values: Those values, or None where `values` are computed and need a gradient.
    """

    shape: tuple[int, int]
    indptr: tf.Tensor
    indices: tf.Tensor
    entry_rows: tf.Tensor
    values: tf.Tensor
    transposed_indptr: tf.Tensor
    transposed_indices: tf.Tensor
    transposed_order: tf.Tensor
    transposed_values: tf.Tensor | None

    @classmethod
    @tf.init_scope()  # A step that is being traced may be the first to ask for a matrix.
    def from_scipy(cls, matrix: Matrix) -> Self:
        """Entries keep their stored order, which is the order of every per-edge tensor."""
        numbered = Matrix((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        transposed = numbered.tocsc()
        return cls(
            shape=matrix.shape,
            indptr=tf.constant(matrix.indptr, tf.int32),
            indices=tf.constant(matrix.indices, tf.int32),
            entry_rows=tf.constant(entry_rows(matrix), tf.int32),
            values=tf.constant(matrix.data, tf.float32),
            transposed_indptr=tf.constant(transposed.indptr, tf.int32),
            transposed_indices=tf.constant(transposed.indices, tf.int32),
            transposed_order=tf.constant(transposed.data, tf.int32),
            transposed_values=tf.constant(matrix.data[transposed.data], tf.float32),
        )

    def scaled(self, factors: tf.Tensor | None) -> Self:
        """Multiplies each entry by its factor, [entries]. None stands for all ones."""
        if factors is None:
            return self
        return dataclasses.replace(self, values=self.values * factors, transposed_values=None)


class Kernels(Protocol):
    """Implemented by the modules `reference` and `compiled`. All have gradients."""

    NAME: str

    def propagate(
        self,
        parts: Sequence[SparseMatrix],
        x: tf.Tensor,
        mix: Sequence[float] = (0.0, 1.0),
        rows: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the given rows of Σ mix[l]·Aˡx, by default all of Ax.

        Args:
            parts: A is their sum, so that constant entries stay out of the gradient. They may be
                rectangular where `mix` asks for Ax alone.
            x: [columns, dim].
            mix: The weight of each power of A, from 0 to at least 1.
            rows: [n] row numbers, which may repeat.
        """

    def edge_mlp(
        self, edges: SparseMatrix, left: tf.Tensor, right: tf.Tensor, weights: tf.Tensor
    ) -> tf.Tensor:
        """Returns ⟨weights, relu(left[a] + right[b])⟩ for each entry (a, b), as [entries]."""

    def kernel_dependence(
        self, x: tf.Tensor, y: tf.Tensor, sigma2: float, weights: tf.Tensor
    ) -> tf.Tensor:
        """Returns ⟨weights, (ΣK⊙L, ΣK·ΣL, ⟨K1, L1⟩)⟩, for constant weights.

        K = exp((xxᵀ − 1)/σ²) for x of [n, dim], and L is the same of y.
        """

    def log_partition(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        """Returns Σ_g Σ_i log Σ_j exp⟨x[g, i], y[g, j]⟩, from two [groups, n, dim] tensors."""
