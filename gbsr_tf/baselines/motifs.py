"""ESRF's motif graph: who could stand in for a user's friends."""

import numpy as np
from scipy import sparse

from gbsr_tf.common.linalg import diagonal
from gbsr_tf.common.row_overlap import count_shared
from gbsr_tf.common.sparse import Matrix, entry_rows, rank_in_row

MIN_SHARED_ITEMS = 6
_BLOCK_ENTRIES = 2**24


def motif_graph(pairs: Matrix, social: Matrix, width: int) -> Matrix:
    """Returns S + (SS)⊙S + C⊙S + C°⊙[C° > 5], cut to `width` entries a row, rows summing to 1.

    C = RRᵀ, and C° is C without its diagonal. Links count both ways, so the motifs that need
    one-way links vanish.
    """
    friends = Matrix(social.maximum(social.T))
    ends = np.array([entry_rows(friends), friends.indices])
    friends.data = 1 + count_shared(friends, ends) + count_shared(pairs, ends)
    users, by_item, blocks = pairs.shape[0], pairs.T.tocsr(), []
    height = max(1, _BLOCK_ENTRIES // users)
    for start in range(0, users, height):
        shared = pairs[start : start + height] @ by_item
        shared.data *= (shared.data >= MIN_SHARED_ITEMS) & (
            shared.indices != entry_rows(shared) + start
        )
        block = friends[start : start + height] + shared
        block.sort_indices()
        block.data *= rank_in_row(block, -block.data) < width
        block.eliminate_zeros()
        blocks.append(block)
    graph = sparse.vstack(blocks, format="csr")
    return diagonal(np.maximum(graph.sum(axis=1), 1), -1) @ graph
