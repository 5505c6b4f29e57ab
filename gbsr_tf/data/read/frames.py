"""Reads typed tables: data frames, arrays, lists of pairs and Parquet."""

import dataclasses
import functools
import numbers
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import limits
from gbsr_tf.data.read.columns import (
    Schema,
    describe_columns,
    find_columns,
    names_both_ids,
    unused_value_columns,
)
from gbsr_tf.data.read.limits import check_limit
from gbsr_tf.data.read.pairs import (
    SAMPLE_ROWS,
    ColumnBuilder,
    Pairs,
    TextColumn,
    check_unused_values,
    clean,
    no_pairs,
    read_values,
)
from gbsr_tf.data.read.plausible import not_pairs


def read_frame(label: str, source: Any, schema: Schema) -> Pairs:
    """Reads what is already in memory. Messages count its rows from 0, as `iloc` does."""
    frame = source if isinstance(source, pd.DataFrame) else _as_frame(label, source, schema)
    check_limit(label, len(frame), limits.MAX_ROWS, "rows")
    if not len(frame):
        return no_pairs(label)
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = None
    if not all(isinstance(name, numbers.Integral) for name in frame.columns):
        names = [str(name) for name in frame.columns]
    elif schema.header is not False and names_both_ids(list(map(str, frame.iloc[0])), schema):
        raise UserError(
            f"{label}, row 0: {list(frame.iloc[0])[:5]} looks like column names. "
            "Leave that row out or, if it is a pair, pass --header=false."
        )
    pairs = _read_columns(label, names, frame.shape[1], lambda i: frame.iloc[:, i], schema)
    # `pivot` and `crosstab` name the axis of the columns after the ids that they spread on it.
    if frame.columns.name is not None and not pairs.ids_are_sure and schema.format == "auto":
        raise not_pairs(label, f"has a column for each {frame.columns.name!r}", schema)
    return pairs


def read_parquet(path: Path, schema: Schema) -> Pairs:
    """Reads a Parquet file, or a folder of them as Spark writes it."""
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise UserError(f"Reading {path} needs pyarrow: pip install pyarrow") from None
    try:
        dataset = parquet.ParquetDataset(path.absolute())
        names = dataset.schema.names
        groups = [group for fragment in dataset.fragments for group in fragment.row_groups]
        rows = sum(group.num_rows for group in groups)
        check_limit(path, rows, limits.MAX_ROWS, "rows")
        check_limit(path, sum(group.total_byte_size for group in groups), limits.MAX_BYTES, "bytes")
        if not rows:
            return no_pairs(str(path))

        def column(position: int) -> pd.Series:
            # As a dictionary, a long id costs its length once and not once a row.
            chosen = [names[position]]
            table = parquet.read_table(path.absolute(), columns=chosen, read_dictionary=chosen)
            return table.column(0).to_pandas()

        unnamed = all(name.isdecimal() for name in names)
        return _read_columns(str(path), None if unnamed else names, len(names), column, schema)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from None


def _as_frame(label: str, source: Any, schema: Schema) -> pd.DataFrame:
    expected = f"{label} must be a path, a pandas DataFrame, or an array or list of pairs"
    if isinstance(source, np.ndarray) and (source.ndim == 2 or source.dtype.names):
        if source.ndim == 2:
            _check_upright(label, len(source), source.shape[1], schema)
        return pd.DataFrame(source, copy=False)
    is_other_table = hasattr(source, "columns") or sparse.issparse(source)
    if is_other_table or isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise UserError(f"{expected}, not {type(source).__name__}.")
    rows = list(source)
    for index, row in enumerate(rows):
        if not isinstance(row, tuple | list | dict | np.ndarray) or len(row) != len(rows[0]):
            raise UserError(f"{expected}, all of one length. Row {index} is {row!r:.60}.")
    if rows and not isinstance(rows[0], dict):
        _check_upright(label, len(rows), len(rows[0]), schema)
    # Without `object`, one missing value would turn a column's large integers into floats.
    return pd.DataFrame(rows, dtype=object)


def _check_upright(label: str, rows: int, width: int, schema: Schema) -> None:
    """Refuses `(users, items)` and `(users, items, ratings)`, which hold a pair in each column."""
    if rows in (2, 3) and width > 4 and schema.format == "auto":
        raise UserError(
            f"{label} has {rows} rows of {width:,} values. If those are its columns, transpose "
            f"it, as zip(users, items) does. If not, pass {schema.format_flag}=table."
        )


def _read_columns(
    label: str,
    names: list[str] | None,
    width: int,
    column: Callable[[int], pd.Series],
    schema: Schema,
) -> Pairs:
    check_limit(label, width, limits.MAX_COLUMNS, "columns")
    columns = find_columns(label, names, width, schema)
    users = _ids(label, column(columns.user), schema.user.noun)
    others = _ids(label, column(columns.other), schema.other.noun)

    def cells(position: int) -> TextColumn:
        return _text_column(column(position), str)

    def place(position: int, text: str) -> str:
        return f"{label}, row {np.argmax(cells(position).equals(text))}"

    values = None
    if columns.value is not None:
        values = read_values(
            cells(columns.value), columns, schema, functools.partial(place, columns.value)
        )
    if values is None:
        columns = dataclasses.replace(columns, value=None)
    samples = {
        i: _text_column(column(i).iloc[:SAMPLE_ROWS], str).texts
        for i in unused_value_columns(columns, names, width, schema)
    }
    return Pairs(
        label=label,
        users=users,
        others=others,
        values=values,
        reading=describe_columns(columns, names, schema),
        notes=check_unused_values(
            samples, names, schema, read=lambda positions: list(map(cells, positions)), place=place
        ),
        width=width,
        ids_are_sure=columns.ids_are_sure,
    )


def _ids(label: str, series: pd.Series, noun: str) -> TextColumn:
    ids = _text_column(series, id_text)
    if "" in ids.texts:
        row = int(np.argmax(ids.equals("")))
        value = series.iloc[row]
        if not pd.api.types.is_scalar(value) or not (pd.isna(value) or isinstance(value, str)):
            raise UserError(
                f"{label}, row {row}: {value!s:.60} cannot be a {noun} id. Use text or integers: "
                "floats this large have lost digits, and a row holds one pair."
            )
        raise UserError(
            f"{label}, row {row}: the {noun} id is missing. Fill it in or remove the row."
        )
    return ids


def _text_column(series: pd.Series, to_text: Callable[[Any], str]) -> TextColumn:
    """Converts each distinct value once. A missing one becomes empty text."""
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):  # Cells that hold lists.
        return ColumnBuilder().extend(map(to_text, series)).build()
    texts = [to_text(value) for value in distinct.to_numpy()]
    # pandas gives missing values the code -1, the last place.
    return TextColumn.from_cells(codes, [*texts, ""]).select(np.ones(len(codes), bool))


def id_text(value: Any) -> str:
    """Returns the id as a file would hold it, or empty text for a value that is no id.

    7, 7.0 and "7" all give "7". Missing values, lists and floats too large to be exact are no ids.
    """
    if isinstance(value, str):
        return clean(str(value))
    if isinstance(value, float | np.floating):
        exact_below = 2 ** (np.finfo(type(value)).nmant + 1)
        if not abs(value) < exact_below:
            return ""
        return str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return clean(value.decode("utf-8", "backslashreplace"))
    is_id = not pd.isna(value) if pd.api.types.is_scalar(value) else isinstance(value, uuid.UUID)
    return str(value) if is_id else ""
