"""Which folder, inside its sweep's, each trial runs in."""

import contextlib
import dataclasses
import logging
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.experiments.plan import Trial, describe
from gbsr_tf.runs.folder import RunFolder, digest
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.fields import as_flag

_LABEL_BYTES = 200  # A file's name may have 255.

log = logging.getLogger(__name__)


def with_stored_defaults(
    trials: Sequence[Trial], stored: Sequence[dict[str, Any]], data_hash: str
) -> list[Trial]:
    """Keeps each row of the table at the defaults that it was begun with, should they change.

    So a repeated command finds its trials, and further seeds are of the same system. `stored` has
    the trials of sweep.json.
    """
    earlier: dict[tuple[str, ...], dict[str, Any]] = {}
    for entry in stored:
        if "metrics" in entry and entry["metrics"]["data_hash"] == data_hash:
            earlier.setdefault((entry["system"], *describe(entry["point"])), entry["metrics"])
    result = []
    for trial in trials:
        run = earlier.get((trial.system, *describe(trial.point)))
        if kept := _changed_defaults(trial, run) if run else {}:
            flags = " ".join(as_flag(*item) for item in kept.items())
            log.warning(f"{trial}: keeping the defaults that this sweep was begun with: {flags}")
        result.append(dataclasses.replace(trial, config=dataclasses.replace(trial.config, **kept)))
    return result


def _changed_defaults(trial: Trial, run: dict[str, Any]) -> dict[str, Any]:
    """Returns the run's settings that differ from the trial's, unless either was asked for one."""
    now = trial.config.identity() | {"preset": trial.config.preset}
    then = Config(**run["config"])
    changed = {n: getattr(then, n) for n in now if n != "seed" and getattr(then, n) != now[n]}
    asked = shlex.split(run["command"])  # It has what differed from the defaults of its day.
    is_other = any(n in trial.given or as_flag(n, value) in asked for n, value in changed.items())
    return {} if is_other else changed


def folder_names(trials: Sequence[Trial], sweep: Path, data_hash: str) -> list[str]:
    """A new folder is named for what differs, which is what TensorBoard shows.

    A run is known by its data and settings alone, so trials and sweeps that call it by other names
    share it.
    """
    names = _stored_runs(sweep)
    keys = [_key(trial.config, data_hash) for trial in trials]
    for trial, key in zip(trials, keys, strict=True):
        label = re.sub(r"^\W|[^\w.,=+-]", "_", str(trial).replace(" ", ","))
        names.setdefault(key, f"{label.encode()[:_LABEL_BYTES].decode(errors='ignore')}-{key}")
    return [names[key] for key in keys]


def _stored_runs(sweep: Path) -> dict[str, str]:
    names = {}
    for path in sorted(sweep.glob("*/")):
        with contextlib.suppress(UserError):  # A folder that is no run, or a damaged one.
            manifest = RunFolder(path).manifest()
            names[_key(Config(**manifest["settings"]), manifest["data"])] = path.name
    return names


def _key(config: Config, data_hash: str) -> str:
    return digest([data_hash, config.identity()])
