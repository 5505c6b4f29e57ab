"""Chooses the columns of a table from its head: by flag, then by name, then by position."""

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import schema as usual
from gbsr_tf.data.read.schema import Role, Schema, letters, name_key
from gbsr_tf.data.read.table import Table
from gbsr_tf.data.read.values import are_numbers, are_prices, are_times

HANDFUL = 5


class Columns:
    """The choice for one table.

    Attributes:
        of: The position, from 0, of each role that has a column.
        guessed: The ids that no flag or name chose.
        ids_are_sure: A flag or a clear name chose each id column.
        notes: What the data report should say about the source.
    """

    def __init__(self, table: Table, schema: Schema) -> None:
        self.table, self.schema, self.names = table, schema, table.names or []
        self.of: dict[Role, int] = {}
        self.notes: list[str] = []
        for role in sorted([*schema.roles, *schema.where], key=lambda role: role.given is None):
            self._by_flag_or_name(role)
        self.guessed = [role for role in schema.ids if role not in self.of]
        if self.guessed:
            self._ids_by_position()
        self._values_by_position()
        sure = [role.given or (self.names and self._name_is_clear(role)) for role in schema.ids]
        self.ids_are_sure = all(sure)

    def title(self, role: Role) -> str:
        return self.table.title(self.of[role])

    def unused(self) -> list[int]:
        return [i for i in range(self.table.width) if i not in self.of.values()]

    def unclear(self, cause: str, *roles: Role) -> UserError:
        flags = " ".join(f"{role.flag}=N" for role in roles)
        return self.table.refusal(f"{cause}. Pass {flags}, with a name or a number from below.")

    def _either(self, role: Role, positions: list[int]) -> str:
        return f"the {role.noun} may be {' or '.join(map(self.table.title, positions))}"

    def _by_flag_or_name(self, role: Role) -> None:
        schema, given = self.schema, role.given or ""
        exclusive = (*schema.ids, schema.value)
        taken = [self.of[each] for each in exclusive if each in self.of and role in exclusive]
        found = role.matches(self.names, taken)
        if not found and given.isdecimal() and 0 < int(given) <= self.table.width:
            found = [int(given) - 1]
        if len(found) == 1 and found[0] not in taken:
            self.of[role] = found[0]
        elif role in schema.where and schema.is_held_out:
            self.notes.append(f"no column {given!r}, so {role.flag} keeps every row.")
        elif role.given is not None:
            raise self.table.refusal(f"it has no column {given!r} of its own for {role.flag}.")
        elif found and role in exclusive:
            raise self.unclear(self._either(role, found), role)
        elif found:
            self.notes.append(
                f"{role.noun}s are unused: {self._either(role, found)} ({role.flag})."
            )

    def _ids_by_position(self) -> None:
        """Gives the first free columns to the ids that have none, unless another may be meant."""
        table, schema, of, last = self.table, self.schema, self.of, self.guessed[-1]
        # A time that only its name chose keeps its place, and is refused if that is an id's.
        taken = {i for role, i in of.items() if role.given or role is not schema.time}
        taken -= {of.get(role, -1) for role in schema.where if table.width == 2}
        taken |= {i for i, name in enumerate(self.names) if name_key(name) in usual.NEVER_AN_ID}
        free = [i for i in range(table.width) if i not in taken]
        if len(free) < len(self.guessed):
            raise self.unclear(f"it has no clear {last.noun} column", *self.guessed)
        of.update(zip(self.guessed, free, strict=False))
        for role in self.guessed:
            for kind, fits in {"times": are_times, "prices": are_prices}.items():
                if fits(table.sample(of[role])):
                    raise self.unclear(f"{self.title(role)} holds {kind}, not ids", *self.guessed)
            # An order may stand for a user, but not while another column could.
            is_record = self.names and name_key(self.names[of[role]]) in usual.RECORDS
            if is_record and len(free) > len(self.guessed):
                raise self.unclear(f"{self.title(role)} may not be the {role.noun}", *self.guessed)
        user, other = of[schema.user], of[schema.other]
        for rival in free[len(self.guessed) :]:
            sample, chosen = table.sample(rival), table.sample(of[last])
            pairs = {(row[of[last]], row[rival]) for row in table.head if row[of[last]]}
            # A title, like anything else that each item has one of, is no other choice of item.
            describes = len(pairs) == len(set(chosen)) < len(chosen)
            is_measure = are_numbers(sample) or len(set(sample)) <= HANDFUL
            # Beside one usual name, any unknown name may be the other id's, unless it holds prices.
            if self.names and len(self.guessed) == 1:
                is_measure = are_numbers(sample) and "." in "".join(sample)
            is_marked = self.names and usual.ID_AS_A_WORD.search(self.names[of[last]])
            is_in_order = user < other and (last is schema.other or other < rival)
            if not (is_in_order and (describes or is_measure or is_marked or are_times(sample))):
                raise self.unclear(self._either(last, [of[last], rival]), *self.guessed)

    def _values_by_position(self) -> None:
        """Without a header, the ids may be followed by one rating or trust, and by one time."""
        table, schema, of = self.table, self.schema, self.of
        times = [i for i in self.unused() if are_times(table.sample(i))]
        rest = [i for i in self.unused() if i not in times]
        numbers = [i for i in rest if are_numbers(table.sample(i))]
        if times and schema.time in schema.roles and schema.time not in of:
            if len(times) == 1 and not self.names:
                of[schema.time] = times[0]
            else:
                title = table.title(times[0])
                self.notes.append(f"the times of {title} are unused ({schema.time.flag}).")
        if schema.value not in schema.roles or schema.value in of:
            return
        after_ids = max(of[role] for role in schema.ids) + 1
        if not self.names and not schema.is_social and len(numbers) > 1:
            raise self.unclear(self._either(schema.value, numbers), schema.value)
        if not self.names and after_ids in (numbers if schema.is_social else rest):
            of[schema.value] = after_ids
        elif schema.source == "interactions":
            raise self.unclear("--min_rating finds no clear rating column", schema.value)

    def _name_is_clear(self, role: Role) -> bool:
        """Refuses the name of an id column if it is misplaced, or loose and has a rival."""
        schema, of, name = self.schema, self.of, self.names[self.of[role]]
        key = name_key(name)
        if key in (usual.ITEM | usual.THING if schema.is_social else usual.LINK_ONLY):
            other = "--interactions" if schema.is_social else "--social"
            raise self.unclear(f"{name!r} belongs in {other}, so the files may be swapped", role)
        if key in usual.PLAIN:
            return True
        is_clear = key != letters(name) and any(key in each for each in role.usual)
        for i in self.unused():
            rival = name_key(self.names[i])
            is_id = usual.ID_AS_A_WORD.search(self.names[i]) and rival not in usual.BOOKKEEPING
            comes_first = of[schema.user] < i < of[schema.other] or key in usual.PLACES
            is_as_likely = role is schema.other and rival not in usual.RECORDS and comes_first
            is_person = key in usual.DIRECTIONS and rival in usual.USER | usual.PERSON
            if is_person or (is_id and (is_as_likely or not is_clear)):
                raise self.unclear(self._either(role, [of[role], i]), role)
        return is_clear
