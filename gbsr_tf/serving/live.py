"""The version that a server answers from, and how a newer one takes its place."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gbsr_tf.runs.choice import finished_run, run_folder
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.recommender import Query

POLL_SECONDS = 1.0
RETRY_SECONDS = 60.0  # A load can also fail for a while, as for want of memory.

log = logging.getLogger(__name__)


class Live:
    """Follows a published folder or a run. A request reads `serving` once, and so has one version.

    Attributes:
        serving: The latest version that could be loaded.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._retry_at = path, math.inf
        self._seen = self._stamp()
        self.serving = self._load()

    @property
    def is_stale(self) -> bool:
        """Whether the folder holds a version that could not be loaded."""
        return self._retry_at < math.inf

    def refresh(self) -> None:
        if (stamp := self._stamp()) == self._seen and time.monotonic() < self._retry_at:
            return
        self._seen = stamp
        try:
            self.serving, self._retry_at = self._load(), math.inf
        except Exception as error:  # Whatever is wrong with it, the old version still answers.
            log.error("Still serving version %s: %s", self.serving.version, error)
            self._retry_at = time.monotonic() + RETRY_SECONDS

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Refreshes in the background."""

        def follow() -> None:
            while not is_over.wait(POLL_SECONDS):
                self.refresh()

        is_over = threading.Event()
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    def _stamp(self) -> Any:
        """Changes with the version's files, so that one that was repaired is tried again."""
        try:
            stats = {file: file.stat() for file in run_folder(self._path).result_files()}
        except Exception as error:
            return repr(error)
        return {file: (stat.st_ino, stat.st_ctime_ns) for file, stat in stats.items()}

    def _load(self) -> Serving:
        """Asks each kind of question once, so that no request waits for what is built on demand."""
        folder = finished_run(self._path)
        _, serving = folder.load_result()
        users, items = serving.user_ids, serving.item_ids
        for only in (None, items[:2]):
            query = Query(serving, only=only, fallback=True)
            list(query.recommend(users[:1], users[-1:], items[:1]))
            list(query.recommend(users[:1]))
            list(query.recommend(items=[]))
            query.similar(items[:1])
        log.info("Serving version %s, from %s.", serving.version, folder.path)
        return serving
