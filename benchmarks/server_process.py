"""`gbsr serve` in a process of its own on loopback, and a client that costs little."""

import contextlib
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

RUN_PY = Path(__file__).resolve().parent.parent / "run.py"


class Client:
    """One kept-alive connection."""

    def __init__(self, port: int) -> None:
        self.port, self._connection = (
            port,
            http.client.HTTPConnection("127.0.0.1", port, timeout=30),
        )

    def ask(self, route: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        """Gets `route` or, with a body, posts to it. Returns the status and the JSON."""
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self._connection.request("GET" if body is None else "POST", route, data, headers)
        response = self._connection.getresponse()
        return response.status, json.loads(response.read())

    def close(self) -> None:
        self._connection.close()


def wait_for(condition: Callable[[], Any], seconds: float = 60) -> Any:
    end = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > end:
            raise TimeoutError
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def server(*flags: str) -> Iterator[int]:
    """Yields the port."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:

        def listening() -> re.Match | None:
            text = Path(log.name).read_text()
            if process.poll() is not None:
                raise RuntimeError(text)
            return re.search(r"Listening on \S+:(\d+)\n", text)

        command = [sys.executable, str(RUN_PY), "serve", "--port=0", *flags]
        with subprocess.Popen(command, stderr=log) as process:
            try:
                yield int(wait_for(listening)[1])
            finally:
                process.terminate()
