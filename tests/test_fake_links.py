import hashlib
import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import entry_rows, pair_matrix, row_counts, select_entries
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.links.fake_links import auc, plant
from gbsr_tf.links.link_keys import entry_keys
from gbsr_tf.links.network import Network
from gbsr_tf.links.pollution import with_fake_links
from gbsr_tf.runs.formats import LATER_SETTINGS
from gbsr_tf.settings.planting import FAKE_KINDS, PlantingOptions

quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def graph(entries, users):
    return pair_matrix(*np.array(list(entries), int).reshape(-1, 2).T, (users, users))


def entries_of(matrix):
    return list(zip(entry_rows(matrix).tolist(), matrix.indices.tolist(), strict=True))


def links_of(entries):
    return {frozenset(entry) for entry in entries if entry[0] != entry[1]}


def dataset_of(social, **fields):
    users = social.shape[0]
    pairs = pair_matrix(np.arange(users), np.arange(users) % 3, (users, 3))
    ids = {"user_ids": [f"u{user}" for user in range(users)], "item_ids": ["x", "y", "z"]}
    return Dataset(name="", train=pairs, test=pairs, social=social, **ids | fields)


def plant_fake_links(social, share, seed, kind="rewired", returned=1):
    options = PlantingOptions(fake_links=share, fake_kind=kind, fake_returned=returned)
    dataset, keys = with_fake_links(dataset_of(social), options, seed)
    return dataset.social, np.isin(entry_keys(dataset.social), keys)


def skewed_graph(users=2000):
    rng = np.random.default_rng(0)
    activity = 1 / (np.arange(users) + 20)
    first, second = rng.choice(users, (2, 5 * users), p=activity / activity.sum())
    entries = [(a, b) for a, b in zip(first, second, strict=True) if a != b]
    return graph(entries + [(b, a) for a, b in entries], users)


@quick
@given(
    entries=st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=40),
    share=st.sampled_from([0.01, 0.5, 1, 2, 10]),
    seed=st.integers(0, 99),
)
def test_any_graph_gains_the_links_asked_for_or_is_refused(entries, share, seed):
    real = links_of(entries)
    linked_users = set().union(*real)
    free = links_of(itertools.combinations(linked_users, 2)) - real
    wanted = max(1, round(share * len(real)))
    if wanted > len(free):
        with pytest.raises(UserError, match="too dense" if real else "needs a social graph"):
            plant_fake_links(graph(entries, 12), share, seed)
        return

    planted, is_fake = plant_fake_links(graph(entries, 12), share, seed)
    stored = entries_of(planted)
    fake = set(itertools.compress(stored, is_fake))
    assert stored == sorted(set(stored))
    assert set(stored) - fake == entries
    assert fake == {(b, a) for a, b in fake}
    assert len(fake) == 2 * wanted
    assert links_of(fake) <= free
    assert (planted.data == 1).all()


@pytest.mark.parametrize("users", [22, 23])
def test_the_last_free_pair_can_be_filled(users):
    ring = graph([(user, (user + 1) % users) for user in range(users)], users)
    planted, _ = plant_fake_links(ring, (users - 3) / 2, 0)
    assert len(links_of(entries_of(planted))) == users * (users - 1) // 2


@pytest.mark.parametrize("share", [0.5, 2])
def test_each_user_gains_in_proportion_to_degree(share):
    social = skewed_graph()
    planted, is_fake = plant_fake_links(social, share, 1)
    gained, due = row_counts(select_entries(planted, is_fake)), share * row_counts(social)
    assert np.mean(abs(gained - due) < 1) > 0.9  # Hubs run short of strangers; others make it up.
    assert gained[:20].sum() == pytest.approx(due[:20].sum(), rel=0.05)


def test_the_followers_of_an_account_that_knows_everyone_take_its_share():
    users = 60_000  # Enough for a pair's key to overflow int32.
    star = graph([(user, users - 1) for user in range(users - 1)], users)
    planted, is_fake = plant_fake_links(star, 1, 0)
    assert is_fake.sum() == 2 * star.nnz
    assert (select_entries(planted, ~is_fake) != star).nnz == 0


def test_the_seed_decides_the_links():
    social = skewed_graph(200)
    first, again, other = (entries_of(plant_fake_links(social, 0.5, seed)[0]) for seed in (1, 1, 2))
    assert first == again != other


def test_a_share_of_zero_plants_nothing():
    planted, is_fake = plant_fake_links(graph([(0, 1), (2, 2)], 3), 0, 0)
    assert entries_of(planted) == [(0, 1), (2, 2)]
    assert not is_fake.any()


