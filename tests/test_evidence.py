import itertools
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier

from gbsr_tf.common import row_overlap
from gbsr_tf.common.linalg import leading_components
from gbsr_tf.common.sparse import Matrix, entry_rows, pair_matrix
from gbsr_tf.links import link_classifier, user_positions
from gbsr_tf.links.evidence import noise_shares, to_confidence, weigh_links
from gbsr_tf.links.fake_links import auc, plant
from gbsr_tf.links.link_features import LinkFeatures
from gbsr_tf.links.network import Network
from gbsr_tf.settings.planting import FAKE_KINDS

quick = settings(derandomize=True, deadline=None, database=None, max_examples=25)
seeds = st.integers(0, 10_000)


def stored(mask):
    return pair_matrix(*np.nonzero(mask), mask.shape)


def random_friends(users, chance, rng):
    upper = np.triu(rng.random((users, users)) < chance, 1)
    return upper | upper.T


def clubs(users=300):
    """Ten clubs, each with its own items and with links only inside it."""
    rng, club = np.random.default_rng(0), np.arange(users) % 10
    same_club = club[:, None] == club
    train = same_club & (rng.random((users, users)) < 0.3)
    return stored(train), stored(same_club & random_friends(users, 0.25, rng))


def polluted(train, social, shares, **options):
    network = Network(train, social)
    counts = {kind: round(share * len(network.keys)) for kind, share in shares.items()}
    return plant(network, counts, np.random.default_rng(0), **options)


def weigh(network, seed=0):
    return weigh_links(network.pairs, network.social, seed)


def features_of(network):
    rng = np.random.default_rng(0)
    space = user_positions.TasteSpace(network, rng)
    return LinkFeatures(network, space, rng), space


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
    found = leading_components(Matrix(dense.astype(np.float32)), 48, rng)
    np.testing.assert_allclose(abs(found[:, :8]), abs(u * s)[:, :8], atol=1e-2)


def test_tastes_agree_within_a_group_and_are_zero_without_items():
    train = stored(np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 0]]))
    network = Network(train, pair_matrix([0, 1], [2, 2], (4, 4)))
    tastes = user_positions.TasteSpace(network, np.random.default_rng(0)).tastes(train)
    side = np.array([1, 1, -1, 0])
    np.testing.assert_allclose(tastes @ tastes.T, np.outer(side, side), atol=1e-4)


def dense_features(train, follows, positions, link):
    """The features of one link in float64, from each user's own list of friends."""
    friends = follows | follows.T
    degree, popularity, items = friends.sum(1), train.sum(0), train.sum(1)

    def overlaps(a, b):
        common, shared = friends[a] & friends[b], train[a] & train[b]
        return [
            common.any(),
            np.log1p(common.sum()),
            np.log(1e-3 + (1 / degree[common]).sum()),
            (common.sum() ** 2 / degree[a] / degree[b]) ** 0.25,
            np.log(1e-3 + (1 / popularity[shared]).sum()),
            (shared.sum() ** 2 / max(items[a] * items[b], 1)) ** 0.25,
            positions[0][a] @ positions[0][b],
        ]

    def closeness(position, a, b):
        circles = [
            position[u] + position[friends[u]].sum(0) - position[v] for u, v in [(a, b), (b, a)]
        ]
        first, second = (circle / max(np.linalg.norm(circle), 1e-2) for circle in circles)
        return [
            position[a] @ position[b],
            first @ second,
            position[b] @ first,
            position[a] @ second,
        ]

    def size(user):
        links = degree[user]
        return [
            np.log1p(degree[friends[user]]).mean(),
            *(1 / links, items[user] > 0, np.log1p(links), np.log1p(items[user])),
            *(follows[user].sum() / links, follows[:, user].sum() / links),
        ]

    def circle_of(user):
        circle = np.flatnonzero(friends[user])
        twos = list(itertools.permutations(circle, 2))
        chance = sum((degree[a] - 1) * (degree[b] - 1) for a, b in twos) / degree.sum()
        found = [np.log((sum(friends[two] for two in twos) + 2) / (chance + 2))]
        for p in positions:
            found += [np.mean([p[a] @ p[b] for a, b in twos] or [0]), np.mean(p[circle] @ p[user])]
        return found

    def other_links(user, friend):
        others = [overlaps(user, b) for b in np.flatnonzero(friends[user]) if b != friend]
        return np.mean(others or [np.zeros(7)], axis=0)

    a, b = link
    return np.concatenate(
        [
            overlaps(a, b),
            *(closeness(position, a, b) for position in positions),
            *(size(a), size(b), [follows[a, b], follows[b, a]]),
            *(circle_of(a), circle_of(b), other_links(a, b), other_links(b, a)),
        ]
    )


@quick
@given(seeds)
def test_features_equal_a_dense_version(seed):
    rng = np.random.default_rng(seed)
    train, follows = (
        rng.random((10, 6)) < 0.3,
        (rng.random((10, 10)) < 0.3) & ~np.eye(10, dtype=bool),
    )
    network = Network(stored(train), stored(follows | np.eye(10, dtype=bool)))
    communities = rng.standard_normal((10, 5), np.float32)
    with mock.patch.object(user_positions, "communities", return_value=communities):
        features, space = features_of(network)
    positions = [each.astype(float) for each in (space.tastes(network.pairs), communities)]
    assert network.links.shape[1] == (follows | follows.T).sum() / 2
    expected = [dense_features(train, follows, positions, link) for link in network.links.T]
    np.testing.assert_allclose(features.table(np.arange(len(expected))), expected, atol=1e-3)


