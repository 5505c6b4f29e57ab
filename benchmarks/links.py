"""How well false links are found: `python -m benchmarks.links [NAME ...]`.

docs/link-weights.md has the method. The settings of `evidence` were chosen on seeds from 100.
"""

import functools
import itertools
import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

import gbsr_tf
from benchmarks.records import Result, record
from benchmarks.sources import SEEDS, sample_files
from gbsr_tf.common.row_overlap import count_shared
from gbsr_tf.common.sparse import Matrix, entry_rows, pair_matrix
from gbsr_tf.links.accounts import accounts
from gbsr_tf.links.evidence import weigh_links
from gbsr_tf.links.fake_links import SPREES, Planted, auc, plant
from gbsr_tf.links.network import Network
from gbsr_tf.settings.catalog import BENCHMARKS
from gbsr_tf.settings.planting import FAKE_KINDS

DATA = ("lastfm", "yelp", "epinions", "douban_book")
SHARES = (0.03, 0.15, 0.5)
BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
BOTS = 50
BOT_SIZES = {"10 to 200": SPREES} | {str(size): np.array([size]) for size in (10, 50, 200)}
PAPER_EPOCHS = 40
IMITATOR_LINKS, RING_SIZE = 30, 20


def _network(data: str, **settings: bool) -> Network:
    if data in BENCHMARKS:
        dataset = gbsr_tf.load(dataset=data)
    else:
        dataset = gbsr_tf.load(*sample_files(data), **settings)
    return Network(dataset.train, dataset.social)


def _plant(given: Network, kinds: tuple[str, ...], share: float, seed: int) -> Planted:
    counts = dict.fromkeys(kinds, round(share * len(given.keys) / len(kinds)))
    return plant(given, counts, np.random.default_rng(seed))


def _evidence(network: Network, seed: int, without: str = "") -> np.ndarray:
    kinds = [kind for kind in FAKE_KINDS if kind != without]
    return weigh_links(network.pairs, network.social, seed, kinds).confidence


def _jaccard(network: Network) -> np.ndarray:
    ends = np.array([entry_rows(network.social), network.social.indices])
    common = count_shared(network.friends, ends)
    return common / np.maximum(network.degree[ends].sum(0) - common, 1)


def _aucs(planted: Planted, scores: np.ndarray) -> dict[str, float]:
    """Each kind against the real links."""
    is_real, masks = ~planted.is_fake(), {kind: planted.is_fake(kind) for kind in planted.links}
    return {kind: auc(scores[is_real | m], m[is_real | m]) for kind, m in masks.items()}


def _calibration(planted: Planted, confidence: np.ndarray) -> dict[str, list[int]]:
    parts = {"all": confidence, "planted": confidence[planted.is_fake()]}
    return {name: np.histogram(part, BINS)[0].tolist() for name, part in parts.items()}


