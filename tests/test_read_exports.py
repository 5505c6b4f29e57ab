"""One dataset as public sets and common tools save it: read rightly, or refused with a cure."""

import csv
import datetime
import decimal
import json
import re
import shlex
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse
from support import ROOT

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import delimited
from gbsr_tf.data.read.own_data import read_own_data
from gbsr_tf.data.read.table import cell_text
from gbsr_tf.settings.inputs import InputOptions

ROWS = [(user, 100 + (3 * user + 5 * n) % 14) for user in range(1, 9) for n in range(4)]
LINKS = [(user, user % 8 + 1) for user in range(1, 9)] + [(1, 3), (2, 5), (4, 6)]
FRAME = pd.DataFrame(ROWS, columns=["user_id", "item_id"])

# Older releases of python-calamine lack the argument that this warning asks for.
pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")


def texts(pairs):
    return {(str(a), str(b)) for a, b in pairs}


def load(*sources, **options):
    return read_own_data(*sources, options=InputOptions(test_fraction=0, directed=True, **options))


def pairs_of(data, part="train"):
    others = data.user_ids if part == "social" else data.item_ids
    return {(data.user_ids[a], others[b]) for a, b in np.transpose(getattr(data, part).nonzero())}


def lines(row, top="", rows=ROWS):
    """`row` may name u, i, the row number n, a rating r, a word w and the times t and d."""
    return top + "".join(
        row.format(
            u=u,
            i=i,
            n=n,
            r=n % 5 + 1,
            w=("view", "like", "buy")[n % 3],
            t=16 * 10**8 + n,
            d=f"2020-12-{n % 28 + 1:02}T13:41:38Z",
        )
        + "\n"
        for n, (u, i) in enumerate(rows, 1)
    )


def follow_advice(read, chosen):
    """Adds the flags that each refusal prints. `chosen` has the answers that it leaves open."""
    options = {}
    for _ in range(3):
        try:
            return read(**options), options
        except UserError as error:
            first, *shown = str(error).splitlines()
            assert shown[0].split()[:2] == ["[1]", "[2]"]
            advice = first.partition("If every row is a link")[0]
            flags = [shlex.split(each)[0] for each in re.findall(r"'--[^']*'|--[\w=]+", advice)]
            options |= parse([each for each in flags if "=N" not in each], InputOptions, "")
            options |= {name: value for name, value in chosen.items() if f"--{name}=" in advice}
    pytest.fail("The advice leads nowhere.")


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        (lines("{u}\t{d}\t31.{n}\t-98.{n}\t{i}"), {"user_column": "1", "item_column": "5"}),
        (lines("{u},{t},{i}"), {"user_column": "1", "item_column": "3"}),
        (lines("{u},{t}000,{i}"), {"user_column": "1", "item_column": "3"}),
        *(
            (lines("{u}," + cell + ",{i}"), {"user_column": "1", "item_column": "3"})
            for cell in ["{t}000000", "202{r}011{r}", "{n}:30:00", "1.{r}.24", "{n}.99", "{r}"]
        ),
        (
            lines("{i}9,{u},{i}", "order_id,email,gadget\n"),
            {"user_column": "email", "item_column": "gadget"},
        ),
        (lines("{u} {i} 2024-01-31 {r}:30:00"), None),
        (lines("{u},{w},{i}"), {"user_column": "1", "item_column": "3"}),
        (lines("{u},visit{n},p{i},{i}"), {"user_column": "1", "item_column": "4"}),
        (lines("{u},{d},{i}", "user_id,event_time,url\n"), {"item_column": "url"}),
        (lines("{u},{w},{i}", "user_id,action,title\n"), {"item_column": "title"}),
        (lines("{n}\t{u}\t{i}"), {"user_column": "2", "item_column": "3"}),
        (lines("{u},{i}", "0,1\n"), {"header": True}),
        (lines("{u},{i},{r},{t}", "0,1,2,3\n"), {"header": True}),
        (lines(r'{u},{i},"The \"big\" one, part 2"', "user_id,item_id,title\n"), {}),
        (lines("{u}\t{i}\tband {i}\t{r}") + "1\t\tband 7\t30\n", {}),
        (lines("{u}::{i}::{r}::{t}"), None),
        (lines("{u},{i},The {i}th title"), None),
        (lines("{i} {u} {r}", "# item_id user_id rating\n"), None),
        (lines("{i},{u}", "# item_id,user_id\n# Made today\n"), None),
        (lines('{u},{i},"Arrived late.\nCheap, light, sturdy."', "user_id,item_id,text\n"), None),
    ],
    ids=lambda value: repr(value[:25]) if isinstance(value, str) else "",
)
def test_interactions_are_read_rightly_or_the_advice_leads_there(tmp_path, text, chosen):
    (path := tmp_path / "clicks.txt").write_text(text)
    data, options = follow_advice(lambda **options: load(path, **options), chosen or {})
    assert (pairs_of(data), bool(options)) == (texts(ROWS), chosen is not None)


