"""Auditing a social graph, from Python."""

import dataclasses
import logging
from typing import Any, NamedTuple

import pandas as pd

from gbsr_tf.common.console import logging_to_stderr
from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.own_data import Source
from gbsr_tf.links.audit import audit
from gbsr_tf.settings.audit import AuditOptions


class LinkAudit(NamedTuple):
    """The rows of `links.csv` and of `accounts.csv`, the most doubtful first. Ids are text."""

    links: pd.DataFrame
    accounts: pd.DataFrame


def audit_links(
    social: Source, interactions: Source | None = None, *, verbose: bool = True, **settings: Any
) -> LinkAudit:
    """Finds the links and accounts that look like spam or noise, as `gbsr links` does.

    Args:
        social: User, friend pairs: a data frame, an array or list of pairs, or a path.
        interactions: User, item pairs, in any of those forms. They sharpen the result.
        verbose: Show what was read and found on stderr, and not only warnings.
        **settings: `seed`, and any flag that says how files are read, such as `directed=True`.

    Raises:
        UserError: If a setting or the data is wrong. The message names the cause.
    """
    if unknown := settings.keys() - {field.name for field in dataclasses.fields(AuditOptions)}:
        raise UserError(f"An audit has no setting {min(unknown)!r}. See `gbsr links --help`.")
    with logging_to_stderr(logging.INFO if verbose else logging.WARNING):
        result = audit(social, interactions, AuditOptions(**settings))
        level = logging.INFO if result.is_judged else logging.WARNING
        logging.getLogger(__name__).log(level, result.note)
    return LinkAudit(pd.DataFrame(result.links), pd.DataFrame(result.accounts))
