import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.data.splits import split_per_user


@st.composite
def masks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    shape = draw(st.integers(1, 12)), draw(st.integers(1, 12))
    return rng.random(shape) < rng.random((shape[0], 1)) * 1.2


@given(masks(), st.integers(1, 200))
def test_an_epoch_has_each_pair_once_with_an_unseen_negative(mask, batch_size):
    expected = np.argwhere(mask & ~mask.all(axis=1, keepdims=True)).tolist()
    assume(expected)
    sampler = TripleSampler(Matrix(mask, dtype="f4"), batch_size, seed=0)
    stream = sampler.batches(first_epoch=3)
    for epoch in (3, 4):
        triples = np.vstack(list(itertools.islice(stream, sampler.steps_per_epoch))).T
        assert np.array_equal(triples, sampler.epoch(epoch))
        assert sorted(triples[:2].T.tolist()) == expected
        assert triples[2].min() >= 0
        assert not mask[triples[0], triples[2]].any()


@given(masks())
def test_leaving_out_the_negatives_keeps_the_order(mask):
    assume((mask & ~mask.all(axis=1, keepdims=True)).any())
    full, bare = (TripleSampler(Matrix(mask, dtype="f4"), 4, 0, n).epoch(2) for n in (True, False))
    assert np.array_equal(bare, full[[0, 1, 1]])


def test_negatives_are_uniform_over_the_unseen_items():
    users = np.repeat(np.arange(3000), 4)
    sampler = TripleSampler(pair_matrix(users, np.tile([0, 2, 3, 6], 3000), (3000, 8)), 64, 0)
    counts = np.bincount(sampler.epoch(1)[2], minlength=8)
    np.testing.assert_allclose(counts, [0, 3000, 0, 0, 3000, 3000, 0, 3000], rtol=0.06)
    assert not np.array_equal(sampler.epoch(1), sampler.epoch(2))


def test_nothing_to_learn_is_an_error():
    with pytest.raises(UserError, match="every item"):
        TripleSampler(Matrix(np.ones((2, 2), "f4")), 4, 0)


@given(masks(), st.sampled_from([0, 0.05, 0.2, 0.99]))
def test_a_split_partitions_each_users_pairs_and_leaves_them_one(mask, fraction):
    parts = split_per_user(Matrix(mask, dtype="f4"), fraction, np.random.default_rng(0))
    kept, held_out = (part.toarray() for part in parts)
    assert np.array_equal(kept + held_out, mask)
    assert np.array_equal(kept.any(axis=1), mask.any(axis=1))
    assert (np.abs(held_out.sum(axis=1) - fraction * mask.sum(axis=1)) < 1).all()
