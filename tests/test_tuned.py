"""The recipe and the `evidence` denoiser, in whole runs."""

from pathlib import Path

import dense
import numpy as np
import pytest
from support import csv_rows, metrics_of, numbers_of

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.demo import make_demo
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve


def test_tuned_is_the_default_only_for_own_files():
    own = resolve(interactions="c.csv", social="f.csv")
    assert (own.preset, own.loss, own.denoiser) == ("tuned", "softmax", "evidence")
    assert (
        resolve(interactions="c.csv", social="f.csv", preset="paper").identity()
        == Config().identity()
    )
    assert resolve(dataset="yelp").identity() == Config().identity()


def test_link_weights_enter_before_normalising(kernels):
    social, pairs = np.array([[0, 0.25], [0.5, 0]], "f4"), pair_matrix([0, 1, 1], [0, 0, 1], (2, 2))
    model = GBSR(
        Graph(pairs, Matrix(social)),
        denoiser="evidence",
        readout="neighbours",
        dim=3,
        kernels=kernels,
    )
    vectors = model.final_vectors()
    expected = dense.propagate(model.config, model.get_weights()[0], pairs.toarray(), social, 1)
    np.testing.assert_allclose(np.vstack([vectors.users, vectors.items]), expected, atol=1e-7)


def test_a_tuned_run_finds_planted_links_exports_them_and_resumes_exactly(gbsr):
    arguments = "--preset=tuned", "--fake_links=0.5"
    out = gbsr(*arguments, "--epochs=20", "--run_dir=whole").out
    metrics, demo = metrics_of("whole"), make_demo()
    assert metrics["test"]["recall@20"] > 3 * metrics["popularity"]["recall@20"]

    saved = Serving.load(Path("whole/serving"))
    is_real = demo.social[saved.links[0], saved.links[1]] > 0
    assert (is_real.sum(), (~is_real).sum()) == (demo.social.nnz, demo.social.nnz // 2)
    margins = saved.confidence[is_real][:, None] - saved.confidence[~is_real]
    assert metrics["links"]["auc"] == pytest.approx(np.mean((margins > 0) + (margins == 0) / 2))
    assert metrics["links"]["auc"] > 0.8
    assert f"{metrics['links']['auc']:.3f}" in out
    assert np.array_equal(saved.weights, saved.confidence)

    rows = csv_rows(gbsr("recommend", "--run_dir=whole", "--friends=u5,u17,u29").out)
    assert sum(int(row["item"][1:]) % 12 == 5 for row in rows) >= 8

    for epochs in (7, 20):
        gbsr(*arguments, f"--epochs={epochs}", "--run_dir=resumed")
    assert numbers_of("resumed") == numbers_of("whole")


def test_the_recipe_combines_with_the_gate_and_hsic(gbsr, kernels):
    arguments = "--denoiser=gbsr", "--epochs=4", f"--kernels={kernels}", "--run_dir=r"
    assert "--loss=softmax" in gbsr("--preset=tuned", *arguments).err
    first, *_, last = metrics_of("r")["history"]
    assert last["hsic"] > 0
    assert last["ranking"] < first["ranking"]
