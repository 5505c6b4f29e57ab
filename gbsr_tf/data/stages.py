"""Which pairs are in the graph, hidden from rankings and scored, at each stage of a run."""

import dataclasses
import logging

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.splits import split_per_user

VALIDATION_FRACTION = 0.05
MIN_VALIDATION_PAIRS = 100

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Stage:
    """Three [users, items] matrices.

    Attributes:
        graph: The pairs to propagate over. It never has the ids that only a test file names.
        known: The pairs to leave out of rankings.
        targets: The pairs to score rankings on, perhaps none.
    """

    graph: Matrix
    known: Matrix
    targets: Matrix

    def full_graph(self) -> Matrix:
        """Returns `graph` with empty rows and columns for the ids that it lacks."""
        graph = self.graph.copy()
        graph.resize(self.known.shape)
        return graph


@dataclasses.dataclass(frozen=True)
class Stages:
    training: Stage
    test: Stage
    serving: Stage


def plan_stages(dataset: Dataset, select_on: str, split_seed: int) -> Stages:
    """Training has no targets where too few pairs are left to choose an epoch on."""
    users = len(dataset.user_ids) - dataset.test_only_users
    items = len(dataset.item_ids) - dataset.test_only_items
    nothing = Matrix(dataset.train.shape, dtype=np.float32)
    valid = nothing if dataset.valid is None else dataset.valid
    disliked = nothing if dataset.disliked is None else dataset.disliked

    def trainable(pairs: Matrix) -> Matrix:
        return pairs[:users, :items]

    test = Stage(trainable(dataset.train), dataset.train + valid + disliked, dataset.test)
    serving = test
    if not dataset.test_is_given:
        serving = Stage(trainable(dataset.train + dataset.test), test.known + dataset.test, nothing)

    if select_on == "test":
        if not dataset.test.nnz:
            raise UserError("--select_on=test needs test pairs, and there are none.")
        return Stages(test, test, serving)
    kept, held_out = test.graph, trainable(valid)
    if held_out.nnz < MIN_VALIDATION_PAIRS:
        if dataset.valid is not None:
            log.warning(
                f"--valid has only {held_out.nnz} pairs, so it does not choose the epoch: that "
                f"takes {MIN_VALIDATION_PAIRS}. Its pairs are still left out of the rankings."
            )
        rng = np.random.default_rng([split_seed, 1])
        kept, held_out = split_per_user(test.graph, VALIDATION_FRACTION, rng)
    if held_out.nnz < MIN_VALIDATION_PAIRS:
        kept, held_out = test.graph, trainable(nothing)
    return Stages(Stage(kept, kept + trainable(disliked), held_out), test, serving)
