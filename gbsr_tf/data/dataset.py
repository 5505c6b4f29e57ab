"""Ids and sparse matrices: what every source of data is turned into."""

import dataclasses
import hashlib
import json
from typing import Any, NamedTuple, Self

import numpy as np

from gbsr_tf.common.sparse import Matrix, pair_matrix, select_entries, without
from gbsr_tf.data.sampling import TripleSampler


@dataclasses.dataclass(frozen=True, kw_only=True)
class Events:
    """Every row of a user's interactions that counts as a positive, repeats included.

    Their order follows from their contents, so that of a file's rows has no effect.

    Attributes:
        users: [E] int32 rows of the `Dataset`.
        items: [E] int32 columns.
        times: [E] finite float64, of which only order and equality matter.
        weights: [E] float32 above zero.
        times_are_dates: The times are seconds since 1970 in UTC, and not a file's plain numbers.
    """

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    times_are_dates: bool = False

    def before(self, cut: float) -> Self:
        """Returns the events that are earlier than `cut`: without times, all."""
        return self if self.times is None else self.select(self.times < cut)

    def select(self, keep: np.ndarray) -> Self:
        columns: dict[str, Any] = {
            n: c[keep] for n, c in vars(self).items() if isinstance(c, np.ndarray)
        }
        return dataclasses.replace(self, **columns)

    def pairs(self, shape: tuple[int, int]) -> Matrix:
        return pair_matrix(self.users, self.items, shape)


class Cuts(NamedTuple):
    """Where the periods of a split by time begin, and how many ids come before the first."""

    validation: float
    test: float
    training_shape: tuple[int, int]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dataset:
    """M users and N items. Matrices come from `pair_matrix`; the [M, N] ones share no pair.

    Attributes:
        name: For folder names and messages.
        user_ids: The id of each row.
        item_ids: The id of each column.
        train: [M, N] pairs to learn from.
        test: [M, N] pairs to score on, perhaps none.
        social: [M, M]; entry (a, b) means that a follows b.
        valid: [M, N] pairs of a given validation file. Without one, training holds some out.
        disliked: [M, N] pairs below `--min_rating`: never trained on, never recommended.
        test_is_given: False where the test pairs were split from the user's interactions, which
            lets the saved recommender use them.
        test_only_users: How many users, the last ones, only the test names.
        test_only_items: The same for items. Training never learns that these exist.
        events: The rows behind `train` and, unless it was given, `test`. None for benchmarks.
        dislikes: The rows below `--min_rating`, where their times matter.
        cuts: None unless the split is by time.
        link_times: float64 for each stored entry of `social`: when the link was first made, on
            the scale of the events' times. A mirrored entry has the time of its reverse.
        notes: What reading found and the matrices no longer show, for the data report.
        benchmark: Which of the paper's datasets this is, if any. A user's file may have any `name`.
    """

    name: str
    user_ids: list[str]
    item_ids: list[str]
    train: Matrix
    test: Matrix
    social: Matrix
    valid: Matrix | None = None
    disliked: Matrix | None = None
    test_is_given: bool = True
    test_only_users: int = 0
    test_only_items: int = 0
    events: Events | None = None
    dislikes: Events | None = None
    cuts: Cuts | None = None
    link_times: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    benchmark: str | None = None

    def triples(self, seed: int = 0) -> np.ndarray:
        """Returns one shuffled epoch, int32 [n, 3]: user, positive, and a uniform negative."""
        users, items = self.train.shape
        pairs = self.train[: users - self.test_only_users, : items - self.test_only_items]
        return np.ascontiguousarray(TripleSampler(pairs, 1, seed).epoch(1).T)

    def disliked_before(self, cut: float) -> Matrix:
        """Returns the pairs that had a low rating before `cut`, or in a validation file."""
        disliked = (
            Matrix(self.train.shape, dtype=np.float32) if self.disliked is None else self.disliked
        )
        if self.dislikes is None:
            return disliked
        ever, earlier = (
            e.pairs(self.train.shape) for e in (self.dislikes, self.dislikes.before(cut))
        )
        return without(disliked, ever).maximum(earlier)

    def links_before(self, cut: float) -> Matrix:
        if self.link_times is None:
            return self.social
        return select_entries(self.social, self.link_times < cut)

    def digest(self) -> str:
        """Returns a hash of the contents, the same however the files were named or saved."""
        facts = [self.test_is_given, self.test_only_users, self.test_only_items]
        digest = hashlib.sha256(json.dumps([self.user_ids, self.item_ids, facts]).encode())
        for matrix in (self.train, self.test, self.social, self.valid, self.disliked):
            digest.update(b"|")
            if matrix is not None:
                digest.update(matrix.indptr.astype("<i8").tobytes())
                digest.update(matrix.indices.astype("<i4").tobytes())
        for events in filter(None, (self.events, self.dislikes)):
            rows = [column for column in vars(events).values() if isinstance(column, np.ndarray)]
            order = np.lexsort(rows) if events is self.dislikes else slice(None)
            digest.update(b"|".join(column[order].astype("<f8").tobytes() for column in rows))
        if self.cuts:
            digest.update(
                np.append(
                    self.cuts[:2], self.link_times if self.link_times is not None else []
                ).tobytes()
            )
        return digest.hexdigest()
