"""The one migration: what earlier releases stored, as today's code reads it.

It works in memory, so an old folder opens without being written to. Format 2 added checksums, the
time, the preset and the marks on planted links; readers do without each where it is absent.
"""

from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.ranking.ranker import ACTIVITY_KNOTS

FORMAT_VERSION = 2

# For each earlier format, the settings that came after it, with the value that its runs had in
# effect. A new setting that affects a run takes one line here, and then any default.
LATER_SETTINGS: dict[int, dict[str, Any]] = {
    1: {
        "fake_kind": "rewired",
        "fake_returned": 1.0,
        "split": "random",
        "dropout": 0,
        "epoch_steps": 0,
        "finish_share": 0,
        "newcomer_share": 0,
        "taste_weight": 1,
        "neighbour_weight": 0,
        "friend_weight": 0,
        "played_taste_weight": 0,
        "recent_taste_weight": 0,
        "recent_popularity_weight": 0,
        "trend_weight": 0,
        "recent_friend_weight": 0,
    },
}

# Format 1 did not record the preset of an unfinished run. Its `tuned` set these, among others.
_TUNED_IN_FORMAT_1 = {
    "loss": "softmax",
    "readout": "neighbours",
    "init_std": 0.1,
    "momentum": 0.5,
    "weight_decay": 0.1,
}


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns the contents of a `run.json`."""
    settings = _upgrade_settings(manifest["settings"], manifest["format"])
    if "preset" not in settings:
        marks = sum(settings[name] == value for name, value in _TUNED_IN_FORMAT_1.items())
        settings["preset"] = "tuned" if 2 * marks > len(_TUNED_IN_FORMAT_1) else "paper"
    return {"time": None} | manifest | {"format": FORMAT_VERSION, "settings": settings}


def upgrade_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    """Returns the contents of a `metrics.json`."""
    config = _upgrade_settings(metrics["config"], metrics.get("format", 1))
    later: dict[str, Any] = {"version": None, "comparison": {}, "coverage": {}}
    # Format 1 listed every group, even an empty one, so each ends where the next begins.
    stored = metrics.get("test_by_activity", [])
    ends = [*(group["from_items"] - 1 for group in stored[1:]), None]
    groups = [{"to_items": end, "intervals": {}} | g for g, end in zip(stored, ends, strict=False)]
    today = {"format": FORMAT_VERSION, "config": config, "test_by_activity": groups}
    return later | metrics | today


def upgrade_arrays(arrays: dict[str, Any]) -> dict[str, Any]:
    """Returns the contents of a `serving/arrays.npz`. Format 1's score was one product."""
    if "users" not in arrays:
        return arrays
    known, (followers, friends) = arrays["known"], arrays["links"]
    return {f"table/{name}": arrays[name] for name in ("users", "items", "parts")} | {
        "profile/items": known,
        "profile/friends": pair_matrix(followers, friends, (known.shape[0],) * 2),
        "weight/taste": np.ones(len(ACTIVITY_KNOTS)),
    }


def upgrade_sweep(sweep: dict[str, Any]) -> dict[str, Any]:
    """Returns the contents of a `sweep.json`, which holds each trial's metrics."""
    trials = [
        trial | {"metrics": upgrade_metrics(trial["metrics"])} if "metrics" in trial else trial
        for trial in sweep["trials"]
    ]
    return sweep | {"format": FORMAT_VERSION, "trials": trials}


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"This run has format {version}, so a newer gbsr-tf wrote it. Upgrade to open it."
        )


def _upgrade_settings(settings: dict[str, Any], version: int) -> dict[str, Any]:
    check_format(version)
    for earlier in range(version, FORMAT_VERSION):
        settings = LATER_SETTINGS[earlier] | settings
    return dict(settings)
