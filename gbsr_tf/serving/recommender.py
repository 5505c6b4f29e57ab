"""Recommendations under the user's own ids, from a run folder and without TensorFlow."""

import dataclasses
import itertools
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gbsr_tf.common.errors import FieldError, UnknownIdError
from gbsr_tf.common.sparse import Matrix, single_row
from gbsr_tf.ranking.profiles import Profiles
from gbsr_tf.ranking.ranker import Explanation, Ranker
from gbsr_tf.ranking.shortlist import top_of_many
from gbsr_tf.ranking.top_k import Ranked, best_of_rows
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings.fields import Settings, setting

COLUMNS = ("user", "rank", "item", "score")
REASON_COLUMNS = ("terms", "top_items", "top_friends")
SIMILAR_COLUMNS = ("rank", "item", "score")
LINK_COLUMNS = ("user", "friend", "confidence", "weight")
NEWCOMER = "(newcomer)"
REASONS = 3  # How many items, and how many friends, an explanation names.
_ALL = slice(None)
_NONE = np.empty(0, np.int32)

log = logging.getLogger(__name__)

Ids = Sequence[str]
Friends = Ids | Mapping[str, float]
Row = tuple[Any, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ListLength(Settings):
    k: int = setting(10, "The length of a list.", at_least=1)


class _List(NamedTuple):
    """One user's items, and what scored them. `one` is left out for a user of a batch."""

    items: np.ndarray
    scores: np.ndarray
    ranker: Ranker
    one: Profiles | None = None


class Query:
    """One question to a run. Every id is checked before the first row of the answer.

    Args:
        serving: The run.
        k: The length of a list.
        exclude: Items to leave out.
        only: The items to choose among. By default all.
        fallback: Go on without a user, item or friend that the run does not know. An unknown id
            in a filter is never an error: a catalogue holds items that nobody has used yet.
        exact: Score every item, even for many users of a large catalogue.

    Attributes:
        unknown: The ids that were passed over, by field.
    """

    def __init__(
        self,
        serving: Serving,
        k: int = ListLength.k,
        exclude: Ids | None = None,
        only: Ids | None = None,
        fallback: bool = False,
        exact: bool = False,
    ) -> None:
        self._exact = exact
        self._serving, self._k, self._fallback = serving, ListLength(k=k).k, fallback
        self.unknown: dict[str, list[str]] = {}
        self._exclude = self._numbers("exclude", exclude or (), "item", True)
        self._only = None if only is None else np.sort(self._numbers("only", only, "item", True))

    def recommend(
        self,
        users: Ids | None = None,
        friends: Friends | None = None,
        items: Ids | None = None,
        include_known: bool = False,
        explain: bool = False,
    ) -> Iterator[Row]:
        """Returns rows of `COLUMNS` for `users`, by default all, and `REASON_COLUMNS` if asked.

        `friends` and `items` describe a newcomer, or add to what is known of one user.
        """
        serving, is_described = self._serving, friends is not None or items is not None
        if users is None:
            names, rows = [NEWCOMER] if is_described else serving.user_ids, _NONE
        else:
            names, rows = _distinct(users), self._numbers("users", users, "user")
        lists: Iterable[_List]
        if is_described and len(names) != 1:
            raise FieldError(
                "users", "must be one person or none, where items or friends are given."
            )
        if is_described or (users is not None and len(names) == 1):
            user = int(rows[0]) if len(rows) else None
            if users is None and not (friends or items or self._fallback):
                raise FieldError("items", "or friends must hold an id, for a newcomer.")
            lists = [self._one_list(user, friends or (), items or (), include_known)]
        else:
            stored = self._stored_lists(None if users is None else rows, include_known)
            popular = (
                self._one_list(None, (), (), include_known) if "users" in self.unknown else None
            )
            lists = (
                next(stored) if popular is None or name in serving.user_numbers else popular
                for name in names
            )
        return self._rows(names, lists, explain)

    def similar(self, items: Ids) -> list[Row]:
        """Returns rows of `SIMILAR_COLUMNS`: the items most like `items`, taken together."""
        if not items:
            raise FieldError("items", "must hold at least one id.")
        given = self._numbers("items", items, "item")
        self._exclude = np.union1d(self._exclude, given)
        # An item that nobody has, such as one that was only rated low, is as good as unknown.
        if len(given) and (scores := self._serving.likeness.scores(given)).any():
            scores[self._exclude] = -np.inf
            among = np.arange(len(scores)) if self._only is None else self._only
            best = best_of_rows(scores[None, among], self._k)[2] if len(among) else _NONE
            found = _List(among[best], scores[among[best]], self._serving.ranker)
        else:
            found = self._one_list(None, (), (), False)
        return [row[1:] for row in self._rows([NEWCOMER], [found], False)]

    def unknown_ids(self) -> list[str]:
        return _distinct(itertools.chain(*self.unknown.values()))

    def warn_of_unknown(self) -> None:
        for field, names in self.unknown.items():
            log.warning(f"Not known to this run, in {field}: {_some(names)}.")

    def _numbers(
        self, field: str, ids: Iterable[str], kind: str, lenient: bool = False
    ) -> np.ndarray:
        if not ids:
            return _NONE
        number = self._serving.user_numbers if kind == "user" else self._serving.item_numbers
        if lenient or self._fallback:
            ids = _distinct(ids)
            if unknown := [name for name in ids if name not in number]:
                self.unknown[field], ids = unknown, [name for name in ids if name in number]
        return id_numbers(ids, number, kind, field)

    def _one_list(
        self, user: int | None, friends: Friends, items: Ids, include_known: bool
    ) -> _List:
        serving, ranker = self._serving, self._serving.ranker
        clicked, links = self._numbers("items", items, "item"), self._link_weights(user, friends)
        had = () if include_known else (clicked, _row(serving.known, user))
        hidden = np.unique(np.concatenate([self._exclude, *had]))
        excluded = single_row(hidden, np.ones(len(hidden), np.float32), len(serving.item_ids))
        if not ranker.has_embeddings and (len(clicked) or links):
            if not self._fallback:
                field = "items" if len(clicked) else "friends"
                raise FieldError(field, "cannot be used: EASE has no vectors to add them to.")
            clicked, links = _NONE, {}
        if user is None or len(clicked) or links:
            one = ranker.everyone.extended(user, clicked, links)
        else:
            one = ranker.everyone[np.array([user])]

        def by(ranker: Ranker) -> _List:
            blocks = ranker.top(one, excluded, self._k, self._only)
            return _List(*next(_each_user(blocks)), ranker, one)

        found = by(ranker)
        # A score with no term for popularity, such as the paper's, says nothing of a stranger.
        return by(serving.popular) if user is None and not found.scores.any() else found

    def _stored_lists(self, rows: np.ndarray | None, include_known: bool) -> Iterator[_List]:
        ranker, known, only = self._serving.ranker, self._serving.known, self._only
        who, known = (
            (ranker.everyone, known) if rows is None else (ranker.everyone[rows], known[rows])
        )
        if len(self._exclude):  # Once, and not again for each user.
            only = np.setdiff1d(np.arange(known.shape[1]) if only is None else only, self._exclude)
        excluded = Matrix(known.shape, dtype=np.float32) if include_known else known
        for items, scores in _each_user(
            top_of_many(ranker, who, excluded, self._k, only, self._exact)
        ):
            yield _List(items, scores, ranker)

    def _link_weights(self, user: int | None, friends: Friends) -> dict[int, float]:
        """A new link with no weight of its own gets the mean of the run's links."""
        serving, numbers = self._serving, self._numbers("friends", friends, "user").tolist()
        if isinstance(friends, Mapping):
            given = {name.strip(): weight for name, weight in friends.items()}
            if not all(isinstance(each, Real) and 0 <= each <= 1000 for each in given.values()):
                raise FieldError("friends", "must each have a weight from 0 to 1,000.")
            return {n: given[serving.user_ids[n]] for n in numbers if n != user}
        links = serving.ranker.everyone.rows["friends"]
        old = {user, *_row(links, user).tolist()} if numbers else set()
        return {friend: serving.mean_link_weight for friend in numbers if friend not in old}

    def _rows(self, names: Ids, lists: Iterable[_List], explain: bool) -> Iterator[Row]:
        for name, found in zip(names, lists, strict=True):
            items = map(self._serving.item_ids.__getitem__, found.items.tolist())
            reasons = self._reasons(name, found) if explain and len(found.items) else ()
            columns = itertools.repeat(name), itertools.count(1), items, found.scores.tolist()
            yield from zip(*columns, *reasons, strict=False)

    def _reasons(self, name: str, found: _List) -> tuple[Iterator[dict[str, float]], ...]:
        """Returns each of `REASON_COLUMNS`: for each item of the list, shares by name."""
        serving, ranker, count = self._serving, found.ranker, len(found.items)
        if ranker.has_embeddings:
            one = found.one or ranker.everyone[np.array([serving.user_numbers[name]])]
            shares = ranker.explain(one, found.items)
        else:
            shares = Explanation({"taste": found.scores}, {}, {})

        def largest(sources: dict[int, np.ndarray], ids: Ids) -> Iterator[dict[str, float]]:
            names = [ids[source] for source in sources]
            for row in np.reshape([*sources.values()], (-1, count)).T:
                best = np.argsort(-row, kind="stable")[:REASONS]
                yield {names[n]: float(row[n]) for n in best if row[n] > 0}

        terms = (
            {term: float(each[n]) for term, each in shares.terms.items()} for n in range(count)
        )
        return (
            terms,
            largest(shares.items, serving.item_ids),
            largest(shares.friends, serving.user_ids),
        )


def link_columns(serving: Serving) -> tuple[str, ...]:
    has_planted = serving.is_planted is not None or serving.has_unmarked_links
    return (*LINK_COLUMNS, "planted") if has_planted else LINK_COLUMNS


def link_rows(serving: Serving, chosen: np.ndarray | slice = _ALL) -> Iterator[Row]:
    """Returns a row of `link_columns` for each directed link, or for the `chosen` ones."""
    ends = serving.links[:, chosen]
    columns: list[Iterable[Any]] = [map(serving.user_ids.__getitem__, end) for end in ends]
    columns += [map(float, values[chosen]) for values in (serving.confidence, serving.weights)]
    if serving.is_planted is not None:
        columns.append(map(bool, serving.is_planted[chosen]))
    elif serving.has_unmarked_links:
        columns.append(itertools.repeat("unknown", ends.shape[1]))
    return zip(*columns, strict=True)


def id_numbers(
    wanted: Iterable[str], number: dict[str, int], kind: str, field: str | None = None
) -> np.ndarray:
    """Returns the number of each distinct id in `wanted`, in its order."""
    names = _distinct(wanted)
    if unknown := [name for name in names if name not in number]:
        examples = _some(list(itertools.islice(number, 3)))
        problem = f"Unknown {kind} {_some(unknown)}. This run's {kind}s look like {examples}."
        raise UnknownIdError(field or kind, problem, unknown)
    return np.array([number[name] for name in names], np.int32)


def _distinct(ids: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(str.strip, ids)))


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, itertools.islice(names, 5))) + more


def _row(matrix: Matrix, row: int | None) -> np.ndarray:
    return _NONE if row is None else matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _each_user(blocks: Iterable[Ranked]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the items and scores of user 0, 1, ..., and after the last list empty ones."""
    user = 0
    for block in blocks:
        start = 0
        while start < len(block.users):
            stop = int(block.users.searchsorted(user, "right"))
            yield block.items[start:stop], block.scores[start:stop]
            start, user = stop, user + 1
    yield from itertools.repeat((_NONE, _NONE))
