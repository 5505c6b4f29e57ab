"""Reads numbers and times."""

import contextlib
import math
import re
import shlex
import unicodedata
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from gbsr_tf.data.read.table import HEAD_ROWS, NO_ID, BadCell, Cells, TextColumn, as_texts

_WORDS_FOR_NUMBERS = {
    word: number
    for number, words in {
        1: "true yes trust trusted friend friends accepted confirmed active follow following",
        0: "false no pending unfollowed removed",
        -1: "distrust distrusted foe enemy blocked muted rejected declined",
    }.items()
    for word in words.split()
}
# Seconds from 1970 to the years 1995 and 2039.
_EARLIEST, _LATEST = 8e8, 2.2e9
_COMPACT_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_MONTH = r"[0-3]?\d[-/.][0-3]?\d"
_DAY = (
    rf"\d{{4}}[-/.]{_DAY_AND_MONTH}|{_DAY_AND_MONTH}[-/.](19|20)?\d\d|{_COMPACT_DAY}|(\w{{3}},? )?"
    rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? (\S+ \S+ )?)(\d\d)?\d\d"
)
_DATE = re.compile(rf"(?i)({_DAY})([T ]\d\d?:\d\d.*)?|\d\d?:\d\d(:\d\d.*)?")
_PRICE = re.compile(r"-?\d+[.,]\d?[1-9]0?")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_ROWS_AT_A_TIME = 100_000


def parse_number(text: str) -> float:
    """Reads a number as spreadsheets write it too, with a decimal comma. NaN if it is none."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-").replace(",", ".")
    try:
        # networkx ends the line of an edge like this: {'weight': -1}
        return float(_WORDS_FOR_NUMBERS.get(text, text.lstrip(NO_ID).rstrip("}")))
    except ValueError:
        return math.nan


def read_numbers(cells: Cells, is_trust: bool = False) -> np.ndarray:
    """Of trust only the sign matters, and a link without any is trusted."""
    column = TextColumn.of(cells)
    numbers = np.array([parse_number(text or "1" * is_trust) for text in column.texts])
    grouped = [not is_trust and _GROUPED.fullmatch(text) is not None for text in column.texts]
    if (bad := (np.isnan(numbers) | grouped)[column.codes]).any():
        text = column.texts[column.codes[bad.argmax()]]
        doubt = "has a comma that may mark decimals or thousands. Save it without one."
        raise BadCell(
            bad.argmax(), f"{text!r} {doubt if _GROUPED.fullmatch(text) else 'is not a number.'}"
        )
    return numbers[column.codes]


def are_numbers(texts: list[str]) -> bool:
    return bool(texts) and not any(math.isnan(parse_number(text)) for text in texts)


def are_prices(texts: list[str]) -> bool:
    """Says whether all are numbers, and many have tenths or cents."""
    return sum(bool(_PRICE.fullmatch(text)) for text in texts) > len(texts) / 3 and are_numbers(
        texts
    )


def are_times(texts: list[str]) -> bool:
    """Says whether nearly all are dates or times. Nanoseconds look too much like Twitter's ids."""
    found = (
        _DATE.fullmatch(text) or _epoch_unit(np.array(parse_number(text))) in (1, 10**3, 10**6)
        for text in texts
    )
    return sum(map(bool, found)) > 0.9 * len(texts)


def _epoch_unit(numbers: np.ndarray) -> int | None:
    low, high = numbers.min(), numbers.max()
    return next(
        (n for n in (1, 10**3, 10**6, 10**9) if _EARLIEST <= low / n <= high / n < _LATEST), None
    )


def read_times(cells: Cells, time_format: str | None) -> tuple[np.ndarray, bool]:
    """Returns float64 times, and whether they are dates, and so seconds since 1970."""
    head = as_texts(cells[:HEAD_ROWS])
    if cells.dtype.kind == "M":
        ticks = _ticks(pd.DatetimeIndex(cells), [""] * len(cells), 0)
    elif time_format and not _parsed(head[:1], time_format).hasnans:
        ticks = _read_dates(cells, [time_format])
    elif all(re.fullmatch(_COMPACT_DAY, text) for text in head):
        ticks = _read_dates(cells, ["%Y%m%d"])
    elif math.isnan(parse_number(head[0])):
        ticks = _read_dates(cells, _spellings(head))
    else:
        numbers = _plain_times(cells)
        if not np.isfinite(numbers).all():
            raise BadCell(np.isfinite(numbers).argmin(), "the time is missing or infinite.")
        unit = _epoch_unit(numbers)
        return _kept_apart(numbers, unit or 1), unit is not None
    return _kept_apart(ticks, 10**9), True


