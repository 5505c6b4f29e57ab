"""How a result came about, for `metrics.json`. Files appear by their base names only."""

import dataclasses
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


def describe(config: Config) -> dict[str, Any]:
    settings = dataclasses.asdict(config)
    settings |= {name: Path(settings[name]).name for name in PATHS if settings[name]}
    return {
        "config": settings,
        "command": _command(settings),
        "commit": _commit(),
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


def _commit() -> str | None:
    if not (PACKAGE.parent / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return done.stdout.strip() or None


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
