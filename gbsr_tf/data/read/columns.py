"""Finds the two id columns and the value column of a table: by flag, by name or by position."""

import csv
import dataclasses
import re
from collections.abc import Sequence
from typing import Literal

from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.inputs import InputOptions


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Usual names as `name_key` spells them, so each stands for user_id, userID, "User Id" and so on.
_USER = _names("user uid usr")
_PERSON = _names(
    "username customer member visitor client account person profile reviewer buyer reader "
    "listener viewer player student"
)
_ITEM = _names("item iid")
_THING = _names(
    "itemname product movie film book song track artist album article video game business venue "
    "location poi place post content recipe course app anime news listing sku asin isbn"
)
_FOLLOWER = _names(
    "follower truster trustor source src from user1 usera userfrom fromuser sourceuser "
    "followeruser fromnode node1 subscriber requester sender fan userid1 uid1 id1"
)
_FRIEND = _names(
    "friend followee followed following follows trustee target dst dest destination to user2 "
    "userb userto touser targetuser frienduser followeduser followeeuser followinguser tonode "
    "node2 neighbor neighbour contact addressee receiver userid2 uid2 id2"
)
_RATING = _names("rating ratings stars overall")
_AMOUNT = _names("score weight value label count plays playcount clicks quantity")
_TRUST = _names("trust trustvalue trusted istrusted trustrating sign polarity")
_STRENGTH = _names("weight value rating score strength label")
_NEVER_AN_ID = _RATING | _AMOUNT | _TRUST | _STRENGTH
_BOOKKEEPING = _names("id index row no unnamed0 time timestamp ts date datetime createdat")
_ONLY_IN_HEADERS = _USER | _ITEM | _FOLLOWER | _FRIEND | _NEVER_AN_ID | _BOOKKEEPING
# These may as well say where a link came from, or how.
_DIRECTIONS = _names("source src from sender target dst dest destination to receiver contact")
# These may as well say where another thing was used.
_CIRCUMSTANCES = _names("location place venue business app")
# Their ids number the rows or group them, and are never the user or the item.
_RECORDS = _names(
    "session order review rating transaction interaction visit checkin click view "
    "purchase invoice basket cart request record log"
)
_LINK_ONLY = (_FOLLOWER | _FRIEND) - _DIRECTIONS - _names("subscriber requester fan id1 id2")
# Names that mean an id column whatever stands beside them.
_PLAIN = _USER | _ITEM | _LINK_ONLY | _names("username sku asin isbn")
_ID_AS_A_WORD = re.compile(r"(?i:[\W_]id(:token)?$|^id[\W_])|[a-z]I[dD](:token)?$")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Role:
    """What one column is for. `usual` holds sets of names, the most telling first."""

    noun: str
    flag: str
    given: str | None
    usual: tuple[frozenset[str], ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schema:
    """What to look for in one source, and the flags to name when it is not found."""

    user: Role
    other: Role
    value: Role | None
    is_social: bool
    header: bool | None
    format: str
    encoding: str
    quoting: Literal[0, 3]

    @property
    def encoding_flag(self) -> str:
        return "--social_encoding" if self.is_social else "--encoding"

    @property
    def format_flag(self) -> str:
        return "--social_format" if self.is_social else "--input_format"


@dataclasses.dataclass(frozen=True)
class Columns:
    """Positions from 0.

    Attributes:
        value_is_guessed: The value column is merely the one after the ids.
        ids_are_sure: A flag or a clear name chose each id column.
    """

    user: int
    other: int
    value: int | None
    value_is_guessed: bool
    ids_are_sure: bool

    @property
    def used(self) -> list[int]:
        return [self.user, self.other, *([] if self.value is None else [self.value])]


def interaction_schema(options: InputOptions) -> Schema:
    """Returns the schema of the interactions, validation and test sources."""
    rating = _role("rating", options.rating_column, _RATING, _AMOUNT)
    return Schema(
        user=_role("user", options.user_column, _USER, _PERSON),
        other=_role("item", options.item_column, _ITEM, _THING),
        value=None if options.min_rating is None else rating,
        is_social=False,
        header=options.header,
        format=options.input_format,
        encoding=options.encoding,
        quoting=csv.QUOTE_MINIMAL if options.quoting else csv.QUOTE_NONE,
    )


def social_schema(options: InputOptions) -> Schema:
    """Returns the schema of links. Beside a `follower` column, `user` is the one followed."""
    trust = _role("trust", options.trust_column, _TRUST, _STRENGTH)
    return Schema(
        user=_role("follower", options.follower_column, _FOLLOWER, _USER, _PERSON),
        other=_role("friend", options.friend_column, _FRIEND, _USER, _PERSON),
        value=None if options.trust_column == "none" else trust,
        is_social=True,
        header=options.header if options.social_header is None else options.social_header,
        format=options.social_format,
        encoding=options.social_encoding or options.encoding,
        quoting=csv.QUOTE_MINIMAL if options.quoting else csv.QUOTE_NONE,
    )


def _role(noun: str, given: str | None, *usual: frozenset[str]) -> Role:
    return Role(noun=noun, flag=f"--{noun}_column", given=given, usual=usual)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)$", "", name.strip().casefold()))


