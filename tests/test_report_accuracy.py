"""What the report shows of a run beside the baselines."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import RELEASED
from test_sweep import SUMMARY
from test_timeline import drifting_log

import gbsr_tf
from gbsr_tf.experiments.figures import accuracy_by_activity

OLD = RELEASED / "format_1" / "tuned"


@pytest.fixture
def metrics():
    log, links = drifting_log()
    log.loc[2900:2919, "user"] = [f"new{n % 4}" for n in range(20)]
    return gbsr_tf.train(log, links, epochs=0, denoiser="none", run_dir="r", verbose=False).metrics


def ticks(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


def test_a_runs_page_has_the_baselines_the_lead_and_coverage(gbsr, metrics):
    gbsr("report", "--run_dir=r")
    page = Path("report/report.html").read_text("utf-8")
    for part in (metrics["comparison"], *metrics["test_by_activity"]):
        if part["users"] > 1:
            assert "<td>{mean:+.4f} ({low:+.4f} to {high:+.4f})</td>".format(**part["lead"]) in page
    assert len(metrics["coverage"]) == 4
    assert all(f"<td>{share:.1%}</td>" in page for share in metrics["coverage"].values())


def test_each_group_has_a_bar_and_an_interval_for_each_system(metrics):
    axes, groups = accuracy_by_activity({"ours": metrics}), metrics["test_by_activity"]
    assert ticks(axes)[0] == "0\n(4)"
    assert len(ticks(axes)) == len(groups)
    for name, lines, number in zip(metrics["coverage"], axes.collections, range(4), strict=True):
        intervals = [group["intervals"][name] for group in groups]
        bars = axes.patches[number * len(groups) :][: len(groups)]
        assert [bar.get_height() for bar in bars] == [each["mean"] for each in intervals]
        ends = [line[:, 1] for line in lines.get_segments() if len(line)]
        assert np.allclose(ends, [(i["low"], i["high"]) for i in intervals if i["low"] is not None])


def test_a_run_of_format_1_shows_only_its_groups_with_users():
    axes = accuracy_by_activity({"old": gbsr_tf.Run(OLD).metrics})
    assert ticks(axes) == ["5–9\n(48)"]
    assert not axes.collections


def test_a_sweep_may_mix_formats_and_then_shares_no_baseline(gbsr, metrics):
    def page(*folders):
        trials = [
            {"system": f"s{n}", "point": {}, "seed": 0, "folder": str(folder)}
            | {"metrics": json.loads((folder / "metrics.json").read_text())}
            for n, folder in enumerate(folders)
        ]
        Path("sweep.json").write_text(json.dumps(SUMMARY | {"trials": trials}))
        gbsr("report", "--run_dir=.")
        return Path("report/report.html").read_text("utf-8")

    alike, mixed = page(Path("r"), Path("r")), page(OLD, Path("r"))
    lead = "{low:+.4f} to {high:+.4f}".format(**metrics["comparison"]["lead"])
    assert (alike.count(lead), mixed.count(lead)) == (2, 1)
    assert "<tr><td>popularity</td>" in alike
    assert "popularity" not in Path("report/activity.svg").read_text("utf-8")
