"""Each baseline's forward pass against a dense version written from its equations."""

import functools

import dense
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, softmax
from test_model import Recorder

from gbsr_tf.baselines import esrf, gdmsr, motifs
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.demo import make_demo
from gbsr_tf.links import rule
from gbsr_tf.links.fake_links import auc
from gbsr_tf.model.backbones import graphrec
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.ranking import ease
from gbsr_tf.settings.config import Config

USERS, ITEMS = 7, 9
_rng = np.random.default_rng(0)
R = (_rng.random((USERS, ITEMS)) < 0.4) * 1.0
S = (_rng.random((USERS, USERS)) < 0.4) * (1 - np.eye(USERS))
R[0] = R[:, 0] = S[1] = 0  # Empty neighbourhoods of each kind.
GATES = S * _rng.uniform(0.5, 1.5, S.shape)


def sparse(matrix):
    return Matrix(matrix, dtype="f4")


def scramble(layer):
    """Zero biases would hide mistakes."""
    rng = np.random.default_rng(1)
    layer.set_weights([rng.normal(0, 0.6, weight.shape) for weight in layer.get_weights()])


def encoded(backbone, kernels, pairs=R):
    """Returns the backbone, its users' and items' E⁰, and its output on `pairs` with the gates."""
    model = GBSR(Graph(sparse(R), sparse(S)), backbone=backbone, dim=4, layers=2, kernels=kernels)
    scramble(model)
    e0, gates = model.embeddings.numpy(), tf.constant(GATES[S > 0], tf.float32)
    encode = model.backbone.encoder(tf.constant(e0), Graph(sparse(pairs), sparse(S)))
    out = encode(gates, tf.range(USERS + ITEMS))
    return model.backbone, e0[:USERS].astype(float), e0[USERS:].astype(float), out


def lin(layer, *inputs):
    return np.hstack(inputs) @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def relu(x):
    return np.maximum(x, 0)


def over_neighbours(logits, mask):
    odds = np.exp(logits) * mask
    return odds / np.maximum(odds.sum(1, keepdims=True), 1e-300)


def normalised(matrix, rows, columns):
    return matrix / np.sqrt(np.outer(np.maximum(rows, 1), np.maximum(columns, 1)))


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_graphrec(kernels, monkeypatch):
    monkeypatch.setattr(graphrec, "DENSE_PACE", 0.5)  # So that the MLPs matter as much as the rest.
    b, p, q, out = encoded("graphrec", kernels)

    def mlp(layer, *inputs):
        first, *others = (0.5 * matrix for matrix in layer.get_weights())
        return functools.reduce(lambda x, w: relu(x) @ w, others, np.concat(inputs, -1) @ first)

    def attention(layer, mask, centres, messages):
        hidden = relu(mlp(layer.centre, centres)[:, None] + mlp(layer.message, messages))
        return over_neighbours(mlp(layer.score, hidden)[..., 0], mask)

    x, f = q + mlp(b.item_message, q), p + mlp(b.user_message, p)
    m_a, m_i = attention(b.scorers[0], R, p, x) @ x, attention(b.scorers[2], R.T, q, f) @ f
    s = (GATES * attention(b.scorers[1], S, p, p)) @ p
    u = p + m_a + s + mlp(b.user_head, relu(mlp(b.taste, p, m_a)), s)
    close(out, np.vstack([u, q + m_i + mlp(b.item_head, q, m_i)]))


@pytest.mark.parametrize(
    "name", ["item_message", "user_message", "taste", "user_head", "item_head"]
)
def test_graphrec_cannot_escape_the_penalty_through_an_mlp(name):
    model = GBSR(Graph(sparse(R), sparse(S)), backbone="graphrec", denoiser="none", dim=4, l2=0.1)
    model.compile(Recorder())
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    last = getattr(model.backbone, name).matrices[-1]
    last.assign(np.eye(*last.shape) * 3 / graphrec.DENSE_PACE)
    close(model.train_step(tf.constant([[1, 2, 3]]))["l2"], 0.1 * 4 * 3**2 / 2)


