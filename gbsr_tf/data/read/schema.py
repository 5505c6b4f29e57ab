"""What to look for in a source: the roles of its columns, their usual names and their flags."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Any

from gbsr_tf.settings.inputs import InputOptions, parse_where


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# As `name_key` spells them, so each stands for user_id, userID, "User Id" and so on.
USER, ITEM = _names("user uid usr"), _names("item iid")
PERSON = _names(
    "username customer member visitor client account person profile reviewer buyer reader "
    "listener viewer player student"
)
THING = _names(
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
RATING = (
    _names("rating ratings stars overall"),
    _names("score weight value label count plays playcount clicks quantity"),
    _names("bookrating movierating userrating"),
)
_TRUST = (
    _names("trust trustvalue trusted istrusted trustrating sign polarity"),
    _names("weight value rating score strength label"),
)
_TIME = (
    _names("timestamp ts datetime eventtime eventtimestamp unixtime unixreviewtime utctime"),
    _names("createdat created createdon occurredat orderedat purchasedat eventdate orderdate date"),
    _names("time"),
)
BOOKKEEPING = _names("id index row no unnamed0 time timestamp ts date datetime createdat") | {""}
NEVER_AN_ID = BOOKKEEPING.union(*RATING, *_TRUST)
# These may as well say where a link came from, or how.
DIRECTIONS = _names("source src from sender target dst dest destination to receiver contact")
# These may as well say where another thing was used.
PLACES = _names("location place venue business app")
# Their ids number the rows or group them, and are never the user or the item.
RECORDS = _names(
    "session order review rating transaction interaction visit checkin click view purchase "
    "invoice basket cart request record log"
)
LINK_ONLY = (_FOLLOWER | _FRIEND) - DIRECTIONS - _names("subscriber requester fan id1 id2")
# These mean an id column whatever stands beside them.
PLAIN = USER | ITEM | LINK_ONLY | _names("username sku asin isbn")
_ONLY_IN_HEADERS = (USER | ITEM | _FOLLOWER | _FRIEND | NEVER_AN_ID) - {""}
ID_AS_A_WORD = re.compile(r"(?i:[\W_]id(:token)?$|^id[\W_])|[a-z]I[dD](:token)?$")


def letters(name: str) -> str:
    """Drops letter case, punctuation and RecBole's type."""
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)$", "", name.strip().casefold()))


def name_key(name: str) -> str:
    """Also drops an "id" at either end."""
    return re.sub(r"^id(?=...)|(?<=..)id$", "", letters(name))


def is_unmistakable(header: Sequence[str]) -> bool:
    """Tells `user,item` and `customer_id,book_id` from `customer,book`, which could be a pair."""
    has_id = any(name_key(cell) != letters(cell) for cell in header)
    return has_id or len(_ONLY_IN_HEADERS.intersection(map(name_key, header))) > 1


@dataclasses.dataclass(frozen=True)
class Role:
    """What one column is for. `usual` holds sets of names, the most telling first."""

    noun: str
    flag: str
    given: str | None
    usual: tuple[frozenset[str], ...] = ()

    def matches(self, names: Sequence[str], taken: Collection[int] = ()) -> list[int]:
        """Returns the columns that the flag names or, without one, whose names suit best."""
        columns = list(enumerate(names))
        if self.given is not None:
            exact = [i for i, name in columns if name == self.given]
            return exact or [i for i, name in columns if letters(name) == letters(self.given)]
        for usual in self.usual:
            if found := [i for i, name in columns if name_key(name) in usual and i not in taken]:
                return [i for i in found if letters(names[i]).endswith("id")] or found
        return []


class Schema:
    """The settings that hold for one of interactions, social, valid and test."""

    def __init__(self, source: str, options: InputOptions) -> None:
        self.source, self.options = source, options
        self.is_social, self.is_held_out = source == "social", source in ("valid", "test")
        self.format = options.social_format if self.is_social else options.input_format
        self.format_flag = "--social_format" if self.is_social else "--input_format"
        self.header = self._setting("header", options.header)
        self.encoding = self._setting("encoding", options.encoding)
        self.sheet = self._setting("sheet")
        self.where = {
            Role("such", self.flag("where"), column): values
            for column, values in parse_where(self.flag("where"), self._setting("where")).items()
        }
        if self.is_social:
            # Beside a `follower` column, `user` is the one followed.
            self.user = self._role("follower", _FOLLOWER, USER, PERSON)
            self.other = self._role("friend", _FRIEND, USER, PERSON)
            self.value = self._role("trust", *_TRUST)
        else:
            self.user, self.other = (
                self._role("user", USER, PERSON),
                self._role("item", ITEM, THING),
            )
            self.value = self._role("rating", *RATING)
        times = (*_TIME, _names("since followedat")) if self.is_social else _TIME
        self.time = Role("time", self.flag("time_column"), self._setting("time_column"), times)
        self.weight = self._role("weight", _names("plays playcount count quantity clicks weight"))
        wanted = {
            self.value: self.value.given != "none"
            if self.is_social
            else options.min_rating is not None,
            self.time: self.time.given != "none" and not self.is_held_out,
            self.weight: source == "interactions" and self.weight.given != "none",
        }
        self.ids = self.user, self.other
        self.roles = [*self.ids, *filter(wanted.get, wanted)]

    def flag(self, name: str) -> str:
        return f"--social_{name}" if self.is_social else f"--{name}"

    def _setting(self, name: str, otherwise: Any = None) -> Any:
        value = getattr(self.options, self.flag(name)[2:])
        return otherwise if value is None else value

    def _role(self, noun: str, *usual: frozenset[str]) -> Role:
        return Role(noun, f"--{noun}_column", getattr(self.options, f"{noun}_column"), usual)

    def names_both_ids(self, row: Sequence[str]) -> bool:
        """Says whether a row names the two id columns, which makes it a header."""
        user, other = (
            dataclasses.replace(role, given=None) if (role.given or "").isdecimal() else role
            for role in self.ids
        )
        users = user.matches(row)[:1]
        return bool(users and set(other.matches(row, users)) - set(users))

    def is_column_name(self, cell: str) -> bool:
        usual = NEVER_AN_ID.union(*self.user.usual, *self.other.usual) - {""}
        # Also those of the other kind of source, so that swapped files are known by their header.
        return name_key(cell) in (usual | PLAIN | THING if ID_AS_A_WORD.search(cell) else usual)
