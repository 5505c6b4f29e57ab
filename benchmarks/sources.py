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
    return [Path(os.environ.get("GBSR_SAMPLES_DIR", "datasets"), file) for file in SAMPLES[name]]


def runs_on(data: str, system: str, flags: str, seeds: Sequence[int] = (0,)) -> Runs:
    if data in BENCHMARKS:
        source = [f"--dataset={data}"]
    else:
        interactions, social = sample_files(data)
        source = [f"--interactions={interactions}", f"--social={social}"]
    return {f"{data}_{system}_{n}": [*source, *flags.split(), f"--seed={n}"] for n in seeds}
