"""The score's terms against dense versions of their formulas, and the fit of their weights."""

import dataclasses

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import optimize

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking import blending, neighbours
from gbsr_tf.ranking.assembly import Blend, assemble, choose_blend
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.ranking.ranker import ACTIVITY_KNOTS
from gbsr_tf.ranking.terms import TERMS
from gbsr_tf.settings.config import Config

SOFTMAX = Config(loss="softmax")


def spectral_scores(pairs, rank):
    pairs = Matrix(pairs, dtype="f4")
    blend, nobody = Blend({"spectral": np.ones(5)}, rank), Matrix((0, 0), dtype="f4")
    ranker = assemble(SOFTMAX, blend, None, Stage(pairs, pairs, pairs), nobody)
    return ranker.scores(ranker.everyone)


def dense_spectral(pairs, rank):
    counts = pairs.sum(axis=0)
    c = np.sqrt(counts + 60)
    _, s, vt = np.linalg.svd(np.maximum(pairs.sum(axis=1), 1)[:, None] ** -0.25 * pairs / c)
    rank = min(rank, np.sum(s > 1e-6))
    strengths, v = s[:rank] ** 2, vt[:rank].T
    p = pairs @ (v / c[:, None]) * strengths / (strengths + 2 * strengths[-1])
    p /= np.maximum(np.linalg.norm(p, axis=1, keepdims=True), 1e-12)
    q = c[:, None] * v
    return p @ q.T / np.sqrt(np.average((q**2).sum(axis=1), weights=counts))


@given(st.integers(0, 2**31), st.integers(1, 9), st.integers(1, 9))
def test_the_spectral_term_matches_an_exact_svd_even_past_the_rank(seed, users, items):
    pairs = np.random.default_rng(seed).random((users, items)) < 0.4
    singular = np.linalg.svd(pairs, compute_uv=False)
    # Axes that are weak but not zero are beyond float32, and are dropped.
    assume(pairs.any() and singular[singular > 1e-6].min() > 0.07 * singular[0])
    found = spectral_scores(pairs, 256)
    np.testing.assert_allclose(found, dense_spectral(pairs, 256), atol=5e-3)


def test_a_truncated_spectral_term_keeps_the_strongest_axes():
    rng = np.random.default_rng(0)
    pairs = rng.random((90, 60)) < np.kron(np.eye(3), np.ones((30, 20))) * 0.8 + 0.02
    found = spectral_scores(pairs, 3)
    np.testing.assert_allclose(found, dense_spectral(pairs, 3), atol=5e-3)


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


class World:
    """Random data with users who have no items or no friends, and every term in dense float64."""

    def __init__(self, seed, users=9, items=12):
        rng = np.random.default_rng(seed)
        r = self.r = (rng.random((users, items)) < rng.random((users, 1)) * 0.8) * 1.0
        c = self.c = (rng.random((users, users)) < 0.4) * rng.uniform(0.1, 1, (users, users))
        r[0], c[1], r[2, 0] = 0, 0, 1
        np.fill_diagonal(c, 0)
        ages, counts = rng.random(r.shape) * 0.3, rng.integers(1, 5, r.shape)
        h, q = rng.normal(size=(users + items, 3)), rng.normal(size=(items, 3))
        self.vectors = Vectors(np.zeros((users, 3), "f4"), q.astype("f4"), h.astype("f4"))
        pairs = Matrix(r, dtype="f4")
        self.stage = Stage(pairs, pairs, pairs, counts=counts[r > 0], ages=ages[r > 0])

        recent, s, n = r * 2 ** (-ages / 0.05), np.maximum(c.sum(1), 1), np.maximum(r.sum(1), 1)
        votes = c / np.sqrt(np.outer(s, s * n))
        scaled = r / np.sqrt(np.maximum(r.sum(0), 1))
        near = scaled.T @ (scaled / np.sqrt(n)[:, None]) * (1 - np.eye(items))
        self.terms = {
            "taste": unit(r @ h[users:] + c @ h[:users]) @ unit(q).T,
            "spectral": spectral_scores(r, 256),  # Checked above.
            "neighbour": np.sqrt(r @ near / np.sqrt(n)[:, None]),
            "popularity": np.log1p(r.sum(0)),
            "friend": np.sqrt(votes @ r),
            "played_taste": unit(r * np.log2(1 + counts) @ h[users:]) @ unit(q).T,
            "recent_taste": unit(recent @ h[users:]) @ unit(q).T,
            "recent_popularity": np.log1p(recent.sum(0)),
            "trend": np.log1p((r * 2 ** (-ages / 0.01)).sum(0)),
            "recent_friend": np.sqrt(votes @ recent),
        }
        self.weights = {name: rng.random(len(ACTIVITY_KNOTS)) for name in self.terms}
        blend = Blend(self.weights, 256)
        self.ranker = assemble(SOFTMAX, blend, self.vectors, self.stage, Matrix(c, dtype="f4"))

    def weighted(self, name):
        places = np.log1p(self.r.sum(1)), np.log1p(ACTIVITY_KNOTS)
        return np.interp(*places, self.weights[name])[:, None] * self.terms[name]


