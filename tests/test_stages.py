import dataclasses

import numpy as np
import pytest

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.demo import make_demo
from gbsr_tf.data.splits import split_per_user
from gbsr_tf.data.stages import plan_stages

DEMO = make_demo()


def same(a, b):
    return a.shape == b.shape and not (a != b).nnz


def test_validation_pairs_leave_the_graph_and_return_for_the_test():
    stages = plan_stages(DEMO, "validation", 0)
    assert stages.training.targets.nnz == pytest.approx(0.05 * DEMO.train.nnz, rel=0.1)
    assert same(stages.training.graph + stages.training.targets, DEMO.train)
    assert same(stages.training.known, stages.training.graph)
    for stage in (stages.test, stages.serving):
        assert same(stage.graph, DEMO.train)
        assert same(stage.known, DEMO.train)


def test_a_given_validation_file_is_hidden_from_rankings_but_never_in_the_graph():
    train, valid = split_per_user(DEMO.train, 0.1, np.random.default_rng(0))
    stages = plan_stages(dataclasses.replace(DEMO, train=train, valid=valid), "validation", 0)
    assert same(stages.training.targets, valid)
    assert all(same(stage.graph, train) for stage in vars(stages).values())
    assert same(stages.test.known, DEMO.train)


def test_our_own_test_split_joins_only_the_saved_recommender():
    stages = plan_stages(dataclasses.replace(DEMO, test_is_given=False), "validation", 0)
    assert same(stages.test.graph, DEMO.train)
    assert same(stages.serving.graph, DEMO.train + DEMO.test)
    assert same(stages.serving.known, DEMO.train + DEMO.test)


def test_selecting_on_test_trains_on_every_training_pair():
    training = plan_stages(DEMO, "test", 0).training
    assert same(training.graph, DEMO.train)
    assert same(training.targets, DEMO.test)
    with pytest.raises(UserError, match="needs test pairs"):
        plan_stages(dataclasses.replace(DEMO, test=DEMO.test > 1), "test", 0)


def test_too_few_validation_pairs_hold_none_out():
    few, _ = split_per_user(DEMO.train, 0.85, np.random.default_rng(0))
    training = plan_stages(dataclasses.replace(DEMO, train=few), "validation", 0).training
    assert same(training.graph, few)
    assert not training.targets.nnz


def test_a_validation_file_too_small_to_choose_on_gives_way_to_a_split(caplog):
    train, valid = split_per_user(DEMO.train, 0.005, np.random.default_rng(0))
    stages = plan_stages(dataclasses.replace(DEMO, train=train, valid=valid), "validation", 0)
    assert f"--valid has only {valid.nnz} pairs" in caplog.text
    assert stages.training.targets.nnz > 100
    assert same(stages.training.graph + stages.training.targets, train)
