"""From pairs and links to a Dataset: repeats, splits, ratings, distrust and the order of ids."""

import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read.own_data import load_own_data
from gbsr_tf.settings.inputs import InputOptions

CLICKS = "a,x a,y b,x"


@pytest.fixture
def load(tmp_path):
    """Loads files whose lines are given with spaces between them."""

    def load(clicks, follows=None, valid=None, test=None, **options):
        paths = []
        for name, text in {
            "clicks": clicks,
            "follows": follows,
            "valid": valid,
            "test": test,
        }.items():
            paths.append(None if text is None else tmp_path / f"{name}.csv")
            if text is not None:
                paths[-1].write_text(text.replace(" ", "\n"), encoding="utf-8")
        return load_own_data(*paths, options=InputOptions(**{"test_fraction": 0, **options}))

    return load


def entries(data, part):
    others = data.user_ids if part == "social" else data.item_ids
    rows, columns = getattr(data, part).nonzero()
    return " ".join(f"{data.user_ids[r]},{others[c]}" for r, c in zip(rows, columns, strict=True))


def test_repeats_are_dropped_before_splitting(load):
    data = load("a,x " * 5, test_fraction=0.5)
    assert (entries(data, "train"), data.test.nnz, data.test_is_given) == ("a,x", 0, False)
    assert (data.name, data.social.shape, data.social.nnz) == ("clicks", (1, 1), 0)
    assert "clicks.csv: 4 repeated pairs dropped." in data.notes


def test_the_split_follows_its_fraction_and_seed(load):
    clicks = " ".join(f"a,{item}" for item in range(20))
    first, second = (load(clicks, test_fraction=0.2, split_seed=seed) for seed in (0, 1))
    assert (first.train.nnz, first.test.nnz, second.test.nnz) == (16, 4, 4)
    assert entries(first, "test") != entries(second, "test")


def test_given_splits_share_no_pair_and_test_only_ids_come_last(load):
    data = load("m,x n,y", "m,z", valid="m,x m,y", test="m,x m,y n,x a,b")
    assert (data.user_ids, data.item_ids) == (["m", "n", "z", "a"], ["x", "y", "b"])
    assert (data.test_only_users, data.test_only_items, data.test_is_given) == (1, 1, True)
    assert (entries(data, "valid"), entries(data, "test")) == ("m,y", "n,x a,b")
    assert "test.csv: 2 pairs dropped as also in training or validation." in data.notes


def test_a_test_file_of_only_new_users_needs_them_to_have_links(load):
    assert entries(load(CLICKS, "new,a", test="new,x"), "test") == "new,x"
    with pytest.raises(UserError, match="share no user"):
        load(CLICKS, "b,a", test="new,x")


def test_links_are_read_without_interactions(load):
    data = load(None, "a,b c,a")
    assert (data.name, data.train.shape, data.events) == ("follows", (3, 0), None)
    assert entries(data, "social") == "a,b a,c b,a c,a"


def test_an_adjacency_line_may_hold_a_user_alone(tmp_path):
    (tmp_path / "train.txt").write_text("0 5 6\n1\n2 5 \n")
    data = load_own_data(
        tmp_path / "train.txt", options=InputOptions(input_format="adjacency", test_fraction=0)
    )
    assert (data.user_ids, entries(data, "train")) == (["0", "1", "2"], "0,5 0,6 2,5")


def test_low_ratings_are_set_aside_and_those_of_the_test_file_forgotten(load):
    data = load("a;x;3 a;y;2,5 b;x;1 b;x;4 b;z;5", test="a,z,4 b,y,1 a,y,5", min_rating=3)
    parts = [entries(data, part) for part in ("train", "disliked", "test")]
    assert parts == ["a,x b,x b,z", "a,y", "a,z"]


@pytest.mark.parametrize(
    ("follows", "both_ways", "directed"),
    [
        ("a,b", "a,b b,a", "a,b"),
        ("a,b b,a a,b a,a", "a,b b,a", "a,b b,a"),
        ("user_id,follower_id a,b", "a,b b,a", "b,a"),
        ("user_id_1,user_id_2 a,b", "a,b b,a", "a,b"),
        ("target;source a;c", "a,c c,a", "c,a"),
        ("a,b,1 a,c,0 b,c,-1", "a,b b,a", "a,b"),
        ("user,friend,trust a,b,0.5 b,a,-1", "a,b", "a,b"),
        ("user,friend,shared_groups a,b,0", "a,b b,a", "a,b"),
        ("user_id,friend_id,is_trusted a,b,1 a,c,0", "a,b b,a", "a,b"),
        ("source_id,target_id,edge_id a,b,0 a,b,1", "a,b b,a", "a,b"),
        ("a,b,2024-01-01", "a,b b,a", "a,b"),
    ],
)
def test_links(load, follows, both_ways, directed):
    assert entries(load(CLICKS, follows), "social") == both_ways
    assert entries(load(CLICKS, follows, directed=True), "social") == directed


