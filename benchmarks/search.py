"""Runs and records the baselines' search on Last.fm: `python -m benchmarks.search`."""

import subprocess
import sys

from benchmarks.experiments import FOLDERS
from benchmarks.records import Result, record
from benchmarks.sources import sample_files
from gbsr_tf.experiments.sweep import load_sweep
from gbsr_tf.runs.folder import source_digest
from gbsr_tf.training.provenance import CHECKOUT

SEARCH = CHECKOUT / "flags" / "sweeps" / "baselines.flags"
SEARCHED = ("learning_rate", "l2", "init_std", "dropout", "prune_share")


def search() -> Result:
    """Keeps no test figure, so none can steer the choice. Trials that have been run are reused."""
    folder = FOLDERS / f"search-{source_digest()}"
    interactions, social = sample_files("lastfm")
    flags = {"interactions": interactions, "social": social, "flagfile": SEARCH, "run_dir": folder}
    command = [sys.executable, str(CHECKOUT / "run.py"), "sweep"]
    subprocess.run([*command, *(f"--{name}={value}" for name, value in flags.items())], check=True)
    runs = {trial["system"]: trial["metrics"] for trial in load_sweep(folder)["trials"]}
    return {
        "trials": {
            name: {key: run["config"][key] for key in SEARCHED}
            | {key: run[key] for key in ("validation", "best_epoch", "stopped", "commit")}
            for name, run in runs.items()
        }
    }


if __name__ == "__main__":
    record("lastfm_search", search)
