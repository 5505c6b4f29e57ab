"""A finished run, from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gbsr_tf.common.errors import FieldError, UserError
from gbsr_tf.data.read.table import NO_ID, cell_text
from gbsr_tf.experiments import other_tools
from gbsr_tf.runs.choice import finished_run
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.serving import recommender
from gbsr_tf.serving.export import PARTS, ExportOptions, export
from gbsr_tf.settings.lists import LIST_SETTINGS, ListOptions

Ids = Iterable[str | int] | str | int


class Run:
    """A finished run. Ids may be given as text or integers, and come back as text.

    Attributes:
        path: The run folder.
        metrics: Its `metrics.json`; `metrics["test"]` has Recall and NDCG.
    """

    def __init__(self, run_dir: str | os.PathLike[str] | None = None) -> None:
        """Opens a run or a published folder, by default the newest real one under runs/."""
        folder = finished_run(run_dir)
        self.path: Path = folder.path
        self.metrics: dict[str, Any]
        self.metrics, self._serving = folder.load_result()

    def recommend(
        self,
        users: Ids | None = None,
        k: int = ExportOptions.k,
        *,
        friends: Ids | Mapping[Any, float] | None = None,
        items: Ids | None = None,
        exclude: Ids | None = None,
        only: Ids | None = None,
        include_known: bool = False,
        fallback: bool = False,
        explain: bool = False,
        exact: bool = False,
    ) -> pd.DataFrame:
        """Returns the columns user, rank, item and score, for items that a user does not have.

        `attrs["unknown"]` lists the ids that were passed over.

        Args:
            users: Whom to recommend for. By default everyone.
            k: Items for each user.
            friends: The friends of a newcomer, or the new friends of one user. A mapping gives each
                link's weight, which otherwise is the mean of the run's.
            items: The items of that newcomer, or that user's latest.
            exclude: Items to leave out.
            only: The items to choose among. By default all.
            include_known: Let the items that a user has back in.
            fallback: Go on without unknown ids, down to what is popular now.
            explain: Add the columns terms, top_items and top_friends: shares of the score by name.
            exact: Score every item, even for over 20,000 users and 50,000 items.

        Raises:
            UnknownIdError: If a user, item or friend is unknown, without `fallback`.
            FieldError: If another argument is wrong.
        """
        linked: Any = _text("friends", friends)
        if isinstance(friends, Mapping):
            linked = dict(zip(linked, friends.values(), strict=True))
        filters = _text("exclude", exclude), _text("only", only)
        query = recommender.Query(self._serving, k, *filters, fallback, exact)
        asked = _text("users", users), linked, _text("items", items)
        rows = query.recommend(*asked, include_known, explain)
        return _frame(query, rows, recommender.COLUMNS + recommender.REASON_COLUMNS * explain)

    def similar(
        self,
        items: Ids,
        k: int = ExportOptions.k,
        *,
        exclude: Ids | None = None,
        only: Ids | None = None,
        fallback: bool = False,
    ) -> pd.DataFrame:
        """Returns the columns rank, item and score, for what is most like `items` taken together.

        The other arguments are those of `recommend`.
        """
        filters = _text("exclude", exclude), _text("only", only)
        query = recommender.Query(self._serving, k, *filters, fallback)
        rows = query.similar(_text("items", items) or ())
        return _frame(query, rows, recommender.SIMILAR_COLUMNS)

    def link_weights(self) -> pd.DataFrame:
        """Returns the columns user, friend, confidence and weight, a row per directed link.

        A run with `fake_links` has one more, planted.
        """
        rows = recommender.link_rows(self._serving)
        return pd.DataFrame(rows, columns=list(recommender.link_columns(self._serving)))

    def export(
        self,
        out: str | os.PathLike[str],
        k: int = ExportOptions.k,
        output_format: str = ExportOptions.output_format,
        parts: Iterable[str] | str = PARTS,
        exact: bool = False,
    ) -> list[Path]:
        """Writes what `gbsr export` writes, and returns the paths."""
        names = tuple(parts.split(",") if isinstance(parts, str) else parts)
        options = ExportOptions(k=k, output_format=output_format, parts=names, exact=exact)
        return export(self._serving, Path(out).expanduser(), options)

    def export_split(self, out: str | os.PathLike[str]) -> list[Path]:
        """Writes the data for another tool to train on, and returns the paths."""
        return other_tools.export_split(RunFolder(self.path), Path(out).expanduser())

    def evaluate(self, recommendations: Any, **reading: Any) -> dict[str, Any]:
        """Scores another tool's lists, a frame or a path, as `gbsr evaluate` does with its flags.

        `["test"]` has their figures, and `["comparison"]["lead"]` this run's lead over them.
        """
        for name in reading.keys() - LIST_SETTINGS:
            raise UserError(f"Unknown setting {name!r}. Lists take {', '.join(LIST_SETTINGS)}.")
        options = ListOptions(**reading)
        return other_tools.evaluate_lists(RunFolder(self.path), recommendations, options)


def _frame(
    query: recommender.Query, rows: Iterable[recommender.Row], columns: Sequence[str]
) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(columns))
    frame.attrs["unknown"] = query.unknown_ids()
    return frame


def _text(field: str, ids: Any) -> list[str] | None:
    """A table or its rows are refused, since a filter would pass them over as unknown ids."""
    if ids is None:
        return None
    if not isinstance(ids, Iterable) or isinstance(ids, str | bytes):
        ids = [ids]
    if len(getattr(ids, "shape", [0])) != 1:
        raise FieldError(field, "must be a flat list of ids. Of a table, pass one column.")
    texts = [cell_text(each) or str(each) for each in ids]
    if wrong := next((text for text in texts if text.startswith(NO_ID)), None):
        raise FieldError(field, f"must hold ids, and {wrong.removeprefix(NO_ID):.60} is none.")
    return texts
