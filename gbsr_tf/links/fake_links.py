"""Fake links planted in a social graph, and how well a denoiser finds them.

A link here is an unordered pair of two different users, whichever of them follows the other.
"""

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, entry_rows, pair_matrix

MATCHING_ROUNDS = 25
REOPENING_ROUNDS = 15


def pair_keys(first: np.ndarray, second: np.ndarray, users: int) -> np.ndarray:
    """Returns one int64 for each pair, the same both ways; `divmod(key, users)` undoes it."""
    return np.minimum(first, second).astype(np.int64) * users + np.maximum(first, second)


def entry_keys(social: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Returns the key of each stored entry of `social` [M, M], and whether it joins two users."""
    rows, columns = entry_rows(social), social.indices
    return pair_keys(rows, columns, social.shape[0]), rows != columns


def link_keys(social: Matrix) -> np.ndarray:
    """Returns the sorted `pair_keys` of the links of `social` [M, M]."""
    keys, is_link = entry_keys(social)
    keys = np.sort(keys[is_link])
    return keys[np.diff(keys, prepend=-1) > 0]


def is_among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Returns whether each of `keys` is in `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(keys.shape, bool)
    return sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys


def match_ends(
    ends: np.ndarray, taken: np.ndarray, users: int, rng: np.random.Generator
) -> np.ndarray:
    """Joins loose link ends at random into distinct new links.

    Args:
        ends: [ends] the user at each end.
        taken: The sorted keys of the links that may not be made.
        users: M.
        rng: Decides who is joined to whom.

    Returns:
        [2, links] positions in `ends`. Ends that find no partner in a few rounds are left out.
    """
    loose = np.arange(len(ends))
    matches, made = np.empty((2, 0), np.int64), taken[:0]
    for round_number in range(MATCHING_ROUNDS):
        if len(loose) < 2:
            break
        if round_number < REOPENING_ROUNDS:
            # What stays loose is mostly hubs that know each other. Undone links bring strangers.
            undone = rng.random(len(made)) * len(made) < len(loose) / 2
            loose = np.concatenate([loose, *matches[:, undone]])
            matches, made = matches[:, ~undone], made[~undone]
        loose = rng.permutation(loose)
        tried = loose[: len(loose) // 2 * 2].reshape(2, -1)
        first, second = ends[tried]
        keys, chosen = np.unique(pair_keys(first, second, users), return_index=True)
        is_new = (first != second)[chosen] & ~is_among(keys, taken) & ~is_among(keys, made)
        keys, chosen = keys[is_new], chosen[is_new]
        places = np.searchsorted(made, keys)
        matches = np.insert(matches, places, tried[:, chosen], axis=1)
        made = np.insert(made, places, keys)
        loose = np.delete(loose, np.concatenate([chosen, chosen + len(first)]))
    return matches


def plant_fake_links(
    social: Matrix, share: float, rng: np.random.Generator
) -> tuple[Matrix, np.ndarray]:
    """Adds `share` times as many links as `social` [M, M] has, each stored in both directions.

    Every user gains about `share` times their degree, so degree does not give a fake link away.

    Returns:
        The new graph, its entries sorted, and for each stored entry whether it was planted.

    Raises:
        UserError: The graph has no links, or too few unlinked pairs.
    """
    users, real = social.shape[0], link_keys(social)
    if not len(real):
        raise UserError("--fake_links needs a social graph with a link between two users.")
    ends = np.sort(np.concatenate(np.divmod(real, users)))
    linked_users = np.unique(ends)
    wanted = max(round(share * len(real)), int(share > 0))
    room = len(linked_users) * (len(linked_users) - 1) // 2 - len(real)
    if wanted > room:
        raise UserError(
            f"The social graph is too dense for --fake_links={share:g}: that is {wanted:,} new "
            f"links, and its linked users have only {room:,} unlinked pairs. Ask for fewer."
        )

    # The second pass shares out the ends of users who ran out of strangers in the first.
    taken, total = real, len(real) + wanted
    for _ in range(2):
        loose = _evenly_spaced(ends, 2 * (total - len(taken)), rng)
        first, second = loose[match_ends(loose, taken, users, rng)]
        taken = np.sort(np.concatenate([taken, pair_keys(first, second, users)]))
    if len(taken) < total:
        rest = _any_new_links(linked_users, total - len(taken), taken, users, rng)
        taken = np.concatenate([taken, rest])

    first, second = np.divmod(taken[~is_among(taken, real)], users)
    planted = pair_matrix(
        np.concatenate([entry_rows(social), first, second]),
        np.concatenate([social.indices, second, first]),
        social.shape,
    )
    keys, is_link = entry_keys(planted)
    return planted, is_link & ~is_among(keys, real)


def auc(confidence: np.ndarray, is_fake: np.ndarray) -> float:
    """Returns the chance that a real entry has more confidence than a fake one; a tie is half."""
    real, fake = np.sort(confidence[~is_fake]), np.sort(confidence[is_fake])
    if not len(real) or not len(fake):
        raise ValueError("An AUC needs both real and fake links.")
    below, up_to = np.searchsorted(fake, real, "left"), np.searchsorted(fake, real, "right")
    return float((below + up_to).mean() / (2 * len(fake)))


def _evenly_spaced(ends: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns `count` of the sorted `ends`, giving each user their proportion to within one."""
    return ends[(np.arange(count) * len(ends) + rng.integers(len(ends))) // max(count, 1)]


def _any_new_links(
    members: np.ndarray, count: int, taken: np.ndarray, users: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns the keys of `count` links among `members`, uniform over those not `taken`."""
    size = len(members)
    # Of this many distinct pairs, at least `count` are free, so one draw is always enough.
    numbers = rng.choice(size * (size - 1) // 2, count + len(taken), replace=False)
    # Seated in a ring, every pair is one member and another at most half the ring further on.
    gap, seat = np.divmod(numbers, size)
    keys = pair_keys(members[seat], members[(seat + gap + 1) % size], users)
    return keys[~is_among(keys, taken)][:count]
