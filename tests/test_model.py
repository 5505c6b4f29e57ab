import json
from pathlib import Path

import dense
import keras
import numpy as np
import pytest
import tensorflow as tf

from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.model import losses
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.ops import choose_kernels, reference
from gbsr_tf.ops.optimizer import FusedAdam
from gbsr_tf.settings.config import Config

SCORER = ("hidden_kernel", "hidden_bias", "output_kernel", "output_bias")


class Recorder(keras.optimizers.SGD):
    """Keeps the gradients that `train_step` hands over, and changes nothing."""

    def apply(self, grads, trainable_variables=None):
        self.gradients = [tf.convert_to_tensor(each).numpy() for each in grads]


class Golden:
    """One step's made-up inputs, and what the authors' model computed from them."""

    def __init__(self, name):
        step = json.loads((Path(__file__).parent / "golden" / f"step_{name}.json").read_text())
        self.settings, self.expected = step["settings"], step["expected"]
        inputs = {key: np.array(value) for key, value in step["inputs"].items()}
        self.shape = users, _ = self.settings.pop("users"), self.settings.pop("items")
        self.interactions = pair_matrix(*inputs["interactions"].T, self.shape)
        self.social = pair_matrix(*inputs["social"].T, (users, users))
        assert np.array_equal(np.argwhere(self.social.toarray()), inputs["social"])
        self.graph, self.delta = Graph(self.interactions, self.social), inputs["delta"]
        self.batch = np.stack([inputs[f"batch_{x}"] for x in ("users", "positives", "negatives")])
        e0 = np.vstack([inputs["user_embeddings"], inputs["item_embeddings"]])
        self.weights = [e0, *(inputs[name] for name in SCORER)]

    def model(self, **settings):
        model = GBSR(self.graph, Config(**self.settings | settings))
        model.set_weights(self.weights[: len(model.weights)])
        if model.gate is not None:
            model.gate.noise = lambda links, step: tf.constant(self.delta, tf.float32)
        model.compile(Recorder())
        return model

    def step(self, **settings):
        model = self.model(**settings)
        terms = model.train_step(tf.constant(self.batch.T, tf.int32))
        return model, {name: float(value) for name, value in terms.items()}

    def stacked(self, users, items):
        return np.vstack([self.expected[users], self.expected[items]])


@pytest.fixture(params=["a", "b"])
def golden(request):
    return Golden(request.param)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)


def test_a_step_is_the_authors(golden, kernels):
    model, terms = golden.step(kernels=kernels, train_scorer=False)
    e0, graph, expected = tf.convert_to_tensor(model.embeddings), golden.graph, golden.expected
    gates = model.gate.sample(e0, graph.links, 0)
    close(gates, expected["gates"])
    encode, nodes = model.backbone.encoder(e0, graph), tf.range(len(e0))
    close(encode(gates, nodes), golden.stacked("denoised_users", "denoised_items"))
    close(encode(None, nodes), golden.stacked("original_users", "original_items"))
    for ours, theirs in {"ranking": "bpr", "l2": "l2", "hsic": "beta_hsic", "loss": "loss"}.items():
        close(terms[ours], expected[theirs])
    (gradient,) = model.optimizer.gradients
    close(gradient, golden.stacked("user_gradient", "item_gradient"))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hsic": "paper"},
        {"beta": 0, "layers": 1},
        {"loss": "softmax", "softmax_block": 4, "readout": "neighbours"},
        {"loss": "softmax", "softmax_block": 7, "beta": 0},
    ],
    ids=str,
)
def test_every_gradient_matches_finite_differences_on_both_paths(golden, settings):
    (plain, terms), (fast, fast_terms) = (
        golden.step(kernels=kernels, **settings) for kernels in ("tf", "compiled")
    )
    matrices = golden.interactions.toarray().astype(float), golden.social.toarray().astype(float)

    def loss(weights):
        return dense.loss(plain.config, weights, *matrices, golden.delta, golden.batch)

    close([terms["loss"], fast_terms["loss"]], loss(golden.weights))
    expected = dense.finite_differences(loss, golden.weights)
    gradients = zip(expected, plain.optimizer.gradients, fast.optimizer.gradients, strict=True)
    for exact, ours, compiled in gradients:
        tolerance = 1e-4 * np.abs(exact).max()
        assert tolerance > 0
        np.testing.assert_allclose(ours, exact, rtol=0, atol=tolerance)
        np.testing.assert_allclose(compiled, ours, rtol=0, atol=tolerance)


