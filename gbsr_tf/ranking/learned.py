"""What a backbone hands to the score."""

from typing import NamedTuple

import numpy as np

from gbsr_tf.common.linalg import unit_rows
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.ranking.terms import Tables


class Vectors(NamedTuple):
    """Final vectors, [users, width] and [items, width]. EASE has a sparse matrix on one side.

    `messages`, [users + items, width], is H where each user's vector points along the sum of H
    over their items and, by the links' weights, their friends.
    """

    users: np.ndarray | Matrix
    items: np.ndarray | Matrix
    messages: np.ndarray | None = None

    def tables(self, shape: tuple[int, int], is_cosine: bool = False) -> Tables:
        """Returns the tables of the learned terms, with zeros for ids that training never saw."""
        users, items = map(unit_rows, self[:2]) if is_cosine else self[:2]
        tables = {"items": _padded(items, shape[1])}
        if is_cosine and self.messages is not None:
            sides = map(_padded, np.split(self.messages, [len(users)]), shape, strict=True)
            return tables | dict(zip(("user_messages", "item_messages"), sides, strict=True))
        parts = np.array([[items.shape[1], is_cosine]], float)
        return tables | {"users": _padded(users, shape[0]), "parts": parts}


def _padded(vectors: np.ndarray, count: int) -> np.ndarray:
    missing = count - vectors.shape[0]
    return np.pad(vectors, [(0, missing), (0, 0)]) if missing else vectors
