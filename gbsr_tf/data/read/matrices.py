"""Numbers the ids and turns rows into matrices and events, noting what is dropped on the way."""

import re
import unicodedata

import numpy as np
import pandas as pd

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, entry_rows, pair_matrix, without
from gbsr_tf.data.dataset import Events
from gbsr_tf.data.description import counted
from gbsr_tf.data.read.pairs import Pairs
from gbsr_tf.data.read.table import TextColumn

_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\n(\d[.,]\d+E\+\d\d)\n")
_MISSING = ("#N/A", "\\N", "NULL", "null", "N/A", "NA", "<NA>", "NaN", "nan", "None", "undefined")
_TOTALS = ("Total", "TOTAL", "Grand Total")
_SUSPECT = re.compile("\n({})(?=\n)".format("|".join(map(re.escape, _MISSING + _TOTALS))))


class Numbering:
    """The sorted ids of some columns, then those that only the `tested` column holds."""

    def __init__(self, known: list[TextColumn], tested: list[TextColumn]) -> None:
        columns = known + tested
        texts = np.concatenate([np.empty(0, object), *(column.texts for column in columns)])
        merged = TextColumn.merged(np.arange(len(texts)), texts)
        is_late = np.ones(len(merged.texts), bool)
        is_late[merged.codes[: sum(len(column.texts) for column in known)]] = False
        order = np.argsort(is_late, kind="stable")
        numbers = np.argsort(order, kind="stable").astype(np.int32)[merged.codes]
        pieces = np.split(numbers, np.cumsum([len(column.texts) for column in columns], dtype=int))
        self._numbers = dict(zip(columns, pieces, strict=False))
        self.ids: list[str] = merged.texts[order].tolist()
        self.test_only = int(is_late.sum())

    def of_texts(self, column: TextColumn) -> np.ndarray:
        return self._numbers[column]

    def of_rows(self, column: TextColumn) -> np.ndarray:
        return self._numbers[column][column.codes]


def _note(notes: list[str], label: str, count: int | np.integer, noun: str, fate: str) -> None:
    if count:
        notes.append(f"{label}: {counted(count, noun)} {fate}.")


