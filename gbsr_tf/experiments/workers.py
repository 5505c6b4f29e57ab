"""Runs a sweep's trials in local processes or on a Dask cluster."""

import concurrent.futures as futures
import dataclasses
import logging
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gbsr_tf.config import PATHS, Config
from gbsr_tf.console import logging_to_stderr
from gbsr_tf.errors import UserError
from gbsr_tf.training import pipeline
from gbsr_tf.training.sources import load_dataset

# A trial's folder name and metrics, or what went wrong.
Outcome = tuple[str, dict[str, Any]] | BaseException


def run_trial(config: Config, runs: Path, log_level: int) -> tuple[str, dict[str, Any]]:
    with logging_to_stderr(log_level):
        folder, metrics = pipeline.run(config, load_dataset(config), runs)
    return folder.path.name, metrics


def run_locally(configs: Sequence[Config], runs: Path, jobs: int) -> Iterator[tuple[int, Outcome]]:
    """Yields each trial's number and outcome as it ends."""
    if jobs > 1:
        for variable in ("TF_NUM_INTRAOP_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(variable, str(max(1, (os.cpu_count() or 1) // jobs)))
    level = logging.INFO if jobs == 1 else logging.WARNING

    def in_own_process(config: Config) -> Outcome:
        # In a shared pool, one trial that ran out of memory would fail all the others.
        with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(run_trial, config, runs, level).result()

    threads = futures.ThreadPoolExecutor(jobs)
    try:
        numbers = {threads.submit(in_own_process, config): n for n, config in enumerate(configs)}
        for done in futures.as_completed(numbers):
            yield numbers[done], done.exception() or done.result()
    finally:
        threads.shutdown(cancel_futures=True)


def run_on_dask(
    configs: Sequence[Config], runs: Path, address: str
) -> Iterator[tuple[int, Outcome]]:
    """The same on a cluster. Dask hands a dead worker's trial to another, which resumes it."""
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
        shared = runs.resolve(), logging.INFO
        numbers = {
            client.submit(run_trial, _with_absolute_paths(config), *shared, pure=False): number
            for number, config in enumerate(configs)
        }
        for done in distributed.as_completed(numbers):
            yield numbers[done], done.exception() or done.result()


def _with_absolute_paths(config: Config) -> Config:
    paths: dict[str, Any] = {name: getattr(config, name) for name in PATHS}
    absolute: dict[str, Any] = {n: Path(p).expanduser().absolute() for n, p in paths.items() if p}
    return dataclasses.replace(config, **absolute)
