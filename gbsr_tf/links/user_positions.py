"""Users as unit vectors, from a truncated SVD of their items or of their links and items."""

import numpy as np
from scipy import sparse

from gbsr_tf.common.linalg import diagonal, leading_components, unit_rows
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.links.network import Network

TASTE_RANK = 32
COMMUNITY_RANK = 48
# Added to counts before dividing by them, so that rare items and lone users shape no axis.
ITEM_DAMPING = 10
USER_DAMPING = 5
ITEM_WEIGHT = 0.5


class TasteSpace:
    """Found once, from a network's interactions. Planted accounts are placed in the same space."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        scaled = _scaled_pairs(network, np.maximum(row_counts(network.pairs), 1))
        axes = unit_rows((scaled.T @ leading_components(scaled, TASTE_RANK, rng)).T).T
        self._axes = diagonal(network.popularity + ITEM_DAMPING, -0.5) @ axes
        # Weighted by degree, so that the two ends of a random link have a cosine near zero.
        positions = unit_rows(network.pairs @ self._axes)
        self._centre = np.average(positions, axis=0, weights=network.degree).astype(np.float32)

    def tastes(self, pairs: Matrix) -> np.ndarray:
        """Returns [users, d] positions for `pairs` [users, N]; zero for a user without items."""
        positions = unit_rows(unit_rows(pairs @ self._axes) - self._centre)
        return positions * (row_counts(pairs) > 0)[:, None]


def communities(network: Network, rng: np.random.Generator) -> np.ndarray:
    """Returns [M, d] positions from the links and the interactions side by side."""
    scale = diagonal(network.degree + USER_DAMPING, -0.5)
    circles = scale @ network.friends @ scale + scale @ scale
    items = ITEM_WEIGHT * _scaled_pairs(network, row_counts(network.pairs) + USER_DAMPING)
    both = sparse.hstack([circles, items], format="csr")
    components = leading_components(both, COMMUNITY_RANK, rng)
    # The first axis says only how active a user is.
    return unit_rows(components[:, 1:])


def _scaled_pairs(network: Network, user_counts: np.ndarray) -> Matrix:
    item_scale = diagonal(network.popularity + ITEM_DAMPING, -0.5)
    return diagonal(user_counts, -0.5) @ network.pairs @ item_scale
