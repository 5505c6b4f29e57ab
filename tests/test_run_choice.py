"""Which run is meant when no --run_dir is given."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import RELEASED, own_files

from gbsr_tf import Run


@pytest.fixture
def train(gbsr):
    """Makes runs/NAME in closed form. `recorded` stands in for what would be slow to train."""

    def run(name, *arguments, **recorded):
        gbsr("--backbone=ease", *arguments, f"--run_dir=runs/{name}")
        path = Path("runs", name, "metrics.json")
        metrics = json.loads(path.read_text())
        path.write_text(json.dumps(metrics | {"config": metrics["config"] | recorded}))

    return run


@pytest.fixture
def files():
    return own_files("a,x a,y b,x b,z", "a,b")


def chosen():
    return Run().path.name


def test_the_readmes_sequence_and_what_may_follow_it(train, files, gbsr):
    train("demo")
    assert chosen() == "demo"
    train("yelp", dataset="yelp")
    assert chosen() == "yelp"
    train("own", *files)
    assert chosen() == "own"

    train("demo_again", "--seed=1")
    train("popular", *files, "--backbone=popularity")
    train("planted", *files, fake_links=0.2)
    assert chosen() == "own"
    for command in ("recommend", "report"):
        err = gbsr(command).err
        assert "Using the run runs/own " in err
        assert err.count("Passed over") == 3

    train("later", *files, "--ease_l2=3")
    assert chosen() == "later"
    assert "Passed over" not in gbsr("recommend").err
    train("own", *files)
    assert chosen() == "own"


def test_a_copy_and_the_files_times_change_nothing(train, files, monkeypatch):
    for name in "bca":
        train(name, *files)
    shutil.copytree("runs", "copy/runs", copy_function=shutil.copy)
    monkeypatch.chdir("copy")
    for path in Path("runs/b").iterdir():
        os.utime(path, (2**32, 2**32))
    assert chosen() == "a"


def test_only_a_newer_unfinished_run_is_mentioned(train, files, gbsr):
    for name in ("older", "done", "newer"):
        train(name, *files)
    for name in ("older", "newer"):
        Path("runs", name, "metrics.json").unlink()
    err = gbsr("recommend").err
    assert "runs/newer is newer, but has not finished" in err
    assert "runs/done" in err
    assert "runs/older" not in err


def test_an_unclear_choice_stops_with_a_list(train, files, gbsr):
    train("own", *files)
    train("yelp", dataset="yelp")
    out, err = gbsr("recommend", status=2)
    assert not out
    assert "runs/own (c.csv, ease, " in err
    assert "runs/yelp (yelp, ease, " in err

    Path("runs/yelp/run.json").write_text("{")
    assert "runs/yelp cannot be compared" in gbsr("export", "--out=out", status=2).err


def test_runs_without_a_recorded_time(train, files, gbsr):
    shutil.copytree(RELEASED / "format_1" / "tuned", "runs/tuned")
    shutil.copytree(RELEASED / "format_1" / "paper_stopped", "runs/stopped")
    assert "runs/stopped is perhaps newer, but has not finished" in gbsr("recommend").err
    train("demo")
    assert chosen() == "tuned"
    shutil.copytree(RELEASED / "format_1" / "paper", "runs/paper")
    assert gbsr("recommend", status=2).err.count("no recorded time") == 2
    train("own", *files)
    assert chosen() == "own"
