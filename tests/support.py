"""Helpers that several test files share."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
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
