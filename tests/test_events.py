"""Each event keeps its time and weight, and each link its time."""

import datetime
import random

import numpy as np
import pandas as pd
import pytest

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import matrices, values
from gbsr_tf.data.read.own_data import read_own_data
from gbsr_tf.settings.inputs import InputOptions

# 2024-01-31 and 2024-05-01, at midnight in UTC.
JANUARY, MAY = 1706659200, 1714521600


@pytest.fixture
def load(tmp_path):
    """Loads files whose lines are given with bars between them."""

    def load(*texts, **options):
        paths = [tmp_path / name for name in ("clicks.csv", "follows.csv")[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text.replace("|", "\n"))
        return read_own_data(*paths, options=InputOptions(**options))

    return load


def timed(*times):
    return "user;item;timestamp|" + "|".join(f"a;x{n};{each}" for n, each in enumerate(times))


def test_events_are_the_positive_rows_in_one_order(load):
    rows = ["b,x,5,7,1", "a,y,4,9,2.5", "a,y,5,3,4", "a,y,5,3,1", "a,x,1,8,1", "b,x,2,1,1"]
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        events = load("user,item,rating,time,plays|" + "|".join(rows), min_rating=3).events
        found = np.transpose([events.users, events.items, events.times, events.weights])
        assert found.tolist() == [[0, 1, 3, 1], [0, 1, 3, 4], [0, 1, 9, 2.5], [1, 0, 7, 1]]
    kinds = [each.dtype for each in (events.users, events.items, events.times, events.weights)]
    assert (kinds, events.times_are_dates) == (["int32", "int32", "float64", "float32"], False)


@pytest.mark.parametrize(
    "times",
    [
        ("2024-01-31", "2024-05-01"),
        ("2024-01-31 00:00:00", "2024-05-01T00:00:00.000"),
        ("2024-01-31T01:00:00+01:00", "2024-04-30T20:00:00-0400"),
        ("2024-01-31T01:00:00+01:00", "2024-05-01 00:00:00"),
        ("2024-01-31 00:00:00 UTC", "2024-05-01T00:00:00Z"),
        ("20240131", "20240501"),
        ("2024/01/31", "2024/05/01"),
        ("31/01/2024", "01/05/2024"),
        ("1/31/2024 12:00 AM", "5/1/2024 12:00 AM"),
        ("31.01.2024 00:00", "01.05.2024 00:00"),
        ("31 Jan 2024", "01 May 2024"),
        ("January 31, 2024", "May 1, 2024"),
        ("Wed Jan 31 00:00:00 +0000 2024", "Wed May 01 00:00:00 +0000 2024"),
        (JANUARY, MAY),
        (f"{JANUARY}.0", f"{MAY},0"),
        *((JANUARY * unit, MAY * unit) for unit in (10**3, 10**6, 10**9)),
    ],
)
def test_dates_become_seconds(load, monkeypatch, times):
    monkeypatch.setattr(values, "_ROWS_AT_A_TIME", 1)
    events = load(timed(*times)).events
    assert (events.times.tolist(), events.times_are_dates) == ([JANUARY, MAY], True)


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda dates: dates.as_unit("s"),
        lambda dates: dates.date,
        lambda dates: dates.astype(str).astype("category"),
        lambda dates: pd.array([JANUARY, MAY], "Int64"),
    ],
)
def test_typed_dates_become_seconds(convert):
    dates = convert(pd.DatetimeIndex([datetime.date(2024, 1, 31), datetime.date(2024, 5, 1)]))
    frame = pd.DataFrame({"user": "a", "item": ["x", "y"], "created_at": dates})
    assert read_own_data(frame, options=InputOptions()).events.times.tolist() == [JANUARY, MAY]


