"""Compiles the C++ ops at first use, into the user's cache folder."""

import hashlib
import logging
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

import filelock
import tensorflow as tf

from gbsr_tf.common.folders import cache_dir

SOURCE = Path(__file__).parent / "native" / "ops.cc"
# Hidden symbols keep Eigen code built for this CPU apart from TensorFlow's own copy of it.
_FLAGS = ["-O3", "-ffp-contract=fast", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"]

log = logging.getLogger(__name__)


class BuildError(Exception):
    """The ops cannot be compiled or loaded here; the message is the cause, on one line."""


def library_path() -> Path:
    """Returns the library for this TensorFlow, source and CPU, compiling it if need be."""
    compiler = [*shlex.split(os.environ.get("CXX") or "c++"), *_FLAGS]
    # On Arm, -mcpu is the spelling that every compiler knows: older clang refuses -march=native.
    is_arm = platform.machine().lower().startswith(("arm", "aarch"))
    compiler.append("-mcpu=native" if is_arm else "-march=native")
    # The compiler's predefined macros name its version and each CPU feature that it will use.
    macros = _run([*compiler, "-dM", "-E", "-x", "c++", os.devnull])
    flags = tf.sysconfig.get_compile_flags(), tf.sysconfig.get_link_flags()
    key = hashlib.sha256(repr([compiler, flags, sorted(macros.splitlines())]).encode())
    for source in [SOURCE, *sorted(SOURCE.parent.glob("*.h"))]:
        key.update(source.read_bytes())
    library = cache_dir() / "kernels" / f"tf-{tf.__version__}-{key.hexdigest()[:16]}.so"
    if not _is_whole(library):
        try:
            library.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(library.with_suffix(".lock")):
                if not _is_whole(library):
                    _compile(compiler, library)
        except OSError as error:
            raise BuildError(f"cannot write to {library.parent}: {error.strerror}") from error
    return library


def _compile(compiler: list[str], library: Path) -> None:
    log.info("Compiling the CPU kernels. This happens once and takes about half a minute.")
    # The compiler of a killed run can outlive it, so each process writes a file of its own.
    partial = library.with_suffix(f".{os.getpid()}.partial")
    linking = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    linking += ["-shared", "-o", str(partial), *tf.sysconfig.get_link_flags()]
    _run([*compiler, "-w", *tf.sysconfig.get_compile_flags(), str(SOURCE), *linking])
    library.with_suffix(".sha256").write_bytes(_checksum(partial))
    partial.replace(library)


def _is_whole(library: Path) -> bool:
    """Loading a truncated library is a bus error, which nothing can catch."""
    try:
        return library.with_suffix(".sha256").read_bytes() == _checksum(library)
    except OSError:
        return False


def _checksum(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).hexdigest().encode()


def _run(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BuildError(f"no C++ compiler named {command[0]}; install g++ or set CXX") from error
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise BuildError(f"{command[0]} failed: {cause.strip()}")
    return done.stdout