@pytest.mark.parametrize(
    "text",
    [
        lines("{u},{i},t", "follower_id,followee_id,accepted\n", LINKS) + "1,7,f\n",
        lines("{u},{i},1", "user_id,friend_id,status_id\n", LINKS) + "1,7,2\n",
        lines("{u},{i},Y", "", LINKS) + "1,7,N\n",
        lines("{u},{i},0", "follower_id,followee_id,is_blocked\n", LINKS) + "1,7,1\n",
        lines("{u},{i},", "user,friend,deleted_at\n", LINKS) + "1,7,2020-01-01\n",
        lines("{u} {i} {{'weight': 1}}", "", LINKS) + "1 7 {'weight': -1}\n",
        "#make.py --seed 3\n# GMT Mon\n# \n1 2 3\n2 3 5\n3 4\n4 5 6\n5 6\n6 7\n7 8\n8 1\n",
    ],
    ids=lambda text: repr(text[:40]),
)
def test_links_that_may_be_none_stop_and_the_advice_leaves_them_out(tmp_path, text):
    (path := tmp_path / "follows.txt").write_text(text)
    data, options = follow_advice(lambda **options: load(FRAME, path, **options), {})
    assert (pairs_of(data, "social"), len(data.user_ids), len(options)) == (texts(LINKS), 8, 1)


def test_a_mere_majority_is_not_advised_as_the_mark_of_links():
    links = pd.DataFrame(LINKS, columns=["user", "friend"]).assign(accepted=list("ffffffffftt"))
    with pytest.raises(UserError, match="--social_where=accepted=VALUE"):
        load(FRAME, links)


def test_dates_are_no_followers():
    links = pd.DataFrame({"friend_id": [1, 2], "trust": 1, "since": ["2023-03-11", "2023-08-20"]})
    with pytest.raises(UserError, match=r"'since' holds times.*--follower_column"):
        load(FRAME, links)


def test_the_rating_is_not_guessed_among_several_numbers_nor_is_it_the_time(tmp_path):
    path, liked = tmp_path / "ratings.txt", [row for n, row in enumerate(ROWS, 1) if n % 5 > 2]
    for row in ("{u} {i} {t}", "{u}  {i}  2{n}  {r}  3  {t}"):
        path.write_text(lines(row))
        with pytest.raises(UserError, match="--rating_column=N"):
            load(path, min_rating=4)
    assert pairs_of(load(path, min_rating=4, rating_column="4")) == texts(liked)
    path.write_text(lines('"{u}";"{i}";"{r}"', '"User-ID";"ISBN";"Book-Rating"\n'))
    assert pairs_of(load(path, min_rating=4)) == texts(liked)


def test_a_backslash_before_a_quote_is_named_and_can_be_read(tmp_path):
    (path := tmp_path / "books.csv").write_text('"User-ID";"ISBN";"R"\n"3";"77\\"";"5"\n')
    with pytest.raises(UserError, match=r'line 2: .*\\".*--backslash_escapes\.\n'):
        load(path)
    assert pairs_of(load(path, backslash_escapes=True)) == {("3", '77"')}