@pytest.mark.parametrize(
    "spell",
    [lambda n: MAY * 10**9 + n, lambda n: 2**62 + n, "2024-05-01 00:00:00.00000000{}".format],
)
def test_times_closer_than_a_float_resolves_stay_apart(load, spell):
    times = load(timed(*map(spell, [0, 1, 1, 2]))).events.times
    assert times[0] < times[1] == times[2] < times[3]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (("01/02/2024", "03/04/2024"), "line 2.*--time_format=%d/%m/%Y or --time_format=%m/%d/%Y"),
        (("31/01/2024", "01/31/2024"), "line 3.*is not a time"),
        (("31.01.24", "01.05.24"), "line 2.*--time_format"),
        (("2024-01-31", ""), "line 3.*missing"),
        (("2024-01-31", "now"), "line 3.*'now'"),
        (("2024-01-31", "0001-01-01"), "line 3.*'0001-01-01'"),
        (("12:30", "13:30"), "line 2.*'12:30'"),
        ((5, "n/a"), "line 3.*'n/a'"),
        ((5, "inf"), "line 3.*infinite"),
    ],
)
def test_unusable_times_stop_the_run_only_if_a_flag_named_them(load, times, cause):
    data = load(timed(*times))
    assert data.events.times is None
    assert data.digest() == load(timed(*times), time_column="none").digest()
    assert pd.Series(data.notes).str.contains(f"times are unused: {cause}").any()
    with pytest.raises(UserError, match=cause):
        load(timed(*times), time_column="timestamp")


def test_a_format_settles_day_and_month(load):
    assert load(timed("01/05/2024"), time_format="%d/%m/%Y").events.times.tolist() == [MAY]
    assert load(timed("05/01/24"), time_format="%m/%d/%y").events.times.tolist() == [MAY]


def test_without_a_header_the_one_column_of_times_is_the_time(load):
    assert load(f"1,7,5,{JANUARY}|1,8,3,{MAY}").events.times.tolist() == [JANUARY, MAY]
    assert load("1,7,5|1,8,3").events.times is None
    named = load(f"user,item,released|1,7,{MAY}")
    assert named.events.times is None
    assert "'released' are unused (--time_column)" in named.notes[1]


@pytest.mark.parametrize("bad", ["0", "-2", "", "many", "1e99"])
def test_unusable_weights_stop_the_run_only_if_a_flag_named_them(load, bad):
    clicks = f"user,item,quantity|a,x,2|a,y,{bad}"
    assert load(clicks).events.weights is None
    assert "weights are unused: line 3" in load(clicks).notes[1]
    with pytest.raises(UserError, match=r"line 3.*--weight_column"):
        load(clicks, weight_column="quantity")


def test_ratings_weigh_only_when_asked(load):
    clicks = "user,item,rating|a,x,2|a,y,4"
    assert load(clicks).events.weights is None
    assert load(clicks, weight_column="rating", min_rating=3).events.weights.tolist() == [4]
    assert load("user,item,plays|a,x,2", weight_column="none").events.weights is None


@pytest.mark.parametrize(
    ("directed", "expected"),
    [(False, {"ab": 2, "ac": 7, "ba": 4, "ca": 7}), (True, {"ab": 2, "ba": 4, "ca": 7})],
)
def test_a_link_has_its_earliest_time_and_a_mirrored_one_its_reverses(load, directed, expected):
    follows = "user,friend,since|c,a,7|a,b,5|b,a,4|a,b,2|b,b,1"
    data = load(timed(1, 9), follows, directed=directed)
    links = ["abc"[a] + "abc"[b] for a, b in zip(*data.social.nonzero(), strict=True)]
    assert dict(zip(links, data.link_times, strict=True)) == expected


@pytest.mark.parametrize(
    ("clicks", "time", "is_used"),
    [
        (timed(JANUARY * 1000, MAY * 1000), "2020-01-01", True),
        (timed(1, 9), "2020-01-01", False),
        (timed(1, 9), "45000", False),
        ("a,x", "2020-01-01", False),
    ],
)
def test_link_times_are_used_only_on_the_scale_of_the_events(load, clicks, time, is_used):
    data = load(clicks, f"user,friend,made|a,b,{time}", social_time_column="made")
    assert (data.link_times is not None) == is_used
    assert ("times are unused" in data.notes[-1]) != is_used


@pytest.mark.parametrize("largest", [9, 2**59, 2**62])
def test_keys_are_sorted_whether_or_not_their_places_fit_beside_them(largest):
    keys, order = matrices._sorted(np.array([largest, -1, 3, 0]))
    assert (keys.tolist(), order.tolist()) == ([-1, 0, 3, largest], [1, 3, 2, 0])
