"""Whole runs on the demo."""

import dataclasses
import os
import re
import statistics
from pathlib import Path

import numpy as np
import pytest
from support import metrics_of, named_pairs, numbers_of, run_process, write_pairs
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray

from gbsr_tf.data.demo import make_demo
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training import progress
from gbsr_tf.training.board import Board
from gbsr_tf.training.summary import summarise


def test_the_demo_beats_popularity_by_half(demo_run):
    metrics = metrics_of(demo_run.path)
    assert metrics["test"]["recall@20"] >= 1.5 * metrics["popularity"]["recall@20"] > 0
    assert metrics["stopped"] == "converged"
    assert set(metrics["config"]) == {field.name for field in dataclasses.fields(Config)}
    assert metrics["command"] == "python run.py --dataset=demo --preset=paper"
    assert str(demo_run.path.parent) not in (demo_run.path / "metrics.json").read_text()


def test_the_metrics_summarise_the_saved_confidence(demo_run):
    metrics, serving = RunFolder(demo_run.path).load_result()
    values = serving.confidence.tolist()
    found = [metrics["links"][f"{name}_confidence"] for name in ("least", "mean", "std")]
    assert found == pytest.approx([min(values), statistics.mean(values), statistics.pstdev(values)])


def test_results_go_to_stdout_and_tensorflow_is_silent(demo_run):
    metrics = metrics_of(demo_run.path)
    for label, key in (("lightgcn_s + gbsr", "test"), ("popularity", "popularity")):
        assert re.search(f"{re.escape(label)} .*{metrics[key]['recall@20']:.4f}", demo_run.out)
    assert demo_run.err.startswith("demo: 600 users")
    assert not re.search(r"WARNING|Warning|[IWE]0000|TensorFlow|\r", demo_run.err)


def test_the_saved_model_is_that_of_the_best_epoch(demo_run):
    best = metrics_of(demo_run.path)["best_epoch"]
    assert best < len(metrics_of(demo_run.path)["history"])
    assert "still improving" in run_process("--run_dir=cut", f"--epochs={best}").stdout
    assert numbers_of("cut")[3] == numbers_of(demo_run.path)[3]


def test_tensorboard_has_losses_metrics_confidence_and_hparams(demo_run):
    events = EventAccumulator(str(demo_run.path / "tensorboard"), {"tensors": 0}).Reload()
    history = metrics_of(demo_run.path)["history"]
    tags = {f"train/{term}": term for term in ("loss", "ranking", "l2", "hsic")}
    tags |= {f"validation/{name}": f"val_{name}" for name in ("recall@20", "ndcg@10")}
    for tag, key in tags.items():
        logged = {e.step: make_ndarray(e.tensor_proto).item() for e in events.Tensors(tag)}
        assert logged == pytest.approx({record["epoch"]: record[key] for record in history})
    assert events.SummaryMetadata("links/confidence").plugin_data.plugin_name == "histograms"
    buckets = make_ndarray(events.Tensors("links/confidence")[-1].tensor_proto)
    assert buckets[:, 2].sum() == make_demo().social.nnz
    (content,) = events.PluginTagToContent("hparams").values()
    assert parse_session_start_info_plugin_data(content).hparams["beta"].number_value == 2
    for group in ("test", "validation"):
        (result,) = events.Tensors(f"result/{group}/ndcg@20")
        expected = metrics_of(demo_run.path)[group]["ndcg@20"]
        assert make_ndarray(result.tensor_proto) == pytest.approx(expected)


def test_two_runs_of_one_name_are_two_trials_in_hparams():
    trials = set()
    for folder in ("a/run/tensorboard", "b/run/tensorboard"):
        Board(Path(folder), Config()).close()
        (content,) = EventAccumulator(folder).Reload().PluginTagToContent("hparams").values()
        trials.add(parse_session_start_info_plugin_data(content).group_name)
    assert len(trials) == 2


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_nothing_about_the_test_pairs_reaches_training(gbsr, preset):
    demo = make_demo()
    train, test = (named_pairs(m, demo.user_ids, demo.item_ids) for m in (demo.train, demo.test))
    write_pairs("train.csv", train)
    write_pairs("f.csv", named_pairs(demo.social, demo.user_ids, demo.user_ids), "user,friend")
    for name, pairs in {"a": test[::2], "b": [*test[1::2], ("a new user", "a new item")]}.items():
        files = (
            "--interactions=train.csv",
            "--social=f.csv",
            f"--test={write_pairs('t.csv', pairs)}",
        )
        gbsr(
            *files, f"--preset={preset}", "--learning_rate=0.05", "--epochs=4", f"--run_dir={name}"
        )
    (test_a, *training_a, _), (test_b, *training_b, _) = numbers_of("a"), numbers_of("b")
    assert test_a != test_b
    assert training_a == training_b
    assert metrics_of("a")["validation"] == metrics_of("b")["validation"]
    a, b = (RunFolder(Path(name)).load_checkpoint() for name in "ab")
    for group in ("weights", "optimizer", "best_weights"):
        np.testing.assert_equal(getattr(a, group), getattr(b, group))
    assert a.weights


