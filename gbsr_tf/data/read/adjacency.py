"""LightGCN's format: each line holds a user, then all of that user's items."""

import array
import collections
import itertools
from pathlib import Path

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.pairs import Pairs
from gbsr_tf.data.read.schema import Schema
from gbsr_tf.data.read.table import TextColumn, clean
from gbsr_tf.data.read.text import open_text


def read_adjacency(path: Path, schema: Schema) -> Pairs:
    """Reads a file that `check_text` has passed. A user may stand alone on a line."""
    leave_out = f"eave out {schema.format_flag}=adjacency"
    for role in (*schema.roles, *schema.where):
        if role.given and (role in schema.where or role in (schema.time, schema.weight)):
            raise UserError(f"Adjacency lines have no column for {role.flag}. L{leave_out}.")
    numbers = collections.defaultdict[str, int](itertools.count().__next__)
    users: list[str] = []
    others, lengths, skipped_header = array.array("i"), array.array("i"), False
    with open_text(path, schema) as text:
        for number, line in enumerate(text, 1):
            ids = clean(line).split()
            if not ids or ids[0] == "#" or (line[0] == "#" and not users):
                continue
            if not (users or skipped_header):
                has_names = schema.is_column_name(ids[0]) and not any(map(str.isdecimal, ids))
                if skipped_header := has_names if schema.header is None else schema.header:
                    continue
            if found := [each for each in (",", ";", '"', "%%MatrixMarket") if each in line]:
                raise UserError(
                    f"{path}, line {number}: adjacency lines hold ids between spaces or tabs, but "
                    f"this has {found[0]!r}. For a table, l{leave_out}."
                )
            users.append(ids[0])
            lengths.append(len(ids) - 1)
            others.extend(map(numbers.__getitem__, ids[1:]))
    if len(set(users)) < len(users) and min(lengths) == max(lengths) > 1:
        raise UserError(
            f"{path} repeats users on lines of {lengths[0] + 1} fields, like a table with ratings. "
            f"L{leave_out}, or give each user one line."
        )
    rows = TextColumn.merged(np.repeat(np.arange(len(users)), lengths), users)
    reading = "adjacency lines" + " below a header" * skipped_header
    return Pairs(str(path), rows, TextColumn.merged(np.asarray(others), list(numbers)), reading, [])
