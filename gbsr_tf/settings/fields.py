"""Dataclass fields that carry their own help text and range, so that each stands once."""

import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Sequence
from typing import Any

from gbsr_tf.common.errors import FieldError


def setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    at_least: float = -math.inf,
    above: float = -math.inf,
    at_most: float = math.inf,
    below: float = math.inf,
    identity: bool = True,
    adds_up: bool = False,
    may_be_empty: bool = False,
) -> Any:
    """Declares a setting. `identity` says whether another value makes it another run.

    Repeats of a flag that `adds_up` are joined by commas. Of any other, the last one wins.
    """
    bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
    metadata = {"help": help, "choices": choices, "bounds": bounds, "identity": identity}
    metadata |= {"adds_up": adds_up, "may_be_empty": may_be_empty}
    return dataclasses.field(default=default, metadata=metadata)


def value_type(field: dataclasses.Field) -> type:
    """Returns bool, int, float or str: the type of the value, or of each one in a tuple."""
    return (typing.get_args(field.type) or (field.type,))[0]


def is_tuple(field: dataclasses.Field) -> bool:
    return typing.get_origin(field.type) is tuple


def parse_value(field: dataclasses.Field, text: str) -> Any:
    """Reads a value as a flag spells it. What cannot be read stays text, for `Settings` to name."""
    kind = value_type(field)
    try:
        if kind is bool:
            return {"true": True, "false": False}.get(text.lower(), text)
        return tuple(map(kind, text.split(","))) if is_tuple(field) else kind(text)
    except ValueError:
        return text


def as_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    return f"--{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Checks each `setting` on construction, and stores it as its plain Python type."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            if is_tuple(field):
                values = value if isinstance(value, list | tuple) and value else [value]
                value = tuple(sorted({_checked(field, each) for each in values}))
            else:
                value = _checked(field, value)
            object.__setattr__(self, field.name, value)


_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike, "text"),
}


def _checked(field: dataclasses.Field, value: Any) -> Any:
    def refuse(expected: str) -> typing.NoReturn:
        raise FieldError(field.name, f"must be {expected}, not {value!r}.")

    kind = value_type(field)
    accepted, description = _ACCEPTED[kind]
    if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
        refuse(description)
    value = kind(value)
    choices, bounds = field.metadata["choices"], field.metadata["bounds"]
    if choices and value not in choices:
        refuse("one of " + ", ".join(choices))
    if kind in (int, float) and not (
        bounds["at least"] <= value <= bounds["at most"]
        and bounds["above"] < value < bounds["below"]
    ):
        limits = [f"{word} {limit:,}" for word, limit in bounds.items() if math.isfinite(limit)]
        refuse(" and ".join(limits) or "finite")
    return value
