"""The operations that cost a step its time, and the sparse matrix they work on."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
import tensorflow as tf

from gbsr_tf.common.sparse import Matrix, entry_rows


def _of_the_constant(make: Callable[[Any], Any]) -> Any:
    """A property that is made when first read, even by a step that is being traced, and that a
    scaled matrix takes from its constant one."""

    @functools.wraps(make)
    def get(self: SparseMatrix) -> Any:
        with tf.init_scope():
            return make(self) if self.constant is None else getattr(self.constant, make.__name__)

    return functools.cached_property(get)


@dataclasses.dataclass(frozen=True)
class SparseMatrix:
    """A CSR matrix of any shape.

    Attributes:
        shape: (rows, columns).
        indptr: [rows + 1] where each row's entries start.
        indices: [entries] the column of each entry.
        values: [entries].
        constant: Where `values` are computed, and need a gradient, the matrix that was scaled.
    """

    shape: tuple[int, int]
    indptr: tf.Tensor
    indices: tf.Tensor
    values: tf.Tensor
    constant: Self | None = None

    @classmethod
    @tf.init_scope()  # A step that is being traced may be the first to ask for a matrix.
    def from_scipy(cls, matrix: Matrix, is_symmetric: bool = False) -> Self:
        """Entries keep their stored order, which is the order of every per-edge tensor.

        A matrix that is symmetric, and has each row's columns in order, is its own transpose.
        """
        indptr, indices = (tf.constant(each, tf.int32) for each in (matrix.indptr, matrix.indices))
        made = cls(matrix.shape, indptr, indices, tf.constant(matrix.data, tf.float32))
        if is_symmetric:
            vars(made)["transposed"] = dataclasses.replace(made)
        return made

    def scaled(self, factors: tf.Tensor | None) -> Self:
        """Multiplies each entry by its factor, [entries]. None stands for all ones."""
        if factors is None:
            return self
        values, constant = self.values * factors, self.constant or self
        return dataclasses.replace(self, values=values, constant=constant)

    @_of_the_constant
    def entry_rows(self) -> tf.Tensor:
        """[entries] the row of each entry."""
        return tf.constant(entry_rows(self._holding(self.values)), tf.int32)

    @_of_the_constant
    def transposed(self) -> Self:
        """The transpose, before any scaling."""
        return self.from_scipy(self._holding(self.values).T.tocsr())

    @_of_the_constant
    def orders(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The indices that put a per-edge tensor into the transpose's order, and back."""
        numbers = np.arange(len(self.values), dtype=np.int32)
        there = tf.constant(self._holding(numbers).tocsc().data)
        return there, tf.math.invert_permutation(there)

    def _holding(self, values: Any) -> Matrix:
        return Matrix(tuple(map(np.asarray, (values, self.indices, self.indptr))), self.shape)


class Kernels(Protocol):
    """Implemented by the modules `reference` and `compiled`. All have gradients."""

    NAME: str

    def propagate(
        self,
        parts: Sequence[SparseMatrix],
        x: tf.Tensor,
        mix: Sequence[float] = (0.0, 1.0),
        rows: tf.Tensor | None = None,
        shared: list[tf.Tensor] | None = None,
    ) -> tf.Tensor:
        """Returns the given rows of Σ mix[l]·Aˡx, by default all of Ax.

        Args:
            parts: A is their sum, so that constant entries stay out of the gradient. They may be
                rectangular where `mix` asks for Ax alone.
            x: [columns, dim].
            mix: The weight of each power of A, from 0 to at least 1.
            rows: [n] row numbers, which may repeat.
            shared: One list, at first empty, for all calls that differ only in `rows` and in how
                the parts are scaled. A scaled call may leave work there for an unscaled one.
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
