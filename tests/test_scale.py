"""The shortcuts for large data against the plain way, and what a long or too large run says."""

import gc
import logging
import platform
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st
from support import csv_rows, user_environment

from gbsr_tf import GBSR
from gbsr_tf.common import activity
from gbsr_tf.common.threads import in_threads
from gbsr_tf.data.demo import make_demo
from gbsr_tf.data.stages import plan_stages
from gbsr_tf.ranking import ranker as ranking
from gbsr_tf.ranking import shortlist
from gbsr_tf.ranking.assembly import Blend, assemble
from gbsr_tf.ranking.blending import prior_weights
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.ranking.spectral import spectral_tables
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training import memory

DEMO, CONFIG = make_demo(), resolve(preset="tuned")
SMALL = {
    "MOST_EXACT_ITEMS": 0,
    "MOST_EXACT_USERS": 0,
    "FIRST_LENGTH": 8,
    "USERS_IN_A_GROUP": 20,
}
STAGE = plan_stages(DEMO).test


def ranker_of(noise, rank=16):
    """Its learned vectors are the demo's communities, with noise."""
    rng = np.random.default_rng(0)
    sides = (np.eye(12)[np.arange(n) % 12] + rng.normal(0, noise, (n, 12)) for n in (600, 900))
    vectors = Vectors(*(side.astype("f4") for side in sides))
    blend = Blend(prior_weights(CONFIG.weight_bounds()), rank)
    return assemble(CONFIG, blend, vectors, STAGE, DEMO.social)


def rows(blocks):
    return [row for b in blocks for row in zip(b.users, b.ranks, b.items, strict=True)]


WIDE = ranker_of(0.1, rank=200)


@given(st.integers(0, 599), st.sampled_from([1, 10, 200, 2000]))
@settings(max_examples=40)
def test_one_users_list_is_that_of_a_full_sort(user, k):
    assert WIDE.tables["spectral"].shape[1] > ranking._WIDE
    who, known = WIDE.everyone[[user]], STAGE.known[[user]]
    scores = np.delete(WIDE.scores(who)[0], known.indices)
    (found,) = WIDE.top(who, known, k)
    np.testing.assert_allclose(found.scores, np.sort(scores)[::-1][:k], atol=1e-5)
    np.testing.assert_allclose(found.scores, WIDE.scores(who)[0, found.items], atol=1e-5)


@pytest.mark.parametrize("only", [None, np.arange(100, 900)])
@pytest.mark.parametrize(("noise", "is_short"), [(0.05, True), (100, False)])
def test_shortlists_are_used_only_where_they_keep_the_lists(
    noise, is_short, only, monkeypatch, caplog
):
    for name, value in SMALL.items():
        monkeypatch.setattr(shortlist, name, value)
    ranker = ranker_of(noise)
    ranker = ranking.Ranker(
        ranker.tables, ranker.everyone, ranker.weights | {"taste": np.full(5, 9)}
    )
    with caplog.at_level(logging.INFO):
        found = rows(shortlist.top_of_many(ranker, ranker.everyone, STAGE.known, 5, only))
    exact = rows(ranker.top(ranker.everyone, STAGE.known, 5, only))
    assert ("shortlists of" in caplog.text) == is_short
    assert [row[:2] for row in found] == [row[:2] for row in exact]
    kept = {row[::2] for row in found} & {row[::2] for row in exact}
    assert len(kept) >= (0.98 if is_short else 1) * len(exact)


def test_a_warm_start_finds_the_same_spectral_term():
    earlier = spectral_tables(plan_stages(DEMO).training.graph[:, :880], 12, 0)
    cold, warm = (spectral_tables(STAGE.graph, 12, 0, start) for start in (None, earlier))
    products = [t["spectral"].astype(float) @ t["spectral"].T for t in (cold, warm)]
    assert np.corrcoef(*map(np.ravel, products))[0, 1] > 0.97


