"""The tables on `tuned`, for docs/tuned.md and the README."""

import statistics

from benchmarks.cells import NOT_RUN, Rows, figures, mean, pair, recorded, spread
from benchmarks.paper_tables import published
from benchmarks.records import Result
from benchmarks.sources import TITLES
from benchmarks.tuned_runs import COMPARED, FAKE_SHARE, TAKEN_APART, WITHOUT
from gbsr_tf.settings.catalog import BENCHMARKS


def _gain(runs: list[Result], over: list[Result]) -> str:
    """In Recall@20, on the seeds that both have."""
    seeds = min(len(runs), len(over))
    if not seeds:
        return ""
    return f"{mean(runs[:seeds], 'recall@20') / mean(over[:seeds], 'recall@20') - 1:+.1%}"


def tuned_headline() -> Rows:
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in BENCHMARKS)]
    for label, name in (("`--preset=tuned`", "tuned"), ("`implicit`'s ALS", "als")):
        yield [label, *(pair(recorded(f"{data}_{name}")) for data in BENCHMARKS)]


def paper_and_tuned() -> Rows:
    names = (*COMPARED, "filmtrust")
    tuned = [recorded(f"{data}_tuned") for data in names]
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in names)]
    yield ["Popularity", *(pair(runs, "popularity") for runs in tuned)]
    yield ["GBSR, as published", *(figures(published(d, "default")) for d in BENCHMARKS), "", ""]
    for system, name in (("`paper`", "default"), ("`implicit`'s ALS", "als"), ("EASE", "ease")):
        yield [system, *(pair(recorded(f"{data}_{name}")) for data in names)]
    yield ["**`tuned`**", *map(pair, tuned)]
    yield ["Its standard deviation", *map(spread, tuned)]


def parts() -> Rows:
    columns = (f"{TITLES[data]}, {part}" for data in TAKEN_APART for part in ("validation", "test"))
    yield ["With", *columns]
    for suffix, flags in {"": "", **{f"_{name}": flags for name, flags in WITHOUT.items()}}.items():
        runs = (recorded(f"{data}_tuned{suffix}", "0") for data in TAKEN_APART)
        cells = (pair(each, part) for each in runs for part in ("validation", "test"))
        yield [f"`{flags}`" if flags else "No change", *cells]


def worth_of_links() -> Rows:
    yield [
        "Data",
        "Seeds",
        "No links",
        "Links as given",
        "Weighed by `evidence`",
        "Links' gain",
        "`evidence`'s gain",
    ]
    for data in COMPARED:
        none, plain = (recorded(f"{data}_tuned{suffix}") for suffix in ("_no_links", "_none"))
        weighed = recorded(f"{data}_tuned")[: len(none) or 1]
        cells = map(pair, (none, plain, weighed))
        yield [TITLES[data], str(len(weighed)), *cells, _gain(weighed, none), _gain(weighed, plain)]


def fake_links() -> Rows:
    yield ["Data", "Links", "Recall@20 / NDCG@20", "Against the real links", "AUC"]
    rows = [(data, "fake_links_alone", "Random ones alone") for data in TAKEN_APART]
    for denoiser, how in (("none", "unweighed"), ("evidence", "weighed by `evidence`")):
        label = f"Real ones and {FAKE_SHARE:.0%} random ones, {how}"
        rows.append(("yelp", f"fake_{FAKE_SHARE}_{denoiser}", label))
    for data, name, label in rows:
        runs = recorded(f"{data}_{name}", "0")
        auc = f"{mean(runs, 'auc', 'links'):.2f}" if runs and "evidence" in name else ""
        yield [TITLES[data], label, pair(runs), _gain(runs, recorded(f"{data}_tuned")), auc]


def newcomers() -> Rows:
    yield ["Data", "Newcomers", "Popularity", "Friends' most used", "`tuned`", "Over the better"]
    for data in (*TAKEN_APART, "lastfm"):
        for run in recorded(f"{data}_newcomers"):
            recalls = [run["recall@20"][system] for system in ("popularity", "friends", "tuned")]
            gains = (ours / max(theirs) - 1 for *theirs, ours in zip(*recalls, strict=True))
            cells = (" / ".join(f"{recall:.3f}" for recall in each) for each in recalls)
            yield [
                TITLES[data],
                f"{run['users']:,}",
                *cells,
                " / ".join(f"{g:+.0%}" for g in gains),
            ]


def saved_recommender() -> Rows:
    yield ["Yelp, Recall@20", "Default", "`--test_fraction=0`"]
    runs = recorded("yelp_saved_recommender")
    means = [f"{statistics.mean(each):.4f}" for run in runs for each in run["recall@20"].values()]
    yield ["Mean of three seeds", *(means or [NOT_RUN] * 2)]
