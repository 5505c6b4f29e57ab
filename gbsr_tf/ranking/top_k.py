"""The k largest scores of each row."""

import dataclasses

import numpy as np

_LOWEST = np.finfo(np.float32).min


@dataclasses.dataclass(frozen=True)
class Ranked:
    """Flat lists of equal length, ordered by user and rank. Ranks start at 0."""

    users: np.ndarray
    ranks: np.ndarray
    items: np.ndarray
    scores: np.ndarray

    def select(self, keep: np.ndarray) -> Ranked:
        """The entries that are kept keep their ranks."""
        return Ranked(*(column[keep] for column in vars(self).values()))


def floor_of_rows(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns [rows, 1], finite and at most each row's k-th largest score, and groups' maxima.

    The k-th largest of those leaves little more than k candidates, far more quickly than
    partitioning whole rows.
    """
    height, width = scores.shape
    groups = min(width, max(512, 4 * k))
    maxima = scores[:, : width - width % groups].reshape(height, -1, groups).max(axis=1)
    return np.maximum(np.partition(maxima, -k, axis=1)[:, [-k]], _LOWEST), maxima


def best_of_rows(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns (row, rank, column) of each row's k largest finite scores."""
    width = scores.shape[1]
    k = min(k, width)
    floor, maxima = floor_of_rows(scores, k)
    candidates = scores >= floor
    for row in np.flatnonzero(np.count_nonzero(maxima == floor, axis=1) > k):
        # A row full of ties, such as a zero vector's, needs only the first k of them.
        candidates[row, np.flatnonzero(scores[row] == floor[row])[k:]] = False
    rows, columns = np.divmod(np.flatnonzero(candidates), width)
    columns = columns[np.lexsort((-scores[rows, columns], rows))]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return rows[ranks < k], ranks[ranks < k], columns[ranks < k]