seeds = given(st.integers(0, 2**31))


def test_every_term_has_its_flag():
    flags = {f"{name}_weight": 1 for name in TERMS}
    assert Config(**flags).weight_bounds().keys() == TERMS.keys() == World(0).terms.keys()


@seeds
@settings(max_examples=20)
def test_the_score_is_the_weighted_sum_of_its_terms(seed):
    world = World(seed)
    ranker, expected = world.ranker, sum(map(world.weighted, world.terms))
    np.testing.assert_allclose(ranker.scores(ranker.everyone), expected, atol=1e-4)
    only = np.array([1, 4, 7])
    np.testing.assert_allclose(ranker.scores(ranker.everyone, only), expected[:, only], atol=1e-4)


@seeds
@settings(max_examples=10)
def test_an_explanation_adds_up_and_names_the_friends_who_voted(seed):
    world, items = World(seed), np.array([5, 0, 3])
    for user in range(9):
        found = world.ranker.explain(world.ranker.everyone[[user]], items)
        expected = {name: world.weighted(name)[user, items] for name in world.terms}
        for name, shares in expected.items():
            np.testing.assert_allclose(found.terms[name], shares, atol=1e-4)
        personal = sum(v for n, v in expected.items() if "popularity" not in n and n != "trend")
        sources = sum([*found.items.values(), *found.friends.values()])
        np.testing.assert_allclose(sources, personal, atol=1e-4)
        assert set(found.friends) == set(np.flatnonzero(world.c[user]))
        assert set(found.items) == set(np.flatnonzero(world.r[user]))


def test_a_fresh_click_is_one_more_event_and_the_newest():
    world = World(3)
    user = int(world.r.sum(1).argmax())
    (old, *_), (new, *_) = np.flatnonzero(world.r[user]), np.flatnonzero(world.r[user] == 0)
    before = world.ranker.everyone[[user]].rows
    after = world.ranker.everyone.extended(user, np.array([new, old]), {1: 0.25}).rows
    assert after["items"].nnz == before["items"].nnz + 1
    assert after["recent"][0, old] == after["recent"][0, new] == 1 > before["recent"][0, old]
    counts = [2 ** rows["played"][0, old] - 1 for rows in (before, after)]
    assert (counts[1], after["played"][0, new]) == pytest.approx((counts[0] + 1, 1), rel=1e-5)
    assert after["friends"][0, 1] == 0.25


def test_an_item_keeps_its_nearest_neighbours_whatever_the_blocks(monkeypatch):
    pairs = Matrix(np.random.default_rng(0).random((40, 30)) < 0.3, dtype="f4")
    whole = neighbours.neighbour_tables(pairs, 0)["neighbours"].toarray()
    monkeypatch.setattr(neighbours, "NEIGHBOURS", 3)
    monkeypatch.setattr(neighbours, "_BLOCK_PRODUCTS", 500)
    kept = neighbours.neighbour_tables(pairs, 0)["neighbours"].toarray()
    assert np.array_equal(np.sort(kept)[:, -3:], np.sort(whole)[:, -3:])
    assert np.array_equal(kept, whole * (kept > 0))
    assert np.count_nonzero(kept) == 90


