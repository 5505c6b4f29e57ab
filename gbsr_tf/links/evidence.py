"""The `evidence` denoiser: how unlike a random link each link is. See docs/link-weights.md."""

import dataclasses

import numpy as np

from gbsr_tf.common.sparse import Matrix, pair_matrix, row_counts
from gbsr_tf.links import link_classifier, user_positions
from gbsr_tf.links.fake_links import entry_keys, link_keys, match_ends
from gbsr_tf.links.link_features import pair_features
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.settings.config import Config

FOLDS = 5
MIN_LINKS = 200
MAX_DENSITY = 0.5
# A fold is rewired until it has given this many random pairs, but at most so many times.
RANDOM_PAIRS_PER_FOLD = 20_000
MAX_REWIRINGS = 4
MIN_REWIRED_SHARE = 0.25
# Below this quantile of the random pairs' z, nearly every observed link is taken to be random.
RANDOM_QUANTILE = 0.3


@dataclasses.dataclass(frozen=True)
class Evidence:
    """What the denoiser found.

    Attributes:
        confidence: [stored entries of `social`] float32 in (0, 1], in the entries' order and
            equal for both directions of a link. A self link has 1.
        random_share: The share of links that look random; None if the graph could not be fitted.
        note: One sentence for the user.
    """

    confidence: np.ndarray
    random_share: float | None
    note: str


def weigh(config: Config, train: Matrix, social: Matrix) -> LinkWeights:
    """A link's weight is its confidence."""
    found = weigh_links(train, social, config.seed)
    return LinkWeights(found.confidence, found.confidence, found.note, found.random_share)


def weigh_links(train: Matrix, social: Matrix, seed: int) -> Evidence:
    """Weighs each entry of `social` [M, M] by shared friends and shared taste in `train` [M, N].

    Direction is ignored: a link is an unordered pair of two different users.
    """
    users, keys = social.shape[0], link_keys(social)
    if len(keys) < MIN_LINKS:
        return _unweighted(social, f"has too few links to learn from ({len(keys)} of {MIN_LINKS})")
    links = np.array(np.divmod(keys, users))
    linked_users = np.count_nonzero(np.bincount(links.ravel()))
    if len(keys) > MAX_DENSITY * linked_users * (linked_users - 1) / 2:
        return _unweighted(social, "is too dense to compare with a random one")

    # A stream of its own: a caller may have planted links with `default_rng(seed)`.
    rng = np.random.default_rng(seed).spawn(1)[0]
    folds = np.array_split(rng.permutation(len(keys)), FOLDS)
    rewired = [_rewire(links[:, fold], keys, users, rng) for fold in folds]
    random_pairs = [pairs for pairs in rewired if pairs is not None]
    if len(random_pairs) < FOLDS:
        return _unweighted(social, "is too dense to compare with a random one")

    link_odds, random_odds = _held_out_log_odds(train, links, folds, random_pairs, rng)
    share = random_share(link_odds, random_odds)
    stored_keys, is_link = entry_keys(social)
    link_of_entry = np.searchsorted(keys, stored_keys[is_link])
    confidence = np.ones(social.nnz, np.float32)
    confidence[is_link] = to_confidence(link_odds, share)[link_of_entry]
    note = f"About {share:.0%} of the {len(keys):,} linked pairs of users look random."
    return Evidence(confidence, share, note)


def random_share(link_odds: np.ndarray, random_odds: np.ndarray) -> float:
    """Returns π, the largest share of the links that could be random, given z of both kinds."""
    threshold = np.quantile(random_odds, RANDOM_QUANTILE)
    return min(1.0, float(np.mean(link_odds <= threshold) / np.mean(random_odds <= threshold)))


def to_confidence(log_odds: np.ndarray, share: float) -> np.ndarray:
    """Returns 1 − π·e^(−z) as float32 in (0, 1], with floors that keep it rising in z."""
    # Past these bounds float32 has no distinct values left, and e^(−z) would overflow.
    log_odds = np.clip(log_odds.astype(np.float64), -80, 80)
    not_random = 1 - max(share, 0.001) * np.exp(-log_odds)
    return np.maximum(not_random, 0.01 * link_classifier.sigmoid(log_odds)).astype(np.float32)


def _unweighted(social: Matrix, reason: str) -> Evidence:
    note = f"The social graph {reason}, so every link keeps confidence 1."
    return Evidence(np.ones(social.nnz, np.float32), None, note)


def _rewire(
    links: np.ndarray, taken: np.ndarray, users: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Cuts `links` [2, links], which come shuffled, and joins their ends into unlinked pairs.

    Returns:
        [2, 2, pairs]: the two users of each pair, then the friends they were cut from. None if
        too few ends found a stranger.
    """
    links = links[:, :RANDOM_PAIRS_PER_FOLD]
    ends = np.array([links.ravel(), links[::-1].ravel()])
    rewirings = min(RANDOM_PAIRS_PER_FOLD // links.shape[1], MAX_REWIRINGS)
    matches = np.hstack([match_ends(ends[0], taken, users, rng) for _ in range(rewirings)])
    if matches.shape[1] < MIN_REWIRED_SHARE * rewirings * links.shape[1]:
        return None
    return ends[:, matches]


def _held_out_log_odds(
    train: Matrix,
    links: np.ndarray,
    folds: list[np.ndarray],
    random_pairs: list[np.ndarray],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns z of the links, in their order, and of the random pairs.

    A fold is scored with communities and a classifier that were fitted to the other folds. Either
    would otherwise remember the links it had seen, and call the random ones among them real.
    """
    friends = _mirrored(links, train.shape[0])
    tastes = user_positions.tastes(train, row_counts(friends), rng)
    observed, random = [], []
    for fold, rewired in zip(folds, random_pairs, strict=True):
        other_friends = _mirrored(np.delete(links, fold, axis=1), train.shape[0])
        positions = tastes, user_positions.communities(train, other_friends, rng)
        pairs, set_aside = np.concatenate([[links[:, fold], links[::-1, fold]], rewired], axis=2)
        features = pair_features(train, friends, positions, pairs, set_aside)
        observed.append(features[: len(fold)])
        random.append(features[len(fold) :])

    link_odds, random_odds = np.empty(links.shape[1], np.float32), []
    for held_out, fold in enumerate(folds):
        network = link_classifier.fit(
            np.vstack(observed[:held_out] + observed[held_out + 1 :]),
            np.vstack(random[:held_out] + random[held_out + 1 :]),
            rng,
        )
        link_odds[fold] = network.log_odds(observed[held_out])
        random_odds.append(network.log_odds(random[held_out]))
    return link_odds, np.concatenate(random_odds)


def _mirrored(links: np.ndarray, users: int) -> Matrix:
    return pair_matrix(links.ravel(), links[::-1].ravel(), (users, users))
