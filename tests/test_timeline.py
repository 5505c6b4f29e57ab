"""The split by time, and that nothing later reaches an earlier stage."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import metrics_of, named_pairs, numbers_of

import gbsr_tf
from gbsr_tf.data import stages as staging
from gbsr_tf.data.stages import plan_stages
from gbsr_tf.links.pollution import with_fake_links
from gbsr_tf.settings.planting import PlantingOptions


def log_of(rows, *more):
    return pd.DataFrame(list(rows), columns=["user", "item", "timestamp", *more])


def pairs_of(data, matrix):
    return set(named_pairs(matrix, data.user_ids, data.item_ids))


@pytest.fixture
def _any_validation(monkeypatch):
    monkeypatch.setattr(staging, "MIN_VALIDATION_PAIRS", 1)


# Ten events: the last two are the test, and the one before them validation.
TEN = log_of(zip("aabbccadab", "xyxxyzzyxw", range(1, 11), strict=True))


@pytest.mark.usefixtures("_any_validation")
def test_a_pair_belongs_to_the_period_of_its_first_event():
    data = gbsr_tf.load(TEN)
    stages = plan_stages(data)
    assert pairs_of(data, stages.training.targets) == {("d", "y")}
    assert pairs_of(data, stages.test.targets) == {("b", "w")}  # a has had x before.
    assert [stage.graph.shape for stage in vars(stages).values()] == [(3, 3), (4, 3), (4, 4)]
    assert "Split by time: validation from 8, the test from 9." in data.notes

    def facts(stage):
        pairs = named_pairs(stage.graph, data.user_ids, data.item_ids)
        return dict(zip(pairs, zip(stage.counts, stage.ages, strict=True), strict=True))

    assert facts(stages.training)["a", "x"] == pytest.approx((1, 6 / 7))
    assert facts(stages.training)["b", "x"] == pytest.approx((2, 3 / 7))
    assert facts(stages.serving)["a", "x"] == pytest.approx((2, 1 / 10))


@given(st.integers(0, 2**31), st.sampled_from([4, 20, 1000]))
@settings(max_examples=15)
def test_every_target_is_later_than_all_that_its_stage_knows(seed, distinct_times):
    rng = np.random.default_rng(seed)
    log = log_of(rng.integers([200, 300, distinct_times], size=(2000, 3))).astype({"user": str})
    first = log.astype({"item": str}).groupby(["user", "item"]).timestamp.min()
    data = gbsr_tf.load(log)
    stages = plan_stages(data)
    for stage in (stages.training, stages.test):
        known, targets = (first[list(pairs_of(data, m))] for m in (stage.graph, stage.targets))
        assert known.max() < targets.min()
        assert len(known) + len(targets) == (first <= targets.max()).sum()
    assert stages.serving.graph.nnz == len(first)


@pytest.mark.parametrize(
    "log",
    [
        TEN.assign(timestamp=5),
        TEN.assign(user=[*"aabbccadaa"], item=[*"xyxxyzzyxy"]),
        log_of(zip("aab", "xyx", (1, 2, 3), strict=True)),
    ],
    ids=["all equal", "only repeats", "nothing to learn"],
)
def test_times_that_cannot_split_give_the_random_split_or_stop(log):
    data, random = gbsr_tf.load(log), gbsr_tf.load(log, split="random")
    assert data.digest() == random.digest()
    assert any("cannot make a split" in note for note in data.notes)
    with pytest.raises(gbsr_tf.UserError, match="cannot make a split"):
        gbsr_tf.load(log, split="time")


def test_the_random_split_is_that_of_the_same_data_without_times():
    untimed = TEN.drop(columns="timestamp")
    assert gbsr_tf.load(TEN, split="random").digest() == gbsr_tf.load(untimed).digest()
    with pytest.raises(gbsr_tf.UserError, match="--time_column"):
        gbsr_tf.load(untimed, split="time")


@pytest.mark.usefixtures("_any_validation")
def test_each_stage_sees_only_earlier_links_and_low_ratings():
    log = pd.concat([TEN.assign(rating=5), log_of([("c", "x", 2, 1), ("b", "y", 9, 1)], "rating")])
    links = pd.DataFrame({"user": [*"aab"], "friend": [*"bde"], "timestamp": [1, 8, 9]})
    data = gbsr_tf.load(log, links, min_rating=3)
    stages = vars(plan_stages(data)).values()
    assert [data.links_before(stage.cut).nnz for stage in stages] == [2, 4, 6]
    hidden = [pairs_of(data, stage.known - stage.full_graph()) for stage in stages]
    assert hidden == [{("c", "x")}, {("c", "x")}, {("c", "x"), ("b", "y")}]
    untimed = gbsr_tf.load(log, links.drop(columns="timestamp"), min_rating=3)
    assert any("links have no times" in note for note in untimed.notes)


@pytest.mark.usefixtures("_any_validation")
def test_with_a_test_file_validation_is_the_latest_of_the_rest():
    links = pd.DataFrame({"user": [*"aa"], "friend": [*"bc"], "timestamp": [10, 11]})
    data = gbsr_tf.load(TEN, links, test=[("a", "w"), ("c", "new")])
    stages = plan_stages(data)
    assert pairs_of(data, stages.training.targets) == {("b", "w")}
    assert stages.test.graph.nnz == stages.serving.graph.nnz == 8
    assert [data.links_before(stage.cut).nnz for stage in vars(stages).values()] == [0, 2, 4]


@pytest.mark.usefixtures("_any_validation")
def test_a_link_that_is_returned_later_counts_both_ways_from_the_first():
    links = pd.DataFrame({"user": [*"ab"], "friend": [*"ba"], "timestamp": [1, 10]})
    for directed, counts in ((False, [2, 2, 2]), (True, [1, 1, 2])):
        data = gbsr_tf.load(TEN, links, directed=directed)
        assert [data.links_before(s.cut).nnz for s in vars(plan_stages(data)).values()] == counts


def test_a_pair_that_was_rated_low_earlier_is_no_target():
    log = drifting_log()[0].drop_duplicates(["user", "item"]).assign(rating=5)
    low = log[log.timestamp > 1000][::5].assign(timestamp=0, rating=1)
    data = gbsr_tf.load(pd.concat([log, low]), min_rating=3)
    stages, rated_twice = plan_stages(data), set(zip(low.user, low.item, strict=True))
    for stage in (stages.training, stages.test):
        assert stage.targets.nnz > 100
        assert not pairs_of(data, stage.targets) & rated_twice
    assert rated_twice <= pairs_of(data, stages.serving.graph)


@pytest.mark.parametrize("size", [5, 150])
def test_a_validation_file_too_small_to_choose_on_gives_way_to_the_latest_period(size):
    log, valid = drifting_log()[0], [(f"u{n % 100}", f"new{n}") for n in range(size)]
    data, plain = gbsr_tf.load(log, valid=valid), gbsr_tf.load(log)
    expected = pairs_of(plain, plan_stages(plain).training.targets) if size < 100 else set(valid)
    assert pairs_of(data, plan_stages(data).training.targets) == expected


def test_ties_that_would_leave_little_to_learn_from_give_the_random_split():
    log = drifting_log()[0]
    backfilled = log.assign(timestamp=log.timestamp.clip(upper=100))
    assert gbsr_tf.load(backfilled).digest() == gbsr_tf.load(log, split="random").digest()


def test_an_item_that_only_the_future_names_is_never_a_hit():
    log = log_of((f"u{t % 11}", f"i{t // 10}", t) for t in range(100))
    metrics = gbsr_tf.train(log, epochs=0, run_dir="r", verbose=False).metrics
    assert metrics["comparison"]["users"] == 11
    assert metrics["test"]["recall@20"] == metrics["popularity"]["recall@20"] == 0


def test_the_data_held_out_for_tuning_draws_no_negative_from_the_future():
    log = drifting_log()[0]
    data = gbsr_tf.hold_out(gbsr_tf.load(log))
    assert {data.item_ids[item] for item in data.triples()[:, 2]} == set(log.item[:2160])


def drifting_log(seed=0, events=3000):
    """Users keep to their community's items, and to a window of those that moves with time."""
    rng, times = np.random.default_rng(seed), np.arange(events)
    users = rng.integers(120, size=events)
    items = (times * 40 // events + rng.integers(12, size=events)) * 4 + users % 4
    friends = [(f"u{a}", f"u{(a + 4 * n) % 120}", 900 * n) for a in range(120) for n in (1, 2, 3)]
    log = log_of((f"u{u}", f"i{i}", t) for u, i, t in zip(users, items, times, strict=True))
    return log, pd.DataFrame(friends, columns=["user", "friend", "timestamp"])


def with_other_events(log, start):
    """From `start` on: repeats of the earliest pairs, and users and items that sort first."""
    log, later = log.copy(), np.flatnonzero(log.timestamp >= start)
    log.loc[later[::3], ["user", "item"]] = log.loc[: len(later[::3]) - 1, ["user", "item"]].values
    log.loc[later[1::6], "item"] = [f"a{n % 7}" for n in later[1::6]]
    log.loc[later[2::6], "user"] = [f"a{n % 5}" for n in later[2::6]]
    return log


def test_later_events_change_nothing_earlier():
    log, links = drifting_log()
    logs = {"same": log, "test": with_other_events(log, 2400), "both": with_other_events(log, 2160)}
    for name, each in logs.items():
        gbsr_tf.train(each, links, dim=8, epochs=2, run_dir=name, verbose=False)
    same, test, both = map(metrics_of, logs)
    assert same["test"] != test["test"]
    assert numbers_of("same")[1:3] == numbers_of("test")[1:3]
    assert all(same[key] == test[key] for key in ("validation", "blend_by_activity"))
    assert same["validation"] != both["validation"]
    assert [r["loss"] for r in same["history"]] == [r["loss"] for r in both["history"]]

    # Here time is what matters, and the saved recommender knows the items of the last period.
    assert same["blend"]["trend"] + same["blend"]["recent_popularity"] > same["blend"]["popularity"]
    rules = {name: each["ndcg@20"] for name, each in same["comparison"]["baselines"].items()}
    assert same["test"]["ndcg@20"] > rules["recent popularity"] > 5 * rules["popularity"]
    newest = set(log.item) - set(log.item[:2400])
    assert len(newest & set(gbsr_tf.Run("same").recommend(items=[min(newest)]).item)) >= 3


@pytest.mark.parametrize("backbone", ["lightgcn_s", "graphrec", "diffnetpp", "ease"])
def test_the_papers_preset_trains_once_and_still_serves_later_ids(backbone):
    log, links = drifting_log(events=2000)
    log.loc[1990, "user"] = "late"
    settings = {
        "preset": "paper",
        "backbone": backbone,
        "dim": 4,
        "epochs": 1,
        "kernels": "compiled",
    }
    run = gbsr_tf.train(log, links.assign(timestamp=links.timestamp * 0.7), **settings, run_dir="r")
    assert np.isfinite(run.recommend(["late", "u1"]).score).sum() == 20
    assert json.loads(Path("r/metrics.json").read_text())["config"]["finish_share"] == 0


def test_planted_bots_join_a_split_by_time_and_change_no_pair():
    log, links = drifting_log()
    log.loc[[2300, 2900], "user"] = ["late", "later"]
    links.loc[len(links)] = "later", "u1", 2900
    data = gbsr_tf.load(log, links)
    polluted, _ = with_fake_links(data, PlantingOptions(fake_links=0.5, fake_kind="bots"), 0)
    assert len(polluted.user_ids) > len(data.user_ids)
    for before, after in zip(
        *(vars(plan_stages(d)).values() for d in (data, polluted)), strict=True
    ):
        assert pairs_of(data, before.graph) == pairs_of(polluted, after.graph)
        assert np.array_equal(before.ages, after.ages)
        real, mixed = (
            set(named_pairs(d.links_before(before.cut), d.user_ids, d.user_ids))
            for d in (data, polluted)
        )
        assert real == {link for link in mixed if "bot" not in "".join(link)} != mixed


def test_a_user_who_ends_with_every_item_does_not_stop_the_run():
    log = log_of(("a", f"i{n}", n) for n in range(10))
    run = gbsr_tf.train(log, dim=4, epochs=1, verbose=False)
    assert run.metrics["test"]
    assert run.recommend().empty


def test_links_that_all_come_after_the_cuts_still_count_when_serving():
    log, links = drifting_log()
    links["timestamp"] = 2990
    assert any("--social_time_column=none" in note for note in gbsr_tf.load(log, links).notes)
    run = gbsr_tf.train(log, links, epochs=0, verbose=False)
    for friend in ("u1", "u2"):
        assert set(run.recommend(friends=friend, k=3).item) <= set(log.item[log.user == friend])
    run = gbsr_tf.train(log, links, epochs=0, friend_weight=0, verbose=False)
    assert run.metrics["blend"]["friend"] == 0

    polluted, keys = with_fake_links(gbsr_tf.load(log, links), PlantingOptions(fake_links=0.5), 0)
    assert polluted.links_before(polluted.cuts.validation).nnz == 2 * len(keys)
