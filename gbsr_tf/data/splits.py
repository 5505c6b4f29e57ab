"""Seeded splits of a matrix of pairs."""

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows, rank_in_row, row_counts, select_entries

VALIDATION_FRACTION = 0.05
MIN_VALIDATION_PAIRS = 100
# The numbers of items that a made newcomer may keep.
NEWCOMER_ITEMS = (0, 0, 1, 1, 2, 3)


def split_for_validation(
    pairs: Matrix, given: Matrix, newcomer_share: float, rng: np.random.Generator
) -> tuple[Matrix, Matrix]:
    """Returns (kept, held out). The latter is `given`, or else a share of each user's pairs.

    Neither holds a user with no items, who wants other weights than a busy one. So
    `newcomer_share` of the users give up all but a few of their pairs too.
    """
    kept, held_out = pairs, given
    if given.nnz < MIN_VALIDATION_PAIRS:
        kept, held_out = split_per_user(pairs, VALIDATION_FRACTION, rng)
    if not newcomer_share or held_out.nnz < MIN_VALIDATION_PAIRS:
        return kept, held_out
    users = pairs.shape[0]
    quota = np.where(rng.random(users) < newcomer_share, rng.choice(NEWCOMER_ITEMS, users), np.inf)
    stays = rank_in_row(kept, rng.random(kept.nnz)) < quota[entry_rows(kept)]
    return select_entries(kept, stays), held_out + select_entries(kept, ~stays)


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
