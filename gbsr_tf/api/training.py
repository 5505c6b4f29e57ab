"""Loading data and training, from Python."""

import logging
import os
from typing import Any

from gbsr_tf.api.run import Run
from gbsr_tf.common.console import logging_to_stderr
from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.own_data import Source
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training import pipeline
from gbsr_tf.training.stopping import was_cut_short
from gbsr_tf.training.summary import summarise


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
