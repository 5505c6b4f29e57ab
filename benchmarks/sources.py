"""The data that the benchmarks run on. datasets/README.md says where it comes from."""

import os
from collections.abc import Sequence
from pathlib import Path

from gbsr_tf.settings.catalog import BENCHMARKS

SEEDS = (0, 1, 2)
SAMPLES = {
    "lastfm": ("hetrec-lastfm/user_artists.dat", "hetrec-lastfm/user_friends.dat"),
    "filmtrust": ("filmtrust/ratings.txt", "filmtrust/trust.txt"),
}
# Logs that come split by time, in a folder each: the title, then the folder.
TIMED = {
    "foursquare_time": ("Foursquare", "foursquare-by-time"),
    "epinions_time": ("Epinions log", "epinions-by-time"),
}
TITLES = {
    "douban_book": "Douban-Book",
    "yelp": "Yelp",
    "epinions": "Epinions",
    "lastfm": "Last.fm",
    "filmtrust": "FilmTrust",
}

# The flags of each run by its name, which is DATA_SYSTEM_SEED.
Runs = dict[str, list[str]]


def sample_files(name: str) -> list[Path]:
    return [_samples() / file for file in SAMPLES[name]]


def _samples() -> Path:
    return Path(os.environ.get("GBSR_SAMPLES_DIR", "datasets"))


def runs_on(data: str, system: str, flags: str, seeds: Sequence[int] = (0,)) -> Runs:
    if data in BENCHMARKS:
        source = [f"--dataset={data}"]
    else:
        interactions, social = sample_files(data)
        source = [f"--interactions={interactions}", f"--social={social}"]
    return _seeded(f"{data}_{system}", [*source, *flags.split()], seeds)


def timed_runs_on(
    data: str, system: str, flags: str, seeds: Sequence[int] = (0,), tests_on_next: bool = True
) -> Runs:
    files = {"interactions": "past", "social": "follows"} | (
        {"test": "next"} if tests_on_next else {}
    )
    source = [
        f"--{flag}={_samples() / TIMED[data][1] / stem}.csv.gz" for flag, stem in files.items()
    ]
    return _seeded(f"{data}_{system}", [*source, *flags.split()], seeds)


def _seeded(name: str, flags: list[str], seeds: Sequence[int]) -> Runs:
    return {f"{name}_{seed}": [*flags, f"--seed={seed}"] for seed in seeds}
