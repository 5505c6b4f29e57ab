"""Rows as CSV that is safe to open in a spreadsheet, or as exact JSON Lines."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np

FORMATS = ("csv", "jsonl")
_BLOCK_CELLS = 2**16


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before what would run as a formula. `@anna` and `-12` would not."""
    may_call = text.startswith(("+", "-", "@")) and any(mark in text for mark in "(|!")
    return f"'{text}" if may_call or text.startswith("=") else text


def write_table(
    file: IO[str], columns: Sequence[str], rows: Iterable[Sequence[Any]], output_format: str
) -> None:
    """Floats get nine digits, which is all that a float32 has. In CSV, a dict is JSON."""
    if output_format == "jsonl":
        for row in rows:
            cells = (float(f"{cell:.9g}") if isinstance(cell, float) else cell for cell in row)
            print(json.dumps(dict(zip(columns, cells, strict=True))), file=file)
    else:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_csv_cell, row) for row in rows)


def as_cells(texts: Iterable[str], output_format: str) -> np.ndarray:
    """Returns each text as `write_table` would write it, for `write_columns`."""

    def quoted(text: str) -> str:
        csv.writer(line := io.StringIO()).writerow([spreadsheet_safe(text)])
        return line.getvalue().removesuffix("\r\n")

    return np.array([*map(json.dumps if output_format == "jsonl" else quoted, texts)], object)


def write_columns(file: IO[str], columns: Mapping[str, np.ndarray], output_format: str) -> None:
    """Writes a large table several times faster. A column is `as_cells`, or finite floats.

    Floats get six digits.
    """
    slots = {name: "%s" if each.dtype == object else "%.6g" for name, each in columns.items()}
    if output_format == "jsonl":
        line = "{" + ", ".join(f'"{name}": {slot}' for name, slot in slots.items()) + "}\n"
    else:
        line = ",".join(slots.values()) + "\n"
        print(*columns, sep=",", file=file)
    size = _BLOCK_CELLS // len(columns) + 1
    for start in range(0, max(map(len, columns.values())), size):
        block = (each[start : start + size].tolist() for each in columns.values())
        file.write("".join(map(line.__mod__, zip(*block, strict=True))))


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return spreadsheet_safe(cell)
    if isinstance(cell, dict):
        return json.dumps({k: float(f"{v:.9g}") for k, v in cell.items()}, ensure_ascii=False)
    return f"{cell:.9g}" if isinstance(cell, float) else cell
