"""Full ranking of all items, in blocks of users."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows

_BLOCK_SCORES = 2**23  # Scores held at once: 32 MB, or at most as many as the item vectors hold.


@dataclasses.dataclass(frozen=True)
class Vectors:
    """Final vectors, [users, width] and [items, width]. A score is their dot product.

    `parts`, [parts, 2], cuts the width into runs of coordinates. It gives the width of each, and
    the length that a user's run is scaled to, or 0 if it is not scaled.

    EASE has no embeddings. Its score is a product too, but with a sparse matrix on one side.
    """

    users: np.ndarray | Matrix
    items: np.ndarray | Matrix
    parts: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 2)))

    @property
    def are_embeddings(self) -> bool:
        return isinstance(self.users, np.ndarray) and isinstance(self.items, np.ndarray)

    def padded(self, shape: tuple[int, int]) -> Self:
        """Appends zero vectors for the ids that training never saw."""
        if (self.users.shape[0], self.items.shape[0]) == shape:
            return self
        users, items = (
            np.pad(vectors, [(0, count - len(vectors)), (0, 0)])
            for vectors, count in zip((self.users, self.items), shape, strict=True)
        )
        return dataclasses.replace(self, users=users, items=items)

    def newcomer(self, friends: np.ndarray, items: np.ndarray) -> Self:
        """Returns these items with one user: the mean of `friends` plus the mean of `items`."""
        groups = self.users[friends], self.items[items]
        vector = np.sum([group.mean(axis=0) for group in groups if len(group)], axis=0)
        pieces = np.split(vector, np.cumsum(self.parts[:, 0], dtype=int))
        for piece, length in zip(pieces, self.parts[:, 1], strict=False):
            if length and piece.any():
                piece *= length / np.linalg.norm(piece)
        return dataclasses.replace(self, users=vector[None])


@dataclasses.dataclass(frozen=True)
class Ranked:
    """Flat lists of equal length, ordered by user and rank. Ranks start at 0."""

    users: np.ndarray
    ranks: np.ndarray
    items: np.ndarray
    scores: np.ndarray


def top_items(vectors: Vectors, known: Matrix, users: np.ndarray, k: int) -> Iterator[Ranked]:
    """Yields the k best unknown items of `users`, or all that are left. Ties go to the first."""
    item_count = vectors.items.shape[0]
    # Blocks of a few users would spend their time reading the item vectors, again and again.
    fewest = min(vectors.items.shape[1], 256)
    block_size = max(1, min(max(_BLOCK_SCORES // item_count, fewest), len(users)))
    buffer = np.empty((block_size, item_count), np.float32)
    for start in range(0, len(users), block_size):
        block = users[start : start + block_size]
        if vectors.are_embeddings:
            scores = np.matmul(vectors.users[block], vectors.items.T, out=buffer[: len(block)])
        else:
            rows = vectors.users[block]
            scores = (rows if isinstance(rows, np.ndarray) else rows.toarray()) @ vectors.items.T
        seen = known[block]
        scores[entry_rows(seen), seen.indices] = -np.inf
        rows, ranks, items = _best(scores, min(k, item_count))
        yield Ranked(block[rows], ranks, items, scores[rows, items])


def _best(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns (row, rank, column) of each row's k largest finite scores."""
    height, width = scores.shape
    # The k-th largest of some groups' maxima is a floor under the k-th largest score. It leaves
    # little more than k candidates, far more quickly than partitioning whole rows.
    groups = min(width, max(512, 4 * k))
    maxima = scores[:, : width - width % groups].reshape(height, -1, groups).max(axis=1)
    floor = np.maximum(np.partition(maxima, -k, axis=1)[:, [-k]], np.finfo(np.float32).min)
    candidates = scores >= floor
    for row in np.flatnonzero(np.count_nonzero(maxima == floor, axis=1) > k):
        # A row full of ties, such as a zero vector's, needs only the first k of them.
        candidates[row, np.flatnonzero(scores[row] == floor[row])[k:]] = False
    rows, columns = np.divmod(np.flatnonzero(candidates), width)
    columns = columns[np.lexsort((-scores[rows, columns], rows))]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return rows[ranks < k], ranks[ranks < k], columns[ranks < k]