def test_what_happened_to_links_is_noted(load):
    assert load(CLICKS, "a,b,1 b,a,1 a,b,1 a,c,1 b,b,1 b,c,-1").notes[1:] == (
        "Read follows.csv: comma-separated, no header, first pair on line 1, "
        "follower = column 1, friend = column 2, trust = column 3.",
        "follows.csv: 1 repeated link dropped.",
        "follows.csv: 1 self-link dropped.",
        "follows.csv: 1 link of value zero or less (distrust) dropped.",
        "follows.csv: 1 one-way link counted both ways (--directed keeps direction).",
    )


def test_negative_values_under_an_unusual_name_need_a_decision(load):
    follows = "user,friend,mood a,b,1 a,c,-1"
    with pytest.raises(UserError, match=r"--social_where=mood=.*--trust_column"):
        load(CLICKS, follows)
    assert load(CLICKS, follows, trust_column="mood").social.nnz == 2
    assert load(CLICKS, follows, trust_column="none").social.nnz == 4


@pytest.mark.parametrize(
    "follows",
    [
        "user_id,friend_id,created_at,relation " + "a,b,2020-01-01,1 " * 300 + "a,c,2020-01-01,-1",
        "user_id,friend_id,weight,accepted a,b,2,1 a,c,2,0",
        "a,b,1600000000,1 a,c,1600000000,-1",
    ],
    ids=["late", "flag", "unnamed"],
)
def test_distrust_is_looked_for_in_every_column(load, follows):
    with pytest.raises(UserError, match=r"mark links.*--social_where"):
        load(CLICKS, follows)
    assert entries(load(CLICKS, follows, trust_column="4"), "social") == "a,b b,a"


@pytest.mark.parametrize("status", ["blocked", "Pending", "FOE"])
def test_a_status_word_can_be_distrust(load, status):
    follows = f"user,friend,status a,b,accepted a,c,{status}"
    with pytest.raises(UserError, match=f"'status' holds.*'{status}'.*--social_where"):
        load(CLICKS, follows)
    assert entries(load(CLICKS, follows, trust_column="status"), "social") == "a,b b,a"


@pytest.mark.parametrize("ids", ["user_id,friend_id", "user,friend"])
@pytest.mark.parametrize("name", ["source", "from", "sender", "src", "source_id"])
def test_where_a_link_came_from_is_not_the_follower(load, ids, name):
    follows = f"{ids},{name} a,b,invite"
    with pytest.raises(UserError, match="--follower_column"):
        load(CLICKS, follows)
    assert entries(load(CLICKS, follows, follower_column="1"), "social") == "a,b b,a"


@pytest.mark.parametrize(
    ("clicks", "follows", "encoding"),
    [
        ("cp1252", "utf-8", "cp1252"),
        ("cp1252", "utf-8-sig", "cp1252"),
        ("utf-8", "cp1252", "cp1252"),
        ("utf-8", "cp1252", "utf-8"),
    ],
)
def test_the_social_file_may_differ_in_encoding(tmp_path, clicks, follows, encoding):
    paths = tmp_path / "clicks.csv", tmp_path / "follows.csv"
    paths[0].write_text("user,item\nJosé,x\nann,x\n", clicks)
    paths[1].write_text("user,friend\nJosé,ann\n", follows)
    with pytest.raises(UserError, match="--social_encoding"):
        load_own_data(*paths, options=InputOptions(encoding=encoding))
    options = InputOptions(encoding=clicks, social_encoding=follows)
    assert load_own_data(*paths, options=options).user_ids == ["José", "ann"]


def test_links_may_be_the_interactions_if_flags_say_so(load):
    both = "user_id,friend_id a,b b,c"
    assert load(both, both, item_column="friend_id", friend_column="friend_id").social.nnz == 4


def test_a_test_file_may_hold_one_pair_for_each_user(load):
    clicks = " ".join(f"u{n},x,5 u{n},y{n},4" for n in range(30))
    assert load(clicks, test=" ".join(f"u{n},z,3" for n in range(30))).test.nnz == 30


