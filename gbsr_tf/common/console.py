"""Shows the package's messages."""

import contextlib
import logging
from collections.abc import Iterator


@contextlib.contextmanager
def logging_to_stderr(level: int = logging.INFO) -> Iterator[None]:
    log, handler = logging.getLogger("gbsr_tf"), logging.StreamHandler()
    old_level, old_propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(old_level)
        log.propagate = old_propagate
