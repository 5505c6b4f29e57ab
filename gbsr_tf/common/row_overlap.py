"""What pairs of rows of a sparse matrix have in common, without a product of matrices."""

import itertools

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts

BLOCK_ROWS = 128
BLOCK_ENTRIES = 1 << 18


def sum_over_shared(matrix: Matrix, pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums `values` over the columns that both rows of each pair hold.

    The shorter row is looked up in a table of the longer, so a pair costs the length of its
    shorter row. A block holds `BLOCK_ROWS` longer rows and about `BLOCK_ENTRIES` look-ups.

    Args:
        matrix: [rows, columns].
        pairs: [2, pairs] row numbers.
        values: [columns, kinds] float32.

    Returns:
        [pairs, kinds] float32.
    """
    counts, width = row_counts(matrix), matrix.shape[1]
    longer, shorter = np.where(counts[pairs[0]] >= counts[pairs[1]], pairs, pairs[::-1])
    order = np.argsort(longer)
    longer, shorter = longer[order], shorter[order]

    row_rank = np.cumsum(np.diff(longer, prepend=longer[:1]) > 0)
    block = row_rank // BLOCK_ROWS + np.cumsum(counts[shorter]) // BLOCK_ENTRIES
    bounds = [*np.flatnonzero(np.diff(block, prepend=-1)), len(order)]

    sums = np.empty((len(order), values.shape[1]), np.float32)
    pattern = Matrix((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)
    table = np.zeros(BLOCK_ROWS * width, bool)
    for start, stop in itertools.pairwise(bounds):
        table_rows, slots = np.unique(longer[start:stop], return_inverse=True)
        held = pattern[table_rows]
        cells = entry_rows(held).astype(np.int64) * width + held.indices
        table[cells] = True
        sought = pattern[shorter[start:stop]]
        places = np.repeat(slots * width, row_counts(sought))
        places += sought.indices
        # Few look-ups succeed, so only those are summed.
        hits = np.flatnonzero(table.take(places))
        parts = (
            np.ones(len(hits), np.float32),
            sought.indices[hits],
            hits.searchsorted(sought.indptr),
        )
        sums[order[start:stop]] = Matrix(parts, sought.shape) @ values
        table[cells] = False
    return sums


def count_shared(matrix: Matrix, pairs: np.ndarray) -> np.ndarray:
    """Returns how many columns both rows of each of `pairs`, [2, pairs], hold."""
    return sum_over_shared(matrix, pairs, np.ones((matrix.shape[1], 1), np.float32))[:, 0]
