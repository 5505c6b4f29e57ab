"""Recall and NDCG under full ranking (§4.1.2)."""

import itertools
from collections.abc import Collection

import numpy as np

from gbsr_tf.common.sparse import row_counts
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking.top_k import Vectors, top_items

STANDARD_CUTOFFS = (10, 20)
SELECTION_METRIC = "ndcg@20"
ACTIVITY_BOUNDS = (0, 5, 10, 20, 50, 100, np.inf)

Metrics = dict[str, float]


def evaluate(
    vectors: Vectors, stage: Stage, cutoffs: Collection[int] = STANDARD_CUTOFFS
) -> Metrics:
    """Returns `recall@k` and `ndcg@k`, averaged over the users who have a target, if any has."""
    return _means(_per_user(vectors, stage, cutoffs), row_counts(stage.targets) > 0)


def evaluate_by_activity(
    vectors: Vectors, stage: Stage, cutoffs: Collection[int]
) -> tuple[Metrics, list[Metrics]]:
    """Returns `evaluate`'s result, and the same for users with `from_items` items and more."""
    scores, is_scored = _per_user(vectors, stage, cutoffs), row_counts(stage.targets) > 0
    activity, groups = row_counts(stage.full_graph()), []
    for low, high in itertools.pairwise(ACTIVITY_BOUNDS):
        members = is_scored & (low <= activity) & (activity < high)
        groups.append({"from_items": low, "users": int(members.sum()), **_means(scores, members)})
    return _means(scores, is_scored), groups


def _means(scores: dict[str, np.ndarray], users: np.ndarray) -> Metrics:
    return {name: float(each[users].mean()) for name, each in scores.items() if users.any()}


def _per_user(vectors: Vectors, stage: Stage, cutoffs: Collection[int]) -> dict[str, np.ndarray]:
    """Recall divides by a user's number of targets; the ideal DCG has min(k, that number) hits."""
    wanted, longest = row_counts(stage.targets), max(cutoffs)
    vectors, hits = vectors.padded(stage.known.shape), [np.empty((2, 0), int)]
    for ranked in top_items(vectors, stage.known, np.flatnonzero(wanted), longest):
        if len(ranked.users):
            is_hit = stage.targets[ranked.users, ranked.items] > 0
            hits.append(np.stack([ranked.users[is_hit], ranked.ranks[is_hit]]))
    users, ranks = np.concatenate(hits, axis=1)
    discounts = 1 / np.log2(np.arange(longest) + 2)
    scores = {}
    for k in sorted(cutoffs):
        ideal = np.cumsum(discounts)[np.minimum(wanted[users], k) - 1]
        for name, gains in (("recall", 1 / wanted[users]), ("ndcg", discounts[ranks] / ideal)):
            scores[f"{name}@{k}"] = np.bincount(users, gains * (ranks < k), len(wanted))
    return scores
