"""Reads text with a pair in each row."""

import contextlib
import csv
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from gbsr_tf.data import limits
from gbsr_tf.data.adjacency import resembles_adjacency
from gbsr_tf.data.columns import (
    Columns,
    Schema,
    describe_columns,
    find_columns,
    is_column_name,
    names_both_ids,
)
from gbsr_tf.data.layout import Layout, find_layout, starts_with_header
from gbsr_tf.data.options import SEPARATORS, InputOptions
from gbsr_tf.data.pairs import ColumnBuilder, Pairs, TextColumn, clean, no_pairs, read_values
from gbsr_tf.data.report import counted
from gbsr_tf.data.text import open_text
from gbsr_tf.errors import UserError

_SAMPLE_LINES = 200
_SAMPLE_LINE_LENGTH = 20_000
_CELLS_AT_A_TIME = 2_000_000
_FILLED = re.compile(r'[^\s,;|"\ufeff]')


def read_table(
    path: Path, schema: Schema, options: InputOptions, known_users: Collection[str]
) -> Pairs:
    """Reads a file that `check_text` has passed."""
    with open_text(path, options.encoding) as text:
        filled = (
            (number, line[:_SAMPLE_LINE_LENGTH].rstrip("\n"))
            for number, line in enumerate(text, 1)
            if _FILLED.search(line)
        )
        lines = dict(itertools.islice(filled, _SAMPLE_LINES))
    if not lines:
        return no_pairs(str(path))
    layout = find_layout(str(path), lines, options.separator, schema)
    return _Table(path, options.encoding, layout, schema).read(known_users)


