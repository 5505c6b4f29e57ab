"""The Python API: the command line's code, with data frames in and out."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gbsr_tf import recommender
from gbsr_tf.console import logging_to_stderr
from gbsr_tf.data.frames import id_text
from gbsr_tf.data.own_data import Source
from gbsr_tf.errors import UserError
from gbsr_tf.export.folder import OutputOptions, export
from gbsr_tf.presets import resolve
from gbsr_tf.runs import RunFolder
from gbsr_tf.serving import Serving
from gbsr_tf.training import pipeline
from gbsr_tf.training.sources import load_dataset
from gbsr_tf.training.stopping import was_cut_short
from gbsr_tf.training.summary import summarise

Ids = Iterable[str | int] | str | int


class Run:
    """A finished run. Ids may be given as text or integers, and come back as text.

    Attributes:
        path: The run folder.
        metrics: Its `metrics.json`; `metrics["test"]` has Recall and NDCG.
    """

    def __init__(self, run_dir: str | os.PathLike[str] | None = None) -> None:
        """Opens a run folder, by default the newest finished one under runs/."""
        folder = RunFolder.finished(run_dir)
        self.path: Path = folder.path
        self.metrics: dict[str, Any] = folder.load_metrics() or {}
        self._serving = Serving.load(folder.serving)

    def recommend(
        self,
        users: Ids | None = None,
        k: int = OutputOptions.k,
        *,
        friends: Ids | None = None,
        items: Ids | None = None,
    ) -> pd.DataFrame:
        """Returns the columns user, rank, item and score, for items that a user does not have.

        Args:
            users: Whom to recommend for. By default everyone.
            k: Items for each user.
            friends: In place of `users`, the friends of a newcomer.
            items: The items of that newcomer.

        Raises:
            UserError: If an id is unknown.
        """
        rows = recommender.recommend(self._serving, _text(users), _text(friends), _text(items), k)
        return pd.DataFrame(rows, columns=list(recommender.COLUMNS))

    def link_weights(self) -> pd.DataFrame:
        """Returns the columns user, friend, confidence and weight, a row per directed link."""
        rows = recommender.link_rows(self._serving)
        return pd.DataFrame(rows, columns=list(recommender.LINK_COLUMNS))

    def export(
        self,
        out: str | os.PathLike[str],
        k: int = OutputOptions.k,
        output_format: str = OutputOptions.output_format,
    ) -> list[Path]:
        """Writes what `gbsr export` writes, and returns the paths."""
        options = OutputOptions(k=k, output_format=output_format)
        return export(self._serving, Path(out).expanduser(), options)


def train(
    interactions: Source | None = None,
    social: Source | None = None,
    *,
    valid: Source | None = None,
    test: Source | None = None,
    verbose: bool = True,
    **settings: Any,
) -> Run:
    """Trains, resumes or looks up a run, as `gbsr` does.

    Args:
        interactions: User, item pairs: a data frame, an array or list of pairs, or a path.
        social: User, friend pairs, in any of those forms.
        valid: Pairs to choose the epoch on. By default 5% of the training pairs.
        test: Pairs to score on. By default `test_fraction` of `interactions`.
        verbose: Show the data report, progress and result on stderr, and not only warnings.
        **settings: Any flag of `gbsr --help`, such as `preset="paper"` or `dataset="yelp"`.

    Raises:
        UserError: If a setting or the data is wrong. The message names the cause.
    """
    given = {"interactions": interactions, "social": social, "valid": valid, "test": test}
    tables = {n: s for n, s in given.items() if not isinstance(s, str | os.PathLike | None)}
    if interactions is None and "dataset" not in settings:
        raise UserError('Give `interactions`, or a `dataset` such as "demo".')
    with logging_to_stderr(logging.INFO if verbose else logging.WARNING):
        config = resolve(**settings, **given | dict.fromkeys(tables, "(in memory)"))
        folder, metrics = pipeline.run(config, load_dataset(config, **tables))
        level = logging.WARNING if was_cut_short(metrics) else logging.INFO
        logging.getLogger(__name__).log(level, summarise(config, metrics))
    return Run(folder.path)


def _text(ids: Ids | None) -> list[str] | None:
    if ids is None:
        return None
    is_single = isinstance(ids, str) or not isinstance(ids, Iterable)
    return [id_text(each) or str(each) for each in ([ids] if is_single else ids)]  # type: ignore[union-attr]
