"""Which pairs are in the graph, hidden from rankings and scored, at each stage of a run."""

import dataclasses
import logging

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, entry_rows, resized, without
from gbsr_tf.data.dataset import Dataset, Events
from gbsr_tf.data.splits import MIN_VALIDATION_PAIRS, split_for_validation

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Stage:
    """What is known at one point of a run. The matrices are [users, items].

    Attributes:
        graph: The pairs to learn from. It lacks the last ids, which only later pairs name.
        known: The pairs to leave out of rankings.
        targets: The pairs to score rankings on, perhaps none.
        cut: The stage knows only what happened before this time.
        counts: For each entry of `graph`, the weight of its events. None if those are all 1.
        ages: For each entry, the share of events after its last. None without a split by time.
    """

    graph: Matrix
    known: Matrix
    targets: Matrix
    cut: float = np.inf
    counts: np.ndarray | None = None
    ages: np.ndarray | None = None

    def full_graph(self) -> Matrix:
        """Returns `graph` with empty rows and columns for the ids that it lacks."""
        return resized(self.graph, self.known.shape)


@dataclasses.dataclass(frozen=True)
class Stages:
    """`serving` is `test` itself where it knows no more."""

    training: Stage
    test: Stage
    serving: Stage


def plan_stages(
    data: Dataset,
    select_on: str = "validation",
    split_seed: int = 0,
    newcomer_share: float = 0,
    serves_valid: bool = False,
) -> Stages:
    """Training has no targets where too few pairs are left to choose an epoch on.

    Args:
        data: The pairs, already split for the test.
        select_on: Which pairs are the targets of training.
        split_seed: Seeds a random validation split.
        newcomer_share: The share of users whom such a split leaves with few items or none.
        serves_valid: Whether a given validation file's pairs join the last stage's graph.
    """
    everything = data.train.shape
    users, items = everything[0] - data.test_only_users, everything[1] - data.test_only_items
    nothing = Matrix(everything, dtype=np.float32)
    valid = nothing if data.valid is None else data.valid

    def stage(graph: Matrix, hidden: Matrix, targets: Matrix, cut: float = np.inf) -> Stage:
        padded = resized(graph, everything)
        known = resized((padded + hidden).maximum(data.disliked_before(cut)), targets.shape)
        facts = _pair_facts(data.events.before(cut), padded) if data.events else ()
        return Stage(graph, known, targets, cut, *facts)

    test_cut = data.cuts.test if data.cuts else np.inf
    # A pair that was rated low before it was rated high is in no list, and so is no target.
    targets = without(data.test, data.disliked_before(test_cut))
    serving = test = stage(data.train[:users, :items], valid, targets, test_cut)
    later = (nothing if data.test_is_given else data.test) + (valid if serves_valid else nothing)
    if later.nnz or test_cut < np.inf:
        serving = stage(data.train + later, valid, nothing)

    if select_on == "test":
        if not targets.nnz:
            raise UserError("--select_on=test needs test pairs, and there are none.")
        return Stages(test, test, serving)
    given = valid[:users, :items]
    if 0 < given.nnz < MIN_VALIDATION_PAIRS:
        log.warning(
            f"--valid has only {given.nnz} pairs, so it does not choose the epoch: that "
            f"takes {MIN_VALIDATION_PAIRS}. Its pairs are still left out of the rankings."
        )
    if data.cuts and data.events:
        cut, (first_users, first_items) = data.cuts.validation, data.cuts.training_shape
        kept = data.events.before(cut).pairs((users, items))
        seen = kept.maximum(data.disliked_before(cut)[:users, :items])
        held_out = without(test.graph, seen) if cut < test_cut else given
        kept = kept[:first_users, :first_items]
    else:
        cut, rng = np.inf, np.random.default_rng([split_seed, 1])
        kept, held_out = split_for_validation(test.graph, given, newcomer_share, rng)
    if held_out.nnz < MIN_VALIDATION_PAIRS:
        kept, held_out, cut = test.graph, nothing[:users, :items], test_cut
    return Stages(stage(kept, nothing, held_out, cut), test, serving)


def _pair_facts(events: Events, graph: Matrix) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Returns a `Stage`'s counts and ages. A pair with no event, from --valid, is new, and one."""
    keys = entry_rows(graph) * np.int64(graph.shape[1]) + graph.indices
    sought = events.users * np.int64(graph.shape[1]) + events.items
    places = np.searchsorted(keys, sought)
    is_found = keys.take(places, mode="clip") == sought
    places = places[is_found]
    counts = np.bincount(
        places, None if events.weights is None else events.weights[is_found], len(keys)
    )
    is_given, ages = counts == 0, None
    if events.times is not None:
        later = 1 - np.searchsorted(np.sort(events.times), events.times, "right") / len(sought)
        ages = np.where(is_given, 0.0, 1.0)
        np.minimum.at(ages, places, later[is_found])
    counts = counts + is_given
    return (counts if np.any(counts != 1) else None), ages
