"""Sparse matrices of pairs."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array as Matrix


def pair_matrix(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Matrix:
    """Returns the float32 matrix with a 1 for each distinct pair, its indices sorted."""
    coordinates = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    matrix = Matrix((np.ones(len(coordinates[0]), np.float32), coordinates), shape=shape)
    matrix.data[:] = 1
    return matrix


def row_counts(matrix: Matrix) -> np.ndarray:
    """Returns the number of stored entries in each row."""
    return np.diff(matrix.indptr)


def entry_rows(matrix: Matrix) -> np.ndarray:
    """Returns the row of each stored entry; `matrix.indices` has its column."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_counts(matrix))


def rank_in_row(matrix: Matrix, values: np.ndarray) -> np.ndarray:
    """Returns each entry's place, from 0, among the rising `values` of its row."""
    rows, ranks = entry_rows(matrix), np.empty(matrix.nnz, int)
    ranks[np.lexsort((values, rows))] = np.arange(matrix.nnz) - matrix.indptr[rows]
    return ranks


def select_entries(matrix: Matrix, keep: np.ndarray) -> Matrix:
    """Returns the pairs of `matrix` that a mask over its stored entries keeps."""
    return pair_matrix(entry_rows(matrix)[keep], matrix.indices[keep], matrix.shape)


def with_values(matrix: Matrix, values: np.ndarray) -> Matrix:
    """Returns a float32 matrix with the entries of `matrix`, and these values for them."""
    return Matrix((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def without(pairs: Matrix, removed: Matrix) -> Matrix:
    """Returns the pairs that `removed` does not hold."""
    return Matrix(pairs > removed, dtype=np.float32)


def resized(matrix: Matrix, shape: tuple[int, int]) -> Matrix:
    """Returns `matrix` with empty rows and columns added, or its last ones cut off; or itself."""
    if matrix.shape == shape:
        return matrix
    copy = matrix.copy()
    copy.resize(shape)
    return copy


def rows_of(matrix: Matrix, rows: np.ndarray | slice) -> Matrix:
    """Returns `matrix[rows]`. A request's single row takes a third of SciPy's time."""
    if isinstance(rows, slice) or len(rows) != 1:
        return matrix[rows]
    span = slice(*matrix.indptr[rows[0] : rows[0] + 2])
    return single_row(matrix.indices[span], matrix.data[span], matrix.shape[1])


def single_row(columns: np.ndarray, values: np.ndarray, width: int) -> Matrix:
    return Matrix((values, columns, np.array([0, len(columns)], columns.dtype)), (1, width))
