"""Turns the fields of a `Settings` class into absl flags, and flags into values."""

import dataclasses
import inspect
import textwrap
from collections.abc import Sequence
from typing import Any

from absl import flags

from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.fields import Settings, as_flag, parse_value, value_type


def parse(
    arguments: Sequence[str], settings: type[Settings], usage: str, repeatable: Sequence[str] = ()
) -> dict[str, Any]:
    """Returns only the settings that were given, and a list for each `repeatable` flag.

    `--help` prints the help and exits.
    """
    fields = dataclasses.fields(settings)
    if {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(arguments):
        # A dataclass lists its bases' fields first, and a reader wants them last.
        order = [name for kind in settings.__mro__ for name in inspect.get_annotations(kind)]
        print(usage, *map(_help, sorted(fields, key=lambda f: order.index(f.name))), sep="\n")
        raise SystemExit(0)
    values = flags.FlagValues()
    for field in fields:
        define = flags.DEFINE_bool if value_type(field) is bool else flags.DEFINE_string
        if field.metadata["adds_up"]:
            define = flags.DEFINE_multi_string
        define(field.name, None, field.metadata["help"], flag_values=values)
    for name in repeatable:
        flags.DEFINE_multi_string(name, [], "", flag_values=values)
    try:
        _, *stray = values(["gbsr", *arguments])
    except flags.Error as error:
        raise UserError(f"{str(error).rstrip('.')} (--help lists the flags)") from error
    except UnicodeDecodeError as error:
        raise UserError(f"A --flagfile is not plain text: {error}.") from error
    if stray:
        raise UserError(f"Unexpected argument {stray[0]!r}. Write flags as --name=value.")
    given = {field: values[field.name].value for field in fields if values[field.name].present}
    given |= {field: ",".join(v) for field, v in given.items() if field.metadata["adds_up"]}
    for field, value in given.items():
        if value == "" and not field.metadata["may_be_empty"]:
            raise UserError(f"--{field.name} is empty. Give it a value, or leave it out.")
    parsed = {f.name: parse_value(f, v) if isinstance(v, str) else v for f, v in given.items()}
    return parsed | {name: values[name].value for name in repeatable}


def _help(field: dataclasses.Field) -> str:
    text = field.metadata["help"]
    if field.metadata["choices"]:
        text += f" One of: {', '.join(field.metadata['choices'])}."
    flag = f"--{field.name}" if field.default is None else as_flag(field.name, field.default)
    return f"  {flag}\n" + textwrap.fill(
        text, 88, initial_indent=" " * 6, subsequent_indent=" " * 6
    )
