"""Text files as people save them give the clean result, or a message that names the cause."""

import bz2
import csv
import gzip
import lzma
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import delimited, limits
from gbsr_tf.data.read.own_data import load_own_data
from gbsr_tf.settings.inputs import InputOptions

CLEAN = "user,item\na,x\na,y\nb,x\n"
PAIRS = {("a", "x"), ("a", "y"), ("b", "x")}


def pairs_in(path, **options):
    data = load_own_data(path, options=InputOptions(test_fraction=0, **options))
    rows, columns = data.train.nonzero()
    return {(data.user_ids[u], data.item_ids[i]) for u, i in zip(rows, columns, strict=True)}


@pytest.fixture
def read(tmp_path):
    def read(content, name="clicks.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pairs_in(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "a,x\na,y\nb,x",
        "\ufeffuser,item\r\na,x\r\na,y\r\nb,x\r\n",
        "a,x\ra,y\rb,x\r",
        "a\tx\na\ty\nb\tx\n",
        "a   x\n a\ty \nb x\n",
        "a|x\na|y\nb|x\n",
        "a;x;3,5\na;y;1,5\nb;x;2,5\n",
        "a,x,red;new\na,y,old;red\nb,x,red;new\n",
        '"user","item"\n"a","x"\n"a", "y"\n b , x \n',
        "\n,\nuser,item\n\na,x\n,\n  \na,y\nb,x\n\n",
        "user,item,\na,x\na,y,\nb,x,,\n",
        "sep=;\nuser;item\na;x\na;y\nb;x\n",
        'Clicks of "March, 2024\nExported:,today\n\n' + CLEAN,
        "user item pairs of March\nuser item\na x\na y\nb x\n",
        "# user item\n# three pairs\na x\na y\nb x\n",
        "Time,Product ID,UserId\n1,x,a\n2,y,a\n3,x,b\n",
        "user_id:token\titem_id:token\na\tx\na\ty\nb\tx\n",
        ",user,item\n0,a,x\n1,a,y\n2,b,x\n",
        ",0,1\n0,a,x\n1,a,y\n2,b,x\n",
        "user,item,session_id\na,x,1\na,y,2\nb,x,3\n",
        "order_id,customer_id,product_id\n1,a,x\n2,a,y\n3,b,x\n",
        "user_id,product,paid\na,x,1\na,y,2\nb,x,3\n",
        "user_id,gadget_id,event\na,x,buy\na,y,view\nb,x,view\n",
        "user_id,gadget,price\na,x,1.5\na,y,2\nb,x,3\n",
        "user_id,gadget,price\na,x,1.5\nuser_id,gadget,price\na,y,2\nb,x,3\n",
        "id,user_id,gadget\n1,a,x\n2,a,y\n3,b,x\n",
        "user,item\na,x\n\ufeffuser,item\na,y\nb,x\n",
        'user,item,review\na,x,"Good.\nReally, ""good"""\na,y,12" long\nb,x,\n',
    ],
)
def test_the_way_of_saving_changes_nothing(read, text):
    assert read(text) == PAIRS


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_unless_cut_short(read, suffix, codec):
    packed = codec.compress(CLEAN.encode())
    assert read(packed, f"clicks.csv.{suffix}") == PAIRS
    with pytest.raises(UserError, match="Cannot read"):
        read(packed[:-9], f"clicks.csv.{suffix}")


def test_a_zip_file_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "clicks.zip", "w") as archive:
        archive.writestr("clicks.csv", CLEAN)
    assert pairs_in(tmp_path / "clicks.zip") == PAIRS


def test_ids_come_back_as_written(read):
    ids = ["007", "7", "NA", "null", "1e3", "张伟", "4000000000"]
    assert read("".join(f"{each},x\n" for each in ids)) == {(each, "x") for each in ids}


@pytest.mark.parametrize("length", [7, 8, 15, 16, 39, 40, 71, 72, 500])
def test_a_late_long_id_is_not_cut(read, monkeypatch, length):
    monkeypatch.setattr(delimited, "_BLOCK", 4)
    first, second = "k" * length + "é", "k" * length + "è"
    assert read(CLEAN + f"{first},x\n{second},y\n") == PAIRS | {(first, "x"), (second, "y")}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    content = "user,item\nJosé,x\n".encode(encoding)
    with pytest.raises(UserError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding) == {("José", "x")}


@pytest.mark.parametrize("title", ["", "Export\n"])
def test_unusual_names_above_numbers_are_a_header(read, title):
    assert read(title + "Kunde;Artikel\n1;10\n2;10\n") == {("1", "10"), ("2", "10")}


