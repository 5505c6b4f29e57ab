"""Items that are like some others. docs/serving.md has the formula and its measurement."""

import numpy as np

from gbsr_tf.common.linalg import diagonal
from gbsr_tf.ranking.ranker import Ranker

# An item with this many users counts half. Cosines alone favour items that one user has.
HALF_TRUST = 5


class Likeness:
    """The cosine of two items' learned vectors or, in a run without any, of their sets of users.

    A cosine gives an item nothing for being popular, and trust levels off after a few users.
    """

    def __init__(self, ranker: Ranker) -> None:
        pairs, vectors = ranker.everyone.rows["items"], ranker.tables.get("items")
        # A single coordinate, as under popularity, has no direction.
        if vectors is None or not ranker.has_embeddings or vectors.shape[1] == 1:
            vectors = pairs.T.tocsr()
        self._units = diagonal(np.maximum((vectors * vectors).sum(axis=1), 1e-12), -0.5) @ vectors
        counts = pairs.sum(axis=0)
        self._trust = counts / (counts + HALF_TRUST)

    def scores(self, items: np.ndarray) -> np.ndarray:
        """Returns [N], each item's mean likeness to `items`."""
        return self._units @ self._units[items].mean(axis=0) * self._trust
