"""From files to recommendations, on the small inputs that break other recommenders."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import (
    RUN_PY,
    csv_rows,
    metrics_of,
    named_pairs,
    numbers_of,
    own_files,
    run_process,
    write_pairs,
)

from gbsr_tf.common.row_writer import spreadsheet_safe
from gbsr_tf.data.demo import make_demo
from gbsr_tf.runs.saved import Serving

DEMO = make_demo()
CLICKS = named_pairs(DEMO.train + DEMO.test, DEMO.user_ids, DEMO.item_ids)
FOLLOWS = named_pairs(DEMO.social, DEMO.user_ids, DEMO.user_ids)


def recommended(gbsr, *arguments):
    return [(row["user"], row["item"]) for row in csv_rows(gbsr("recommend", *arguments).out)]


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_a_user_with_every_item_trains_nothing_and_gets_nothing(gbsr, preset):
    files = own_files("a,x a,y b,x", "a,b")
    out, err = gbsr(*files, f"--preset={preset}", "--test_fraction=0", "--learning_rate=0.2")
    assert "every item" in err
    assert "too few pairs" in out
    assert recommended(gbsr) == [("b", "y")]


def test_a_short_list_is_not_padded(gbsr):
    gbsr(*own_files("a,x a,y b,z", "a,b"), "--backbone=popularity")
    assert gbsr("recommend", "--users=a", "--k=20").out == "user,rank,item,score\na,1,z,1\n"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_ids_without_any_edge_are_scored_and_finite(gbsr, preset, kernels):
    files = own_files("a,x a,y b,y b,z", "a,b")
    extra = write_pairs("v.csv", "a,w alone,x"), write_pairs("t.csv", "a,z b,new stranger,x")
    arguments = f"--valid={extra[0]}", f"--test={extra[1]}", f"--preset={preset}", "--epochs=3"
    err = gbsr(*files, *arguments, f"--kernels={kernels}", "--run_dir=r").err
    assert "no training pair" in err
    assert metrics_of("r")["test"]["recall@10"] == 1  # Every list holds all that is left.
    assert [record["steps"] for record in metrics_of("r")["history"]] == [1, 2, 3]
    rows = csv_rows(gbsr("recommend", "--run_dir=r").out)
    assert {row["user"] for row in rows} == {"a", "b", "alone", "stranger"}
    assert np.isfinite([float(row["score"]) for row in rows]).all()


def test_ids_come_back_as_written(gbsr):
    ids = ["007", "7", "NA", "null", "1e3", "张伟", "4000000000", 'Lee, "Al"', "=1+1", "@anna"]
    gbsr(*own_files([(name, name) for name in ids], "7,007"), "--backbone=popularity")
    done = run_process("recommend", "--output_format=jsonl", env={"PYTHONIOENCODING": "ascii"})
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(r["user"], r["item"]) for r in rows} == {(a, b) for a in ids for b in ids if a != b}
    table = csv_rows(run_process("recommend", env={"PYTHONIOENCODING": "ascii"}).stdout)
    for column in ("user", "item"):
        assert {row[column] for row in table} == set(ids) - {"=1+1"} | {"'=1+1"}
    chosen = recommended(gbsr, '--users=007, "Lee, ""Al"""', "--k=1")
    assert [user for user, _ in chosen] == ["007", 'Lee, "Al"']


def test_only_what_would_run_as_a_formula_is_marked():
    for text in ("=a", "+SUM(A1)", "-2+cmd|x", "@x!A1"):
        assert spreadsheet_safe(text) == "'" + text
    for text in ("@anna", "-12", "+49 30", "a=(b)", "f(x)"):
        assert spreadsheet_safe(text) == text


def test_low_ratings_are_not_trained_on_and_not_recommended(gbsr):
    write_pairs("r.csv", "a,x,5 a,y,1 b,y,1 b,z,4 c,z,5 c,y,4", "user,item,rating")
    gbsr("--interactions=r.csv", "--min_rating=4", "--backbone=popularity")
    assert gbsr("recommend").out.split()[1:] == ["a,1,z,2", "b,1,x,1", "c,1,x,1"]


def test_a_moved_run_needs_no_inputs_and_no_tensorflow_and_knows_every_pair(gbsr):
    friends = [("quiet", f"u{12 * n + 5}") for n in range(6)]
    gbsr(*own_files(CLICKS, FOLLOWS + friends), "--epochs=8", "--learning_rate=0.05", "--run_dir=r")
    before = gbsr("recommend", "--run_dir=r").out
    for path in ("c.csv", "f.csv", "r/checkpoint.npz", "r/links.npz"):
        Path(path).unlink()
    shutil.move("r", "moved")
    after = run_process("recommend", "--run_dir=moved", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert after.stdout == before
    assert "scipy.sparse" in after.stderr
    assert "tensorflow" not in after.stderr
    assert "pandas" not in after.stderr

    pairs = [(row["user"], row["item"]) for row in csv_rows(before)]
    assert len(pairs) == 601 * 10
    assert not set(pairs) & set(CLICKS)
    # Someone who is only in the follows file gets the items of their friends' community.
    assert sum(int(item[1:]) % 12 == 5 for user, item in pairs if user == "quiet") >= 7


def test_the_hash_seed_changes_nothing():
    files = own_files(CLICKS, FOLLOWS)
    for seed in "12":
        run_process(*files, "--epochs=2", f"--run_dir={seed}", env={"PYTHONHASHSEED": seed})
    assert numbers_of("1") == numbers_of("2")


def test_a_newcomer_is_the_mean_of_their_friends_plus_that_of_their_items(demo_run, gbsr):
    tables = Serving.load(demo_run.path / "serving").ranker.tables
    scores = tables["items"] @ (tables["users"][[3, 15]].mean(axis=0) + tables["items"][3])
    best = [i for i in np.argsort(-scores) if i != 3][:5]
    arguments = f"--run_dir={demo_run.path}", "--friends=u3,u15,u3", "--items=i3", "--k=5"
    rows = csv_rows(gbsr("recommend", *arguments).out)
    assert [row["item"] for row in rows] == [f"i{i}" for i in best]
    assert [float(row["score"]) for row in rows] == pytest.approx(scores[best], rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--users=u1,nobody", "Unknown user 'nobody'"),
        ("--friends=i1", "Unknown user 'i1'"),
        ("--friends=u1 --items=u2", "Unknown item 'u2'"),
        ("--users=u1,u3 --friends=u2", "one person"),
        ("--users=,", "at least one"),
        ("--users=", "--users is empty"),
        ("--k=0", "--k must be at least 1"),
        ("--run_dir=elsewhere", "not a run folder"),
    ],
)
def test_a_mistake_prints_no_row(demo_run, gbsr, arguments, cause):
    out, err = gbsr("recommend", f"--run_dir={demo_run.path}", *arguments.split(), status=2)
    assert cause in err
    assert not out


def test_with_no_run_the_cure_is_named(gbsr):
    assert "Train first" in gbsr("recommend", status=2).err


def test_a_reader_that_stops_early_is_no_error(demo_run):
    command = [*RUN_PY, "recommend", f"--run_dir={demo_run.path}", "--k=100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
