"""Seeded splits of a matrix of pairs."""

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts, select_entries


def split_per_user(
    pairs: Matrix, fraction: float, rng: np.random.Generator
) -> tuple[Matrix, Matrix]:
    """Returns (kept, held out), with `fraction` of each user's pairs held out.

    Counts are rounded at random, so that users with few pairs are held out in proportion too.
    Every user keeps at least one pair.
    """
    counts, users = row_counts(pairs), entry_rows(pairs)
    quota = np.minimum(np.floor(counts * fraction + rng.random(len(counts))), counts - 1)
    shuffled = np.argsort(users + rng.random(pairs.nnz) / 2, kind="stable")
    held_out = np.empty(pairs.nnz, bool)
    held_out[shuffled] = np.arange(pairs.nnz) - pairs.indptr[users] < quota[users]
    return select_entries(pairs, ~held_out), select_entries(pairs, held_out)