def test_classifier_finds_the_density_ratio_of_samples_of_unequal_size():
    # N(105, 10²) over N(95, 10²) has the log ratio (x - 100) / 10.
    rng = np.random.default_rng(0)
    observed, random = (
        rng.normal(mean, 10, (count, 1)).astype(np.float32)
        for mean, count in [(105, 20_000), (95, 5000)]
    )
    labels = np.repeat([0, 1], [len(random), len(observed)])
    classifier = link_classifier.LinkClassifier(np.r_[random, observed], labels, 600, rng)
    ratios = classifier.ratios(np.array([[90], [100], [110]], np.float32))
    np.testing.assert_allclose(np.log(ratios[:, 0]), [-1, 0, 1], atol=0.15)


def test_ctrl_c_is_not_swallowed_by_the_classifier():
    interrupt = mock.patch.object(MLPClassifier, "_backprop", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        weigh_links(*clubs(150), 0)


def test_noise_shares_by_hand():
    rising = np.arange(1.0, 101)
    first, second = np.c_[rising, 0 * rising], np.c_[0 * rising, rising]
    own = np.r_[first, first, second, np.zeros((700, 2))]
    np.testing.assert_allclose(noise_shares([own, first, second]), [0.2, 0.1])


def test_confidence_keeps_the_order_of_doubt_and_stays_positive():
    np.testing.assert_allclose(to_confidence(np.array([0, 0.2, 3])), [1, 0.8, 0.0025], rtol=1e-6)
    confidence = to_confidence(np.geomspace(1e-5, 1e9, 200))
    assert (np.diff(confidence) < 0).all()
    assert confidence[-1] > 0


@pytest.mark.parametrize("kind", FAKE_KINDS)
def test_planted_links_are_found_and_counted(kind):
    planted = polluted(*clubs(), {kind: 0.25})
    found = weigh(planted.network)
    assert_valid(planted.network.social, found.confidence)
    # A fake link inside a club is no different from a real one, so 1 is out of reach.
    assert auc(found.confidence, planted.is_fake()) > 0.92
    assert found.random_share == pytest.approx(0.2, abs=0.1)
    assert f"{found.random_share:.0%}" in found.note


def test_a_clean_graph_is_trusted():
    assert weigh_links(*clubs(), 0).random_share < 0.02


def test_bots_that_are_all_alike_and_make_a_third_of_the_links_are_not_taken_for_normal():
    planted = polluted(*clubs(), {"bots": 0.6}, sprees=np.array([60]))
    confidence, is_fake = weigh(planted.network).confidence, planted.is_fake()
    assert np.median(confidence[is_fake]) < 0.1 < 0.9 < np.median(confidence[~is_fake])


def test_a_follow_that_is_not_returned_counts_against_a_link():
    # Nothing but direction tells these links apart.
    rng = np.random.default_rng(0)
    mutual = random_friends(400, 0.02, rng)
    social = stored(mutual | (rng.random((400, 400)) < 0.004))
    confidence = weigh_links(stored(np.zeros((400, 1))), social, 0).confidence
    assert auc(confidence, ~mutual[entry_rows(social), social.indices]) > 0.95


@pytest.mark.parametrize("is_returned", [False, True])
def test_an_account_that_everyone_follows_changes_no_other_link(is_returned):
    train, social = clubs(200)
    network = polluted(train, social, {"rewired": 0.2}).network
    before = weigh(network)
    train, follows = (
        np.pad(train.toarray(), [(1, 0), (0, 0)]),
        np.pad(network.social.toarray(), (1, 0)),
    )
    follows[6:, 0], follows[0, 6:] = 1, is_returned
    social = stored(follows)
    after = weigh_links(stored(train), social, 0)
    is_hubs = np.minimum(entry_rows(social), social.indices) == 0
    np.testing.assert_array_equal(after.confidence[~is_hubs], before.confidence)
    np.testing.assert_allclose(after.confidence[is_hubs], 5 / 200, rtol=1e-5)


def test_a_random_graph_looks_random():
    # Anything that set planted links apart from the graph's own would make these look real.
    rng = np.random.default_rng(0)
    train, social = stored(rng.random((400, 50)) < 0.1), random_friends(400, 0.05, rng)
    assert weigh_links(train, stored(social), 0).random_share > 0.6


def test_the_seed_decides():
    train, social = clubs(200)
    first, again, other = (weigh_links(train, social, seed).confidence for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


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
    "mask",
    [
        clique_among_couples(),
        np.pad(np.ones((20, 20)), [(0, 21), (21, 0)]) + np.eye(41, k=1) * (np.arange(41) == 20),
        np.eye(300, k=1),
    ],
)
def test_graphs_with_little_room_for_noise_or_no_busy_user_are_fitted(mask):
    social = stored(mask)
    assert_valid(social, weigh_links(stored(np.eye(len(mask))), social, 0).confidence)


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (np.zeros((3, 3)), "too few"),
        (np.eye(300), "too few"),
        (np.eye(200, k=1), "too few"),
        (np.ones((30, 30)), "too dense"),
        (np.pad(random_friends(40, 0.7, np.random.default_rng(0)), 100), "too dense"),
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
    network = Network(friends, friends)
    tracemalloc.start()
    try:
        features_of(network)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3000 * users
