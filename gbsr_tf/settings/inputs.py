"""The settings that say how a user's own files are read and split."""

import dataclasses

from gbsr_tf.settings.fields import Settings, setting

FORMATS = ("auto", "table", "adjacency")
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}


@dataclasses.dataclass(frozen=True, kw_only=True)
class InputOptions(Settings):
    """A run's identity holds what was read, so most of these need not be part of it."""

    input_format: str = setting(
        "auto",
        "How --interactions, --valid and --test are laid out. table: a pair in each row. "
        "adjacency: a user and all their items on each line, as in LightGCN. "
        "auto: a table, but stop if it could be adjacency lines, lists or a matrix.",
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
    min_rating: float | None = setting(
        None,
        "Train only on pairs rated at least this. The other rated items are still never "
        "recommended to that user. Unset, every row counts.",
        identity=False,
    )
    directed: bool = setting(
        False, "Keep the direction of links. Otherwise each counts both ways.", identity=False
    )
    test_fraction: float = setting(
        0.2,
        "Share of each user's pairs that is held out when there is no --test. May be 0.",
        at_least=0,
        below=1,
        identity=False,
    )
    split_seed: int = setting(0, "Seed of the test and validation splits.", at_least=0, below=2**31)
