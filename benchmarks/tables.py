"""Rewrites the tables in the docs from benchmarks/results/: `python -m benchmarks.tables`.

A table stands between `<!-- table: NAME -->` and `<!-- end -->`, and NAME is a function here.
"""

import json
import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.experiments import FAKE_SHARES, RESULTS, experiments
from gbsr_tf.cli.flags import parse
from gbsr_tf.settings.catalog import BENCHMARKS
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training.published import paper_row
from gbsr_tf.training.stopping import was_cut_short

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TITLES = {
    "douban_book": "Douban-Book",
    "yelp": "Yelp",
    "epinions": "Epinions",
    "lastfm": "Last.fm",
    "filmtrust": "FilmTrust",
}
PAPER_SYSTEMS = {
    "paper_lightgcn": "LightGCN",
    "paper_graphrec": "GraphRec",
    "paper_diffnetpp": "DiffNet++",
    "paper_diffnetpp_l2": "DiffNet++, `--l2=0.01`",
    "paper_sociallgn": "SocialLGN",
    "paper_sociallgn_scale": "SocialLGN, `--init_std=0.1`",
    "paper_none": "LightGCN-S",
    "paper_rule": "Rule-based",
    "paper_esrf": "ESRF",
    "paper_gdmsr": "GDMSR",
    "default": "GBSR",
    "paper_no_hsic": "GBSR without HSIC",
    "paper_graphrec_gbsr": "GraphRec + GBSR",
    "paper_diffnetpp_gbsr": "DiffNet++ + GBSR",
    "paper_sociallgn_gbsr": "SocialLGN + GBSR",
}
OTHER_SYSTEMS = {"ease": "EASE", "tuned": "`tuned`"}
NOT_RUN = "not run"
PAIR = ("recall@20", "ndcg@20")

Run = dict[str, Any]
Rows = Iterator[list[str]]


def _runs(name: str, seeds: str = "?") -> list[Run]:
    return [json.loads(path.read_text()) for path in sorted(RESULTS.glob(f"{name}_{seeds}.json"))]


def _mean(runs: list[Run], metric: str, part: str = "test") -> float:
    return statistics.mean(run[part][metric] for run in runs)


def _figures(figures: dict[str, float]) -> str:
    return " / ".join(f"{figures[metric]:.4f}" for metric in PAIR)


def _pair(runs: list[Run], part: str = "test") -> str:
    if not runs:
        return NOT_RUN
    mark = " (cut short)" * (part != "popularity" and any(map(was_cut_short, runs)))
    return _figures({metric: _mean(runs, metric, part) for metric in PAIR}) + mark


def _config(name: str) -> Config:
    return resolve(**parse(experiments()[f"{name}_0"], Config, ""))


def _published(name: str) -> dict[str, float]:
    """Returns the paper's figures for the system and dataset of the experiment `name`."""
    row = paper_row(vars(_config(name)))
    assert row is not None
    return row[1]


def _cpu_minutes(run: Run) -> float:
    return run["cpu_seconds"] / 60


def _spread(runs: list[Run]) -> str:
    if len(runs) < 2:
        return ""
    return _figures({m: statistics.stdev(run["test"][m] for run in runs) for m in PAIR})


def _beside_the_paper(name: str) -> list[str]:
    """Returns our figures, the paper's, their ratio, the best epoch and the minutes of seed 0."""
    runs, paper, details = _runs(name, "0"), _published(name), [""] * 3
    for run in runs:
        details = [
            " / ".join(f"{run['test'][metric] / paper[metric]:.1%}" for metric in PAIR),
            f"{run['best_epoch']} of {len(run['history'])}",
            f"{run['seconds'] / 60:.0f} ({_cpu_minutes(run):.0f})",
        ]
    return [_pair(runs), _figures(paper), *details]


def headline() -> Rows:
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in BENCHMARKS)]
    yield [
        "The paper's GBSR, as published",
        *(_figures(_published(f"{d}_default")) for d in BENCHMARKS),
    ]
    protocols = {"released": "the authors' protocol", "default": "our defaults"}
    for name, protocol in protocols.items():
        yield [f"Run here, with {protocol}", *(_pair(_runs(f"{d}_{name}")) for d in BENCHMARKS)]


def tuned_headline() -> Rows:
    yield ["Recall@20 / NDCG@20", *(TITLES[data] for data in BENCHMARKS)]
    yield ["`--preset=tuned`", *(_pair(_runs(f"{data}_tuned")) for data in BENCHMARKS)]


def reproduction() -> Rows:
    yield [
        "Data",
        "Run",
        "Epoch chosen on",
        "Ours",
        "Paper",
        "Share",
        "Best epoch",
        "Minutes (CPU)",
    ]
    systems = {
        "default": "GBSR",
        "released": "GBSR as released",
        "lightgcn_s": "LightGCN-S",
        "four_layers": "GBSR, four layers",
    }
    for data in BENCHMARKS:
        for name, system in systems.items():
            if f"{data}_{name}_0" in experiments():
                chosen_on = _config(f"{data}_{name}").select_on
                yield [TITLES[data], system, chosen_on, *_beside_the_paper(f"{data}_{name}")]


