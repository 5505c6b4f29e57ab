"""Reads the chosen columns of a table into pairs, with their ratings, times and weights."""

import dataclasses
from pathlib import PurePath
from typing import Any

import numpy as np

from gbsr_tf.data.description import counted
from gbsr_tf.data.read import checks
from gbsr_tf.data.read.columns import Columns
from gbsr_tf.data.read.schema import Role, Schema
from gbsr_tf.data.read.table import BadCell, Cells, Table, TextColumn
from gbsr_tf.data.read.values import read_numbers, read_times


@dataclasses.dataclass(frozen=True)
class Pairs:
    """The rows of one source.

    Attributes:
        users: The first id of each row. Adjacency lines may add texts that no row holds.
        others: The item or the friend.
        reading: How the source was understood, for the data report.
        values: The rating or trust of each row.
    """

    label: str
    users: TextColumn
    others: TextColumn
    reading: str
    notes: list[str]
    values: np.ndarray | None = None
    times: np.ndarray | None = None
    times_are_dates: bool = False
    weights: np.ndarray | None = None

    @property
    def name(self) -> str:
        """The label without its folders, which have no place in a report that may be shared."""
        return PurePath(self.label).name


def read_pairs(table: Table, schema: Schema, known_users: TextColumn | None) -> Pairs:
    """`known_users` are those of the interactions, when another source is read."""
    columns = Columns(table, schema)
    of, notes, watched = columns.of, columns.notes, checks.columns_to_watch(columns)
    cells, place = table.read(list({*of.values(), *watched}))
    ids = [TextColumn.of(cells[of[role]]) for role in schema.ids]
    try:
        keep = _rows_to_keep(columns, ids, cells)
        checks.check_header(columns, ids, known_users)
        for role, column in zip(schema.ids, ids, strict=True):
            checks.check_ids(columns, role, column, keep)
    except BadCell as bad:
        raise table.refusal(bad.problem, place(bad.row)) from None
    users, others = (column.select(keep) for column in ids)
    checks.check_shape(columns, users, others)
    needed = {*watched, *map(of.get, schema.roles[2:])}
    cells = {i: each if keep.all() else each[keep] for i, each in cells.items() if i in needed}
    found: dict[str, Any] = {}
    for role in filter(of.__contains__, schema.roles[2:]):
        try:
            found |= _read_role(role, cells[of[role]], schema)
        except BadCell as bad:
            where = place(np.flatnonzero(keep)[bad.row])
            none = ", or none" if schema.is_social or role is not schema.value else ""
            problem = f"in {columns.title(role)}, {bad.problem} {role.flag} names another{none}."
            if role.given or role is schema.value:
                raise table.refusal(problem, where) from None
            notes.append(f"{role.noun}s are unused: {where.rpartition(', ')[2]}, {problem}")
            del of[role]
    for position in watched:
        checks.check_watched(columns, position, TextColumn.of(cells[position]))
    chosen = [f"{role.noun} = {columns.title(role)}" for role in schema.roles if role in of]
    reading = ", ".join([*table.form, *chosen])
    return Pairs(table.label, users, others, reading, notes, **found)


def _rows_to_keep(columns: Columns, ids: list[TextColumn], cells: dict[int, Cells]) -> np.ndarray:
    """Leaves out repeated headers, the rows that --where rejects and, if asked, blank ids."""
    table, schema, of, notes = columns.table, columns.schema, columns.of, columns.notes
    keep = np.ones(len(ids[0].codes), bool)
    if table.names and table.form and not table.names[of[schema.user]].isdecimal():
        keep = ~(
            ids[0].equals(table.names[of[schema.user]])
            & ids[1].equals(table.names[of[schema.other]])
        )
    for role in filter(of.__contains__, schema.where):
        column, title, before = TextColumn.of(cells[of[role]]), columns.title(role), keep.sum()
        wanted = {text.casefold() for text in schema.where[role]}
        folded = [text.casefold() for text in column.texts]
        keep &= np.array([text in wanted for text in folded])[column.codes]
        if not keep.any():
            raise table.refusal(f"{role.flag} keeps no row. {title} holds {column.summary()}.")
        notes.append(f"{counted(before - keep.sum(), 'row')} left out by {role.flag} on {title}.")
        notes += [f"no row has {text!r} in {title}." for text in sorted(wanted - set(folded))]
    for role, column in zip(schema.ids, ids, strict=True):
        if (blank := column.equals("") & keep).any():
            if not schema.options.drop_blank_ids:
                cure = "Fill it in, or pass --drop_blank_ids to drop and count such rows."
                raise BadCell(blank.argmax(), f"the {role.noun} id is missing. {cure}")
            notes.append(f"{counted(blank.sum(), 'row')} with a blank {role.noun} id dropped.")
            keep &= ~blank
    if not keep.any():
        raise table.refusal("it holds no pairs.")
    return keep


def _read_role(role: Role, cells: Cells, schema: Schema) -> dict[str, Any]:
    if role is schema.time:
        times, are_dates = read_times(cells, schema.options.time_format)
        return {"times": times, "times_are_dates": are_dates}
    if role is schema.value:
        return {"values": read_numbers(cells, is_trust=schema.is_social)}
    weights, limits = read_numbers(cells), np.finfo(np.float32)
    if (bad := (weights < limits.tiny) | (weights > limits.max)).any():
        raise BadCell(bad.argmax(), f"{weights[bad.argmax()]:g} is no finite weight above zero.")
    return {"weights": weights.astype(np.float32)}
