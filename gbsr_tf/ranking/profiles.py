"""Users as the score sees them: their items and their friends."""

import dataclasses
from collections.abc import Mapping
from typing import Self

import numpy as np

from gbsr_tf.common.sparse import Matrix, resized, rows_of, single_row, with_values
from gbsr_tf.data.stages import Stage

# An event counts half once this share of all events has come after it.
HALF_LIFE = 0.05

_NONE = np.empty(0, int)


@dataclasses.dataclass(frozen=True)
class Profiles:
    """A row for each of some users.

    Attributes:
        rows: Matrices by name. `friends`, [n, M], holds the links' weights, and `items`, [n, N],
            ones. Where the data has times or counts, `recent` holds 2^(−age / HALF_LIFE) for the
            same entries, and `played` log₂(1 + count).
        numbers: [n] the run's number of each user, or -1 for a newcomer.
        new_items: The items that `extended` gave to a single user.
        new_friends: The same for friends.
    """

    rows: dict[str, Matrix]
    numbers: np.ndarray
    new_items: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)
    new_friends: np.ndarray = dataclasses.field(default_factory=lambda: _NONE)

    @classmethod
    def of_stage(cls, stage: Stage, social: Matrix) -> Self:
        """Returns all users of a stage. `social` may lack the last of them."""
        items = stage.full_graph()
        rows = {"friends": resized(social, (items.shape[0],) * 2), "items": items}
        if stage.ages is not None:
            rows["recent"] = with_values(items, np.exp2(-stage.ages / HALF_LIFE))
        if stage.counts is not None:
            rows["played"] = with_values(items, np.log2(1 + stage.counts))
        return cls(rows, np.arange(items.shape[0]))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, users: np.ndarray | slice) -> Self:
        rows = {name: rows_of(matrix, users) for name, matrix in self.rows.items()}
        return type(self)(rows, self.numbers[users], self.new_items, self.new_friends)

    def extended(self, user: int | None, items: np.ndarray, friends: Mapping[int, float]) -> Self:
        """Returns one user, or with None a newcomer, with more items and friends.

        Each of `items` is one more event, and the newest. `friends` gives the links' weights.
        """
        clicks, rows, new = dict.fromkeys(items.tolist(), 1.0), {}, {}
        for name, matrix in self.rows.items():
            span = slice(0) if user is None else slice(*matrix.indptr[user : user + 2])
            old = dict(zip(matrix.indices[span].tolist(), matrix.data[span].tolist(), strict=True))
            added = friends if name == "friends" else clicks
            if name == "played":
                added = {item: np.log2(2 ** old.get(item, 0) + 1) for item in clicks}
            new[name] = np.array([column for column in added if column not in old], int)
            entries = old | dict(added)
            columns = sorted(entries)
            values = np.array([entries[column] for column in columns], np.float32)
            rows[name] = single_row(np.array(columns, np.int32), values, matrix.shape[1])
        number = np.array([-1 if user is None else user])
        return type(self)(rows, number, new["items"], new["friends"])
