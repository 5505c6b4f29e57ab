"""Rows as CSV that is safe to open in a spreadsheet, or as exact JSON Lines."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import IO, Any

FORMATS = ("csv", "jsonl")


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before what would run as a formula. `@anna` and `-12` would not."""
    may_call = text.startswith(("+", "-", "@")) and any(mark in text for mark in "(|!")
    return f"'{text}" if may_call or text.startswith("=") else text


def write_table(
    file: IO[str], columns: Sequence[str], rows: Iterable[Sequence[Any]], output_format: str
) -> None:
    """Floats get nine digits, which is all that a float32 has."""
    if output_format == "jsonl":
        for row in rows:
            cells = (float(f"{cell:.9g}") if isinstance(cell, float) else cell for cell in row)
            print(json.dumps(dict(zip(columns, cells, strict=True))), file=file)
    else:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return spreadsheet_safe(cell)
    return f"{cell:.9g}" if isinstance(cell, float) else cell