def test_diffnetpp_on_a_graph_that_has_gained_pairs(kernels):
    grown = np.maximum(R, np.eye(USERS, ITEMS, 1))
    b, u, v, out = encoded("diffnetpp", kernels, grown)

    def attention(layer, trained, mask):
        theta = np.zeros(mask.shape)
        theta[trained > 0] = layer.theta.numpy()
        logits = np.exp(expit(lin(layer.scale, theta.reshape(-1, 1)))).reshape(mask.shape)
        return over_neighbours(logits, mask)

    def phi(layer, *inputs):
        x = lin(layer.outer, np.tanh(lin(layer.inner, *inputs)))
        return np.exp(np.maximum(x, 0.2 * x))

    layers = [np.vstack([u, v])]
    for (alpha, beta, eta), phis in zip(b.logits, b.importances, strict=True):
        m_s, m_i = (GATES * attention(alpha, S, S)) @ u, attention(beta, R, grown) @ v
        m_u = attention(eta, R.T, grown.T) @ u
        c_i, c_s = phi(phis[0], u, m_i) + 0.7, phi(phis[1], u, m_s) + 0.3
        c_0, c_u = phi(phis[2], v) + 1, phi(phis[3], m_u) + 1
        u = u / 2 + (c_i * m_i + c_s * m_s) / (c_i + c_s) / 2
        v = (c_0 * v + c_u * m_u) / (c_0 + c_u)
        layers.append(np.vstack([u, v]))
    close(out, np.hstack(layers))


def test_sociallgn(kernels):
    b, u, v, out = encoded("sociallgn", kernels)
    r, s = normalised(R, R.sum(1), R.sum(0)), normalised(GATES, S.sum(1), S.sum(1))
    layers = [np.vstack([u, v])]
    for _ in range(2):
        h = lin(b.fusion, np.tanh(lin(b.social, s @ u)), np.tanh(lin(b.taste, r @ v)))
        u, v = h / np.linalg.norm(h), r.T @ u
        layers.append(np.vstack([u, v]))
    close(out, np.mean(layers, axis=0))


@pytest.mark.parametrize("pairs", [R, R.T], ids=["fewer users", "fewer items"])
def test_ease(pairs, monkeypatch):
    monkeypatch.setattr(ease, "_BLOCK", 3)
    p = np.linalg.inv(pairs.T @ pairs + 2 * np.eye(pairs.shape[1]))
    expected = pairs @ (np.eye(len(p)) - p / p.diagonal())
    vectors = ease.ease(sparse(pairs), Config(ease_l2=2))
    close((vectors.users @ vectors.items.T)[pairs == 0], expected[pairs == 0])


def test_ease_refuses_what_would_not_fit():
    with pytest.raises(UserError, match="at most 30,000"):
        ease.ease(pair_matrix([0], [0], (30_001, 30_001)), Config())


