"""A run's `split.npz`: what its test knew, asked and scored, so that other tools can sit it too."""

import dataclasses
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows, resized, without
from gbsr_tf.data.dataset import Dataset, Events
from gbsr_tf.data.stages import Stages
from gbsr_tf.ranking.evaluation import Outcome
from gbsr_tf.runs.storage import read_arrays, write_arrays

_ARRAYS = ("is_validation", "links", "excluded", "targets")


@dataclasses.dataclass(frozen=True)
class ScoredSplit:
    """Users and items are numbered as in the saved recommender.

    Attributes:
        events: What the tested model had learned from. A pair is one event where no more is known.
        is_validation: [events], whether each was held out while settings were chosen.
        links: [users, users], as of the test's cut.
        excluded: [users, items] pairs that no list may hold, besides those of `events`.
        targets: [users, items] test pairs.
        outcome: How the run fared, for each of `sampled_users(targets)`.
    """

    events: Events
    is_validation: np.ndarray
    links: Matrix
    excluded: Matrix
    targets: Matrix
    outcome: Outcome

    @classmethod
    def of(cls, data: Dataset, stages: Stages, outcome: Outcome) -> Self:
        test, graph = stages.test, stages.test.full_graph()
        events = data.events or Events(users=entry_rows(graph), items=graph.indices)
        events = events.before(test.cut)
        events = events.select(graph[events.users, events.items] > 0)
        is_later = resized(stages.training.graph, graph.shape)[events.users, events.items] == 0
        if events.times is not None:
            is_later |= events.times >= stages.training.cut
        excluded = without(Matrix(test.known > 0, dtype=np.float32), graph)
        return cls(events, is_later, data.links_before(test.cut), excluded, test.targets, outcome)

    def write(self, file: IO[bytes], version: str) -> None:
        """`version` is that of the saved recommender, whose ids it shares."""
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= {f"event/{n}": each for n, each in vars(self.events).items() if each is not None}
        arrays |= {f"score/{name}": each for name, each in self.outcome.scores.items()}
        write_arrays(file, arrays | {"coverage": self.outcome.coverage, "version": version})

    @classmethod
    def load(cls, path: Path, version: str | None) -> Self:
        """Call it within `reading`."""
        arrays, _ = read_arrays(path)
        if arrays["version"].item() != version:
            raise ValueError("it belongs to another result")
        events, scores = (
            {name.removeprefix(kind): a for name, a in arrays.items() if name.startswith(kind)}
            for kind in ("event/", "score/")
        )
        are_dates = bool(events.pop("times_are_dates"))
        return cls(
            events=Events(**events, times_are_dates=are_dates),
            outcome=Outcome(scores, arrays["coverage"].item()),
            **{name: arrays[name] for name in _ARRAYS},
        )
