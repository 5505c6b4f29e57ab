"""`model.fit`, with what happens after each step and epoch."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.heap import trim_heap
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.data.stages import Stage
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.ranking.assembly import assemble, epoch_blend
from gbsr_tf.ranking.evaluation import evaluate
from gbsr_tf.runs.folder import Checkpoint, RunFolder
from gbsr_tf.settings.catalog import LOSSES
from gbsr_tf.settings.config import Config
from gbsr_tf.training.board import Board
from gbsr_tf.training.progress import Progress
from gbsr_tf.training.stopping import StoppingRule, best_epoch

log = logging.getLogger(__name__)


def fit(
    model: GBSR,
    stage: Stage,
    rule: StoppingRule,
    folder: RunFolder,
    checkpoint: Checkpoint,
    callbacks: Sequence[keras.callbacks.Callback],
) -> None:
    """Trains a compiled model on from `checkpoint`, and keeps its history and best weights."""
    config, done = model.config, len(checkpoint.history)
    sampler = TripleSampler(stage.graph, config.batch_for(stage.graph.nnz), config.seed)
    if (
        config.epochs == Config.epochs
        and config.epochs * sampler.steps_per_epoch < rule.least_steps
    ):
        log.warning(
            f"{config.epochs:,} epochs of this data are fewer than the {rule.least_steps:,.0f} "
            "steps that training needs at this rate. Raise --learning_rate or --epochs."
        )
    if done:
        log.info("Resuming after epoch %d.", done)
        model.set_weights(checkpoint.weights)
        model.optimizer.set_weights(checkpoint.optimizer)
        checkpoint.weights = checkpoint.optimizer = []
    with (
        contextlib.closing(Board(folder.tensorboard, config)) as board,
        contextlib.closing(Progress(sampler.steps_per_epoch, config.select_on)) as progress,
    ):
        model.fit(
            model.training_graph,
            initial_epoch=done,
            epochs=config.epochs,
            callbacks=[_Supervisor(stage, rule, folder, checkpoint, board, progress), *callbacks],
            verbose=0,
        )


def moved(model: GBSR, pairs: Matrix, links: Matrix) -> GBSR:
    """Returns a model of this graph with `model`'s weights, and no optimizer.

    If it has more edges, weights that belong to edges start again.
    """
    later = type(model)(Graph(pairs, links), config=model.config)
    later.build_layers()
    for old, new in zip(model.weights, later.weights, strict=True):
        if new is later.embeddings:
            new.assign(model.embeddings_for(*pairs.shape))
        elif new.shape == old.shape:
            new.assign(old)
    return later


def finish(model: GBSR, epochs: int) -> None:
    """Trains a `moved` model at a rate that falls to zero."""
    model.compile()
    config, pairs = model.config, model.training_graph.matrices[1]
    steps = TripleSampler(pairs, config.batch_for(pairs.nnz), config.seed).steps_per_epoch

    def lower_rate(step: int, logs: dict[str, float]) -> None:
        done = int(model.optimizer.iterations) / (steps * epochs)
        model.optimizer.learning_rate = config.learning_rate * (1 - done)

    with contextlib.closing(Progress(steps, config.select_on)) as progress:
        callback = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, logs: progress.begin_epoch(epoch + 1),
            on_train_batch_begin=lower_rate,
            on_train_batch_end=lambda step, logs: progress.end_step(step + 1, logs["loss"]),
            on_epoch_end=lambda epoch, logs: progress.close(),
        )
        model.fit(model.training_graph, epochs=epochs, callbacks=[callback], verbose=0)
    if not all(np.isfinite(weight).all() for weight in _views(model.weights)):
        raise UserError("Training diverged while finishing. Lower --learning_rate.")


def _views(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    """Returns their values without a copy. TensorFlow makes one if it updates a value in use."""
    return [np.asarray(tf.convert_to_tensor(variable)) for variable in variables]


class _Supervisor(keras.callbacks.Callback):
    """Validates, saves and stops. Keras's own callbacks lose their state when a run resumes."""

    def __init__(
        self,
        stage: Stage,
        rule: StoppingRule,
        folder: RunFolder,
        checkpoint: Checkpoint,
        board: Board,
        progress: Progress,
    ) -> None:
        super().__init__()
        self._stage, self._rule, self._folder = stage, rule, folder
        self._checkpoint, self._board, self._progress = checkpoint, board, progress
        self._unbilled_seconds = 0.0

    def on_epoch_begin(self, epoch: int, logs: dict[str, float]) -> None:
        self._start, self._cpu_start = time.perf_counter(), time.process_time()
        self._progress.begin_epoch(epoch + 1)
        trim_heap()

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        self._require_finite(math.isfinite(logs["loss"]))
        self._progress.end_step(batch + 1, logs["loss"])

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        model, state = self.model, self._checkpoint
        record = {"epoch": epoch + 1, "steps": int(model.optimizer.iterations), **logs}
        record["train_seconds"] = time.perf_counter() - self._start
        trim_heap()
        weights = _views(model.weights)
        self._require_finite(all(np.isfinite(weight).all() for weight in weights))
        if self._rule.is_scored(epoch + 1):
            logs |= self._validate()  # For later callbacks too.
            record |= logs
        self._board.write_epoch(epoch + 1, logs, model.link_weights()[0])
        # A checkpoint cannot hold the time that it takes to write, so the next epoch counts it.
        saving_start = time.perf_counter()
        record["seconds"] = saving_start - self._start + self._unbilled_seconds
        record["cpu_seconds"] = time.process_time() - self._cpu_start

        state.history.append(record)
        if best_epoch(state.history) == record["epoch"]:
            state.best_weights = weights
        moments = _views(model.optimizer.variables)
        self._folder.save_checkpoint(dataclasses.replace(state, weights=weights, optimizer=moments))
        self._unbilled_seconds = time.perf_counter() - saving_start
        model.stop_training |= self._rule.reason(state.history) is not None
        self._progress.end_epoch(state.history, model.stop_training)

    def _validate(self) -> dict[str, float]:
        model, config, stage = self.model, self.model.config, self._stage
        social = model.training_graph.matrices[0]
        ranker = assemble(config, epoch_blend(config), model.final_vectors(), stage, social)
        outcome = evaluate(ranker, stage, most=LOSSES[config.loss].validation_users)
        return {f"val_{name}": score for name, score in outcome.means().items()}

    def _require_finite(self, is_finite: bool) -> None:
        done = len(self._checkpoint.history)
        if not is_finite:
            kept = f" The checkpoint of epoch {done} is kept." if done else ""
            raise UserError(
                f"Training diverged in epoch {done + 1}: the loss or a weight is not finite. "
                f"Lower --learning_rate or --beta.{kept}"
            )
