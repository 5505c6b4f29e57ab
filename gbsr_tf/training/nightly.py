"""Training and then publishing, with the checks that make it safe to leave to cron."""

import dataclasses
import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gbsr_tf.common.errors import FieldError, NotPublishedError, UserError
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.ranking.evaluation import SELECTION_METRIC
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.versions import PublishedFolder, Size
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.publishing import Publishing
from gbsr_tf.training import pipeline

# A file that was cut in the middle can keep a little more than half of its rows.
LEAST_SIZE = 0.55
# Of popularity's validation score, which comes with no interval.
LEAST_VALIDATION = 0.8

log = logging.getLogger(__name__)


def run_and_publish(
    config: Config, dataset: Dataset, options: Publishing, callbacks: Sequence[Any] = ()
) -> tuple[RunFolder, dict[str, Any]]:
    """As `pipeline.run`. With `publish`, the folder that it returns is the published version."""
    if not options.publish:
        return pipeline.run(config, dataset, callbacks)
    target, size = PublishedFolder(Path(options.publish).expanduser()), _size(dataset)
    if config.run_dir and Path(config.run_dir).expanduser().resolve() == target.path.resolve():
        raise FieldError("run_dir", "must not be the folder to publish to. Leave it out.")

    def check(faults: Iterator[str]) -> None:
        found = "; ".join(faults)
        if found and not options.force:
            raise NotPublishedError(
                f"Not published, and {target.path} is as it was: {found}. "
                "If that is meant, add --force (in Python, force=True)."
            )
        if found:
            log.warning(f"Publishing by force: {found}.")

    with target.night() as work:
        check(_data_faults(config, size, target))
        if not _holds(RunFolder(work), config, dataset):
            shutil.rmtree(work, ignore_errors=True)
        config = dataclasses.replace(config, run_dir=config.run_dir or str(work))
        folder, metrics = pipeline.run(config, dataset, callbacks)
        check(_accuracy_faults(metrics))
        target.add(folder, size, options.keep)
        shutil.rmtree(work, ignore_errors=True)
    log.info("Published version %s.", metrics["version"])
    return target.current(), metrics


def _holds(folder: RunFolder, config: Config, dataset: Dataset) -> bool:
    """Whether a night that was killed or refused left this very run, and it can be taken up."""
    try:
        folder.check_identity(config, dataset.digest())
        folder.load_link_weights()
        if metrics := folder.load_metrics():
            folder.load_result()
        return len(folder.load_checkpoint().history) >= len(metrics["history"] if metrics else ())
    except UserError:
        return False


def _size(data: Dataset) -> Size:
    """Rows, since half of a log that repeats its pairs still holds most of them."""
    rows = len(data.events.users) if data.events else data.train.nnz + data.test.nnz
    return {"interactions": rows, "users": len(data.user_ids), "links": data.social.nnz}


def _data_faults(config: Config, size: Size, target: PublishedFolder) -> Iterator[str]:
    if config.fake_links:
        yield "the run has planted links"
    for current in target.history()[-1:]:
        for name, before in current["size"].items():
            if size[name] < LEAST_SIZE * before:
                yield f"the data has shrunk from {before:,} {name} to {size[name]:,}"


def _accuracy_faults(metrics: dict[str, Any]) -> Iterator[str]:
    lead, ours = metrics["comparison"].get("lead", {}), metrics["validation"].get(SELECTION_METRIC)
    theirs = metrics.get("validation_popularity", {}).get(SELECTION_METRIC)
    if lead.get("high") is not None:
        if lead["high"] < 0:
            yield f"its test {SELECTION_METRIC} is {-lead['mean']:.4f} below that of {lead['over']}"
    elif ours is None or theirs is None:
        log.warning("Too few pairs were held out to check this run against the baselines.")
    elif ours < LEAST_VALIDATION * theirs:
        yield f"its validation {SELECTION_METRIC} is {ours:.4f}, and popularity's is {theirs:.4f}"