@pytest.mark.parametrize("first", ["guest,10", "u900,i900", "NA,null", "ann@example.org,pen"])
def test_an_odd_first_pair_is_kept(read, first):
    assert tuple(first.split(",")) in read(first + "\nu1,2\nu1,x3\n")


def test_what_pandas_writes_above_unnamed_columns_is_left_to_the_user(read):
    text = "0,1\n0,2\n0,1\n1,2\n"
    with pytest.raises(UserError, match="line 1: cannot tell"):
        read(text)
    assert read(text, header=True) == {("0", "1"), ("0", "2"), ("1", "2")}


@pytest.mark.parametrize("row", ["{},{}\n", "u{},i{}\n"])
@pytest.mark.parametrize(
    "first",
    [
        "review/userId,product/productId",
        "Kunde,Artikel/Ware",
        "customer_id_2024,sku_2024",
        "Clicks, March 2024",
        "0,1",
    ],
)
def test_a_first_row_unlike_all_the_others_is_never_trained_on_unasked(read, first, row):
    text = first + "\n" + "".join(row.format(1 + n // 3, 1 + n % 3) for n in range(12))
    with pytest.raises(UserError, match=r"line 1: cannot tell.*--header"):
        read(text)
    # "Clicks" is the name of an amount, so position alone does not make it the user.
    flags = {"user_column": "1"} if first.startswith("Clicks") else {}
    assert len(read(text, header=True, **flags)) == 12


def test_a_pair_of_column_like_words_does_not_hide_the_rows_above(read):
    assert len(read("ann,pen\nreader,book\nbob,ink\n")) == 3


@pytest.mark.parametrize("first", ["wer,was", "0,1", "customer,book"])
def test_a_doubtful_header_is_left_to_the_user(read, first):
    text = first + "\nann,book\nann,pen\nbob,book\n"
    with pytest.raises(UserError, match=r"cannot tell.*--header"):
        read(text)
    assert read(text, header=False) - read(text, header=True) == {tuple(first.split(","))}


@pytest.mark.parametrize(
    "text",
    [
        "user_id,session_id,movie_id\na,s,x\n",
        "customer_id,product_id,warehouse_id\na,x,w\n",
        "checkin_id,user_id,location_id\n1,a,x\n",
    ],
)
def test_other_ids_that_cannot_be_the_item_are_ignored(read, text):
    assert read(text) == {("a", "x")}


def test_flags_choose_columns_by_name_or_number(read):
    text = "when,what,who\n1,x,a\n2,y,a\n3,x,b\n"
    assert read(text, user_column="WHO", item_column="what") == PAIRS
    assert read(text, user_column="3", item_column="2", header=True) == PAIRS
    with pytest.raises(UserError, match=r"no column 'whom'.*--user_column.*\n.*\[3\]\n.* who"):
        read(text, user_column="whom")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nuser,item\na,x\n\nb,y,z\n", "line 6: 3 fields, expected 2"),
        ("user,item,rating\na,x,1\nb,5\n", "line 3: 2 fields, expected 3"),
        ("a,x\nb, \n", "line 2: the item id is missing"),
        ("a,x\nb,\ufeff\n", "line 2: the item id is missing"),
        ("1 10 3,5\n1 11 2,5\n", "--separator=comma or --separator=space"),
        ("u,v\na,b\n", "--header"),
        ("Ann Lee\na,x\nb,x\n", "line 1: this is no pair"),
        ('user,item\na,"x\nb,y\nc,z\n', "line 2: a quote"),
        ('user,item,note\n1,x,"big\n2,y,ok\n3,z,12"\n', "line 2: a quote"),
        ('user,item\na,"x\nb,y"\nc,z\n', "line 2: the item id .* holds a line break"),
        ('user\titem\na\t"Weird Al" live\n', "line 2: a quote"),
        ("user,item\n----,----\na,y\n", "line 2: .* looks like a header"),
        ("a,x\nuser,item\na,y\n", "line 2: .* looks like a header"),
        ("Exported:,today\nuser_id,gadget\n1,2\n", "line 2: .* looks like a header"),
        ("Kunde,Artikel\nfay,115\nKunde,Artikel\nbob,110\n", "line 1: cannot tell"),
        ("a,x\n# more, later\na,y\n", "line 2: a comment"),
        ("user_id,track_id,artist_id\n1,2,3\n", "--item_column"),
        ("user_id,restaurant_id,location\n1,2,Rome\n", "'restaurant_id'.*--item_column"),
        ("user_id,restaurant_id,location_id\n1,2,3\n", "'restaurant_id'.*--item_column"),
        ("user_id,location_id,restaurant_id\n1,2,3\n", "'restaurant_id'.*--item_column"),
        ("user_id,podcast_id,artist_id\n1,2,3\n", "'podcast_id'.*--item_column"),
        ("0,1\n0,pen\n0,ink\n1,pen\n", "line 1: cannot tell.*--header"),
        ("user_id,event_type,pageId\n1,buy,2\n", "'pageId'.*--item_column"),
        ('user_id,items\n1,"[2, 3]"\n1,[4]\n', "lists of items"),
        ('user_id,item_id\n1,"i2, i3"\n2,i4\n', "lists of items"),
        ("Lee, A;x\nLee, B;y\n", "--separator=semicolon or --separator=comma"),
        ("a\nb\n", "expected two columns"),
        ("user,item\n", "holds no pairs"),
        ("", "holds no pairs"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(UserError, match=f"clicks.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("", "{n},{user},{item}", "no user a second item"),
        ("user_id,m1,m2\n", "{n},{user},{item}", "may be 'm1' or 'm2'"),
        ("user_id,history\n", "{n},pen|ink{item}", "no user a second item"),
        ("user_id,event,page\n", "{user},view,{item}", "may be 'event' or 'page'"),
        ("", "shop,{user},{item}", "only the users"),
        ("", "{user}" + ",{item}" * 20, "21 columns"),
    ],
)
def test_rows_that_are_hardly_pairs_need_their_columns_named(read, header, row, message):
    text = header + "\n".join(row.format(n=n + 1, user=n % 5, item=n % 7) for n in range(30))
    with pytest.raises(UserError, match=f"{message}.*--item_column"):
        read(text)
    assert read(text, user_column="1", item_column="2", header=bool(header))


@pytest.mark.parametrize(("header", "row"), [("", "u{0},i{0}"), ("user,item,stars\n", "{0},7,5")])
def test_one_item_for_each_user_is_fine_where_the_columns_are_clear(read, header, row):
    assert len(read(header + "\n".join(map(row.format, range(30))))) == 30


def test_quoting_can_be_turned_off(read):
    text = 'user\titem\tname\na\tx\t"Weird Al" Yankovic\na\t"y\t"\nb\tx\t\n'
    with pytest.raises(UserError, match=r"line 2: a quote.*--quoting=false"):
        read(text)
    assert read(text, quoting=False) == {("a", "x"), ("a", '"y'), ("b", "x")}


def test_other_mistakes_are_named(read, tmp_path):
    with pytest.raises(UserError, match=r"scipy\.io\.loadmat"):
        read(b"MATLAB", "clicks.mat")
    with pytest.raises(UserError, match="--encoding=klingon is unknown"):
        read(CLEAN, encoding="klingon")
    with pytest.raises(UserError, match=r"--interactions: cannot open .*absent\.csv"):
        pairs_in(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "text", ["0 1 2\n1 2\n", "0 1\n1 2 3\n", "0 1 3\n1 2 3\n", "0\t1 2\n1\t2 3\n"]
)
def test_adjacency_lines_are_never_read_as_pairs(read, text):
    with pytest.raises(UserError, match="--input_format=adjacency"):
        read(text)
    assert {("0", "1"), ("1", "2")} < read(text, input_format="adjacency")


@pytest.mark.parametrize("text", [CLEAN, "1 10 5\n1 11 3\n"])
def test_a_table_is_never_read_as_adjacency_lines(read, text):
    with pytest.raises(UserError, match="eave out --input_format=adjacency"):
        read(text, input_format="adjacency")


@pytest.mark.parametrize(
    ("limit", "text", "unit", "layout"),
    [
        ("MAX_ROWS", "a,x\n" * 101, "lines", "auto"),
        ("MAX_ROWS", "a" + " x" * 101, "pairs", "adjacency"),
        ("MAX_BYTES", "a,x\n" * 26, "characters", "auto"),
        ("MAX_LINE_LENGTH", "a,x\nb," + "y" * 99 + "\n", "characters in a line", "auto"),
        ("MAX_COLUMNS", "a," * 100 + "x", "columns", "auto"),
    ],
)
def test_limits_hold_for_compressed_files(read, monkeypatch, limit, text, unit, layout):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(UserError, match=f"limit of 100 {unit}"):
        read(gzip.compress(text.encode()), "clicks.gz", input_format=layout)


ID = st.text("ab07é张 ,;|\"'.-", min_size=1, max_size=20).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(
    rows=st.lists(st.tuples(ID, ID), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t "),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, separator, line_end, quoting):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
        writer.writerows([("user", "item"), *rows])
    assert pairs_in(path, input_format="table") == set(rows)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from([*'a1,,;\t "#\n\n\r\ufeff\xa0', "user", "item"]), max_size=20))
def test_any_text_gives_whole_ids_or_a_user_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "anything.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        pairs = pairs_in(path)
    except UserError as error:
        assert "anything.csv" in str(error)
    else:
        assert all(each and each == each.strip() for pair in pairs for each in pair)
