import itertools
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbsr_tf.common import row_overlap
from gbsr_tf.common.linalg import leading_components
from gbsr_tf.common.sparse import Matrix, entry_rows, pair_matrix, select_entries
from gbsr_tf.links import link_classifier, user_positions
from gbsr_tf.links.evidence import random_share, to_confidence, weigh_links
from gbsr_tf.links.fake_links import auc, plant_fake_links
from gbsr_tf.links.link_features import pair_features

quick = settings(derandomize=True, deadline=None, database=None, max_examples=25)
seeds = st.integers(0, 10_000)


def stored(mask):
    return pair_matrix(*np.nonzero(mask), mask.shape)


def random_friends(users, chance, rng):
    upper = np.triu(rng.random((users, users)) < chance, 1)
    return upper | upper.T


def random_positions(users, rng):
    positions = rng.standard_normal((users, 5), np.float32)
    return positions / np.linalg.norm(positions, axis=1, keepdims=True)


def clubs(users=300):
    """Ten clubs, each with its own items and with links only inside it."""
    rng, club = np.random.default_rng(0), np.arange(users) % 10
    same_club = club[:, None] == club
    train = same_club & (rng.random((users, users)) < 0.3)
    return stored(train), stored(same_club & random_friends(users, 0.25, rng))


def assert_valid(social, confidence):
    assert confidence.dtype == np.float32
    assert confidence.shape == (social.nnz,)
    assert ((confidence > 0) & (confidence <= 1)).all()
    dense = Matrix((confidence, social.indices, social.indptr), shape=social.shape).toarray()
    mutual = (dense > 0) & (dense.T > 0)
    np.testing.assert_array_equal(dense[mutual], dense.T[mutual])
    np.testing.assert_array_equal(dense.diagonal(), social.diagonal())


@quick
@given(seeds, st.integers(1, 5), st.integers(1, 30), st.integers(0, 40))
def test_overlap_equals_the_dense_product_for_any_block_size(seed, rows, entries, count):
    rng = np.random.default_rng(seed)
    mask = rng.random((12, 9)) < rng.random((12, 1))
    pairs, values = rng.integers(12, size=(2, count)), rng.random((9, 2), np.float32)
    with mock.patch.multiple(row_overlap, BLOCK_ROWS=rows, BLOCK_ENTRIES=entries):
        sums = row_overlap.sum_over_shared(stored(mask), pairs, values)
    np.testing.assert_allclose(sums, (mask[pairs[0]] & mask[pairs[1]]) @ values, atol=1e-5)


def test_leading_components_match_an_exact_svd():
    rng = np.random.default_rng(0)
    dense = rng.standard_normal((90, 70)) * np.where(np.arange(70) < 8, 1, 0.1)
    u, s, _ = np.linalg.svd(dense, full_matrices=False)
    found = leading_components(Matrix(dense.astype(np.float32)), user_positions.RANK, rng)
    np.testing.assert_allclose(abs(found[:, :8]), abs(u * s)[:, :8], atol=1e-2)


def test_tastes_agree_within_a_group_and_are_zero_without_items():
    train = stored(np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 0]]))
    tastes = user_positions.tastes(train, np.array([1, 1, 2, 0]), np.random.default_rng(0))
    side = np.array([1, 1, -1, 0])
    np.testing.assert_allclose(tastes @ tastes.T, np.outer(side, side), atol=1e-4)


