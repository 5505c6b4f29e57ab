"""Judges a user's social graph without training anything."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import write_table
from gbsr_tf.common.sparse import entry_rows
from gbsr_tf.data.read.own_data import Source, read_own_data
from gbsr_tf.links.accounts import Table, accounts, table_rows
from gbsr_tf.links.evidence import weigh_links
from gbsr_tf.settings.audit import AuditOptions

log = logging.getLogger(__name__)


class Audit(NamedTuple):
    """`links` has the least trusted first. Without `is_judged`, every confidence is 1."""

    links: Table
    accounts: Table
    note: str
    is_judged: bool


def audit(social: Source, interactions: Source, options: AuditOptions) -> Audit:
    """Weighs the links with all of the interactions, if there are any."""
    if social is None:
        raise UserError("--social is missing. Give your file of user, friend pairs.")
    data = read_own_data(interactions, social, options=options)
    log.info("\n".join(data.notes))
    found = weigh_links(data.train, data.social, options.seed)
    ids, order = np.array(data.user_ids, object), np.argsort(found.confidence, kind="stable")
    links = {
        "user": ids[entry_rows(data.social)[order]],
        "friend": ids[data.social.indices[order]],
        "confidence": found.confidence[order],
    }
    ranked = accounts(data.user_ids, data.train, data.social, found.confidence)
    return Audit(links, ranked, found.note, found.random_share is not None)


def write_audit(result: Audit, out: Path, inputs: list[Path]) -> list[Path]:
    """Writes both files or neither, and returns their paths. None of `inputs` is replaced."""
    tables = {out / "links.csv": result.links, out / "accounts.csv": result.accounts}
    for path in tables:
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise UserError(f"{path} is an input, so it is not replaced. Use another --out.")
    with owning(out, [path.name for path in tables]), Replacement() as files:
        for path, table in tables.items():
            with files.open(path, "w") as file:
                write_table(file, list(table), table_rows(table), "csv")
    return list(tables)
