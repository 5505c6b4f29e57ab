"""What `evidence` learns from: copies of the graph with noise planted in them.

A planted link shapes its users' features just as a false link of the graph's own does, so
nothing needs holding out.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from gbsr_tf.links.fake_links import plant
from gbsr_tf.links.link_features import LinkFeatures
from gbsr_tf.links.link_keys import pair_keys
from gbsr_tf.links.network import Network
from gbsr_tf.links.user_positions import TasteSpace
from gbsr_tf.settings.planting import FAKE_KINDS

LABELS = {kind: label for label, kind in enumerate(FAKE_KINDS, 1)}
# What a copy gains, per link of the graph. Sprees get copies of their own, since they raise the
# small degrees by which stray links are judged.
STRAYS = {"rewired": 0.04, "uniform": 0.006}
SPREES = {"bots": 0.03, "bots_popular": 0.04, "hijacked": 0.03}
# Copies are made until this many links are planted. A large graph gets one, with just this many.
PLANTED_LINKS = 22_000
MAX_COPIES = 14
# Mostly small sprees: they are the hard ones, and give more accounts to learn from.
SPREE_SIZES = np.geomspace(5, 200, 100).astype(int)
# In a directed graph some noise is followed back, so that a returned follow is no free pass.
RETURNED = 0.1

# A suspect is a busy account whose friends are hardly more linked than chance has it. It looks
# more like a spree than a few of the planted ones do, and than most busy accounts.
BUSY_DEGREES = 5, 15  # Between these, the busiest third of the accounts.
SUSPECT_CLUSTERING = 1.35
SUSPECT_QUANTILE = 0.05
MAX_SUSPECTS = 0.2
# With this share of stray links, no account is much more clustered than chance.
DROWNING_SHARE = 0.4


def stray_examples(
    network: Network, space: TasteSpace, kinds: Sequence[str], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, LinkFeatures]:
    """Returns features [links, features], `LABELS` or 0 for own links, and the last copy.

    Nothing is pooled: a planted link's users have one false link more than those of a stray
    link of the graph's own, and a classifier would learn to look for that.
    """
    samples = []
    for copy, numbers, labels, _ in _copies(network, space, STRAYS, kinds, rng):
        samples.append((copy.of_links(numbers), labels))
    features, labels = map(np.concatenate, zip(*samples, strict=True))
    return features, labels, copy


def spree_examples(
    network: Network,
    space: TasteSpace,
    kinds: Sequence[str],
    stray_share: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns features [links, features], and whether each link is part of a planted spree.

    A classifier that was shown a graph's bots as its own would learn to pass them, so suspects
    give no examples. A linear model finds them, in which an account counts once.
    """
    least = np.clip(np.quantile(network.degree[network.degree > 0], 2 / 3), *BUSY_DEGREES)
    samples = []
    for copy, numbers, labels, followers in _copies(network, space, SPREES, kinds, rng):
        signs = copy.signs[followers[copy.network.degree[followers] >= least]]
        samples.append((copy.table(numbers), labels > 0, copy.network.links[1, numbers], signs))
    features, is_planted, accounts, signs = map(np.concatenate, zip(*samples, strict=True))

    busy = np.flatnonzero(network.degree >= least)
    bar = 1 + (SUSPECT_CLUSTERING - 1) * (1 - stray_share / DROWNING_SHARE)
    suspects = busy[_resemble(copy.signs[busy], signs) & (copy.clustering[busy] < bar)]
    kept = is_planted | ~np.isin(accounts, suspects)
    return features[kept], is_planted[kept]


def _copies(
    network: Network,
    space: TasteSpace,
    shares: dict[str, float],
    kinds: Sequence[str],
    rng: np.random.Generator,
) -> Iterator[tuple[LinkFeatures, np.ndarray, np.ndarray, np.ndarray]]:
    """Plants those of `shares` that are among `kinds`.

    Yields:
        A copy; the numbers of its planted links and of as many own ones; their labels; and the
        users who made the planted ones.
    """
    links = len(network.keys)
    shares = {kind: share for kind, share in shares.items() if kind in kinds}
    copies = PLANTED_LINKS / links / sum(shares.values())
    counts = {kind: math.ceil(share * links * min(copies, 1)) for kind, share in shares.items()}
    mutual = network.followers.sum() / links - 1
    returned = mutual if mutual > 1 - RETURNED else RETURNED
    for _ in range(min(max(round(copies), 1), MAX_COPIES)):
        polluted, fakes = plant(network, counts, rng, returned, SPREE_SIZES, evenly=False)
        labels = np.zeros(len(polluted.keys), int)
        for kind, fake in fakes.items():
            labels[np.searchsorted(polluted.keys, pair_keys(*fake))] = LABELS[kind]
        own = rng.choice(np.flatnonzero(labels == 0), sum(counts.values()), replace=False)
        numbers = np.r_[own, np.flatnonzero(labels)]
        followers = np.unique(np.hstack(list(fakes.values()))[0])
        yield LinkFeatures(polluted, space, rng), numbers, labels[numbers], followers


def _resemble(own: np.ndarray, planted: np.ndarray) -> np.ndarray:
    """Returns which `own` accounts resemble the `planted` ones; both are [accounts, signs]."""
    if not len(own) or not len(planted):
        return np.zeros(len(own), bool)
    signs = np.vstack([own, planted])
    signs = (signs - signs.mean(0)) / (signs.std(0) + 1e-6)
    model = LogisticRegression().fit(signs, np.arange(len(signs)) >= len(own))
    own, planted = np.split(model.decision_function(signs), [len(own)])
    return own > max(np.quantile(planted, SUSPECT_QUANTILE), np.quantile(own, 1 - MAX_SUSPECTS))
