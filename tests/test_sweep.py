import csv
import html.parser
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import filelock
import numpy as np
import pytest
from scipy import stats
from support import ROOT, RUN_PY, metrics_of, named_pairs, numbers_of, own_files, user_environment

from benchmarks import paper_runs, records, search
from gbsr_tf.cli.compare import _SweepFlags
from gbsr_tf.cli.flags import parse
from gbsr_tf.data.demo import make_demo
from gbsr_tf.experiments import comparison
from gbsr_tf.experiments.plan import plan_trials
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.saved import Serving
from gbsr_tf.settings import presets
from gbsr_tf.settings.config import Config

SUMMARY = {"metrics": ["ndcg@20"], "baseline": None, "select_on": "validation"}


def trial(system, point, seed, validation, test):
    metrics = {"validation": {"ndcg@20": validation}, "test": {"ndcg@20": test}}
    metrics["stopped"] = "converged"
    return {"system": system, "point": point, "seed": seed, "metrics": metrics, "folder": ""}


def test_the_winner_is_chosen_on_validation_and_tested_against_the_baseline():
    ours, lucky, theirs = [0.30, 0.34, 0.35], [0.9, 0.9, 0.9], [0.29, 0.30, 0.33]
    trials = [
        *(trial("A_1", {"beta": 1}, seed, 0.2, score) for seed, score in enumerate(ours)),
        *(trial("A_1", {"beta": 2}, seed, 0.1, score) for seed, score in enumerate(lucky)),
        *(trial("B|&", {}, seed, 0.1, theirs[seed]) for seed in (2, 0, 1)),
    ]
    first, second, baseline = comparison.records(comparison.group_rows(trials), ["ndcg@20"], "B|&")
    assert (first["winner"], second["winner"], baseline["p"]) == (True, False, None)
    assert (first["ndcg@20"], first["ndcg@20_sd"]) == pytest.approx((0.33, 0.0007**0.5))
    assert first["p"] == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    table = comparison.cells(SUMMARY | {"trials": trials, "baseline": "B|&"})
    assert r"A\_1 beta=1 * & 3 & 0.2000 & 0.3300 $\pm$ 0.0265" in comparison.latex(*table)
    assert comparison.markdown(*table).count(r" B\|\&") == 2


@pytest.mark.parametrize(
    ("name", "count"),
    [("table2", 45), ("table3", 40), ("table4", 15), ("layers_l2", 12), ("beta_sigma2", 20)],
)
def test_the_papers_sweeps_plan_distinct_trials(name, count):
    flagfile = f"--flagfile={ROOT / 'flags' / 'sweeps' / name}.flags"
    given = parse([flagfile], _SweepFlags, "", repeatable=("grid", "system"))
    trials = plan_trials({"dataset": "yelp"}, given["system"], given["grid"], given.get("seeds", 1))
    assert len({each.config for each in trials}) == count
    if rows := paper_runs.TABLES.get(name):
        flags = (parse(paper_runs.runs()[f"yelp_{row}_0"], Config, "") for row in rows)
        recorded = [presets.resolve(**each).identity() for each in flags]
        assert [each.config.identity() for each in trials[: len(rows)]] == recorded


def test_the_baselines_search_is_the_recorded_one():
    given = parse([f"--flagfile={search.SEARCH}"], _SweepFlags, "", repeatable=("grid", "system"))
    planned = {each.system: vars(each.config) for each in plan_trials({}, given["system"], [], 1)}
    recorded = records.load()["lastfm_search"]["trials"]
    assert list(planned) == list(recorded)
    for name, trial in recorded.items():
        assert all(trial[key] == planned[name][key] for key in search.SEARCHED)
        assert trial["stopped"] == "converged"
        assert not trial["commit"].endswith("-dirty")


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--grid=betta=1,2", "betta"),
        ("--grid=beta=1,-2", "at least 0"),
        ("--grid=seed=1,2", "--seeds"),
        ("--grid=epochs=1,2", "does not make another run"),
        ("--grid=dataset=demo,yelp", "same data"),
        ("--grid=select_on=validation,test", "same data and protocol"),
        ("--system=A: beta=1 beta=2", "twice"),
        ("--system=A: preset=tuned beta=1,2", "No trial has a gate"),
        ("--interactions=absent.csv", "absent.csv"),
        ("--system=no colon", "NAME:"),
        ("--baseline=nobody", "not the name"),
        ("--seeds=1000000", "10,000"),
    ],
)
def test_a_mistake_stops_a_sweep_before_its_first_trial(gbsr, argument, cause):
    assert cause in gbsr("sweep", argument, status=2).err
    assert not Path("runs").exists()


