"""The recipe and the `evidence` denoiser, in whole runs."""

from pathlib import Path

import dense
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from support import blocks, csv_rows, metrics_of, named_pairs, numbers_of, run_process

import gbsr_tf
from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.demo import make_demo
from gbsr_tf.data.stages import plan_stages
from gbsr_tf.model.gbsr import GBSR
from gbsr_tf.model.graph import Graph
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training import fitting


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
    assert saved.weights == pytest.approx((1 + saved.confidence) / 2)

    rows = csv_rows(gbsr("recommend", "--run_dir=whole", "--friends=u5,u17,u29").out)
    assert sum(int(row["item"][1:]) % 12 == 5 for row in rows) >= 8

    for epochs in (7, 20):
        gbsr(*arguments, f"--epochs={epochs}", "--run_dir=resumed")
    assert numbers_of("resumed") == numbers_of("whole")


def test_the_recipe_combines_with_the_gate_and_hsic(gbsr, kernels):
    arguments = "--denoiser=gbsr", "--epochs=4", f"--kernels={kernels}", "--run_dir=r"
    assert "--preset=tuned (our own recipe), and HSIC" in gbsr("--preset=tuned", *arguments).err
    first, *_, last = metrics_of("r")["history"]
    assert last["hsic"] > 0
    assert last["ranking"] < first["ranking"]


DEMO = make_demo()
TRAIN, TEST = (named_pairs(m, DEMO.user_ids, DEMO.item_ids) for m in (DEMO.train, DEMO.test))
FOLLOWS = named_pairs(DEMO.social, DEMO.user_ids, DEMO.user_ids)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned") / "run"
    return gbsr_tf.train(TRAIN, FOLLOWS, test=TEST, epochs=6, dim=16, run_dir=folder, verbose=False)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_a_users_vector_points_along_the_sum_of_their_neighbours_messages(layers):
    social = DEMO.social * np.float32(0.6)
    config = Config(denoiser="none", readout="neighbours", layers=layers, dim=4, init_std=1)
    users, _, messages = GBSR(Graph(DEMO.train, social), config).final_vectors()
    sums = social @ messages[:600] + DEMO.train @ messages[600:]
    np.testing.assert_allclose(dense.unit(sums), dense.unit(users), atol=1e-4)


def test_the_test_recommend_python_and_both_exports_give_one_ranking(run, gbsr):
    lists = run.recommend(k=20)
    printed = gbsr("recommend", f"--run_dir={run.path}", "--k=20").out
    assert printed == lists.to_csv(index=False, float_format="%.9g")
    wanted = pd.DataFrame(TEST, columns=["user", "item"])
    recall = lists.merge(wanted).user.value_counts() / wanted.user.value_counts()
    assert run.metrics["test"]["recall@20"] == pytest.approx(recall.fillna(0).mean())

    run.export("export", k=20)
    serve = tf.saved_model.load("export/model/1").signatures["serving_default"]
    answer = serve(users=tf.constant(lists.user.unique().tolist()))
    assert answer["items"].numpy().ravel().astype(str).tolist() == list(lists.item)
    example, names = blocks("docs/outputs.md", "python")[0], {}
    exec(example, names)
    own = lists[lists.user == "u1"]
    assert names["score"][own.item].tolist() == pytest.approx(list(own.score), rel=1e-5)
    assert set(pd.read_csv("export/votes.csv").term) == {"friend", "neighbour"}


def test_a_users_items_and_links_as_a_newcomers_bring_their_own_list(run):
    links = run.link_weights()
    for user in ("u0", "u17", "u333"):
        own, friends = run.recommend(user), links[links.user == user].set_index("friend").weight
        items = [item for owner, item in TRAIN if owner == user]
        for other in (
            run.recommend(items=items, friends=friends.to_dict()),
            run.recommend(user, items=items[:2], friends=friends.index),
        ):
            assert list(other.item) == list(own.item)
            assert list(other.score) == pytest.approx(list(own.score), rel=1e-5)
    mean = {"u5": links.weight.mean()}
    pd.testing.assert_frame_equal(run.recommend(friends=["u5"]), run.recommend(friends=mean))


def test_fresh_clicks_move_a_users_list_and_never_come_back(run, gbsr):
    clicks = [f"i{12 * n + 7}" for n in range(30)]
    arguments = "recommend", f"--run_dir={run.path}", "--users=u0"
    before, after = (
        csv_rows(gbsr(*arguments, *f).out) for f in ([], [f"--items={','.join(clicks)}"])
    )
    in_their_community = [
        sum(int(r["item"][1:]) % 12 == 7 for r in each) for each in (before, after)
    ]
    assert in_their_community[0] == 0 < in_their_community[1]
    assert {row["user"] for row in after} == {"u0"}
    assert not {row["item"] for row in after} & {*clicks, *(i for u, i in TRAIN if u == "u0")}


def test_only_the_saved_model_learns_from_the_test_split_and_from_valid(monkeypatch):
    graphs, finish = [], fitting.finish

    def noting(model, epochs):
        graphs.append(model.training_graph.matrices[1])
        finish(model, epochs)

    monkeypatch.setattr(fitting, "finish", noting)
    gbsr_tf.train(TRAIN, FOLLOWS, valid=TEST, epochs=1, dim=4, run_dir="r")
    data = gbsr_tf.load(TRAIN, FOLLOWS, valid=TEST)
    for graph, expected in zip(
        graphs, (data.train, data.train + data.test + data.valid), strict=True
    ):
        assert not (graph != expected).nnz
    assert RunFolder(Path("r")).load_result()[1].ranker.everyone.rows["items"].nnz == graphs[1].nnz


def test_validation_holds_users_with_no_items_and_with_few():
    stage = plan_stages(DEMO, newcomer_share=0.1).training
    assert not (stage.graph + stage.targets != DEMO.train).nnz
    counts = np.bincount(stage.graph.sum(axis=1).astype(int))
    assert counts[:4].min() > 3
    assert counts[:4].sum() == pytest.approx(60, abs=20)


def test_the_batch_grows_with_the_data_unless_it_is_given_or_hsic_is_on():
    def batch(pairs, **settings):
        return resolve(**{"dataset": "yelp", "preset": "tuned"} | settings).batch_for(pairs)

    assert (batch(1000), batch(3_200_001)) == (8192, 100_001)
    assert batch(10**7, batch_size=8192) == batch(10**7, denoiser="gbsr") == 8192
    assert batch(10**7, preset="paper") == 2048


def test_no_epochs_give_the_closed_form_terms_without_tensorflow(run, gbsr):
    done = run_process(
        "--preset=tuned", "--epochs=0", "--run_dir=r", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert done.returncode == 0
    assert "tensorflow" not in done.stderr
    metrics = metrics_of("r")
    assert metrics["blend"]["taste"] == 0
    assert metrics["comparison"]["lead"]["low"] > 0
    assert resolve(preset="tuned", epochs=0).identity() != resolve(preset="tuned").identity()
    assert "--preset=tuned" in gbsr("--epochs=0", status=2).err
