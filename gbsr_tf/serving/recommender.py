"""Recommendations under the user's own ids, from a run folder and without TensorFlow."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.ranking.top_k import Ranked
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings.fields import Settings, setting

COLUMNS = ("user", "rank", "item", "score")
LINK_COLUMNS = ("user", "friend", "confidence", "weight")
NEWCOMER = "(newcomer)"
_ALL = slice(None)

Recommendation = tuple[str, int, str, float]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ListLength(Settings):
    k: int = setting(10, "Items for each user.", at_least=1)


def recommend(
    serving: Serving,
    users: Sequence[str] | None = None,
    friends: Sequence[str] | Mapping[str, float] | None = None,
    items: Sequence[str] | None = None,
    k: int = ListLength.k,
) -> Iterator[Recommendation]:
    """Returns rows of `COLUMNS` for `users`, by default all. Every id is checked before the first.

    `friends` and `items` describe a newcomer, or add to what is known of one user.
    """
    k, ranker = ListLength(k=k).k, serving.ranker
    rows = None if users is None else id_numbers(users, serving.user_numbers, "user")
    names = serving.user_ids if rows is None else [serving.user_ids[row] for row in rows]
    if friends is None and items is None:
        who, known = ranker.everyone, serving.known
        who, known = (who, known) if rows is None else (who[rows], known[rows])
        return _named(ranker.top(who, known, k), names, serving.item_ids)
    if rows is not None and len(rows) != 1:
        raise UserError("--friends and --items describe one person. Give one of --users, or none.")
    if rows is None and not friends and not items:
        raise UserError("A newcomer needs at least one friend or item.")
    if not ranker.has_embeddings:
        raise UserError("--backbone=ease has no vectors to make a newcomer's from.")
    user = None if rows is None else int(rows[0])
    clicked = id_numbers(items or (), serving.item_numbers, "item")
    who = ranker.everyone.extended(user, clicked, _link_weights(serving, user, friends or ()))
    known = who.rows["items"] if rows is None else who.rows["items"] + serving.known[rows]
    return _named(
        ranker.top(who, known, k), [NEWCOMER] if rows is None else names, serving.item_ids
    )


def _link_weights(
    serving: Serving, user: int | None, friends: Sequence[str] | Mapping[str, float]
) -> dict[int, float]:
    """A new link with no weight of its own gets the mean of the run's links."""
    numbers = id_numbers(list(friends), serving.user_numbers, "user").tolist()
    if isinstance(friends, Mapping):
        given = {serving.user_numbers[name.strip()]: weight for name, weight in friends.items()}
        if not all(isinstance(weight, Real) and 0 <= weight <= 1000 for weight in given.values()):
            raise UserError("The weight of each of `friends` must be a number from 0 to 1,000.")
        return given
    links = serving.ranker.everyone.rows["friends"]
    old = set() if user is None or not numbers else {user, *links[[user]].indices.tolist()}
    return {friend: serving.mean_link_weight for friend in numbers if friend not in old}


def link_columns(serving: Serving) -> tuple[str, ...]:
    has_planted = serving.is_planted is not None or serving.has_unmarked_links
    return (*LINK_COLUMNS, "planted") if has_planted else LINK_COLUMNS


def link_rows(serving: Serving, chosen: np.ndarray | slice = _ALL) -> Iterator[tuple[Any, ...]]:
    """Returns a row of `link_columns` for each directed link, or for the `chosen` ones."""
    ends = serving.links[:, chosen]
    columns: list[Iterable[Any]] = [map(serving.user_ids.__getitem__, end) for end in ends]
    columns += [map(float, values[chosen]) for values in (serving.confidence, serving.weights)]
    if serving.is_planted is not None:
        columns.append(map(bool, serving.is_planted[chosen]))
    elif serving.has_unmarked_links:
        columns.append(itertools.repeat("unknown", ends.shape[1]))
    return zip(*columns, strict=True)


def id_numbers(wanted: Sequence[str], number: dict[str, int], kind: str) -> np.ndarray:
    """Returns the number of each distinct id in `wanted`, in its order."""
    names = list(dict.fromkeys(name.strip() for name in wanted))
    if unknown := [name for name in names if name not in number]:
        more = f" and {len(unknown) - 5} more" if len(unknown) > 5 else ""
        raise UserError(
            f"Unknown {kind} {', '.join(map(repr, unknown[:5]))}{more}. "
            f"This run's {kind}s look like {', '.join(map(repr, itertools.islice(number, 3)))}."
        )
    return np.array([number[name] for name in names], int)


def _named(
    blocks: Iterable[Ranked], user_ids: list[str], item_ids: list[str]
) -> Iterator[Recommendation]:
    for block in blocks:
        columns = (each.tolist() for each in (block.users, block.ranks, block.items, block.scores))
        for user, rank, item, score in zip(*columns, strict=True):
            yield user_ids[user], rank + 1, item_ids[item], score
