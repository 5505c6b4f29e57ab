"""The runs behind docs/tuned.md."""

from benchmarks.sources import SAMPLES, SEEDS, Runs, runs_on
from gbsr_tf.settings.catalog import BENCHMARKS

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


def runs() -> Runs:
    listed: Runs = {}
    for data in (*BENCHMARKS, *SAMPLES):
        listed |= runs_on(data, "tuned", "--preset=tuned", SEEDS)
    for name, flags in VARIANTS.items():
        is_about_links = name in ("none", "no_links")
        for data in (*BENCHMARKS, "lastfm") if is_about_links else ("yelp", "lastfm"):
            listed |= runs_on(data, f"tuned_{name}", f"--preset=tuned {flags}")
    # Without the spectral term, the best popularity weight lies outside this dataset's list.
    flags = "--preset=tuned --spectral_weight=0 --popularity_weight=0.1,0.125,0.15"
    listed |= runs_on("douban_book", "tuned_no_spectral", flags)
    for share in FAKE_SHARES:
        for data, denoisers in (("lastfm", "none gbsr evidence"), ("yelp", "none evidence")):
            for denoiser in denoisers.split():
                flags = f"--preset=tuned --denoiser={denoiser} --fake_links={share}"
                listed |= runs_on(data, f"fake_{share}_{denoiser}", flags)
    return listed