def paper_and_tuned() -> Rows:
    yield ["Data", "System", "Seeds", "Recall@20 / NDCG@20", "Standard deviation", "CPU minutes"]
    for data, title in TITLES.items():
        tuned = _runs(f"{data}_tuned")
        yield [title, "popularity", "", _pair(tuned, "popularity"), "", ""]
        if data in BENCHMARKS:
            yield ["", "GBSR, as published", "5", _figures(_published(f"{data}_default")), "", ""]
        for system, name in (("EASE", "ease"), ("`paper`", "default"), ("`tuned`", "tuned")):
            runs = _runs(f"{data}_{name}")
            minutes = f"{statistics.mean(map(_cpu_minutes, runs)):.1f}" if runs else ""
            yield ["", system, str(len(runs) or ""), _pair(runs), _spread(runs), minutes]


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
        runs = (_runs(f"{data}_tuned{suffix}", "0") for data in ("yelp", "lastfm"))
        yield [change, *(_pair(each, part) for each in runs for part in ("validation", "test"))]


def douban_spectral() -> Rows:
    yield ["Douban-Book", "Validation", "Test"]
    for suffix, label in (("", "`tuned`"), ("_no_spectral", "No spectral term")):
        runs = _runs(f"douban_book_tuned{suffix}", "0")
        yield [label, _pair(runs, "validation"), _pair(runs)]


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
        runs = [_runs(f"{data}_tuned{suffix}", "0") for suffix in ("_no_links", "_none", "")]
        _, plain, weighed = runs
        effect = share = ""
        if plain and weighed:
            effect = f"{_mean(weighed, 'recall@20') / _mean(plain, 'recall@20') - 1:+.1%}"
            share = f"{_mean(weighed, 'random_share', 'links'):.0%}"
        yield [TITLES[data], *map(_pair, runs), effect, share]


def fake_links() -> Rows:
    columns = (f"{share:.0%}: {name}" for share in FAKE_SHARES for name in ("Recall@20", "AUC"))
    yield ["Data", "Denoiser", "0%: Recall@20", *columns]
    for data, denoisers in (("lastfm", "none gbsr evidence"), ("yelp", "none evidence")):
        for denoiser in denoisers.split():
            clean = _runs(f"{data}_tuned" + f"_{denoiser}" * (denoiser != "evidence"), "0")
            cells = [f"{_mean(clean, 'recall@20'):.4f}" if clean else NOT_RUN]
            for share in FAKE_SHARES:
                runs = _runs(f"{data}_fake_{share}_{denoiser}", "0")
                if not runs:
                    cells += [NOT_RUN, ""]
                    continue
                cells += [f"{_mean(runs, 'recall@20'):.4f}", f"{_mean(runs, 'auc', 'links'):.3f}"]
            yield [TITLES[data], f"`{denoiser}`", *cells]


def newcomers() -> Rows:
    result = json.loads((RESULTS / "newcomers.json").read_text())
    yield [f"{result['with_friends']} newcomers", *(f"`{name}`" for name in result["recall@20"])]
    yield ["Recall@20", *(f"{recall:.4f}" for recall in result["recall@20"].values())]


def lastfm_baselines() -> Rows:
    yield ["System", "Recall@20 / NDCG@20", "Standard deviation", "Seeds", "Best epochs"]
    yield ["Popularity", _pair(_runs("lastfm_tuned"), "popularity"), "", "", ""]
    for name, system in (PAPER_SYSTEMS | OTHER_SYSTEMS).items():
        if f"lastfm_{name}_0" in experiments():
            runs = _runs(f"lastfm_{name}")
            epochs = ", ".join(str(run["best_epoch"]) for run in runs if run["history"])
            yield [system, _pair(runs), _spread(runs), str(len(runs) or ""), epochs]


def yelp_baselines() -> Rows:
    yield ["System", "Ours", "Paper", "Share", "Best epoch", "Minutes (CPU)"]
    yield ["Popularity", _pair(_runs("yelp_tuned"), "popularity"), "", "", "", ""]
    for name, system in PAPER_SYSTEMS.items():
        if f"yelp_{name}_0" in experiments():
            yield [system, *_beside_the_paper(f"yelp_{name}")]
    for name, system in OTHER_SYSTEMS.items():
        yield [system, _pair(_runs(f"yelp_{name}", "0")), "", "", "", ""]


def with_fresh_tables(text: str) -> str:
    def table(match: re.Match[str]) -> str:
        make: Callable[[], Rows] = globals()[match[1]]
        header, *rows = make()
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return f"<!-- table: {match[1]} -->\n{''.join(lines)}<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", table, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_fresh_tables(page.read_text("utf-8")), "utf-8")
