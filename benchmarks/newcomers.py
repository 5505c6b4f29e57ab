"""`--friends` for users whom training never saw: `python -m benchmarks.newcomers`.

A tenth of Last.fm's users are removed from both files. Each of them who has a friend left is
then a newcomer, whose recommendations are scored against all of their own artists.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

import gbsr_tf
from benchmarks.records import Result, record
from benchmarks.sources import sample_files

SYSTEMS: dict[str, dict] = {
    "popularity": {"backbone": "popularity"},
    "paper": {"preset": "paper", "learning_rate": 0.005},
    "tuned": {"preset": "tuned"},
}


def _recall(found: Iterable[str], wanted: set[str]) -> float:
    return len(wanted.intersection(found)) / len(wanted)


def measure() -> Result:
    plays, links = (pd.read_csv(path, sep="\t", dtype=str) for path in sample_files("lastfm"))
    users = np.array(sorted(set(plays.userID)))
    removed = np.random.default_rng(0).choice(users, len(users) // 10, replace=False)
    to_remaining = links[~links.friendID.isin(removed)]
    is_newcomers = to_remaining.userID.isin(removed)
    friends = to_remaining[is_newcomers].groupby("userID").friendID.agg(list)
    artists = plays.groupby("userID").artistID.agg(set)

    recalls = {}
    for name, settings in SYSTEMS.items():
        remaining = plays[~plays.userID.isin(removed)], to_remaining[~is_newcomers]
        run = gbsr_tf.train(*remaining, test_fraction=0, **settings)
        recalls[name] = np.mean(
            [_recall(run.recommend(friends=f, k=20).item, artists[u]) for u, f in friends.items()]
        )
    return {"removed": len(removed), "with_friends": len(friends), "recall@20": recalls}


if __name__ == "__main__":
    print(record("newcomers", measure))