@pytest.mark.parametrize("train_scorer", [True, False])
def test_fit_moves_the_scorer_only_if_it_is_trained(train_scorer):
    golden = Golden("a")
    model = golden.model(train_scorer=train_scorer)
    model.compile()
    before = model.get_weights()
    batches = tf.data.Dataset.from_tensors(golden.batch.T.astype(np.int32)).repeat(3)
    history = model.fit(batches, epochs=2, shuffle=False, verbose=0).history
    moved = [(a != b).any() for a, b in zip(before, model.get_weights(), strict=True)]
    assert moved == [True] + [train_scorer] * 4
    assert 0 < history["loss"][1] < history["loss"][0]


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({}, ["edge_mlp", "propagate", "propagate", "kernel_dependence", "kernel_dependence"]),
        ({"hsic": "paper"}, ["edge_mlp", "propagate", "propagate", "kernel_dependence"]),
        ({"beta": 0}, ["edge_mlp", "propagate"]),
        ({"denoiser": "none"}, ["propagate"]),
    ],
)
def test_needless_work_is_skipped(settings, calls, monkeypatch):
    made = []
    for name in ("edge_mlp", "propagate", "kernel_dependence"):
        real = getattr(reference, name)
        monkeypatch.setattr(reference, name, lambda *a, n=name, f=real: made.append(n) or f(*a))
    Golden("a").step(kernels="tf", **settings)
    assert made == calls


def test_scoring_uses_confidence_plus_epsilon_and_no_noise(golden, kernels):
    model, social = golden.model(kernels=kernels), golden.social.toarray()
    confidence = 1 / (1 + np.exp(-dense.logits(golden.weights, social)))
    close(model.link_weights(golden.graph), [confidence, confidence + 0.5])
    vectors = model.final_vectors(golden.graph)
    arguments = golden.weights[0], golden.interactions.toarray(), social, confidence + 0.5
    close(np.vstack([vectors.users, vectors.items]), dense.propagate(model.config, *arguments))


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_a_graphs_transposes_are_right_for_any_order_of_entries(order):
    pairs = Matrix((np.float32([1, 2, 3])[order], np.int32([0, 2, 1])[order], [0, 2, 3]), (2, 3))
    for part in Graph(pairs, pair_matrix([0], [1], (2, 2))).adjacency:
        (there, back), turned = part.orders, part.transposed
        entries = np.stack([part.indices, part.entry_rows, part.values], 1)
        expected = np.stack([turned.entry_rows, turned.indices, turned.values], 1)
        assert np.array_equal(entries[there], expected)
        assert np.array_equal(expected[back], entries)


def test_a_follower_reads_from_the_followed_and_not_the_reverse(kernels):
    graph = Graph(pair_matrix([], [], (2, 1)), pair_matrix([0], [1], (2, 2)))
    model = GBSR(graph, denoiser="none", layers=1, dim=1, kernels=kernels)
    model.set_weights([np.array([[1.0], [10.0], [0.0]])])
    close(model.final_vectors(graph).users, [[5.5], [5.0]])


def test_dropout_hides_one_share_from_both_passes_and_none_from_scoring():
    alone = Graph(Matrix((500, 1), dtype=np.float32), Matrix((500, 500), dtype=np.float32))

    def factors(step=0, seed=0, training=True):
        """Without edges, the mean of layers 0 and 1 is half of E⁰."""
        model = GBSR(alone, dropout=0.2, layers=1, seed=seed)
        model.compile()
        model.optimizer.iterations.assign(step)
        batch = model.batch_of(tf.constant([[user, 0, 0] for user in range(500)]))
        views = model(batch, training=training)
        np.testing.assert_array_equal(views.original[0], views.denoised.distinct[0])
        np.testing.assert_array_equal(views.initial, model.embeddings)
        return np.round(2 * views.original[0] / views.initial[:500], 3)

    first = factors()
    assert set(first.flat) == {0, 1.25}
    assert np.mean(first == 0) == pytest.approx(0.2, abs=0.01)
    assert np.array_equal(first, factors())
    assert not any(np.array_equal(first, other) for other in (factors(step=1), factors(seed=1)))
    assert np.all(factors(training=False) == 1)


def test_gate_noise_depends_only_on_seed_and_step():
    graph = Golden("b").graph
    links = graph.links
    first, again, other = (GBSR(graph, seed=seed).gate for seed in (1, 1, 2))
    assert np.array_equal(first.noise(links, 7), again.noise(links, 7))
    assert not np.array_equal(first.noise(links, 7), first.noise(links, 8))
    assert not np.array_equal(first.noise(links, 7), other.noise(links, 7))


@pytest.mark.parametrize("m", [None, 1, 5])
def test_hsic_of_one_node_is_zero_with_a_zero_gradient(m, kernels):
    x = tf.constant([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = losses.hsic(x, x + 1, 0.25, choose_kernels(kernels), m)
    assert value == 0
    assert not tape.gradient(value, x).numpy().any()


@pytest.mark.parametrize("decay", [None, 0.1])
def test_fused_adam_is_adam(decay):
    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        variable, rng = keras.Variable(np.ones((3, 2), "f4")), np.random.default_rng(0)
        optimizer = kind(0.01, epsilon=1e-8, weight_decay=decay)
        for _ in range(5):
            optimizer.apply([tf.constant(rng.normal(0, 1e-7, (3, 2)), tf.float32)], [variable])
        results.append(variable.numpy())
    np.testing.assert_allclose(*results, rtol=0, atol=1e-6)
