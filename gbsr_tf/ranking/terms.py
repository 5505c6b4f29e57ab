"""The terms of the score. The paper has only the first; docs/tuned.md has the formulas.

A term is a sum over a user's items and friends, so it serves any user without retraining, and each
item's and friend's share of it is exact.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gbsr_tf.common.linalg import diagonal, unit_rows
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts, with_values
from gbsr_tf.ranking.profiles import Profiles

# What a run learned, by name. `learned.py`, `spectral.py` and `neighbours.py` make them.
Tables = dict[str, Any]
# For each kind of row in a profile, [its entries, some items].
Shares = dict[str, np.ndarray]

# How many half-lives of a trend fit in one of `recent`.
TREND_PACE = 5


class Product:
    """A term that is a user's vector times an item's. Without more, it is the same for all."""

    def __init__(self, items: np.ndarray) -> None:
        self.items = items

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """[N], of the item vectors."""
        return np.sqrt(np.einsum("id,id->i", self.items, self.items))

    def users(self, who: Profiles) -> np.ndarray:
        """Returns [len(who), width]."""
        return np.ones((len(who), 1), np.float32)

    def shares(self, one: Profiles, items: np.ndarray) -> Shares:
        """Returns what each of one user's items and friends gives to each of `items`."""
        return {}


class Direction(Product):
    """The user's vector is the sum of a table's rows over their profile, scaled to length 1."""

    def __init__(self, items: np.ndarray, /, **tables: np.ndarray) -> None:
        self.items, self._tables = items, tables

    def _sum(self, name: str, rows: Matrix) -> np.ndarray:
        return rows @ self._tables[name]

    def _sums(self, who: Profiles) -> np.ndarray:
        return functools.reduce(np.add, (self._sum(name, who.rows[name]) for name in self._tables))

    def users(self, who: Profiles) -> np.ndarray:
        return unit_rows(self._sums(who))

    def shares(self, one: Profiles, items: np.ndarray) -> Shares:
        targets = self.items[items].T / max(float(np.linalg.norm(self._sums(one))), 1e-6)
        return {name: self._sum(name, _apart(one.rows[name])) @ targets for name in self._tables}


def _apart(row: Matrix) -> Matrix:
    """Returns a row for each entry of one row."""
    return Matrix((row.data, row.indices, np.arange(row.nnz + 1)), (row.nnz, row.shape[1]))


class _Spectral(Direction):
    """Its table is the item vectors, scaled by row and by column, so it needs no copy of them."""

    def __init__(self, tables: Tables) -> None:
        items = tables["spectral"].astype(np.float32)
        super().__init__(items, items=items)
        self._of_items, self._of_axes = tables["spectral_items"], tables["spectral_axes"]

    def _sum(self, name: str, rows: Matrix) -> np.ndarray:
        scaled = with_values(rows, rows.data * self._of_items[rows.indices])
        return scaled @ self.items * self._of_axes


class Stored(Product):
    """Vectors that are no sums, such as the paper's. A newcomer's is the mean of their friends'
    plus the mean of their items', and what a known user gains joins theirs in the same way.

    `parts`, [parts, 2], cuts the width into runs of coordinates. It gives the width of each, and
    the length that such a user's run is scaled to, or 0 if it is not scaled.
    """

    def __init__(self, users: np.ndarray, items: np.ndarray, parts: np.ndarray) -> None:
        self.items, self._users, self._parts = items, users, parts

    def users(self, who: Profiles) -> np.ndarray:
        vectors = self._users[who.numbers]
        if not isinstance(vectors, np.ndarray):  # EASE has a sparse matrix on one side.
            vectors = vectors.toarray()
        vectors[who.numbers < 0] = 0
        gains = {"friends": (self._users, who.new_friends), "items": (self.items, who.new_items)}
        for name, (table, new) in gains.items():
            if len(new):
                vectors += table[new].sum(axis=0) / who.rows[name].nnz
        if len(who.new_items) + len(who.new_friends):
            pieces = np.split(vectors[0], np.cumsum(self._parts[:, 0], dtype=int))
            for piece, length in zip(pieces, self._parts[:, 1], strict=False):
                if length and piece.any():
                    piece *= length / np.linalg.norm(piece)
        return vectors


