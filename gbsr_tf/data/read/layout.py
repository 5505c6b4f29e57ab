"""Says from the head of a file what separates its columns, and where its header and rows are."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from gbsr_tf.data.read.limits import MAX_COLUMNS
from gbsr_tf.data.read.schema import Schema, is_unmistakable
from gbsr_tf.data.read.table import TextColumn, clean, refusal
from gbsr_tf.settings.inputs import SEPARATORS

# Rows that are not blank, by their line numbers from 1.
Rows = dict[int, list[str]]

COMMENT = re.compile(r"[#%]+(\s|$)|sep=.$")
_QUOTED = re.compile(r'(?<![^\s:])("(?:[^"]|"")*+")')
# A column name may end in a short number, like col1. Hashes, dates and addresses do not fit.
_COULD_BE_A_NAME = re.compile(r"(?!(?i:na|nan|null|none)$)[^\d@/]+\d{0,2}")
_SOUNDS_LIKE_A_NAME = re.compile(r"user|item|(\b|_)id(\b|_)|^[uv]$", re.IGNORECASE)


def prepared(text: str, separator: str) -> tuple[str, str]:
    """Returns lines and the one character that then separates their fields."""
    if separator not in (" ", "::"):
        return text, separator
    old, mark = ("\t", " ") if separator == " " else ("::", "\x1f")
    pieces = _QUOTED.split(text) if '"' in text else [text]
    pieces[::2] = [piece.replace(old, mark) for piece in pieces[::2]]
    return "".join(pieces).strip(" "), mark


def split_lines(lines: dict[int, str], separator: str, schema: Schema) -> Rows:
    """Splits each line by itself, so that a stray quote in a title harms no other line."""
    rows, quote = {}, '"' if schema.options.quoting else None
    for number, line in lines.items():
        line, mark = prepared(line, separator)
        row = next(csv.reader([line], delimiter=mark, skipinitialspace=True, quotechar=quote))
        if any(cells := list(map(clean, row))):
            rows[number] = cells
    return rows


def find_separator(label: str, lines: dict[int, str], schema: Schema) -> str:
    """Returns the separator that shows a header, or else the one that leaves the ids whole."""
    given = schema.options.separator
    candidates = SEPARATORS.values() if given == "auto" else [SEPARATORS[given]]
    splits = {each: split_lines(lines, each, schema) for each in candidates}
    for separator, rows in splits.items():
        if schema.header is not False and _named_header(rows, schema):
            return separator
    shares = {
        each: np.mean([len(row) > 1 for row in rows.values()] or 0) for each, rows in splits.items()
    }
    # Ids and dates hold spaces and colons, so those separate only where nothing else does.
    weak = [each for each in (" ", "::") if shares.pop(each, 0) >= 0.5]
    fitting = [each for each in shares if shares[each] == max(shares.values()) >= 0.5] or weak
    if " " in weak and all(
        re.fullmatch(r"\S+ +\S+ +\d+,\d\d?\s*", each) for each in lines.values()
    ):
        fitting = [",", " "]  # Perhaps a decimal comma.
    else:
        for separator in fitting:
            ids = "".join(cell for row in splits[separator].values() for cell in row[:2])
            if separator == "\t" or not any(each in ids for each in fitting if each != separator):
                return separator
    flags = [f"--separator={name}" for name, each in SEPARATORS.items() if each in fitting]
    problem = (
        f"it can be split in more than one way. Pass {' or '.join(flags)}."
        if fitting
        else "expected two columns. Separate them with commas, tabs, semicolons or spaces, or "
        "check --separator."
    )
    raise refusal(label, problem, ([line] for line in lines.values()))


def find_header(label: str, rows: Rows, schema: Schema) -> tuple[int, bool]:
    """Returns the line on which the table starts, and whether that line is a header."""
    if schema.header is not False and (start := _named_header(rows, schema)):
        return start, True
    start = next((line for line, row in rows.items() if _filled(row) > 1), min(rows))
    first, *below = (row for line, row in rows.items() if line >= start)
    place, has_header = f"{label}, line {start}", schema.header
    if has_header is None:
        # What pandas writes above unnamed columns is a likely first pair too.
        if first == list(map(str, range(len(first)))) and {len(first)} == set(map(len, below)):
            raise refusal(place, header_doubt(schema), [first, *below])
        # A held-out source may lack the columns of --where.
        roles = [*schema.roles, *([] if schema.is_held_out else schema.where)]
        has_index = not first[0] and len(first) > 2 and all(row[0].isdecimal() for row in below)
        has_header = (
            any(role.given and not role.given.isdecimal() for role in roles)
            or first[:3] == ["", "0", "1"]
            or (has_index and not any(map(str.isdecimal, first)))
            or _signs_of_a_header(first, below, schema) > 1
        )
    if start > min(rows) and not has_header:
        raise refusal(
            f"{label}, line {min(rows)}",
            "this is no pair, and no header was found below it that would make it a title. "
            f"Correct or remove it. If line {start} is a header, pass {schema.flag('header')}=true."
            + adjacency_advice(list(rows.values()), schema),
            rows.values(),
        )
    return start, has_header


def adjacency_advice(rows: list[list[str]], schema: Schema) -> str:
    """Names the flag for adjacency lines, unless a user has two lines, as in a table."""
    if len({row[0] for row in rows}) < len(rows):
        return ""
    lists = f"If each line lists all of a user's {schema.other.noun}s between spaces"
    return f" {lists}, pass {schema.format_flag}=adjacency."


def header_doubt(schema: Schema) -> str:
    flag = schema.flag("header")
    return f"cannot tell whether the first row is a header ({flag}=true) or a pair ({flag}=false)."


def _named_header(rows: Rows, schema: Schema) -> int | None:
    """Returns the line that names both id columns, if only titles stand above it."""
    lines, table, found = list(rows), list(rows.values()), None
    for index, row in enumerate(table[:30]):
        above, below = table[:index], table[index + 1 :]
        # Words of a title can be column names, but the rows below are then not as wide.
        fits = not below or any(len(each) >= _filled(row) for each in below)
        could_be_a_pair = not is_unmistakable(row) and _filled(row) in map(_filled, above)
        if fits and not could_be_a_pair and schema.names_both_ids(row[:MAX_COLUMNS]):
            if found is None or (row != rows[found] and lines[index - 1] == found):
                found = lines[index]
        elif _filled(row[:2]) == 2 and any(
            len(each) == len(row) and (shape(each[0]) == shape(row[0]) or each[1] == row[1])
            for each in below
        ):
            break
    return found


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def shape(cell: str) -> str:
    return re.sub(r"\d+", "9", cell)


def _signs_of_a_header(first: list[str], below: list[list[str]], schema: Schema) -> int:
    """Counts usual column names, and words above columns of numbers."""
    if not all(map(_COULD_BE_A_NAME.fullmatch, first[:2])):
        return 0
    signs = 0
    for i, cell in enumerate(first[:MAX_COLUMNS]):
        column = [row[i] for row in below if any(row[i : i + 1]) and row != first]
        is_word = bool(cell and column) and "9" not in shape(cell)
        signs += schema.is_column_name(cell) and cell not in column
        signs += cell.casefold().endswith("_id")
        signs += is_word and all("9" in shape(each) for each in column)
    return signs


def first_row_is_a_pair(
    head: list[list[str]], ids: list[int], columns: list[TextColumn], schema: Schema
) -> bool:
    """Judges a first row that is no clear header, and whose ids stand in no other pair."""
    first, *below = head
    repeats = (columns[0].equals(first[ids[0]]) & columns[1].equals(first[ids[1]])).sum() > 1
    shapes = {i: {shape(row[i]) for row in below} for i in ids}
    if _signs_of_a_header(first, below, schema):
        return False
    if repeats or any(shape(first[i]) in shapes[i] for i in ids):
        return True
    for found in shapes.values():
        if found == {"9"} or (len(below) >= 10 and len(found) == 1 and "9" in min(found)):
            return False
    if below and all(_SOUNDS_LIKE_A_NAME.search(first[i]) for i in ids):
        return False
    if not all(_COULD_BE_A_NAME.fullmatch(first[i]) and len(first[i]) > 1 for i in ids):
        return True
    # Two words that stand nowhere else are suspect only where other rows do share their ids.
    shared = [np.bincount(column.codes)[column.codes] > 1 for column in columns]
    return bool(np.mean(shared[0] | shared[1]) < 0.5)
