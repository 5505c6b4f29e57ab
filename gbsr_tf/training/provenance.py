"""How a result came about, for `metrics.json`. Files appear by their base names only."""

import dataclasses
import hashlib
import importlib.metadata
import os
import platform
import shlex
import subprocess
from pathlib import Path
from typing import Any

from gbsr_tf.common.folders import PACKAGE
from gbsr_tf.settings.config import PATHS, Config
from gbsr_tf.settings.fields import as_flag
from gbsr_tf.settings.presets import resolve

CHECKOUT = PACKAGE.parent
# What can change a figure, as git's pathspecs. Docs, tests and recorded results cannot.
PRODUCT = ("gbsr_tf", "flags", "run.py")
CODE = (*PRODUCT, "benchmarks/*.py")


def describe(config: Config) -> dict[str, Any]:
    settings = dataclasses.asdict(config)
    settings |= {name: Path(settings[name]).name for name in PATHS if settings[name]}
    return {
        "config": settings,
        "command": _command(settings),
        "commit": commit(),
        "hardware": hardware(),
        "versions": {name: _version(name) for name in ("tensorflow", "keras", "numpy")},
    }


def _command(settings: dict[str, Any]) -> str:
    """Returns a command that gives these settings."""
    names = ("dataset", "interactions", "social", "valid", "test", "preset")
    given = {name: settings[name] for name in names if settings[name]}
    if settings["backbone"] != Config.backbone:
        given["backbone"] = settings["backbone"]  # It may have a flagfile of its own.
    implied = dataclasses.asdict(resolve(**given))
    given |= {
        name: value
        for name, value in settings.items()
        if value != implied[name] and name not in PATHS
    }
    return shlex.join(["python", "run.py", *(as_flag(*item) for item in given.items())])


def commit() -> str | None:
    """Returns None outside a git checkout, and ends in -dirty if there is uncommitted code."""
    head = _git("rev-parse", "--short=12", "HEAD").strip()
    return head + "-dirty" * bool(uncommitted_code()) if head else None


def uncommitted_code() -> list[str]:
    changes = _git("status", "--porcelain", "--untracked-files=all", "--", *CODE)
    return [line[3:] for line in changes.splitlines()]


def code_digest() -> str:
    """Changes with the product's files, whether or not they are committed."""
    listed = _git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *PRODUCT)
    digest = hashlib.sha256()
    for name in sorted(set(listed.split("\0"))):
        if (CHECKOUT / name).is_file():
            digest.update(name.encode() + (CHECKOUT / name).read_bytes())
    return digest.hexdigest()[:10]


def _git(*arguments: str) -> str:
    if not (CHECKOUT / ".git").exists():
        return ""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stdout
    except FileNotFoundError:
        return ""


def _version(distribution: str) -> str | None:
    """TensorFlow is also distributed under other names, such as tensorflow-cpu."""
    return next((d.version for d in importlib.metadata.distributions(name=distribution)), None)


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    cores = os.cpu_count()
    return {
        "cpu": next(models, platform.machine()),
        "system": platform.system(),
        "cores": cores,
        "threads": int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or cores,
    }
