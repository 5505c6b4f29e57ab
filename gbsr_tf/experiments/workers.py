"""Runs a sweep's trials in local processes or on a Dask cluster."""

import concurrent.futures as futures
import dataclasses
import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from gbsr_tf.common.console import logging_to_stderr
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.heap import own_the_heap
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.settings.config import PATHS, Config
from gbsr_tf.training import pipeline

# Each trial as it ends, with its metrics or what went wrong.
Outcomes = Iterator[tuple[Config, dict[str, Any] | BaseException]]


def run_trial(config: Config, log_level: int) -> dict[str, Any]:
    own_the_heap()
    with logging_to_stderr(log_level):
        return pipeline.run(config, load_dataset(config))[1]


def run_locally(configs: Sequence[Config], jobs: int) -> Outcomes:
    jobs = min(jobs, len(configs))
    if jobs > 1:
        for variable in ("TF_NUM_INTRAOP_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(variable, str(max(1, (os.cpu_count() or 1) // jobs)))
    level = logging.INFO if jobs == 1 else logging.WARNING

    threads = futures.ThreadPoolExecutor(jobs)
    try:
        started = {threads.submit(_in_own_process, config, level): config for config in configs}
        for done in futures.as_completed(started):
            yield started[done], done.exception() or done.result()
    finally:
        threads.shutdown(cancel_futures=True)


def _in_own_process(
    config: Config, log_level: int, is_wanted: Callable[[], bool] = lambda: True
) -> dict[str, Any]:
    """In a shared process, a trial could not be stopped, and one out of memory would end all."""
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    with held, futures.ProcessPoolExecutor(1, context, _end_with, (lifeline,)) as process:
        trial = process.submit(run_trial, config, log_level)
        while futures.wait([trial], timeout=0.1).not_done:
            if not is_wanted():
                held.close()
        return trial.result()


def _end_with(lifeline: Connection) -> None:
    """Exits once the parent lets go or dies. A trial that ran on would keep its folder locked."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_worker(config: Config) -> dict[str, Any]:
    """When its client goes, Dask marks a running task as cancelled, but cannot stop it."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    # A nanny starts its worker as a daemon, which may have no children lest they outlive it.
    multiprocessing.current_process().daemon = False
    return _in_own_process(config, logging.INFO, lambda: task.state != "cancelled")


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
            client.submit(_on_worker, _with_absolute_paths(config), pure=False): config
            for config in configs
        }
        for done in distributed.as_completed(started):
            yield started[done], done.exception() or done.result()


def _with_absolute_paths(config: Config) -> Config:
    paths = {name: getattr(config, name) for name in PATHS}
    absolute: dict[str, Any] = {n: Path(p).expanduser().absolute() for n, p in paths.items() if p}
    return dataclasses.replace(config, **absolute)
