"""What every reader returns: two columns of ids, and perhaps a number for each pair."""

import collections
import dataclasses
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.columns import Columns, Schema, column_title
from gbsr_tf.data.read.text import BYTE_ORDER_MARK

SAMPLE_ROWS = 200

_WORDS_FOR_NUMBERS = {
    word: number
    for number, words in {
        1: "true yes trust trusted friend friends accepted confirmed active follow following",
        0: "false no pending unfollowed removed",
        -1: "distrust distrusted foe enemy blocked muted rejected declined",
    }.items()
    for word in words.split()
}
# Larger numbers are times or ids, which would each cost a conversion in Python.
_LARGEST_TRUST = 1e6


def clean(cell: str) -> str:
    """Drops surrounding spaces, and the byte order mark that joining two files leaves behind."""
    return cell.removeprefix(BYTE_ORDER_MARK).strip()


@dataclasses.dataclass(frozen=True)
class TextColumn:
    """Row r holds `texts[codes[r]]`, so memory goes to each distinct text only once."""

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def from_cells(cls, codes: np.ndarray, cells: Iterable[str]) -> "TextColumn":
        """Cleans the cells. Those that differ only in surrounding spaces get one code."""
        cleaned: dict[str, int] = {}
        merged = [cleaned.setdefault(clean(cell), len(cleaned)) for cell in cells]
        return cls(np.array(merged, np.int32)[codes], list(cleaned))

    def equals(self, text: str) -> np.ndarray:
        """Returns the mask of the rows that hold `text`."""
        return self.codes == (self.texts.index(text) if text in self.texts else -1)

    def select(self, rows: np.ndarray) -> "TextColumn":
        """Returns the rows of a mask, and forgets the texts that only other rows hold."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return TextColumn(renumbered[codes], list(itertools.compress(self.texts, used)))


class ColumnBuilder:
    """Collects a `TextColumn` piece by piece."""

    def __init__(self) -> None:
        self._codes = collections.defaultdict[str, int](itertools.count().__next__)
        self._pieces = [np.empty(0, np.int32)]

    def extend(self, cells: Iterable[str]) -> "ColumnBuilder":
        self._pieces.append(np.fromiter(map(self._codes.__getitem__, cells), np.int32))
        return self

    def build(self) -> TextColumn:
        return TextColumn.from_cells(np.concatenate(self._pieces), self._codes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pairs:
    """The rows of one source.

    Attributes:
        label: What messages call the source.
        users: The first id of each row. Adjacency lines may add texts that no row holds.
        others: The item or the friend.
        values: The rating or trust of each row; NaN for a link that has none.
        reading: How the source was understood, for the data report.
        notes: What else the report should say about it.
        width: The number of columns of a table.
        ids_are_sure: As in `Columns`.
    """

    label: str
    users: TextColumn
    others: TextColumn
    values: np.ndarray | None = None
    reading: str = ""
    notes: tuple[str, ...] = ()
    width: int = 2
    ids_are_sure: bool = False

    @property
    def name(self) -> str:
        """The label without its folders, which have no place in a report that may be shared."""
        return PurePath(self.label).name


def no_pairs(label: str) -> Pairs:
    """Returns what an empty source holds."""
    return Pairs(label=label, users=ColumnBuilder().build(), others=ColumnBuilder().build())


def parse_number(text: str) -> float:
    """Reads a number as spreadsheets write it too, with a decimal comma. NaN if it is none."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-").replace(",", ".")
    try:
        return float(_WORDS_FOR_NUMBERS.get(text, text))
    except ValueError:
        return math.nan


def read_values(
    column: TextColumn, columns: Columns, schema: Schema, place: Callable[[str], str]
) -> np.ndarray | None:
    """Returns the rating or trust of each row, or None if a guessed column holds no trust.

    Args:
        place: Says where a text first stands, for messages.
    """
    numbers = np.array([parse_number(text) for text in column.texts])
    if schema.is_social and columns.value_is_guessed:
        return None if np.isnan(numbers).all() else numbers[column.codes]
    for text, number in zip(column.texts, numbers, strict=True):
        if schema.is_social:
            if math.isnan(number) and text:
                raise UserError(
                    f"{place(text)}: the trust {text!r} is not a number. Correct it, name "
                    "another column with --trust_column, or pass --trust_column=none."
                )
        elif math.isnan(number):
            raise UserError(
                f"{place(text)}: --min_rating needs a number, not {text!r}. Correct it, or name "
                "another column with --rating_column."
            )
        elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise UserError(
                f"{place(text)}: the comma of the rating {text!r} may mark decimals or thousands. "
                "Save the ratings with a decimal point and without grouping."
            )
    return numbers[column.codes]


def check_unused_values(
    samples: dict[int, list[str]],
    names: Sequence[str] | None,
    schema: Schema,
    *,
    read: Callable[[list[int]], list[TextColumn]],
    place: Callable[[int, str], str],
) -> tuple[str, ...]:
    """Refuses links that an ignored column may mark as distrust. Returns notes on low ratings.

    Args:
        samples: The first cells of each of the `unused_value_columns`, by position.
        read: Returns whole columns.
        place: Says where a column first holds a text, for messages.
    """
    whole = [i for i, sample in samples.items() if _sample_may_mislead(sample, schema)]
    cells = dict(samples)
    if whole:
        cells.update(zip(whole, (column.texts for column in read(whole)), strict=True))
    for position, texts in cells.items():
        numbers = np.array([parse_number(text) for text in texts])
        if not (numbers <= 0).any():
            continue
        title = column_title(position, names)
        if not schema.is_social:
            return (
                f"{title} holds values of zero or less, and those rows count as positives too "
                "(--min_rating sets low ratings aside).",
            )
        # Zero is no verdict in a count, but it is where the only other value is one.
        if (numbers < 0).any() or set(numbers[numbers > 0]) == {1}:
            text = texts[np.nanargmin(numbers)]
            raise UserError(
                f"{place(position, text)}: does {text!r} in {title} mean distrust? If so, name "
                "that column with --trust_column. If not, name the column that does, or pass "
                "--trust_column=none."
            )
    return ()


def _sample_may_mislead(sample: list[str], schema: Schema) -> bool:
    """One distrust link matters. For a note on ratings a sample will do, unless they are sorted."""
    if not schema.is_social:
        return len(set(sample)) == 1
    return not any(sample) or any(abs(parse_number(text)) < _LARGEST_TRUST for text in sample)