@dataclasses.dataclass(frozen=True)
class Votes:
    """A sparse term: √(Σ_b x_ab · table_bi / √max(1, Σ_b x_ab)), over the row x of `voters`."""

    voters: str
    table: Matrix

    def ballots(self, who: Profiles) -> tuple[Matrix, np.ndarray]:
        """Returns x, and what multiplies each of its rows."""
        rows = who.rows[self.voters]
        sums = np.bincount(entry_rows(rows), rows.data, len(who))
        return rows, np.maximum(sums, 1, dtype=np.float32) ** -0.5

    def scores(self, who: Profiles) -> Matrix:
        """Returns [len(who), N]."""
        rows, scale = self.ballots(who)
        votes = rows @ self.table
        votes.data = np.sqrt(votes.data * np.repeat(scale, row_counts(votes)))
        return votes

    def scores_of_one(self, one: Profiles) -> np.ndarray:
        """Returns the same as [N], without the fixed cost of a sparse product."""
        (row, scale), table = self.ballots(one), self.table
        starts = table.indptr[row.indices]
        counts = table.indptr[row.indices + 1] - starts
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        sums, votes = np.zeros(table.shape[1], np.float32), np.repeat(scale * row.data, counts)
        np.add.at(sums, table.indices[places], votes * table.data[places])
        return np.sqrt(sums, out=sums)

    def shares(self, one: Profiles, items: np.ndarray) -> Shares:
        """The root is shared out in proportion to the votes under it."""
        row, scale = self.ballots(one)
        votes = scale * row.data[:, None] * self.table[row.indices][:, items].toarray()
        return {self.voters: votes / np.maximum(np.sqrt(votes.sum(axis=0)), 1e-30)}


Term = Product | Votes


def _taste(tables: Tables, everyone: Profiles) -> Term | None:
    if "user_messages" in tables:
        messages = {"items": tables["item_messages"], "friends": tables["user_messages"]}
        return Direction(tables["items"], **messages)
    return Stored(tables["users"], tables["items"], tables["parts"]) if "users" in tables else None


def _taste_by(kind: str, tables: Tables, everyone: Profiles) -> Term | None:
    if kind not in everyone.rows or "item_messages" not in tables:
        return None
    return Direction(tables["items"], **{kind: tables["item_messages"]})


def _spectral(tables: Tables, everyone: Profiles) -> Term | None:
    return _Spectral(tables) if "spectral" in tables else None


def _neighbours(tables: Tables, everyone: Profiles) -> Term | None:
    return Votes("items", tables["neighbours"]) if "neighbours" in tables else None


def _popularity(kind: str, power: int, tables: Tables, everyone: Profiles) -> Term | None:
    if kind not in everyone.rows:
        return None
    pairs = everyone.rows[kind]
    counts = np.bincount(pairs.indices, pairs.data**power, pairs.shape[1])
    return Product(np.log1p(counts, dtype=np.float32)[:, None])


def _friends(kind: str, tables: Tables, everyone: Profiles) -> Term | None:
    """A friend's vote is spread over their items, and over all who read from them."""
    if kind not in everyone.rows or not everyone.rows["friends"].nnz:
        return None
    links = np.maximum(everyone.rows["friends"].sum(axis=1), 1)
    items = np.maximum(row_counts(everyone.rows["items"]), 1)
    return Votes("friends", diagonal(links * items, -0.5) @ everyone.rows[kind])


class TermEntry(NamedTuple):
    """`make` returns None where the run lacks what the term needs.

    `prior` is its weight until validation says otherwise: for a user with no items, and for others.
    """

    make: Callable[[Tables, Profiles], Term | None]
    prior: tuple[float, float]


TERMS = {
    "taste": TermEntry(_taste, (1, 1)),
    "spectral": TermEntry(_spectral, (0.5, 0.5)),
    "neighbour": TermEntry(_neighbours, (0.5, 0.5)),
    "popularity": TermEntry(functools.partial(_popularity, "items", 1), (0.4, 0.15)),
    "friend": TermEntry(functools.partial(_friends, "items"), (1, 1)),
    "played_taste": TermEntry(functools.partial(_taste_by, "played"), (0.3, 0.3)),
    "recent_taste": TermEntry(functools.partial(_taste_by, "recent"), (0.3, 0.3)),
    "recent_popularity": TermEntry(functools.partial(_popularity, "recent", 1), (0.1, 0.05)),
    "trend": TermEntry(functools.partial(_popularity, "recent", TREND_PACE), (0.1, 0.05)),
    "recent_friend": TermEntry(functools.partial(_friends, "recent"), (0.5, 0.5)),
}
