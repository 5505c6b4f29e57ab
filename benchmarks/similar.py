"""`similar` on held-out pairs: `python -m benchmarks.similar`.

Each test user stands for one of their training items, drawn at random. Its ten most similar items
are scored against that user's test items, which the run has never seen.
"""

import dataclasses
import tempfile
from collections.abc import Callable

import numpy as np

import gbsr_tf
from benchmarks.records import Result, record
from benchmarks.sources import sample_files
from gbsr_tf.common.linalg import diagonal
from gbsr_tf.common.sparse import row_counts
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.ranking.similar import HALF_TRUST
from gbsr_tf.ranking.top_k import best_of_rows
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training import pipeline

USERS = 5_000


def compared(data: Dataset) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        config = resolve(preset="tuned", dataset="yelp", run_dir=folder)  # Only `data` is read.
        run, _ = pipeline.run(config, dataclasses.replace(data, test_is_given=True))
        likeness = run.load_result()[1].likeness
    pairs, counts, rng = data.train, data.train.sum(axis=0), np.random.default_rng(0)
    users = rng.permutation(np.flatnonzero(row_counts(pairs) * row_counts(data.test)))[:USERS]
    asked = pairs.indices[pairs.indptr[users] + rng.integers(row_counts(pairs)[users])]
    by_user = pairs @ diagonal(np.maximum(counts, 1), -0.5)
    by_item = by_user.T.tocsr()

    def cosines(item: int) -> np.ndarray:
        return (by_item[[item]] @ by_user).toarray()[0]

    systems: dict[str, Callable[[int], np.ndarray]] = {
        "similar": lambda item: likeness.scores(np.array([item])),
        "cosine": cosines,
        "trusted_cosine": lambda item: cosines(item) * counts / (counts + HALF_TRUST),
        "popularity": lambda item: counts.copy(),
    }
    is_popular = counts >= np.quantile(counts, 0.99)
    found: Result = {"users": len(users), "asked_popular": float(is_popular[asked].mean())}
    for name, system in systems.items():
        lists = []
        for item in asked:
            scores = system(item)
            scores[item] = -np.inf
            lists.append(best_of_rows(scores[None], 10)[2])
        hits = data.test[users.repeat(10), np.ravel(lists)].reshape(-1, 10).sum(axis=1)
        found[name] = {
            "recall@10": float(np.mean(hits / row_counts(data.test)[users])),
            "popular": float(is_popular[np.array(lists)].mean()),
        }
    return found


def measure() -> Result:
    data = {"yelp": gbsr_tf.load(dataset="yelp"), "lastfm": gbsr_tf.load(*sample_files("lastfm"))}
    return {"data": {name: compared(each) for name, each in data.items()}}


if __name__ == "__main__":
    print(record("similar", measure))