def test_ratings_of_zero_or_less_are_pointed_out(load):
    clicks = "user,item,label " + "a,x,1 " * 300 + "a,y,0"
    assert "'label' holds values of zero or less" in load(clicks).notes[1]
    assert "zero or less" not in "".join(load(clicks, min_rating=1).notes)


def test_the_social_file_may_differ_in_having_a_header(load):
    data = load("wer,was " + CLICKS, "a,b", header=True, social_header=False)
    assert (entries(data, "train"), entries(data, "social")) == (CLICKS, "a,b b,a")


@pytest.mark.parametrize(
    ("clicks", "note"),
    [
        ("7,x 7.0,x", "look alike"),
        ("é,x e\u0301,x", "look alike"),
        ("1.2E+17,x", "rounded"),
        ("a,x #N/A,x \\N,x NULL,x", "include #N/A, \\N, NULL"),
        ("a,x a,y Total,2", "row of sums"),
    ],
)
def test_damaged_ids_are_pointed_out(load, clicks, note):
    assert note in load(clicks).notes[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"follows": ""}, "--backbone=lightgcn --denoiser=none"),
        ({"follows": "user,friend"}, "--backbone=lightgcn --denoiser=none"),
        ({"follows": "a,a,1 a,b,-1"}, "--backbone=lightgcn --denoiser=none"),
        ({"follows": "1,2"}, r"share no user.*\['a', 'b'\].*\['1', '2'\]"),
        ({"clicks": "user_id,friend_id a,b"}, "swapped.*--item_column"),
        ({"follows": "user_id,movie_id a,x"}, "swapped.*--friend_column"),
        ({"follows": CLICKS}, "same pairs as --interactions"),
        ({"follows": 'user_id,following a,"b,c" b,"a,c"'}, "lists of friends"),
        ({"rating_column": "3"}, "no effect without --min_rating"),
        ({"test": "a,x"}, "nothing to score"),
        ({"min_rating": 3}, "--rating_column"),
        ({"clicks": "a,x,1 a,y,2", "min_rating": 3}, "No rating"),
        ({"clicks": "a,x,4 a,y,n/a", "min_rating": 3}, "line 2: .*'n/a' is not a number"),
        ({"clicks": "a;x;4 a;y;1,234", "min_rating": 3}, "line 2: .* decimals or thousands"),
    ],
)
def test_unusable_data_is_refused(load, arguments, message):
    with pytest.raises(UserError, match=message):
        load(**{"clicks": CLICKS, **arguments})


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 11)), min_size=1), st.randoms())
def test_the_split_is_a_partition_that_ignores_row_order(rows, random):
    data = load_own_data(rows, options=InputOptions())
    found = f"{entries(data, 'train')} {entries(data, 'test')}".split()
    assert sorted(found) == sorted({f"{user},{item}" for user, item in rows})
    shuffled = random.sample(rows * 2, 2 * len(rows))
    doubled, again = (load_own_data(each, options=InputOptions()) for each in (rows * 2, shuffled))
    assert again.digest() == doubled.digest()
    assert entries(again, "test") == entries(data, "test")


@pytest.mark.skipif("GBSR_SAMPLES_DIR" not in os.environ, reason="GBSR_SAMPLES_DIR is not set")
@pytest.mark.parametrize(
    ("folder", "files", "layout", "counts"),
    [
        ("filmtrust", ["ratings.txt", "trust.txt"], "auto", (1642, 2071, 35494, 0, 1853)),
        (
            "filmtrust",
            ["trainset.txt", None, None, "testset.txt"],
            "auto",
            (1508, 2071, 33748, 1746, 0),
        ),
        (
            "recbole-filmtrust",
            ["filmtrust.inter", "filmtrust.net"],
            "auto",
            (1642, 2071, 35494, 0, 1853),
        ),
        (
            "hetrec-lastfm",
            ["user_artists.dat", "user_friends.dat"],
            "auto",
            (1892, 17632, 92834, 0, 25434),
        ),
        (
            "lightgcn-ml100k",
            ["train.txt", None, None, "test.txt"],
            "adjacency",
            (943, 1682, 80367, 19633, 0),
        ),
    ],
)
def test_public_datasets_load_as_distributed(folder, files, layout, counts):
    paths = [name and Path(os.environ["GBSR_SAMPLES_DIR"], folder, name) for name in files]
    options = InputOptions(input_format=layout, directed=True, test_fraction=0)
    data = load_own_data(*paths, options=options)
    assert (*data.train.shape, data.train.nnz, data.test.nnz, data.social.nnz) == counts
