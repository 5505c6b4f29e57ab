"""Typed tables: Parquet, JSON Lines, workbooks, and what Python holds in memory."""

import contextlib
import dataclasses
import importlib
import itertools
import json
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import limits
from gbsr_tf.data.read.layout import find_header
from gbsr_tf.data.read.limits import check_limit
from gbsr_tf.data.read.schema import Schema
from gbsr_tf.data.read.table import (
    BYTE_ORDER_MARK,
    HEAD_ROWS,
    NO_ID,
    Read,
    Table,
    as_texts,
)
from gbsr_tf.data.read.text import open_text


def _typed(
    label: str, names: Sequence[Any], rows: int, column: Callable[[int, int], pd.Series]
) -> Table:
    """`column(i, n)` returns the first n rows of column i. Messages count rows from 0."""
    check_limit(label, rows, limits.MAX_ROWS, "rows")
    check_limit(label, len(names), limits.MAX_COLUMNS, "columns")
    texts = list(map(str, names))
    unnamed = texts == list(map(str, range(len(names)))) or all(
        isinstance(name, numbers.Integral) for name in names
    )
    head = zip(*(as_texts(column(i, HEAD_ROWS)) for i in range(len(names))), strict=True)

    def read(positions: list[int]) -> Read:
        return {i: column(i, rows) for i in positions}, lambda row: f"{label}, row {row}"

    return Table(label=label, names=None if unnamed else texts, head=[*map(list, head)], read=read)


def _frame_table(label: str, frame: pd.DataFrame) -> Table:
    return _typed(label, list(frame.columns), len(frame), lambda i, n: frame.iloc[:n, i])


def _from_arrow(column: Any) -> pd.Series:
    return column.to_pandas(integer_object_nulls=True)


def _from_polars(column: Any) -> pd.Series:
    # One missing value would turn large integers into floats.
    if column.null_count() or column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    return pd.Series(column.to_numpy())


def memory_table(label: str, source: Any, schema: Schema) -> Table:
    """Knows the objects of polars, Arrow and networkx by their packages, and imports none."""
    if not isinstance(source, pd.DataFrame):
        package = type(getattr(source, "edges", source)).__module__.partition(".")[0]
        if package == "polars" and hasattr(source, "lazy"):
            data = source.lazy().collect()
            return _typed(label, data.columns, len(data), lambda i, n: _from_polars(data[:n, i]))
        if package == "pyarrow" and hasattr(source, "column_names"):
            return _typed(
                label, source.column_names, len(source), lambda i, n: _from_arrow(source[i][:n])
            )
        source = (_edges if package == "networkx" else _as_frame)(label, source, schema)
    if levels := [name for name in source.index.names if name and name not in source.columns]:
        source = source.reset_index(levels)
    table = _frame_table(label, source)
    # `pivot` and `crosstab` name the axis of the columns after the ids that they spread on it.
    is_spread = source.columns.name is not None and schema.format == "auto"
    if is_spread and not (schema.names_both_ids(table.names or []) or schema.other.given):
        raise table.refusal(
            f"it has a column for each {source.columns.name!r}. Stack it into a pair for each row."
        )
    return table


def _edges(label: str, graph: Any, schema: Schema) -> pd.DataFrame:
    view = getattr(graph, "edges", graph)
    edges = list(view(data=True) if callable(view) else view)
    if not type(view).__name__.startswith(("Out", "In")):
        if not schema.is_social:
            raise UserError(f"{label} is undirected, so either end may be the user. Use a DiGraph.")
        edges += [(b, a, *rest) for a, b, *rest in edges if a != b]
    rows = []
    for a, b, *rest in edges:
        data = rest[-1] if rest else {}
        ends = {schema.user.noun: a, schema.other.noun: b}
        rows.append(ends | (data if isinstance(data, dict) else {"weight": data}))
    return pd.DataFrame(rows, dtype=object)