def name_key(name: str) -> str:
    """Drops letter case, punctuation, RecBole's type and an "id" at either end."""
    return re.sub(r"^id(?=...)|(?<=..)id$", "", _letters(name))


def _matches(role: Role, names: Sequence[str], taken: Sequence[int | None] = ()) -> list[int]:
    """Returns the columns whose names suit the role best."""
    if role.given is not None:
        exact = [i for i, name in enumerate(names) if name == role.given]
        return exact or [
            i for i, name in enumerate(names) if _letters(name) == _letters(role.given)
        ]
    for usual in role.usual:
        if found := [
            i for i, name in enumerate(names) if name_key(name) in usual and i not in taken
        ]:
            return [i for i in found if _letters(names[i]).endswith("id")] or found
    return []


def names_both_ids(row: Sequence[str], schema: Schema) -> bool:
    """Says whether a row names the two id columns, which makes it a header."""
    roles = [
        role if not (role.given or "").isdecimal() else dataclasses.replace(role, given=None)
        for role in (schema.user, schema.other)
    ]
    users = _matches(roles[0], row)
    return bool(users and set(_matches(roles[1], row, users[:1])) - {users[0]})


def is_unmistakable_header(row: Sequence[str]) -> bool:
    """Tells `user,item` and `customer_id,book_id` from `customer,book`, which could be a pair."""
    keys = {name_key(cell) for cell in row}
    has_id = any(name_key(cell) != _letters(cell) for cell in row)
    return has_id or len(keys & _ONLY_IN_HEADERS) > 1


def is_column_name(cell: str, schema: Schema) -> bool:
    """Says whether a cell is a usual column name, or one that a flag gives."""
    roles = [role for role in (schema.user, schema.other, schema.value) if role]
    given = {_letters(role.given) for role in roles if role.given and not role.given.isdecimal()}
    usual = _NEVER_AN_ID.union(_BOOKKEEPING, *(names for role in roles for names in role.usual))
    if _ID_AS_A_WORD.search(cell):
        # Also those of the other kind of source, so that swapped files are known by their header.
        usual |= _PLAIN | _THING
    return name_key(cell) in usual or _letters(cell) in given


