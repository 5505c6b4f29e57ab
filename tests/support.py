"""Helpers that several test files share."""

import contextlib
import csv
import errno
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
RELEASED = ROOT / "tests" / "released"
RUN_PY = [sys.executable, str(ROOT / "run.py")]


def user_environment(**variables):
    """Without the TensorFlow settings that this process made for itself."""
    return {k: v for k, v in os.environ.items() if not k.startswith("TF_")} | variables


def run_process(*arguments, env=None, **options):
    command = [*RUN_PY, *map(str, arguments)]
    env = user_environment(**env or {})
    return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", **options)


def metrics_of(folder):
    return json.loads((Path(folder) / "metrics.json").read_text())


def saved_arrays(folder):
    with np.load(Path(folder) / "serving" / "arrays.npz") as arrays:
        return {name: arrays[name].tobytes() for name in arrays.files}


def numbers_of(folder):
    """Everything that a run computed, less its timings."""
    metrics = metrics_of(folder)
    history = [{k: v for k, v in r.items() if "seconds" not in k} for r in metrics["history"]]
    return metrics["test"], metrics["best_epoch"], history, saved_arrays(folder)


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def write_pairs(name, pairs, header="user,item"):
    """Writes pairs, or text such as "a,x b,y", to a CSV file and returns its name."""
    rows = [pair.split(",") for pair in pairs.split()] if isinstance(pairs, str) else pairs
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return name


def own_files(clicks, follows):
    clicks, follows = write_pairs("c.csv", clicks), write_pairs("f.csv", follows, "user,friend")
    return f"--interactions={clicks}", f"--social={follows}"


def named_pairs(matrix, row_ids, column_ids):
    return [(row_ids[a], column_ids[b]) for a, b in zip(*matrix.nonzero(), strict=True)]


def contents(root):
    return {str(path): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


@contextlib.contextmanager
def read_only(folder):
    """As a read-only mount would, which unlike permissions also binds the superuser."""
    root = Path(folder).resolve()

    def guarded(real, writes):
        def call(path, *arguments, **options):
            is_inside = not isinstance(path, int) and Path(path).resolve().is_relative_to(root)
            if is_inside and writes(*arguments, **options):
                raise OSError(errno.EROFS, "Read-only file system", str(path))
            return real(path, *arguments, **options)

        return call

    changing = os.O_WRONLY | os.O_RDWR | os.O_CREAT
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "open", guarded(os.open, lambda flags, *_, **__: flags & changing))
        patch.setattr(io, "open", guarded(io.open, lambda mode="r", *_, **__: mode[0] != "r"))
        for name in ("utime", "replace", "unlink"):
            patch.setattr(os, name, guarded(getattr(os, name), lambda *_, **__: True))
        yield


def interrupt_at_step(step, patch):
    """Makes Ctrl-C come at one removal or renaming of a visible file, counted from 0."""
    steps = iter(range(10**6))

    def counted(real):
        def call(*paths, **options):
            if not Path(paths[-1]).name.startswith(".") and next(steps) == step:
                raise KeyboardInterrupt
            return real(*paths, **options)

        return call

    for name in ("replace", "unlink"):
        patch.setattr(os, name, counted(getattr(os, name)))


def blocks(page, language):
    """Returns the code blocks of one of the docs."""
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
