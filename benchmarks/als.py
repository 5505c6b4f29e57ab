"""`implicit`'s ALS, tuned on a run's validation rows and scored by `evaluate` on its test.

  python -m benchmarks.als --run_dir=RUN     prints the result on any finished run
  python -m benchmarks.als yelp lastfm ...   records it as DATA_als_0

It knows a run only through the exported split, as any other tool would.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import implicit
import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import gbsr_tf
from benchmarks import experiments, time_runs
from benchmarks.records import Result, record
from benchmarks.sources import TIMED, TITLES, runs_on
from gbsr_tf.common.sparse import Matrix, row_counts, without
from gbsr_tf.data.splits import MIN_VALIDATION_PAIRS
from gbsr_tf.ranking.evaluation import SELECTION_METRIC, sampled_users, score_lists
from gbsr_tf.ranking.top_k import Ranked

# The search starts at each first value, and tries the others one setting at a time.
SEARCH: dict[str, tuple[float, ...]] = {
    "alpha": (10, 3, 30),
    "regularization": (60, 15, 200),
    "factors": (64, 16, 192),
    "log_counts": (False, True),
}
VALIDATION_USERS = 5000

Setting = dict[str, float]


def ranked(counts: Matrix, hidden: Matrix, users: np.ndarray, setting: Setting, k: int) -> Ranked:
    """Fits ALS to `counts`, [users, items]. Users with no items get the most popular."""
    values = np.log1p(counts.data) if setting["log_counts"] else np.ones(counts.nnz)
    given = (values / values.mean()).astype(np.float32), counts.indices, counts.indptr
    model = AlternatingLeastSquares(
        int(setting["factors"]), setting["regularization"], setting["alpha"], random_state=0
    )
    model.fit(sparse.csr_matrix(given, counts.shape), show_progress=False)
    k, known = min(k, counts.shape[1]), sparse.csr_matrix((counts + hidden)[users])
    items, scores = model.recommend(users, known, k)
    popularity = np.bincount(counts.indices, minlength=counts.shape[1])
    items[row_counts(counts)[users] == 0] = np.argsort(-popularity, kind="stable")[:k]
    rows, ranks = np.nonzero(items >= 0)
    return Ranked(rows, ranks, items[rows, ranks], scores[rows, ranks])


def tuned(counts: Matrix, held_out: Matrix) -> tuple[Setting, list[Setting]]:
    """Returns the best setting on the `held_out` pairs, and all that were tried."""
    best = {name: values[0] for name, values in SEARCH.items()}
    if held_out.nnz < MIN_VALIDATION_PAIRS:
        return best, []
    users, tried = sampled_users(held_out, VALIDATION_USERS), []

    def score(setting: Setting) -> float:
        lists = ranked(counts, Matrix(counts.shape), users, setting, 20)
        found = score_lists([lists], held_out[users], [20]).means()[SELECTION_METRIC]
        tried.append(setting | {SELECTION_METRIC: found})
        return found

    top = score(best)
    for name, values in SEARCH.items():
        for value in values[1:] if name != "log_counts" or np.ptp(counts.data) else ():
            if (found := score(setting := best | {name: value})) > top:
                best, top = setting, found
    return best, tried


def als_on(run: gbsr_tf.Run) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        ids = dict.fromkeys(("user", "item"), str)
        tables = {
            path.stem: pd.read_csv(path, dtype=ids, keep_default_na=False)
            for path in run.export_split(folder)
        }
    train, wanted = tables["train"], tables["users"].user
    users, items = pd.Index(pd.concat([train.user, wanted]).unique()), pd.Index(train.item.unique())
    shape = len(users), len(items)

    def counts(rows: pd.DataFrame) -> Matrix:
        rows = rows[rows.user.isin(users) & rows.item.isin(items)]
        at = users.get_indexer(rows.user), items.get_indexer(rows.item)
        weights = rows.get("weight", np.ones(len(rows)))
        return Matrix((np.asarray(weights, float), np.array(at, np.int32)), shape)

    earlier = counts(train[train.validation == 0])
    held_out = without(counts(train).sign(), earlier.sign())
    with threadpool_limits(1, "blas"):  # As `implicit` asks, since it has threads of its own.
        best, tried = tuned(earlier, held_out)
        start, k = time.process_time(), max(20, *run.metrics["config"]["top_k"])
        lists = ranked(counts(train), counts(tables["exclude"]), users.get_indexer(wanted), best, k)
    seconds = time.process_time() - start
    frame = pd.DataFrame({"user": wanted.to_numpy()[lists.users], "item": items[lists.items]})
    result = run.evaluate(frame)
    return {
        "test": result["test"],
        "coverage": result["coverage"]["recommendations"],
        "run": {"test": result["run"], "command": run.metrics["command"]},
        "lead_of_run": result["comparison"]["lead"],
        "data_hash": run.metrics["data_hash"],
        "setting": best,
        "tried": tried,
        "cpu_seconds": seconds,
        "versions": {"implicit": implicit.__version__},
    }


def run_on(data: str) -> gbsr_tf.Run:
    """Returns our default run on a timed log, and otherwise a quick one that has the same test."""
    if data in TIMED:
        name, runs = f"{data}_tuned_0", time_runs.runs()
    else:
        name, runs = (
            f"{data}_split_0",
            runs_on(data, "split", "--preset=paper --backbone=popularity"),
        )
    folder = experiments.folder_of(name, runs[name])
    experiments.train(runs[name], folder)
    return gbsr_tf.Run(folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="*", help=", ".join([*TITLES, *TIMED]))
    parser.add_argument("--run_dir", type=Path)
    given = parser.parse_args()
    if not (given.data or given.run_dir) or set(given.data) - {*TITLES, *TIMED}:
        parser.error(f"give --run_dir, or some of {', '.join([*TITLES, *TIMED])}")
    if given.run_dir:
        print(json.dumps(als_on(gbsr_tf.Run(given.run_dir)), indent=1))
    for data in given.data:
        print(record(f"{data}_als_0", lambda: als_on(run_on(data))))  # noqa: B023


if __name__ == "__main__":
    main()
