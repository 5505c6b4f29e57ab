"""The one score that validation, the test, `recommend`, the server and exports all rank by."""

import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from gbsr_tf.common.activity import advance
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts
from gbsr_tf.common.threads import in_threads
from gbsr_tf.ranking.profiles import Profiles
from gbsr_tf.ranking.terms import TERMS, Product, Tables, Term, Votes
from gbsr_tf.ranking.top_k import Ranked, best_of_rows, floor_of_rows

# A term has a weight at each of these item counts. Between them it is linear in ln(1 + count).
ACTIVITY_KNOTS = (0, 1, 4, 16, 64)
_KNOT_PLACES = np.log1p(ACTIVITY_KNOTS)
_WIDE = 128  # Item vectors wider than this are worth skipping where they cannot matter.
_BLOCK_SCORES = 2**22  # Scores held at once: 16 MB, or at most as many as the item vectors hold.

Weights = dict[str, np.ndarray]  # By term, [knots].


def knot_shares(counts: np.ndarray) -> np.ndarray:
    """Returns [users, knots]: what each knot's weight counts for a user with that many items."""
    place = np.interp(np.log1p(counts), _KNOT_PLACES, range(len(ACTIVITY_KNOTS)))
    distances = np.abs(place[:, None] - np.arange(len(ACTIVITY_KNOTS)))
    return np.maximum(1 - distances, 0, dtype=np.float32)