PAIRS = pair_matrix([0, 1, 1], [0, 0, 1], (2, 3))
LEARNED = Vectors(np.array([[3, 4], [0, 2]], "f4"), np.array([[1, 0], [0, 5], [0, 0]], "f4"))


def stored(config):
    blend = Blend(blending.prior_weights(config.weight_bounds()), 256)
    return assemble(config, blend, LEARNED, Stage(PAIRS, PAIRS, PAIRS), PAIRS[:, :2])


def test_the_papers_score_is_the_plain_dot_product():
    ranker = stored(Config())
    assert ranker.scores(ranker.everyone).tolist() == [[3, 20, 0], [0, 10, 0]]


def test_with_stored_vectors_a_newcomer_gets_means_and_a_fresh_click_its_share():
    ranker = stored(SOFTMAX)
    (newcomer,) = ranker.user_vectors(ranker.everyone.extended(None, np.array([0]), {0: 1, 1: 1}))
    assert newcomer == pytest.approx(np.array([1.3, 0.9]) / np.hypot(1.3, 0.9))
    ranker = stored(Config())
    clicked = ranker.everyone.extended(0, np.array([1, 0]), {})
    assert ranker.user_vectors(clicked).tolist() == [[3, 4 + 5 / 2]]


def test_the_slope_of_the_soft_ndcg_matches_finite_differences():
    world = World(1, 30, 40)
    targets = Matrix((np.random.default_rng(0).random((30, 40)) < 0.1) > world.r, dtype="f4")
    hits = blending._find_hits(*[world.ranker] * 2, np.arange(30), world.stage.known, targets)
    weights = np.stack(list(world.weights.values()), axis=1)
    expected = optimize.approx_fprime(
        weights.ravel(), lambda w: blending.smooth_ndcg(hits, w.reshape(weights.shape))[0], 2e-3
    )
    slope = blending.smooth_ndcg(hits, weights)[1].ravel()
    np.testing.assert_allclose(slope, expected, atol=0.02 * np.abs(expected).max())


def two_kinds_of_user(each, **flags):
    """Users with no items go on to take popular items, and busy ones those of their taste."""
    rng, users, items = np.random.default_rng(0), 2 * each, 300
    vectors = Vectors(*(unit(rng.normal(size=(n, 8))).astype("f4") for n in (users, items)))
    pairs = rng.random((users + 400, items)) < 0.6 / np.arange(1, items + 1) ** 0.4
    pairs[:each] = False
    popular = np.argsort(-pairs.sum(0))[rng.integers(5, size=each)]
    liked = np.where(pairs[each:users], -9, vectors.users[each:] @ vectors.items.T).argmax(1)
    targets = pair_matrix(range(users), [*popular, *liked], pairs.shape)
    stage = Stage(*[Matrix(pairs, dtype="f4")] * 2, targets)
    config = dataclasses.replace(SOFTMAX, **flags)
    return choose_blend(config, vectors, stage, Matrix((0, 0), dtype="f4"))


def test_each_kind_of_user_gets_its_own_weights():
    blend, metrics = two_kinds_of_user(300, popularity_weight=(0, 10))
    weights = blend.weights["popularity"]
    assert weights[0] > 2
    assert weights[-1] < 0.03
    assert metrics["ndcg@20"] > 1.3 * two_kinds_of_user(300, popularity_weight=0.15)[1]["ndcg@20"]


def test_one_value_fixes_a_weight_and_a_list_bounds_it():
    weights = two_kinds_of_user(100, popularity_weight=(0.1, 0.2, 0.7), spectral_weight=0.3)[
        0
    ].weights
    assert weights["popularity"][[0, -1]].tolist() == [0.7, 0.1]
    assert set(weights["spectral"]) == {0.3}


def test_the_fewer_the_targets_the_nearer_the_weights_stay_to_the_prior():
    fitted = [two_kinds_of_user(n, popularity_weight=(0, 30))[0] for n in (0, 1, 10, 100)]
    for_newcomers = [blend.weights["popularity"][0] for blend in fitted]
    assert for_newcomers[0] == TERMS["popularity"].prior[0]
    assert for_newcomers == sorted(set(for_newcomers))
