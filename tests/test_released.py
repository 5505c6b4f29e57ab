"""Run folders that released code stored give what they gave then: see released/README.md."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import RELEASED, contents, csv_rows, metrics_of, read_only

import gbsr_tf
from gbsr_tf.experiments.sweep import load_sweep
from gbsr_tf.runs.folder import RunFolder, resolve_for_run
from gbsr_tf.runs.formats import LATER_SETTINGS
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings import presets
from gbsr_tf.settings.config import Config

COMMANDS = json.loads((RELEASED / "commands.json").read_text())
FILES = {"interactions": "clicks.csv", "social": "follows.csv", "valid": "valid.csv"}
each_finished = pytest.mark.parametrize("name", ["tuned", "paper", "ease"])


@pytest.fixture(autouse=True)
def _copies(_in_a_scratch_folder):
    shutil.copytree(RELEASED / "format_1", ".", dirs_exist_ok=True)
    for name in FILES.values():
        shutil.copy(RELEASED / name, name)


@pytest.fixture
def _other_defaults(monkeypatch):
    read, changes = presets.read_flagfile, {"layers": 1, "init_std": 0.3, "spectral_weight": 3.0}
    monkeypatch.setattr(presets, "read_flagfile", lambda stem: read(stem) | changes)


def repeat(name):
    return *COMMANDS[name].split(), f"--run_dir={name}"


def assert_as_released(found, name, file):
    expected = pd.read_csv(RELEASED / "expected" / name / file)
    pd.testing.assert_frame_equal(pd.read_csv(found), expected, rtol=1e-5, atol=1e-6)


def assert_same_list(gbsr, name, file, *arguments):
    Path("list.csv").write_text(gbsr("recommend", f"--run_dir={name}", *arguments).out)
    assert_as_released("list.csv", name, file)


@each_finished
def test_a_finished_run_gives_the_same_outputs_without_being_written_to(gbsr, name):
    with read_only(name):
        assert_same_list(gbsr, name, "recommend.csv", "--k=3")
        gbsr("report", f"--run_dir={name}")
        if name != "ease":
            newcomer = "--friends=u1,u5", "--items=i1,i9", "--k=5"
            assert_same_list(gbsr, name, "newcomer.csv", *newcomer)
            gbsr("export", f"--run_dir={name}", "--out=out")
            for file in ("social.csv", "user_vectors.csv", "item_vectors.csv"):
                assert_as_released(f"out/{file}", name, file)
    recall = metrics_of(name)["test"]["recall@20"]
    assert f"{recall:.4f}" in Path("report/report.html").read_text("utf-8")


@each_finished
@pytest.mark.usefixtures("_other_defaults")
def test_its_command_still_prints_its_result_after_defaults_change(gbsr, name):
    before = contents(name)
    with read_only(name):
        out, err = gbsr(*repeat(name))
    assert "already finished" in err
    assert f"{metrics_of(name)['test']['recall@20']:.4f}" in out
    assert (
        "It differs in --seed (0 there, 1 now). " in gbsr(*repeat(name), "--seed=1", status=2).err
    )
    assert contents(name) == before


@pytest.mark.usefixtures("_other_defaults")
def test_so_does_python():
    run = gbsr_tf.train(**FILES, dim=4, spectral_rank=4, epochs=4, run_dir="tuned")
    assert run.metrics["history"] == metrics_of(RELEASED / "format_1" / "tuned")["history"]
    assert run.metrics["config"]["layers"] == 2


@pytest.mark.parametrize("name", ["paper", "tuned"])
@pytest.mark.usefixtures("_other_defaults")
def test_a_stopped_run_ends_as_the_unbroken_one_did(gbsr, name):
    stopped = f"{name}_stopped"
    assert "Resuming after epoch 2." in gbsr(*repeat(stopped)).err
    found, expected = metrics_of(stopped), metrics_of(name)
    losses = [[record["loss"] for record in each["history"]] for each in (found, expected)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert found["best_epoch"] == expected["best_epoch"]
    assert "already finished" in gbsr(*repeat(stopped)).err
    assert (
        found["data_hash"] == expected["data_hash"]
    )  # Its file has times, and its split is random.
    assert {term for term, weight in found["blend"].items() if weight} <= {
        "taste",
        *expected["blend"],
    }
    if name == "tuned":
        # Its weights are fitted today, where format 1 searched a grid, so only these must agree.
        learned = Serving.load(Path(stopped, "serving")).ranker.tables["items"]
        released = pd.read_csv(RELEASED / "expected" / name / "item_vectors.csv")
        assert learned == pytest.approx(released.iloc[:, 1:5].to_numpy(), abs=1e-4)
        return
    assert {key: found["test"][key] for key in expected["test"]} == pytest.approx(expected["test"])
    lists = gbsr_tf.Run(stopped).recommend(k=3)
    released = pd.read_csv(RELEASED / "expected" / name / "recommend.csv")
    pd.testing.assert_frame_equal(lists, released, rtol=1e-3, atol=1e-5)


def test_each_setting_that_came_later_has_its_line_in_the_migration():
    missing = Config().identity().keys() - RunFolder(Path("paper")).manifest()["settings"].keys()
    assert not missing, "Say in runs/formats.py what a run of format 1 had."


def test_one_line_gives_a_later_setting_its_old_value_everywhere(monkeypatch):
    """`momentum` plays a setting that format 1 lacked, and whose default is now another value."""
    monkeypatch.setitem(LATER_SETTINGS[1], "momentum", 0.25)
    for file, key in (("run.json", "settings"), ("metrics.json", "config")):
        stored = json.loads(Path("paper", file).read_text())
        del stored[key]["momentum"]
        Path("paper", file).write_text(json.dumps(stored))
    trials = [{"metrics": metrics_of("paper")}, {"error": "failed"}]
    Path("sweep.json").write_text(json.dumps({"format": 1, "trials": trials}))

    assert resolve_for_run(**FILES, preset="paper", run_dir="paper").momentum == 0.25
    assert gbsr_tf.Run("paper").metrics["config"]["momentum"] == 0.25
    assert load_sweep(Path())["trials"][0]["metrics"]["config"]["momentum"] == 0.25
    with pytest.raises(gbsr_tf.UserError, match=r"--momentum \(0.25 there, 0.9 now\)"):
        resolve_for_run(**FILES, preset="paper", run_dir="paper", momentum=0.9)


def test_planted_links_that_were_not_recorded_are_said_to_be_unknown(gbsr):
    metrics = metrics_of("tuned")
    metrics["config"]["fake_links"] = 0.5
    Path("tuned/metrics.json").write_text(json.dumps(metrics))
    assert "cannot be told" in gbsr("export", "--run_dir=tuned", "--out=out").err
    assert {row["planted"] for row in csv_rows(Path("out/social.csv").read_text())} == {"unknown"}
