"""The kernel cache, with a stand-in compiler that logs each build."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gbsr_tf import ops
from gbsr_tf.common.errors import UserError
from gbsr_tf.ops import build

COMPILER = """
import os, pathlib, sys, time
if os.environ.get("REFUSES") in sys.argv:
    sys.exit("error: unsupported")
elif "-dM" in sys.argv:
    print(os.environ.get("FEATURES"))
elif os.environ.get("BROKEN"):
    sys.exit("In file ops.cc:\\nops.cc:1: error: no such header\\n1 problem")
else:
    with open("builds", "a") as log:
        log.write("x")
    with open(sys.argv[sys.argv.index("-o") + 1], "w") as out:
        print("first half,", end="", file=out, flush=True)
        time.sleep(0.2)
        print("second half", end="", file=out)
"""


@pytest.fixture(autouse=True)
def _stand_in(tmp_path, monkeypatch):
    (tmp_path / "cxx.py").write_text(COMPILER)
    monkeypatch.setenv("CXX", f"'{sys.executable}' '{tmp_path / 'cxx.py'}'")
    monkeypatch.setenv("GBSR_CACHE_DIR", str(tmp_path / "cache"))


def test_simultaneous_first_uses_build_once_and_all_get_the_whole_library():
    with ThreadPoolExecutor(4) as pool:
        seen = set(pool.map(lambda _: build.library_path().read_text(), range(4)))
    assert seen == {"first half,second half"}
    assert Path("builds").read_text() == "x"


def test_the_cache_is_keyed_by_cpu_tensorflow_and_source(monkeypatch, tmp_path):
    paths = [build.library_path()]
    monkeypatch.setenv("FEATURES", "#define __AVX512F__ 1")
    paths.append(build.library_path())
    monkeypatch.setattr(build.tf, "__version__", "9.9")
    paths.append(build.library_path())
    monkeypatch.setattr(build.tf.sysconfig, "get_compile_flags", lambda: ["-DOTHER_ABI"])
    paths.append(build.library_path())
    monkeypatch.setattr(build, "SOURCE", tmp_path / "cxx.py")
    assert len({*paths, build.library_path()}) == 5


def test_a_truncated_library_is_built_again():
    build.library_path().write_text("first half,")
    assert build.library_path().read_text() == "first half,second half"


@pytest.mark.parametrize("machine", ["arm64", "aarch64"])
def test_an_arm_compiler_that_refuses_march_native_builds(machine, monkeypatch):
    monkeypatch.setenv("REFUSES", "-march=native")
    monkeypatch.setattr(build.platform, "machine", lambda: machine)
    assert build.library_path().exists()


def test_a_failed_build_gives_the_compilers_error(monkeypatch):
    monkeypatch.setenv("BROKEN", "1")
    with pytest.raises(build.BuildError, match=r"failed: ops.cc:1: error: no such header$"):
        build.library_path()


def test_with_a_gpu_the_plain_path_is_used_quietly_without_tf32(monkeypatch, caplog):
    monkeypatch.setattr(ops.tf.config, "get_visible_devices", lambda kind: ["GPU:0"])
    ops.tf.config.experimental.enable_tensor_float_32_execution(True)
    assert ops.choose_kernels("auto") is ops.reference
    assert not ops.tf.config.experimental.tensor_float_32_execution_enabled()
    assert not caplog.text
    with pytest.raises(UserError, match="GPU"):
        ops.choose_kernels("compiled")