class _Table:
    """pandas splits the fields. It pads, cuts and joins bad rows unasked, so `csv` checks them."""

    def __init__(self, path: Path, encoding: str, layout: Layout, schema: Schema) -> None:
        self.path, self.encoding, self.layout, self.schema = path, encoding, layout, schema
        self.first_row = layout.rows[0]

    def read(self, known_users: Collection[str]) -> Pairs:
        schema, first = self.schema, self.first_row
        has_header = schema.header
        if has_header is None and self._plainly_has_header():
            has_header = True
        if len(first) < 2:
            raise self._wrong_width(self.layout.first_line, first, "at least 2")
        if has_header:
            limits.check_limit(self.path, len(first), limits.MAX_COLUMNS, "columns")
        columns = find_columns(str(self.path), first if has_header else None, len(first), schema)
        self._check_rows(columns)
        users, others, *values = self._split_fields(columns)

        # Every row with a blank id is wholly blank, or the check would have refused it.
        keep = ~users.equals("")
        if has_header is None:
            ids = {columns.user: users.select(keep), columns.other: others.select(keep)}
            has_header = starts_with_header(self.layout.rows, ids, known_users, schema)
            if has_header is None:
                raise self._header_in_doubt()
            if has_header and columns != find_columns(str(self.path), first, len(first), schema):
                declared = dataclasses.replace(schema, header=True)
                return _Table(self.path, self.encoding, self.layout, declared).read(known_users)
        if has_header:
            # Files that were joined end to end repeat their header.
            keep &= ~(users.equals(first[columns.user]) & others.equals(first[columns.other]))
        users, others = users.select(keep), others.select(keep)
        if schema.format == "auto" and resembles_adjacency(self.layout, has_header, users):
            raise UserError(
                f"{self.path} names each user once, so a line may list all of a user's "
                f"{schema.other.noun}s. If so, pass {schema.format_flag}=adjacency. If each row "
                f"is one pair, pass {schema.format_flag}=table."
            )
        if schema.header is None:
            self._check_no_second_header(columns, has_header)

        numbers = None
        if values:
            numbers = read_values(
                values[0].select(keep),
                columns,
                schema,
                named=has_header,
                place=lambda text: self._place(columns.used[2], text),
            )
        if numbers is None:
            columns = dataclasses.replace(columns, value=None)
        reading = self._describe(columns, has_header)
        return Pairs(
            label=str(self.path), users=users, others=others, values=numbers, reading=reading
        )

    def _plainly_has_header(self) -> bool:
        first, schema = self.first_row, self.schema
        given = [role.given for role in (schema.user, schema.other, schema.value) if role]
        named_by_flag = any(name and not name.isdecimal() for name in given)
        # pandas leaves the name of its index column empty.
        has_index = (
            not first[0]
            and len(first) > 2
            and all(first[1:])
            and all(row[0].isdecimal() for row in self.layout.rows[1:])
            and (first[1:3] == ["0", "1"] or not any(map(str.isdecimal, first)))
        )
        names = {cell for cell in first if is_column_name(cell, schema)}
        return (
            named_by_flag
            or has_index
            or names_both_ids(first, schema)
            or (
                len(names) > 1
                and not any(names.intersection(row) for row in self.layout.rows[1:])
                and not any(map(str.isdecimal, first))
            )
        )

    @contextlib.contextmanager
    def _open(self) -> Iterator[TextIO]:
        with open_text(self.path, self.encoding) as text:
            for _ in range(self.layout.first_line - 1):
                text.readline()
            yield text

    def _reader(self, text: TextIO) -> Any:
        separator = self.layout.separator
        lines = (
            (line.replace("\t", " ").strip() + "\n" for line in text) if separator == " " else text
        )
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

    def _check_rows(self, columns: Columns) -> None:
        """Refuses the first row that is ragged, lacks an id or has a stray quote."""
        width, user, other = len(self.first_row), columns.user, columns.other
        above, lines_read = self.layout.first_line - 1, 0
        with self._open() as text:
            reader = self._reader(text)
            try:
                for row in reader:
                    lines_read += 1
                    if reader.line_num != lines_read:
                        self._check_line_breaks(above + lines_read, row, columns)
                        self._check_row(above + lines_read, row, columns)
                        lines_read = reader.line_num
                    elif not (len(row) == width and row[user].strip() and row[other].strip()):
                        self._check_row(above + lines_read, row, columns)
            except csv.Error as error:
                if "field limit" in str(error) and reader.line_num == lines_read + 1:
                    raise UserError(
                        f"{self.path}, line {above + reader.line_num}: a field is past the limit "
                        f"of {csv.field_size_limit():,} characters. Leave that column out."
                    ) from None
                raise self._stray_quote(above + lines_read + 1) from None
        limits.check_limit(self.path, width, limits.MAX_COLUMNS, "columns")

    def _check_row(self, line: int, row: list[str], columns: Columns) -> None:
        cells = [clean(cell) for cell in row]
        if not any(cells):
            return
        # A separator at the end of a line adds no column.
        needed = max(i for i, cell in enumerate(self.first_row) if cell) + 1
        if len(cells) < max(needed, columns.other + 1) or any(cells[len(self.first_row) :]):
            raise self._wrong_width(line, row, f"{needed}, as on line {self.layout.first_line}")
        for role, position in (
            (self.schema.user, columns.user),
            (self.schema.other, columns.other),
        ):
            if not any(cells[position : position + 1]):
                raise UserError(
                    f"{self.path}, line {line}: the {role.noun} id is missing. "
                    "Fill it in or remove the row."
                )

    def _check_line_breaks(self, line: int, row: list[str], columns: Columns) -> None:
        """A quoted review may span lines. An id may not, nor may text that holds whole rows."""
        for position, cell in enumerate(row):
            later_lines = cell.split("\n")[1:]
            counts = [each.count(self.layout.separator) for each in later_lines if each]
            holds_rows = counts and counts[-1] == position and set(counts[:-1]) <= {len(row) - 1}
            if later_lines and (position in columns.used or (holds_rows and position)):
                raise self._stray_quote(line)

    def _split_fields(self, columns: Columns) -> list[TextColumn]:
        builders = {position: ColumnBuilder() for position in columns.used}
        with self._open() as text:
            for chunk in pd.read_csv(
                text,
                sep=r"\s+" if self.layout.separator == " " else self.layout.separator,
                header=None,
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                usecols=columns.used,
                chunksize=_CELLS_AT_A_TIME // len(self.first_row),
            ):
                for position, builder in builders.items():
                    builder.extend(chunk[position].to_numpy())
        return [builder.build() for builder in builders.values()]

    def _check_no_second_header(self, columns: Columns, has_header: bool) -> None:
        header = self.first_row if has_header else None
        for row in self.layout.rows[1:]:
            ids = [row[i] for i in (columns.user, columns.other) if i < len(row)]
            if row != header and len(ids) == 2 and names_both_ids(ids, self.schema):
                raise UserError(
                    f"{self._place(columns.user, ids[0])}: {ids} looks like a second header. "
                    "Remove it or, if it is a pair, say with --header=true or --header=false "
                    "whether the file starts with one."
                )

    def _place(self, position: int, cell: str) -> str:
        with self._open() as text:
            reader = self._reader(text)
            for row in reader:
                if any(map(clean, row)) and clean("".join(row[position : position + 1])) == cell:
                    break
        return f"{self.path}, line {self.layout.first_line - 1 + reader.line_num}"

    def _describe(self, columns: Columns, has_header: bool) -> str:
        name = next(name for name, each in SEPARATORS.items() if each == self.layout.separator)
        start = "header on" if has_header else "no header, first pair on"
        chosen = describe_columns(columns, self.first_row if has_header else None, self.schema)
        return f"{name}-separated, {start} line {self.layout.first_line}, {chosen}"

    def _wrong_width(self, line: int, row: list[str], expected: str) -> UserError:
        return UserError(
            f"{self.path}, line {line}: {counted(len(row), 'field')}, expected {expected}. "
            "Correct the row, and quote any field that holds the separator. If each line lists "
            f"all of a user's {self.schema.other.noun}s, pass {self.schema.format_flag}=adjacency."
        )

    def _stray_quote(self, line: int) -> UserError:
        return UserError(
            f"{self.path}, line {line}: a quote opens a field and does not close it where the "
            'field ends. Remove it, or quote the whole field and write each quote inside as "".'
        )

    def _header_in_doubt(self) -> UserError:
        alone = " (--social_header for this file alone)" if self.schema.is_social else ""
        return UserError(
            f"{self.path}, line {self.layout.first_line}: cannot tell whether "
            f"{self.first_row[:5]} is a header or a pair. "
            f"Pass --header=true or --header=false{alone}."
        )
