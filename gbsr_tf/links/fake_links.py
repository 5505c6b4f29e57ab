"""Fake links planted in a social graph, and how well a denoiser finds them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.links.link_keys import entry_keys, is_among, pair_keys
from gbsr_tf.links.network import Network
from gbsr_tf.links.rewiring import rewired_links

# How many users a bot or a hijacked account follows: each of these is as likely as any other.
SPREES = np.arange(10, 201)
MAX_BOT_ITEMS = 40
REDRAWS = 30


class Planted(NamedTuple):
    """`network` has the new accounts last. `links` has each kind's [2, links]: follower, friend."""

    network: Network
    links: dict[str, np.ndarray]

    def is_fake(self, *kinds: str) -> np.ndarray:
        """Returns whether each entry of `network.social` is of one of `kinds`, by default any."""
        keys = pair_keys(*np.hstack([self.links[kind] for kind in kinds or self.links]))
        return is_among(entry_keys(self.network.social), np.sort(keys))


def plant(
    network: Network,
    counts: Mapping[str, int],
    rng: np.random.Generator,
    returned: float = 0.0,
    sprees: np.ndarray = SPREES,
    evenly: bool = True,
) -> Planted:
    """Adds new links of each kind in `counts`; fewer than asked only where strangers run out.

    Args:
        network: Has a link, and more unlinked pairs than are asked for.
        counts: How many links of each of `FAKE_KINDS`.
        rng: Decides everything.
        returned: The share of fake follows that are returned. In an undirected graph all are.
        sprees: The numbers of users that a bot or a hijacked account may follow.
        evenly: Whether two-way rewired links go to users in exact proportion, which is slower.
    """
    returned = returned if network.is_directed else 1.0
    given = users = len(network.degree)
    linked, unlinked = np.flatnonzero(network.degree), np.flatnonzero(network.degree == 0)
    # Spam reaches users without links too, but a graph among a few of many users stays theirs.
    anyone = np.r_[linked, rng.spawn(1)[0].permutation(unlinked)[: len(linked) // 4]]
    by_followers = np.repeat(np.arange(given), network.followers)
    sprees = np.minimum(sprees, max(len(linked) // 4, 1))

    taken, links = network.keys, {}
    for kind, count in counts.items():
        if kind == "rewired" and returned == 1 and evenly:
            links[kind] = rewired_links(network.degree, count, taken, rng)
        else:
            if kind == "rewired":
                followers = rng.choice(np.repeat(np.arange(given), network.following), count)
            elif kind == "uniform":
                followers = rng.choice(anyone, count)
            else:
                spree_ends = np.cumsum(rng.choice(sprees, count))
                spree = np.searchsorted(spree_ends, np.arange(count), "right")
                if kind == "hijacked":
                    followers = rng.permutation(linked).take(spree, mode="wrap")
                else:
                    followers, users = users + spree, users + int(spree.max(initial=-1)) + 1
            friends = by_followers if kind in ("rewired", "bots_popular") else anyone
            links[kind] = _follow_strangers(followers, friends, taken, rng)
        taken = np.sort(np.r_[taken, pair_keys(*links[kind])], kind="stable")

    follows = np.hstack(list(links.values()))
    follows = np.hstack([follows, follows[::-1, rng.random(follows.shape[1]) < returned]])
    social = network.social.copy()
    social.resize((users, users))
    social = social + pair_matrix(follows[0], follows[1], social.shape)
    pairs = sparse.vstack([network.pairs, _bot_items(network.pairs, users - given, rng)], "csr")
    return Planted(Network(pairs, social), links)


def auc(confidence: np.ndarray, is_fake: np.ndarray) -> float:
    """Returns the chance that a real entry has more confidence than a fake one; a tie is half."""
    from scipy.stats import mannwhitneyu  # Slow to import, and most runs plant nothing.

    real, fake = confidence[~is_fake].astype(float), confidence[is_fake].astype(float)
    if not len(real) or not len(fake):
        raise ValueError("An AUC needs both real and fake links.")
    return float(mannwhitneyu(real, fake, method="asymptotic").statistic / len(real) / len(fake))


def _follow_strangers(
    followers: np.ndarray, friends: np.ndarray, taken: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Returns [2, links]: each of `followers` with one of `friends`, in a link not `taken`."""
    links, made = np.empty((2, 0), np.int64), taken[:0]
    for _ in range(REDRAWS):
        tried = np.array([followers, rng.choice(friends, len(followers))])
        keys, chosen = np.unique(pair_keys(*tried), return_index=True)
        is_new = (tried[0] != tried[1])[chosen] & ~is_among(keys, taken) & ~is_among(keys, made)
        links, made = np.c_[links, tried[:, chosen[is_new]]], np.sort(np.r_[made, keys[is_new]])
        followers = np.delete(followers, chosen[is_new])
        if not len(followers):
            break
    return links


def _bot_items(pairs: Matrix, bots: int, rng: np.random.Generator) -> Matrix:
    """Returns [bots, N]: half have no items, and half have some drawn by popularity."""
    counts = rng.integers(1, MAX_BOT_ITEMS + 1, bots) * rng.integers(2, size=bots)
    rows = np.repeat(np.arange(bots), counts * (pairs.nnz > 0))
    return pair_matrix(rows, rng.choice(pairs.indices, len(rows)), (bots, pairs.shape[1]))
