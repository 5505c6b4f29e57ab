"""Recall and NDCG under full ranking (§4.1.2)."""

import dataclasses
from collections.abc import Collection, Iterable

import numpy as np

from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking.ranker import Ranker
from gbsr_tf.ranking.top_k import Ranked

STANDARD_CUTOFFS = (10, 20)
SELECTION_METRIC = "ndcg@20"
# Past this many users with a target, a seeded sample of them is scored. No benchmark has as many.
MAX_SCORED_USERS = 20_000

Metrics = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How one system's lists fared.

    Attributes:
        scores: `recall@k` and `ndcg@k`, each [the scored users].
        coverage: The share of all items that are in someone's first 20.
    """

    scores: dict[str, np.ndarray]
    coverage: float

    def means(self, among: np.ndarray | slice = slice(None)) -> Metrics:
        """Returns nothing for no users."""
        chosen = {name: each[among] for name, each in self.scores.items()}
        return {name: float(each.mean()) for name, each in chosen.items() if len(each)}


def sampled_users(targets: Matrix, most: int = MAX_SCORED_USERS) -> np.ndarray:
    """Returns the users who have a target or, of more than `most`, always the same sample."""
    users = np.flatnonzero(row_counts(targets))
    return np.sort(np.random.default_rng(0).permutation(users)[:most])


def ideal_gains(targets: np.ndarray, k: int) -> np.ndarray:
    """Returns the DCG of min(k, that many) hits, for each number of `targets`."""
    return np.cumsum(1 / np.log2(np.arange(k) + 2))[np.minimum(targets, k) - 1]


def evaluate(
    ranker: Ranker,
    stage: Stage,
    cutoffs: Collection[int] = STANDARD_CUTOFFS,
    most: int = MAX_SCORED_USERS,
) -> Outcome:
    users = sampled_users(stage.targets, most)
    lists = ranker.top(ranker.everyone[users], stage.known[users], max(cutoffs))
    if stage.ages is not None:
        # The last items have a number only because a later event names them, so none is a hit.
        lists = (each.select(each.items < stage.graph.shape[1]) for each in lists)
    return score_lists(lists, stage.targets[users], cutoffs)


def score_lists(lists: Iterable[Ranked], targets: Matrix, cutoffs: Collection[int]) -> Outcome:
    """Recall divides by a user's number of `targets`, [users, items]. No list scores 0."""
    wanted, hits, is_shown = (
        row_counts(targets),
        [np.empty((2, 0), int)],
        np.zeros(targets.shape[1]),
    )
    for ranked in lists:
        if len(ranked.users):
            is_hit = targets[ranked.users, ranked.items] > 0
            hits.append(np.stack([ranked.users[is_hit], ranked.ranks[is_hit]]))
            is_shown[ranked.items[ranked.ranks < 20]] = 1
    users, ranks = np.concatenate(hits, axis=1)
    scores = {}
    for k in sorted(cutoffs):
        ndcg = 1 / np.log2(ranks + 2) / ideal_gains(wanted[users], k)
        for name, gains in (("recall", 1 / wanted[users]), ("ndcg", ndcg)):
            scores[f"{name}@{k}"] = np.bincount(users, gains * (ranks < k), len(wanted))
    return Outcome(scores, float(is_shown.mean()))