def dense_features(train, friends, position, pair, set_aside):
    """The features of one pair in float64, from each user's own list of friends."""
    degree, popularity, item_count = friends.sum(1), train.sum(0), train.sum(1)
    ends = sorted(
        zip(pair, set_aside, strict=True), key=lambda end: (degree[end[0]], item_count[end[0]], end)
    )
    a, b = users = [user for user, _ in ends]
    kept = [set(np.flatnonzero(friends[user])) - {aside} for user, aside in ends]
    circles = [[user, *others] for user, others in zip(users, kept, strict=True)]
    common, shared = list(kept[0] & kept[1]), train[a] & train[b]
    position = position.astype(np.float64)
    means = [position[circle].mean(0) for circle in circles]
    directions = [mean / np.linalg.norm(mean) for mean in means]
    return [
        *(np.log(len(circle)) for circle in circles),
        *np.log1p(item_count[users]),
        *(np.log1p(degree[circle]).mean() for circle in circles),
        np.log1p(len(common)),
        np.log(1e-3 + (1 / degree[common]).sum()),
        (shared.sum() ** 2 / max(item_count[a] * item_count[b], 1)) ** 0.25,
        np.log(1e-3 + (1 / popularity[shared]).sum()),
        position[a] @ position[b],
        directions[0] @ directions[1],
        position[b] @ directions[0],
        position[a] @ directions[1],
    ]


