"""What the two users of a link have in common, and what their other links are like."""

import numpy as np

from gbsr_tf.common.row_overlap import sum_over_shared
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.links import user_positions
from gbsr_tf.links.network import FOLLOWS, IS_FOLLOWED, Network

BLOCK_LINKS = 2048


class LinkFeatures:
    """Describes the links of one network.

    Attributes:
        clustering: [M]; see `_clustering`.
        signs: [M, 4] marks of an account that follows at random, whatever its size: its friends'
            mean log degree, the log of its clustering, and their likeness in taste.
    """

    def __init__(
        self, network: Network, space: user_positions.TasteSpace, rng: np.random.Generator
    ) -> None:
        self.network = network
        self._items = row_counts(network.pairs)
        tastes = space.tastes(network.pairs)
        # Each [M, 2, d]: a user's position, and that of their circle: themselves and their friends.
        self._places = [
            np.stack([own, own + network.friends @ own], axis=1)
            for own in (tastes, user_positions.communities(network, rng))
        ]
        common = _shared(network.friends, network.links, network.degree)
        self.clustering = _clustering(network, common[0])
        degree = np.maximum(network.degree, 1)
        reach = network.friends @ np.log1p(degree) / degree
        sizes = [reach, 1 / degree, self._items > 0, *np.log1p([degree, self._items])]
        if network.is_directed:
            sizes += [network.following / degree, network.followers / degree]
        self._sizes = np.stack(sizes, axis=1, dtype=np.float32)
        taste, community = (_likeness(network, places) for places in self._places)
        circles = [np.log(self.clustering), *taste, *community]
        self._circles = np.stack(circles, axis=1, dtype=np.float32)
        self.signs = np.column_stack([reach, *circles[:3]])
        self._overlaps = self._measure_overlaps(common, tastes)
        self._totals = network.sum_by_user(self._overlaps)

    def of_links(self, numbers: np.ndarray) -> np.ndarray:
        """Returns [numbers, features] float32: what the two users share, and their sizes."""
        links = self.network.links[:, numbers]
        columns = [
            self._overlaps[numbers],
            *(_closeness(places, links) for places in self._places),
            *self._sizes.take(links, axis=0),
        ]
        if self.network.is_directed:
            ties = self.network.ties[links[0], links[1]]
            columns.append(np.stack([ties != IS_FOLLOWED, ties != FOLLOWS], axis=1))
        return np.hstack(columns, dtype=np.float32)

    def pooled(self, numbers: np.ndarray) -> np.ndarray:
        """Returns [numbers, features] float32: what the two users' other links are like.

        One link of a bot looks ordinary. Its twenty others together do not.
        """
        links = self.network.links[:, numbers]
        others = np.maximum(self.network.degree[links] - 1, 1).astype(np.float32)[..., None]
        means = (self._totals.take(links, axis=0) - self._overlaps[numbers]) / others
        return np.hstack([*self._circles.take(links, axis=0), *means])

    def table(self, numbers: np.ndarray) -> np.ndarray:
        """Returns `of_links` and `pooled` side by side."""
        return np.hstack([self.of_links(numbers), self.pooled(numbers)])

    def _measure_overlaps(self, common: np.ndarray, tastes: np.ndarray) -> np.ndarray:
        """Returns [links, 7]: the friends, items and taste that the two users share."""
        network, links = self.network, self.network.links
        friends, rare_friends = common
        items, rare_items = _shared(network.pairs, links, network.popularity)
        blocks = np.array_split(links, links.shape[1] // BLOCK_LINKS + 1, axis=1)
        columns = [
            friends > 0,
            np.log1p(friends),
            np.log(1e-3 + rare_friends),
            _root_cosine(friends, network.degree[links]),
            np.log(1e-3 + rare_items),
            _root_cosine(items, self._items[links]),
            np.concatenate([_dot(*tastes.take(block, axis=0)) for block in blocks]),
        ]
        return np.stack(columns, axis=1, dtype=np.float32)


def _likeness(network: Network, places: np.ndarray) -> list[np.ndarray]:
    """Returns two [M] mean cosines: between a user's friends, and from the user to them."""
    own, friends, degree = places[:, 0], places[:, 1] - places[:, 0], np.maximum(network.degree, 1)
    between = _dot(friends, friends) - network.friends @ _dot(own, own)
    return [between / degree / np.maximum(degree - 1, 1), _dot(own, friends) / degree]


def _shared(matrix: Matrix, links: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns [2, links]: how many columns both rows hold, and their sum of 1 / `counts`."""
    values = np.stack([np.ones(len(counts)), 1 / np.maximum(counts, 1)], axis=1, dtype=np.float32)
    return sum_over_shared(matrix, links, values).T


def _clustering(network: Network, common_friends: np.ndarray) -> np.ndarray:
    """Returns [M]: the links among a user's friends, over those that their degrees would give.

    It is near 1 for an account that follows at random, however many it follows.
    """
    others = network.degree - 1.0
    chance = (network.friends @ others) ** 2 - network.friends @ others**2
    found = network.sum_by_user(common_friends)
    return (found + 2) / (chance / network.degree.sum() + 2)


def _root_cosine(shared: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.sqrt(shared / np.sqrt(np.maximum(sizes, 1), dtype=np.float32).prod(0))


def _closeness(places: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Returns [links, 4] cosines: user to user, circle to circle, each user to the other's circle.

    The two users leave each other out of their circles, or every link would vouch for itself.
    """
    ends = places.take(links, axis=0)
    own = ends[:, :, 0]
    circles = ends[:, :, 1] - own[::-1]
    # The floor keeps what rounding leaves of an empty circle from passing for a direction.
    lengths = np.maximum(np.sqrt(_dot(circles, circles)), 1e-2)
    crossed = _dot(own[::-1], circles) / lengths
    return np.stack([_dot(*own), _dot(*circles) / lengths.prod(0), *crossed], axis=1)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...d,...d->...", left, right)
