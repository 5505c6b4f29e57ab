"""The compiled ops against plain TensorFlow, and what they do with bad input."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from gbsr_tf.common.sparse import Matrix
from gbsr_tf.ops import SparseMatrix, compiled, reference

seeds = st.integers(0, 2**31)
dims = st.sampled_from([1, 3, 8, 17, 32, 64, 77, 128, 173])


def awkward_matrix(rng, rows, columns):
    """Asymmetric, with self links, empty rows, and a hub in each direction."""
    keep = rng.random((rows, columns)) < 0.1
    keep[rng.integers(rows)] = keep[:, rng.integers(columns)] = True
    keep[np.diag_indices(min(rows, columns, 3))] = True
    keep[rng.random(rows) < 0.2] = False
    return SparseMatrix.from_scipy(Matrix(keep * rng.normal(0, 0.3, keep.shape)))


def normal(rng, *shape):
    return tf.constant(rng.normal(size=shape), tf.float32)


def with_gradients(function, kernels, inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        out = function(kernels, *inputs)
        total = tf.reduce_sum(out * normal(np.random.default_rng(0), *out.shape))
    return [tf.convert_to_tensor(each).numpy() for each in (out, *tape.gradient(total, inputs))]


def assert_paths_agree(function, *inputs):
    expected, actual = (with_gradients(function, k, inputs) for k in (reference, compiled))
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max(initial=0))


@settings(max_examples=40)
@given(
    seeds,
    st.integers(1, 600),
    dims,
    st.sampled_from([(0, 1), (0.5, 0.5), (0, 1, 1), (0.25,) * 4, (1, 0, 2)]),
    st.booleans(),
)
def test_propagation_agrees(seed, nodes, dim, mix, some_rows):
    rng = np.random.default_rng(seed)
    gated, fixed = awkward_matrix(rng, nodes, nodes), awkward_matrix(rng, nodes, nodes)
    rows = tf.constant(rng.integers(nodes, size=20), tf.int32) if some_rows else None
    assert_paths_agree(
        lambda kernels, x, gates: kernels.propagate([gated.scaled(gates), fixed], x, mix, rows),
        normal(rng, nodes, dim),
        normal(rng, len(gated.values)),
    )


@settings(max_examples=20)
@given(seeds, st.integers(1, 600), dims, st.sampled_from([(1, 1), (0, 1, 1), (0.25,) * 4]))
def test_passes_that_share_work_agree(seed, nodes, dim, mix):
    rng = np.random.default_rng(seed)
    gated, fixed = awkward_matrix(rng, nodes, nodes), awkward_matrix(rng, nodes, nodes)
    rows = tf.constant(rng.integers(nodes, size=(3, 20)), tf.int32)

    def passes(kernels, x, gates):
        shared, parts = [], [[fixed, gated.scaled(each)] for each in (gates, None, 2 * gates)]
        both = zip(parts, rows, strict=True)
        return tf.stack([kernels.propagate(a, x, mix, some, shared) for a, some in both])

    assert_paths_agree(passes, normal(rng, nodes, dim), normal(rng, len(gated.values)))


@settings(max_examples=20)
@given(seeds, st.integers(1, 200), st.integers(1, 200), dims)
def test_a_rectangular_product_agrees_and_is_the_dense_one(seed, rows, columns, dim):
    rng = np.random.default_rng(seed)
    matrix, x = awkward_matrix(rng, rows, columns), normal(rng, columns, dim)
    assert_paths_agree(
        lambda kernels, x, gates: kernels.propagate([matrix.scaled(gates)], x),
        x,
        normal(rng, len(matrix.values)),
    )
    full = np.zeros((rows, columns))
    full[matrix.entry_rows.numpy(), matrix.indices.numpy()] = matrix.values
    np.testing.assert_allclose(compiled.propagate([matrix], x), full @ x.numpy(), atol=1e-4)


@settings(max_examples=25)
@given(seeds, st.integers(1, 600), st.integers(1, 200), dims)
def test_the_edge_mlp_agrees(seed, rows, columns, dim):
    rng = np.random.default_rng(seed)
    edges = awkward_matrix(rng, rows, columns)
    assert_paths_agree(
        lambda kernels, *inputs: kernels.edge_mlp(edges, *inputs),
        normal(rng, rows, dim),
        normal(rng, columns, dim),
        normal(rng, dim),
    )


@settings(max_examples=25)
@given(
    seeds,
    st.sampled_from([1, 2, 47, 48, 49, 64, 65, 150]),
    dims,
    st.sampled_from([0.05, 0.25, 2.5]),
)
def test_kernel_dependence_agrees(seed, n, dim, sigma2):
    rng = np.random.default_rng(seed)
    weights = tf.constant([1 / n**2, 1 / n**4, -1.5 / n**3])
    assert_paths_agree(
        lambda kernels, x, y: kernels.kernel_dependence(x, y, sigma2, weights),
        *(tf.math.l2_normalize(normal(rng, n, dim), axis=1) for _ in range(2)),
    )


@settings(max_examples=25)
@given(
    seeds,
    st.integers(1, 3),
    st.sampled_from([1, 2, 47, 48, 49, 64, 65, 150]),
    dims,
    st.sampled_from([0.1, 3]),
)
def test_the_log_partition_agrees(seed, groups, n, dim, scale):
    rng = np.random.default_rng(seed)
    x, y = (scale * normal(rng, groups, n, dim) for _ in range(2))
    assert_paths_agree(lambda kernels, x, y: kernels.log_partition(x, y), x, y)


def test_a_matrix_without_entries_gives_zeros():
    empty, x = SparseMatrix.from_scipy(Matrix((3, 3))), tf.ones([3, 5])
    assert not compiled.propagate([empty], x).numpy().any()
    assert compiled.edge_mlp(empty, x, x, x[0]).shape == (0,)


def digest_of_every_op():
    rng, op = np.random.default_rng(0), compiled.library()
    a, x, y = awkward_matrix(rng, 900, 900), normal(rng, 900, 77) / 9, normal(rng, 900, 77) / 9
    rows, shared = tf.range(0, 900, 2), []
    results = with_gradients(
        lambda kernels, x, gates: kernels.propagate(
            [a.scaled(gates), a], x, (1, 1, 1), rows, shared
        ),
        compiled,
        (x, a.values),
    )
    results.append(op.gbsr_edge_mlp(a.indptr, a.indices, x, y, x[0]))
    results += [*shared, *op.gbsr_edge_mlp_gradient(a.indptr, a.indices, x, y, x[0], a.values)]
    results += op.gbsr_kernel_dependence(x, y, 0.25, [1.0, 1e-6, -1e-3])
    results += op.gbsr_log_partition(*(tf.reshape(z, [6, 150, 77]) for z in (x, y)))
    return hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in results)).hexdigest()


def digest_in_a_process(**environment):
    here = Path(__file__).parent
    done = subprocess.run(
        [sys.executable, "-c", "import test_kernels; print(test_kernels.digest_of_every_op())"],
        env=os.environ | environment | {"PYTHONPATH": str(here)},
        cwd=here.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("threads", ["1", "5"])
def test_any_thread_count_gives_the_same_bits(threads):
    assert digest_in_a_process(TF_NUM_INTRAOP_THREADS=threads) == digest_of_every_op()


def test_odd_widths_make_no_misaligned_access():
    """Only some CPUs and compilers crash on one. This build traps on all of them."""
    traps = "-fsanitize=alignment -fsanitize-undefined-trap-on-error"
    digest_in_a_process(CXX=f"{os.environ.get('CXX') or 'c++'} {traps}")


X = np.ones((2, 3), "f4")
EDGES = {"indptr": [0, 1, 2], "indices": [1, 0], "left": X, "right": X, "weights": X[0]}
PRODUCT = {"indptr": [[0, 1, 2]], "indices": [[1, 0]], "values": [[1.0, 1.0]], "x": X}
VALID = {
    "csr_product": PRODUCT | {"rows": [0, 1], "twins": [[2.0, 2.0]]},
    "csr_product_gradient": PRODUCT
    | {"slots": [0, 1], "addend": X, "addend_slots": [0, -1], "layer": X, "learned": 1},
    "edge_mlp": EDGES,
    "edge_mlp_gradient": EDGES | {"upstream": [1.0, 1.0]},
    "log_partition": {"x": X[None], "y": X[None]},
    "take": {"values": [1.0], "order": [0]},
    "kernel_dependence": {"x": X, "y": X, "sigma2": 1.0, "weights": X[0]},
}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("csr_product", {"indices": [[2, 0]]}, "out of range"),
        ("csr_product", {"indices": [[-1, 0]]}, "out of range"),
        ("csr_product", {"indptr": [[0, 2, 1, 2]]}, "must rise"),
        ("csr_product", {"indptr": [[0, 1, 1]]}, "must rise"),
        ("csr_product", {"values": [[1.0]]}, "one value"),
        ("csr_product", {"rows": [0, 2]}, "out of range"),
        ("csr_product", {"x": X[0]}, "must be a matrix"),
        ("csr_product", {"twins": [[1.0]]}, "each twin"),
        ("csr_product", {"twins": [[1.0, 1.0]] * 2}, "each twin"),
        ("csr_product_gradient", {"indices": [[2, 0]]}, "out of range"),
        ("csr_product_gradient", {"indices": [[-1, 0]], "slots": ()}, "out of range"),
        ("csr_product_gradient", {"slots": [0, 2]}, "out of range"),
        ("csr_product_gradient", {"addend": X[:, :2]}, "addend"),
        ("csr_product_gradient", {"addend_slots": [0]}, "addend"),
        ("csr_product_gradient", {"layer": X[:1]}, "layer"),
        ("csr_product_gradient", {"learned": 2}, "given matrices"),
        ("edge_mlp", {"right": X[:1]}, "out of range"),
        ("edge_mlp", {"left": X[:, :2]}, "equally wide"),
        ("edge_mlp", {"left": X[:1]}, "one row per"),
        ("edge_mlp", {"weights": [1.0]}, "one weight"),
        ("edge_mlp_gradient", {"upstream": [1.0]}, "one value"),
        ("edge_mlp_gradient", {"left": X[:1]}, "one row per"),
        ("log_partition", {"y": X[None, :1]}, "same shape"),
        ("take", {"order": [1]}, "out of range"),
        ("kernel_dependence", {"y": X[:1]}, "same shape"),
        ("kernel_dependence", {"weights": [1.0]}, "3 weights"),
    ],
)
def test_bad_shapes_and_indices_are_refused(name, change, message):
    op = getattr(compiled.library(), f"gbsr_{name}")
    op(**VALID[name])
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        op(**VALID[name] | change)


def test_a_product_too_large_for_a_gpu_is_cut_by_columns(monkeypatch):
    dense, x = np.triu(np.ones((3, 3), "f4")), np.arange(15, dtype="f4").reshape(3, 5)
    widths, real = [], tf.sparse.sparse_dense_matmul
    monkeypatch.setattr(reference, "MAX_PRODUCT_TERMS", 13)
    monkeypatch.setattr(
        tf.sparse, "sparse_dense_matmul", lambda a, b: widths.append(b.shape[1]) or real(a, b)
    )
    product = reference.propagate([SparseMatrix.from_scipy(Matrix(dense))], tf.constant(x))
    assert np.array_equal(product, dense @ x)
    assert widths == [2, 2, 1]
