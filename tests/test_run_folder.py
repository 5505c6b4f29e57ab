"""Resuming, identity, locking and failure."""

import dataclasses
import errno
import itertools
import json
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import (
    RUN_PY,
    contents,
    interrupt_at_step,
    metrics_of,
    numbers_of,
    read_only,
    run_process,
    user_environment,
)

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.runs import folder as runs
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.saved import Serving


def epochs_saved(path="r"):
    return len(RunFolder(Path(path)).load_checkpoint().history)


def start_and_wait_for(epoch):
    process = subprocess.Popen(
        [*RUN_PY, "--run_dir=r"],
        env=user_environment(),
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while epochs_saved() < epoch:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


def test_a_run_survives_kill_ctrl_c_and_a_full_disk_with_the_same_numbers(demo_run, gbsr):
    process = start_and_wait_for(2)
    assert "Another process" in gbsr("--run_dir=r", status=2).err
    process.kill()
    process.communicate()
    assert "has not finished" in gbsr("recommend", "--run_dir=r", status=2).err

    process = start_and_wait_for(epochs_saved() + 2)
    process.send_signal(signal.SIGINT)
    message = process.communicate()[1]
    assert process.returncode == 130
    assert "Traceback" not in message

    saved = epochs_saved()
    limit = (resource.RLIMIT_FSIZE, (200_000, 200_000))  # Part of a checkpoint fits.
    full = run_process("--run_dir=r", preexec_fn=lambda: resource.setrlimit(*limit))
    assert full.returncode == 1
    assert "File too large: 'r/checkpoint.npz'" in full.stderr
    assert "Traceback" not in full.stderr

    assert f"Resuming after epoch {saved}." in run_process("--run_dir=r").stderr
    assert numbers_of("r") == numbers_of(demo_run.path)


def test_a_disk_that_fills_while_results_are_written_loses_nothing(demo_run, gbsr, monkeypatch):
    def full(*arguments, **arrays):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(demo_run.path, "r")
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", full)
        message = gbsr("--run_dir=r", "--top_k=5", status=1).err
    assert f"No space left on device: '{Path('r/serving/arrays.npz')}'" in message
    assert numbers_of("r") == numbers_of(demo_run.path)
    assert "recall@5" in gbsr("--run_dir=r", "--top_k=5").out
    assert metrics_of("r")["history"] == metrics_of(demo_run.path)["history"]


def test_a_model_that_is_newer_than_its_report_is_reported_again(gbsr, monkeypatch):
    def full(self, metrics, *_):
        raise OSError(errno.ENOSPC, "No space left on device")

    arguments = "--run_dir=r", "--denoiser=none"
    gbsr(*arguments, "--epochs=1")
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_result", full)
        gbsr(*arguments, "--epochs=2", status=1)
    assert "the stored run of 2 epochs" in gbsr(*arguments, "--epochs=1").out
    assert len(metrics_of("r")["history"]) == 2


def test_a_result_without_its_checkpoint_is_never_overwritten(demo_run, gbsr):
    Path(shutil.copytree(demo_run.path, "r"), "checkpoint.npz").unlink()
    assert "already finished" in gbsr("--run_dir=r").err
    assert "lost its checkpoint" in gbsr("--run_dir=r", "--top_k=3", status=2).err
    assert numbers_of("r") == numbers_of(demo_run.path)


def test_a_finished_run_prints_its_result_without_tensorflow(demo_run):
    done = run_process(f"--run_dir={demo_run.path}", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout == demo_run.out
    assert "scipy.sparse" in done.stderr
    assert "tensorflow" not in done.stderr


def test_more_epochs_continue_a_run_on_either_kernel_path(demo_run, gbsr):
    gbsr("--run_dir=r", "--epochs=1", "--kernels=tf")
    first = metrics_of("r")["history"]
    gbsr("--run_dir=r", "--epochs=2", "--kernels=compiled")
    gbsr("--run_dir=r", "--epochs=3", "--kernels=tf")
    history, unbroken = metrics_of("r")["history"], metrics_of(demo_run.path)["history"][:3]
    assert history[:1] == first
    assert [r["loss"] for r in history] == pytest.approx([r["loss"] for r in unbroken], rel=1e-3)


def test_each_epoch_trains_on_its_own_triples(gbsr, monkeypatch):
    """Keras may open spare iterators, or read ahead."""
    drawn, real_epoch, real_step = {}, TripleSampler.epoch, GBSR.train_step
    monkeypatch.setattr(TripleSampler, "epoch", lambda s, n: drawn.setdefault(n, real_epoch(s, n)))
    monkeypatch.setattr(
        GBSR, "train_step", lambda s, batch: real_step(s, batch) | {"last_negative": batch[-1, 2]}
    )
    gbsr("--run_dir=r", "--epochs=3", "--denoiser=none")
    seen = [record["last_negative"] for record in metrics_of("r")["history"]]
    assert seen == [drawn[n][2, -1] for n in (1, 2, 3)]


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(gbsr, monkeypatch):
    real_step = GBSR.train_step

    def overflow_in_epoch_3(self, batch):
        self.embeddings.assign(
            self.embeddings * tf.where(self.optimizer.iterations < 40, 1.0, 1e30)
        )
        return real_step(self, batch)

    monkeypatch.setattr(GBSR, "train_step", overflow_in_epoch_3)
    message = gbsr("--run_dir=r", status=2).err
    assert "diverged in epoch 3" in message
    checkpoint = RunFolder(Path("r")).load_checkpoint()
    assert len(checkpoint.history) == 2
    assert all(np.isfinite(weight).all() for weight in checkpoint.weights + checkpoint.optimizer)


def test_another_identity_is_refused_by_name(demo_run, gbsr):
    message = gbsr(f"--run_dir={demo_run.path}", "--beta=3", "--seed=1", status=2).err
    assert "--beta (2.0 there, 3.0 now), --seed (0 there, 1 now)" in message


def test_other_data_a_newer_format_and_changed_settings_are_refused(demo_run, gbsr):
    manifest = Path(shutil.copytree(demo_run.path, "r"), "run.json")
    stored = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(stored | {"settings": stored["settings"] | {"layers": 2}}))
    assert "run.json is missing or damaged" in gbsr("--run_dir=r", status=2).err
    manifest.write_text(json.dumps(stored | {"data": "0" * 64}))
    assert "differs in the data" in gbsr("--run_dir=r", status=2).err
    manifest.write_text(json.dumps(stored | {"format": 99}))
    assert "newer gbsr-tf" in gbsr("recommend", "--run_dir=r", status=2).err


def test_a_folder_of_other_files_is_left_alone(gbsr):
    Path("metrics.json").write_text("mine")
    assert "other files" in gbsr("--run_dir=.", status=2).err
    assert "is a file" in gbsr("--run_dir=metrics.json", status=2).err
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


@pytest.mark.parametrize("keep", [0, 0.5])
@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("run.json", "train"),
        ("metrics.json", "train"),
        ("checkpoint.npz", "--top_k=3"),
        ("serving/ids.json", "recommend"),
        ("serving/arrays.npz", "recommend"),
    ],
)
def test_a_damaged_file_is_named(demo_run, gbsr, file, command, keep):
    path = Path(shutil.copytree(demo_run.path, "r"), file)
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    assert f"{path} is missing or damaged" in gbsr(command, "--run_dir=r", status=2).err


