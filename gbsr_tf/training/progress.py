"""Progress on stderr: a bar on a terminal, plain lines elsewhere."""

import logging
import sys
import time
from typing import Any

from tqdm import tqdm

from gbsr_tf.runs.folder import History
from gbsr_tf.training.stopping import SCORE, best_epoch

log = logging.getLogger(__name__)

_FIRST_LINE_SECONDS, _LINE_SECONDS, _EPOCH_LINE_SECONDS = 10, 60, 2


class Progress:
    def __init__(self, steps_per_epoch: int, scored_on: str) -> None:
        self._steps, self._scored_on = steps_per_epoch, scored_on
        self._bar: tqdm | None = None
        self._next_line = time.monotonic() + _FIRST_LINE_SECONDS
        self._next_epoch_line = 0.0

    def begin_epoch(self, epoch: int) -> None:
        self._epoch = epoch
        if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
            self._bar = tqdm(
                total=self._steps, desc=f"epoch {epoch}", unit="step", leave=False, delay=0.5
            )

    def end_step(self, done: int, loss: float) -> None:
        now = time.monotonic()
        if self._bar is not None:
            self._bar.set_postfix_str(f"loss {loss:.4f}", refresh=False)
            self._bar.update()
        elif done == 1:
            self._first_step_end = now  # The first step also traces, so it is left out.
        elif now >= self._next_line:
            pace = (now - self._first_step_end) / (done - 1)
            epoch, left = (
                tqdm.format_interval(pace * n) for n in (self._steps, self._steps - done)
            )
            log.info(
                f"epoch {self._epoch}: step {done}/{self._steps}, {pace:.2f} s a step, "
                f"{epoch} an epoch, {left} left"
            )
            self._next_line = now + _LINE_SECONDS

    def end_epoch(self, history: History, is_last: bool) -> None:
        """Small data runs many epochs a second, so not each of them gets a line."""
        self.close()
        now = time.monotonic()
        if is_last or now >= self._next_epoch_line:
            log.info(self._describe(history[-1], best_epoch(history)))
            self._next_epoch_line, self._next_line = now + _EPOCH_LINE_SECONDS, now + _LINE_SECONDS

    def _describe(self, record: dict[str, Any], best: int) -> str:
        line = f"epoch {record['epoch']}: {record['seconds']:.1f} s, loss {record['loss']:.4f}"
        if SCORE in record:
            line += (
                f", {self._scored_on} recall@20 {record['val_recall@20']:.4f} "
                f"ndcg@20 {record[SCORE]:.4f} (best: epoch {best})"
            )
        return line

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
