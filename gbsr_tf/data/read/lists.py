"""Reads another tool's lists of recommendations, and puts each in order."""

import dataclasses
from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.columns import Columns
from gbsr_tf.data.read.formats import open_source
from gbsr_tf.data.read.pairs import Pairs, read_pairs
from gbsr_tf.data.read.schema import BOOKKEEPING, Role, Schema, name_key
from gbsr_tf.data.read.table import Table
from gbsr_tf.data.read.values import are_numbers, are_times
from gbsr_tf.settings.lists import ListOptions

_RANKS = frozenset({"rank", "ranking", "position", "pos"})
_SCORES = frozenset({"score", "scores", "prediction", "pred", "relevance", "probability", "rating"})


def read_lists(source: Any, options: ListOptions) -> tuple[Pairs, np.ndarray]:
    """Returns the rows, and their numbers from best to worst. Ties keep the order of the rows."""
    if all(each not in (None, "none") for each in (options.rank_column, options.score_column)):
        raise UserError("Give --rank_column or --score_column, not both.")
    schema = Schema("recommendations", options)
    schema.is_held_out, schema.roles = True, list(schema.ids)
    schema.value = dataclasses.replace(schema.value, given="none")
    rank = Role("rank", "--rank_column", options.rank_column, (_RANKS,))
    score = Role("score", "--score_column", options.score_column, (_SCORES,))
    found = open_source(source, schema)
    if isinstance(found, Table):
        roles = [role for role in (rank, score) if role.given != "none"]
        named = [role for role in roles if role.matches(found.names or [])]
        if chosen := [role for role in roles if role.given] or named:
            schema.value = chosen[0]
            schema.roles.append(schema.value)
        elif len(roles) == 2:
            _refuse_unnamed_numbers(Columns(found, schema))
        found = read_pairs(found, schema, None)
    if found.values is None:
        found = dataclasses.replace(found, reading=f"{found.reading}, best first")
        return found, np.arange(len(found.users.codes))
    return found, np.argsort(found.values * (1 if schema.value is rank else -1), kind="stable")


def _refuse_unnamed_numbers(columns: Columns) -> None:
    for position in columns.unused():
        sample, names = columns.table.sample(position), columns.names
        is_record = names and name_key(names[position]) in BOOKKEEPING
        if are_numbers(sample) and len(set(sample)) > 1 and not (is_record or are_times(sample)):
            raise columns.table.refusal(
                f"{columns.table.title(position)} may hold ranks (--rank_column={position + 1}) or "
                f"scores (--score_column={position + 1}). If each user's rows come best first, "
                "--score_column=none says so."
            )
