"""The ALS baseline of the benchmarks."""

import pytest
from test_timeline import drifting_log

import gbsr_tf


def test_als_is_tuned_on_validation_and_learns_taste_from_the_export():
    pytest.importorskip("implicit", reason="ALS needs the benchmarks extra")
    from benchmarks.als import als_on

    log = drifting_log(events=6000)[0].drop(columns="timestamp")
    run = gbsr_tf.train(log, backbone="popularity", run_dir="r", verbose=False)
    result = als_on(run)
    best = max(result["tried"], key=lambda setting: setting["ndcg@20"])
    assert best == result["setting"] | {"ndcg@20": best["ndcg@20"]}
    assert result["test"]["ndcg@20"] > 3 * run.metrics["test"]["ndcg@20"]
    assert result["lead_of_run"]["high"] < 0
