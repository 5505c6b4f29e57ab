import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from support import run_process

from gbsr_tf.cli import main
from gbsr_tf.common.runtime import prepare_tensorflow

prepare_tensorflow()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["tf", "compiled"])
def kernels(request):
    """The name of each kernel path. Without a compiler the second fails: both are promised."""
    return request.param


@pytest.fixture
def benchmark_dir():
    if not os.environ.get("GBSR_DATA_DIR"):
        pytest.skip("GBSR_DATA_DIR does not name a copy of the benchmarks")
    return Path(os.environ["GBSR_DATA_DIR"])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    """Default run folders land in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gbsr(capsys):
    """Runs the command line in this process, which spares each test TensorFlow's import."""

    def run(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert code == status, output.err
        return output

    return run


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder of `python run.py`, run to its end. Tests must not change it."""
    folder = tmp_path_factory.mktemp("demo") / "run"
    done = run_process(f"--run_dir={folder}")
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(path=folder, out=done.stdout, err=done.stderr)
