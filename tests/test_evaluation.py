import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking import ranker as ranking
from gbsr_tf.ranking.assembly import plain_ranker
from gbsr_tf.ranking.evaluation import evaluate, sampled_users
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.ranking.verdict import Verdict, baselines


def metrics_of(vectors, stage, cutoffs=(10, 20)):
    return evaluate(plain_ranker(vectors, stage), stage, cutoffs).means()


def one_user(item_scores, known, targets, cutoffs):
    shape = (1, len(item_scores))
    known, targets = (pair_matrix([0] * len(each), each, shape) for each in (known, targets))
    vectors = Vectors(np.ones((1, 1), "f4"), np.array(item_scores, "f4")[:, None])
    return metrics_of(vectors, Stage(known, known, targets), cutoffs)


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
    st.booleans(),
)
def test_rankings_and_metrics_match_a_full_sort(seed, items, k, known_share, spread, has_one_order):
    rng, users = np.random.default_rng(seed), 9
    # Whole numbers make exact ties, and the first user ties everywhere.
    vectors = Vectors(
        *(rng.integers(-spread, spread + 1, (n, 3)).astype("f4") for n in (users, items))
    )
    vectors.users[0] = 0
    if has_one_order:
        vectors = Vectors(np.ones((users, 1), "f4"), vectors.items[:, :1])
    known = rng.random((users, items)) < known_share
    targets = (rng.random((users, items)) < 0.2) & ~known
    lists = [
        [i for i in np.argsort(-scores, kind="stable") if not seen[i]][:k]
        for scores, seen in zip(vectors.users @ vectors.items.T, known, strict=True)
    ]
    stage = Stage(*(Matrix(each, dtype="f4") for each in (known, known, targets)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_BLOCK_SCORES", 4 * items)
        ranker = plain_ranker(vectors, stage)
        blocks = list(ranker.top(ranker.everyone, stage.known, k))
        metrics = metrics_of(vectors, stage, [k])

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
    stage = Stage(*[pair_matrix([], [], (n, n))] * 2, pair_matrix(scored, scored % 20, (n, n)))
    tracemalloc.start()
    metrics = metrics_of(vectors, stage)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert metrics["recall@20"] == pytest.approx(0.5, abs=0.01)  # Ties go to the first items.
    assert peak < 100e6  # These users' scores alone would be 1.2 GB.


def test_past_a_size_a_fixed_sample_of_users_is_scored():
    targets = pair_matrix(range(0, 100, 2), [0] * 50, (100, 1))
    assert sampled_users(targets, 50).tolist() == list(range(0, 100, 2))
    sample = sampled_users(targets, 10)
    assert len(set(sample) & set(range(0, 100, 2))) == 10
    assert np.array_equal(sample, sampled_users(targets, 10))


# Item 0 is the most used, 1 the latest, and 2 that of user 4's two friends. User 5 has no friend.
PAIRS = pair_matrix([0, 1, 2, 3, 0, 1, 2], [0, 0, 0, 1, 2, 2, 3], (6, 4))
LINKS = pair_matrix([4, 4, 4], [0, 1, 3], (6, 6))


def test_the_baselines_rank_as_their_names_say():
    pairs = PAIRS - pair_matrix([0], [0], (6, 4)) + pair_matrix([5], [0], (6, 4))
    stage = Stage(pairs, pairs, pairs, ages=np.where(pairs.indices == 1, 0, 0.9))
    lists = {}
    for name, ranker in baselines(stage, LINKS).items():
        (ranked,) = ranker.top(ranker.everyone[[4]], pairs[[4]], 4)
        lists[name] = ranked.items.tolist()
    assert lists == {
        "popularity": [0, 2, 1, 3],
        "recent popularity": [1, 0, 2, 3],
        "friends' most used": [2, 0, 1, 3],
    }


def test_the_lead_has_a_paired_interval_and_no_group_is_empty():
    stage = Stage(PAIRS, PAIRS, pair_matrix([3, 4, 5], [3, 3, 0], (6, 4)))
    last_first = Vectors(np.ones((6, 1), "f4"), np.arange(4, dtype="f4")[:, None])
    facts = Verdict.of(plain_ranker(last_first, stage), stage, LINKS * 0, [20]).facts()
    ours, popular = 1 / np.log2([2, 2, 5]), 1 / np.log2([4, 5, 2])
    low, high = stats.ttest_rel(ours, popular).confidence_interval()
    expected = {"over": "popularity", "mean": np.mean(ours - popular), "low": low, "high": high}
    assert facts["comparison"]["lead"] == pytest.approx(expected)
    groups = [(g["from_items"], g["to_items"], g["users"]) for g in facts["test_by_activity"]]
    assert groups == [(0, 0, 2), (1, 4, 1)]
    assert facts["test_by_activity"][1]["lead"]["low"] is None
    assert facts["coverage"]["run"] == 1
