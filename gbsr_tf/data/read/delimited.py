"""Text tables, in one file or in parts."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.description import counted
from gbsr_tf.data.read import layout, limits
from gbsr_tf.data.read.schema import Schema
from gbsr_tf.data.read.table import HEAD_ROWS, Read, Table, clean, refusal
from gbsr_tf.data.read.text import open_text
from gbsr_tf.settings.inputs import SEPARATORS

_BLOCK = 2**20
# Longer cells are kept as objects, so that one of them does not widen every row.
_WIDEST_CELL = 72
_FILLED = re.compile(r'[^\s,;|"\ufeff]')


def text_table(label: str, parts: list[Path], schema: Schema) -> Table | None:
    """Returns None where no part holds a row."""
    readers = [_Reader(path, lines, schema) for path in parts if (lines := _head(path, schema))]
    if not readers:
        return None
    first = readers[0]
    for each in readers:
        if (each.names, each.needed) != (first.names, first.needed):
            raise each.refusal(each.start, f"its columns are not those of {first.path.name}.")
    head = list(itertools.islice((row for each in readers for row in each.head()), HEAD_ROWS))

    def read(positions: list[int]) -> Read:
        columns, blocks = {i: np.empty(0, "S1") for i in positions}, []
        for reader in readers:
            for lines, cells in reader.blocks(positions):
                blocks.append((reader.path, lines))
                for i, piece in zip(positions, cells, strict=True):
                    # Growing in place takes half the memory of joining the pieces at the end.
                    columns[i] = columns[i].astype(np.result_type(columns[i], piece), copy=False)
                    columns[i].resize(len(columns[i]) + len(piece), refcheck=False)
                    columns[i][len(columns[i]) - len(piece) :] = piece

        def place(row: int) -> str:
            rows = ((path, line) for path, lines in blocks for line in lines)
            return "{}, line {}".format(*next(itertools.islice(rows, row, None)))

        return columns, place

    name = next(name for name, each in SEPARATORS.items() if each == first.separator)
    start = f"{'header' if first.names else 'no header, first pair'} on line {first.header_line}"
    return Table(
        label=label,
        names=first.names,
        head=head,
        read=read,
        form=(f"{name}-separated", start),
        could_be_adjacency=first.could_be_adjacency,
    )


def _head(path: Path, schema: Schema) -> dict[int, str]:
    """Returns the first lines that are not blank, cut below the field limit of `csv`."""
    with open_text(path, schema) as text:
        filled = ((n, line) for n, line in enumerate(text, 1) if _FILLED.search(line))
        lines = {n: line[:100_000].rstrip("\n") for n, line in itertools.islice(filled, HEAD_ROWS)}
    first = next(iter(lines.values()), "")
    if first.startswith("%%MatrixMarket"):
        raise UserError(f"{path} is a Matrix Market file. In Python, pass scipy.io.mmread(path).")
    if re.match(r'\{\s*"[^"]*"\s*:', first):
        raise UserError(f"{path} looks like JSON Lines. Pass {schema.format_flag}=jsonl.")
    return {} if all(map(layout.COMMENT.match, lines.values())) else lines


def _as_bytes(texts: list[str]) -> np.ndarray:
    cells = [text.encode() for text in texts]
    return np.array(cells, "S" if max(map(len, cells), default=0) <= _WIDEST_CELL else object)


def _size(cells: np.ndarray) -> int:
    """Returns a width for cells like these, with room to see that a longer one was cut."""
    return (_WIDEST_CELL if cells.dtype == object else cells.itemsize) // 8 * 8 + 8


class _Reader:
    """One file. `csv` says what its rows are; NumPy reads the blocks that leave no doubt."""

    def __init__(self, path: Path, lines: dict[int, str], schema: Schema) -> None:
        self.path, self.schema = path, schema
        top = itertools.takewhile(lambda n: lines[n].startswith(("#", "%", "sep=")), lines)
        last = max((n for n in top if layout.COMMENT.match(lines[n])), default=0)
        content = {n: line for n, line in lines.items() if n > last}
        # NumPy writes the names of the columns as a comment.
        comments = {n: line.lstrip("#% ") for n, line in lines.items() if n <= last}
        self.separator = layout.find_separator(str(path), content, schema)
        rows = layout.split_lines(content, self.separator, schema)
        self.start, has_header = layout.find_header(str(path), rows, schema)
        self.shown = [row for n, row in rows.items() if n >= self.start]
        first = self.shown[0]
        self.names, self.header_line = first if has_header else None, self.start
        for n, row in layout.split_lines(comments, self.separator, schema).items():
            is_header = len(row) == len(first) and schema.names_both_ids(row)
            if is_header and schema.header is not False and not schema.names_both_ids(first):
                self.names, self.header_line, has_header = row, n, False
        self.start += has_header
        self.could_be_adjacency = self.separator in " \t" and not has_header
        self.width, self.needed = len(first), max(i for i, cell in enumerate(first) if cell) + 1
        if self.width > limits.MAX_COLUMNS:
            problem = f"it is past the limit of {limits.MAX_COLUMNS:,} columns."
            raise self.refusal(self.start, problem, may_be_lists=True)

    def refusal(self, line: int, problem: str, may_be_lists: bool = False) -> UserError:
        if may_be_lists and self.separator in " \t":
            problem += layout.adjacency_advice(self.shown, self.schema)
        return refusal(f"{self.path}, line {line}", problem, self.shown)

    def head(self) -> Iterator[list[str]]:
        with open_text(self.path, self.schema, skip=self.start - 1) as text:
            for *_, row in self._rows(text, self.start):
                yield list(map(clean, row))

    def blocks(self, positions: list[int]) -> Iterator[tuple[Iterable[int], list[np.ndarray]]]:
        """Yields the line of each row, and the cells of each column."""
        head, line = list(itertools.islice(self.head(), HEAD_ROWS)), self.start
        sizes = {i: _size(_as_bytes([row[i] for row in head])) for i in positions}
        with open_text(self.path, self.schema, skip=line - 1) as text:
            while block := text.read(_BLOCK) + text.readline():
                if (plain := self._plain(block, sizes)) is not None:
                    yield range(line, line + len(plain)), [plain[f"f{i}"] for i in positions]
                    line += len(plain)
                    continue
                # A quoted field may run on past the block.
                end, starts, rows = line + block.count("\n") + (block[-1] != "\n"), [], []
                lines = itertools.chain(io.StringIO(block), text)
                for start, after, row in self._rows(lines, line):
                    starts.append(start)
                    rows.append(tuple(row))
                    if (line := after) >= end:
                        break
                cells = {i: _as_bytes([row[i] for row in rows]) for i in positions}
                sizes = {i: max(sizes[i], _size(cells[i])) for i in positions}
                yield np.array(starts, np.int32), list(cells.values())

    def _plain(self, block: str, sizes: dict[int, int]) -> np.ndarray | None:
        """Returns a block's records if each line is one full row. `csv` is far slower."""
        block, mark = layout.prepared(block.removesuffix("\n"), self.separator)
        quote = '"' if self.schema.options.quoting and '"' in block else None
        whole_fields = rf'(?:[^"]*+(?<![^{mark}\n"])"[^"\n]*+"(?![^{mark}\n"]))*+[^"]*+'
        if (
            max(sizes.values()) > _WIDEST_CELL
            or self.schema.options.backslash_escapes
            or not block.strip()
            or (quote and (mark == " " or not re.fullmatch(whole_fields, block)))
        ):
            return None
        # As Latin-1, NumPy stores the bytes of UTF-8 unchanged.
        lines = block.encode().decode("latin-1").split("\n")
        if mark == " " and any(gap in block for gap in ("  ", " \n", "\n ")):
            lines = [" ".join(filter(None, line.split(" "))) for line in lines]
        fields = [(f"f{i}", f"S{sizes.get(i, 1)}") for i in range(self.width)]
        try:
            records = np.loadtxt(lines, fields, None, mark, quotechar=quote, ndmin=1)
        except ValueError:
            return None
        # A cell that fills its size may have been cut, and a blank one may be a blank row's.
        octets = {i: records[f"f{i}"][:, None].view(np.uint8) for i in sizes}
        is_cut = any(each[:, -1].any() for each in octets.values())
        is_filled = np.any([each[:, 0] > ord(" ") for each in octets.values()], 0).all()
        return records if len(records) == len(lines) and is_filled and not is_cut else None

    def _holds_rows(self, row: list[str], first_cells: set[str]) -> bool:
        """Two stray quotes make valid CSV of the rows between them. They start like other rows."""
        for position, cell in enumerate(row[1:], 1):
            last = cell.rpartition("\n")[2].split(self.separator)
            if "\n" in cell and len(last) == position + 1:
                is_alike = layout.shape(row[0]) == layout.shape(last[0]) != last[0]
                if is_alike or last[0] in first_cells:
                    return True
        return False

    def _rows(self, text: Iterable[str], first_line: int) -> Iterator[tuple[int, int, list[str]]]:
        """Yields each row that is not blank, after its first line and the line that follows it."""
        options, latest, line = self.schema.options, "", first_line
        first_cells = set()

        def lines() -> Iterator[str]:
            nonlocal latest
            for latest in text:
                yield layout.prepared(latest.removesuffix("\n"), self.separator)[0] + "\n"

        reader = csv.reader(
            lines(),
            delimiter=layout.prepared("", self.separator)[1],
            skipinitialspace=True,
            quotechar='"' if options.quoting else None,
            escapechar="\\" if options.backslash_escapes else None,
            strict=True,
        )
        try:
            for row in reader:
                start, line = line, first_line + reader.line_num
                if not clean("".join(row)):
                    continue
                first_cells.add(row[0])
                if line > start + 1 and self._holds_rows(row, first_cells):
                    line = start
                    raise csv.Error
                if len(row) != self.width:
                    if len(row) < self.needed or clean("".join(row[self.width :])):
                        problem = (
                            f"{counted(len(row), 'field')}, expected {self.needed}. Correct the "
                            "row, and quote any field that holds the separator."
                        )
                        raise self.refusal(start, problem, may_be_lists=True)
                    row = (row + [""] * self.width)[: self.width]
                yield start, line, row
        except csv.Error as error:
            if "field limit" in str(error) and first_line + reader.line_num == line + 1:
                problem = f"a field is past the limit of {csv.field_size_limit():,} characters."
            elif '\\"' in latest and not options.backslash_escapes:
                problem = 'a quote is written as \\", where CSV has "". Pass --backslash_escapes.'
            else:
                problem = (
                    "a quote opens a field and does not close it where the field ends. Remove it, "
                    'or quote the whole field and write each quote inside as "". If no field of '
                    "the file is quoted, pass --quoting=false."
                )
            raise self.refusal(line, problem) from None
