"""Refuses tables that were read without an error, and yet may not hold what was meant."""

import re
import shlex

import numpy as np

from gbsr_tf.data.read import schema as usual
from gbsr_tf.data.read.columns import HANDFUL, Columns
from gbsr_tf.data.read.layout import adjacency_advice, first_row_is_a_pair, header_doubt, shape
from gbsr_tf.data.read.schema import Role, is_unmistakable, name_key
from gbsr_tf.data.read.table import NO_ID, BadCell, TextColumn
from gbsr_tf.data.read.values import are_times, parse_number
from gbsr_tf.settings.inputs import where_text

_FEW_ROWS, _FEW_COLUMNS, _FEW_VALUES = 20, 12, 10
_BRACKETED_LIST = r"\[.*\]|\{.*,.*\}"
_ANY_LIST = _BRACKETED_LIST + r"|[^\s,;]+([,;] ?[^\s,;]+)+|\S*\d( +\S*\d)+"
_BAD_IDS = {
    "\n": "holds a line break. If a stray quote joined two rows, remove it.",
    NO_ID: "cannot be one: floats this large have lost digits, and a row holds one pair.",
}


def check_ids(columns: Columns, role: Role, column: TextColumn, keep: np.ndarray) -> None:
    """Refuses the first kept row whose id is no id."""
    joined = "".join(column.texts.tolist())
    for sign in filter(joined.__contains__, _BAD_IDS):
        if (bad := np.array([sign in text for text in column.texts])[column.codes] & keep).any():
            text = column.texts[column.codes[bad.argmax()]].lstrip(NO_ID)
            raise BadCell(bad.argmax(), f"the {role.noun} id {text!r:.60} {_BAD_IDS[sign]}")
    # The texts are sorted, and "!" follows the space.
    comments = column.texts[slice(*column.texts.searchsorted(["#", "#!"]))]
    if role is columns.schema.user and columns.table.form and len(comments):
        row = column.equals(comments[0]).argmax()
        raise BadCell(row, "a comment may only stand above the table.")


def check_header(columns: Columns, ids: list[TextColumn], known_users: TextColumn | None) -> None:
    """Refuses names that may be a pair, and a pair that may be names."""
    table, schema, flag = columns.table, columns.schema, columns.schema.flag("header")
    if schema.header is not None:
        return
    at = [columns.of[role] for role in schema.ids]
    for index, row in enumerate(table.head):
        pair = [row[i] for i in at]
        is_header = is_unmistakable(pair) and schema.names_both_ids(pair)
        # SQL shells draw a line of dashes below the names.
        is_header |= pair[0].casefold() == "user_id" or all(cell[:3] == "---" for cell in pair)
        if row != table.names and is_header:
            cure = (
                f"Remove it or the rows above it, or settle the first row with {flag}=true|false."
            )
            raise BadCell(index, f"{pair} looks like a header. {cure}")
    first = [(table.names or table.head[0])[i] for i in at]
    is_first = ids[0].equals(first[0]) & ids[1].equals(first[1])
    elsewhere = [(0, 0), (1, 1), (0, 1), (1, 0)][: 4 if schema.is_social else 2]
    recurs = any((ids[i].equals(first[j]) & ~is_first).any() for i, j in elsewhere)
    recurs |= any(text in (known_users or ()) for text in first[: 1 + schema.is_social])
    if table.form and not table.names:
        if not (recurs or first_row_is_a_pair(table.head, at, ids, schema)):
            raise BadCell(0, header_doubt(schema))
    elif table.form:
        if recurs and not is_unmistakable(columns.names):
            raise table.refusal(header_doubt(schema))
    elif table.names and not schema.names_both_ids(first):
        shapes = {shape(cell) for i in at for cell in table.sample(i)}
        if recurs or any("9" in each for each in shapes.intersection(map(shape, first))):
            cure = f"Give read_csv header=None or, if they are names, pass {flag}=true."
            raise table.refusal(f"its column names look like a pair. {cure}")


