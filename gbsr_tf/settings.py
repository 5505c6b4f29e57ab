"""Dataclass fields that carry their own help text and range, so that each stands once."""

import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Sequence
from typing import Any

from gbsr_tf.errors import UserError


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
) -> Any:
    """Declares a setting. `identity` says whether another value makes it another run."""
    bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
    metadata = {"help": help, "choices": choices, "bounds": bounds, "identity": identity}
    return dataclasses.field(default=default, metadata=metadata)


def value_type(field: dataclasses.Field) -> type:
    """Returns bool, int, float, str or tuple (of ints), whether or not None is allowed too."""
    if typing.get_origin(field.type) is tuple:
        return tuple
    return (typing.get_args(field.type) or (field.type,))[0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Checks each `setting` on construction, and stores it as its plain Python type."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            if value_type(field) is tuple:
                values = value if isinstance(value, list | tuple) and value else [value]
                value = tuple(sorted({_checked(field, each, int) for each in values}))
            else:
                value = _checked(field, value, value_type(field))
            object.__setattr__(self, field.name, value)


_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike, "text"),
}


def _checked(field: dataclasses.Field, value: Any, kind: type) -> Any:
    def refuse(expected: str) -> typing.NoReturn:
        raise UserError(f"--{field.name} must be {expected}, not {value!r}.")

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