def test_the_rule_removes_the_least_similar_pairs_in_both_directions():
    pairs = sparse([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 1], [0, 0, 0, 0]])
    social = sparse([[0, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    found = rule.prune(Config(prune_share=0.34), pairs, social)
    close(found.confidence, [1, 6**-0.5, 0] * 2)
    assert found.weights.tolist() == [1, 1, 0] * 2


def test_gdmsr_encodes_and_its_factored_attention_is_a_transformer_layer(kernels, monkeypatch):
    monkeypatch.setattr(gdmsr, "HISTORY", 2)
    g = gdmsr.Pruner(Config(kernels=kernels), sparse(R), sparse(S))
    scramble(g)
    kept = S * (GATES > 0.8)
    r, s = normalised(R, R.sum(1), R.sum(0)), normalised(kept, S.sum(1), S.sum(1))
    us, vs = [g.users.numpy()], [g.items.numpy()]
    for social, taste, audience in g.convolutions:
        u, v = us[-1], vs[-1]
        us.append((relu(lin(social, s @ u)) + relu(lin(taste, r @ v))) / 2)
        vs.append(relu(lin(audience, r.T @ u)))
    close(
        np.vstack(g.encode(tf.constant(kept[S > 0], tf.float32))),
        np.vstack([np.hstack(us), np.hstack(vs)]),
    )

    def history(user):
        return vs[0][sorted(np.flatnonzero(R[user]), key=lambda item: -R[:, item].sum())[:2]]

    def norm(layer, x):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * layer.gamma.numpy() + layer.beta.numpy()

    (separator, end), expected = g.tokens.numpy(), []
    for a, b in np.argwhere(S):
        sequence = np.vstack([history(a), separator, history(b), end])
        attention = softmax(lin(g.key, sequence) @ lin(g.query, end) / np.sqrt(len(end)))
        x = norm(g.norms[0], end + lin(g.mixed, attention @ lin(g.value, sequence)))
        x = norm(g.norms[1], x + lin(g.shrink, relu(lin(g.expand, x))))
        expected.extend(lin(g.logit, relu(lin(g.hidden, x))))
    close(g.link_logits(*np.nonzero(S)), expected)


def test_gdmsr_learns_to_trust_links_within_a_taste_community():
    demo = make_demo()
    # At higher rates the CPU's rounding decides where this stage ends up.
    config = Config(learning_rate=0.005, batch_size=512, gdmsr_epochs=30)
    found = gdmsr.prune(config, demo.train, demo.social)
    a, b = demo.social.nonzero()
    is_noise = a % 12 != b % 12
    assert auc(found.confidence, is_noise) > 0.75
    assert is_noise[found.weights == 0].mean() > 2 * is_noise.mean()


def test_gdmsr_prunes_more_of_those_with_more_friends():
    social = sparse(np.arange(100) < np.array([[9], [30], [100]]))
    confidence = -social.indices
    kept = gdmsr.surviving(social, confidence, 0.1)
    assert social.indices[~kept].tolist() == [*range(27, 30), *range(80, 100)]


def test_the_motif_graph(monkeypatch):
    monkeypatch.setattr(motifs, "_BLOCK_ENTRIES", 3 * USERS)
    r = (np.random.default_rng(2).random((USERS, 16)) < 0.6) * 1.0
    s, c = np.maximum(S, S.T), r @ r.T * (1 - np.eye(USERS))
    g = s + (s @ s) * s + c * s + c * (c > 5)
    close(motifs.motif_graph(sparse(r), sparse(S), 100).toarray(), g / g.sum(1, keepdims=True))
    top = np.sort(g)[:, -2:]
    close(
        np.sort(motifs.motif_graph(sparse(r), sparse(S), 2).toarray())[:, -2:],
        top / top.sum(1, keepdims=True),
    )


@pytest.mark.parametrize("phase", [0, 1, 2])
def test_esrf_in_each_phase(phase, kernels, monkeypatch):
    monkeypatch.setattr(esrf, "WINDOW", 4)
    config = Config(denoiser="esrf", dim=4, layers=2, l2=0, phase_epochs=1, kernels=kernels)
    model = esrf.ESRF(Graph(sparse(R), sparse(S)), config)
    model.compile(Recorder())
    scramble(model)
    model.optimizer.iterations.assign(phase)
    weights = [weight.astype(float) for weight in model.get_weights()]
    window, noise = (each.numpy() for each in model.draw(phase))
    g, (a, i) = motifs.motif_graph(sparse(R), sparse(S), 100), np.nonzero(R)
    full = np.block([[S, R], [R.T, np.zeros((ITEMS, ITEMS))]])

    def recommender_and_generator_loss(weights):
        e0, z0, theta = weights
        z = (5 * z0 + dense.unit(g @ z0) + dense.unit(g @ (g @ z0))) / 3
        t = np.zeros(full.shape)
        for user, gumbel in zip(window, noise, strict=True):
            others = g.indices[g.indptr[user] : g.indptr[user + 1]]
            logits = 5 * theta[others].T * (z[others] @ z[user]) + gumbel[:, : len(others)]
            if phase > 0 and len(others):
                t[user, others] = softmax(logits / 0.2, axis=1).mean(0)
        step = normalised(full, full.sum(1), full.sum(1)) + t
        e = (e0 + step @ e0 + step @ step @ e0) / 3
        y, y_unseen, y_substitutes = (
            (x[a] * e[USERS + item]).sum(1) for x, item in ((e, i), (e, 0 * i), (t @ e, i))
        )
        beta = (phase == 2) * 0.2
        recommender = -np.log(expit(y - y_unseen)) - beta * np.log(expit(y - y_substitutes))
        return recommender.mean(), -beta * np.log(expit(y_substitutes - y)).mean()

    loss = model.train_step(tf.constant(np.stack([a, i, 0 * i], 1)))["loss"]
    close(loss, recommender_and_generator_loss(weights)[0])
    for which, variable in ((0, 0), (1, 1), (1, 2)):
        (expected,) = dense.finite_differences(
            lambda _, n=which: recommender_and_generator_loss(weights)[n], [weights[variable]]
        )
        close(model.optimizer.gradients[variable], expected)
    assert model.optimizer.gradients[2].any() == (phase == 2)
