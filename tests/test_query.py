"""Filters, unknown ids, explanations and similar items, on every kind of run."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import RELEASED, csv_rows, own_files

import gbsr_tf

CLICKS = pd.read_csv(RELEASED / "clicks.csv").iloc[:, :2].drop_duplicates()
CLICKS.columns = ["user", "item"]
USERS, ITEMS = sorted(set(CLICKS.user)), sorted(set(CLICKS.item))
NEW = {
    "tuned": {"epochs": 1, "dim": 8},
    "untrained": {"epochs": 0},
    "popularity": {"backbone": "popularity"},
}
KINDS = [*NEW, "format_1/tuned", "format_1/paper", "format_1/ease"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    found = {}
    for kind in KINDS:
        if kind in NEW:
            folder = tmp_path_factory.mktemp(kind)
            found[kind] = gbsr_tf.train(
                CLICKS, RELEASED / "follows.csv", run_dir=folder, **NEW[kind]
            )
        else:
            found[kind] = gbsr_tf.Run(RELEASED / kind)
    return found


@pytest.fixture(params=KINDS)
def run(request, runs):
    return runs[request.param]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=20)
@given(
    users=st.lists(st.sampled_from(USERS), min_size=1, max_size=3, unique=True),
    exclude=st.lists(st.sampled_from([*ITEMS, "unheard of"])),
    only=st.none() | st.lists(st.sampled_from([*ITEMS, "unheard of"])),
    include_known=st.booleans(),
    k=st.integers(1, 8),
)
def test_a_filtered_list_is_the_head_of_the_whole_ranking(
    runs, kind, users, exclude, only, include_known, k
):
    run = runs[kind]
    whole = run.recommend(users, 1000, include_known=True)
    assert len(whole) == len(users) * len(ITEMS)
    allowed = whole[~whole.item.isin(exclude) & whole.item.isin(ITEMS if only is None else only)]
    if not include_known:
        unseen = run.recommend(users, 1000)
        assert unseen.merge(CLICKS).empty
        allowed = allowed.merge(unseen[["user", "item"]])
    expected = allowed.groupby("user").head(k)
    found = run.recommend(users, k, exclude=exclude, only=only, include_known=include_known)
    assert list(found.user) == list(expected.user)
    assert list(found["rank"]) == list(expected.groupby("user").cumcount() + 1)
    # Items that tie but for rounding may swap.
    assert list(found.score) == pytest.approx(list(expected.score), abs=1e-5)
    scores = allowed.set_index(["user", "item"]).score
    assert [scores[pair] for pair in zip(found.user, found.item, strict=True)] == pytest.approx(
        list(found.score), abs=1e-5
    )
    assert found.attrs["unknown"] == ["unheard of"] * ("unheard of" in exclude + (only or []))


def test_a_stranger_gets_what_is_popular_and_spoils_no_batch(gbsr):
    clicks = [(f"u{u}", f"i{i}") for i in range(5) for u in range(i + 1)] + [("u9", "i2")] * 3
    clicks = [*clicks, *((f"u{u}", "i4") for u in (7, 8)), ("u7", "i3")]
    for name, flags in {
        "popularity": ["--backbone=popularity"],
        "ease": ["--backbone=ease"],
        "untrained": ["--epochs=0"],
        "no_such_term": ["--epochs=0", "--popularity_weight=0"],
        "paper": ["--preset=paper", "--denoiser=none", "--epochs=1"],
    }.items():
        gbsr(*own_files(clicks, "u0,u1"), *flags, "--test_fraction=0", f"--run_dir={name}")
        asked = "recommend", f"--run_dir={name}", "--k=3", "--exclude=i3"
        out, err = gbsr(*asked, "--users=x,u0,u8,y", "--fallback")
        rows = [(row["user"], row["item"]) for row in csv_rows(out)]
        own = [(row["user"], row["item"]) for row in csv_rows(gbsr(*asked, "--users=u8").out)]
        popular = ["i4", "i2", "i1"]  # u0 has every item.
        assert rows == [*(("x", i) for i in popular), *own, *(("y", i) for i in popular)]
        assert "in users: 'x', 'y'" in err


def test_what_is_known_of_a_request_is_used(run):
    found = run.recommend("who", items=["i1", "what"], friends=["u5", "whom"], fallback=True)
    assert found.attrs["unknown"] == ["who", "what", "whom"]
    assert list(found.item) == list(run.recommend(items="i1", friends="u5", fallback=True).item)
    assert (len(found), set(found.user)) == (10, {"who"})
    assert "i1" not in set(found.item)
    assert run.recommend("who", fallback=True).score.nunique() > 1


def test_the_popular_items_of_a_run_with_times_are_the_recent_ones():
    old = [(f"u{n}", "old", n) for n in range(300)]
    filler = [(f"u{n % 300}", f"i{n % 97}", 300 + n) for n in range(1500)]
    new = [(f"u{n}", "new", 2000 + n) for n in range(60)]
    events = pd.DataFrame(old + filler + new, columns=["user", "item", "timestamp"])
    for flags in ({"backbone": "ease"}, {"epochs": 0}):
        run = gbsr_tf.train(events, split="time", **flags)
        assert run.recommend("stranger", 1, fallback=True).item.item() == "new"


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"users": ["u1", "who"]}, "users"),
        ({"friends": "who"}, "friends"),
        ({"k": 0}, "k"),
        ({"users": ["u1", "u2"], "items": "i1"}, "users"),
        ({"friends": {"u1": -1}}, "friends"),
        ({"items": []}, "items"),
        ({"exclude": pd.DataFrame({"item": ["i1"]})}, "exclude"),
        ({"exclude": [("i1",), ("i2",)]}, "exclude"),
        ({"only": np.array([["i1"]])}, "only"),
    ],
)
def test_errors_in_python_name_fields(runs, arguments, field):
    with pytest.raises(gbsr_tf.FieldError) as caught:
        runs["tuned"].recommend(**arguments)
    assert caught.value.field == field
    assert "--" not in str(caught.value)
    assert getattr(caught.value, "ids", []) == ["who"] * ("who" in str(arguments))


def test_shares_add_up_and_name_only_a_users_own_items_and_friends(run):
    users, links = ["u1", "stranger", "u5"], run.link_weights()
    found = run.recommend(users, fallback=True, explain=True)
    pd.testing.assert_frame_equal(found.iloc[:, :4], run.recommend(users, fallback=True))
    for row in found.itertuples():
        assert sum(row.terms.values()) == pytest.approx(row.score, abs=1e-5)
        assert set(row.top_items) <= set(CLICKS.item[CLICKS.user == row.user])
        assert set(row.top_friends) <= set(links.friend[links.user == row.user])


def test_the_friend_and_the_item_behind_a_score_are_named(gbsr):
    files = own_files("me,a me,b ann,x bob,y cat,a cat,z", "me,ann me,bob")
    weights = "--spectral_weight=0", "--neighbour_weight=1", "--friend_weight=1"
    gbsr(*files, "--epochs=0", "--denoiser=none", "--test_fraction=0", *weights)
    asked = "recommend", "--users=me", "--explain"
    rows = {row["item"]: row for row in csv_rows(gbsr(*asked).out)}
    # One vote of 1, among two friends: √(1 / √2).
    assert json.loads(rows["x"]["top_friends"]) == {"ann": pytest.approx(2**-0.25)}
    assert json.loads(rows["x"]["top_items"]) == json.loads(rows["z"]["top_friends"]) == {}
    for row in map(json.loads, gbsr(*asked, "--only=z", "--output_format=jsonl").out.splitlines()):
        # Nearness 1 / √(2 · 2 · 1), among two items.
        assert row["top_items"] == {"a": pytest.approx((0.5 / 2**0.5) ** 0.5)}
    assert row["item"] == "z"


def test_nobody_is_their_own_friend(runs):
    run = runs["tuned"]
    for friends in (["u1"], {"u1": 5}):
        assert run.recommend("u1", friends=friends).equals(run.recommend("u1"))


def test_only_a_line_end_parts_the_ids_of_a_file(gbsr):
    names = ["a\u2028b", "c\x85d"]
    pairs = [("a", "v"), *(("b", name) for name in ("w", *names))]
    run = gbsr_tf.train(pairs, epochs=0, run_dir="run")
    assert len(run.recommend("a")) == 3
    Path("ids.txt").write_text("\n".join(names), "utf-8")
    out = gbsr("recommend", "--run_dir=run", "--users=a", "--exclude_file=ids.txt").out
    assert [row["item"] for row in csv_rows(out)] == ["w"]


def test_lists_of_ids_come_from_files_as_people_save_them(gbsr):
    gbsr(
        *own_files([("a", "v"), *(("b", i) for i in ("w", "x,1", "y", "张"))], "a,b"), "--epochs=0"
    )

    def items(*arguments):
        return {row["item"] for row in csv_rows(gbsr("recommend", "--users=a", *arguments).out)}

    Path("ids.txt").write_bytes('\ufeff张\r\n\r\n"x,1"\r\n w \r\nnew'.encode())
    Path("none.txt").touch()
    assert items("--only_file=ids.txt") == {"张", "x,1", "w"}
    assert items("--exclude_file=ids.txt") == {"y"}
    assert items("--exclude=w", "--exclude=y", "--include_known") == {"v", "x,1", "张"}
    assert items("--only_file=none.txt") == items("--only=") == set()
    assert items("--exclude_file=none.txt") == items("--exclude=") == items()
    for text, cause in (
        (b"w,3", "one id to a line"),
        (b'"w\ny', "cannot be read"),
        (b"\xff", "UTF-8"),
    ):
        Path("bad.txt").write_bytes(text)
        assert cause in gbsr("recommend", "--exclude_file=bad.txt", status=2).err
    assert "--only_file must be" in gbsr("recommend", "--only_file=absent", status=2).err


@pytest.mark.parametrize("kind", ["tuned", "untrained"])
def test_likeness_is_its_formula(runs, kind):
    run, vectors = runs[kind], pd.crosstab(CLICKS.item, CLICKS.user).astype(float)
    serving, counts = run._serving, vectors.sum(axis=1)
    if kind == "tuned":
        vectors = pd.DataFrame(serving.ranker.tables["items"], serving.item_ids).astype(float)
    units = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    cosines = units @ units.loc[["i1", "i2"]].mean()
    expected = (cosines * counts / (counts + 5)).drop(["i1", "i2", "i3"])
    found = run.similar(["i1", "i2"], 7, exclude="i3")
    assert list(found.score) == pytest.approx(list(expected.nlargest(7)), abs=1e-5)
    assert list(found.score) == pytest.approx(list(expected[found.item]), abs=1e-5)


@pytest.mark.parametrize("system", ["--epochs=0", "--backbone=ease", "--backbone=popularity"])
def test_an_item_that_everyone_has_does_not_swamp_similar_ones(gbsr, system):
    clicks = [(f"u{n}", item) for n in range(60) for item in ("hit", f"a{n % 6}", f"b{n % 6}")]
    gbsr(*own_files(clicks, "u0,u1"), system)
    assert gbsr("similar", "--items=a2", "--k=1").out.startswith("rank,item,score\n1,b2,0.666")
    assert not csv_rows(gbsr("similar", "--items=a2", "--only=a2").out)
    assert "--items: Unknown item 'z'" in gbsr("similar", "--items=z", status=2).err
    assert csv_rows(gbsr("similar", "--items=z", "--fallback").out)[0]["item"] == "hit"


def test_an_item_that_nobody_has_is_like_the_popular_ones():
    rows = [("a", "z", 5), ("b", "z", 5), ("c", "z", 4), ("a", "y", 5), ("b", "y", 4)]
    rows += [("c", "w", 5), ("a", "bad", 1)]
    ratings = pd.DataFrame(rows, columns=["user", "item", "rating"])
    run = gbsr_tf.train(ratings, min_rating=4, epochs=0)
    assert list(run.similar("bad").item) == ["z", "y", "w"]
