"""Recommendations under the user's own ids, from a run folder and without TensorFlow."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.ranking.top_k import Ranked, top_items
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
    friends: Sequence[str] | None = None,
    items: Sequence[str] | None = None,
    k: int = ListLength.k,
) -> Iterator[Recommendation]:
    """Returns rows of `COLUMNS` for `users`, by default all, or for one newcomer.

    A newcomer is given by `friends`, `items` or both. Every id is checked before the first row.
    """
    k = ListLength(k=k).k
    if friends is None and items is None:
        everyone = np.arange(len(serving.user_ids))
        rows = everyone if users is None else id_numbers(users, serving.user_numbers, "user")
        blocks = top_items(serving.vectors, serving.known, rows, k)
        return _named(blocks, serving.user_ids, serving.item_ids)
    if users is not None:
        raise UserError("Give either --users, or a newcomer's --friends and --items, not both.")
    if not friends and not items:
        raise UserError("A newcomer needs at least one friend or item.")
    if not serving.vectors.are_embeddings:
        raise UserError("--backbone=ease has no vectors to make a newcomer's from.")
    friend_rows = id_numbers(friends or (), serving.user_numbers, "user")
    item_rows = id_numbers(items or (), serving.item_numbers, "item")
    known = pair_matrix(np.zeros_like(item_rows), item_rows, (1, len(serving.item_ids)))
    blocks = top_items(serving.vectors.newcomer(friend_rows, item_rows), known, np.array([0]), k)
    return _named(blocks, [NEWCOMER], serving.item_ids)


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
