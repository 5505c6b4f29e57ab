"""The settings that say how another tool's lists are read."""

import dataclasses

from gbsr_tf.settings.fields import setting
from gbsr_tf.settings.inputs import InputOptions

# Those of `ListOptions` that have an effect on lists.
LIST_SETTINGS = (
    *("rank_column", "score_column", "user_column", "item_column", "input_format", "separator"),
    *("header", "encoding", "quoting", "backslash_escapes", "sheet", "where", "drop_blank_ids"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ListOptions(InputOptions):
    rank_column: str | None = setting(
        None, "Name, or number from 1, of the column in which the lowest number is the best."
    )
    score_column: str | None = setting(
        None,
        "Name, or number from 1, of the column in which the highest number is the best. "
        "none: there is no such column.",
    )