def _as_frame(label: str, source: Any, schema: Schema) -> pd.DataFrame:
    expected = f"{label} must be a path, a data frame, a sparse matrix, a graph or a list of pairs"
    if sparse.issparse(source):
        matrix = sparse.coo_array(source, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return pd.DataFrame(
            {schema.user.noun: matrix.row, schema.other.noun: matrix.col, "weight": matrix.data}
        )
    if isinstance(source, np.ndarray) and source.dtype.names:
        return pd.DataFrame(source)
    if not (isinstance(source, np.ndarray) and source.ndim == 2):
        if (
            isinstance(source, Mapping | bytes)
            or hasattr(source, "columns")
            or not isinstance(source, Iterable)
        ):
            raise UserError(f"{expected}, not {type(source)}.")
        source = list(source)
        for index, row in enumerate(source):
            if not isinstance(row, tuple | list | dict | np.ndarray) or len(row) != len(source[0]):
                raise UserError(f"{expected}, all of one length. Row {index} is {row!r:.60}.")
    is_wide = len(source) in (2, 3) and len(source[0]) > 4 and not isinstance(source[0], dict)
    if is_wide and schema.format == "auto":
        raise UserError(
            f"{label} has {len(source)} rows of {len(source[0]):,} values. If those are columns, "
            f"transpose it, as zip(users, items) does. If not, pass {schema.format_flag}=table."
        )
    # Without `object`, one missing value would turn a column's large integers into floats.
    return pd.DataFrame(source, dtype=object if isinstance(source, list) else None, copy=False)


def _extra(module: str, path: Path) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise UserError(f"Reading {path} needs {package}: pip install {package}") from None


def parquet_table(path: Path, parts: list[Path]) -> Table:
    """Folders named like `user=007` give a column of text."""
    arrow, datasets = _extra("pyarrow", path), _extra("pyarrow.dataset", path)

    @contextlib.contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (arrow.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {path} as Parquet: {error}") from None

    def column(position: int, rows: int) -> pd.Series:
        with reading():
            return _from_arrow(data.head(rows, columns=[data.schema.names[position]])[0])

    folders = (name for part in parts for name in part.relative_to(path).parent.parts)
    keys = {name.partition("=")[0]: arrow.string() for name in folders if "=" in name}
    with reading():
        names = datasets.dataset(parts[0].absolute(), format="parquet").schema.names
        data = datasets.dataset(
            [str(part.absolute()) for part in parts],
            # As a dictionary, a long id costs its length once and not once a row.
            format=datasets.ParquetFileFormat(dictionary_columns=names),
            partitioning=datasets.partitioning(
                arrow.schema({k: v for k, v in keys.items() if k not in names}), flavor="hive"
            ),
            partition_base_dir=str(path.absolute()),
        )
        groups = [group for part in data.get_fragments() for group in part.row_groups]
    check_limit(path, sum(group.total_byte_size for group in groups), limits.MAX_BYTES, "bytes")
    return _typed(str(path), data.schema.names, sum(group.num_rows for group in groups), column)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """Turns {"user": {"id": 7}} into {"user.id": 7}."""
    for key in [key for key, value in record.items() if isinstance(value, dict)]:
        record |= {f"{key}.{inner}": value for inner, value in record.pop(key).items()}
    return record


def json_table(label: str, parts: list[Path], schema: Schema) -> Table:
    """The keys of the first rows are the columns and, since any may mark a link, all of links."""
    decode = json.JSONDecoder(object_hook=_flat).decode

    def records() -> Iterator[tuple[Path, int, dict[str, Any]]]:
        for path in parts:
            with open_text(path, schema) as text:
                for number, line in enumerate(text, 1):
                    try:
                        record = decode(line.removeprefix(BYTE_ORDER_MARK))
                    except ValueError, RecursionError:
                        record = None
                    if isinstance(record, dict):
                        yield path, number, record
                    elif line.strip():
                        raise UserError(
                            f"{path}, line {number}: expected one JSON object on each line, not "
                            f"{line.strip()[:60]!r}. For an array, jq -c '.[]' writes such lines."
                        )

    def place(row: int) -> str:
        return "{}, line {}".format(*next(itertools.islice(records(), row, None)))

    def read(positions: list[int]) -> Read:
        columns: dict[int, tuple[str, list[Any]]] = {i: (head.columns[i], []) for i in positions}
        for *_, record in records():
            for name, column in columns.values():
                column.append(record.get(name))
        return {i: pd.Series(column, dtype=object) for i, (_, column) in columns.items()}, place

    first: list[dict[str, Any]] = []
    keys: set[str] = set()
    for *_, record in itertools.islice(records(), None if schema.is_social else HEAD_ROWS):
        if len(first) < HEAD_ROWS or not keys.issuperset(record):
            first.append(record)
            keys.update(record)
            check_limit(label, len(keys), limits.MAX_COLUMNS, "columns")
    head = pd.DataFrame(first, dtype=object)
    return dataclasses.replace(_frame_table(label, head), read=read)


def excel_table(path: Path, schema: Schema) -> Table | None:
    """Returns None for an empty workbook."""
    calamine, flag = _extra("python_calamine", path), schema.flag("sheet")
    try:
        book = calamine.CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (calamine.CalamineError, OSError) as error:
        raise UserError(f"Cannot read {path} as a workbook: {error}") from None
    filled = [name for name, sheet in sheets.items() if sheet.height]
    if schema.sheet not in filled and (schema.sheet or len(filled) > 1):
        raise UserError(f"{path} has the sheets {filled}. Choose one with {flag}=NAME.")
    if not filled:
        return None
    grid = pd.DataFrame(
        sheets[schema.sheet or filled[0]].to_python(skip_empty_area=False), dtype=object
    )
    grid = grid.set_axis(grid.index + 1).loc[grid.ne("").any(axis=1).to_numpy(), grid.ne("").any()]
    # Excel keeps 15 digits of a number.
    grid = grid.map(lambda x: f"{NO_ID}{x}" if isinstance(x, float | int) and abs(x) >= 1e15 else x)
    rows = {line: as_texts(row) for line, row in grid.head(HEAD_ROWS).iterrows()}
    start, has_header = find_header(str(path), rows, schema)
    body = grid.loc[start + has_header :]
    table = _frame_table(str(path), body)
    return dataclasses.replace(
        table,
        names=rows[start] if has_header else None,
        read=lambda at: (table.read(at)[0], lambda row: f"{path}, row {body.index[row]}"),
        form=(f"header in row {start}" if has_header else "no header",),
    )
