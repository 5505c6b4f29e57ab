"""The model as a researcher meets it: through Keras's own calls."""

import dataclasses
import re
import subprocess
import sys
import types

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from support import ROOT, user_environment

import gbsr_tf
from gbsr_tf import GBSR, UserError
from gbsr_tf.baselines.esrf import ESRF
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.model.backbones.lightgcn import LightGCN
from gbsr_tf.settings import catalog
from gbsr_tf.training.fitting import moved

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

_rng = np.random.default_rng(0)
TINY = Dataset(
    name="tiny",
    user_ids=list("abcdef"),
    item_ids=list("stuvwxyz"),
    train=pair_matrix(*_rng.integers([6, 7], size=(20, 2)).T, (6, 8)),
    test=pair_matrix([0], [7], (6, 8)),
    social=pair_matrix([0, 1, 2, 3], [1, 0, 4, 5], (6, 6)),
)
TRIPLES = TINY.triples(seed=0)


def compiled(kind=GBSR, optimizer=None, eagerly=True, **settings):
    model = kind(TINY, dim=4, **settings)
    model.compile(optimizer, run_eagerly=eagerly)
    return model


def same_weights(one, other):
    return all(map(np.array_equal, one.get_weights(), other.get_weights(), strict=True))


def test_the_page_runs_and_its_variation_learns(monkeypatch):
    page = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", page)
    for code in re.findall(
        "```python\n(.*?)```", (ROOT / "docs/keras.md").read_text("utf-8"), re.S
    ):
        exec(code, vars(page))
    assert {"cosine", "val_ndcg@20"} <= page.history.history.keys()
    assert "hsic" not in page.history.history
    untrained = page.CosineBottleneck(page.tuning).ranking_metrics(page.data)
    assert page.result["recall@20"] > untrained["recall@20"]
    page.variation.save("v.keras")
    assert keras.saving.load_model("v.keras").ranking_metrics(page.data) == page.result

    monkeypatch.setitem(catalog.BACKBONES, "sociallgn", catalog.BackboneEntry("page:Friends"))
    monkeypatch.setitem(catalog.LOSSES, "softmax", catalog.LossEntry("page:hinge"))
    model = compiled(backbone="sociallgn", loss="softmax", init_std=0.7)
    margins = model.predict(TRIPLES[:, :2], verbose=0) - model.predict(TRIPLES[:, ::2], verbose=0)
    terms = model.evaluate(TRIPLES, return_dict=True, verbose=0)
    assert terms["ranking"] == pytest.approx(np.maximum(1 - margins, 0).mean(), rel=1e-5)


def test_fit_gives_the_numbers_of_a_run_and_a_runs_callbacks_can_stop_it():
    settings = {"dim": 8, "learning_rate": 0.02, "batch_size": 2048, "beta": 1.0, "sigma2": 0.25}
    stop = keras.callbacks.EarlyStopping("val_ndcg@20", mode="max", min_delta=1, patience=1)
    run = gbsr_tf.train(dataset="demo", callbacks=[stop], verbose=False, **settings)
    records = run.metrics["history"]
    assert (len(records), run.metrics["stopped"], run.metrics["device"]) == (2, "callback", "CPU")

    data = gbsr_tf.load(dataset="demo")
    tuning = gbsr_tf.hold_out(data)
    model = GBSR(tuning, **settings)
    model.compile()
    for record in records:  # A second `fit` draws the second epoch's negatives.
        logs = model.fit(tuning, validation_data=tuning, verbose=0).history
        assert {name: value for name, (value,) in logs.items()}.items() <= record.items()
        if record["epoch"] == run.metrics["best_epoch"]:
            assert model.ranking_metrics(data) == run.metrics["test"]
    with pytest.raises(UserError, match="hold_out"):
        GBSR(data).ranking_metrics(tuning)