@quick
@given(seeds)
def test_features_equal_a_dense_version(seed):
    rng = np.random.default_rng(seed)
    train, friends = rng.random((10, 6)) < 0.3, random_friends(10, 0.5, rng)
    position, ends = random_positions(10, rng), np.argwhere(friends)
    rewired = [(x, y) for x, y in itertools.permutations(ends, 2) if x[0] != y[0]]
    rewired = [(x, y) for x, y in rewired if not friends[x[0], y[0]]][::7]
    pairs, set_aside = np.array([(end, end[::-1]) for end in ends] + rewired).T
    found = pair_features(stored(train), stored(friends), [position], pairs, set_aside)
    expected = [
        dense_features(train, friends, position, *case)
        for case in zip(pairs.T, set_aside.T, strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@quick
@given(seeds)
def test_no_feature_shows_whether_the_pair_is_linked(seed):
    rng = np.random.default_rng(seed)
    train, position = stored(rng.random((12, 6)) < 0.4), random_positions(12, rng)
    others = np.pad(random_friends(10, 0.4, rng), (0, 2))
    others[0, 1] = others[1, 0] = False
    pair = np.array([[0], [1]])

    def features(set_aside):
        friends = others.copy()
        friends[pair, set_aside] = friends[set_aside, pair] = True
        return pair_features(train, stored(friends), [position], pair, set_aside)

    np.testing.assert_allclose(features(pair[::-1]), features(pair + 10), atol=1e-5)


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    network = link_classifier.Network(*map(rng.standard_normal, [(3, 4), 4, 4, 1]))
    features, labels = rng.standard_normal((20, 3)), rng.integers(2, size=20)

    def loss():
        z = network.log_odds(features)
        squares = (network.kernel**2).sum() + (network.output_kernel**2).sum()
        return np.mean(np.log1p(np.exp(z)) - labels * z) + 0.05 * squares

    gradients = link_classifier.loss_gradients(network, features, labels, 0.1)
    for weight, gradient in zip(network, gradients, strict=True):
        for index in np.ndindex(weight.shape):
            before = loss()
            weight[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-5)


def test_classifier_finds_the_density_ratio_of_samples_of_unequal_size():
    # N(105, 10²) over N(95, 10²) has the log ratio (x - 100) / 10.
    rng = np.random.default_rng(0)
    observed, random = (
        rng.normal(mean, 10, (count, 1)).astype(np.float32)
        for mean, count in [(105, 20_000), (95, 5000)]
    )
    network = link_classifier.fit(observed, random, rng)
    z = network.log_odds(np.array([[90], [100], [110]]))
    np.testing.assert_allclose(z, [-1, 0, 1], atol=0.15)


def test_random_share_by_hand():
    random = np.arange(10.0)
    assert random_share(np.r_[random, np.full(30, 99)], random) == pytest.approx(0.25)
    assert random_share(np.zeros(5), np.zeros(5)) == 1
    assert random_share(np.zeros(5), random) == 1


def test_confidence_by_hand():
    found = to_confidence(np.log([4, 1, 0.25]), 0.5)
    np.testing.assert_allclose(found, [1 - 0.5 / 4, 0.5, 0.01 * 0.2], rtol=1e-6)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_confidence_keeps_the_order_of_z_and_stays_positive(share):
    assert (np.diff(to_confidence(np.linspace(-30, 7, 200), share)) > 0).all()
    lowest, highest = to_confidence(np.array([-1e9, 1e9]), share)
    assert 0 < lowest < highest == 1


def test_planted_links_are_found_and_counted():
    train, social = clubs()
    planted, is_fake = plant_fake_links(social, 0.5, np.random.default_rng(0))
    evidence = weigh_links(train, planted, 0)
    assert_valid(planted, evidence.confidence)
    # A fake link inside a club is no different from a real one, so 1 is out of reach.
    assert auc(evidence.confidence, is_fake) > 0.93
    assert evidence.random_share == pytest.approx(1 / 3, abs=0.08)
    assert f"{evidence.random_share:.0%}" in evidence.note
    assert weigh_links(train, social, 0).random_share < 0.02


@pytest.mark.parametrize(("users", "chance"), [(2000, 0.001), (400, 0.03), (80, 0.4)])
def test_a_random_graph_looks_random(users, chance):
    # Anything that let a link show in its own features would make these look real.
    rng = np.random.default_rng(0)
    train, social = stored(rng.random((users, 50)) < 0.1), random_friends(users, chance, rng)
    assert weigh_links(train, stored(social), 0).random_share > 0.85


def test_only_the_links_and_the_seed_decide():
    train, social = clubs(200)
    one_way = entry_rows(social) > social.indices
    first, again, other = (weigh_links(train, social, seed).confidence for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    directed = weigh_links(train, select_entries(social, one_way), 1)
    np.testing.assert_array_equal(directed.confidence, first[one_way])


@settings(quick, max_examples=6)
@given(seeds, st.integers(1, 30), st.sampled_from([0, 0.1, 1]))
def test_directed_graphs_with_self_links_and_odd_tastes_are_fitted(seed, items, liked):
    rng = np.random.default_rng(seed)
    social = stored((rng.random((45, 45)) < 0.16) | np.diag(rng.random(45) < 0.5))
    evidence = weigh_links(stored(rng.random((45, items)) < liked), social, seed)
    assert_valid(social, evidence.confidence)
    assert 0 <= evidence.random_share <= 1


def clique_among_couples():
    mask = np.kron(np.eye(30), np.ones((2, 2)))
    mask[:40, :40] = 1
    return mask


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (np.zeros((3, 3)), "too few"),
        (np.eye(300), "too few"),
        (np.eye(200, k=1), "too few"),
        (np.ones((30, 30)), "too dense"),
        (np.pad(random_friends(40, 0.7, np.random.default_rng(0)), 100), "too dense"),
        (clique_among_couples(), "too dense"),
    ],
)
def test_a_graph_that_cannot_be_fitted_keeps_every_link(mask, reason):
    social = stored(mask)
    evidence = weigh_links(stored(np.eye(len(mask))), social, 0)
    assert evidence.random_share is None
    assert reason in evidence.note
    np.testing.assert_array_equal(evidence.confidence, np.ones(social.nnz, np.float32), strict=True)


def test_hubs_cost_memory_in_proportion_to_their_links():
    # A copy of the hub's row for each of its links would be 10¹⁰ entries.
    users = 100_000
    followers = np.arange(1, users)
    hub = np.zeros_like(followers)
    friends = pair_matrix(np.r_[hub, followers], np.r_[followers, hub], (users, users))
    pairs, position = np.array([hub, followers]), random_positions(users, np.random.default_rng(0))
    tracemalloc.start()
    try:
        features = pair_features(friends, friends, [position], pairs, pairs[::-1])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1000 * users
    np.testing.assert_allclose(features[:, 1], np.log(users - 1), rtol=1e-6)