@pytest.mark.parametrize("row", ["{u}\t{i}\t{r}\t{t}", "u{u}\ti{i}"])
def test_a_pair_that_pandas_took_for_names_is_not_lost(tmp_path, row):
    (path := tmp_path / "u.data").write_text(lines(row))
    with pytest.raises(UserError, match="header=None"):
        load(pd.read_csv(path, sep="\t"))


def test_where_keeps_rows_before_they_are_checked(tmp_path):
    path, test = tmp_path / "log.csv", tmp_path / "test.csv"
    path.write_text(lines("{u},{i},{w},{r}", "user,item,event,shop\n") + "1,,search,1\n")
    test.write_text("1,7\n2,7\n")
    kept = [row for n, row in enumerate(ROWS, 1) if n % 3 and n % 5 == 1]
    flags = parse(["--where=event=buy,Like,sell", "--where=4=2"], InputOptions, "")
    for where in (flags["where"], {"event": ["buy", "like", "sell"], "shop": 2}):
        data = load(path, None, None, test, where=where)
        assert (pairs_of(data), data.test.nnz) == (texts(kept), 2)
        assert "log.csv: no row has 'sell' in 'event'." in data.notes
    for where, message in [
        ("event=sell", r"'buy' \(11 rows\)"),
        ("kind=a", "no column"),
        ("buy", "COLUMN="),
    ]:
        with pytest.raises(UserError, match=message):
            load(path, where=where)


def test_blank_ids_are_counted():
    data = load([*ROWS, (1, None), (" ", 2), (None, None)], drop_blank_ids=True)
    assert pairs_of(data) == texts(ROWS)
    assert data.notes[1:] == (
        "interactions: 2 rows with a blank user id dropped.",
        "interactions: 1 row with a blank item id dropped.",
    )


def test_json_lines(tmp_path):
    text = lines('{{"overall": {r}, "reviewerID": "{u}", "asin": {i}, "tags": ["{w}"]}}\n')
    for name in ("reviews.json", "reviews.ndjson", "reviews.txt"):
        (tmp_path / name).write_text(text)
    assert pairs_of(load(tmp_path / "reviews.json")) == texts(ROWS)
    with pytest.raises(UserError, match="--input_format=jsonl"):
        load(tmp_path / "reviews.txt")
    assert pairs_of(load(tmp_path / "reviews.txt", input_format="jsonl")) == texts(ROWS)
    for last, message in [('{"reviewerID": 1}', "the item id is missing"), ("[1,", "expected one")]:
        (tmp_path / "reviews.ndjson").write_text(text + last)
        with pytest.raises(UserError, match=f"line 65: {message}"):
            load(tmp_path / "reviews.ndjson")


def test_nested_keys_are_columns_and_a_late_key_of_links_is_seen(tmp_path):
    events, links = tmp_path / "events.jsonl", tmp_path / "links.jsonl"
    events.write_text(lines('{{"user": {{"id": {u}}}, "event": "{w}", "of": {{"sku": {i}}}}}'))
    data, _ = follow_advice(lambda **options: load(events, **options), {"item_column": "of.sku"})
    assert pairs_of(data) == texts(ROWS)
    last = '{"user": 1, "friend": 7, "blocked": true}'
    links.write_text(lines('{{"user": {u}, "friend": {i}}}', "", LINKS * 20) + last)
    data, _ = follow_advice(lambda **options: load(FRAME, links, **options), {})
    assert pairs_of(data, "social") == texts(LINKS)


