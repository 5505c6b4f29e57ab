"""LightGCN's format: each line holds a user, then all of that user's items."""

import array
import re
from pathlib import Path

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import limits
from gbsr_tf.data.read.columns import Schema, is_column_name
from gbsr_tf.data.read.layout import Layout
from gbsr_tf.data.read.pairs import ColumnBuilder, Pairs, TextColumn, clean
from gbsr_tf.data.read.text import open_text

_IDS_AT_A_TIME = 100_000
_NOT_PLAIN_IDS = re.compile(r'[,;"]')


def read_adjacency(path: Path, schema: Schema) -> Pairs:
    """Reads a file that `check_text` has passed. A user may stand alone on a line."""
    users, others = ColumnBuilder(), ColumnBuilder()
    pending_users: list[str] = []
    pending_others: list[str] = []
    lengths, skipped_header = array.array("i"), False
    _check_number_of_ids(path, schema.encoding)
    with open_text(path, schema.encoding) as text:
        for number, line in enumerate(text, 1):
            ids = clean(line).split()
            if not ids or ids[0] == "#":
                continue
            if not (lengths or skipped_header) and _is_header(ids, schema):
                skipped_header = True
                continue
            if found := _NOT_PLAIN_IDS.search(line):
                raise UserError(
                    f"{path}, line {number}: adjacency lines hold ids between spaces or tabs, but "
                    f"this has {found[0]!r}. For a table, leave out {schema.format_flag}=adjacency."
                )
            lengths.append(len(ids) - 1)
            pending_users.append(ids[0])
            pending_others += ids[1:]
            if len(pending_users) + len(pending_others) > _IDS_AT_A_TIME:
                users.extend(pending_users)
                others.extend(pending_others)
                pending_users, pending_others = [], []
    lines = users.extend(pending_users).build()
    if len(lines.texts) < len(lengths) and min(lengths) == max(lengths) > 1:
        raise UserError(
            f"{path} repeats users on lines of {lengths[0] + 1} fields, like a table with ratings. "
            f"Leave out {schema.format_flag}=adjacency, or give each user one line."
        )
    return Pairs(
        label=str(path),
        users=TextColumn(np.repeat(lines.codes, lengths), lines.texts),
        others=others.extend(pending_others).build(),
        reading="adjacency lines" + (" below a header" if skipped_header else ""),
    )


def _check_number_of_ids(path: Path, encoding: str) -> None:
    """Counts the gaps between ids, which are as many as the pairs and far quicker to find."""
    gaps = 0
    with open_text(path, encoding) as text:
        while block := text.read(limits.MAX_LINE_LENGTH):
            gaps += block.count(" ") + block.count("\t")
            limits.check_limit(path, gaps, limits.MAX_ROWS, "pairs")


def _is_header(words: list[str], schema: Schema) -> bool:
    if schema.header is not None:
        return schema.header
    return is_column_name(words[0], schema) and not any(map(str.isdecimal, words))


def resembles_adjacency(layout: Layout, has_header: bool, users: TextColumn) -> bool:
    """Says whether a table without ragged rows could be adjacency lines all the same."""
    rows = [row for row in layout.rows[has_header:] if len(row) > 1]
    if not rows or len(users.texts) < len(users.codes):
        return False
    lists = [[cell for cell in row[1:] if cell] for row in rows]
    if has_header or layout.separator not in " \t" or max(map(len, lists)) < 2:
        return False
    # Ratings, unlike further items, differ in kind from the second column or never vary.
    kinds = {(cell.isdecimal(), cell[0].isalpha()) for cells in lists for cell in cells}
    constant = len(rows) > 1 and {tuple(cells[1:]) for cells in lists} == {("1",)}
    return len(kinds) == 1 and not constant
