"""`gbsr evaluate`: the exported split, and other tools' lists on it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import RELEASED, named_pairs, write_pairs
from test_timeline import drifting_log

import gbsr_tf
from gbsr_tf.ranking import evaluation

QUICK = {"epochs": 0, "denoiser": "none", "run_dir": "r", "verbose": False}
# Popularity ranks p, q, x, y. a's test items are x and y, b's is y, and c, who is new, has p.
TRAIN = "a,p b,p b,q d,p d,q d,x e,p e,q e,x e,y"
TEST = "a,x a,y b,y c,p"
SECOND, THIRD = 1 / np.log2(3), 1 / 2


@pytest.fixture
def run():
    train, test = write_pairs("train.csv", TRAIN), write_pairs("test.csv", TEST)
    return gbsr_tf.train(train, test=test, backbone="popularity", run_dir="r", verbose=False)


def scored(run, rows, header="user,item", **reading):
    return run.evaluate(write_pairs("lists.csv", rows, header), **reading)


def test_hand_worked_lists_and_their_paired_interval(run):
    result = scored(run, "a,y a,q a,x b,x b,y c,q")
    theirs = np.array([(1 + THIRD) / (1 + SECOND), SECOND, 0])
    ours = np.array([(SECOND + THIRD) / (1 + SECOND), SECOND, 1])
    assert result["test"]["ndcg@20"] == pytest.approx(theirs.mean())
    assert result["test"]["recall@10"] == pytest.approx(2 / 3)
    assert result["run"] == run.metrics["test"]
    lead, paired = result["comparison"]["lead"], stats.ttest_rel(ours, theirs)
    assert (lead["low"], lead["high"]) == pytest.approx(tuple(paired.confidence_interval()))
    assert result["coverage"]["lists.csv"] == 3 / 4
    assert [group["users"] for group in result["test_by_activity"]] == [1, 2]


@pytest.mark.parametrize(
    ("rows", "header", "reading"),
    [
        ("b,x c,p b,y", "user,item", {}),
        ("b,y,10 c,p,0 b,x,9", "user_id,item_id,rank", {}),
        ("b,y,-2 c,p,0 b,x,-1", "user,item,Score", {}),
        ("b,y,2,9 c,p,1,1 b,x,1,1", "user,item,rank,score", {}),
        ("b,y,1,1 c,p,1,1 b,x,2,9", "user,item,rank,score", {"score_column": "score"}),
        ("b,x,1 c,p,1 b,y,1", "user,item,score", {}),
        ("b,y,0.9 c,p,0.5 b,x,0.1", "user,item,distance", {"rank_column": "distance"}),
        ("b,x,1 c,p,5 b,y,9", "user,item,price", {"score_column": "none"}),
        ("0,b,x 1,c,p 2,b,y", ",user,item", {}),
        ("b,p b,x b,q b,y c,p", "user,item", {}),  # b has p and q.
        ("b,x b,x b,y b,x b,y c,p", "user,item", {}),
        ("b,unheard b,unheard b,y c,p stranger,p d,y", "user,item", {}),
    ],
)
def test_each_spelling_puts_bs_item_second_and_cs_first(run, rows, header, reading):
    result = scored(run, rows, header, **reading)
    assert result["test"]["ndcg@20"] == pytest.approx((0 + SECOND + 1) / 3)
    assert result["lead_where_listed"] == {"users": 2, "mean": 0, "low": 0, "high": 0}


def test_the_command_counts_all_that_it_sets_aside(run, gbsr):
    lists = write_pairs("lists.csv", "b,p b,unheard b,y b,y c,p stranger,p")
    printed = gbsr("evaluate", "--run_dir=r", f"--recommendations={lists}")
    for note in ("1 user unknown", "1 repeated row", "1 row dropped", "1 row with an item unknown"):
        assert note in printed.err
    assert "2 lists left with under 20" in printed.err
    assert "1 test user without a list" in printed.err
    assert f"{(SECOND + 1) / 3:.4f}" in printed.out.splitlines()[2]
    assert "does NOT beat lists.csv" in printed.out
    assert "Among the 2 users with a list" in printed.out


def test_frames_and_adjacency_lines_are_lists_too(run):
    Path("lists.txt").write_text("b x y\nc p\n")
    frame = pd.DataFrame({"user": [*"bbc"], "item": [*"yxp"], "score": [0.1, 0.2, 0.3]})
    for result in (run.evaluate(frame), run.evaluate("lists.txt", input_format="adjacency")):
        assert result["test"]["ndcg@20"] == pytest.approx((SECOND + 1) / 3)


@pytest.mark.parametrize(
    ("rows", "header", "reading", "message"),
    [
        ("b,y,2 b,x,1", "user,item,value", {}, "--rank_column=3"),
        ("b,y,high", "user,item,score", {}, "not a number"),
        ("b,y", "user,item", {"rank_column": "place"}, "no column 'place'"),
        ("b,y,1,1", "user,item,r,s", {"rank_column": "r", "score_column": "s"}, "not both"),
        ("0,y 1,x", "user,item", {}, "share no user"),
        ("a,0 b,1", "user,item", {}, "share no item"),
        ("d,y", "user,item", {}, "no list for any user of the test"),
        ("b,y", "user,item", {"min_rating": 3}, "Unknown setting"),
    ],
)
def test_doubtful_lists_are_refused(run, rows, header, reading, message):
    with pytest.raises(gbsr_tf.UserError, match=message):
        scored(run, rows, header, **reading)


def test_lists_with_no_hit_score_zero_and_say_what_may_be_wrong(run):
    for rows in ("a,q", "a,p"):
        result = scored(run, rows)
        assert not any(result["test"].values())
        assert any("No list holds any test pair" in note for note in result["notes"])


def test_the_runs_own_lists_count_only_if_it_never_learned_the_test(gbsr):
    log, links = drifting_log()
    run = gbsr_tf.train(log, links, **QUICK)
    Path("own.csv").write_text(gbsr("recommend", "--run_dir=r", "--k=20").out)
    refusal = gbsr("evaluate", "--run_dir=r", "--recommendations=own.csv", status=2).err
    assert "learned from the test pairs" in refusal

    given = QUICK | {"run_dir": "given", "test": log[2400:]}
    run = gbsr_tf.train(log[:2400], links.drop(columns="timestamp"), **given)
    result = run.evaluate(run.recommend(k=20).sample(frac=1, random_state=0))
    assert result["test"] == pytest.approx(run.metrics["test"])
    assert result["comparison"]["lead"]["high"] == pytest.approx(0)


@pytest.mark.parametrize("are_dates", [False, True])
def test_the_export_holds_exactly_what_came_before_the_cut(gbsr, are_dates):
    log, links = drifting_log()
    log = log.assign(plays=1 + log.timestamp % 3, rating=1 + 4 * (log.timestamp % 10 > 0))
    log.loc[log.item == "i8", "item"] = "=1+1"
    liked, low = log[log.rating > 1], log[(log.rating == 1) & (log.timestamp <= 2400)]
    expected = liked[:2160].assign(validation=(np.arange(2160) >= 1944).astype(int))

    def timed(frame):
        times = frame.timestamp + 12_345_678.25
        return frame.assign(
            timestamp=pd.to_datetime(times, unit="s", utc=True) if are_dates else times
        )

    gbsr_tf.train(timed(log), timed(links), min_rating=3, **QUICK)
    gbsr("evaluate", "--run_dir=r", "--export_split=s")
    train = pd.read_csv("s/train.csv", parse_dates=["timestamp"] if are_dates else None)
    assert "'=1+1" in set(train.item)
    train = train.replace("'=1+1", "=1+1").sort_values("timestamp")
    columns = ["user", "item", "timestamp", "plays", "validation"]
    assert train.values.tolist() == timed(expected)[columns].values.tolist()

    def pairs(frame):
        return set(frame.replace("'=1+1", "=1+1").iloc[:, :2].itertuples(index=False, name=None))

    early = pairs(links[links.timestamp < 2400])
    assert pairs(pd.read_csv("s/links.csv")) == early | {(b, a) for a, b in early}
    assert pairs(pd.read_csv("s/exclude.csv")) == pairs(low) - pairs(expected)
    targets = pairs(liked) - pairs(expected) - pairs(low)
    assert set(pd.read_csv("s/users.csv").user) == {user for user, _ in targets}
    oracle = gbsr_tf.Run("r").evaluate(pd.DataFrame(sorted(targets), columns=["user", "item"]))
    assert oracle["test"]["ndcg@20"] == pytest.approx(1)


def test_a_random_splits_export_has_no_test_pair_and_reproduces_popularity():
    log = drifting_log(events=8000)[0].replace("i8", "=1+1")
    run = gbsr_tf.train(log, split="random", preset="paper", backbone="popularity", run_dir="r")
    run.export_split("s")
    train, users = pd.read_csv("s/train.csv"), pd.read_csv("s/users.csv")
    data = gbsr_tf.load(log, split="random")
    exported = set(zip(train.user, train.item.str.lstrip("'"), strict=True))
    assert exported == set(named_pairs(data.train, data.user_ids, data.item_ids))
    assert train.validation.mean() == pytest.approx(0.05, abs=0.02)
    counts = train.groupby("item").user.nunique().rename("score").reset_index()
    counts = counts.sort_values("item", key=lambda ids: ids.str.lstrip("'"))
    result = run.evaluate(users.merge(counts, how="cross"))
    assert result["test"] == pytest.approx(run.metrics["test"])


def test_only_a_sample_of_many_users_is_exported_and_scored(monkeypatch):
    monkeypatch.setattr(evaluation.sampled_users, "__defaults__", (30,))
    monkeypatch.setattr(evaluation.evaluate, "__defaults__", (evaluation.STANDARD_CUTOFFS, 30))
    log = drifting_log()[0]
    run = gbsr_tf.train(log[:2400], test=log[2400:], **QUICK)
    run.export_split("s")
    sample = pd.read_csv("s/users.csv").user
    assert len(sample) == 30
    for lists in (run.recommend(k=20), run.recommend(sample, k=20)):
        result = run.evaluate(lists)
        assert result["test"] == pytest.approx(run.metrics["test"])
        assert result["comparison"]["users"] == 30 < result["comparison"]["of_users"]


def test_runs_without_a_split_say_why(run, gbsr):
    def refusal(folder):
        return gbsr("evaluate", f"--run_dir={folder}", "--export_split=s", status=2).err

    assert "format 1" in refusal(RELEASED / "format_1" / "tuned")
    settings = {"backbone": "popularity", "verbose": False}
    gbsr_tf.train("train.csv", test_fraction=0, run_dir="none", **settings)
    assert "no test pairs" in refusal("none")
    gbsr_tf.train("train.csv", test_fraction=0.5, run_dir="other", **settings)
    shutil.copy("other/split.npz", "r")
    assert "another result" in refusal("r")
    assert "--recommendations" in gbsr("evaluate", status=2).err
    assert not Path("s").exists()


def test_the_export_never_replaces_a_file_of_the_users(run):
    with pytest.raises(gbsr_tf.UserError, match="not written by gbsr"):
        run.export_split(".")
    assert len(Path("train.csv").read_text().split()) == 11
