"""Refuses sources that were read without an error and yet cannot be what was meant."""

import contextlib
import re
from collections.abc import Iterable

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.columns import Schema
from gbsr_tf.data.read.pairs import SAMPLE_ROWS, Pairs

_FEW_ROWS = 20
_FEW_COLUMNS = 12
_FEW_IDS = 2
_BRACKETED_LIST = re.compile(r"\[.*\]|\{.*,.*\}")
_BARE_LIST = re.compile(r"[^\s,;]+([,;] ?[^\s,;]+)+|\S*\d( +\S*\d)+")
_SEPARATOR = re.compile(r"[\s,;|]")


def check_shape(pairs: Pairs, schema: Schema, is_held_out: bool) -> None:
    """Refuses lists, matrices and the wrong columns, unless the source is declared a table."""
    if schema.format != "auto":
        return
    rows, noun = len(pairs.users.codes), schema.other.noun
    one_row_each = len(pairs.users.texts) == rows
    sample = [pairs.others.texts[code] for code in pairs.others.codes[:SAMPLE_ROWS]]
    lists = [
        text
        for text in sample
        if _BRACKETED_LIST.fullmatch(text) or (one_row_each and _BARE_LIST.fullmatch(text))
    ]
    if 2 * len(lists) >= len(sample):
        raise not_pairs(pairs.label, f"seems to hold lists of {noun}s: {lists[0]!r:.60}", schema)
    if pairs.ids_are_sure:
        return
    # With two columns of plain ids, there was no other way to read the source.
    has_choice = pairs.width > 2
    # A held-out set may well be one pair for each user, or the pairs of one user.
    is_telling = rows > _FEW_ROWS and not is_held_out
    if pairs.width > _FEW_COLUMNS:
        problem = f"has {pairs.width} columns and no clear names for its ids"
    elif is_telling and one_row_each and (has_choice or any(map(_SEPARATOR.search, sample))):
        problem = f"gives no {schema.user.noun} a second {noun}"
    elif is_telling and has_choice and len(pairs.users.texts) <= _FEW_IDS:
        problem = f"has only the {schema.user.noun}s {pairs.users.texts}"
    elif is_telling and has_choice and len(pairs.others.texts) <= _FEW_IDS:
        problem = f"has only the {noun}s {pairs.others.texts}"
    else:
        return
    raise not_pairs(pairs.label, f"{problem} (read as: {pairs.reading})", schema)


def not_pairs(label: str, problem: str, schema: Schema) -> UserError:
    """Returns the error for a source whose rows are probably not pairs."""
    return UserError(
        f"{label} {problem}. Each row must hold one pair: reshape a matrix or lists, or choose "
        f"the columns with {schema.user.flag} and {schema.other.flag}. For lines of ids between "
        f"spaces, pass {schema.format_flag}=adjacency. If it was read rightly, pass "
        f"{schema.format_flag}=table."
    )


def check_not_repeated(links: Pairs, main: Pairs) -> None:
    """Refuses links that are the interactions over again."""
    if all(
        ours.texts == theirs.texts and np.array_equal(ours.codes, theirs.codes)
        for ours, theirs in ((links.users, main.users), (links.others, main.others))
    ):
        raise UserError(
            f"--social ({links.label}) holds the same pairs as --interactions. Give links between "
            "users or, if these are such links, name their second column with --friend_column."
        )


def check_same_decoding(source: Pairs, main: Pairs, encodings: Iterable[str]) -> None:
    """Refuses an id that is another source's id, saved as UTF-8 and read in one of `encodings`."""
    for encoding in encodings:
        ours, theirs = (
            {text for text in each.users.texts + each.others.texts if not text.isascii()}
            for each in (source, main)
        )
        for garbled, texts, proper in ((source, ours, theirs), (main, theirs, ours)):
            for text in sorted(texts - proper):
                with contextlib.suppress(UnicodeError, LookupError):
                    if (meant := text.encode(encoding).decode()) in proper:
                        raise UserError(
                            f"{garbled.label} seems to be UTF-8, not {encoding}: its id {text!r} "
                            f"is {meant!r} elsewhere. --social_encoding names the encoding of "
                            "--social, and --encoding that of all the other files."
                        )