def test_split_by_time_later_ids_and_links_join_as_they_do_in_a_run():
    rng = np.random.default_rng(0)

    def log(rows, column, kinds):
        times = np.linspace(0, 1, rows)
        users, others = (rng.integers(5 + n * times) for n in (80, kinds))  # New ids keep coming.
        return pd.DataFrame({"user": users, column: others, "timestamp": times})

    sources, settings = (log(2500, "item", 200), log(400, "friend", 80)), {"dim": 4, "seed": 1}
    run = gbsr_tf.train(*sources, preset="paper", epochs=1, verbose=False, **settings)
    data = gbsr_tf.load(*sources)
    tuning = gbsr_tf.hold_out(data)
    model = GBSR(tuning, **settings)
    assert model.users < len(data.user_ids) - data.test_only_users
    model.compile()
    model.fit(tuning, verbose=0)
    assert model.ranking_metrics(tuning) == run.metrics["validation"]
    assert model.ranking_metrics(data) == run.metrics["test"]
    with pytest.raises(UserError, match="built on"):
        model.fit(data)


def test_only_a_benchmark_gets_its_settings_whatever_a_file_is_named(tmp_path):
    path = tmp_path / "douban_book.csv"
    path.write_text("user,item\na,x\na,y\nb,x\nb,z\n")
    assert GBSR(gbsr_tf.load(path)).config.beta == 2
    benchmark = dataclasses.replace(gbsr_tf.load(dataset="demo"), benchmark="douban_book")
    assert GBSR(gbsr_tf.hold_out(benchmark)).config.beta == 40


def test_arrays_and_tf_data_train_alike_in_a_graph_and_eagerly(caplog):
    traced, eager = (compiled(optimizer="adam", eagerly=each) for each in (False, True))
    callbacks = [keras.callbacks.TensorBoard("logs"), keras.callbacks.ModelCheckpoint("m.keras")]
    options = {"epochs": 2, "shuffle": False, "verbose": 0}
    logs = traced.fit(
        TRIPLES, batch_size=8, validation_data=TINY.triples(1), callbacks=callbacks, **options
    ).history
    assert "reuses this array's negatives" in caplog.text
    stream = tf.data.Dataset.from_tensor_slices(TRIPLES.astype(np.int64)).batch(8)
    assert eager.fit(stream, **options).history["loss"] == pytest.approx(logs["loss"], rel=1e-4)
    loss, *terms = traced.evaluate(TINY.triples(1), batch_size=8, verbose=0)
    assert loss == logs["val_loss"][-1] == pytest.approx(sum(terms))
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        traced.fit(tf.data.Dataset.from_tensors(np.int32([[6, 0, 1]])), **options)
    assert same_weights(traced, keras.saving.load_model("m.keras"))


@pytest.mark.parametrize("loss", ["bpr", "softmax"])
def test_predict_is_the_final_vectors_product_or_cosine(loss):
    model = GBSR(TINY, loss=loss, init_std=1.0)
    users, items = model.final_vectors().users, model.final_vectors().items
    expected = users @ items.T
    if loss == "softmax":
        expected /= np.outer(*(np.linalg.norm(side, axis=1) for side in (users, items)))
    scores = model.predict(np.argwhere(np.ones((6, 8))), verbose=0)
    np.testing.assert_allclose(scores, expected.ravel(), atol=1e-5)
    assert model.predict(np.empty((0, 2), int)).shape == (0,)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.fit(TRIPLES.T), r"\[n, 3\]"),
        (lambda m: m.fit(TRIPLES[:, :2]), r"\[n, 3\]"),
        (lambda m: m.fit(tf.data.Dataset.from_tensor_slices(TRIPLES), shuffle=False), r"\[n, 3\]"),
        (lambda m: m.fit(TRIPLES, TRIPLES[:, 0]), "without labels"),
        (lambda m: m.fit(TRIPLES / 1), "integers"),
        (lambda m: m.fit([*TRIPLES, [6, 0, 1]], batch_size=1, shuffle=False), "0 to 5"),
        (lambda m: m.fit(TRIPLES, validation_data=[[0, 1, 8]]), "0 to 7"),
        (lambda m: m.fit(TRIPLES, batch_size=10**5), "HSIC"),
        (lambda m: m.evaluate([[0, -1, 1]]), "out of range"),
        (lambda m: m.predict([[0, 2**32]]), "out of range"),
        (lambda m: m.predict(TRIPLES), r"\[n, 2\]"),
        (lambda m: m.compile("adam", "mse"), "objective"),
        (lambda m: m.ranking_metrics(gbsr_tf.load(dataset="demo")), "built on"),
        (lambda m: GBSR(TINY, denoiser="esrf"), "ESRF"),
        (lambda m: GBSR(TINY, backbone="ease"), "no weights"),
        (lambda m: GBSR(TINY, bta=1), "Try 'beta'"),
        (lambda m: GBSR("yelp"), "gbsr_tf.load"),
    ],
)
def test_a_mistake_is_named_before_it_changes_a_weight(call, cause):
    model = compiled(eagerly=False)
    with pytest.raises(UserError, match=cause):
        call(model)
    assert same_weights(model, compiled())


