"""Names what a command is doing, reports on it while it lasts, and keeps what it cost."""

import contextlib
import contextvars
import dataclasses
import logging
import sys
import threading
import time
from collections.abc import Iterator

from gbsr_tf.common.heap import trim_heap

# A step is first mentioned after the first of these, and then ever less often, up to the second.
FIRST_SECONDS, LONGEST_SILENCE = 4.0, 60.0

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Step:
    """`done` is its finished share, where the work can tell."""

    name: str
    done: float | None = None


_current = contextvars.ContextVar[Step | None]("step", default=None)
_costs = contextvars.ContextVar[dict[str, dict[str, float]] | None]("costs", default=None)


@contextlib.contextmanager
def doing(name: str, is_silent: bool = False) -> Iterator[None]:
    """Wraps one step. `is_silent` is for one that shows its own progress."""
    step, has_ended = Step(name), threading.Event()
    start, cpu_start = time.perf_counter(), time.process_time()

    def report() -> None:
        pause = FIRST_SECONDS
        while not has_ended.wait(pause):
            share = "" if step.done is None else f", {step.done:.0%} done"
            log.info(f"{name}: {time.perf_counter() - start:.0f} s{share}")
            pause = min(2 * pause, LONGEST_SILENCE)

    trim_heap()
    if not is_silent:
        threading.Thread(target=report, daemon=True).start()
    token = _current.set(step)
    try:
        yield
    finally:
        has_ended.set()
        _current.reset(token)
    if (costs := _costs.get()) is not None:
        cost = costs.setdefault(name, {"seconds": 0, "cpu_seconds": 0})
        cost["seconds"] += time.perf_counter() - start
        cost["cpu_seconds"] += time.process_time() - cpu_start
        cost["peak_gb"] = peak_gb()


def advance(done: float) -> None:
    """Tells the current step, if there is one, which share of it is finished."""
    if step := _current.get():
        step.done = done


@contextlib.contextmanager
def counting_costs() -> Iterator[dict[str, dict[str, float]]]:
    """Yields, by name, the time of the steps within, and the process's peak memory after each."""
    costs: dict[str, dict[str, float]] = {}
    token = _costs.set(costs)
    try:
        yield costs
    finally:
        _costs.reset(token)


def peak_gb() -> float:
    import resource  # Windows lacks it, and only benchmarks count costs.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9
