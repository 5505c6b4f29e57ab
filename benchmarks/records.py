"""The results that the docs quote: one line of benchmarks/results.jsonl for each name.

A benchmark keeps its figures with `record(name, measure)`, and a table reads them with `load()`.
GBSR_RESULTS names another file to use in its place.
"""

import datetime
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import filelock

from gbsr_tf.common.atomic import replacing
from gbsr_tf.common.errors import UserError
from gbsr_tf.training import provenance

Result = dict[str, Any]


def results_file() -> Path:
    return Path(os.environ.get("GBSR_RESULTS") or Path(__file__).with_name("results.jsonl"))


def curves_file(results: Path | None = None) -> Path:
    """The few learning curves that are kept lie beside the results, in the same form."""
    return (results or results_file()).with_suffix(".curves.jsonl")


def load(path: Path | None = None) -> dict[str, Result]:
    """Returns the results by name."""
    path = path or results_file()
    return _latest(map(json.loads, path.read_bytes().splitlines() if path.exists() else []))


def store(results: Iterable[Result], path: Path | None = None) -> None:
    """Adds results, each in the place of an earlier one of its name. Writers take turns."""
    path = path or results_file()
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        merged = _latest([*load(path).values(), *results])
        with replacing(path, "w") as file:
            for name in sorted(merged):
                file.write(json.dumps(_rounded(merged[name]), separators=(",", ":")) + "\n")


def record(name: str, measure: Callable[[], Result]) -> Result:
    """Calls `measure`, and keeps its figures as `name` with the commit, command and hardware."""
    commit, code = committed(), provenance.code_digest()
    figures = measure()
    if provenance.code_digest() != code:
        raise CodeChangedError(f"The code changed while {name} ran, so it is not kept: {figures}")
    result = {
        "name": name,
        "command": shlex.join(["python", *sys.orig_argv[1:]]),
        "hardware": provenance.hardware(),
        **figures,
        "commit": commit,
        "recorded": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
    }
    store([result])
    return result


class CodeChangedError(UserError):
    pass


def committed() -> str:
    """Returns the commit that holds the code as it is now, or refuses."""
    commit = provenance.commit()
    if commit is None:
        raise UserError("A result must name its commit, so run this in a git clone.")
    if changed := provenance.uncommitted_code():
        raise UserError(f"A result must name its commit. First commit {', '.join(changed)}.")
    return commit


def _latest(results: Iterable[Result]) -> dict[str, Result]:
    """A merge, git's included, can bring two lines of one name."""
    in_order = sorted(results, key=lambda result: result.get("recorded", ""))
    return {result["name"]: result for result in in_order}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return float(f"{value:.7g}") if isinstance(value, float) else value
