"""Users as unit vectors, from a truncated SVD of their items or of their links and items."""

import numpy as np
from scipy import sparse

from gbsr_tf.common.linalg import diagonal, leading_components, unit_rows
from gbsr_tf.common.sparse import Matrix, row_counts

RANK = 48
# Added to counts before dividing by them, so that rare items and lone users shape no axis.
ITEM_DAMPING = 10
USER_DAMPING = 5
ITEM_WEIGHT = 0.5


def tastes(train: Matrix, degree: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns [M, RANK] positions from `train` [M, N] alone; zero for a user without items.

    They are centred on their mean weighted by `degree` [M], so that the two ends of a random
    link have a cosine near zero.
    """
    counts = row_counts(train)
    positions = unit_rows(leading_components(_scale_items(train, np.maximum(counts, 1)), RANK, rng))
    centre = np.average(positions, axis=0, weights=degree).astype(np.float32)
    return unit_rows(positions - centre) * (counts > 0)[:, None]


def communities(train: Matrix, friends: Matrix, rng: np.random.Generator) -> np.ndarray:
    """Returns [M, RANK - 1] positions from the symmetric `friends` [M, M] and `train` [M, N]."""
    scale = diagonal(row_counts(friends) + USER_DAMPING, -0.5)
    circles = scale @ (friends + sparse.eye_array(friends.shape[0], dtype=np.float32)) @ scale
    items = ITEM_WEIGHT * _scale_items(train, row_counts(train) + USER_DAMPING)
    components = leading_components(sparse.hstack([circles, items], format="csr"), RANK, rng)
    # The first axis says only how active a user is.
    return unit_rows(components[:, 1:])


def _scale_items(train: Matrix, user_counts: np.ndarray) -> Matrix:
    popularity = np.bincount(train.indices, minlength=train.shape[1])
    return diagonal(user_counts, -0.5) @ train @ diagonal(popularity + ITEM_DAMPING, -0.5)
