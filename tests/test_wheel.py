"""The wheel, installed outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, metrics_of, user_environment


def test_the_installed_command_has_its_flagfiles_and_kernels(tmp_path):
    pytest.importorskip("setuptools", minversion="77", reason="needs the `dev` extra")
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("gbsr_tf", "flags"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, source], check=True)
    (wheel,) = Path().glob("gbsr_tf-*.whl")
    subprocess.run([*pip, "install", *offline, f"--target={site}", wheel], check=True)
    shutil.rmtree(source)

    example = ROOT / "docs" / "example"
    own = [f"--interactions={example / 'clicks.csv'}", f"--social={example / 'follows.csv'}"]
    for name, flags, batch_size in (("demo", [], 512), ("own", own, 8192)):
        command = [site / "bin" / "gbsr", *flags, "--epochs=1", f"--run_dir={name}"]
        subprocess.run(command, env=user_environment(PYTHONPATH=str(site)), check=True)
        metrics = metrics_of(name)
        assert (metrics["kernels"], metrics["config"]["batch_size"]) == ("compiled", batch_size)
        assert metrics["commit"] is None  # Code from the checkout would know its commit.
