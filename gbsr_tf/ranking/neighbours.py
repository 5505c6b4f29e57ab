"""Each item's nearest items, by their common users. Not the paper's.

They hold the pairs of rare items that no low-rank vector does.
"""

import itertools

import numpy as np
from scipy import sparse

from gbsr_tf.common.linalg import diagonal
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts, select_entries
from gbsr_tf.common.threads import in_threads
from gbsr_tf.ranking.terms import Tables

NEIGHBOURS = 50
# A user's pairs of items grow with the square of their items, so longer rows are sampled.
MAX_ITEMS_OF_A_USER = 200
_BLOCK_PRODUCTS = 2**21


def neighbour_tables(pairs: Matrix, seed: int) -> Tables:
    """Returns the largest of Σ_a R_ai R_aj / √(n_a n_i n_j) in each row i, for j ≠ i."""
    counts = np.maximum(row_counts(pairs), 1)
    chance = (MAX_ITEMS_OF_A_USER / counts)[entry_rows(pairs)]
    sample = select_entries(pairs, np.random.default_rng([seed, 7]).random(pairs.nnz) < chance)
    right = sample @ diagonal(np.maximum(pairs.sum(axis=0), 1), -0.5)
    left = (diagonal(counts, -0.5) @ right).T.tocsr()
    work = np.cumsum(sample.T @ row_counts(sample)) // _BLOCK_PRODUCTS
    bounds = [*np.flatnonzero(np.diff(work, prepend=-1)), len(work)]

    def nearest(span: tuple[int, int]) -> Matrix:
        block = left[span[0] : span[1]] @ right
        rows = entry_rows(block)
        block.data[block.indices == rows + span[0]] = 0
        # By row, then largest first. One key sorts several times faster than two.
        order = np.argsort(rows - np.arctan(block.data, dtype=float) / 2)
        block.data[order[np.arange(block.nnz) - block.indptr[rows] >= NEIGHBOURS]] = 0
        block.eliminate_zeros()
        return block.sorted_indices()

    blocks = list(in_threads(nearest, list(itertools.pairwise(bounds))))
    return {"neighbours": sparse.vstack(blocks, format="csr")}
