"""Ids and sparse matrices: what every source of data is turned into."""

import dataclasses
import hashlib
import json

import numpy as np

from gbsr_tf.common.sparse import Matrix
from gbsr_tf.data.sampling import TripleSampler


@dataclasses.dataclass(frozen=True, kw_only=True)
class Events:
    """Every row of a user's interactions that counts as a positive, repeats included.

    They are sorted by user, item, time and weight, so the order of a file's rows has no effect.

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
        test_only_users: How many users, the last ones, only a given test file names.
        test_only_items: The same for items. Training never learns that these exist.
        events: The rows behind `train` and, unless it was given, `test`. None for benchmarks.
        link_times: float64 for each stored entry of `social`: when the link was first made, on
            the scale of the events' times. A mirrored entry has the time of its reverse.
        notes: What reading found and the matrices no longer show, for the data report.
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
    link_times: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def triples(self, seed: int = 0) -> np.ndarray:
        """Returns one shuffled epoch, int32 [n, 3]: user, positive, and a uniform negative."""
        users, items = self.train.shape
        pairs = self.train[: users - self.test_only_users, : items - self.test_only_items]
        return np.ascontiguousarray(TripleSampler(pairs, 1, seed).epoch(1).T)

    def digest(self) -> str:
        """Returns a hash of the contents, the same however the files were named or saved."""
        facts = [self.test_is_given, self.test_only_users, self.test_only_items]
        digest = hashlib.sha256(json.dumps([self.user_ids, self.item_ids, facts]).encode())
        for matrix in (self.train, self.test, self.social, self.valid, self.disliked):
            digest.update(b"|")
            if matrix is not None:
                digest.update(matrix.indptr.astype("<i8").tobytes())
                digest.update(matrix.indices.astype("<i4").tobytes())
        return digest.hexdigest()
