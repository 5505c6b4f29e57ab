import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from support import csv_rows, named_pairs, own_files
from tensorboard.plugins.projector import ProjectorConfig

from gbsr_tf.data.demo import make_demo
from gbsr_tf.serving import export as folder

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
            np.loadtxt(projector / shown.tensor_path), [*side.values()], 1e-5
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


def contents(root="out"):
    return {str(path): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def test_a_nightly_export_adds_a_version_and_touches_only_its_own_files(gbsr, monkeypatch):
    def full_disk(file, columns, rows, output_format):
        file.write("half a row")
        raise OSError("No space left on device")

    gbsr("--backbone=popularity")
    gbsr("export", "--out=out")
    Path("out/model/1").rename("out/model/9")
    for name in ("notes.txt", "model/models.config", "projector/mine.tsv"):
        Path("out", name).write_text("mine")
    before = contents()
    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_table", full_disk)
        gbsr("export", "--out=out", status=1)
    assert contents() == before
    gbsr("export", "--out=out")
    assert before.items() <= contents().items()
    assert {path.name for path in Path("out/model").iterdir()} == {"9", "10", "models.config"}


@pytest.mark.parametrize("name", ["social.csv", "model/1/saved_model.pb"])
def test_a_file_that_no_export_wrote_is_never_replaced(demo_run, gbsr, name):
    mine = Path("out", name)
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    message = gbsr("export", f"--run_dir={demo_run.path}", "--out=out", status=2).err
    assert "not written by gbsr" in message
    assert {path: data for path, data in contents().items() if data} == {str(mine): b"mine"}
