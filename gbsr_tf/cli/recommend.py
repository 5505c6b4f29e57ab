"""The commands that use a finished run: `recommend` and `export`."""

import csv
import dataclasses
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.atomic import naming
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.row_writer import write_table
from gbsr_tf.runs.choice import finished_run
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving import export as folder
from gbsr_tf.serving import recommender
from gbsr_tf.settings.fields import setting

log = logging.getLogger(__name__)

RECOMMEND_USAGE = """Prints user,rank,item,score for items that each user does not have yet.

  gbsr recommend                                for all users
  gbsr recommend --users=u1,u2                  for these
  gbsr recommend --friends=u1,u2 --items=i7     for a newcomer
  gbsr recommend --users=u1 --items=i7          for a user who has clicked since the run

An id with a comma goes in double quotes: --users='"a,b",c'.
"""

EXPORT_USAGE = """Writes link weights, vectors, projector files and a SavedModel.

  gbsr export --out=export
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _RunOptions(folder.OutputOptions):
    run_dir: str | None = setting(None, "The run. Default: the newest real one under runs/.")

    def load(self) -> Serving:
        metrics, serving = finished_run(self.run_dir).load_result()
        if metrics["config"]["select_on"] == "test":
            log.info("This run's epoch was chosen on the test set.")
        return serving


@dataclasses.dataclass(frozen=True, kw_only=True)
class _RecommendOptions(_RunOptions):
    users: str | None = setting(None, "User ids, separated by commas. Default: all users.")
    friends: str | None = setting(None, "The friends of a newcomer, or one user's new ones.")
    items: str | None = setting(None, "The items of a newcomer, or one user's latest.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _ExportOptions(_RunOptions):
    out: str | None = setting(None, "The folder to write to. Required.")


def recommend(arguments: Sequence[str]) -> None:
    options = _RecommendOptions(**parse(arguments, _RecommendOptions, RECOMMEND_USAGE))
    users, friends, items = map(_ids, (options.users, options.friends, options.items))
    rows = recommender.recommend(options.load(), users, friends, items, options.k)
    with naming("standard output"):
        write_table(sys.stdout, recommender.COLUMNS, rows, options.output_format)
        sys.stdout.flush()


def export(arguments: Sequence[str]) -> None:
    options = _ExportOptions(**parse(arguments, _ExportOptions, EXPORT_USAGE))
    if options.out is None:
        raise UserError("Name the folder to write to with --out.")
    print(*folder.export(options.load(), Path(options.out).expanduser(), options), sep="\n")


def _ids(text: str | None) -> list[str] | None:
    if text is None:
        return None
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    if names := [name for row in rows for name in row if name.strip()]:
        return names
    raise UserError(f"{text!r} names no id. Give at least one.")
