import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking import top_k as ranking
from gbsr_tf.ranking.evaluation import evaluate
from gbsr_tf.ranking.top_k import Vectors, top_items


def one_user(item_scores, known, targets, cutoffs):
    shape = (1, len(item_scores))
    known, targets = (pair_matrix([0] * len(each), each, shape) for each in (known, targets))
    vectors = Vectors(np.ones((1, 1), "f4"), np.array(item_scores, "f4")[:, None])
    return evaluate(vectors, Stage(known, known, targets), cutoffs)


def test_one_hit_of_two_at_the_top():
    metrics = one_user([5, 4, 3, 2, 1], known=[], targets=[0, 4], cutoffs=[3])
    assert metrics == pytest.approx({"recall@3": 0.5, "ndcg@3": 0.6131}, abs=5e-5)


def test_known_items_take_no_rank_and_the_ideal_list_is_cut_at_k():
    metrics = one_user([9, 4, 3, 2, 1], known=[0], targets=[2, 3, 4], cutoffs=[1, 2])
    expected = {"recall@1": 0, "ndcg@1": 0, "recall@2": 1 / 3, "ndcg@2": 0.6309 / 1.6309}
    assert metrics == pytest.approx(expected, abs=5e-5)


@given(
    st.integers(0, 2**31),
    st.sampled_from([1, 3, 40, 513, 1500]),
    st.sampled_from([1, 5, 20, 200]),
    st.sampled_from([0.0, 0.3, 0.99]),
    st.sampled_from([1, 30]),
)
def test_rankings_and_metrics_match_a_full_sort(seed, items, k, known_share, spread):
    rng, users = np.random.default_rng(seed), 9
    # Whole numbers make exact ties, and the first user ties everywhere.
    vectors = Vectors(
        *(rng.integers(-spread, spread + 1, (n, 3)).astype("f4") for n in (users, items))
    )
    vectors.users[0] = 0
    known = rng.random((users, items)) < known_share
    targets = (rng.random((users, items)) < 0.2) & ~known
    lists = [
        [i for i in np.argsort(-scores, kind="stable") if not seen[i]][:k]
        for scores, seen in zip(vectors.users @ vectors.items.T, known, strict=True)
    ]
    stage = Stage(None, Matrix(known, dtype="f4"), Matrix(targets, dtype="f4"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_BLOCK_SCORES", 4 * items)
        blocks = list(top_items(vectors, stage.known, np.arange(users), k))
        metrics = evaluate(vectors, stage, [k])

    found = [row for b in blocks for row in zip(b.users, b.ranks, b.items, strict=True)]
    assert found == [(u, r, i) for u, best in enumerate(lists) for r, i in enumerate(best)]
    recalls, ndcgs = [], []
    for best, wanted in zip(lists, targets, strict=True):
        if wanted.any():
            ideal = sum(1 / np.log2(r + 2) for r in range(min(k, wanted.sum())))
            recalls.append(wanted[best].sum() / wanted.sum())
            ndcgs.append(sum(wanted[i] / np.log2(r + 2) for r, i in enumerate(best)) / ideal)
    expected = {f"recall@{k}": np.mean(recalls), f"ndcg@{k}": np.mean(ndcgs)} if recalls else {}
    assert metrics == pytest.approx(expected)


def test_memory_is_bounded_by_a_block_with_100_000_users_and_items():
    n, rng = 100_000, np.random.default_rng(0)
    vectors = Vectors(*rng.normal(size=(2, n, 4)).astype("f4"))
    vectors.users[::2] = 0
    scored = np.arange(0, n, 33)
    stage = Stage(None, pair_matrix([], [], (n, n)), pair_matrix(scored, scored % 20, (n, n)))
    tracemalloc.start()
    metrics = evaluate(vectors, stage)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert metrics["recall@20"] == pytest.approx(0.5, abs=0.01)  # Ties go to the first items.
    assert peak < 100e6  # These users' scores alone would be 1.2 GB.