def _imitators(given: Network, rng: np.random.Generator) -> Planted:
    """New accounts without items that try to look real, each sort with about 3% of the links."""
    users, count = len(given.degree), round(0.03 * len(given.keys) / IMITATOR_LINKS)
    linked, circles = np.flatnonzero(given.degree), []
    for account, model in enumerate(rng.choice(linked, count), users):
        near = given.friends[[model]]
        chosen = [*rng.permutation(near.indices), *rng.permutation((near @ given.friends).indices)]
        circles += [(account, user) for user in list(dict.fromkeys(chosen))[:IMITATOR_LINKS]]
    members = users + count + np.arange(max(count // RING_SIZE, 1) * RING_SIZE)
    inside = members.reshape(-1, RING_SIZE)[:, np.triu_indices(RING_SIZE, 1)]
    outside = [np.repeat(members, RING_SIZE), rng.choice(linked, len(members) * RING_SIZE)]
    links = {
        "friends_of_friends": np.transpose(circles),
        "ring_inside": np.hstack(list(inside)),
        "ring_outside": np.array(outside),
    }
    size, (first, second) = members[-1] + 1, np.hstack(list(links.values()))
    pairs, social = given.pairs.copy(), given.social.copy()
    pairs.resize((size, pairs.shape[1]))
    social.resize((size, size))
    social += pair_matrix(np.r_[first, second], np.r_[second, first], social.shape)
    return Planted(Network(pairs, social), links)


def _one_seed(given: Network, seed: int) -> Result:
    result: Result = {"calibration": {}, "seed": seed}
    for name, kinds in ("mixed", FAKE_KINDS), ("rewired", ("rewired",)):
        for share in SHARES:
            planted = _plant(given, kinds, share, seed)
            confidence = _evidence(planted.network, seed)
            result["calibration"][f"{name} {share}"] = _calibration(planted, confidence)
            scores = {"evidence": confidence, "jaccard": _jaccard(planted.network)}
            result[f"{name} {share}"] = {n: _aucs(planted, each) for n, each in scores.items()}
    planted = _plant(given, FAKE_KINDS, 0.15, seed)
    result["mixed 0.15"]["left_out"] = {
        kind: _aucs(planted, _evidence(planted.network, seed, kind))[kind] for kind in FAKE_KINDS
    }
    planted = _imitators(given, np.random.default_rng(seed))
    scores = {"evidence": _evidence(planted.network, seed), "jaccard": _jaccard(planted.network)}
    return result | {"imitators": {name: _aucs(planted, each) for name, each in scores.items()}}


def detection(data: str) -> Result:
    given = _network(data)
    return {"seeds": [_one_seed(given, seed) for seed in (SEEDS if data == "lastfm" else [0])]}


def top_accounts() -> Result:
    """For n bots in Last.fm: how many of the n most suspicious accounts they are, and n."""
    given, found = _network("lastfm"), dict[str, list[list[int]]]()
    for kind, sizes, seed in itertools.product(("bots", "bots_popular"), BOT_SIZES, SEEDS):
        sprees, rng = BOT_SIZES[sizes], np.random.default_rng(seed)
        network, _ = plant(given, {kind: round(BOTS * sprees.mean())}, rng, sprees=sprees)
        bots = len(network.degree) - len(given.degree)
        ids = ["user"] * len(given.degree) + ["bot"] * bots
        ranked = accounts(ids, network.pairs, network.social, _evidence(network, seed))["user"]
        found.setdefault(f"{kind} {sizes}", []).append([list(ranked[:bots]).count("bot"), bots])
    return {"bots": found}


def direction() -> Result:
    """One-way rewired links in FilmTrust's directed graph, for each seed."""
    given, found = _network("filmtrust", directed=True), []
    for seed in SEEDS:
        planted = _plant(given, ("rewired",), 0.15, seed)
        network = planted.network
        undirected = Network(network.pairs, network.friends)
        blind: Matrix = network.friends.copy()
        blind.data = _evidence(undirected, seed)
        scores = {
            "evidence": _evidence(network, seed),
            "blind": blind[entry_rows(network.social), network.social.indices],
            "jaccard": _jaccard(network),
        }
        found.append({name: auc(each, planted.is_fake()) for name, each in scores.items()})
    return {"seeds": found}


def papers_scorer() -> Result:
    """Trains the paper's method on Last.fm, once with mixed and once with rewired noise."""
    given, result = _network("lastfm"), {}
    for name, kinds, share in ("mixed", FAKE_KINDS, 0.15), ("rewired", ("rewired",), 0.5):
        planted = _plant(given, kinds, share, 0)
        pairs, social = planted.network.pairs, planted.network.social
        tables = (
            pd.DataFrame({"user": entry_rows(each), column: each.indices})
            for each, column in ((pairs, "item"), (social, "friend"))
        )
        run = gbsr_tf.train(
            *tables, preset="paper", learning_rate=0.005, epochs=PAPER_EPOCHS, test_fraction=0
        )
        links = run.link_weights().astype({"user": int, "friend": int})
        confidence = links.sort_values(["user", "friend"]).confidence.to_numpy()
        result[f"{name} {share}"] = _aucs(planted, confidence)
    return result


def cost() -> Result:
    """CPU seconds, after the imports. The large graph is ten separate copies of Yelp."""
    networks = {data: _network(data) for data in ("lastfm", "yelp")}
    parts = networks["yelp"].pairs, networks["yelp"].social
    networks["yelp_10"] = Network(*(sparse.block_diag([each] * 10, "csr") for each in parts))
    result = {}
    for name, network in networks.items():
        start = time.process_time()
        _evidence(network, 0)
        result[name] = {"links": len(network.keys), "seconds": time.process_time() - start}
    return {"graphs": result}


MEASURES: dict[str, Callable[[], Result]] = {
    **{data: functools.partial(detection, data) for data in DATA},
    **{each.__name__: each for each in (top_accounts, direction, cost, papers_scorer)},
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MEASURES:
        print(record(f"links_{name}", MEASURES[name]), flush=True)