def test_a_folder_is_the_parts_of_one_table(tmp_path):
    for name in ("_SUCCESS", ".part-0.csv.crc", "part-2.csv"):
        (tmp_path / name).touch()
    FRAME[:9].to_csv(tmp_path / "part-0.csv", index=False)
    FRAME[9:].to_csv(tmp_path / "part-1.csv", index=False)
    assert pairs_of(load(tmp_path)) == texts(ROWS)
    for name, text, message in [
        ("part-2.csv", "user_id,item_id\n1,2\n3,\n", r"part-2\.csv, line 3: the item id"),
        ("part-2.csv", "item_id,user_id\n1,2\n", r"not those of part-0\.csv"),
        ("test.csv", "user_id,item_id\n1,2\n", "not parts of one table"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(UserError, match=message):
            load(tmp_path)


def test_matrix_market_files_name_their_loader(tmp_path):
    io.mmwrite(tmp_path / "ratings.mtx", sparse.coo_array((np.ones(32), np.transpose(ROWS))))
    with pytest.raises(UserError, match=r"scipy\.io\.mmread"):
        load(tmp_path / "ratings.mtx")
    assert pairs_of(load(io.mmread(tmp_path / "ratings.mtx", spmatrix=True))) == texts(ROWS)


def test_a_sparse_matrix_has_weights_and_its_zeros_are_no_pairs():
    data = load(sparse.csr_array(([3, 0, 2], ([0, 0, 2], [1, 2, 1]))))
    assert (pairs_of(data), data.events.weights.tolist()) == (texts([(0, 1), (2, 1)]), [3, 2])


def test_networkx_graphs():
    nx = pytest.importorskip("networkx")
    graph = nx.DiGraph(LINKS)
    for source in (graph, graph.edges, graph.edges(data=True), nx.MultiDiGraph(graph).edges):
        assert pairs_of(load(FRAME, source), "social") == texts(LINKS)
    graph.add_edge(1, 7, weight=-1)
    assert pairs_of(load(FRAME, graph.edges), "social") == texts(LINKS)
    assert load(FRAME, nx.Graph(LINKS)).social.nnz == 22
    with pytest.raises(UserError, match="undirected"):
        load(nx.Graph(ROWS))


@pytest.mark.parametrize(
    ("package", "maker"), [("polars", "DataFrame"), ("polars", "LazyFrame"), ("pyarrow", "table")]
)
def test_other_frames_keep_large_integers_beside_a_null(package, maker):
    day = datetime.datetime(1970, 1, 2, tzinfo=datetime.UTC)
    columns = {"item": [2**62 + 1, None], "user": ["007", "b"], "ts": [day] * 2, "tags": [[1], []]}
    frame = getattr(pytest.importorskip(package), maker)(columns)
    with pytest.raises(UserError, match="row 1: the item id is missing"):
        load(frame)
    data = load(frame, drop_blank_ids=True)
    assert (pairs_of(data), data.events.times.tolist()) == (texts([("007", 2**62 + 1)]), [86400])


def test_parquet_ids_stay_what_they_are(tmp_path):
    arrow, parquet = map(pytest.importorskip, ["pyarrow", "pyarrow.parquet"])

    def users(column):
        parquet.write_table(
            arrow.table({"user": column, "item": [1] * len(column)}), tmp_path / "a.pq"
        )
        return load(tmp_path / "a.pq").user_ids

    binary = [b"\0\xff", b"\t\xff", b"\xff", b"\xff\0", b"\xff ", b"ff"]
    assert users(binary) == sorted(each.hex() for each in binary)
    assert cell_text(binary[0]) == "00ff"
    assert users([b"a", b"a "]) == ["61", "6120"]
    assert users(arrow.array([uuid.UUID(int=9).bytes], arrow.binary(16))) == [f"{9:032}"]
    decimals = arrow.array(map(decimal.Decimal, [0, 10**20]), arrow.decimal128(38, 10))
    assert users(decimals) == ["0", str(10**20)]
    with pytest.raises(UserError, match="row 1: the user id is missing"):
        users([2**62 + 1, None])


def test_parquet_folders_and_files_without_a_suffix(tmp_path):
    pytest.importorskip("pyarrow")
    padded = FRAME.assign(user_id=FRAME.user_id.map("{:03}".format))
    padded.to_parquet(tmp_path / "table", partition_cols=["user_id"])
    assert pairs_of(load(tmp_path / "table")) == texts(padded.to_numpy())
    (tmp_path / "table" / "_delta_log").mkdir()
    with pytest.raises(UserError, match="Delta"):
        load(tmp_path / "table")
    FRAME.to_parquet(tmp_path / "export")
    with pytest.raises(UserError, match="--input_format=parquet"):
        load(tmp_path / "export")
    assert pairs_of(load(tmp_path / "export", input_format="parquet")) == texts(ROWS)


def test_workbooks(tmp_path):
    openpyxl, _ = map(pytest.importorskip, ["openpyxl", "python_calamine"])
    book, path = openpyxl.Workbook(), tmp_path / "shop.xlsx"
    day = datetime.datetime(1970, 1, 2)
    for row in [
        ["Clicks"],
        [],
        ["Date", "Item", "User"],
        [day, 7, "007"],
        [],
        [day.date(), "x", 8],
    ]:
        book.active.append([None, *row])
    book.save(path)
    data = load(path)
    assert (pairs_of(data), data.events.times.tolist()) == ({("007", "7"), ("8", "x")}, [86400] * 2)
    book.create_sheet("Follows").append([8, 9])
    book.save(path)
    with pytest.raises(UserError, match=r"'Follows'.*--sheet"):
        load(path)
    assert pairs_of(load(path, path, sheet="Sheet", social_sheet="Follows"), "social") == {
        ("8", "9")
    }
    book.active.append([None, day, 10**15 + 10, "b"])
    book.save(path)
    with pytest.raises(UserError, match=r"row 7: .*lost digits"):
        load(path, sheet="Sheet")


def test_text_needs_no_extra_and_the_settings_no_numpy(tmp_path):
    (tmp_path / "clicks.csv").write_text(lines("{u},{i},{d}"))
    code = (
        "import sys; sys.modules.update(pyarrow=None, python_calamine=None, polars=None)\n"
        "from gbsr_tf.settings.inputs import InputOptions; assert 'numpy' not in sys.modules\n"
        "from gbsr_tf.data.read.own_data import read_own_data\n"
        "assert len(read_own_data(sys.argv[1], options=InputOptions()).events.times) == 32"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "clicks.csv"], check=True, cwd=ROOT)


def write_text(separator, quoting=csv.QUOTE_MINIMAL):
    def write(frame, path):
        frame.to_csv(path / "t.csv", sep=separator, quoting=quoting, index=False)
        return path / "t.csv"

    return write


def write_parts(frame, path):
    for n, part in enumerate([frame[::2], frame[1::2]]):
        part.to_csv(path / f"part-{n}.csv.gz", index=False)
    return path


def write_colons(frame, path):
    def field(text):
        return text if text.isalnum() else '"{}"'.format(text.replace('"', '""'))

    rows = [frame.columns, *frame.to_numpy()]
    (path / "t.dat").write_text("\n".join("::".join(map(field, row)) for row in rows), "utf-8")
    return path / "t.dat"


def write_json(frame, path):
    (path / "t.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    return path / "t.jsonl"


def write_parquet(frame, path):
    pytest.importorskip("pyarrow")
    frame.to_parquet(path / "t.parquet")
    return path / "t.parquet"


def write_workbook(frame, path):
    list(map(pytest.importorskip, ["openpyxl", "python_calamine"]))
    frame.to_excel(path / "t.xlsx", index=False)
    return path / "t.xlsx"


FORMS = {
    **{repr(each): write_text(each) for each in ",;\t| "},
    "quoted": write_text(",", csv.QUOTE_ALL),
    "colons": write_colons,
    "parts": write_parts,
    "json": write_json,
    "parquet": write_parquet,
    "workbook": write_workbook,
    "frame": lambda frame, path: frame,
    "list": lambda frame, path: frame.to_numpy().tolist(),
    "polars": lambda frame, path: pytest.importorskip("polars").DataFrame(frame.to_dict("list")),
}
PIECES = [*"ab07é张à ,;|\"'.-#\\\t", "::", "NA", "1e3", "k" * 40]
ID = (
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4)
    .map("".join)
    .map(str.strip)
    .filter(bool)
)


@pytest.mark.parametrize("form", FORMS)
@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    rows=st.lists(st.tuples(ID, ID), min_size=1, max_size=6), block=st.sampled_from([1, 30, 999])
)
def test_any_table_of_ids_comes_back_the_same_or_is_refused(tmp_path_factory, form, rows, block):
    frame = pd.DataFrame(rows, columns=["user", "item"])
    source = FORMS[form](frame, tmp_path_factory.mktemp("table"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK", block)
        try:
            assert pairs_of(load(source)) == set(rows)
        except UserError:
            assert not all(each.isalnum() for row in rows for each in row)
