"""The tables on `tuned`, for docs/tuned.md and the README."""

import statistics

from benchmarks.cells import NOT_RUN, Rows, figures, mean, pair, recorded, spread
from benchmarks.paper_tables import published
from benchmarks.records import load
from benchmarks.sources import TITLES
from benchmarks.tuned_runs import FAKE_SHARES
from gbsr_tf.settings.catalog import BENCHMARKS


def tuned_headline() -> Rows:
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in BENCHMARKS)]
    yield ["`--preset=tuned`", *(pair(recorded(f"{data}_tuned")) for data in BENCHMARKS)]


def paper_and_tuned() -> Rows:
    yield ["Data", "System", "Seeds", "Recall@20 / NDCG@20", "Standard deviation", "CPU minutes"]
    for data, title in TITLES.items():
        tuned = recorded(f"{data}_tuned")
        yield [title, "popularity", "", pair(tuned, "popularity"), "", ""]
        if data in BENCHMARKS:
            yield ["", "GBSR, as published", "5", figures(published(data, "default")), "", ""]
        for system, name in (("EASE", "ease"), ("`paper`", "default"), ("`tuned`", "tuned")):
            runs = recorded(f"{data}_{name}")
            minutes = (
                f"{statistics.mean(run['cpu_seconds'] for run in runs) / 60:.1f}" if runs else ""
            )
            yield ["", system, str(len(runs) or ""), pair(runs), spread(runs), minutes]


def parts() -> Rows:
    yield ["Change", "Yelp, validation", "Yelp, test", "Last.fm, validation", "Last.fm, test"]
    changes = {
        "": "None: `tuned`",
        "_no_spectral": "No spectral term: `--spectral_weight=0`",
        "_no_popularity": "No popularity term: `--popularity_weight=0`",
        "_layer_0": "Layer 0 in the readout: `--readout=mean`",
        "_bpr": "The paper's loss: `--loss=bpr`",
        "_dim_128": "Twice the dimension: `--dim=128`",
        "_gbsr": "The gate and HSIC: `--denoiser=gbsr`",
    }
    for suffix, change in changes.items():
        runs = (recorded(f"{data}_tuned{suffix}", "0") for data in ("yelp", "lastfm"))
        yield [change, *(pair(each, part) for each in runs for part in ("validation", "test"))]


def douban_spectral() -> Rows:
    yield ["Douban-Book", "Validation", "Test"]
    for suffix, label in (("", "`tuned`"), ("_no_spectral", "No spectral term")):
        runs = recorded(f"douban_book_tuned{suffix}", "0")
        yield [label, pair(runs, "validation"), pair(runs)]


def worth_of_links() -> Rows:
    yield [
        "Data",
        "No links",
        "Links as given",
        "Weighed by `evidence`",
        "Its effect",
        "Look random",
    ]
    for data in (*BENCHMARKS, "lastfm"):
        runs = [recorded(f"{data}_tuned{suffix}", "0") for suffix in ("_no_links", "_none", "")]
        _, plain, weighed = runs
        effect = share = ""
        if plain and weighed:
            effect = f"{mean(weighed, 'recall@20') / mean(plain, 'recall@20') - 1:+.1%}"
            share = f"{mean(weighed, 'random_share', 'links'):.0%}"
        yield [TITLES[data], *map(pair, runs), effect, share]


def fake_links() -> Rows:
    columns = (f"{share:.0%}: {name}" for share in FAKE_SHARES for name in ("Recall@20", "AUC"))
    yield ["Data", "Denoiser", "0%: Recall@20", *columns]
    for data, denoisers in (("lastfm", "none gbsr evidence"), ("yelp", "none evidence")):
        for denoiser in denoisers.split():
            clean = recorded(f"{data}_tuned" + f"_{denoiser}" * (denoiser != "evidence"), "0")
            cells = [f"{mean(clean, 'recall@20'):.4f}" if clean else NOT_RUN]
            for share in FAKE_SHARES:
                runs = recorded(f"{data}_fake_{share}_{denoiser}", "0")
                if not runs:
                    cells += [NOT_RUN, ""]
                    continue
                cells += [f"{mean(runs, 'recall@20'):.4f}", f"{mean(runs, 'auc', 'links'):.3f}"]
            yield [TITLES[data], f"`{denoiser}`", *cells]


def newcomers() -> Rows:
    result = load()["newcomers"]
    yield [f"{result['with_friends']} newcomers", *(f"`{name}`" for name in result["recall@20"])]
    yield ["Recall@20", *(f"{recall:.4f}" for recall in result["recall@20"].values())]
