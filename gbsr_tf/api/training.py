"""Loading data and training, from Python."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from gbsr_tf.api.run import Run
from gbsr_tf.common.console import logging_to_stderr
from gbsr_tf.common.errors import UserError
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.read.own_data import Source
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.data.splits import MIN_VALIDATION_PAIRS
from gbsr_tf.data.stages import plan_stages
from gbsr_tf.runs.folder import resolve_for_run
from gbsr_tf.settings.config import IN_MEMORY, Config
from gbsr_tf.settings.publishing import Publishing
from gbsr_tf.training.nightly import run_and_publish
from gbsr_tf.training.stopping import was_cut_short
from gbsr_tf.training.summary import summarise


def train(
    interactions: Source | None = None,
    social: Source | None = None,
    *,
    valid: Source | None = None,
    test: Source | None = None,
    verbose: bool = True,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Run:
    """Trains, resumes or looks up a run, as `gbsr` does.

    Args:
        interactions: User, item pairs: a data frame, an array or list of pairs, or a path.
        social: User, friend pairs, in any of those forms.
        valid: Pairs to choose the epoch on. By default some of the training pairs.
        test: Pairs to score on. By default `test_fraction` of `interactions`.
        verbose: Show the data report, progress and result on stderr, and not only warnings.
        callbacks: Keras callbacks. Each epoch's logs have its validation scores, such as
            `val_ndcg@20`. A run that has already finished calls none.
        **settings: Any flag of `gbsr --help`, such as `preset="paper"` or `publish="live"`.

    Raises:
        UserError: If a setting or the data is wrong. The message names the cause.
        NotPublishedError: If `publish` refuses the run.
    """
    publishing = Publishing.taken_from(settings)
    with logging_to_stderr(logging.INFO if verbose else logging.WARNING):
        config, data = _loaded(interactions, social, valid, test, settings)
        folder, metrics = run_and_publish(config, data, publishing, callbacks)
        level = logging.WARNING if was_cut_short(metrics) else logging.INFO
        logging.getLogger(__name__).log(level, summarise(config, metrics))
    return Run(folder.path)


def load(
    interactions: Source | None = None,
    social: Source | None = None,
    *,
    valid: Source | None = None,
    test: Source | None = None,
    **settings: Any,
) -> Dataset:
    """Returns the data that `train` would use, given the same sources and input settings."""
    return _loaded(interactions, social, valid, test, settings)[1]


def hold_out(data: Dataset, split_seed: int = 0) -> Dataset:
    """Returns `data` for tuning: its test pairs are those that a run would choose its epoch on."""
    stage = plan_stages(data, "validation", split_seed).training
    if not stage.targets.nnz:
        raise UserError(f"This data gives under {MIN_VALIDATION_PAIRS} pairs to validate on.")
    users, items = stage.targets.shape
    return Dataset(
        name=data.name,
        benchmark=data.benchmark,
        user_ids=data.user_ids[:users],
        item_ids=data.item_ids[:items],
        train=stage.full_graph(),
        test=stage.targets,
        social=data.links_before(stage.cut)[:users, :users],
        disliked=stage.known - stage.full_graph(),
        test_only_users=users - stage.graph.shape[0],
        test_only_items=items - stage.graph.shape[1],
    )


def _loaded(
    interactions: Source | None,
    social: Source | None,
    valid: Source | None,
    test: Source | None,
    settings: dict[str, Any],
) -> tuple[Config, Dataset]:
    given = {"interactions": interactions, "social": social, "valid": valid, "test": test}
    tables = {n: s for n, s in given.items() if not isinstance(s, str | os.PathLike | None)}
    if interactions is None and "dataset" not in settings:
        raise UserError('Give `interactions`, or a `dataset` such as "demo".')
    config = resolve_for_run(**settings, **given | dict.fromkeys(tables, IN_MEMORY))
    return config, load_dataset(config, **tables)