def test_threads_keep_the_order_and_give_blas_its_threads_back():
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        found = list(in_threads(lambda n: (n, threading.current_thread()), range(50)))
        assert threadpoolctl.threadpool_info() == before
    assert [n for n, _ in found] == list(range(50))


def test_a_long_step_reports_and_a_short_one_does_not(monkeypatch):
    lines, was_reported = [], threading.Event()
    monkeypatch.setattr(activity.log, "info", lambda line: (lines.append(line), was_reported.set()))
    with activity.doing("Short"):
        pass
    monkeypatch.setattr(activity, "FIRST_SECONDS", 0.05)
    with activity.counting_costs() as costs, activity.doing("Long"):
        activity.advance(0.25)
        while not any("25% done" in line for line in lines):
            assert was_reported.wait(60)
    assert all(line.startswith("Long: ") for line in lines)
    assert costs.keys() == {"Long"}


def test_a_run_that_cannot_fit_is_refused_with_the_flag_to_lower(gbsr, monkeypatch):
    assert sum(memory.least_bytes(resolve(dim=4096), 200_000, 100_000, 10**6).values()) > 39e9
    monkeypatch.setattr(memory, "machine_bytes", lambda: 10**8)
    assert "Lower --dim." in gbsr("--dim=4096", status=2).err
    assert not Path("runs").exists()


def test_recommend_takes_shortlists_unless_it_is_told_not_to(gbsr, monkeypatch):
    for name, value in SMALL.items():
        monkeypatch.setattr(shortlist, name, value)
    gbsr("--preset=tuned", "--epochs=0", "--spectral_rank=16")
    short, exact = (gbsr("recommend", "--k=5", *flag) for flag in ([], ["--exact"]))
    assert "shortlists of" in short.err
    assert "shortlists of" not in exact.err
    found, wanted = (
        {(r["user"], r["item"]) for r in csv_rows(each.out)} for each in (short, exact)
    )
    assert len(found & wanted) >= 0.98 * len(wanted) == 0.98 * 3000


@pytest.mark.parametrize("settings", [{}, {"loss": "softmax"}, {"backbone": "diffnetpp"}])
def test_a_trained_model_is_freed_once_it_is_dropped(kernels, settings):
    model = GBSR(DEMO, kernels=kernels, dim=4, **settings)
    model.compile()
    model.fit(DEMO, steps_per_epoch=1, verbose=0)
    held = [
        weakref.ref(each) for each in (model.embeddings.handle, model.training_graph.links.values)
    ]
    del model
    gc.collect()
    assert [each() for each in held] == [None, None]


def test_other_weights_share_a_rankers_vectors_and_give_their_own_scores():
    who = WIDE.everyone[:5]
    doubled = WIDE.with_weights({name: 2 * each for name, each in WIDE.weights.items()})
    assert doubled.item_vectors is WIDE.item_vectors
    np.testing.assert_allclose(doubled.scores(who), 2 * WIDE.scores(who), atol=1e-5)
    fewer = WIDE.weights | {"spectral": np.zeros(5)}
    fresh = ranking.Ranker(WIDE.tables, WIDE.everyone, fewer)
    np.testing.assert_array_equal(WIDE.with_weights(fewer).scores(who), fresh.scores(who))


HEAP_USER = """
import os, pathlib, numpy as np
from concurrent.futures import ThreadPoolExecutor
from gbsr_tf.common import activity, heap

def show():
    print(int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))

heap.own_the_heap()
show()
ThreadPoolExecutor(1).submit(lambda: np.ones(10**8, "u1").size).result()
show()
with activity.doing("The next step"):
    show()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The heap's options are glibc's")
def test_a_threads_freed_array_is_kept_for_reuse_until_the_next_step():
    shown = subprocess.check_output([sys.executable, "-c", HEAP_USER], env=user_environment())
    before, kept, after = map(int, shown.split())
    assert kept - before > 9e7
    assert after - before < 1e7
