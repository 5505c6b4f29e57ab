"""Every run that the docs quote: `python -m benchmarks.experiments 'yelp_tuned_*' ...`.

Runs each one whose name matches and that has no result yet, and keeps its `metrics.json` as
benchmarks/results/<name>.json. GBSR_SAMPLES_DIR must name a folder that holds hetrec-lastfm/
and filmtrust/ for the runs on those; datasets/README.md says where they come from.
"""

import fnmatch
import os
import shutil
import subprocess
import sys
from pathlib import Path

from gbsr_tf.settings.catalog import BENCHMARKS

RESULTS = Path(__file__).with_name("results")
SEEDS = (0, 1, 2)
SAMPLES = {
    "lastfm": ("hetrec-lastfm/user_artists.dat", "hetrec-lastfm/user_friends.dat"),
    "filmtrust": ("filmtrust/ratings.txt", "filmtrust/trust.txt"),
}
# Changes to the tuned recipe, one at a time.
VARIANTS = {
    "none": "--denoiser=none",
    "no_links": "--backbone=lightgcn",
    "no_spectral": "--spectral_weight=0",
    "no_popularity": "--popularity_weight=0",
    "layer_0": "--readout=mean",
    "bpr": "--loss=bpr",
    "dim_128": "--dim=128",
    "gbsr": "--denoiser=gbsr",
}
FAKE_SHARES = (0.5, 2)
# The paper's other systems. GBSR itself is "default".
BASELINES = {
    "lightgcn": "--backbone=lightgcn",
    "graphrec": "--backbone=graphrec --denoiser=none",
    "diffnetpp": "--backbone=diffnetpp --denoiser=none",
    "sociallgn": "--backbone=sociallgn --denoiser=none",
    "none": "--denoiser=none",
    "rule": "--denoiser=rule",
    "esrf": "--denoiser=esrf",
    "gdmsr": "--denoiser=gdmsr",
    "no_hsic": "--beta=0",
}
# At the default rate, SocialLGN stays level with popularity for dozens of epochs.
ON_YELP = {"sociallgn": "--learning_rate=0.005"}
ON_OTHER_BACKBONES = ("graphrec", "diffnetpp", "sociallgn")


def sample_files(name: str) -> list[Path]:
    return [Path(os.environ.get("GBSR_SAMPLES_DIR", "datasets"), file) for file in SAMPLES[name]]


def _data_flags(data: str) -> list[str]:
    if data in BENCHMARKS:
        return [f"--dataset={data}"]
    interactions, social = sample_files(data)
    return [f"--interactions={interactions}", f"--social={social}"]


def experiments() -> dict[str, list[str]]:
    """Returns the flags of each run by its name, which ends in its seed."""
    runs = {}

    def add(data: str, name: str, flags: str, seeds: tuple[int, ...] = (0,)) -> None:
        for seed in seeds:
            runs[f"{data}_{name}_{seed}"] = [*_data_flags(data), *flags.split(), f"--seed={seed}"]

    for data in BENCHMARKS:
        add(data, "default", "")
        add(data, "released", "--notrain_scorer --select_on=test")
        add(data, "tuned", "--preset=tuned", SEEDS)
    add("yelp", "lightgcn_s", "--denoiser=none --select_on=test")
    add("epinions", "four_layers", "--layers=4")
    # With the default patience, noise would decide where each of Last.fm's slow rises ends.
    small = "--preset=paper --learning_rate=0.005 --patience=25"
    add("lastfm", "default", small, SEEDS)
    for name, flags in BASELINES.items():
        add(
            "lastfm",
            f"paper_{name}",
            f"{small} {flags}" + " --phase_epochs=50" * (name == "esrf"),
            SEEDS,
        )
        add("yelp", f"paper_{name}", f"{flags} --max_minutes=90 {ON_YELP.get(name, '')}")
    # Two that fall short, with their authors' own λ and initial scale.
    add("yelp", "paper_diffnetpp_l2", f"{BASELINES['diffnetpp']} --l2=0.01 --max_minutes=90")
    flags = f"{BASELINES['sociallgn']} {ON_YELP['sociallgn']} --init_std=0.1 --max_minutes=90"
    add("yelp", "paper_sociallgn_scale", flags)
    for backbone in ON_OTHER_BACKBONES:
        add("lastfm", f"paper_{backbone}_gbsr", f"{small} --backbone={backbone}", SEEDS)
    for data in (*BENCHMARKS, "lastfm"):
        add(
            data,
            "ease",
            "--preset=paper --backbone=ease" + " --ease_l2=50" * (data == "douban_book"),
        )
    for data in SAMPLES:
        add(data, "tuned", "", SEEDS)
    for name, flags in VARIANTS.items():
        is_about_links = name in ("none", "no_links")
        for data in (*BENCHMARKS, "lastfm") if is_about_links else ("yelp", "lastfm"):
            add(data, f"tuned_{name}", f"--preset=tuned {flags}")
    # Without the spectral term, the best popularity weight lies outside this dataset's list.
    flags = "--preset=tuned --spectral_weight=0 --popularity_weight=0.1,0.125,0.15"
    add("douban_book", "tuned_no_spectral", flags)
    for share in FAKE_SHARES:
        for data, denoisers in (("lastfm", "none gbsr evidence"), ("yelp", "none evidence")):
            for denoiser in denoisers.split():
                flags = f"--preset=tuned --denoiser={denoiser} --fake_links={share}"
                add(data, f"fake_{share}_{denoiser}", flags)
    return runs


def main(patterns: list[str]) -> None:
    for name, flags in experiments().items():
        result, folder = RESULTS / f"{name}.json", Path("runs", name)
        if not result.exists() and any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            command = [sys.executable, "run.py", *flags, f"--run_dir={folder}"]
            subprocess.run(command, check=True)
            shutil.copy(folder / "metrics.json", result)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
