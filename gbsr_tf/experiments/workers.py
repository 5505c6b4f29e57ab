"""Runs a sweep's trials in local processes or on a Dask cluster."""

import concurrent.futures as futures
import dataclasses
import logging
import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gbsr_tf.common.console import logging_to_stderr
from gbsr_tf.common.errors import UserError
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.settings.config import PATHS, Config
from gbsr_tf.training import pipeline

# Each trial as it ends, with its metrics or what went wrong.
Outcomes = Iterator[tuple[Config, dict[str, Any] | BaseException]]


def run_trial(config: Config, log_level: int) -> dict[str, Any]:
    with logging_to_stderr(log_level):
        return pipeline.run(config, load_dataset(config))[1]


def run_locally(configs: Sequence[Config], jobs: int) -> Outcomes:
    jobs = min(jobs, len(configs))
    if jobs > 1:
        for variable in ("TF_NUM_INTRAOP_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(variable, str(max(1, (os.cpu_count() or 1) // jobs)))
    level = logging.INFO if jobs == 1 else logging.WARNING

    def in_own_process(config: Config) -> dict[str, Any]:
        # In a shared pool, one trial that ran out of memory would fail all the others.
        context = multiprocessing.get_context("spawn")
        with futures.ProcessPoolExecutor(1, context, _end_with_parent) as process:
            return process.submit(run_trial, config, level).result()

    threads = futures.ThreadPoolExecutor(jobs)
    try:
        started = {threads.submit(in_own_process, config): config for config in configs}
        for done in futures.as_completed(started):
            yield started[done], done.exception() or done.result()
    finally:
        threads.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A trial that outlived a killed sweep would keep its folder locked."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_on_dask(configs: Sequence[Config], address: str) -> Outcomes:
    """Dask hands a dead worker's trial to another, which resumes it."""
    try:
        import distributed
    except ImportError as error:
        raise UserError("--scheduler needs Dask: install this package's `dask` extra.") from error
    try:
        client = distributed.Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("Waiting for a worker to join %s.", address)
        started = {
            client.submit(run_trial, _with_absolute_paths(config), logging.INFO, pure=False): config
            for config in configs
        }
        for done in distributed.as_completed(started):
            yield started[done], done.exception() or done.result()


def _with_absolute_paths(config: Config) -> Config:
    paths = {name: getattr(config, name) for name in PATHS}
    absolute: dict[str, Any] = {n: Path(p).expanduser().absolute() for n, p in paths.items() if p}
    return dataclasses.replace(config, **absolute)
