"""The settings that say how a user's own files are read and split."""

import csv
import dataclasses
import io
from collections.abc import Mapping
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.fields import Settings, setting

FORMATS = ("auto", "table", "adjacency", "parquet", "jsonl", "excel")
SEPARATORS = {
    "tab": "\t",
    "semicolon": ";",
    "comma": ",",
    "pipe": "|",
    "space": " ",
    "colons": "::",
}


def parse_where(flag: str, text: str | None) -> dict[str, list[str]]:
    """Reads `event=buy,click,shop=7`, a row of CSV in which each = starts another column."""
    wanted: dict[str, list[str]] = {}
    for piece in next(csv.reader((text or "").splitlines()), []):
        if "=" in piece:
            column, piece = piece.split("=", 1)
        elif not wanted:
            raise UserError(f"{flag} must look like COLUMN=VALUE,VALUE, not {text!r}.")
        wanted.setdefault(column.strip(), []).append(piece.strip())
    return wanted


def where_text(wanted: Mapping[Any, Any]) -> str:
    """Spells a value, or several, for each column as `parse_where` reads them."""
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(
        f"{column}={value}"
        for column, values in wanted.items()
        for value in (values if isinstance(values, list | tuple | set) else [values])
    )
    return text.getvalue()


@dataclasses.dataclass(frozen=True, kw_only=True)
class InputOptions(Settings):
    """A run's identity holds what was read, so most of these need not be part of it."""

    input_format: str = setting(
        "auto",
        "How --interactions, --valid and --test are laid out. table: a pair in each row. "
        "adjacency: a user and all their items on each line, as in LightGCN. "
        "auto: a table, but stop if it could be adjacency lines, lists or a matrix. "
        "The others are for files whose suffix does not name their format.",
        choices=FORMATS,
        identity=False,
    )
    social_format: str = setting(
        "auto", "As --input_format, for --social.", choices=FORMATS, identity=False
    )
    separator: str = setting(
        "auto",
        "What separates the columns of text files. auto finds it for each file.",
        choices=("auto", *SEPARATORS),
        identity=False,
    )
    header: bool | None = setting(
        None,
        "Whether text files start with column names. Unset, each file's contents decide.",
        identity=False,
    )
    social_header: bool | None = setting(
        None, "As --header, for --social alone, where it differs from the others.", identity=False
    )
    encoding: str = setting(
        "utf-8", "Encoding of text files, such as cp1252, utf-16 or gbk.", identity=False
    )
    social_encoding: str | None = setting(
        None, "As --encoding, for --social alone, where it differs from the others.", identity=False
    )
    quoting: bool = setting(
        True,
        "Whether double quotes enclose fields of text tables, as in CSV. false: a quote is a "
        "character like any other.",
        identity=False,
    )
    backslash_escapes: bool = setting(
        False,
        'Whether text tables write a quote inside a field as \\", as Spark does.',
        identity=False,
    )
    sheet: str | None = setting(
        None, "The sheet to read, in a workbook with several.", identity=False
    )
    social_sheet: str | None = setting(None, "As --sheet, for --social.", identity=False)
    user_column: str | None = setting(
        None,
        "Name, or number from 1, of the user column of --interactions, --valid and --test.",
        identity=False,
    )
    item_column: str | None = setting(
        None, "Name, or number from 1, of the item column.", identity=False
    )
    rating_column: str | None = setting(
        None, "Name, or number from 1, of the column that --min_rating tests.", identity=False
    )
    time_column: str | None = setting(
        None,
        "Name, or number from 1, of the column of --interactions with each event's time. "
        "none: leave times unused.",
        identity=False,
    )
    social_time_column: str | None = setting(
        None, "As --time_column, for when each link of --social was made.", identity=False
    )
    time_format: str | None = setting(
        None,
        "How dates are spelled, for strptime, such as %d/%m/%Y. Only needed where they leave "
        "doubt.",
        identity=False,
    )
    weight_column: str | None = setting(
        None,
        "Name, or number from 1, of the column of --interactions with how much each row counts, "
        "such as plays. Each must be above zero. none: every row counts once.",
        identity=False,
    )
    follower_column: str | None = setting(
        None,
        "Name, or number from 1, of the column of --social with the user who follows.",
        identity=False,
    )
    friend_column: str | None = setting(
        None,
        "Name, or number from 1, of the column of --social with the user who is followed.",
        identity=False,
    )
    trust_column: str | None = setting(
        None,
        "Name, or number from 1, of the column of --social in which zero or less means distrust. "
        "none: there is no such column.",
        identity=False,
    )
    where: str | None = setting(
        None,
        "Keep only the interactions with one of these values in each of these columns, as in "
        "event=buy,click,country=de.",
        identity=False,
        adds_up=True,
    )
    social_where: str | None = setting(
        None, "As --where, for --social, as in accepted=t.", identity=False, adds_up=True
    )
    drop_blank_ids: bool = setting(
        False,
        "Drop and count the rows that lack an id. Otherwise one stops the run.",
        identity=False,
    )
    min_rating: float | None = setting(
        None,
        "Train only on pairs rated at least this. The other rated items are still never "
        "recommended to that user. Unset, every row counts.",
        identity=False,
    )
    directed: bool = setting(
        False, "Keep the direction of links. Otherwise each counts both ways.", identity=False
    )
    split: str = setting(
        "auto",
        "time: the latest events are the test, and those just before them validation. random: a "
        "share of each user's pairs. auto: by time where the times allow it.",
        choices=("auto", "time", "random"),
        identity=False,
    )
    test_fraction: float = setting(
        0.2,
        "Share of the events, or of each user's pairs, that is held out without --test. May be 0.",
        at_least=0,
        below=1,
        identity=False,
    )
    split_seed: int = setting(0, "Seed of the test and validation splits.", at_least=0, below=2**31)

    def __post_init__(self) -> None:
        for name in ("where", "social_where"):
            if isinstance(wanted := getattr(self, name), Mapping):
                object.__setattr__(self, name, where_text(wanted))
        super().__post_init__()
