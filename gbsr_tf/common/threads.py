"""Spreads NumPy's and SciPy's work over the cores, where only their matrix products would."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import threadpoolctl

MOST_THREADS = 8  # Each holds a block of scores, and Python's own share of the work is serial.


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def in_threads[Job, Done](work: Callable[[Job], Done], jobs: Sequence[Job]) -> Iterator[Done]:
    """Yields `map(work, jobs)`, on as many threads as BLAS may use, each with one for BLAS."""
    allowed = min((each["num_threads"] for each in _blas().info()), default=1) if jobs[1:] else 1
    threads = min(allowed, MOST_THREADS, len(jobs))
    if threads < 2:
        yield from map(work, jobs)
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        # `pool.map` would run ahead of a slow reader, and hold all that is done.
        pending = collections.deque[Future[Done]]()
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)
