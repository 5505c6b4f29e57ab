"""What TensorBoard shows of a run."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins.histogram.metadata import create_summary_metadata
from tensorboard.plugins.hparams import api as hp

from gbsr_tf.ops.tf_context import as_os_errors
from gbsr_tf.settings.config import Config


class Board:
    """Steps are epochs."""

    def __init__(self, folder: Path, config: Config) -> None:
        self._scored_on = _scored_on(config)
        settings = {"data": config.dataset or "own", **config.identity()}
        hparams = {k: v if isinstance(v, int | float) else str(v) for k, v in settings.items()}
        # HParams merges the runs of one trial id, and folders in two places can share a name.
        run = folder.resolve().parent
        trial = f"{run.name}-{hashlib.sha256(bytes(run)).hexdigest()[:6]}"
        with as_os_errors(folder):
            self._writer = tf.summary.create_file_writer(str(folder))
            with self._writer.as_default():
                hp.hparams(hparams, trial_id=trial)
        self._folder = folder

    def write_epoch(self, epoch: int, logs: dict[str, float], confidence: np.ndarray) -> None:
        with as_os_errors(self._folder), self._writer.as_default(step=epoch):
            for name, value in logs.items():
                group = self._scored_on if name.startswith("val_") else "train"
                tf.summary.scalar(f"{group}/{name.removeprefix('val_')}", value)
            if len(confidence):
                # tf.summary.histogram would make a [links, buckets] array of float64.
                counts, edges = np.histogram(confidence, bins=50, range=(0, 1))
                metadata = create_summary_metadata(display_name=None, description=None)
                buckets = np.stack([edges[:-1], edges[1:], counts], axis=1)
                tf.summary.write("links/confidence", buckets, metadata=metadata)
            self._writer.flush()

    def close(self) -> None:
        # Each epoch was flushed, so an error here repeats one that is already on its way out.
        with contextlib.suppress(tf.errors.OpError):
            self._writer.close()


def write_result(folder: Path, config: Config, metrics: dict[str, Any]) -> None:
    """HParams shows each curve's last point, so the chosen epoch's scores get tags of their own."""
    tested = "test" if config.select_on == "validation" else "test_that_chose_the_epoch"
    groups = {tested: metrics["test"], _scored_on(config): metrics["validation"]}
    with as_os_errors(folder):
        writer = tf.summary.create_file_writer(str(folder))
        with contextlib.closing(writer), writer.as_default(step=len(metrics["history"])):
            for group, scores in groups.items():
                for name, score in scores.items():
                    tf.summary.scalar(f"result/{group}/{name}", score)


def _scored_on(config: Config) -> str:
    return "validation" if config.select_on == "validation" else "selected_on_test"
