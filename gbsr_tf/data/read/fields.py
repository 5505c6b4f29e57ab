"""Splits the rows of a text table into fields, and refuses bad rows by their line."""

import contextlib
import csv
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.description import counted
from gbsr_tf.data.read.columns import Columns, Schema
from gbsr_tf.data.read.layout import Layout
from gbsr_tf.data.read.pairs import ColumnBuilder, TextColumn, clean
from gbsr_tf.data.read.text import BYTE_ORDER_MARK, open_text

_BLANK = ("", BYTE_ORDER_MARK)
_CELLS_AT_A_TIME = 2_000_000
# Numbers and names, UUIDs, SHA-256 digests. Multiples of 8.
_FIELD_WIDTHS = (16, 40, 72)


@dataclasses.dataclass(frozen=True)
class TextTable:
    """pandas splits the fields. It pads, cuts and joins bad rows unasked, so `csv` checks them."""

    path: Path
    layout: Layout
    schema: Schema

    @property
    def first_row(self) -> list[str]:
        return self.layout.rows[0]

    def read(self, columns: Columns) -> list[TextColumn]:
        """Returns the used columns, header included. Only a wholly blank row lacks an id."""
        self._check_rows(columns)
        return self.read_unchecked(columns.used)

    def read_unchecked(self, positions: list[int]) -> list[TextColumn]:
        """Returns any columns of a table that `read` has passed."""
        # Fixed-width bytes are several times faster than a Python string for each field.
        for width in _FIELD_WIDTHS:
            if fields := self._read_bytes(positions, width):
                return fields
        builders = {position: ColumnBuilder() for position in positions}
        with self._chunks(positions, object) as chunks:
            for chunk in chunks:
                for position, builder in builders.items():
                    builder.extend(chunk[position].to_numpy())
        return [builder.build() for builder in builders.values()]

    def _read_bytes(self, positions: list[int], width: int) -> list[TextColumn] | None:
        """Returns None if a field fills `width`, since it may have been cut."""
        pieces: dict[int, list[np.ndarray]] = {position: [] for position in positions}
        with self._chunks(positions, f"S{width}") as chunks:
            for chunk in chunks:
                for position, piece in pieces.items():
                    piece.append(np.array(chunk[position], f"S{width}"))
                    if piece[-1].view(np.uint8)[width - 1 :: width].any():
                        return None
        return [_from_bytes(np.concatenate(pieces.pop(position))) for position in positions]

    @contextlib.contextmanager
    def _chunks(self, positions: list[int], dtype: Any) -> Iterator[Iterator[pd.DataFrame]]:
        with self._open() as text:
            yield pd.read_csv(
                text,
                sep=r"\s+" if self.layout.separator == " " else self.layout.separator,
                header=None,
                dtype=dtype,
                na_filter=False,
                skipinitialspace=True,
                quoting=self.schema.quoting,
                usecols=positions,
                chunksize=_CELLS_AT_A_TIME // len(self.first_row),
                low_memory=False,
            )

    @contextlib.contextmanager
    def _open(self) -> Iterator[TextIO]:
        with open_text(self.path, self.schema.encoding) as text:
            for _ in range(self.layout.first_line - 1):
                text.readline()
            yield text

    def _reader(self, text: TextIO) -> Any:
        separator = self.layout.separator
        lines = (
            (line.replace("\t", " ").strip() + "\n" for line in text) if separator == " " else text
        )
        return csv.reader(
            lines,
            delimiter=separator,
            skipinitialspace=True,
            quoting=self.schema.quoting,
            strict=True,
        )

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
                    elif (
                        len(row) != width
                        or row[user].strip() in _BLANK
                        or row[other].strip() in _BLANK
                    ):
                        self._check_row(above + lines_read, row, columns)
            except csv.Error as error:
                if "field limit" in str(error) and reader.line_num == lines_read + 1:
                    raise UserError(
                        f"{self.path}, line {above + reader.line_num}: a field is past the limit "
                        f"of {csv.field_size_limit():,} characters. Leave that column out."
                    ) from None
                raise self._stray_quote(above + lines_read + 1) from None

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

    def place(self, position: int, cell: str) -> str:
        """Returns the file and line on which a column first holds `cell`."""
        with self._open() as text:
            reader = self._reader(text)
            for row in reader:
                if any(map(clean, row)) and clean("".join(row[position : position + 1])) == cell:
                    break
        return f"{self.path}, line {self.layout.first_line - 1 + reader.line_num}"

    def _wrong_width(self, line: int, row: list[str], expected: str) -> UserError:
        return UserError(
            f"{self.path}, line {line}: {counted(len(row), 'field')}, expected {expected}. "
            "Correct the row, and quote any field that holds the separator. If each line lists "
            f"all of a user's {self.schema.other.noun}s, pass {self.schema.format_flag}=adjacency."
        )

    def _stray_quote(self, line: int) -> UserError:
        return UserError(
            f"{self.path}, line {line}: a quote opens a field and does not close it where the "
            'field ends. Remove it, or quote the whole field and write each quote inside as "". '
            "If no field of the file is quoted, pass --quoting=false."
        )


def _from_bytes(cells: np.ndarray) -> TextColumn:
    """Numbers the distinct cells, eight bytes at a time."""
    codes, count = np.zeros(len(cells), np.int64), 1
    for word in cells.view(np.uint64).reshape(len(cells), -1).T:
        if not word.any():
            break
        word_of_code = np.empty(count, np.uint64)
        word_of_code[codes] = word
        if not np.array_equal(word_of_code[codes], word):
            word_codes, words = pd.factorize(word)
            codes = pd.factorize(codes * len(words) + word_codes)[0] if count > 1 else word_codes
            count = codes.max() + 1
    row_of_code = np.empty(count, np.int64)
    row_of_code[codes] = np.arange(len(cells))
    return TextColumn.from_cells(codes, [cell.decode() for cell in cells[row_of_code].tolist()])