def test_selecting_on_test_says_so_everywhere(gbsr):
    out, err = gbsr("--select_on=test", "--epochs=3", "--backbone=lightgcn", "--run_dir=r")
    metrics = metrics_of("r")
    assert "TEST set" in out
    assert "on the test set" in err
    assert metrics["test"]["ndcg@20"] == max(r["val_ndcg@20"] for r in metrics["history"])
    assert Serving.load(Path("r/serving")).links.size == 0
    assert "chosen on the test set" in gbsr("recommend", "--run_dir=r", "--users=u1").err


@pytest.mark.parametrize(
    ("settings", "row"),
    [
        ({}, "GBSR 0.0805 0.0592 0.1243 0.0724"),
        ({"beta": 0}, "GBSR without HSIC - - 0.1119 0.0644"),
        ({"backbone": "graphrec"}, "GraphRec + GBSR - - 0.1136 0.0662"),
        ({"backbone": "graphrec", "denoiser": "none"}, "GraphRec 0.0672 0.0485 0.1077 0.0607"),
    ],
)
def test_a_benchmarks_table_has_the_papers_row(demo_run, settings, row):
    config = resolve(dataset="yelp", **settings)
    table = summarise(config, metrics_of(demo_run.path) | {"config": vars(config)})
    assert f"paper's {row}\n" in re.sub(" +", " ", table)


def test_out_of_time_a_run_ends_as_usual(gbsr):
    assert "--max_minutes" in gbsr("--max_minutes=0.00001", "--denoiser=none", "--run_dir=r").out
    assert len(metrics_of("r")["history"]) == 1


def test_a_slow_epoch_tells_its_cost_early(monkeypatch):
    lines, clock = [], iter(range(0, 1000, 5))
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    monkeypatch.setattr(progress.log, "info", lines.append)
    shown = progress.Progress(120, "validation")
    shown.begin_epoch(1)
    for step in range(1, 6):
        shown.end_step(step, 0.5)
    assert lines == ["epoch 1: step 2/120, 5.00 s a step, 10:00 an epoch, 09:50 left"]


def test_without_a_compiler_auto_falls_back_in_one_line_and_compiled_fails():
    env = {"CXX": os.devnull + "-no-compiler"}
    fallen_back = run_process("--epochs=1", "--run_dir=r", env=env)
    (line,) = (line for line in fallen_back.stderr.splitlines() if "kernels" in line)
    assert "Using --kernels=tf" in line
    assert metrics_of("r")["kernels"] == "tf"
    refused = run_process("--kernels=compiled", env=env)
    assert refused.returncode == 2
    assert "no C++ compiler" in refused.stderr


def test_the_popularity_row_is_the_run_of_popularity_with_users_that_only_the_test_names(gbsr):
    write_pairs("c.csv", "a,z a,x b,z c,z c,y")
    write_pairs("t.csv", "b,y new1,z new2,z new3,z")
    gbsr(
        "--interactions=c.csv", "--test=t.csv", "--backbone=popularity", "--top_k=1", "--run_dir=r"
    )
    metrics = metrics_of("r")
    assert metrics["popularity"] == metrics["test"]
    assert metrics["popularity"]["recall@1"] == 0.75


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(0.01, 0.03, None), (-0.01, 0.03, "does NOT beat"), (-0.03, -0.01, "WORSE than")],
)
def test_a_run_that_does_not_beat_the_baselines_says_so(demo_run, low, high, words):
    metrics = metrics_of(demo_run.path)
    metrics["comparison"]["lead"] |= {"low": low, "high": high}
    text = summarise(Config(), metrics)
    assert f"{low:+.4f} to {high:+.4f}" in text
    assert "friends' most used" in text
    assert words in text if words else "This run" not in text
