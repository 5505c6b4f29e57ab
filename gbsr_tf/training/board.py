"""What TensorBoard shows of a run."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins.histogram.metadata import create_summary_metadata
from tensorboard.plugins.hparams import api as hp

from gbsr_tf.ops.tf_context import as_os_errors
from gbsr_tf.settings.config import Config

_LOSS_TERMS = ("loss", "ranking", "l2", "hsic")


class Board:
    """Steps are epochs."""

    def __init__(self, folder: Path, config: Config) -> None:
        self._scored_on = "validation" if config.select_on == "validation" else "selected_on_test"
        settings = {"data": config.dataset or "own", **config.identity()}
        hparams = {k: v if isinstance(v, int | float) else str(v) for k, v in settings.items()}
        with as_os_errors(folder):
            self._writer = tf.summary.create_file_writer(str(folder))
            with self._writer.as_default():
                hp.hparams(hparams, trial_id=folder.resolve().parent.name)
        self._folder = folder

    def write_epoch(self, record: dict[str, Any], confidence: np.ndarray) -> None:
        with as_os_errors(self._folder), self._writer.as_default(step=record["epoch"]):
            for name, value in record.items():
                if name in _LOSS_TERMS:
                    tf.summary.scalar(f"train/{name}", value)
                elif name.startswith("val_"):
                    tf.summary.scalar(f"{self._scored_on}/{name.removeprefix('val_')}", value)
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