@quick
@given(
    entries=st.sets(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=8, max_size=40),
    returned=st.sampled_from([0, 1]),
    seed=st.integers(0, 99),
)
def test_all_kinds_at_once_add_only_new_links_and_keep_the_old(entries, returned, seed):
    given = Network(dataset_of(graph(entries, 20)).train, graph(entries, 20))
    assume(len(given.keys) and given.unlinked_pairs >= 10)
    planted = plant(given, dict.fromkeys(FAKE_KINDS, 2), np.random.default_rng(seed), returned)
    follows = [tuple(link) for links in planted.links.values() for link in links.T.tolist()]
    assert len(links_of(follows) - links_of(entries)) == len(follows)
    if returned or not given.is_directed:
        follows += [(b, a) for a, b in follows]
    stored = entries_of(planted.network.social)
    assert stored == sorted(entries | set(follows))
    assert set(itertools.compress(stored, planted.is_fake())) == set(follows)
    assert (planted.network.pairs[:20] != given.pairs).nnz == 0


@pytest.mark.parametrize("kind", ["bots", "bots_popular", "hijacked"])
def test_sprees_have_their_sizes_and_their_targets(kind):
    social = skewed_graph()
    given = Network(dataset_of(social).train, social)
    followers, friends = plant(given, {kind: 3000}, np.random.default_rng(0)).links[kind]
    accounts, sizes = np.unique(followers, return_counts=True)
    assert sizes.sum() == 3000
    assert np.sort(sizes)[1] >= 10  # The last one is cut short.
    assert sizes.max() <= 200
    assert ((accounts >= 2000) == (kind != "hijacked")).all()
    assert (given.degree[friends].mean() > 2 * given.degree.mean()) == (kind == "bots_popular")


def test_one_way_rewiring_goes_from_those_who_follow_to_those_who_are_followed():
    social = graph([(fan, 50 + (fan + step) % 50) for fan in range(50) for step in (0, 1)], 100)
    planted, is_fake = plant_fake_links(social, 1, 0, returned=0)
    assert is_fake.sum() == 100
    assert all(fan < 50 <= star for fan, star in entries_of(planted))


def test_bots_get_ids_of_their_own_and_no_pairs_and_leave_the_test_users_last():
    social = skewed_graph(200)
    social.resize((202, 202))
    ids = ["planted-bot-1", *map(str, range(201))]
    given = dataset_of(
        social, user_ids=ids, test_only_users=2, link_times=np.arange(social.nnz) + 5
    )
    dataset, keys = with_fake_links(given, PlantingOptions(fake_links=0.2, fake_kind="bots"), 0)
    bots = np.arange(200, len(dataset.user_ids) - 2)
    assert len(set(dataset.user_ids)) == 202 + len(bots) > 202
    assert dataset.user_ids[:200] + dataset.user_ids[-2:] == ids
    for before, after in (given.train, dataset.train), (given.test, dataset.test):
        np.testing.assert_array_equal(np.delete(after.toarray(), bots, 0), before.toarray())
        assert after[bots].nnz == 0
    is_fake = np.isin(entry_keys(dataset.social), keys)
    assert is_fake.sum() == 2 * dataset.social[bots].nnz
    np.testing.assert_array_equal(dataset.link_times[~is_fake], given.link_times)


@pytest.mark.parametrize(
    ("directed", "expected"), [(False, "cf1816f41eb5"), (True, "9fbf0a0da36a")]
)
def test_a_seed_plants_the_links_that_runs_of_format_1_were_trained_on(directed, expected):
    social = skewed_graph(200)
    if directed:
        social = select_entries(social, np.arange(social.nnz) % 3 > 0)
    planted, _ = plant_fake_links(social, 2, 7, returned=LATER_SETTINGS[1]["fake_returned"])
    # The hashes are those of release 9f23c2d.
    assert hashlib.sha256(str(entries_of(planted)).encode()).hexdigest()[:12] == expected


def test_auc_by_hand():
    # 0.9 beats both fakes; 0.5 beats one and ties one; 0.1 beats none.
    confidence = np.array([0.9, 0.5, 0.5, 0.2, 0.1])
    assert auc(confidence, np.array([False, False, True, True, False])) == pytest.approx(3.5 / 6)


@quick
@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=12)] * 2)
def test_auc_equals_a_count_over_every_pair(real, fake):
    wins = [(a > b) + (a == b) / 2 for a in real for b in fake]
    is_fake = np.arange(len(real + fake)) >= len(real)
    assert auc(np.array(real + fake), is_fake) == pytest.approx(np.mean(wins))


@pytest.mark.parametrize("is_fake", [True, False])
def test_auc_needs_both_kinds(is_fake):
    with pytest.raises(ValueError, match="both real and fake"):
        auc(np.ones(3), np.full(3, is_fake))
