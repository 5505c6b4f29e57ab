"""A social graph and its users' items, in the forms that planting and weighing read."""

import functools

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts
from gbsr_tf.links.link_keys import entry_keys, key_ends

FOLLOWS, IS_FOLLOWED = 1, 2


class Network:
    """Self links play no part in anything but `social`.

    Attributes:
        pairs: [M, N] interactions.
        social: [M, M]; entry (a, b) means that a follows b.
        ties: [M, M], with an entry both ways for each link: `FOLLOWS`, `IS_FOLLOWED` or their sum.
        degree: [M] links of each user.
        is_directed: Whether any follow is not returned.
    """

    def __init__(self, pairs: Matrix, social: Matrix) -> None:
        self.pairs, self.social = pairs, social
        follows = social.copy()
        follows.data = (entry_rows(social) != social.indices).astype(np.float32)
        # A sum stores no zeros, which drops the self links.
        self.ties = FOLLOWS * follows + IS_FOLLOWED * follows.T.tocsr()
        self.degree = row_counts(self.ties)
        self.is_directed = bool((self.ties.data != FOLLOWS + IS_FOLLOWED).any())

    @functools.cached_property
    def friends(self) -> Matrix:
        """[M, M] with a 1 both ways for each link."""
        return self.ties.sign()

    @functools.cached_property
    def links(self) -> np.ndarray:
        """[2, links] users, the less connected one first, in the order of `keys`."""
        ends = key_ends(self.keys)
        return np.where(self.degree[ends[0]] <= self.degree[ends[1]], ends, ends[::-1])

    @functools.cached_property
    def keys(self) -> np.ndarray:
        """[links] sorted `pair_keys`."""
        return entry_keys(self.ties)[entry_rows(self.ties) < self.ties.indices]

    @functools.cached_property
    def following(self) -> np.ndarray:
        """[M] how many others each user follows."""
        return row_counts(self.social) - (self.social.diagonal() > 0)

    @functools.cached_property
    def followers(self) -> np.ndarray:
        """[M] how many others follow each user."""
        counts = np.bincount(self.social.indices, minlength=len(self.degree))
        return counts - (self.social.diagonal() > 0)

    @functools.cached_property
    def popularity(self) -> np.ndarray:
        """[N] users of each item."""
        return np.bincount(self.pairs.indices, minlength=self.pairs.shape[1])

    def sum_by_user(self, values: np.ndarray) -> np.ndarray:
        """Sums `values` [links, kinds] over each user's links, giving [M, kinds]."""
        links = len(self.keys)
        parts = np.ones(2 * links, np.float32), self.links.T.ravel(), np.arange(links + 1) * 2
        return Matrix(parts, (links, len(self.degree))).T @ values

    @property
    def unlinked_pairs(self) -> int:
        """How many pairs of linked users are not linked to each other."""
        linked_users = np.count_nonzero(self.degree)
        return int(linked_users * (linked_users - 1) // 2 - len(self.keys))