def check_shape(columns: Columns, users: TextColumn, others: TextColumn) -> None:
    """Refuses lists, matrices and columns of the wrong kind, unless a flag declares a table."""
    table, schema, rows = columns.table, columns.schema, len(users.codes)
    if schema.format == "table":
        return
    noun, sample = schema.other.noun, table.sample(columns.of[schema.other])
    one_row_each, has_choice = len(users.texts) == rows, table.width > 2
    advice = adjacency_advice(table.head, schema) if table.could_be_adjacency else ""
    pattern = re.compile(_ANY_LIST if one_row_each else _BRACKETED_LIST)
    lists = list(filter(pattern.fullmatch, sample))
    if lists and 2 * len(lists) >= len(sample):
        cure = f"Give each pair a row or, if that is one id, pass {schema.format_flag}=table."
        raise table.refusal(
            f"it seems to hold lists of {noun}s, like {lists[0]!r:.60}. {cure}{advice}"
        )
    causes = []
    if table.width > _FEW_COLUMNS:
        causes.append(f"it has {table.width} columns and no clear names for its ids, like a matrix")
    # A held-out set may well be one pair for each user, or the pairs of one user.
    if rows > _FEW_ROWS and not schema.is_held_out:
        if one_row_each and (has_choice or re.search(r"[\s,;|]", "".join(sample))):
            causes.append(
                f"{columns.title(schema.user)} gives no {schema.user.noun} a second {noun}"
            )
        for role, texts in zip(schema.ids, (users.texts, others.texts), strict=True):
            if len(texts) > HANDFUL:
                continue
            # Such words may be kinds of event, and such numbers after the user may be ratings.
            signs = has_choice + (role is schema.other) + ("9" not in shape("".join(texts)))
            if (has_choice and len(texts) <= 2) or (signs > 1 and role in columns.guessed):
                causes.append(f"{columns.title(role)} has only the {role.noun}s {list(texts)}")
    # Ratings, unlike further items, differ in kind from the second column or never vary.
    kinds = {
        (cell.isdecimal(), cell[0].isalpha()) for row in table.head for cell in row[1:] if cell
    }
    is_rated = len(kinds) > 1 or (rows > 1 and all(row[2:] == ["1"] for row in table.head))
    # Many short rows that all have one length are rather a table behind a row number.
    is_listing = one_row_each and has_choice and (not causes or table.width > 4)
    if advice and is_listing and not is_rated and schema.time not in columns.of:
        causes.insert(0, f"it names each user once.{advice} If not, choose the columns")
    if causes and not columns.ids_are_sure:
        raise columns.unclear(causes[0], *schema.ids)


def columns_to_watch(columns: Columns) -> list[int]:
    """Returns the ignored columns that could mark some rows as no link, or as a dislike."""
    table, schema, watched = columns.table, columns.schema, []
    if schema.value.given or (schema.value in schema.roles and not schema.is_social):
        return []
    for i in range(table.width):
        name, cells = columns.names[i] if columns.names else str(i), [row[i] for row in table.head]
        if schema.is_social:
            # An id is a record's number, unless it has few values and repeats them, like status_id.
            is_id = usual.ID_AS_A_WORD.search(name) and len(set(cells)) >= min(
                len(cells), _FEW_VALUES + 1
            )
            is_record = is_id or name_key(name) in usual.BOOKKEEPING
            is_telling = i not in columns.of.values() and not (is_record or are_times(cells))
        else:
            is_rating = any(name_key(name) in each for each in usual.RATING)
            is_rating |= i == 2 and not columns.names and i not in columns.of.values()
            # The head will do for a note, unless the rows are sorted by rating.
            is_telling = is_rating and (
                len(set(cells)) == 1 or any(parse_number(each) <= 0 for each in cells)
            )
        watched += [i] * is_telling
    return watched


def check_watched(columns: Columns, position: int, column: TextColumn) -> None:
    """Refuses links that an ignored column may tell apart, and notes low ratings."""
    numbers, title = np.array(list(map(parse_number, column.texts))), columns.table.title(position)
    name = columns.names[position] if columns.names else position + 1
    if not columns.schema.is_social:
        if (numbers <= 0).any():
            columns.notes.append(
                f"{title} holds values of zero or less, and those rows count as positives too "
                "(--min_rating sets low ratings aside)."
            )
        return
    has_few = 1 < len(numbers) <= np.clip(len(column.codes) / 2, 2, _FEW_VALUES)
    # A date in only some rows, as in deleted_at, tells two kinds of row apart too.
    if has_few or ("" in column and are_times(list(column.texts[1:9]))):
        shares = np.bincount(column.codes) / len(column.codes)
        # Most rows may well be pending, so only a value that nearly all hold is put forward.
        value = column.texts[shares.argmax()] if shares.max() > 0.9 else "VALUE"
        flag = shlex.quote(f"--social_where={where_text({name: value})}")
        problem = f"{title} holds {column.summary()}. Name the values that mark links, as in {flag}"
    elif (numbers < 0).any() or {0, 1} == set(numbers[~np.isnan(numbers)]):
        flag = shlex.quote(f"--trust_column={name}")
        problem = f"if {np.nanmin(numbers):g} in {title} means distrust, pass {flag}"
    else:
        return
    raise columns.table.refusal(f"{problem}. If every row is a link, --trust_column=none says so.")
