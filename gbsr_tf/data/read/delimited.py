"""Reads text with a pair in each row."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Collection
from pathlib import Path

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import limits
from gbsr_tf.data.read.adjacency import resembles_adjacency
from gbsr_tf.data.read.columns import (
    Columns,
    Schema,
    describe_columns,
    find_columns,
    is_column_name,
    is_unmistakable_header,
    names_both_ids,
    unused_value_columns,
)
from gbsr_tf.data.read.fields import TextTable
from gbsr_tf.data.read.layout import find_layout, starts_with_header
from gbsr_tf.data.read.pairs import (
    SAMPLE_ROWS,
    Pairs,
    TextColumn,
    check_unused_values,
    no_pairs,
    read_values,
)
from gbsr_tf.data.read.text import open_text
from gbsr_tf.settings.inputs import SEPARATORS, InputOptions

# Below the field limit of `csv`, so that splitting the sample cannot fail.
_SAMPLE_LINE_LENGTH = 100_000
_FILLED = re.compile(r'[^\s,;|"\ufeff]')


def read_table(
    path: Path, schema: Schema, options: InputOptions, known_users: Collection[str]
) -> Pairs:
    """Reads a file that `check_text` has passed."""
    with open_text(path, schema.encoding) as text:
        filled = (
            (number, line[:_SAMPLE_LINE_LENGTH].rstrip("\n"))
            for number, line in enumerate(text, 1)
            if _FILLED.search(line)
        )
        lines = dict(itertools.islice(filled, SAMPLE_ROWS))
    if not lines:
        return no_pairs(str(path))
    layout = find_layout(str(path), lines, options.separator, schema)
    if len(layout.rows[0]) > limits.MAX_COLUMNS:
        raise UserError(
            f"{path} is past the limit of {limits.MAX_COLUMNS:,} columns. If each line lists all "
            f"of a user's {schema.other.noun}s, pass {schema.format_flag}=adjacency."
        )
    return _read(TextTable(path, layout, schema), known_users)


def _read(table: TextTable, known_users: Collection[str]) -> Pairs:
    label, schema, first = str(table.path), table.schema, table.first_row
    has_header = True if schema.header is None and _plainly_has_header(table) else schema.header
    columns = find_columns(label, first if has_header else None, len(first), schema)
    users, others, *values = table.read(columns)
    keep = ~users.equals("")
    if has_header is None:
        ids = {columns.user: users.select(keep), columns.other: others.select(keep)}
        has_header = starts_with_header(table.layout.rows, ids, known_users, schema)
        if has_header is None:
            raise _header_in_doubt(table)
        if has_header:
            by_position, columns = columns, find_columns(label, first, len(first), schema)
            if columns.used != by_position.used[: len(columns.used)]:
                declared = dataclasses.replace(schema, header=True)
                return _read(dataclasses.replace(table, schema=declared), known_users)
    if has_header:
        # Files that were joined end to end repeat their header.
        keep &= ~(users.equals(first[columns.user]) & others.equals(first[columns.other]))
    users, others = users.select(keep), others.select(keep)
    if schema.header is None:
        _check_header_choice(table, columns, has_header, users, others)
    _check_only_pairs(table, columns, has_header, users)

    numbers = None
    if columns.value is not None:
        place = functools.partial(table.place, columns.value)
        numbers = read_values(values[0].select(keep), columns, schema, place)
    if numbers is None:
        columns = dataclasses.replace(columns, value=None)
    names, rows = first if has_header else None, table.layout.rows[has_header:]
    samples = {
        i: [row[i] for row in rows if i < len(row)]
        for i in unused_value_columns(columns, names, len(first), schema)
    }
    return Pairs(
        label=label,
        users=users,
        others=others,
        values=numbers,
        reading=_describe(table, columns, has_header),
        notes=check_unused_values(
            samples,
            names,
            schema,
            read=lambda positions: [each.select(keep) for each in table.read_unchecked(positions)],
            place=table.place,
        ),
        width=max(i for i, cell in enumerate(first) if cell) + 1,
        ids_are_sure=columns.ids_are_sure,
    )


def _plainly_has_header(table: TextTable) -> bool:
    """Says whether the first row is a header that decides which columns to read."""
    (first, *below), schema = table.layout.rows, table.schema
    given = [role.given for role in (schema.user, schema.other, schema.value) if role]
    if names_both_ids(first, schema) or any(name and not name.isdecimal() for name in given):
        return True
    # pandas leaves the name of its index column empty, and numbers unnamed columns.
    if first[:3] == ["", "0", "1"]:
        return True
    if any(map(str.isdecimal, first)):
        return False
    has_index = len(first) > 2 and not first[0] and all(row[0].isdecimal() for row in below)
    names = {cell for cell in first if is_column_name(cell, schema)}
    return has_index or (len(names) > 1 and not any(names.intersection(row) for row in below))


def _check_header_choice(
    table: TextTable, columns: Columns, has_header: bool, users: TextColumn, others: TextColumn
) -> None:
    """Refuses a header whose words are also ids, and a header further down."""
    first, *below = table.layout.rows
    recurs = first[columns.user] in users.texts or first[columns.other] in others.texts
    if has_header and recurs and not is_unmistakable_header(first):
        raise _header_in_doubt(table)
    for row in below:
        ids = [row[i] for i in (columns.user, columns.other) if i < len(row)]
        if row != first and is_unmistakable_header(ids) and names_both_ids(ids, table.schema):
            raise UserError(
                f"{table.place(columns.user, ids[0])}: {ids} looks like a header, but rows stand "
                "above it. Remove them or it. If it is a pair, say with --header=true or "
                "--header=false whether the file starts with a header."
            )


def _check_only_pairs(
    table: TextTable, columns: Columns, has_header: bool, users: TextColumn
) -> None:
    """Refuses what splits into columns well enough, and yet is no list of pairs."""
    schema = table.schema
    if table.layout.title_line and not has_header:
        raise UserError(
            f"{table.path}, line {table.layout.title_line}: this is no pair, and no header "
            "was found below it that would make it a title. Correct or remove it. If line "
            f"{table.layout.first_line} is a header, pass --header=true."
        )
    if comment := next((user for user in users.texts if user[:2] in ("#", "# ")), None):
        raise UserError(
            f"{table.place(columns.user, comment)}: a comment may only stand above the table."
        )
    if schema.format == "auto" and resembles_adjacency(table.layout, has_header, users):
        raise UserError(
            f"{table.path} names each user once, so a line may list all of a user's "
            f"{schema.other.noun}s. If so, pass {schema.format_flag}=adjacency. If each row "
            f"is one pair, pass {schema.format_flag}=table."
        )


def _describe(table: TextTable, columns: Columns, has_header: bool) -> str:
    name = next(name for name, each in SEPARATORS.items() if each == table.layout.separator)
    start = "header on" if has_header else "no header, first pair on"
    chosen = describe_columns(columns, table.first_row if has_header else None, table.schema)
    return f"{name}-separated, {start} line {table.layout.first_line}, {chosen}"


def _header_in_doubt(table: TextTable) -> UserError:
    alone = " (--social_header for this file alone)" if table.schema.is_social else ""
    return UserError(
        f"{table.path}, line {table.layout.first_line}: cannot tell whether "
        f"{table.first_row[:5]} is a header or a pair. Pass --header=true or --header=false{alone}."
    )
