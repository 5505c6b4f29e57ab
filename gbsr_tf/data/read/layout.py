"""Says where the pairs of a text table are: its separator, its title rows and its header."""

import csv
import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.columns import Schema, is_column_name, is_unmistakable_header, names_both_ids
from gbsr_tf.data.read.limits import MAX_COLUMNS
from gbsr_tf.data.read.pairs import TextColumn, clean
from gbsr_tf.settings.inputs import SEPARATORS

Rows = dict[int, list[str]]

_HEADER_SEARCH_ROWS = 30
_ROWS_THAT_SHOW_A_PATTERN = 10
_COMMENT = re.compile(r"[#%]+(\s|$)|sep=.$")
# A column name may end in a short number, like col1. Hashes, dates and addresses do not fit.
_COULD_BE_A_NAME = re.compile(r"[^\d@/]+\d{0,2}")
_SOUNDS_LIKE_A_NAME = re.compile(r"user|item|(\b|_)id(\b|_)|^[uv]$", re.IGNORECASE)
_NO_COLUMN_IS_CALLED = {"na", "nan", "null", "none"}
_SPACES_THEN_A_DECIMAL_COMMA = re.compile(r"\S+ +\S+ +\d+,\d\d?\s*")


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a table stands in its file. Lines count from 1.

    Attributes:
        rows: The start of the table, header included, from `first_line` on.
        title_line: A line of one field above it: a title if a header follows, else a bad row.
    """

    separator: str
    first_line: int
    rows: list[list[str]]
    title_line: int | None = None


def find_layout(label: str, lines: dict[int, str], separator: str, schema: Schema) -> Layout:
    """Finds the table in the first non-blank lines of a file, which are keyed by their numbers."""
    candidates = list(SEPARATORS.values()) if separator == "auto" else [SEPARATORS[separator]]
    splits = {candidate: _split(lines, candidate, schema.quoting) for candidate in candidates}
    if schema.header is not False:
        for candidate, rows in splits.items():
            if start := _named_header(rows, schema):
                return _from_line(start, candidate, rows)
    chosen = _choose_separator(label, splits, lines)
    rows = splits[chosen]
    content = [number for number in rows if not _COMMENT.match(lines[number])]
    start = next((number for number in content if _filled(rows[number]) > 1), content[0])
    return _from_line(start, chosen, rows, content[0] if content[0] < start else None)


def _from_line(start: int, separator: str, rows: Rows, title_line: int | None = None) -> Layout:
    table = [row for number, row in rows.items() if number >= start]
    return Layout(separator, start, table, title_line)


def _split(lines: dict[int, str], separator: str, quoting: Literal[0, 3]) -> Rows:
    """Splits each line by itself, so that a stray quote in a title harms no other line."""
    rows = {}
    for number, line in lines.items():
        line = line.replace("\t", " ").strip() if separator == " " else line
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True, quoting=quoting))
        if any(cells := [clean(cell) for cell in row]):
            rows[number] = cells
    return rows


def _named_header(rows: Rows, schema: Schema) -> int | None:
    """Returns the line that names both id columns, if only titles stand above it."""
    numbers, table = list(rows), list(rows.values())
    found = None
    for index, row in enumerate(table[:_HEADER_SEARCH_ROWS]):
        above, below = table[:index], table[index + 1 :]
        if row[0] in ("#", "%"):
            continue
        # Words of a title can be column names, but the rows below are then not as wide.
        fits = not below or any(len(each) >= _filled(row) for each in below)
        could_be_a_pair = not is_unmistakable_header(row) and _filled(row) in map(_filled, above)
        if fits and not could_be_a_pair and names_both_ids(row[:MAX_COLUMNS], schema):
            if found is None or (row != rows[found] and numbers[index - 1] == found):
                found = numbers[index]
        elif len(row) > 1 and all(row[:2]) and any(_alike(row, each) for each in below):
            break
    return found


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _alike(row: list[str], other: list[str]) -> bool:
    """Says whether two rows look like pairs of one table."""
    if len(row) != len(other):
        return False
    return _shape(row[0]) == _shape(other[0]) or row[1] == other[1]


def _choose_separator(label: str, splits: dict[str, Rows], lines: dict[int, str]) -> str:
    tables = {
        separator: [row for number, row in rows.items() if not _COMMENT.match(lines[number])]
        for separator, rows in splits.items()
    }
    shares = {
        separator: np.mean([len(row) > 1 for row in table] or [False])
        for separator, table in tables.items()
    }
    # Ids and dates hold spaces, so a space separates only where nothing else does.
    best = max([share for separator, share in shares.items() if separator != " "], default=0)
    fitting = [each for each, share in shares.items() if each != " " and share == best >= 0.5]
    if not fitting and shares.get(" ", 0) >= 0.5:
        return " "
    if not fitting:
        number, line = next(iter(lines.items()))
        raise UserError(
            f"{label}, line {number}: expected two columns in {line.strip()[:60]!r}. Separate "
            "them with commas, tabs, semicolons or spaces, or check --separator."
        )
    if fitting[0] == "\t":
        return "\t"
    if " " in splits and all(map(_SPACES_THEN_A_DECIMAL_COMMA.fullmatch, lines.values())):
        raise UserError(
            f"{label} can be split in more than one way. "
            "Pass --separator=comma or --separator=space."
        )
    # A decimal comma or a list of tags stands after the ids, and leaves them whole.
    for separator in fitting:
        ids = "".join(cell for row in tables[separator] for cell in row[:2])
        if not any(rival in ids for rival in fitting if rival != separator):
            return separator
    flags = [f"--separator={name}" for name, each in SEPARATORS.items() if each in fitting]
    raise UserError(f"{label} can be split in more than one way. Pass {' or '.join(flags)}.")


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", cell)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def starts_with_header(
    rows: Sequence[Sequence[str]],
    ids: dict[int, TextColumn],
    known_users: Collection[str],
    schema: Schema,
) -> bool | None:
    """Judges a first row that does not name both id columns. None if it cannot be told.

    Args:
        rows: The start of the table.
        ids: The two id columns of the whole table, by position.
        known_users: Those of the interactions, when another source is read.
    """
    first, below = rows[0], rows[1:]
    samples = [[row[i] for row in below if i < len(row) and row[i]] for i in range(len(first))]
    words_over_numbers = [
        i
        for i, (cell, sample) in enumerate(zip(first, samples, strict=True))
        if sample and cell and not _has_digit(cell) and all(map(_has_digit, sample))
    ]
    rivals = {i: list(ids.values()) if schema.is_social else [ids[i]] for i in ids}
    stands_elsewhere = [
        (first[i] in known_users and (schema.is_social or not order))
        or sum(column.equals(first[i]).sum() for column in rivals[i]) > 1
        for order, i in enumerate(ids)
    ]
    if list(first) == [str(i) for i in range(len(first))]:
        # What pandas writes above unnamed columns. Where ids count from 1, only the 0 betrays it.
        above_text = any(samples[i] and not any(map(str.isdigit, samples[i])) for i in ids)
        return None if above_text or (not stands_elsewhere[0] and _rows_share_ids(ids)) else False
    if any(stands_elsewhere):
        # Joined files repeat their header, so recurring proves nothing against this much evidence.
        return None if set(ids) <= set(words_over_numbers) else False
    could_be_names = all(
        _COULD_BE_A_NAME.fullmatch(first[i]) and first[i].casefold() not in _NO_COLUMN_IS_CALLED
        for i in ids
    )
    names = sum(is_column_name(cell, schema) for cell in first)
    if could_be_names and (names or words_over_numbers):
        return True if names + len(words_over_numbers) > 1 else None
    if any(_shape(first[i]) in map(_shape, samples[i]) for i in ids):
        return False
    if any(_follow_one_pattern(samples[i]) for i in ids):
        return None
    if below and all(_SOUNDS_LIKE_A_NAME.search(first[i]) for i in ids):
        return None
    if not could_be_names or any(len(first[i]) == 1 for i in ids):
        return False
    # Two words that stand nowhere else are suspect only where other rows do share their ids.
    return None if _rows_share_ids(ids) else False


def _follow_one_pattern(cells: list[str]) -> bool:
    """Says whether cells are all integers, or are many and differ only in their digits."""
    shapes = set(map(_shape, cells))
    is_many = len(cells) >= _ROWS_THAT_SHOW_A_PATTERN
    return shapes == {"9"} or (is_many and len(shapes) == 1 and _has_digit(cells[0]))


def _rows_share_ids(ids: dict[int, TextColumn]) -> bool:
    recurs = [np.bincount(column.codes)[column.codes] > 1 for column in ids.values()]
    return bool(np.mean(recurs[0] | recurs[1]) >= 0.5)
