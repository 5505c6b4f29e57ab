"""What every format is turned into: a table of text, and the refusal that shows it."""

import dataclasses
import decimal
import functools
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.description import counted

HEAD_ROWS = 200
BYTE_ORDER_MARK = "\ufeff"
# Starts the text of a value that cannot be an id: a list, or a float too large to be exact.
NO_ID = "\0"
_ROWS_IN_CACHE = 2**15

# One column: an array of UTF-8 bytes from a text file, or a typed series.
type Cells = np.ndarray | pd.Series
# Whole columns by position, and what to call each row in a message.
type Read = tuple[dict[int, Cells], Callable[[Any], str]]


@dataclasses.dataclass
class BadCell(Exception):
    """Becomes a refusal or a note, once the row's place in its source is known."""

    row: int | np.integer
    problem: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Table:
    """A source of which only the head has been looked at.

    Attributes:
        label: What messages call it.
        head: The first rows below the header, all of one length.
        read: Reads the columns at some positions.
        form: How text or a workbook was understood. Empty where the format names the columns.
        could_be_adjacency: Spaces or tabs separate the columns, and there is no header.
    """

    label: str
    names: list[str] | None
    head: list[list[str]]
    read: Callable[[list[int]], Read]
    form: tuple[str, ...] = ()
    could_be_adjacency: bool = False

    @functools.cached_property
    def width(self) -> int:
        """A separator at the end of each line adds no column."""
        rows = [self.names or [], *self.head]
        return max((i + 1 for row in rows for i, cell in enumerate(row) if cell), default=0)

    def sample(self, position: int) -> list[str]:
        """Returns a column's first cells, less blanks and repeats of the header."""
        return [row[position] for row in self.head if row[position] and row != self.names]

    def title(self, position: int) -> str:
        return repr(self.names[position]) if self.names else f"column {position + 1}"

    def refusal(self, problem: str, place: str | None = None) -> UserError:
        return refusal(place or self.label, problem, [*filter(None, [self.names]), *self.head])


def refusal(place: str, problem: str, rows: Iterable[Sequence[str]]) -> UserError:
    """Returns the error that names a cause and its cure, above the first rows by column number."""
    shown = [{f"[{i}]": f"{cell!r}"[1:-1] for i, cell in enumerate(row[:20], 1)} for row in rows]
    frame = pd.DataFrame(shown[:4]).fillna("").to_string(index=False, max_colwidth=24)
    return UserError(f"{place}: {problem}" + f"\n{frame}" * bool(shown))


@dataclasses.dataclass(frozen=True, eq=False)
class TextColumn:
    """Row r holds `texts[codes[r]]`. The texts are distinct and sorted."""

    codes: np.ndarray
    texts: np.ndarray

    @classmethod
    def of(cls, cells: Cells) -> TextColumn:
        if isinstance(cells, np.ndarray):
            codes, distinct = _factorize_bytes(cells)
            return cls.merged(codes, as_texts(distinct))
        try:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        except TypeError, NotImplementedError:  # Cells that hold lists.
            codes, distinct = np.arange(len(cells)), cells
        return cls.merged(codes, as_texts(distinct))

    @classmethod
    def merged(cls, codes: np.ndarray, texts: Sequence[str] | np.ndarray) -> TextColumn:
        """Gives equal texts one code."""
        # With `return_index` NumPy sorts by merging, which is quick where runs are in order.
        distinct, _, merged = np.unique(
            np.array(texts, object), return_index=True, return_inverse=True
        )
        return cls(merged.astype(np.int32)[codes], distinct)

    def equals(self, text: str) -> np.ndarray:
        """Returns the mask of the rows that hold `text`."""
        return (self.texts == text)[self.codes] if text in self else np.zeros(len(self.codes), bool)

    def __contains__(self, text: str) -> bool:
        return text in self.texts[self.texts.searchsorted(text) :][:1]

    def summary(self) -> str:
        """Lists the commonest texts, and how many rows hold each."""
        counts = np.bincount(self.codes)
        top = np.argsort(-counts, kind="stable")[:10]
        return ", ".join(f"{self.texts[i][:40]!r} ({counted(counts[i], 'row')})" for i in top)

    def select(self, rows: np.ndarray) -> TextColumn:
        """Returns the rows of a mask, and forgets the texts that only other rows hold."""
        if rows.all():
            return self
        used = np.bincount(self.codes[rows], minlength=len(self.texts)) > 0
        return TextColumn((np.cumsum(used, dtype=np.int32) - 1)[self.codes[rows]], self.texts[used])


def _factorize_bytes(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers cells by a hash of their 8-byte words, with no Python object for each row."""
    if cells.dtype.kind == "S":
        size = -(-cells.itemsize // 8)
        words = np.ascontiguousarray(cells, f"S{8 * size}").view("u8").reshape(-1, size).T
        hashes = np.zeros(len(cells), np.uint64)
        for start in range(0, len(cells), _ROWS_IN_CACHE):
            piece = hashes[start : start + _ROWS_IN_CACHE]
            for word in words[:, start : start + _ROWS_IN_CACHE]:
                piece ^= (piece >> np.uint64(29)) ^ word
                piece *= np.uint64(0x9E3779B97F4A7C15)
        codes, distinct = pd.factorize(hashes)
        rows = np.empty(len(distinct), np.int32)
        rows[codes] = np.arange(len(codes), dtype=np.int32)
        # Each step is one to one, so equal hashes that agree in the other words agree in the last.
        if all(np.array_equal(word[rows][codes], word) for word in words[:-1]):
            order = np.lexsort(words[::-1, rows].byteswap())
            return np.argsort(order).astype(np.int32)[codes], cells[rows[order]]
    return pd.factorize(cells.astype(object))


def clean(cell: str) -> str:
    """Drops surrounding spaces, and the byte order mark that joining two files leaves behind."""
    return cell.removeprefix(BYTE_ORDER_MARK).strip()


def as_texts(cells: Cells | pd.Index) -> list[str]:
    """Returns each cell as a text file would hold it."""
    if isinstance(cells, np.ndarray):
        joined = b"\0".join([b"", *cells.tolist()]).decode().replace("\0" + BYTE_ORDER_MARK, "\0")
        return list(map(str.strip, joined.split("\0")[1:]))
    # As an object, a float32 would pass for exact. As a float, an integer would lose digits.
    values = cells.to_numpy(None if cells.dtype.kind == "f" else object)
    binary = {value for value in values if isinstance(value, bytes)}
    if len({*map(_readable, binary)} - {None}) < len(binary):
        return [each.hex() if isinstance(each, bytes) else cell_text(each) for each in values]
    return list(map(cell_text, values))


def _readable(value: bytes) -> str | None:
    text = value.decode(errors="surrogateescape")
    return text.strip() if text.isprintable() else None


def cell_text(value: Any) -> str:
    """7, 7.0 and "7" all give "7". A missing value gives empty text."""
    if isinstance(value, str):
        return clean(str(value))
    if isinstance(value, bytes):
        return value.hex() if (text := _readable(value)) is None else text
    if not (pd.api.types.is_scalar(value) or isinstance(value, uuid.UUID)):
        return f"{NO_ID}{value}"
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
            return f"{NO_ID}{value}"
        return str(int(value)) if value.is_integer() else str(value)
    is_whole = isinstance(value, decimal.Decimal) and value == value.to_integral_value()
    return f"{value:.0f}" if is_whole else str(value)