def test_a_failed_trial_is_reported_and_the_others_finish_and_resume(gbsr, monkeypatch):
    for variable in ("TF_NUM_INTRAOP_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(variable, "1")
    arguments = [
        *("sweep", "--run_dir=s", "--jobs=2", "--epochs=1", "--baseline=popular"),
        "--system=popular: backbone=popularity",
        "--system==ease: backbone=ease ease_l2=0.5,50",
        "--system=broken: denoiser=none learning_rate=1e30",
    ]
    out, err = gbsr(*arguments, status=1)
    assert "1 of 4 trials failed" in out
    assert "broken seed=0: UserError: Training diverged" in err
    with Path("s/results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(r["system"], r["winner"], r["seeds"]) for r in rows[1:]] == [
        ("'=ease", "False", "1"),
        ("'=ease", "True", "1"),
        ("broken", "False", "0"),
    ]
    trials = json.loads(Path("s/sweep.json").read_text())["trials"]
    before = metrics_of(Path("s", trials[2]["folder"]))
    assert float(rows[2]["recall@20"]) == pytest.approx(before["test"]["recall@20"])
    assert "u1,1," in gbsr("recommend", f"--run_dir=s/{trials[2]['folder']}", "--users=u1").out

    gbsr("report", "--run_dir=s")
    assert "Training diverged" in Path("report/report.html").read_text("utf-8")
    gbsr(*arguments[:-1])
    assert metrics_of(Path("s", trials[2]["folder"])) == before


def test_a_sweeps_folder_follows_its_data_and_is_not_a_runs(gbsr, demo_run):
    def folder(clicks):
        return gbsr("sweep", *own_files(clicks, "a,b"), "--backbone=popularity").out.split()[-1]

    first = folder("a,x a,y b,x")
    assert first != folder("a,x a,y b,y")
    assert "is a sweep" in gbsr("recommend", f"--run_dir={first}", status=2).err
    assert "single run" in gbsr("sweep", f"--run_dir={demo_run.path}", status=2).err


def test_trials_are_named_for_what_differs_and_found_under_any_name(gbsr):
    released = ROOT / "tests" / "released"
    shutil.copytree(released / "format_1" / "ease", "s/clicks-ease-none-0123456789")
    files = {"interactions": "clicks", "social": "follows", "valid": "valid"}
    sweep = ["sweep", "--run_dir=s", "--preset=paper", "--backbone=ease", "--split=random"]
    sweep += [f"--{flag}={released / name}.csv" for flag, name in files.items()]
    gbsr(*sweep, "--system=A/B: ease_l2=5,9")
    gbsr(*sweep, "--system=Other: ease_l2=9")
    new, old = sorted(Path("s").glob("*/"))
    assert new.name.startswith("A_B,ease_l2=9.0,seed=0-")
    assert metrics_of(old) == metrics_of(released / "format_1" / "ease")


def test_a_row_outlasts_a_change_of_defaults_but_not_of_its_flags(gbsr, tmp_path, monkeypatch):
    def penalties(*flags):
        gbsr("sweep", "--run_dir=s", "--backbone=ease", *flags)
        trials = json.loads(Path("s/sweep.json").read_text())["trials"]
        return [each["metrics"]["config"]["ease_l2"] for each in trials]

    assert penalties() == [100]
    shutil.copytree(presets.FLAGS, "flags")
    Path("flags/ease.flags").write_text("--ease_l2=7")
    monkeypatch.setattr(presets, "FLAGS", tmp_path / "flags")
    assert penalties("--seeds=2") == [100, 100]
    assert len(list(Path("s").glob("*/"))) == 2
    assert penalties("--ease_l2=3") == [3]
    assert penalties() == [7]


def test_a_killed_sweep_leaves_no_trial_running():
    command = [*RUN_PY, "sweep", "--run_dir=s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sweep:
        assert any("Run folder" in line for line in sweep.stderr)
        sweep.kill()
        sweep.stderr.read()  # Ends when the last process that shares it does.
    assert not list(Path("s").glob("*/metrics.json"))


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed", reason="needs the `dask` extra")
    local = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**local, threads_per_worker=1, memory_limit=0) as started:
        yield started


def test_ctrl_c_ends_the_trials_on_a_cluster_and_frees_their_folders(cluster):
    cluster.scale(1)  # Under a nanny, as `dask worker` runs it.
    command = [*RUN_PY, "sweep", "--run_dir=s", f"--scheduler={cluster.scheduler_address}"]
    with subprocess.Popen([*command, "--patience=1000"]) as sweep:
        while not (begun := list(Path("s").glob("*/run.json"))):
            assert sweep.poll() is None
            time.sleep(0.02)
        sweep.send_signal(signal.SIGINT)
    assert sweep.returncode == 130
    with filelock.FileLock(begun[0].with_name(".gbsr.lock"), timeout=60):
        assert not begun[0].with_name("metrics.json").exists()


def test_a_cluster_loses_nothing_with_a_worker_killed_mid_trial(cluster, demo_run):
    env = user_environment(PYTHONPATH=str(ROOT))
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    worker += ["--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
    sweep = [*RUN_PY, "sweep", "--run_dir=s", f"--scheduler={cluster.scheduler_address}"]
    sweep += ["--system=gbsr:", "--system=popular: backbone=popularity"]
    processes = [subprocess.Popen(command, env=env) for command in (worker, sweep)]
    try:
        while not (saved := list(Path("s").glob("*/checkpoint.npz"))):
            assert all(process.poll() is None for process in processes)
            time.sleep(0.02)
        processes.append(subprocess.Popen(worker, env=env))
        processes[0].kill()
        before = RunFolder(saved[0].parent).load_checkpoint().history
        assert processes[1].wait(timeout=300) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    history = metrics_of(saved[0].parent)["history"]
    assert history[: len(before)] == before != history
    assert numbers_of(saved[0].parent) == numbers_of(demo_run.path)


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def svg_text(path):
    return "".join(ElementTree.parse(path).getroot().itertext())


def test_a_report_is_self_contained_and_ids_stay_text(gbsr):
    demo = make_demo()
    users = [f"<b>$\\{n}$张" for n in range(len(demo.user_ids))]
    files = own_files(
        named_pairs(demo.train, users, demo.item_ids), named_pairs(demo.social, users, users)
    )
    gbsr(*files, "--epochs=2", "--run_dir=r")
    gbsr("report", "--run_dir=r", f"--user={users[3]}")
    page = Page("report/report.html")
    assert "b" not in {tag for tag, _ in page.tags}
    assert len(set(page.text) & set(users)) > 5
    assert f"{metrics_of('r')['test']['recall@20']:.4f}" in page.text
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == len(list(Path("report").glob("*.svg"))) == 4
    assert all(source.startswith("data:") for source in sources)
    assert f"{users[3]}: " in svg_text("report/ego_network.svg")
    assert "Unknown user" in gbsr("report", "--run_dir=r", "--user=x", status=2).err


def test_a_saturated_scorer_names_no_least_trusted_links(gbsr, demo_run, monkeypatch):
    serving = Serving.load(demo_run.path / "serving")
    confidence = np.linspace(0.9999, 1, len(serving.confidence))
    monkeypatch.setattr(Serving, "load", lambda *_: replace(serving, confidence=confidence))
    gbsr("report", f"--run_dir={demo_run.path}")
    text = Page("report/report.html").text
    assert "None. Every link has the confidence 1.00. The gate has kept every link" in "".join(text)
    assert not set(text) & set(serving.user_ids)


def test_a_sweeps_report_has_the_heat_map(gbsr, demo_run):
    run = metrics_of(demo_run.path)
    scores = {(1, 0.25): 0.1111, (2, 0.25): 0.2222, (1, 2.5): 0.3333}
    trials = [
        {"system": "run", "point": {"beta": beta, "sigma2": width}, "seed": 0}
        | {"folder": str(demo_run.path), "metrics": run | {"validation": {"ndcg@20": score}}}
        for (beta, width), score in scores.items()
    ]
    Path("sweep.json").write_text(json.dumps(SUMMARY | {"trials": trials}))
    gbsr("report", "--run_dir=.")
    assert all(str(score) in svg_text("report/beta_sigma2_1.svg") for score in scores.values())
    assert "One user's friends: run beta=1 sigma2=2.5" in Page("report/report.html").text
