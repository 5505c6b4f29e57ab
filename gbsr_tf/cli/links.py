"""The `links` command: an audit of a social graph."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.activity import doing
from gbsr_tf.settings.audit import AuditOptions
from gbsr_tf.settings.fields import setting

USAGE = """Finds the links and accounts that look like spam or noise. Nothing is trained or split.

  gbsr links --social=follows.csv --interactions=clicks.csv --out=audit

It writes links.csv and accounts.csv, the most doubtful first. Give --directed if a link is a
follow that need not be returned.
"""
ACCOUNTS_SHOWN = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Flags(AuditOptions):
    social: str | None = setting(None, "Your file of user, friend pairs.")
    interactions: str | None = setting(None, "Your file of user, item pairs, if you have one.")
    out: str = setting("audit", "The folder to write to.")


def main(arguments: Sequence[str]) -> None:
    flags = _Flags(**parse(arguments, _Flags, USAGE))

    # Only now, so that --help and a wrong flag are answered at once.
    from gbsr_tf.links.accounts import CAUTION, as_text, table_rows
    from gbsr_tf.links.audit import audit, write_audit

    with doing("Auditing the links"):
        result = audit(flags.social, flags.interactions, flags)
    inputs = [Path(name).expanduser() for name in (flags.social, flags.interactions) if name]
    with doing("Writing the tables"):
        paths = write_audit(result, Path(flags.out).expanduser(), inputs)
    print(result.note)
    if result.is_judged:
        top = itertools.islice(table_rows(result.accounts), ACCOUNTS_SHOWN)
        # A spammer chooses the id, and a terminal would obey its control characters.
        rows = [
            [cell if cell.isprintable() else repr(cell) for cell in row]
            for row in as_text(result.accounts, top)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for user, *facts in rows:
            print(user.ljust(widths[0]), *map(str.rjust, facts, widths[1:], strict=True), sep="  ")
        print(CAUTION)
    print(*paths, sep="\n")
