"""Sends each source to the reader of its format."""

import os
import re
from pathlib import Path
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.adjacency import read_adjacency
from gbsr_tf.data.read.delimited import text_table
from gbsr_tf.data.read.frames import excel_table, json_table, memory_table, parquet_table
from gbsr_tf.data.read.matrices import no_links
from gbsr_tf.data.read.pairs import Pairs, read_pairs
from gbsr_tf.data.read.schema import Schema
from gbsr_tf.data.read.table import Table, TextColumn
from gbsr_tf.data.read.text import check_text

_COMPRESSED = {".gz", ".bz2", ".xz", ".zip", ".zst"}
_BY_SUFFIX = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
}
_LOADERS = {
    ".mat": "scipy.io.loadmat",
    ".npz": "scipy.sparse.load_npz",
    ".npy": "numpy.load",
    ".feather": "pandas.read_feather",
    ".pkl": "pandas.read_pickle",
}


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def read_source(source: Any, schema: Schema, known_users: TextColumn | None = None) -> Pairs:
    """Returns at least one pair."""
    found = open_source(source, schema)
    return read_pairs(found, schema, known_users) if isinstance(found, Table) else found


def open_source(source: Any, schema: Schema) -> Table | Pairs:
    """Returns a table that has rows, or the pairs of a source that is no table."""
    is_path = isinstance(source, str | os.PathLike)
    label = str(Path(source).expanduser()) if is_path else schema.source
    found = _open(Path(label), schema) if is_path else memory_table(label, source, schema)
    if isinstance(found, Table) and found.head:
        return found
    if isinstance(found, Pairs) and len(found.users.codes):
        return found
    if schema.is_social:
        raise no_links(label)
    raise UserError(f"{label} holds no pairs. --{schema.source} needs rows of a user and an item.")


def _open(path: Path, schema: Schema) -> Table | Pairs | None:
    try:
        path.stat()
    except OSError as error:
        raise UserError(f"--{schema.source}: cannot open {path}: {error.strerror}.") from None
    parts = _parts(path) if path.is_dir() else [path]
    if not parts or not parts[0].is_file():
        raise UserError(f"--{schema.source} needs a file, and {path} is a pipe or an empty folder.")
    suffix, outer = (uncompressed(each).suffix.lower() for each in (parts[0], path))
    form = (
        schema.format
        if schema.format in _BY_SUFFIX.values()
        else _BY_SUFFIX.get(suffix) or _BY_SUFFIX.get(outer)
    )
    if form == "parquet":
        return parquet_table(path, parts)
    if suffix in _LOADERS and not form:
        raise UserError(
            f"{path} is in a format that is not read. Load it with {_LOADERS[suffix]}, and pass "
            "its pairs to gbsr_tf.train or save them as CSV."
        )
    # Counters and UUIDs aside, parts are named alike. train.csv and test.csv are not.
    kinds = {re.sub(r"[\da-f-]{32,}|\d+", "", part.name): part.name for part in parts}
    if len(kinds) > 1 or (path.is_dir() and (form == "excel" or schema.format == "adjacency")):
        raise UserError(
            f"{path} holds {list(kinds.values())[:3]}, not parts of one table. Name a file."
        )
    if form == "excel":
        return excel_table(path, schema)
    check_text(path, parts, schema)
    if form == "jsonl":
        return json_table(str(path), parts, schema)
    if schema.format == "adjacency":
        return read_adjacency(path, schema)
    return text_table(str(path), parts, schema)


def _parts(folder: Path) -> list[Path]:
    """Returns the files of a folder, less those that Spark and the like keep beside the data."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie", "metadata")):
        raise UserError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose folder also holds removed rows. "
            "Export it as Parquet, or pass it in Python as an Arrow table."
        )
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        path
        for path in files
        if not any(name[0] in "._" for name in path.relative_to(folder).parts)
    ]
