"""Recall and NDCG under full ranking (§4.1.2)."""

from collections.abc import Collection

import numpy as np

from gbsr_tf.data.dataset import row_counts
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking import Vectors, top_items

STANDARD_CUTOFFS = (10, 20)
SELECTION_METRIC = "ndcg@20"


def evaluate(
    vectors: Vectors, stage: Stage, cutoffs: Collection[int] = STANDARD_CUTOFFS
) -> dict[str, float]:
    """Returns `recall@k` and `ndcg@k`, averaged over the users who have a target, if any has.

    Recall divides by the number of a user's targets; the ideal DCG has min(k, that number) hits.
    """
    wanted = row_counts(stage.targets)
    users = np.flatnonzero(wanted)
    if not len(users):
        return {}
    hits = []
    for ranked in top_items(vectors.padded(stage.known.shape), stage.known, users, max(cutoffs)):
        if len(ranked.users):
            is_hit = stage.targets[ranked.users, ranked.items] > 0
            hits.append(np.stack([ranked.ranks[is_hit], wanted[ranked.users[is_hit]]]))
    ranks, counts = np.concatenate(hits, axis=1)
    discounts = 1 / np.log2(np.arange(max(cutoffs)) + 2)
    metrics = {}
    for k in sorted(cutoffs):
        ideal = np.cumsum(discounts)[np.minimum(counts, k) - 1]
        metrics[f"recall@{k}"] = float(np.sum((ranks < k) / counts) / len(users))
        metrics[f"ndcg@{k}"] = float(np.sum((ranks < k) * discounts[ranks] / ideal) / len(users))
    return metrics
