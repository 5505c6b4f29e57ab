import dataclasses
from pathlib import Path

import pytest
from support import ROOT, run_process

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.errors import UserError
from gbsr_tf.settings import presets
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import (
    beside_the_paper,
    differences_from_paper,
    read_flagfile,
    resolve,
)
from gbsr_tf.training.provenance import describe


def config_of(*arguments):
    return resolve(**parse(arguments, Config, ""))


@pytest.mark.parametrize(
    ("dataset", "beta", "sigma2"),
    [("douban_book", 40, 2.5), ("yelp", 2, 0.25), ("epinions", 3, 0.25)],
)
def test_a_benchmark_alone_runs_the_papers_settings(dataset, beta, sigma2):
    c = config_of(f"--dataset={dataset}")
    assert (c.beta, c.sigma2, c.epsilon, c.temperature) == (beta, sigma2, 0.5, 0.2)
    assert (c.dim, c.layers, c.l2, c.learning_rate, c.batch_size) == (64, 3, 1e-4, 1e-3, 2048)
    assert (c.backbone, c.denoiser, c.init_std) == ("lightgcn_s", "gbsr", 0.01)
    assert differences_from_paper(c) == []


def test_given_flags_win_even_when_they_equal_a_default():
    config = config_of("--beta=2.0", "--dataset=douban_book", "--notrain_scorer", "--top_k=5,1")
    assert (config.beta, config.sigma2, config.top_k) == (2, 2.5, (1, 5))
    assert differences_from_paper(config) == ["--beta=2.0", "--notrain_scorer"]


@pytest.mark.parametrize("path", sorted((ROOT / "flags").glob("*.flags")), ids=lambda p: p.stem)
def test_absl_and_the_presets_read_a_flagfile_alike(path):
    assert parse([f"--flagfile={path}"], Config, "") == read_flagfile(path.stem)


def test_the_papers_flags_on_own_files_either_run_its_method_or_say_that_they_do_not(caplog):
    files = "--interactions=c.csv", "--social=f.csv"
    released = config_of(*files, f"--flagfile={ROOT / 'flags' / 'released.flags'}")
    assert differences_from_paper(released) == ["--notrain_scorer"]
    assert not caplog.text
    config_of(*files, "--beta=40")
    assert "--beta: no effect with --denoiser=evidence" in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        "--backbone=diffnetpp --layers=3",
        "--dataset=douban_book --preset=tuned --backbone=lightgcn",
        "--interactions=c.csv --seed=2",
    ],
)
def test_the_recorded_command_gives_the_same_settings(arguments):
    config = config_of(*arguments.split())
    assert config_of(*describe(config)["command"].split()[2:]) == config


@pytest.mark.parametrize("preset", ["paper", "tuned"])
@pytest.mark.parametrize(
    ("backbone", "name", "value"),
    [("graphrec", "l2", 0.01), ("sociallgn", "learning_rate", 0.005), ("diffnetpp", "layers", 2)],
)
def test_a_backbones_needs_beat_a_preset_and_yield_to_the_user(preset, backbone, name, value):
    given = {"dataset": "yelp", "preset": preset, "backbone": backbone}
    assert getattr(resolve(**given), name) == value
    assert getattr(resolve(**given, **{name: 1}), name) == 1


def test_a_run_says_whose_hsic_it_follows():
    def said(*flags):
        return beside_the_paper(config_of("--dataset=yelp", *flags)).partition(": ")[2]

    assert said().startswith("HSIC, which follows the authors' code")
    assert said("--dim=8").startswith("--dim=8, and HSIC, which")
    assert said("--hsic=paper").startswith("nothing. HSIC is as printed")
    assert said("--denoiser=none") == "--denoiser=none"


def test_a_preset_file_takes_switches_and_names_a_wrong_line(tmp_path, monkeypatch):
    monkeypatch.setattr(presets, "FLAGS", tmp_path)
    Path("paper.flags").write_text("# Mine.\n\n --notrain_scorer \n--directed\n--dim=8\n")
    assert read_flagfile("paper") == {"train_scorer": False, "directed": True, "dim": 8}
    for line in ("--betta=2", "--beta", "--nobeta"):
        Path("paper.flags").write_text(line)
        with pytest.raises(UserError, match=f"paper.flags: '{line}'"):
            resolve()


def test_a_backbone_without_links_has_no_denoiser():
    assert config_of("--backbone=lightgcn").denoiser == "none"
    assert config_of("--interactions=x").backbone == "lightgcn"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--betta=2", "Did you mean: beta"),
        ("--dataset=yelpp", "douban_book, yelp, epinions"),
        ("--dataset=../x", "--dataset must be one of"),
        ("--beta=-1", "--beta must be at least 0"),
        ("--beta=nan", "--beta must be"),
        ("--beta=inf", "--beta must be"),
        ("--sigma2=0,25", "--sigma2 must be a number"),
        ("--layers=2.5", "--layers must be a whole number"),
        ("--top_k=10,x", "--top_k must be a whole number"),
        ("--top_k=0", "--top_k must be at least 1"),
        ("--train_scorer=maybe", "train_scorer"),
        ("--run_dir=", "--run_dir is empty"),
        ("--beta", "Missing value"),
        ("--beta=1 yelp", "Unexpected argument 'yelp'"),
        ("recomend", "Unknown command"),
        ("--flagfile=absent.flags", "absent.flags"),
        ("--backbone=lightgcn --denoiser=gbsr", "reads no links"),
        ("--batch_size=100000", "HSIC"),
        ("--denoiser=esrf --dropout=0.1", "needs --dropout=0"),
        ("--dataset=yelp --interactions=x.csv", "not both"),
        ("--social=x.csv", "needs --interactions"),
        ("--interactions=x.csv --backbone=lightgcn_s", "needs --social"),
        ("--interactions=x.csv --denoiser=gbsr", "needs --social"),
        ("--dataset=yelp --min_rating=3", "your own files"),
        ("--interactions=absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(gbsr, arguments, cause):
    out, err = gbsr(*arguments.split(), status=2)
    assert cause in err
    assert (out, err.count("\n")) == ("", 1)
    assert not Path("runs").exists()


def test_help_names_every_flag_and_needs_no_tensorflow():
    helped, refused = (
        run_process(flag, env={"PYTHONPROFILEIMPORTTIME": "1"}) for flag in ("--help", "--dim=0")
    )
    assert (helped.returncode, refused.returncode) == (0, 2)
    assert all(field.name in helped.stdout for field in dataclasses.fields(Config))
    for done in (helped, refused):
        assert "absl.flags" in done.stderr
        assert "tensorflow" not in done.stderr
