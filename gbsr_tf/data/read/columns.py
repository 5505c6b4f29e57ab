"""Chooses the columns of a table: by flag, then by name, then by position."""

import dataclasses
import math

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import schema as usual
from gbsr_tf.data.read.schema import Role, Schema, letters, name_key
from gbsr_tf.data.read.table import Table
from gbsr_tf.data.read.values import are_times, parse_number

HANDFUL = 5
# These may as well say where another thing was used.
_PLACES = {"location", "place", "venue", "business", "app"}
# Their ids number the rows or group them, and are never the user or the item.
_RECORDS = {
    *("session", "order", "review", "rating", "transaction", "interaction", "visit", "checkin"),
    *("click", "view", "purchase", "invoice", "basket", "cart", "request", "record", "log"),
}


@dataclasses.dataclass
class Columns:
    """Positions from 0.

    Attributes:
        by_position: The roles that no flag or name chose.
        ids_are_sure: A flag or a clear name chose each id column.
    """

    of: dict[Role, int] = dataclasses.field(default_factory=dict)
    by_position: list[Role] = dataclasses.field(default_factory=list)
    ids_are_sure: bool = False
    notes: list[str] = dataclasses.field(default_factory=list)


def unclear(table: Table, cause: str, *roles: Role) -> UserError:
    flags = " ".join(f"{role.flag}=N" for role in roles)
    return table.refusal(f"{cause}. Pass {flags}, where N is a column's name or its number below.")


def choose_columns(table: Table, schema: Schema) -> Columns:
    """Looks only at the head."""
    columns, names, ids = Columns(), table.names or [], (schema.user, schema.other)
    of = columns.of
    for role in sorted([*schema.roles, *schema.where], key=lambda role: role.given is None):
        taken = [of[each] for each in (*ids, schema.value) if each in of]
        found = role.matches(names, () if role is schema.weight else taken)
        if not found and (role.given or "").isdecimal() and 0 < int(role.given or 0) <= table.width:
            found = [int(role.given or 0) - 1]
        if len(found) == 1 and not (role in (*ids, schema.value) and found[0] in taken):
            of[role] = found[0]
        elif role in schema.where and schema.is_held_out:
            columns.notes.append(f"no column {role.given!r}, so {role.flag} keeps every row.")
        elif role.given:
            raise table.refusal(
                f"it has no column {role.given!r} of its own for {role.flag}. Give a name or "
                "a number from below."
            )
        elif found:
            rivals = f"the {role.noun} may be {' or '.join(map(table.title, found))}"
            if role not in (schema.time, schema.weight):
                raise unclear(table, rivals, role)
            columns.notes.append(f"{role.noun}s are unused: {rivals}. Choose with {role.flag}.")
    _ids_by_position(table, columns, schema)
    rest = [i for i in range(table.width) if i not in of.values()]
    times = [i for i in rest if are_times(table.sample(i))]
    numbers = [i for i in rest if i not in times and _are_numbers(table.sample(i))]
    if schema.time in schema.roles and schema.time not in of and times:
        if len(times) == 1 and not names:
            of[schema.time] = times[0]
        else:
            columns.notes.append(
                f"the times of {table.title(times[0])} are unused ({schema.time.flag} reads them)."
            )
    after_ids = max(of[role] for role in ids) + 1
    if schema.value in schema.roles and schema.value not in of and not names:
        if not schema.is_social and len(numbers) > 1:
            raise unclear(
                table, f"the rating may be {' or '.join(map(table.title, numbers))}", schema.value
            )
        if after_ids in (numbers if schema.is_social else set(rest) - set(times)):
            of[schema.value] = after_ids
    if schema.source == "interactions" and schema.value in schema.roles and schema.value not in of:
        raise unclear(
            table, "--min_rating needs ratings, and no column is clearly them", schema.value
        )
    sure = [bool(role.given or (names and _check_name(table, of, role, schema))) for role in ids]
    columns.ids_are_sure = all(sure)
    return columns


def _are_numbers(texts: list[str]) -> bool:
    return bool(texts) and not any(math.isnan(parse_number(text)) for text in texts)


def _ids_by_position(table: Table, columns: Columns, schema: Schema) -> None:
    """Gives the first free columns to the ids that have none, unless another may be meant."""
    of, names = columns.of, table.names
    missing = columns.by_position = [role for role in (schema.user, schema.other) if role not in of]
    if not missing:
        return
    # A time that only its name chose keeps its place, and is refused if that is an id's.
    taken = [i for role, i in of.items() if role.given or role is not schema.time]
    if table.width == 2:
        taken = [i for role, i in of.items() if role in schema.roles]
    free = [
        i
        for i in range(table.width)
        if i not in taken and not (names and name_key(names[i]) in usual.NEVER_AN_ID)
    ]
    if len(free) < len(missing):
        raise unclear(table, f"it has no clear {missing[-1].noun} column", *missing)
    of.update(zip(missing, free, strict=False))
    for role in missing:
        if are_times(table.sample(of[role])):
            raise unclear(table, f"{table.title(of[role])} holds times, not {role.noun}s", *missing)
    for rival in free[len(missing) :]:
        sample, chosen = table.sample(rival), of[missing[-1]]
        pairs = {(row[chosen], row[rival]) for row in table.head if row[chosen] and row[rival]}
        # A title, like anything else that each item has one of, is no other choice of item.
        describes = len(dict(pairs)) == len(pairs)
        is_measure = _are_numbers(sample) or len(set(sample)) <= HANDFUL
        is_harmless = (
            describes or are_times(sample) or (is_measure and not (names and len(missing) == 1))
        )
        if (
            not is_harmless
            or of[schema.user] > of[schema.other]
            or (schema.user in missing and rival < of[schema.other])
        ):
            raise unclear(
                table,
                f"the {missing[-1].noun} may be {table.title(chosen)} or {table.title(rival)}",
                *missing,
            )


def _check_name(table: Table, of: dict[Role, int], role: Role, schema: Schema) -> bool:
    """Says whether the name of a chosen id column is clear. Refuses a misplaced or rivalled one."""
    names = table.names or []
    name, key = names[of[role]], name_key(names[of[role]])
    if key in (usual.ITEM | usual.THING if schema.is_social else usual.LINK_ONLY):
        other = "--interactions" if schema.is_social else "--social"
        raise unclear(table, f"{name!r} belongs in {other}, so the files may be swapped", role)
    if key in usual.PLAIN:
        return True
    is_clear = key != letters(name) and any(key in each for each in role.usual)
    for i, rival in enumerate(map(name_key, names)):
        is_id = usual.ID_AS_A_WORD.search(names[i]) and rival not in usual.BOOKKEEPING
        comes_first = of[schema.user] < i < of[schema.other] or key in _PLACES
        is_as_likely = role is schema.other and rival not in _RECORDS and comes_first
        is_person = key in usual.DIRECTIONS and rival in usual.USER | usual.PERSON
        if i not in of.values() and (is_person or (is_id and (is_as_likely or not is_clear))):
            raise unclear(table, f"the {role.noun} may be {name!r} or {names[i]!r}", role)
    return is_clear
