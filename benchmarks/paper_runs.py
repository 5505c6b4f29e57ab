"""The runs behind docs/reproduction.md and docs/baselines.md, the most telling first."""

from benchmarks.sources import SAMPLES, SEEDS, Runs, runs_on
from gbsr_tf.settings.catalog import BENCHMARKS

# The systems of the paper's Tables 2 and 4.
SYSTEMS = {
    "paper_lightgcn": "--backbone=lightgcn",
    "paper_graphrec": "--backbone=graphrec --denoiser=none",
    "paper_diffnetpp": "--backbone=diffnetpp --denoiser=none",
    "paper_sociallgn": "--backbone=sociallgn --denoiser=none",
    "paper_none": "--denoiser=none",
    "paper_rule": "--denoiser=rule",
    "paper_esrf": "--denoiser=esrf",
    "paper_gdmsr": "--denoiser=gdmsr",
    "default": "",
    "paper_no_hsic": "--beta=0",
}
# The other rows of its Table 3.
WITH_GBSR = {
    f"paper_{backbone}_gbsr": f"--backbone={backbone} --notrain_scorer"
    for backbone in ("graphrec", "diffnetpp", "sociallgn")
}
# The rows of each table, in the order of its file in flags/sweeps/.
TABLES = {
    "table2": [system for system in SYSTEMS if system != "paper_no_hsic"],
    "table3": [
        *(system for gated in WITH_GBSR for system in (gated.removesuffix("_gbsr"), gated)),
        *("paper_none", "default"),
    ],
    "table4": ["paper_none", "paper_no_hsic", "default"],
}
# Those with no settings of their own to search.
SETTLED = ("default", "paper_none", "paper_no_hsic", "paper_lightgcn", "paper_rule", "paper_esrf")
RELEASED = "--notrain_scorer --select_on=test"
# The paper's Figure 3, under both protocols. The stopping rule's tests replay these too.
CURVES = [
    f"{data}_{system}_0"
    for data in ("douban_book", "yelp")
    for system in ("default", "paper_none", "released")
]


def runs() -> Runs:
    listed: Runs = {}

    def add(data: str, system: str, flags: str, seeds: tuple[int, ...] = (0,)) -> None:
        listed.update(runs_on(data, system, f"{flags} --max_minutes=90", seeds))

    for data in BENCHMARKS:
        add(data, "released", RELEASED)
    # Whether Epinions' gap is GBSR's, the seed's or λ's.
    add("epinions", "lightgcn_s", "--denoiser=none --select_on=test")
    add("epinions", "released", RELEASED, SEEDS[1:])
    add("epinions", "released_l2", f"{RELEASED} --l2=0.001")
    for data in ("epinions", "douban_book"):
        for system in SETTLED:
            add(data, system, SYSTEMS[system])

    # For Figure 4b: the record of this run that the tables quote has no confidences.
    add("douban_book", "default_confidence", SYSTEMS["default"])
    add("epinions", "four_layers", "--layers=4")
    for system, flags in (SYSTEMS | WITH_GBSR).items():
        add("yelp", system, flags)
    # The one backbone that the paper's β hurts on validation.
    add("yelp", "paper_diffnetpp_gbsr_tenth", f"{WITH_GBSR['paper_diffnetpp_gbsr']} --beta=0.2")
    for data in ("epinions", "douban_book"):
        for system, flags in SYSTEMS.items():
            add(data, system, flags)
    # Two that fall short, with their authors' own λ and initial scale.
    add("yelp", "paper_diffnetpp_l2", f"{SYSTEMS['paper_diffnetpp']} --l2=0.01")
    add("yelp", "paper_sociallgn_scale", f"{SYSTEMS['paper_sociallgn']} --init_std=0.1")

    # With the default patience, noise would decide where each of Last.fm's slow rises ends.
    small = "--preset=paper --patience=25"
    trained = {
        system: flags.removesuffix(" --notrain_scorer") for system, flags in WITH_GBSR.items()
    }
    for system, flags in (SYSTEMS | trained).items():
        # Their search chose the paper's rate, at which a run takes four times as long.
        slow = "graphrec" in system or "diffnetpp" in system
        rate = "" if slow else "--learning_rate=0.005"
        phases = "--phase_epochs=50" if system == "paper_esrf" else ""
        add("lastfm", system, f"{small} {rate} {flags} {phases}", SEEDS[:1] if slow else SEEDS)
    add("filmtrust", "default", f"{small} --learning_rate=0.005", SEEDS)
    for data in (*BENCHMARKS, *SAMPLES):
        penalty = "--ease_l2=50" if data == "douban_book" else ""
        add(data, "ease", f"--preset=paper --backbone=ease {penalty}")
    return listed
