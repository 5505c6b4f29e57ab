"""The `evidence` denoiser: the chance that each link is no noise. See docs/link-weights.md."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts, select_entries
from gbsr_tf.links.lessons import LABELS, spree_examples, stray_examples
from gbsr_tf.links.link_classifier import LinkClassifier
from gbsr_tf.links.link_features import BLOCK_LINKS
from gbsr_tf.links.link_keys import pair_keys
from gbsr_tf.links.network import Network
from gbsr_tf.links.user_positions import TasteSpace
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.planting import FAKE_KINDS

MIN_LINKS = 200
# A hub is linked to over half of the linked users, and to this many times the mean degree.
HUB_DEGREES = 4
# A real link that leaves no trace gets a low confidence, and yet helps to recommend.
LEAST_WEIGHT = 0.5
SPREE_STEPS, STRAY_STEPS = 240, 600

# A stray kind's share is measured on its most telling links, those above this quantile.
TELLING_QUANTILE = 0.6
SHARE_SAMPLE = 20_000
# About this share of real links leave no trace in the data, and so pass for rewired ones.
TRACELESS_SHARE = 0.06
# Added to each stray kind's share, so that the links of a clean graph still get an order.
SHARE_FLOOR = 0.01
# The evidence on a spree is so strong, for or against, that its share needs no measuring.
SPREE_SHARE = 0.03


def weigh(config: Config, pairs: Matrix, social: Matrix) -> LinkWeights:
    return weigh_links(pairs, social, config.seed)


def weigh_links(
    pairs: Matrix, social: Matrix, seed: int, kinds: Sequence[str] = FAKE_KINDS
) -> LinkWeights:
    """Weighs each entry of `social` [M, M], with `pairs` [M, N], by learning `kinds` of noise.

    A confidence is in (0, 1], the same both ways, and 1 for a self link.
    """
    network, ends = Network(pairs, social), np.array([entry_rows(social), social.indices])
    hub_reach = _hub_reach(network.degree)
    reach = hub_reach[ends].max(0) * (ends[0] != ends[1])
    is_judged = (reach == 0) & (ends[0] != ends[1])
    if reach.any():
        # As if the hubs had never been there, nor the users who are known only through them.
        rest = select_entries(social, is_judged)
        kept = (row_counts(rest + rest.T) + row_counts(pairs) > 0) & (hub_reach == 0)
        network, ends = Network(pairs[kept], rest[kept][:, kept]), (np.cumsum(kept) - 1)[ends]
    links, confidence = len(network.keys), np.ones(social.nnz, np.float32)
    if links < MIN_LINKS or links > network.unlinked_pairs:
        reason = f"has too few links to learn from ({links} of {MIN_LINKS})"
        reason = reason if links < MIN_LINKS else "is too dense to compare with a random one"
        note = f"The social graph {reason}, so every link keeps confidence 1."
        return LinkWeights(confidence, confidence, note)

    # A stream of its own: a caller may have planted links with `default_rng(seed)`.
    doubt = _doubt(network, kinds, np.random.default_rng(seed).spawn(1)[0])
    share = float(np.minimum(doubt, 1).mean())
    link_of_entry = np.searchsorted(network.keys, pair_keys(*ends)[is_judged])
    confidence = to_confidence(reach)
    confidence[is_judged] = to_confidence(doubt)[link_of_entry]
    note = f"About {share:.0%} of the {links:,} linked pairs of users look random."
    if reach.any():
        note += " That leaves out accounts linked to most users, whose links count for little."
    weights = np.where(is_judged, LEAST_WEIGHT + (1 - LEAST_WEIGHT) * confidence, confidence)
    return LinkWeights(confidence, weights, note, share)


def noise_shares(ratios: Sequence[np.ndarray]) -> np.ndarray:
    """Returns π [kinds], the mix of noise that accounts for the links which look most like it.

    `ratios` are each [links, kinds]: those of the graph's own links, then of each kind's.
    """
    bars = [np.quantile(each[:, kind], TELLING_QUANTILE) for kind, each in enumerate(ratios[1:])]
    own, *planted = ((each >= bars).mean(0) for each in ratios)
    return nnls(np.transpose(planted), own)[0] if planted else np.zeros(0)


def to_confidence(doubt: np.ndarray) -> np.ndarray:
    """Returns 1 − `doubt` as float32 in (0, 1], with a floor that keeps the links in order."""
    return np.maximum(1 - doubt, 0.01 / (1 + doubt)).astype(np.float32)


def _hub_reach(degree: np.ndarray) -> np.ndarray:
    """Returns [M]: for a hub, the share of the other linked users that it knows; otherwise 0."""
    others = max(int(np.count_nonzero(degree)) - 1, 1)
    is_hub = degree > max(others / 2, HUB_DEGREES * degree.sum() / others)
    return is_hub * degree / others


def _doubt(network: Network, kinds: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """Returns [links]: each link's estimated chance of being noise, which can pass 1."""
    space = TasteSpace(network, rng)
    table, labels, copy = stray_examples(network, space, kinds, rng)
    strays = LinkClassifier(table, labels, STRAY_STEPS, rng)
    # This copy is so lightly polluted that it stands in for the graph, which saves a pass.
    numbers = np.searchsorted(copy.network.keys, network.keys)
    own = copy.of_links(rng.permutation(numbers)[:SHARE_SAMPLE])
    samples = own, *(table[labels == kind] for kind in strays.kinds)
    shares = noise_shares([strays.ratios(sample) for sample in samples])
    table, labels = spree_examples(network, space, kinds, shares.sum(), rng)
    sprees = LinkClassifier(table, labels, SPREE_STEPS, rng)

    is_rewired = np.equal(strays.kinds, LABELS["rewired"])
    traceless = is_rewired * TRACELESS_SHARE * max(1 - shares.sum(), 0)
    shares = np.maximum(shares - traceless, 0) + SHARE_FLOOR
    doubts = []
    for block in np.array_split(numbers, len(numbers) // BLOCK_LINKS + 1):
        table = copy.table(block)
        stray = strays.ratios(table[:, : own.shape[1]]) @ shares
        doubts.append(stray + SPREE_SHARE * sprees.ratios(table).sum(1))
    return np.concatenate(doubts)
