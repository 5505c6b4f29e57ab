import io
import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from support import contents, csv_rows, interrupt_at_step, named_pairs, own_files, run_process
from tensorboard.plugins.projector import ProjectorConfig

from gbsr_tf import Run
from gbsr_tf.common.atomic import locked
from gbsr_tf.common.row_writer import FORMATS, as_cells, write_columns, write_table
from gbsr_tf.data.demo import make_demo
from gbsr_tf.serving import export as folder
from gbsr_tf.serving import saved_model

SERVE = """
import json, sys, tensorflow as tf
serve = tf.saved_model.load("out/model/1").signatures["serving_default"]
answer = serve(users=tf.constant(sys.argv[1:]))
assert "gbsr_tf" not in sys.modules
print(json.dumps([answer["items"].numpy().astype(str).tolist(), answer["scores"].numpy().tolist()]))
"""


def read_vectors(kind):
    rows = csv_rows(Path(f"out/{kind}_vectors.csv").read_text())
    return {row.pop(kind): np.array([*row.values()], float) for row in rows}


def test_every_export_agrees_with_recommend(demo_run, gbsr):
    run, demo, users = f"--run_dir={demo_run.path}", make_demo(), ["u7", "u0", "u599"]
    gbsr("export", run, "--out=out", "--k=5")
    expected = csv_rows(gbsr("recommend", run, f"--users={','.join(users)}", "--k=5").out)
    expected_scores = pytest.approx([float(row["score"]) for row in expected], rel=1e-5)

    done = subprocess.run([sys.executable, "-I", "-c", SERVE, *users], capture_output=True)
    items, scores = json.loads(done.stdout)
    assert np.ravel(items).tolist() == [row["item"] for row in expected]
    assert np.ravel(scores) == expected_scores

    vectors = {kind: read_vectors(kind) for kind in ("user", "item")}
    dots = [vectors["user"][row["user"]] @ vectors["item"][row["item"]] for row in expected]
    assert dots == expected_scores

    projector = Path("out/projector")
    config = text_format.Parse(
        (projector / "projector_config.pbtxt").read_text(), ProjectorConfig()
    )
    for shown, side in zip(config.embeddings, vectors.values(), strict=True):
        assert (projector / shown.metadata_path).read_text().splitlines() == list(side)
        np.testing.assert_allclose(
            np.loadtxt(projector / shown.tensor_path), [*side.values()], 5e-3
        )

    links = csv_rows(Path("out/social.csv").read_text())
    assert list(links[0]) == ["user", "friend", "confidence", "weight"]
    pairs = [(link["user"], link["friend"]) for link in links]
    assert pairs == named_pairs(demo.social, demo.user_ids, demo.user_ids)
    confidence, weight = np.array([[link["confidence"], link["weight"]] for link in links], float).T
    assert 0 <= confidence.min() < confidence.max() <= 1
    np.testing.assert_allclose(weight, confidence + 0.5, atol=1e-6)


@pytest.fixture
def _tiny_run(gbsr):
    gbsr(*own_files("=a,x =a,y 张,x 张,y 张,z", "=a,张"), "--denoiser=none", "--epochs=1")


@pytest.mark.usefixtures("_tiny_run")
def test_short_lists_unknown_users_and_awkward_ids(gbsr):
    gbsr("export", "--out=out")
    model = tf.saved_model.load("out/model/1")
    answer = model.recommend(tf.constant(["=a", "张"]))
    assert answer["counts"].numpy().tolist() == [1, 0]
    assert answer["items"].numpy().tolist() == [[b"z", b"", b""], [b""] * 3]
    assert np.isfinite(answer["scores"]).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="nobody"):
        model.signatures["serving_default"](users=tf.constant(["nobody"]))
    assert Path("out/social.csv").read_text("utf-8").split()[1:] == ["'=a,张,1,1", "张,'=a,1,1"]
    gbsr("export", "--out=out", "--output_format=jsonl")
    first = json.loads(Path("out/social.jsonl").read_text().splitlines()[0])
    assert first == {"user": "=a", "friend": "张", "confidence": 1, "weight": 1}


def test_a_nightly_export_adds_a_version_and_touches_only_its_own_files(gbsr, monkeypatch):
    def full_disk(file, columns, rows, output_format):
        file.write("half a row")
        raise OSError("No space left on device")

    gbsr("--backbone=popularity")
    gbsr("export", "--out=out")
    Path("out/model/1").rename("out/model/9")
    for name in ("notes.txt", "model/models.config", "projector/mine.tsv"):
        Path("out", name).write_text("mine")
    before = contents("out")
    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_table", full_disk)
        gbsr("export", "--out=out", status=1)
    assert contents("out") == before
    gbsr("export", "--out=out")
    assert before.items() <= contents("out").items()
    assert {path.name for path in Path("out/model").iterdir()} == {"9", "10", "models.config"}


@pytest.mark.parametrize("name", ["social.csv", "model/1/saved_model.pb"])
def test_a_file_that_no_export_wrote_is_never_replaced(demo_run, gbsr, name):
    mine = Path("out", name)
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    message = gbsr("export", f"--run_dir={demo_run.path}", "--out=out", status=2).err
    assert "not written by gbsr" in message
    assert {path: data for path, data in contents("out").items() if data} == {str(mine): b"mine"}