def find_columns(label: str, names: Sequence[str] | None, width: int, schema: Schema) -> Columns:
    """Chooses among `width` columns. `names` is None where they have none."""
    listing = (
        f"Its columns are {list(names)[:20]}." if names else f"It has {width} unnamed columns."
    )

    def refuse(role: Role) -> UserError:
        problem = f"no column {role.given!r}" if role.given else f"no clear {role.noun} column"
        return UserError(f"{label} has {problem}. {listing} Choose one with {role.flag}.")

    def named(role: Role, *taken: int | None) -> int | None:
        found = _matches(role, names or (), taken)
        if not found and role.given and role.given.isdecimal() and 1 <= int(role.given) <= width:
            found = [int(role.given) - 1]
        if len(found) > 1 or (role.given and (not found or found[0] in taken)):
            raise refuse(role)
        return found[0] if found else None

    if schema.other.given and not schema.user.given:
        other = named(schema.other)
        user = named(schema.user, other)
    else:
        user = named(schema.user)
        other = named(schema.other, user)
    value = named(schema.value, user, other) if schema.value else None

    skipped = _NEVER_AN_ID | _BOOKKEEPING | {""}
    spare = [
        i
        for i in range(width)
        if i not in (user, other, value) and not (names and name_key(names[i]) in skipped)
    ]
    # With one id column known, position settles the other only if the usual order holds.
    if user is None:
        if not spare or (other is not None and len(spare) > 1 and not spare[0] < other < spare[1]):
            raise refuse(schema.user)
        user = spare.pop(0)
    if other is None:
        if not spare or (len(spare) > 1 and spare[0] < user):
            raise refuse(schema.other)
        other = spare.pop(0)
    is_guessed = bool(schema.value and value is None and not names and max(user, other) + 1 < width)
    if is_guessed:
        value = max(user, other) + 1
    # For each unused name: whether it stands where the second id is expected.
    unused = {
        n: user < i < other for i, n in enumerate(names or ()) if i not in (user, other, value)
    }
    sure = [
        bool(role.given or (names and _check_name(label, names[i], unused, role, schema)))
        for role, i in ((schema.user, user), (schema.other, other))
    ]
    return Columns(user, other, value, is_guessed, all(sure))


def _check_name(label: str, name: str, unused: dict[str, bool], role: Role, schema: Schema) -> bool:
    """Says whether the name of a chosen id column is clear. Refuses a misplaced or rivalled one."""
    key = name_key(name)
    if key in (_ITEM | _THING if schema.is_social else _LINK_ONLY):
        kind, flag = ("items", "--interactions") if schema.is_social else ("links", "--social")
        raise UserError(
            f"{label} has the column {name!r}, like the {kind} of {flag}. Are the files swapped "
            f"or repeated? If that is the {role.noun} column, name it with {role.flag}."
        )
    if key in _PLAIN:
        return True
    is_clear = key != _letters(name) and any(key in usual for usual in role.usual)
    for rival, comes_first in unused.items():
        is_id = _ID_AS_A_WORD.search(rival) and name_key(rival) not in _BOOKKEEPING
        is_as_likely = (
            role is schema.other
            and name_key(rival) not in _RECORDS
            and (comes_first or key in _CIRCUMSTANCES)
        )
        if (is_id and (is_as_likely or not is_clear)) or (
            key in _DIRECTIONS and name_key(rival) in _USER | _PERSON
        ):
            raise UserError(
                f"{label} has no clear {role.noun} column: it may be {name!r} or {rival!r}. "
                f"Choose one with {role.flag}."
            )
    return is_clear


def unused_value_columns(
    columns: Columns, names: Sequence[str] | None, width: int, schema: Schema
) -> list[int]:
    """Returns the ignored columns that could mark some rows as distrust or dislike."""
    unused = [i for i in range(width) if i not in columns.used]
    if not schema.is_social:
        if schema.value:
            return []
        if names:
            return [i for i in unused if name_key(names[i]) in _RATING | _AMOUNT]
        return [i for i in unused if i == max(columns.used) + 1]
    if not schema.value or schema.value.given:
        return []
    return [
        i
        for i in unused
        if not names
        or not (name_key(names[i]) in _BOOKKEEPING | {""} or _ID_AS_A_WORD.search(names[i]))
    ]


def column_title(position: int, names: Sequence[str] | None) -> str:
    return repr(names[position]) if names else f"column {position + 1}"


def describe_columns(columns: Columns, names: Sequence[str] | None, schema: Schema) -> str:
    """Returns, for instance, "user = 'userID', item = column 2"."""
    roles = [role for role in (schema.user, schema.other, schema.value) if role]
    return ", ".join(
        f"{role.noun} = {column_title(position, names)}"
        for role, position in zip(roles, columns.used, strict=False)
    )