class Explanation(NamedTuple):
    """Where one user's scores for some items come from. Each value is [those items].

    `terms` adds up to the scores. `items` and `friends`, by number, add up to the terms that are
    sums over them: all but popularity, and stored vectors.
    """

    terms: dict[str, np.ndarray]
    items: dict[int, np.ndarray]
    friends: dict[int, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Ranker:
    """score(a, i) = Σ weight(a's number of items) · term(a, i), over the terms of `weights`."""

    tables: Tables
    everyone: Profiles
    weights: Weights
    # Rankers that differ only in their weights share these, which are most of their memory.
    _made: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def with_weights(self, weights: Weights) -> Self:
        other = dataclasses.replace(self, weights=weights)
        vars(other)["_made"] = self._made
        return other

    def arrays(self) -> dict[str, Any]:
        """Returns all that it holds, as named dense and sparse arrays."""
        groups = {"table": self.tables, "profile": self.everyone.rows, "weight": self.weights}
        return {f"{kind}/{n}": a for kind, group in groups.items() for n, a in group.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        tables, rows, weights = (
            {name.removeprefix(kind): a for name, a in arrays.items() if name.startswith(kind)}
            for kind in ("table/", "profile/", "weight/")
        )
        return cls(tables, Profiles(rows, np.arange(rows["items"].shape[0])), weights)

    @functools.cached_property
    def terms(self) -> dict[str, Term]:
        """Those that have a weight, and that the run has the data for."""
        names = [name for name in TERMS if name in self.weights and self.weights[name].any()]
        for name in set(names) - self._made.keys():
            self._made[name] = TERMS[name].make(self.tables, self.everyone)
        return {name: self._made[name] for name in names if self._made[name] is not None}

    @functools.cached_property
    def _groups(self) -> list[dict[str, Product]]:
        """Products with the same item vectors need them only once."""
        groups: dict[int, dict[str, Product]] = {}
        for name, term in self.terms.items():
            if isinstance(term, Product):
                groups.setdefault(id(term.items), {})[name] = term
        return list(groups.values())

    @functools.cached_property
    def item_vectors(self) -> np.ndarray:
        """[N, width]. Times `user_vectors`, they give all terms but the votes."""
        sides = [next(iter(group.values())).items for group in self._groups]
        if (key := tuple(map(id, sides))) not in self._made:
            nothing = np.empty((self.everyone.rows["items"].shape[1], 0), np.float32)
            self._made[key] = sides[0] if len(sides) == 1 else np.hstack([nothing, *sides])
        return self._made[key]

    @property
    def has_embeddings(self) -> bool:
        """EASE has none: its score is a product too, but with a sparse matrix on one side."""
        return not any(sparse.issparse(self.tables.get(side)) for side in ("users", "items"))

    def weights_of(self, who: Profiles) -> dict[str, np.ndarray]:
        """Returns each term's weight for each user."""
        counts = np.log1p(row_counts(who.rows["items"]))
        return {
            n: np.interp(counts, _KNOT_PLACES, self.weights[n]).astype("f4") for n in self.terms
        }

    def user_vectors(self, who: Profiles) -> np.ndarray:
        """Returns [len(who), width], with the weights inside."""
        sides = [vectors for _, vectors in self._sides(who, self.weights_of(who))]
        return np.hstack([np.empty((len(who), 0), np.float32), *sides])

    def _sides(self, who: Profiles, weights: Weights) -> Iterator[tuple[Product, np.ndarray]]:
        """Yields a term of each group, and the users' vectors for its item vectors."""
        for group in self._groups:
            weighted = (weights[name][:, None] * term.users(who) for name, term in group.items())
            yield next(iter(group.values())), functools.reduce(np.add, weighted)

    def scores(self, who: Profiles, only: np.ndarray | None = None) -> np.ndarray:
        """Returns [len(who), N], or the columns that `only` lists."""
        weights = self.weights_of(who)
        if only is not None and 2 * len(only) > self.item_vectors.shape[0]:
            return self.scores(who).take(only, axis=1)  # Cheaper than copying most of the vectors.
        items = self.item_vectors if only is None else self.item_vectors[only]
        # `@` is eight times slower for vectors of width 1, such as popularity's.
        product = np.multiply if items.shape[1] == 1 and self.has_embeddings else operator.matmul
        scores = np.ascontiguousarray(product(self.user_vectors(who), items.T))
        for name, term in self.terms.items():
            if isinstance(term, Votes):
                votes = term.scores(who) if only is None else term.scores(who)[:, only]
                rows = entry_rows(votes)
                places = rows * np.int64(votes.shape[1]) + votes.indices
                np.add.at(scores.ravel(), places, votes.data * weights[name][rows])
        return scores

    def top(
        self, who: Profiles, excluded: Matrix, k: int, only: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Yields each user's k best items, or all that are left. Ties go to the first item.

        Args:
            who: `Ranked.users` counts their rows.
            excluded: [len(who), N] pairs to leave out.
            k: The length of a list.
            only: The sorted items to choose among. By default all.
        """
        if len(who) == 1 and only is None and self.has_embeddings:
            yield self._top_of_one(who, excluded.indices, k)
            return
        if only is None and self.has_one_order(who):
            order = np.argsort(-self.item_vectors[:, 0], kind="stable")
            only = np.sort(order[: k + row_counts(excluded).max(initial=0)])
        items, width = self.item_vectors.shape
        # Blocks of a few users would spend their time reading the item vectors, again and again.
        size = max(_BLOCK_SCORES // (items if only is None else len(only) + 1), min(width, 256), 1)

        def ranked(start: int) -> Ranked:
            span = slice(start, start + size)
            block, seen = (who, excluded) if len(who) <= size else (who[span], excluded[span])
            scores = self.scores(block, only)
            seen = seen if only is None else seen[:, only]
            scores[entry_rows(seen), seen.indices] = -np.inf
            rows, ranks, columns = best_of_rows(scores, k)
            chosen = columns if only is None else only[columns]
            return Ranked(start + rows, ranks, chosen, scores[rows, columns])

        starts = range(0, len(who) if only is None or len(only) else 0, size)
        for done, block in enumerate(in_threads(ranked, starts), 1):
            if only is None or 2 * len(only) > items:  # Not for each of many shortlists.
                advance(done / len(starts))
            yield block

    def _top_of_one(self, one: Profiles, excluded: np.ndarray, k: int) -> Ranked:
        """The same list for one user, whose time goes into reading the item vectors.

        A wide term adds at most the product of its vectors' lengths. So it is read only for the
        items that this could lift past the best of a first guess.
        """
        weights, wide = self.weights_of(one), []
        scores = np.zeros(one.rows["items"].shape[1], np.float32)
        for name, votes in self.terms.items():
            if isinstance(votes, Votes):
                scores += weights[name] * votes.scores_of_one(one)
        for term, (vector,) in self._sides(one, weights):
            if len(vector) > _WIDE:
                wide.append((term, vector))
            else:
                scores += term.items @ vector if len(vector) > 1 else term.items[:, 0] * vector
        scores[excluded] = -np.inf

        def whole(items: np.ndarray | slice) -> np.ndarray:
            return scores[items] + sum(term.items[items] @ vector for term, vector in wide)

        contenders = np.arange(len(scores))
        if wide and len(scores) > 4 * k:
            guesses = np.flatnonzero(scores >= floor_of_rows(scores[None], 4 * k)[0][0])
            reach = scores + sum(1.001 * np.linalg.norm(v) * term.lengths for term, v in wide)
            if len(guesses) >= k:
                contenders = np.flatnonzero(reach >= np.partition(whole(guesses), -k)[-k] - 1e-4)
        # Reading all rows in order costs as much as picking a quarter of them.
        is_few = 4 * len(contenders) < len(scores)
        found = whole(contenders) if is_few else whole(slice(None))[contenders]
        rows, ranks, columns = best_of_rows(found[None], k)
        return Ranked(rows, ranks, contenders[columns], found[columns])

    def has_one_order(self, who: Profiles) -> bool:
        """Whether all users rank the items alike, as under popularity."""
        has_votes = any(isinstance(term, Votes) for term in self.terms.values())
        is_narrow = self.item_vectors.shape[1] == 1 and self.has_embeddings
        return is_narrow and not has_votes and bool(np.all(self.user_vectors(who) > 0))

    def term_values(self, who: Profiles, items: np.ndarray) -> np.ndarray:
        """Returns [len(who), n, terms]: each unweighted term for each user's row of `items`."""
        values: dict[str, np.ndarray] = {}
        for group in self._groups:
            users = np.stack([term.users(who) for term in group.values()], axis=2)
            products = next(iter(group.values())).items[items] @ users
            values |= dict(zip(group, np.moveaxis(products, 2, 0), strict=True))
        for name, term in self.terms.items():
            if isinstance(term, Votes):
                values[name] = np.take_along_axis(term.scores(who).toarray(), items, axis=1)
        return np.stack([values[name] for name in self.terms], axis=2)

    def explain(self, one: Profiles, items: np.ndarray) -> Explanation:
        weights, found = self.weights_of(one), Explanation({}, {}, {})
        values = self.term_values(one, items[None])[0].T
        for (name, term), value in zip(self.terms.items(), values, strict=True):
            found.terms[name] = weights[name] * value
            for kind, shares in term.shares(one, items).items():
                totals = found.friends if kind == "friends" else found.items
                for source, share in zip(one.rows[kind].indices.tolist(), shares, strict=True):
                    totals[source] = totals.get(source, 0) + weights[name] * share
        return found
