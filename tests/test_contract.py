"""What every backbone and denoiser must do."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import csv_rows, metrics_of, numbers_of, own_files, write_pairs

from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.data.stages import plan_stages
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training import pipeline

SOCIAL = [name for name, entry in BACKBONES.items() if entry.reads_links]
SYSTEMS = [
    *((name, "none") for name in BACKBONES if name != "popularity"),
    *((name, "gbsr") for name in SOCIAL),
    *(("lightgcn_s", name) for name in DENOISERS if name not in ("gbsr", "none")),
]

# Four circles of ten friends. Each has all of their circle's ten items but one.
PEOPLE = [(circle, n) for circle in range(4) for n in range(10)]
CLICKS = [(f"u{c}{n}", f"i{c}{m}") for c, n in PEOPLE for m in range(10) if m != n]
FOLLOWS = [(f"u{c}{n}", f"u{c}{m}") for c, n in PEOPLE for m in range(n)]


@pytest.mark.parametrize(("backbone", "denoiser"), SYSTEMS)
def test_it_learns_a_planted_pattern_resumes_and_serves(gbsr, backbone, denoiser):
    withheld = {(f"u{c}{n}", f"i{c}{n}") for c, n in PEOPLE}
    arguments = [
        *own_files(CLICKS, FOLLOWS),
        f"--test={write_pairs('t.csv', sorted(withheld))}",
        f"--valid={write_pairs('v.csv', 'u00,unused alone,i00')}",  # Two nodes with no edge.
        *(f"--backbone={backbone}", f"--denoiser={denoiser}", "--preset=paper", "--dim=16"),
        *("--learning_rate=0.02", "--batch_size=90", "--beta=0.01", "--ease_l2=1"),
        *("--phase_epochs=5", "--gdmsr_epochs=2"),
    ]
    gbsr(*arguments, "--epochs=15", "--run_dir=whole")
    rows = csv_rows(gbsr("recommend", "--run_dir=whole", "--k=50").out)
    assert np.isfinite([float(row["score"]) for row in rows]).all()
    assert sum(row["user"] == "alone" for row in rows) == 40
    first = {(row["user"], row["item"]) for row in rows if row["rank"] == "1"}
    assert len(first & withheld) >= 36
    # The reloaded run ranks as the run itself did.
    found = {(row["user"], row["item"]): int(row["rank"]) for row in rows}
    ndcg = np.mean([(found[pair] <= 20) / np.log2(found[pair] + 1) for pair in withheld])
    assert metrics_of("whole")["test"]["ndcg@20"] == pytest.approx(ndcg)

    if backbone == "ease":
        assert "no vectors" in gbsr("export", "--run_dir=whole", "--out=out", status=2).err
        assert "no vectors" in gbsr("recommend", "--run_dir=whole", "--items=i00", status=2).err
        return
    gbsr("export", "--run_dir=whole", "--out=out")
    assert len(csv_rows(Path("out/social.csv").read_text())) == 2 * len(FOLLOWS) * (
        backbone in SOCIAL
    )
    if denoiser != "gbsr":  # The gate's resuming has tests of its own, and is slow to trace.
        for epochs in (12, 15):
            gbsr(*arguments, f"--epochs={epochs}", "--run_dir=resumed")
        assert numbers_of("resumed") == numbers_of("whole")


@pytest.mark.parametrize(
    ("backbone", "stage"), [("lightgcn_s", "serving"), ("graphrec", "training")]
)
def test_held_out_pairs_join_the_saved_graph_but_not_graphrecs(backbone, stage, tmp_path):
    config = resolve(
        backbone=backbone, denoiser="none", dim=4, epochs=1, run_dir=str(tmp_path / "r")
    )
    dataset = load_dataset(config)
    folder, _ = pipeline.run(config, dataset)
    stages = plan_stages(dataset, config.select_on, config.split_seed)
    assert stages.serving.graph.nnz > stages.training.graph.nnz
    model = GBSR(Graph(stages.training.graph, dataset.social), config)
    model.set_weights(folder.load_checkpoint().best_weights)
    expected = model.final_vectors(Graph(getattr(stages, stage).graph, dataset.social))
    np.testing.assert_allclose(
        Serving.load(folder.serving).ranker.item_vectors, expected.items, atol=1e-7
    )


@pytest.mark.parametrize("backbone", SOCIAL)
def test_gates_of_one_are_the_plain_backbone_and_others_are_not(backbone, kernels):
    graph = Graph(pair_matrix([0, 1, 1], [0, 0, 1], (3, 3)), pair_matrix([0, 1], [1, 0], (3, 3)))
    model = GBSR(graph, backbone=backbone, init_std=1.0, dim=8, kernels=kernels)
    e0 = tf.convert_to_tensor(model.embeddings)
    encode = model.backbone.encoder(e0, graph)
    plain, ones, halves = (encode(g, tf.range(6)) for g in (None, tf.ones(2), tf.ones(2) / 2))
    np.testing.assert_allclose(ones, plain, atol=1e-6)
    assert np.abs(halves - plain).max() > 1e-3


@pytest.mark.parametrize("backbone", SOCIAL)
@pytest.mark.parametrize("layers", [1, 3])
def test_some_rows_and_their_gradients_are_those_of_all_rows(backbone, layers, kernels):
    rng = np.random.default_rng(layers)
    graph = Graph(*(pair_matrix(*rng.integers(5, size=(2, 12)), (6, 6)) for _ in range(2)))
    model = GBSR(graph, backbone=backbone, layers=layers, init_std=1, dim=4, kernels=kernels)
    gates = tf.Variable(rng.uniform(0.5, 1.5, graph.links.values.shape), dtype=tf.float32)
    inputs = [gates, model.embeddings.value, *(w.value for w in model.backbone.trainable_weights)]

    for rows in ([7, 2, 11, 7, 5, 2], [3, 0], [9]):  # With repeats; users alone; an item alone.
        with tf.GradientTape(persistent=True) as tape:
            encode = model.backbone.encoder(tf.convert_to_tensor(model.embeddings), graph)
            some = tf.sin(encode(gates, tf.constant(rows)))
            picked = tf.sin(tf.gather(encode(gates, tf.range(12)), rows))
        np.testing.assert_allclose(some, picked, atol=1e-5)
        slopes = (tape.gradient(out, inputs) for out in (some, picked))
        for actual, expected in zip(*slopes, strict=True):
            np.testing.assert_allclose(*map(tf.convert_to_tensor, (actual, expected)), atol=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        "--denoiser=esrf --backbone=graphrec",
        "--denoiser=esrf --preset=tuned",
        "--backbone=ease --denoiser=rule",
        "--backbone=ease --fake_links=1",
    ],
)
def test_a_combination_without_meaning_is_refused_up_front(gbsr, arguments):
    assert arguments.split()[0] in gbsr(*arguments.split(), status=2).err
    assert not Path("runs").exists()
