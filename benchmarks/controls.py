"""Runs on data that was changed first: `python -m benchmarks.controls [NAME ...]`."""

import argparse
import functools
import tempfile
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

import gbsr_tf
from benchmarks.records import Result, record
from benchmarks.sources import SEEDS, sample_files
from gbsr_tf.common.sparse import Matrix, without
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.links.pollution import with_fake_links
from gbsr_tf.settings.planting import PlantingOptions

NEWCOMER_SHARE, GIVEN_ITEMS, K = 0.1, (0, 1, 3), 20


def _data(name: str) -> Dataset:
    return gbsr_tf.load(*sample_files(name)) if name == "lastfm" else gbsr_tf.load(dataset=name)


def _table(pairs: Matrix, other: str = "item") -> pd.DataFrame:
    return pd.DataFrame(dict(zip(("user", other), pairs.nonzero(), strict=True)))


def _train(pairs: pd.DataFrame, links: pd.DataFrame, **settings: object) -> gbsr_tf.Run:
    with tempfile.TemporaryDirectory() as folder:
        return gbsr_tf.train(pairs, links, run_dir=folder, verbose=False, **settings)  # type: ignore[arg-type]


def _recall(found: Iterable[int], wanted: set[int]) -> float:
    return len(wanted.intersection(found)) / len(wanted)


def fake_links_alone(name: str) -> Result:
    """The real links give way to as many random ones, which keep each user's number of them."""
    data = _data(name)
    fake = without(with_fake_links(data, PlantingOptions(fake_links=1), 0)[0].social, data.social)
    run = _train(
        _table(data.train), _table(fake, "friend"), test=_table(data.test), denoiser="none"
    )
    return {key: run.metrics[key] for key in ("test", "blend", "stopped")}


def saved_recommender(name: str) -> Result:
    """Its lists on a benchmark's test set, which no run sees, with and without its own test."""
    data = _data(name)
    wanted = _table(data.test).groupby("user").item.agg(set)
    recalls: dict[str, list[float]] = {"default": [], "no_test": []}
    for seed in SEEDS:
        for key, fraction in (("default", None), ("no_test", 0)):
            files = _table(data.train), _table(data.social, "friend")
            lists = _train(*files, test_fraction=fraction, seed=seed).recommend(k=K)
            found = lists.astype({"user": int, "item": int}).groupby("user").item.agg(list)
            recalls[key].append(
                float(np.mean([_recall(found.get(u, []), w) for u, w in wanted.items()]))
            )
    return {"recall@20": recalls}


def newcomers(name: str) -> Result:
    """A tenth of the users leave both files. Each comes back with their friends and a few items.

    Those with a friend left and more items than are given are scored on the rest of their items.
    """
    data, rng = _data(name), np.random.default_rng(0)
    pairs, links = _table(data.train + data.test), _table(data.social, "friend")
    removed = np.flatnonzero(rng.random(len(data.user_ids)) < NEWCOMER_SHARE)
    links = links[~links.friend.isin(removed)]
    old_pairs, old_links = pairs[~pairs.user.isin(removed)], links[~links.user.isin(removed)]
    run = _train(old_pairs, old_links, test_fraction=0)

    counts = np.bincount(old_pairs.item, minlength=len(data.item_ids))
    friends = links[links.user.isin(removed)].groupby("user").friend.agg(list)
    own = pairs[pairs.item.isin(old_pairs.item)].groupby("user").item.agg(list)
    used, recalls = data.train + data.test, []
    for user, circle in friends.items():
        items = rng.permutation(own.get(user, [])).tolist()
        if len(items) <= max(GIVEN_ITEMS):
            continue
        rules = {
            "popularity": counts,
            "friends": used[circle].sum(axis=0) + counts / (counts.max() + 1),
        }
        orders = {
            rule: np.argsort(-scores, kind="stable")[: 2 * K] for rule, scores in rules.items()
        }
        for n in GIVEN_ITEMS:
            lists = {r: [i for i in order if i not in items[:n]][:K] for r, order in orders.items()}
            lists["tuned"] = run.recommend(friends=circle, items=items[:n], k=K).item.astype(int)
            recalls.append(
                {"given": n} | {s: _recall(each, set(items[n:])) for s, each in lists.items()}
            )
    means = pd.DataFrame(recalls).groupby("given").mean()
    return {"users": len(recalls) // len(GIVEN_ITEMS), "recall@20": means.to_dict("list")}


def joined_pairs(name: str) -> Result:
    """Whether a backbone with attention loses when pairs that it never saw join its graph.

    A second 5% is held out to be those pairs, so the scores are on validation.
    """
    outer, found = gbsr_tf.hold_out(_data(name)), {}
    inner = gbsr_tf.hold_out(outer)
    # The settings of each one's first trial in the search, and about its best epoch.
    for backbone, epochs in (("graphrec", 30), ("diffnetpp", 45)):
        model = gbsr_tf.GBSR(
            inner, backbone=backbone, denoiser="none", learning_rate=0.005, dropout=0
        )
        model.compile()
        model.fit(inner, epochs=epochs, verbose=0)
        for key, joins in (("joined", True), ("kept_out", False)):
            model.backbone.takes_new_pairs = joins
            found[f"{backbone}_{key}"] = model.ranking_metrics(outer)
    return found


CONTROLS: dict[str, Callable[[], Result]] = {
    f"{data}_{control.__name__}_0": functools.partial(control, data)
    for control, names in (
        (newcomers, ("lastfm", "yelp", "epinions")),
        (fake_links_alone, ("yelp", "epinions")),
        (saved_recommender, ("yelp",)),
        (joined_pairs, ("lastfm",)),
    )
    for data in names
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of {', '.join(CONTROLS)}")
    for chosen in parser.parse_args().names or CONTROLS:
        print(record(chosen, CONTROLS[chosen]))
