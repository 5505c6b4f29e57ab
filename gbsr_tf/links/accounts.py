"""Accounts ranked by how much of their linking is in doubt, with the plain facts behind it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gbsr_tf.common.row_overlap import count_shared
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts
from gbsr_tf.links.network import Network

# Each account is credited with this many sound links, so that one odd link accuses nobody.
CREDIT = 20
CAUTION = "A high suspicion is a reason to look, never proof."

Table = dict[str, np.ndarray]


def accounts(ids: Sequence[str], pairs: Matrix, social: Matrix, confidence: np.ndarray) -> Table:
    """Returns a row for each linked user, the most suspicious first.

    An account answers for the links that it makes, and in a directed graph not for its followers.
    `confidence` follows the entries of `social` [M, M]. A share is 0 where there are no links.
    """
    network, ends = Network(pairs, social), np.array([entry_rows(social), social.indices])
    is_link = ends[0] != ends[1]
    ends, links = ends[:, is_link], network.following

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(ends[0], values, len(ids))

    table = {
        "user": np.array(ids, object),
        "suspicion": total(1 - confidence[is_link]) / (links + CREDIT),
        "links": links,
        "common_friend_share": total(count_shared(network.friends, ends) > 0) / links.clip(1),
        "shared_item_share": total(count_shared(pairs, ends) > 0) / links.clip(1),
        "followers": network.followers,
        "items": row_counts(pairs),
    }
    order = np.argsort(-table["suspicion"], kind="stable")
    return {name: column[order[network.degree[order] > 0]] for name, column in table.items()}


def table_rows(table: Table) -> Iterator[tuple[Any, ...]]:
    """Returns the rows, as plain Python values."""
    return zip(*(column.tolist() for column in table.values()), strict=True)


def as_text(columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> list[list[str]]:
    """Returns a header and rows for people to read."""
    cells = ([f"{c:.3g}" if isinstance(c, float) else str(c) for c in row] for row in rows)
    return [list(columns), *cells]
