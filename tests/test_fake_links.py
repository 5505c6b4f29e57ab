import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import entry_rows, pair_matrix, row_counts, select_entries
from gbsr_tf.links.fake_links import auc, plant_fake_links

quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def graph(entries, users):
    return pair_matrix(*np.array(list(entries), int).reshape(-1, 2).T, (users, users))


def entries_of(matrix):
    return list(zip(entry_rows(matrix).tolist(), matrix.indices.tolist(), strict=True))


def links_of(entries):
    return {frozenset(entry) for entry in entries if entry[0] != entry[1]}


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
            plant_fake_links(graph(entries, 12), share, np.random.default_rng(seed))
        return

    planted, is_fake = plant_fake_links(graph(entries, 12), share, np.random.default_rng(seed))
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
    planted, _ = plant_fake_links(ring, (users - 3) / 2, np.random.default_rng(0))
    assert len(links_of(entries_of(planted))) == users * (users - 1) // 2


@pytest.mark.parametrize("share", [0.5, 2])
def test_each_user_gains_in_proportion_to_degree(share):
    social = skewed_graph()
    planted, is_fake = plant_fake_links(social, share, np.random.default_rng(1))
    gained, due = row_counts(select_entries(planted, is_fake)), share * row_counts(social)
    assert np.mean(abs(gained - due) < 1) > 0.9  # Hubs run short of strangers; others make it up.
    assert gained[:20].sum() == pytest.approx(due[:20].sum(), rel=0.05)


def test_the_followers_of_an_account_that_knows_everyone_take_its_share():
    users = 60_000  # Enough for a pair's key to overflow int32.
    star = graph([(user, users - 1) for user in range(users - 1)], users)
    planted, is_fake = plant_fake_links(star, 1, np.random.default_rng(0))
    assert is_fake.sum() == 2 * star.nnz
    assert (select_entries(planted, ~is_fake) != star).nnz == 0


def test_the_seed_decides_the_links():
    social = skewed_graph(200)
    first, again, other = (
        entries_of(plant_fake_links(social, 0.5, np.random.default_rng(seed))[0])
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_share_of_zero_plants_nothing():
    planted, is_fake = plant_fake_links(graph([(0, 1), (2, 2)], 3), 0, np.random.default_rng(0))
    assert entries_of(planted) == [(0, 1), (2, 2)]
    assert not is_fake.any()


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