@pytest.fixture
def two_runs(gbsr, monkeypatch):
    """No file of their exports is the same. A stand-in for the SavedModel keeps exports quick."""

    def save_model(serving, path, k, exact):
        path.mkdir()
        (path / "users").write_text(str(serving.user_ids))

    monkeypatch.setattr(saved_model, "save_model", save_model)
    gbsr(*own_files("a,x a,y b,x", "a,b"), "--backbone=popularity", "--run_dir=old")
    gbsr(*own_files("c,v c,w d,v e,v", "c,d"), "--backbone=popularity", "--run_dir=new")
    return Run("old"), Run("new")


def test_an_export_that_is_interrupted_at_any_step_leaves_no_mix(two_runs):
    def visible():
        return {p: data for p, data in contents("out").items() if not Path(p).name.startswith(".")}

    old, new = two_runs
    new.export("out")
    Path("out/model/1").rename("out/model/2")
    of_new = visible()
    for step in itertools.count():
        shutil.rmtree("out")
        old.export("out")
        of_old = visible()
        with pytest.MonkeyPatch.context() as patch:
            interrupt_at_step(step, patch)
            try:
                new.export("out")
                break
            except KeyboardInterrupt:
                pass
        left = visible()
        if "out/model/2/users" in left:
            del left["out/model/1/users"]
        whole = of_new if "out/model/2/users" in left else of_old
        assert left.items() <= whole.items()
        assert (left == whole) == ("out/gbsr-export.json" in left)
        new.export("out")
        assert Path("out/user_vectors.csv").read_bytes() == of_new["out/user_vectors.csv"]
    assert step > 15
    assert of_new.items() <= visible().items()
    assert of_old["out/gbsr-export.json"] != of_new["out/gbsr-export.json"]


def test_a_second_writer_is_refused_and_no_format_stays_behind(two_runs, gbsr):
    two_runs[0].export("out", output_format="jsonl")
    before = contents("out")
    with locked(Path("out")):
        assert "Another process" in gbsr("export", "--run_dir=new", "--out=out", status=2).err
    assert contents("out") == before
    gbsr("export", "--run_dir=new", "--out=out")
    lines = Path("out/user_vectors.jsonl").read_text().splitlines()
    assert [json.loads(line)["user"] for line in lines] == list(read_vectors("user")) == [*"cde"]


def test_planted_links_are_marked_in_every_output(gbsr):
    gbsr("--fake_links=0.5", "--epochs=1", "--run_dir=r")
    demo = make_demo()
    real = set(named_pairs(demo.social, demo.user_ids, demo.user_ids))
    assert "invented links" in gbsr("export", "--run_dir=r", "--out=out").err
    assert "invented links" in gbsr("recommend", "--run_dir=r", "--users=u1").err
    for rows in (
        csv_rows(Path("out/social.csv").read_text()),
        Run("r").link_weights().astype(str).to_dict("records"),
    ):
        assert len(rows) == 1.5 * len(real)
        for row in rows:
            assert row["planted"] == str((row["user"], row["friend"]) not in real)

    gbsr("report", "--run_dir=r", "--user=u1")
    cells = re.findall(
        r"<t[dh][^>]*>([^<]*)</t[dh]>", Path("report/report.html").read_text("utf-8")
    )
    table = np.reshape(cells[cells.index("planted") + 1 :][:75], (15, 5))
    assert [row[4] for row in table] == [str((row[0], row[1]) not in real) for row in table]
    marked = re.findall(r">(u\d+)\*<", Path("report/ego_network.svg").read_text("utf-8"))
    planted = [row["friend"] for row in rows if (row["user"], row["planted"]) == ("u1", "True")]
    assert sorted(marked) == sorted(planted) != []


def test_parts_narrow_an_export_and_leave_nothing_of_another_run(two_runs, gbsr):
    def names():
        return {path.name for path in Path("out").iterdir() if not path.name.startswith(".")}

    Path("out/model").mkdir(parents=True)  # The user's own, and not in the way.
    asked = "export", "--run_dir=old", "--out=out", "--parts=links"
    done = run_process(*asked, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "scipy.sparse" in done.stderr
    assert "tensorflow" not in done.stderr
    assert names() == {"social.csv", "gbsr-export.json", "model"}
    Path("out/social.csv").write_text("the old run's")
    two_runs[1].export("out", parts="votes")
    assert names() == {"social.csv", "ballots.csv", "votes.csv", "gbsr-export.json", "model"}
    assert Path("out/social.csv").read_text().startswith("user,friend")
    assert "--parts must be one of" in gbsr(*asked, "--parts=all", status=2).err


@pytest.mark.parametrize("output_format", FORMATS)
@given(
    rows=st.lists(
        st.tuples(st.text('=a,"\n%张 ', min_size=1), st.integers(-9999, 9999)), max_size=4
    )
)
def test_the_quick_writer_writes_what_the_plain_one_does(output_format, rows):
    rows, plain, quick = [(text, n / 10) for text, n in rows], io.StringIO(), io.StringIO()
    write_table(plain, ["id", "x"], rows, output_format)
    ids, numbers = [row[0] for row in rows], np.array([row[1] for row in rows], np.float32)
    write_columns(quick, {"id": as_cells(ids, output_format), "x": numbers}, output_format)
    assert quick.getvalue() == plain.getvalue().replace(".0}", "}")
