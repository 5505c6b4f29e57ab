"""Nights of `--publish`: what is refused, what is kept, and what an interruption leaves."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import contents, interrupt_at_step, own_files

import gbsr_tf
from gbsr_tf.runs.versions import PublishedFolder
from gbsr_tf.training import pipeline

CLICKS = [(f"u{u}", f"i{u % 4}{(u + n) % 9}") for u in range(40) for n in range(6)]
FOLLOWS = [(f"u{u}", f"u{(u + 4) % 40}") for u in range(40)]
QUICK = "--epochs=0", "--denoiser=none", "--spectral_weight=0", "--publish=live"


@pytest.fixture
def night(gbsr):
    def run(n, *flags, clicks=CLICKS, follows=FOLLOWS, status=0):
        return gbsr(
            *own_files([*clicks, (f"new{n}", "i00")], follows), *QUICK, *flags, status=status
        )

    return run


def current():
    """Returns the number of the night that is being served."""
    (name,) = {user for user in gbsr_tf.Run("live").recommend(k=1).user if user.startswith("new")}
    return int(name[3:])


def versions():
    return sorted(path.name for path in Path("live/versions").iterdir())


def test_nights_switch_keep_the_last_and_delete_only_their_own(night):
    night(1, "--keep=2")
    shutil.copytree("live/versions/1", "live/versions/0")
    for name in ("notes.txt", "versions/notes.txt", "versions/1/serving/notes.txt"):
        Path("live", name).write_text("mine")
    copy = contents("live/versions/0")
    for n in (2, 3, 4, 4):
        night(n, "--keep=2")
        assert current() == n
    assert versions() == ["0", "1", "3", "4", "notes.txt"]
    assert contents("live/versions/0") == copy
    assert [*contents("live/versions/1").values()] == [b"mine"]
    assert Path("live/notes.txt").exists()
    assert not Path("runs").exists()
    assert not any(contents("live/.training").values())


def test_rolling_back_passes_over_damage_and_never_returns_to_what_was_undone(night, gbsr):
    for n in (1, 2, 3):
        night(n)
    gbsr("rollback", "--run_dir=live")
    assert current() == 2
    night(4)
    for damaged in (2, 4):
        Path(f"live/versions/{damaged}/serving/arrays.npz").write_bytes(b"half")
    assert "gbsr rollback" in gbsr("recommend", "--run_dir=live", status=2).err
    gbsr("rollback", "--run_dir=live")
    assert "no sound earlier" in gbsr("rollback", "--run_dir=live", status=2).err
    assert current() == 1
    assert "not a folder that" in gbsr("rollback", "--run_dir=typo", status=2).err


@pytest.mark.parametrize(
    ("flags", "data", "cause"),
    [
        (["--fake_links=0.2"], {}, "planted links"),
        ([], {"clicks": CLICKS[:120]}, "from 241 interactions to 121"),
        ([], {"follows": FOLLOWS[:20]}, "from 80 links to 40"),
        (["--backbone=popularity"], {}, "below that of friends' most used"),
    ],
)
def test_an_unfit_run_is_refused_until_it_is_forced(night, flags, data, cause):
    night(1)
    before = contents("live/versions"), Path("live/published.json").read_bytes()
    assert cause in night(2, *flags, **data, status=2).err
    assert (contents("live/versions"), Path("live/published.json").read_bytes()) == before
    assert cause in night(2, *flags, "--force", **data).err
    assert current() == 2


def test_with_no_test_pairs_validation_guards():
    rng = np.random.default_rng(0)
    clicks = np.stack([rng.integers(600, size=9000), rng.zipf(1.3, 9000) % 500], axis=1)
    follows, asked = rng.integers(600, size=(50, 2)), {"test_fraction": 0, "publish": "live"}
    asked |= {"epochs": 0, "denoiser": "none", "spectral_weight": 0, "neighbour_weight": 0}
    good = gbsr_tf.train(clicks, follows, **asked)
    with pytest.raises(gbsr_tf.NotPublishedError, match="validation ndcg@20"):
        gbsr_tf.train(clicks, follows, **asked, popularity_weight=0)
    assert gbsr_tf.Run("live").path == good.path == Path("live/versions/1")
    assert "publish" not in json.dumps(good.metrics["config"])


def test_a_night_that_ends_at_any_step_leaves_one_whole_version_and_no_pile(night):
    def files():
        return len([path for path in Path("live").rglob("*") if path.name != ".gbsr.lock"])

    night(0, "--keep=1")
    tidy = files()
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            interrupt_at_step(step, patch)
            try:
                night(2 * step + 1, "--keep=1", status=130)
            except AssertionError:  # It had fewer steps.
                break
        assert current() in (2 * step, 2 * step + 1)
        night(2 * step + 2, "--keep=1")
        assert (current(), files()) == (2 * step + 2, tidy)
    assert step > 15


def test_a_second_publisher_waits_its_turn_but_a_rollback_does_not(night, gbsr):
    night(1)
    night(2)
    with PublishedFolder(Path("live")).night():
        assert "Another process" in night(3, status=2).err
        gbsr("rollback", "--run_dir=live")
    assert current() == 1


def test_wrong_folders_and_flags_are_refused_before_training(night, gbsr, monkeypatch):
    gbsr("--backbone=popularity", "--run_dir=r")
    monkeypatch.delattr(pipeline, "run")
    Path("live/versions").mkdir(parents=True)
    assert "not written by gbsr" in night(1, status=2).err
    assert "is a run folder" in night(1, "--publish=r", status=2).err
    assert "--run_dir must not be" in night(1, "--run_dir=live", status=2).err
    assert "--publish is missing" in gbsr("--keep=2", status=2).err
