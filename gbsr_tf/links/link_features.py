"""What two users have in common, measured so that their own link does not show.

Each end of a pair sets one of its friends aside. The ends of a link set each other aside. The
ends of a random pair were cut from two links, and set aside the friends they were cut from.
Either way each user is seen with one link fewer, so the loss itself tells the classifier nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gbsr_tf.common.row_overlap import sum_over_shared
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts
from gbsr_tf.links.fake_links import is_among, pair_keys

BLOCK_PAIRS = 4096


def pair_features(
    train: Matrix,
    friends: Matrix,
    positions: Sequence[np.ndarray],
    pairs: np.ndarray,
    set_aside: np.ndarray,
) -> np.ndarray:
    """Returns [pairs, 10 + 4 × len(positions)] float32, the same whichever user comes first.

    Args:
        train: [M, N].
        friends: [M, M], symmetric and without self links.
        positions: Each [M, d], with rows of length 1 or 0, found without the links set aside.
        pairs: [2, pairs] users, each with a friend.
        set_aside: [2, pairs] the friend that each of those users does without.
    """
    degree, item_count = row_counts(friends), row_counts(train)
    # Features of one end come in a fixed order, the less connected user's first.
    rank = np.argsort(np.lexsort([item_count, degree]))
    in_order = rank[pairs[0]] < rank[pairs[1]]
    pairs, set_aside = (np.where(in_order, ends, ends[::-1]) for ends in (pairs, set_aside))

    log_degree = np.log1p(degree)
    circle_degree = (log_degree + friends @ log_degree)[pairs] - log_degree[set_aside]
    columns = [
        *np.log(degree[pairs]),
        *np.log1p(item_count[pairs]),
        *circle_degree / degree[pairs],
        *_shared_friends(friends, pairs, set_aside),
        *_shared_items(train, pairs),
    ]
    for position in positions:
        columns.extend(np.hstack(list(_closeness(friends, position, pairs, set_aside))))
    return np.array(columns, np.float32).T.copy()


def _shared_friends(friends: Matrix, pairs: np.ndarray, set_aside: np.ndarray) -> list[np.ndarray]:
    """Returns the logs of the count of common friends and of their sum of 1 / degree."""
    users = friends.shape[0]
    values = _one_and_inverse(row_counts(friends))
    sums = sum_over_shared(friends, pairs, values)

    rows, columns = entry_rows(friends), friends.indices
    links = pair_keys(rows, columns, users)[rows < columns]
    was_counted = is_among(pair_keys(set_aside, pairs[::-1], users), links)
    was_counted[1] &= set_aside[0] != set_aside[1]
    count, rarity = (sums - (values[set_aside] * was_counted[..., None]).sum(0)).T
    return [np.log1p(count), np.log(1e-3 + rarity)]


def _shared_items(train: Matrix, pairs: np.ndarray) -> list[np.ndarray]:
    """Returns the root of the item sets' cosine, and the log of the sum of 1 / popularity."""
    popularity = np.bincount(train.indices, minlength=train.shape[1])
    count, rarity = sum_over_shared(train, pairs, _one_and_inverse(popularity)).T
    lengths = np.sqrt(np.maximum(row_counts(train), 1))[pairs]
    return [np.sqrt(count / lengths.prod(0)), np.log(1e-3 + rarity)]


def _closeness(
    friends: Matrix, position: np.ndarray, pairs: np.ndarray, set_aside: np.ndarray
) -> Iterator[np.ndarray]:
    """Yields [4, block] cosines: user to user, circle to circle, each user to the other's circle.

    A circle is the sum of the positions of a user and their friends. Its length is no feature:
    it shows whether the friend set aside was an odd one out, and so sets fake links apart from
    random pairs, which mostly set a real friend aside.
    """
    whole_circles = position + friends @ position
    for start in range(0, pairs.shape[1], BLOCK_PAIRS):
        block = np.s_[:, start : start + BLOCK_PAIRS]
        own = position[pairs[block]]  # [2, block, d]
        circles = whole_circles[pairs[block]] - position[set_aside[block]]
        # The floor keeps what rounding leaves of an empty circle from passing for a direction.
        lengths = np.maximum(np.sqrt(_dot(circles, circles)), 1e-2)
        yield np.vstack(
            [_dot(*own), _dot(*circles) / lengths.prod(0), _dot(own[::-1], circles) / lengths]
        )


def _one_and_inverse(counts: np.ndarray) -> np.ndarray:
    return np.stack([np.ones(len(counts)), 1 / np.maximum(counts, 1)], axis=1, dtype=np.float32)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...d,...d->...", left, right)