@pytest.mark.parametrize(
    ("kind", "settings"), [(GBSR, {"beta": 40}), (GBSR, {"backbone": "diffnetpp"}), (ESRF, {})]
)
def test_a_keras_file_trains_on_as_the_model_does(kind, settings):
    model = compiled(kind, layers=1, **settings)
    model.fit(TINY, verbose=0)
    model.save("m.keras")
    loaded = keras.saving.load_model("m.keras")
    assert (type(loaded), loaded.config) == (kind, model.config)
    for each in (model, loaded):
        each.fit(TINY, verbose=0)
    assert same_weights(model, loaded)


def test_a_denoiser_that_runs_before_training_is_applied():
    assert GBSR(TINY, denoiser="rule", prune_share=0.5).training_graph.matrices[0].nnz < 4


class Penalised(LightGCN):
    def __init__(self, config, kernels):
        super().__init__(config, kernels)
        ones = keras.initializers.Ones()
        self.spare = keras.layers.Dense(1, kernel_initializer=ones, kernel_regularizer="l2")

    def encoder(self, e0, graph):
        def encode(gates, rows):
            self.add_loss(3 * tf.reduce_sum(e0) + 0 * tf.reduce_sum(self.spare(e0)))
            return super(Penalised, self).encoder(e0, graph)(gates, rows)

        return encode


@pytest.mark.parametrize(("kind", "step"), [(GBSR, 0), (ESRF, 0), (ESRF, 2)])
def test_a_backbones_losses_count_once(kind, step, monkeypatch):
    def stepped():
        model = compiled(kind, keras.optimizers.SGD(1.0), eagerly=False, layers=1, phase_epochs=1)
        model.optimizer.iterations.assign(step)
        e0 = model.embeddings.numpy()
        return model, e0, model.train_on_batch(TRIPLES, return_dict=True)

    plain, e0, plain_terms = stepped()
    entry = catalog.BackboneEntry(f"{__name__}:Penalised")
    monkeypatch.setitem(catalog.BACKBONES, "lightgcn_s", entry)
    model, _, terms = stepped()
    assert terms["loss"] - plain_terms["loss"] == pytest.approx(3 * e0.sum() + 0.04, abs=1e-5)
    np.testing.assert_allclose(plain.embeddings - model.embeddings, 3, atol=1e-4)
    np.testing.assert_allclose(model.backbone.spare.kernel, 0.98)


class WithStockLayer(LightGCN):
    def __init__(self, config, kernels):
        super().__init__(config, kernels)
        self.dense = keras.layers.Dense(config.dim)

    def encoder(self, e0, graph):
        return super().encoder(self.dense(e0), graph)


def test_a_stock_layers_weights_move_to_a_later_stage(monkeypatch):
    entry = catalog.BackboneEntry(f"{__name__}:WithStockLayer")
    monkeypatch.setitem(catalog.BACKBONES, "lightgcn_s", entry)
    model = compiled()
    links, pairs, _ = model.training_graph.matrices
    assert same_weights(model, moved(model, pairs, links))


def test_asking_for_the_class_sets_tensorflow_up_before_importing_it():
    code = """
import os, sys, gbsr_tf
def stop_at_the_import(event, arguments):
    if event == "import" and arguments[0] in ("keras", "tensorflow"):
        print(os.environ["TF_NUM_INTEROP_THREADS"], os.environ["TF_FORCE_GPU_ALLOW_GROWTH"])
        sys.exit()
sys.addaudithook(stop_at_the_import)
gbsr_tf.GBSR
"""
    out = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=user_environment())
    assert out.split() == [b"1", b"true"]
