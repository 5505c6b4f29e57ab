"""Reads the chosen columns of a table, and refuses what cannot be the pairs that were meant."""

import dataclasses
import re
import shlex
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import numpy as np

from gbsr_tf.data.description import counted
from gbsr_tf.data.read import schema as usual
from gbsr_tf.data.read.columns import HANDFUL, Columns, choose_columns, unclear
from gbsr_tf.data.read.layout import adjacency_advice, first_row_is_a_pair, header_doubt, shape
from gbsr_tf.data.read.schema import Role, Schema, is_unmistakable, name_key
from gbsr_tf.data.read.table import NO_ID, Cells, Table, TextColumn
from gbsr_tf.data.read.values import BadCell, are_times, parse_number, read_numbers, read_times
from gbsr_tf.settings.inputs import where_text

_FEW_ROWS, _FEW_COLUMNS, _FEW_VALUES = 20, 12, 10
_BRACKETED_LIST = re.compile(r"\[.*\]|\{.*,.*\}")
_BARE_LIST = re.compile(r"[^\s,;]+([,;] ?[^\s,;]+)+|\S*\d( +\S*\d)+")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pairs:
    """The rows of one source.

    Attributes:
        users: The first id of each row. Adjacency lines may add texts that no row holds.
        others: The item or the friend.
        values: The rating or trust of each row.
        reading: How the source was understood, for the data report.
    """

    label: str
    users: TextColumn
    others: TextColumn
    values: np.ndarray | None = None
    times: np.ndarray | None = None
    times_are_dates: bool = False
    weights: np.ndarray | None = None
    reading: str = ""
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The label without its folders, which have no place in a report that may be shared."""
        return PurePath(self.label).name


def read_pairs(table: Table, schema: Schema, known_users: TextColumn | None) -> Pairs:
    """`known_users` are those of the interactions, when another source is read."""
    columns = choose_columns(table, schema)
    of, notes, unused = columns.of, columns.notes, _unused(table, columns, schema)
    positions = list(dict.fromkeys([*of.values(), *unused]))
    whole, place = table.read(positions)
    cells = dict(zip(positions, whole, strict=True))
    ids = {role: TextColumn.of(cells[of[role]]) for role in (schema.user, schema.other)}
    keep = _rows_to_keep(table, columns, ids, cells, place, schema)
    _check_header(
        table, {of[role]: column for role, column in ids.items()}, known_users, place, schema
    )
    users, others = (column.select(keep) for column in ids.values())
    for role, column in zip(ids, (users, others), strict=True):
        _check_ids(table, role, column, lambda row: place(np.flatnonzero(keep)[row]))
    if schema.format != "table":
        _check_shape(table, columns, users, others, schema)
    if not keep.all():
        cells = {i: column[keep] for i, column in cells.items()}

    found: dict[str, Any] = {}
    for role in filter(of.__contains__, schema.roles[2:]):
        try:
            found |= _read_role(role, cells[of[role]], schema)
        except BadCell as bad:
            where, problem = place(np.flatnonzero(keep)[bad.args[0]]), bad.args[1]
            problem = f"in {table.title(of.pop(role))}, {problem}"
            if role is not schema.value and not role.given:
                notes.append(f"{role.noun}s are unused: {where.rpartition(', ')[2]}, {problem}")
                continue
            none = ", or none" if schema.is_social or role is not schema.value else ""
            raise table.refusal(
                f"{problem} {role.flag} names another column{none}.", where
            ) from None
    for position in unused:
        notes += _check_unused(table, position, TextColumn.of(cells[position]), schema)
    chosen = [f"{role.noun} = {table.title(of[role])}" for role in schema.roles if role in of]
    reading = ", ".join([*table.form, *chosen])
    return Pairs(
        label=table.label, users=users, others=others, reading=reading, notes=tuple(notes), **found
    )


def _read_role(role: Role, cells: Cells, schema: Schema) -> dict[str, Any]:
    if role is schema.time:
        times, are_dates = read_times(cells, schema.options.time_format)
        return {"times": times, "times_are_dates": are_dates}
    if role is schema.value:
        return {"values": read_numbers(cells, 1 if schema.is_social else np.nan)}
    with np.errstate(over="ignore"):
        weights = read_numbers(cells).astype(np.float32)
    if not (good := (weights > 0) & np.isfinite(weights)).all():
        raise BadCell(
            good.argmin(), f"the weight {weights[good.argmin()]:g} is not a number above zero."
        )
    return {"weights": weights}


def _rows_to_keep(
    table: Table,
    columns: Columns,
    ids: dict[Role, TextColumn],
    cells: dict[int, Cells],
    place: Callable[[int], str],
    schema: Schema,
) -> np.ndarray:
    """Leaves out repeated headers, the rows that --where rejects and, if asked, blank ids."""
    of, keep = columns.of, np.ones(len(ids[schema.user].codes), bool)
    if table.names and table.form and not table.names[of[schema.user]].isdecimal():
        keep = ~np.all([column.equals(table.names[of[role]]) for role, column in ids.items()], 0)
    for role in filter(of.__contains__, schema.where):
        column, wanted = TextColumn.of(cells[of[role]]), schema.where[role]
        folded = np.array([text.casefold() for text in column.texts], object)
        before, title = keep.sum(), table.title(of[role])
        keep &= np.isin(folded, [text.casefold() for text in wanted])[column.codes]
        if not keep.any():
            raise table.refusal(f"{role.flag} keeps no row. {title} holds {_commonest(column)[1]}.")
        columns.notes.append(
            f"{counted(before - keep.sum(), 'row')} left out by {role.flag} on {title}."
        )
        columns.notes += [
            f"no row has {text!r} in {title}." for text in wanted if text.casefold() not in folded
        ]
    for role, column in ids.items():
        if (blank := column.equals("") & keep).any():
            if not schema.options.drop_blank_ids:
                problem = (
                    f"the {role.noun} id is missing. Fill it in, or pass --drop_blank_ids to drop "
                    "and count such rows."
                )
                raise table.refusal(problem, place(int(blank.argmax())))
            columns.notes.append(
                f"{counted(blank.sum(), 'row')} with a blank {role.noun} id dropped."
            )
            keep &= ~blank
    if not keep.any():
        raise table.refusal("it holds no pairs.")
    return keep


def _commonest(column: TextColumn) -> tuple[str, str]:
    """Returns the commonest text, and a list of the commonest with their counts."""
    counts = np.bincount(column.codes)
    top = np.argsort(-counts, kind="stable")[:_FEW_VALUES]
    listed = (f"{column.texts[i][:40]!r} ({counted(counts[i], 'row')})" for i in top)
    return column.texts[top[0]], ", ".join(listed)


def _check_ids(table: Table, role: Role, column: TextColumn, place: Callable[[int], str]) -> None:
    problems = {
        "\n": "holds a line break. If a stray quote joined two rows, remove it.",
        NO_ID: (
            "cannot be one. Use text or integers: floats this large have lost digits, and a row "
            "holds one pair."
        ),
    }
    joined = "".join(column.texts.tolist())
    for sign in filter(joined.__contains__, problems):
        text = next(text for text in column.texts if sign in text)
        row = [each == text for each in column.texts].index(True)
        problem = f"the {role.noun} id {text.lstrip(NO_ID)!r:.60} {problems[sign]}"
        raise table.refusal(problem, place(int(np.argmax(column.codes == row))))
    comments = column.texts[slice(*column.texts.searchsorted(["#", "#!"]))]
    if table.form and role.noun in ("user", "follower") and len(comments):
        raise table.refusal(
            "a comment may only stand above the table.",
            place(int(column.equals(comments[0]).argmax())),
        )


def _check_header(
    table: Table,
    ids: dict[int, TextColumn],
    known_users: TextColumn | None,
    place: Callable[[int], str],
    schema: Schema,
) -> None:
    """Refuses names that may be a pair, and a pair that may be names."""
    if schema.header is not None:
        return
    for index, row in enumerate(table.head):
        pair = [row[i] for i in ids]
        if row != table.names and is_unmistakable(pair) and schema.names_both_ids(pair):
            raise table.refusal(
                f"{pair} looks like a header, but stands among the rows. Remove it or what is "
                "above "
                f"it. If it is a pair, say with {schema.flag('header')}=true or =false "
                "whether the first row is a header.",
                place(index),
            )
    first, user = table.names or table.head[0], next(iter(ids))
    body = ~np.all([column.equals(first[i]) for i, column in ids.items()], 0)
    recurs = any(
        any(
            (each.equals(first[i]) & body).any()
            for each in (ids.values() if schema.is_social else [ids[i]])
        )
        or (first[i] in (known_users or ()) and (schema.is_social or i == user))
        for i in ids
    )
    if not table.names:
        recurs |= bool(np.count_nonzero(~body) > 1)
        if table.header_is_guessed and not first_row_is_a_pair(table, ids, recurs, schema):
            raise table.refusal(header_doubt(schema), place(0))
    elif table.header_is_guessed:
        if recurs and not is_unmistakable(first):
            raise table.refusal(header_doubt(schema))
    elif not schema.names_both_ids([first[i] for i in ids]) and (
        recurs
        or any(
            "9" in shape(first[i]) and shape(first[i]) in map(shape, table.sample(i)) for i in ids
        )
    ):
        raise table.refusal(
            "its column names look like a pair. If read_csv took the first row for them, give it "
            f"header=None. If they are names, pass {schema.flag('header')}=true."
        )


def _check_shape(
    table: Table, columns: Columns, users: TextColumn, others: TextColumn, schema: Schema
) -> None:
    """Refuses lists, matrices and columns of the wrong kind."""
    rows, noun, of = len(users.codes), schema.other.noun, columns.of
    one_row_each, sample = len(users.texts) == rows, table.sample(of[schema.other])
    lists = [
        text
        for text in sample
        if _BRACKETED_LIST.fullmatch(text) or (one_row_each and _BARE_LIST.fullmatch(text))
    ]
    if lists and 2 * len(lists) >= len(sample):
        raise table.refusal(
            f"it seems to hold lists of {noun}s, like {lists[0]!r:.60}. Give each pair a row. "
            f"If that is one id, pass {schema.format_flag}=table."
            + adjacency_advice(table.head, schema)
            * table.could_be_adjacency
        )
    if columns.ids_are_sure:
        return
    # A held-out set may well be one pair for each user, or the pairs of one user.
    is_telling, has_choice = rows > _FEW_ROWS and not schema.is_held_out, table.width > 2
    cause = None
    if table.width > _FEW_COLUMNS:
        cause = f"it has {table.width} columns and no clear names for its ids, like a matrix"
    elif is_telling and one_row_each and (has_choice or re.search(r"[\s,;|]", "".join(sample))):
        cause = (
            f"{table.title(of[schema.user])} gives no {schema.user.noun} a second {noun}, like a "
            "row number"
        )
    for role, column in ((schema.user, users), (schema.other, others)):
        are_words = len(column.texts) <= HANDFUL and "9" not in shape("".join(column.texts))
        is_guessed = role in columns.by_position and (has_choice or role is schema.other)
        if is_telling and ((has_choice and len(column.texts) <= 2) or (are_words and is_guessed)):
            cause = (
                cause or f"{table.title(of[role])} has only the {role.noun}s {list(column.texts)}"
            )
    # Ratings, unlike further items, differ in kind from the second column or never vary.
    kinds = {
        (cell.isdecimal(), cell[0].isalpha()) for row in table.head for cell in row[1:] if cell
    }
    is_constant = rows > 1 and all(row[2:] == ["1"] for row in table.head)
    is_listing = (
        one_row_each
        and has_choice
        and len(kinds) == 1
        and not is_constant
        and schema.time not in of
    )
    if table.could_be_adjacency and is_listing and (not cause or table.width > 4):
        advice = adjacency_advice(table.head, schema).rstrip(".")
        cause = f"it names each user once.{advice}. If not, choose the columns"
    if cause:
        raise unclear(table, cause, schema.user, schema.other)


def _unused(table: Table, columns: Columns, schema: Schema) -> list[int]:
    """Returns the ignored columns that could mark some rows as no link, or as a dislike."""
    names, of = table.names, columns.of
    rest = [i for i in range(table.width) if i not in of.values()]
    if schema.is_social:
        return [
            i
            for i in rest
            if not schema.value.given
            and not (
                names
                and (name_key(names[i]) in usual.BOOKKEEPING or usual.ID_AS_A_WORD.search(names[i]))
            )
            and not are_times([row[i] for row in table.head])
        ]
    if schema.value in schema.roles:
        return []
    rated = [
        i
        for i in rest
        if (any(name_key(names[i]) in each for each in usual.RATING) if names else i == 2)
    ]
    # The head will do for a note, unless the rows are sorted by rating.
    return [
        i
        for i in rated
        if len(set(table.sample(i))) == 1
        or any(parse_number(each) <= 0 for each in table.sample(i))
    ][:1]


def _check_unused(table: Table, position: int, column: TextColumn, schema: Schema) -> list[str]:
    """Refuses links that an ignored column may tell apart. Returns notes on low ratings."""
    numbers, title = np.array(list(map(parse_number, column.texts))), table.title(position)
    if not schema.is_social:
        low = f"{title} holds values of zero or less, and those rows count as positives too"
        return [f"{low} (--min_rating sets low ratings aside)."] * bool((numbers <= 0).any())
    name = table.names[position] if table.names else str(position + 1)
    commonest, listed = _commonest(column)
    # A date in only some rows, as in deleted_at, tells two kinds of row apart.
    if 1 < len(numbers) <= _FEW_VALUES or (
        "" in column and are_times(list(column.texts[1:_FEW_ROWS]))
    ):
        is_usual = column.equals(commonest).mean() > 2 / 3
        flag = shlex.quote(
            f"--social_where={where_text({name: commonest if is_usual else 'VALUE'})}"
        )
        problem = (
            f"{title} holds {listed}, so some rows may be no links. Name the values that mark "
            f"links, as in {flag}"
        )
    elif (numbers < 0).any():
        flag = shlex.quote(f"--trust_column={name}")
        problem = (
            f"if {column.texts[np.nanargmin(numbers)]!r} in {title} means distrust, pass {flag}"
        )
    else:
        return []
    raise table.refusal(f"{problem}. If every row is a link, --trust_column=none says so.")
