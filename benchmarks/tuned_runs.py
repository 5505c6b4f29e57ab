"""The runs behind docs/tuned.md. `benchmarks.controls` has those that need other data."""

from benchmarks.sources import SEEDS, Runs, runs_on
from gbsr_tf.settings.catalog import BENCHMARKS

COMPARED = (*BENCHMARKS, "lastfm")
# Changes to the tuned recipe, one at a time.
WITHOUT = {
    "no_friend": "--friend_weight=0",
    "no_popularity": "--popularity_weight=0",
    "no_spectral": "--spectral_weight=0",
    "no_neighbour": "--neighbour_weight=0",
    "no_training": "--epochs=0",
}
TAKEN_APART = ("yelp", "epinions")
FAKE_SHARE = 2


def runs() -> Runs:
    listed: Runs = {}
    for data in (*COMPARED, "filmtrust"):
        listed |= runs_on(data, "tuned", "--preset=tuned", SEEDS)
    for name, flags in (("no_links", "--backbone=lightgcn"), ("none", "--denoiser=none")):
        for data in COMPARED:
            seeds = SEEDS if data in ("yelp", "lastfm") else (0,)
            listed |= runs_on(data, f"tuned_{name}", f"--preset=tuned {flags}", seeds)
    for denoiser in ("evidence", "none"):
        flags = f"--preset=tuned --denoiser={denoiser} --fake_links={FAKE_SHARE}"
        listed |= runs_on("yelp", f"fake_{FAKE_SHARE}_{denoiser}", flags)
    for data in TAKEN_APART:
        for name, flags in WITHOUT.items():
            listed |= runs_on(data, f"tuned_{name}", f"--preset=tuned {flags}")
    return listed
