"""Frames, arrays, lists and Parquet give what the same pairs give in a text file."""

import sys

import numpy as np
import pandas as pd
import pytest

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import limits
from gbsr_tf.data.read.own_data import load_own_data
from gbsr_tf.data.read.table import NO_ID, cell_text
from gbsr_tf.settings.inputs import InputOptions

ROWS = [(1, 10), (1, 4000000000), (2, 10)]
FRAME = pd.DataFrame(ROWS, columns=["userId", "movieId"])


def load(source, **options):
    return load_own_data(source, options=InputOptions(**options))


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        np.array(ROWS),
        np.array(ROWS, float),
        np.array(ROWS, "S10"),
        FRAME[["movieId", "userId"]],
        FRAME.astype("category"),
        FRAME.astype("Int64"),
        FRAME.set_index("userId"),
        FRAME.to_dict("records"),
        [("1", 10), (1, " 4000000000"), (2.0, "10")],
    ],
)
def test_tables_in_memory_equal_the_file(tmp_path, source):
    (tmp_path / "clicks.csv").write_text("1,10\n1,4000000000\n2,10\n")
    data = load(source)
    assert (data.name, data.user_ids, data.item_ids) == ("data", ["1", "2"], ["10", "4000000000"])
    assert data.digest() == load(tmp_path / "clicks.csv").digest()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([("a", "x"), ("b", None)], "row 1: the item id is missing"),
        (np.array([[1, 2], [np.nan, 3]]), "row 1: the user id is missing"),
        (np.array([[1, 2], [2.0**53, 3]]), "row 1: .* lost digits"),
        ([("a", ["x", "y"])], "row 0: .* cannot be"),
        ([("a", "x"), ("b", "x", "y")], "Row 1"),
        ([("user", "item"), ("a", "x")], "row 0: .* looks like a header"),
        (np.arange(20).reshape(2, 10), "transpose"),
        ((np.arange(2000), np.arange(2000)), "transpose"),
        (pd.crosstab(FRAME.userId, FRAME.movieId), "a column for each 'movieId'"),
        (np.eye(30, 6, dtype=int), "only the users"),
        (np.arange(150).reshape(10, 15) % 6, "15 columns"),
        ({"a": ["x"]}, "not <class 'dict'>"),
        ([], "holds no pairs"),
    ],
)
def test_bad_tables_are_refused(source, message):
    with pytest.raises(UserError, match=f"interactions.*{message}"):
        load(source)


def test_ignored_columns_of_frames_are_inspected():
    links = pd.DataFrame({"user": 1, "friend": [2, 3], "since": "May", "ok": [True, False]})
    with pytest.raises(UserError, match=r"social: 'ok' holds.*--social_where=ok=VALUE"):
        load_own_data(FRAME, links, options=InputOptions())
    assert "zero or less" in load(FRAME.assign(label=[1, 0, 1])).notes[-1]


def test_parquet_equals_the_frame_and_has_limits(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    path = tmp_path / "clicks.parquet"
    rated = FRAME.assign(rating=[5, 1.5, 4], userId=["a", "a", "b"])
    rated.to_parquet(path)
    assert load(path, min_rating=3).disliked.toarray().tolist() == [[0, 1], [0, 0]]
    assert load(path).digest() == load(rated).digest()
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(UserError, match="limit of 2 rows"):
        load(path)
    path.write_text("user,item\n")
    with pytest.raises(UserError, match="as Parquet"):
        load(path)


def test_parquet_without_pyarrow_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "clicks.parquet").touch()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UserError, match="pip install pyarrow"):
        load(tmp_path / "clicks.parquet")


def test_one_value_gives_the_id_that_a_table_would():
    assert set(map(cell_text, [7, 7.0, "7", " 7", b"7", np.int8(7), np.float32(7)])) == {"7"}
    assert set(map(cell_text, [None, np.nan, pd.NA])) == {""}
    assert all(cell_text(value).startswith(NO_ID) for value in (2.0**53, [7]))