def _plain_times(cells: Cells) -> np.ndarray:
    if cells.dtype.kind in "iuf":
        return np.asarray(cells)
    texts = cells if cells.dtype.kind == "S" else np.array(as_texts(cells), object)
    for kind in (np.int64, np.float64):
        with contextlib.suppress(ValueError, OverflowError):
            return texts.astype(kind)
    return read_numbers(cells)


def _kept_apart(ticks: np.ndarray, per_second: int) -> np.ndarray:
    """Divides, and moves apart by the least step those that float64 would round to one time."""
    if ticks.dtype.kind == "f" or ticks.max() < 2**52:
        return ticks.astype(np.float64) / per_second
    if per_second == 10**9 and not (ticks % 1000).any():
        return ticks // 1000 / 10**6
    distinct, rows = np.unique(ticks, return_inverse=True)
    times = distinct / per_second
    bits = times[times.searchsorted(0) :].view(np.int64)
    bits[:] = np.maximum.accumulate(bits - np.arange(len(bits))) + np.arange(len(bits))
    return times[rows]


def _spellings(head: list[str]) -> list[str]:
    """Returns the formats that the first dates may have, day first and month first."""
    if not _parsed(head[:1], "ISO8601").hasnans:
        return ["ISO8601"]
    # pandas knows AM and PM only where they leave the hour as it is, and not Twitter's spelling.
    texts = [re.sub(r"\d+(:[\d:]+ ?)[AP]M", r"07\1AM", text) for text in head]
    with warnings.catch_warnings(action="ignore"):
        found = {
            guess_datetime_format(text, first) or "" for text in texts for first in (False, True)
        }
    whole = sorted(each for each in found if "%Y" in each and "%d" in each)
    return [each for each in whole if not re.match("%Y.?%d", each)] or ["%a %b %d %H:%M:%S %z %Y"]


def _read_dates(cells: Cells, spellings: list[str]) -> np.ndarray:
    """Returns nanoseconds since 1970, if all the spellings that fit every row agree."""
    readings, failures = {}, []
    for spelling in spellings:
        try:
            pieces = []
            for start in range(0, len(cells), _ROWS_AT_A_TIME):
                texts = as_texts(cells[start : start + _ROWS_AT_A_TIME])
                pieces.append(_ticks(_parsed(texts, spelling), texts, start))
            readings[spelling] = np.concatenate(pieces)
        except BadCell as failure:
            failures.append(failure)
    if not readings:
        raise max(failures, key=lambda failure: failure.row)
    ticks = next(iter(readings.values()))
    if (differ := np.any([each != ticks for each in readings.values()], 0)).any():
        flags = " or ".join(f"--time_format={shlex.quote(each)}" for each in readings)
        raise BadCell(differ.argmax(), f"the day or the month may come first. Pass {flags}.")
    return ticks


def _parsed(texts: list[str], spelling: str) -> pd.DatetimeIndex:
    # pandas would read these two words as the present moment, and knows no ISO date in " UTC".
    zone = " UTC" if spelling == "ISO8601" else ""
    texts = ["" if text in ("now", "today") else text.removesuffix(zone) for text in texts]
    try:
        return pd.to_datetime(
            np.array(texts, object), format=spelling, utc=True, errors="coerce", cache=False
        )
    except (ValueError, re.error) as error:
        raise BadCell(0, f"--time_format cannot be used: {error}.") from None


def _ticks(dates: pd.DatetimeIndex, texts: list[str], first_row: int) -> np.ndarray:
    # Nanoseconds end at these years. Dates beyond them, like 0001-01-01, stand for "unknown".
    naive = dates.tz_convert(None) if dates.tz else dates
    if not (good := (naive > "1678-01-01") & (naive < "2262-01-01")).all():
        row = good.argmin()
        cure = "Correct it, or give its spelling, like --time_format=%d.%m.%y."
        raise BadCell(
            first_row + row,
            f"{texts[row]!r} is not a time. {cure}" if texts[row] else "the time is missing.",
        )
    return naive.as_unit("ns").asi8
