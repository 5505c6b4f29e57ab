import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking.blending import Blend, Blender
from gbsr_tf.ranking.spectral import spectral_vectors
from gbsr_tf.ranking.top_k import Vectors
from gbsr_tf.settings.config import Config


def scores(vectors):
    return vectors.users @ vectors.items.T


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
    found = scores(spectral_vectors(Matrix(pairs, dtype="f4"), 256, 0))
    np.testing.assert_allclose(found, dense_spectral(pairs, 256), atol=5e-3)


def test_a_truncated_spectral_term_keeps_the_strongest_axes():
    rng = np.random.default_rng(0)
    pairs = rng.random((90, 60)) < np.kron(np.eye(3), np.ones((30, 20))) * 0.8 + 0.02
    found = scores(spectral_vectors(Matrix(pairs, dtype="f4"), 3, 0))
    np.testing.assert_allclose(found, dense_spectral(pairs, 3), atol=5e-3)


PAIRS = pair_matrix([0, 1, 1], [0, 0, 1], (2, 3))
LEARNED = Vectors(np.array([[3, 4], [0, 2]], "f4"), np.array([[1, 0], [0, 5], [0, 0]], "f4"))


def scorer(**settings):
    return Blender(Config(**settings), LEARNED, Stage(PAIRS, PAIRS, PAIRS))


def test_the_papers_score_is_the_plain_dot_product():
    assert scores(scorer().vectors(Blend(0, 0))).tolist() == [[3, 20, 0], [0, 10, 0]]


def test_the_recipes_score_is_the_sum_of_its_three_terms():
    expected = np.array([[0.6, 0.8, 0], [0, 1, 0]]) + 0.5 * np.log([3, 2, 1])
    expected += 4 * dense_spectral(PAIRS.toarray(), 2)
    np.testing.assert_allclose(
        scores(scorer(loss="softmax").vectors(Blend(4, 0.5))), expected, atol=1e-4
    )


def test_a_newcomers_parts_have_the_lengths_of_a_users():
    vectors = scorer(loss="softmax").vectors(Blend(4, 0.5))
    (newcomer,) = vectors.newcomer(np.array([0, 1]), np.array([0])).users
    assert newcomer[:2] == pytest.approx(np.array([1.3, 0.9]) / np.hypot(1.3, 0.9))
    assert (np.linalg.norm(newcomer[2:-1]), newcomer[-1]) == pytest.approx((2, 1))


@pytest.mark.parametrize(("target", "expected"), [(0, 8), (2, 0)])
def test_the_popularity_weight_is_chosen_on_the_stages_targets(target, expected):
    # User 0 likes the items in the order 2, 1, 0, and their popularity runs the other way.
    pairs = pair_matrix([1, 2, 3, 1], [0, 0, 0, 1], (4, 3))
    learned = Vectors(np.ones((4, 1), "f4"), np.array([[0], [5], [5.1]], "f4"))
    stage = Stage(pairs, pairs, pair_matrix([0], [target], (4, 3)))
    config = Config(popularity_weight=(0, 0.5, 1, 6, 8))
    blend, metrics = Blender(config, learned, stage).choose_blend()
    assert (blend.popularity, metrics["ndcg@20"]) == (expected, 1)
