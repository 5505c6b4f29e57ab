"""The recorder, in a git repository of its own whose run.py only writes metrics."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import pytest

from benchmarks import cells, experiments, records
from gbsr_tf.common.errors import UserError
from gbsr_tf.training import provenance

# An epoch takes ten minutes, one of them on a core. A folder keeps the score of its first start.
RUN_PY = """
import json, pathlib, sys
given = dict(flag[2:].split("=") for flag in sys.argv[1:])
folder = pathlib.Path(given["run_dir"])
folder.mkdir(exist_ok=True)
with (folder / "starts").open("a") as file:
    file.write("SCORE ")
if pathlib.Path("die").exists():
    sys.exit(1)
epochs = min(int(given["epochs"]), -(-int(given["max_minutes"]) // 10))
epoch = {"steps": 7, "seconds": 600, "cpu_seconds": 60, "val_recall@20": 0.2, "val_ndcg@20": 0.1}
score = float((folder / "starts").read_text().split()[0])
(folder / "metrics.json").write_text(json.dumps({
    "config": {}, "test": {"recall@20": score, "ndcg@20": score}, "history": [epoch] * epochs,
    "stopped": "converged" if epochs == int(given["epochs"]) else "max_minutes",
}))
"""
RUNS = {
    "yelp_default_0": ["--epochs=2", "--max_minutes=3"],
    "slow_0": ["--epochs=50", "--max_minutes=3"],
}


def commit(score):
    Path("run.py").write_text(RUN_PY.replace("SCORE", str(score)))
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Change"]):
        subprocess.run(["git", *command], check=True)


@pytest.fixture(autouse=True)
def _checkout(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "CHECKOUT", tmp_path)
    monkeypatch.setattr(experiments, "LISTS", {"all": lambda: RUNS})
    monkeypatch.setenv("GBSR_RESULTS", "benchmarks/results.jsonl")
    Path("benchmarks").mkdir()
    records.results_file().touch()
    commit(0.25)


def test_changed_code_is_run_afresh_and_a_killed_run_resumes():
    Path("die").touch()
    with pytest.raises(SystemExit, match="Failed: yelp_default_0, slow_0"):
        experiments.main(["all"])
    Path("die").unlink()
    experiments.main(["yelp*"])
    assert len(list(experiments.FOLDERS.glob("yelp*"))) == 1
    commit(0.5)
    for arguments, score in ((["yelp*"], 0.25), (["--redo", "yelp*"], 0.5)):
        experiments.main(arguments)
        assert records.load()["yelp_default_0"]["test"]["ndcg@20"] == score
    assert records.results_file().read_text().count("\n") == 1
    assert records.load(records.curves_file())["yelp_default_0"]["val_ndcg@20"] == [0.1, 0.1]


def test_only_cpu_time_cuts_a_run_short():
    experiments.main(["all"])
    ends = {name: (run["stopped"], run["epochs"]) for name, run in records.load().items()}
    assert ends == {"yelp_default_0": ("converged", 2), "slow_0": ("max_minutes", 3)}
    assert cells.pair(cells.recorded("slow")) == "0.2500 / 0.2500 (cut short)"


@pytest.mark.parametrize("file", ["run.py", "benchmarks/new.py"])
def test_uncommitted_code_is_refused_but_uncommitted_results_are_not(file):
    first, second = (records.record(name, dict) for name in "ab")
    assert first["commit"] == second["commit"] == provenance.commit()
    assert not second["commit"].endswith("-dirty")
    Path(file).write_text("# Edited.")
    assert provenance.commit().endswith("-dirty")
    with pytest.raises(UserError, match=file):
        records.record("c", dict)
    assert list(records.load()) == ["a", "b"]


def test_code_that_changes_during_a_run_is_refused():
    with pytest.raises(UserError, match="changed while a ran"):
        records.record("a", lambda: commit(0.5) or {})
    assert not records.load()


def test_recorders_at_once_lose_no_line_and_share_no_run():
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: records.store([{"name": str(n)}]), range(12)))
    assert len(records.load()) == 12
    experiments.FOLDERS.mkdir(parents=True)
    with filelock.FileLock(experiments.FOLDERS / ".slow_0.lock"):
        experiments.main(["all"])
    assert records.load().keys() & RUNS.keys() == {"yelp_default_0"}


def test_a_merge_takes_only_newer_lines():
    records.store([{"name": "a", "recorded": "2"}, {"name": "b"}])
    other = Path("other.jsonl")
    records.store([{"name": name, "recorded": "1"} for name in "abc"], other)
    experiments.main([f"--merge={other}"])
    times = {name: line["recorded"] for name, line in records.load().items()}
    assert times == {"a": "2", "b": "1", "c": "1"}
