"""The tables of docs/serving.md."""

from benchmarks.cells import Rows
from benchmarks.records import load
from benchmarks.sources import TITLES

_SIMILAR = {
    "similar": "`similar`, under `tuned`",
    "trusted_cosine": "`similar`, without learned vectors",
    "cosine": "Item-to-item cosine",
    "popularity": "Popularity",
}


def serving_speed() -> Rows:
    result = load()["serving"]
    ms, rates, steady = (result[n] for n in ("one_user_ms", "requests_a_second", "steadiness"))
    yield [
        f"{result['hardware']['cpu']}, {result['hardware']['cores']} cores",
        "Measured",
        "Beside",
        "Ratio",
    ]
    for title, ours, other, theirs in (
        ("One user on Yelp, in process", "rows", "`implicit`", "implicit"),
        ("The same as a data frame, by `Run.recommend`", "frame", "`implicit`", "implicit"),
        ("One user at 200,000 items", "large", "Yelp", "rows"),
    ):
        beside = f"{other}: {ms[theirs]:.2f} ms"
        yield [title, f"{ms[ours]:.2f} ms", beside, f"{ms[ours] / ms[theirs]:.1f}"]
    full, empty = rates["/recommend"], rates["/health"]
    yield [
        "Requests a second on Yelp",
        f"{full:,.0f}",
        f"`/health`: {empty:,.0f}",
        f"{full / empty:.2f}",
    ]
    yield ["Failed requests", f"{steady['failed']} of {steady['requests']:,}", "", ""]
    yield [
        "Malformed ones not refused",
        f"{steady['not_refused']} of {steady['malformed']:,}",
        "",
        "",
    ]
    yield ["Longest wait for a version", f"{steady['longest_switch_seconds']:.1f} s", "", ""]


def similar_items() -> Rows:
    data = {name: load()["similar"]["data"][name] for name in ("yelp", "lastfm")}
    yield ["Recall@10, and share of popular items", *(TITLES[name] for name in data)]
    for name, title in _SIMILAR.items():
        found = (each[name] for each in data.values())
        yield [title, *(f"{each['recall@10']:.4f}, {each['popular']:.0%}" for each in found)]
    yield ["The items asked about", *(f"{each['asked_popular']:.0%}" for each in data.values())]
