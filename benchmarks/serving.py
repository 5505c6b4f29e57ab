"""The speed and steadiness of serving, on loopback: `python -m benchmarks.serving [--run_dir=R]`.

R is a finished run of `--dataset=yelp --preset=tuned`. Without it, one is trained and thrown away.
"""

import argparse
import contextlib
import dataclasses
import itertools
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import gbsr_tf
from benchmarks.records import Result, record
from benchmarks.server_process import Client, server, wait_for
from gbsr_tf.ranking.ranker import Ranker
from gbsr_tf.runs.choice import finished_run
from gbsr_tf.runs.saved import Serving
from gbsr_tf.runs.versions import PublishedFolder
from gbsr_tf.serving.recommender import Query

COPIES = 9  # Of Yelp's 22,228 items.
CLIENTS = 4
MALFORMED = (b"{", b'{"k": -1}', b'{"user": {}}', b"\xff" * 1000, b"[" * 10_000)


def enlarged(serving: Serving) -> Serving:
    """Returns separate copies of a run's users and items, each with its vectors' signs shuffled."""

    def copies(array: Any) -> Any:
        if sparse.issparse(array):
            return sparse.block_diag([array] * COPIES, format="csr")
        if len(array) not in serving.known.shape:
            return array
        signs = np.random.default_rng(0).choice([-1, 1], (COPIES, *array.shape[1:]))
        signs = signs if array.ndim == 2 else np.ones(COPIES, int)
        return np.concatenate([array * each for each in signs.astype(array.dtype)])

    users, items = (
        [f"{name}/{n}" if n else name for n in range(COPIES) for name in ids]
        for ids in (serving.user_ids, serving.item_ids)
    )
    ranker = Ranker.from_arrays({n: copies(a) for n, a in serving.ranker.arrays().items()})
    known = copies(serving.known)
    return dataclasses.replace(serving, user_ids=users, item_ids=items, ranker=ranker, known=known)


def one_user(path: Path) -> Result:
    """Median CPU milliseconds for ten items, over 1,000 users. The systems take turns."""
    run, (_, small) = gbsr_tf.Run(path), finished_run(path).load_result()
    large, ids, pairs = enlarged(small), small.user_ids, sparse.csr_matrix(small.known)
    als = AlternatingLeastSquares(128, iterations=1, num_threads=1, random_state=0)
    als.fit(pairs, show_progress=False)
    systems: dict[str, Callable[[int], object]] = {
        "implicit": lambda user: als.recommend(user, pairs[user]),
        "rows": lambda user: list(Query(small).recommend([ids[user]])),
        "frame": lambda user: run.recommend(ids[user]),
        "large": lambda user: list(Query(large).recommend([ids[user]])),
    }
    times: dict[str, list[float]] = {name: [] for name in systems}
    for users in np.random.default_rng(0).integers(len(ids), size=(5, 200)).tolist():
        for (name, system), user in itertools.product(systems.items(), users):
            start = time.process_time()
            system(user)
            times[name].append(1000 * (time.process_time() - start))
    return {name: statistics.median(each) for name, each in times.items()}


def throughput(path: Path) -> Result:
    """Median requests a second, over turns of two seconds. /health does no work."""
    ids = finished_run(path).load_result()[1].user_ids

    def client(port: int, route: str, seed: int) -> int:
        users, count = np.random.default_rng(seed).permutation(ids).tolist(), 0
        end = time.perf_counter() + 2
        with contextlib.closing(Client(port)) as connection:
            while time.perf_counter() < end:
                body = {"user": users[count % len(users)]} if route == "/recommend" else None
                count += connection.ask(route, body)[0] == 200
        return count

    rates: dict[str, list[float]] = {"/health": [], "/recommend": []}
    with server(f"--run_dir={path}") as port, ThreadPoolExecutor(CLIENTS) as pool:
        for turn, route in itertools.product(range(3), rates):
            counts = [pool.submit(client, port, route, turn * CLIENTS + n) for n in range(CLIENTS)]
            rates[route].append(sum(count.result() for count in counts) / 2)
    return {route: statistics.median(each) for route, each in rates.items()}


def steadiness(folder: Path, least: int = 20_000) -> Result:
    """Asks for the demo's users while versions come, one of them damaged, and one is undone."""
    answers: list[bool] = []
    refusals: list[bool] = []
    delays: list[float] = []
    is_over = threading.Event()

    def publish(seed: int) -> gbsr_tf.Run:
        settings: dict[str, Any] = {"dataset": "demo", "preset": "tuned", "epochs": 0}
        return gbsr_tf.train(**settings, seed=seed, publish=folder, keep=3, verbose=False)

    def outcome(client: Client, body: Any) -> tuple[int, Any]:
        try:
            return client.ask("/recommend", body)
        except OSError, ValueError:
            client.close()
            return 0, None

    def ask(client: Client) -> None:
        while not is_over.is_set():
            status, answer = outcome(client, {"user": f"u{len(answers) % 600}"})
            answers.append(status == 200 and len(answer["items"]) == 10)

    def pester(client: Client) -> None:
        while not is_over.wait(0.01):
            refusals.append(outcome(client, MALFORMED[len(refusals) % len(MALFORMED)])[0] == 422)

    def await_health(key: str, value: str) -> None:
        start = time.perf_counter()
        with contextlib.closing(Client(port)) as client:
            wait_for(lambda: client.ask("/health")[1][key] == value)
        delays.append(time.perf_counter() - start)

    publish(0)
    with server(f"--run_dir={folder}") as port, ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(job, Client(port)) for job in (*[ask] * CLIENTS, pester)]
        try:
            for seed in range(1, 6):
                run = publish(seed)
                if seed == 3:
                    os.truncate(run.path / "serving" / "arrays.npz", 1000)
                    await_health("status", "stale")
                else:
                    await_health("version", run.metrics["version"])
            await_health(
                "version", PublishedFolder(folder).roll_back().finished_metrics()["version"]
            )
            wait_for(lambda: len(answers) >= least, 600)
        finally:
            is_over.set()
        for client in clients:
            client.result()
    return {
        "requests": len(answers),
        "failed": answers.count(False),
        "malformed": len(refusals),
        "not_refused": refusals.count(False),
        "longest_switch_seconds": max(delays),
    }


def measure(run_dir: str | None) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(run_dir or Path(folder, "yelp"))
        if not run_dir:
            gbsr_tf.train(dataset="yelp", preset="tuned", run_dir=path)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For the server.
        os.environ.pop("GBSR_TOKEN", None)
        with threadpool_limits(1):
            return {
                "one_user_ms": one_user(path),
                "requests_a_second": throughput(path),
                "steadiness": steadiness(Path(folder, "live")),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run_dir")
    run_dir = parser.parse_args().run_dir
    print(record("serving", lambda: measure(run_dir)))
