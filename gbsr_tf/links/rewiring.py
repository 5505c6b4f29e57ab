"""New links that keep every user's share of an undirected graph's degrees."""

import numpy as np

from gbsr_tf.links.link_keys import is_among, key_ends, pair_keys

MATCHING_ROUNDS = 25
REOPENING_ROUNDS = 15


def rewired_links(
    degree: np.ndarray, count: int, taken: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Returns the users [2, count] of new links, given the sorted keys of those `taken`.

    Users gain in proportion to `degree` [M], so that degree does not give a new link away.
    A stored run plants its links again when it resumes, so a seed must always give the same ones.
    """
    ends, made = np.repeat(np.arange(len(degree)), degree), taken[:0]
    # The second pass shares out the ends of users who ran out of strangers in the first.
    for _ in range(2):
        loose = _evenly_spaced(ends, 2 * (count - len(made)), rng)
        keys = pair_keys(*loose[_match_ends(loose, taken, rng)])
        made, taken = np.r_[made, keys], np.sort(np.r_[taken, keys], kind="stable")
    if len(made) < count:
        made = np.r_[made, _any_new_links(np.flatnonzero(degree), count - len(made), taken, rng)]
    return key_ends(made)


def _match_ends(ends: np.ndarray, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Joins loose link ends at random into distinct new links.

    Args:
        ends: [ends] the user at each end.
        taken: The sorted keys of the links that may not be made.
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
        keys, chosen = np.unique(pair_keys(first, second), return_index=True)
        is_new = (first != second)[chosen] & ~is_among(keys, taken) & ~is_among(keys, made)
        keys, chosen = keys[is_new], chosen[is_new]
        places = np.searchsorted(made, keys)
        matches = np.insert(matches, places, tried[:, chosen], axis=1)
        made = np.insert(made, places, keys)
        loose = np.delete(loose, np.concatenate([chosen, chosen + len(first)]))
    return matches


def _evenly_spaced(ends: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns `count` of the sorted `ends`, giving each user their proportion to within one."""
    return ends[(np.arange(count) * len(ends) + rng.integers(len(ends))) // max(count, 1)]


def _any_new_links(
    members: np.ndarray, count: int, taken: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Returns the keys of `count` links among `members`, uniform over those not `taken`."""
    size = len(members)
    # Of this many distinct pairs, at least `count` are free, so one draw is always enough.
    numbers = rng.choice(size * (size - 1) // 2, count + len(taken), replace=False)
    # Seated in a ring, every pair is one member and another at most half the ring further on.
    gap, seat = np.divmod(numbers, size)
    keys = pair_keys(members[seat], members[(seat + gap + 1) % size])
    return keys[~is_among(keys, taken)][:count]
