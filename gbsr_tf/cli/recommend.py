"""The commands that use a finished run: `recommend`, `similar` and `export`."""

import csv
import dataclasses
import io
import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.activity import doing
from gbsr_tf.common.atomic import naming
from gbsr_tf.common.errors import FieldError, UserError
from gbsr_tf.common.row_writer import write_table
from gbsr_tf.runs.choice import finished_run
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving import export as folder
from gbsr_tf.serving.recommender import COLUMNS, REASON_COLUMNS, SIMILAR_COLUMNS, Query, Row
from gbsr_tf.settings.fields import setting

log = logging.getLogger(__name__)

_LISTS = """
An id with a comma goes in double quotes: --items='"a,b",c'. A file of ids has one to a line, and no
header.
"""

RECOMMEND_USAGE = f"""Prints user,rank,item,score for items that each user does not have yet.

  gbsr recommend                                for all users
  gbsr recommend --users=u1,u2                  for these
  gbsr recommend --friends=u1,u2 --items=i7     for a newcomer
  gbsr recommend --users=u1 --items=i7          for a user who has clicked since the run
  gbsr recommend --exclude_file=sold_out.txt    without these items
{_LISTS}"""

SIMILAR_USAGE = f"""Prints rank,item,score for the items that are most like some others.

  gbsr similar --items=i7
{_LISTS}"""

EXPORT_USAGE = """Writes link weights, vectors, projector files and a SavedModel.

  gbsr export --out=export
  gbsr export --out=export --parts=links
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _RunOptions(folder.OutputOptions):
    run_dir: str | None = setting(
        None, "A run, or a published folder. Default: the newest real one under runs/."
    )

    def load(self) -> Serving:
        metrics, serving = finished_run(self.run_dir).load_result()
        if metrics["config"]["select_on"] == "test":
            log.info("This run's epoch was chosen on the test set.")
        return serving


@dataclasses.dataclass(frozen=True, kw_only=True)
class _ListOptions(_RunOptions):
    exclude: str | None = setting(None, "Items to leave out.", adds_up=True, may_be_empty=True)
    exclude_file: str | None = setting(None, "A file of more of them.")
    only: str | None = setting(
        None, "The items to choose among. Default: all.", adds_up=True, may_be_empty=True
    )
    only_file: str | None = setting(None, "A file of more of them.")
    fallback: bool = setting(False, "Go on without unknown ids, down to what is popular now.")

    def ids(self, field: str) -> list[str] | None:
        """Returns those of the flag and of its file, or None if neither is given."""
        text, file = getattr(self, field), getattr(self, f"{field}_file", None)
        if text is None and file is None:
            return None
        names = [name for row in _rows(field, text or "") for name in row]
        if text is not None and not names and field not in ("exclude", "only"):
            raise FieldError(field, f"names no id in {text!r}. Give at least one.")
        return names + (_read_ids(f"{field}_file", Path(file).expanduser()) if file else [])

    def query(self) -> Query:
        filters = self.ids("exclude"), self.ids("only")
        return Query(self.load(), self.k, *filters, self.fallback, self.exact)

    def print(self, query: Query, columns: Sequence[str], rows: Iterable[Row]) -> None:
        query.warn_of_unknown()
        with doing("Ranking"), naming("standard output"):
            write_table(sys.stdout, columns, rows, self.output_format)
            sys.stdout.flush()


@dataclasses.dataclass(frozen=True, kw_only=True)
class _RecommendOptions(_ListOptions):
    users: str | None = setting(None, "User ids, separated by commas. Default: all users.")
    users_file: str | None = setting(None, "A file of more of them.")
    friends: str | None = setting(None, "The friends of a newcomer, or one user's new ones.")
    friends_file: str | None = setting(None, "A file of more of them.")
    items: str | None = setting(None, "The items of a newcomer, or one user's latest.")
    items_file: str | None = setting(None, "A file of more of them.")
    include_known: bool = setting(False, "Let the items that a user has back in.")
    explain: bool = setting(False, "Add each score's shares: by term, item and friend.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _SimilarOptions(_ListOptions):
    items: str | None = setting(None, "An item, or several, which count together. Required.")
    items_file: str | None = setting(None, "A file of more of them.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _ExportOptions(_RunOptions, folder.ExportOptions):
    out: str | None = setting(None, "The folder to write to. Required.")


def recommend(arguments: Sequence[str]) -> None:
    options = _RecommendOptions(**parse(arguments, _RecommendOptions, RECOMMEND_USAGE))
    users, friends, items = map(options.ids, ("users", "friends", "items"))
    query = options.query()
    rows = query.recommend(users, friends, items, options.include_known, options.explain)
    options.print(query, COLUMNS + REASON_COLUMNS * options.explain, rows)


def similar(arguments: Sequence[str]) -> None:
    options = _SimilarOptions(**parse(arguments, _SimilarOptions, SIMILAR_USAGE))
    query = options.query()
    options.print(query, SIMILAR_COLUMNS, query.similar(options.ids("items") or ()))


def export(arguments: Sequence[str]) -> None:
    options = _ExportOptions(**parse(arguments, _ExportOptions, EXPORT_USAGE))
    if options.out is None:
        raise UserError("Name the folder to write to with --out.")
    print(*folder.export(options.load(), Path(options.out).expanduser(), options), sep="\n")


def _rows(field: str, text: str) -> list[list[str]]:
    lines = io.StringIO(text, newline="")  # `splitlines` would also cut ids, as at U+2028.
    try:
        rows = csv.reader(lines, skipinitialspace=True, strict=field.endswith("_file"))
        return [[name for name in row if name.strip()] for row in rows]
    except csv.Error as error:
        raise FieldError(field, f"cannot be read as ids: {error}.") from error


def _read_ids(field: str, path: Path) -> list[str]:
    try:
        rows = _rows(field, path.read_text("utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise FieldError(field, f"must be a file of UTF-8 text: {error}.") from error
    # A table's other columns, such as a count in stock, could be taken for ids.
    for line, row in enumerate(rows, 1):
        if len(row) > 1:
            raise FieldError(field, f"must have one id to a line, but line {line} has {len(row)}.")
    return [name for row in rows for name in row]