def _sorted(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns (keys in order, where they were). Sorting both as one number beats `argsort`."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    packed = keys << bits
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    order = packed & (2**bits - 1)
    packed >>= bits
    return packed, order


def rated_pairs(
    pairs: Pairs, users: Numbering, items: Numbering, min_rating: float | None, notes: list[str]
) -> tuple[Events, Events, Matrix, Matrix]:
    """Returns the high and the low rows, then as pairs. Of a pair's ratings, the highest counts."""
    rows, columns = users.of_rows(pairs.users), items.of_rows(pairs.others)
    shape, is_low = (len(users.ids), len(items.ids)), np.zeros(len(rows), bool)
    if min_rating is not None and pairs.values is not None:
        is_low = pairs.values < min_rating
    elif min_rating is not None:
        notes.append(f"{pairs.name}: no rating column, so every pair counts.")
    keys = rows.astype(np.int64) * shape[1] + columns
    keys[is_low] = -1
    keys, order = (each[is_low.sum() :] for each in _sorted(keys))
    # Sorting by several keys is slow, and only the repeats of a pair need it.
    repeats = np.flatnonzero(
        np.convolve(keys[1:] == keys[:-1], [True, True]) if len(keys) > 1 else []
    )
    details = [each[order[repeats]] for each in (pairs.weights, pairs.times) if each is not None]
    order[repeats] = order[repeats][np.lexsort([*details, keys[repeats]])]
    rows_in_order = keys // shape[1]
    events = Events(
        users=rows_in_order.astype(np.int32),
        items=(keys - rows_in_order * shape[1]).astype(np.int32),
        times=None if pairs.times is None else pairs.times[order],
        weights=None if pairs.weights is None else pairs.weights[order],
        times_are_dates=pairs.times_are_dates,
    )
    liked = events.pairs(shape)
    low = Events(
        users=rows[is_low],
        items=columns[is_low],
        times=None if pairs.times is None else pairs.times[is_low],
    )
    disliked = without(low.pairs(shape), liked)
    _note(notes, pairs.name, len(rows) - liked.nnz - disliked.nnz, "repeated pair", "dropped")
    _note(notes, pairs.name, disliked.nnz, "pair", "below --min_rating set aside")
    return events, low, liked, disliked


def unseen_pairs(pairs: Matrix, seen: Matrix, label: str, notes: list[str]) -> Matrix:
    """Returns the held-out pairs that can be scored fairly."""
    unseen = without(pairs, seen)
    if not unseen.nnz:
        raise UserError(
            f"{label} leaves nothing to score: each pair is also in the training or validation "
            "data, or is below --min_rating. Give pairs that were held out, or leave it out."
        )
    _note(notes, label, pairs.nnz - unseen.nnz, "pair", "dropped as also in training or validation")
    return unseen


def social_graph(links: Pairs, users: Numbering, directed: bool, notes: list[str]) -> Matrix:
    """Returns who follows whom. A link that is listed as both trust and distrust is distrust."""
    rows, columns, shape = (
        users.of_rows(links.users),
        users.of_rows(links.others),
        (len(users.ids),) * 2,
    )
    is_foe = np.zeros(len(rows), bool) if links.values is None else links.values <= 0
    distrust, listed = (pair_matrix(rows[i], columns[i], shape) for i in (is_foe, ~is_foe))
    loops = np.flatnonzero(listed.diagonal())
    graph = without(listed, distrust + pair_matrix(loops, loops, shape))
    if not graph.nnz:
        raise no_links(links.label)
    reverse = Matrix(graph.T)
    _note(notes, links.name, len(rows) - (listed + distrust).nnz, "repeated link", "dropped")
    _note(notes, links.name, len(loops), "self-link", "dropped")
    _note(notes, links.name, distrust.nnz, "link", "of value zero or less (distrust) dropped")
    fate = "kept as given" if directed else "counted both ways (--directed keeps direction)"
    _note(notes, links.name, without(graph, reverse).nnz, "one-way link", fate)
    # Mirroring must not make a friend of someone whom the user distrusts.
    return graph if directed else without(graph.maximum(reverse), distrust)


def link_times(
    links: Pairs, users: Numbering, graph: Matrix, events: Events | None, notes: list[str]
) -> np.ndarray | None:
    """Returns the earliest time of each entry of `graph`. A mirrored one has its reverse's."""
    if (times := links.times) is None:
        return None
    if events is None or events.times is None:
        notes.append(f"{links.name}: times are unused, since no interactions have any.")
        return None
    overlap = times.min() <= events.times.max() and events.times.min() <= times.max()
    if links.times_are_dates != events.times_are_dates or not (overlap or links.times_are_dates):
        notes.append(
            f"{links.name}: times are unused, since they are not on the scale of the "
            "interactions' times. Give both as dates, or as numbers of one unit."
        )
        return None
    keys = np.ravel_multi_index(
        (users.of_rows(links.users), users.of_rows(links.others)), graph.shape
    )
    earliest = pd.Series(times, keys).groupby(level=0).min()
    entries = entry_rows(graph), graph.indices
    own, reverse = (
        earliest.reindex(np.ravel_multi_index(each, graph.shape)).to_numpy()
        for each in (entries, entries[::-1])
    )
    return np.where(np.isnan(own), reverse, own)


def no_links(label: str) -> UserError:
    """Returns the error for a social source that gives an empty graph."""
    return UserError(
        f"{label} holds no links between two users. To train without any, leave out "
        "--social and pass --backbone=lightgcn --denoiser=none."
    )


def suspect_ids(ids: list[str], noun: str) -> list[str]:
    """Returns notes on ids that were probably damaged. They are still used as written."""
    notes, lines = [], "\n".join(["", *ids, ""])
    if rounded := _ROUNDED_BY_A_SPREADSHEET.search(lines):
        notes.append(
            f"The {noun} id {rounded[1]} looks rounded by a spreadsheet, which merges ids."
        )
    found = set(_SUSPECT.findall(lines))
    if total := next(filter(found.__contains__, _TOTALS), None):
        notes.append(f"{total!r} is among the {noun} ids. If it is a row of sums, remove that row.")
    if missing := list(filter(found.__contains__, _MISSING)):
        notes.append(
            f"The {noun} ids include {', '.join(missing)}. If that means a missing id, remove "
            f"those rows: all that share a spelling count as one {noun}."
        )
    plain = unicodedata.normalize("NFKC", lines).casefold().replace(".0\n", "\n")
    spellings: dict[str, str] = {}
    for text, spelling in zip(ids, plain.split("\n")[1:] if plain != lines else (), strict=False):
        if (earlier := spellings.setdefault(spelling, text)) != text:
            notes.append(f"Ids such as {earlier!a} and {text!a} look alike but are two {noun}s.")
            break
    return notes