def test_the_default_folder_follows_settings_and_code_but_not_limits(gbsr, monkeypatch):
    def folder(*arguments):
        return gbsr("--backbone=popularity", *arguments).out.split()[-1]

    first, other = folder(), folder("--split_seed=1")
    assert first != other
    assert other in gbsr("recommend", "--users=u1").err
    assert folder("--epochs=5", "--kernels=tf") == first
    assert first in gbsr("recommend", "--users=u1").err
    monkeypatch.setattr(runs, "PACKAGE", runs.PACKAGE / "data")
    assert folder() != first


def test_settings_that_are_not_given_come_from_the_folder_but_not_across_presets(gbsr):
    first = gbsr("--run_dir=r", "--backbone=ease", "--ease_l2=7").out
    again = gbsr("--run_dir=r", "--backbone=ease")
    assert again.out == first
    assert "Keeping the settings of the run in r: --ease_l2=7.0" in again.err
    message = gbsr("--run_dir=r", "--seed=1", status=2).err
    assert "It differs in --seed (0 there, 1 now). " in message
    assert "--loss (bpr there, softmax now)" in gbsr("--run_dir=r", "--preset=tuned", status=2).err


def test_a_finished_run_in_a_read_only_folder_prints_its_result(demo_run, gbsr):
    before = contents(shutil.copytree(demo_run.path, "r"))
    with read_only("r"):
        assert gbsr("--run_dir=r").out.splitlines()[:-1] == demo_run.out.splitlines()[:-1]
        assert "Read-only file system" in gbsr("--run_dir=r", "--top_k=3", status=1).err
    assert contents("r") == before


def test_the_advice_on_a_damaged_checkpoint_works(gbsr):
    arguments = "--run_dir=r", "--denoiser=none", "--epochs=1"
    result, checkpoint = gbsr(*arguments).out, Path("r/checkpoint.npz")
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert gbsr(*arguments).out == result
    message = gbsr(*arguments, "--epochs=2", status=2).err
    assert "use a new --run_dir" in message
    assert "Delete" not in message

    Path("r/metrics.json").unlink()
    assert "Delete it" in gbsr(*arguments, status=2).err
    checkpoint.unlink()
    assert gbsr(*arguments).out == result


@pytest.fixture
def two_results(gbsr):
    """A finished folder, and another result for it."""
    gbsr("--run_dir=r", "--backbone=popularity")
    folder = RunFolder(Path("r"))
    metrics, old = folder.load_result()
    ranker = dataclasses.replace(
        old.ranker, tables=old.ranker.tables | {"items": -old.ranker.item_vectors}
    )
    del metrics["version"]
    return (
        folder,
        (metrics, old),
        (metrics | {"test": {}}, dataclasses.replace(old, ranker=ranker)),
    )


def test_an_interrupted_result_is_the_old_one_or_unfinished_and_never_a_mix(two_results):
    folder, old, new = two_results
    for step in itertools.count():
        before = folder.save_result(*old), contents("r/serving")
        with pytest.MonkeyPatch.context() as patch:
            interrupt_at_step(step, patch)
            try:
                folder.save_result(*new)
                break
            except KeyboardInterrupt:
                pass
        if Path("r/metrics.json").exists():
            assert (metrics_of("r"), contents("r/serving")) == before
    assert step > 3
    assert folder.load_result()[1].ranker.item_vectors.max() <= 0


def test_a_reader_notices_a_writer_and_arrays_of_another_result(two_results, monkeypatch):
    folder, _, new = two_results
    stale, load = Path("r/serving/arrays.npz").read_bytes(), Serving.load
    with monkeypatch.context() as patch:
        patch.setattr(Serving, "load", lambda *a: folder.save_result(*new) and load(*a))
        with pytest.raises(UserError, match="being rewritten"):
            folder.load_result()
    Path("r/serving/arrays.npz").write_bytes(stale)
    with pytest.raises(UserError, match="does not belong"):
        folder.load_result()
