"""The tables of docs/speed.md."""

from benchmarks.cells import NOT_RUN, Rows
from benchmarks.records import Result, load

SIZES = {"1x": "1×", "10x": "10×", "50x": "50×", "wide": "Wide"}
COMMANDS = {
    "train": "The default run",
    "python_train": "`gbsr_tf.train` on frames",
    "recommend_one": "`recommend` for one user",
    "recommend": "`recommend` for all",
    "python_recommend": "`Run.recommend()`",
    "similar": "`similar`",
    "export": "`export`",
    "report": "`report`",
    "links": "`links`",
}


def _by_size(costs: list[Result | None]) -> list[str]:
    cells = [f"{c['seconds']:.1f} s, {c['peak_gb']:.1f} GB" if c else NOT_RUN for c in costs]
    small, large = costs[:2]
    return [*cells, f"{large['seconds'] / small['seconds']:.1f}" if small and large else ""]


def _sizes() -> list[Result]:
    results = load()
    return [results.get(f"commands_{size}", {}) for size in SIZES]


def command_costs() -> Rows:
    yield ["", *SIZES.values(), "10× over 1×"]
    for name, label in COMMANDS.items():
        yield [label, *_by_size([size.get("commands", {}).get(name) for size in _sizes()])]
    shares = (size.get("share_of_exact") for size in _sizes())
    yield ["Share of the exact top 20", *(f"{s:.1%}" if s else "" for s in shares), ""]


def step_by_step() -> Rows:
    yield ["Step of the default run", *SIZES.values(), "10× over 1×"]
    steps: list[Result] = [size["commands"]["train"]["steps"] if size else {} for size in _sizes()]
    for name in steps[0]:
        yield [name, *_by_size([each.get(name) for each in steps])]


def yelp_costs() -> Rows:
    yield ["On Yelp", "Seconds", "Yardsticks", "Peak GB"]
    if result := load().get("commands_yelp"):
        costs = result["commands"]
        rows = {
            "The yardstick": {"seconds": result["yardstick_seconds"]},
            "`--preset=tuned`, the whole command": costs["tuned"],
            "`recommend --k=20` for all, from that run": costs["recommend"],
            "`--preset=tuned --epochs=0`, with its validation and test": costs["closed_form"],
            "`implicit`'s ALS: one fit, and 20 items for all": costs["als"]["steps"]["ALS"],
        }
        for label, cost in rows.items():
            yardsticks = cost["seconds"] / result["yardstick_seconds"]
            peak = f"{cost['peak_gb']:.1f}" if "peak_gb" in cost else ""
            yield [label, f"{cost['seconds']:.3g}", f"{yardsticks:.0f}", peak]


def step_costs() -> Rows:
    result = load().get("step")
    yield ["", "Seconds", "Yardsticks", "Peak GB"]
    for name in ("yardstick", "compiled", "tf"):
        label = name if name == "yardstick" else f"`{name}` step"
        if result is None:
            yield [label, NOT_RUN, "", ""]
            continue
        seconds, peak = result[name]["seconds"], result[name]["peak_gb"]
        ratio = seconds / result["yardstick"]["seconds"]
        yield [label, f"{seconds:.3f}", f"{ratio:.2f}", f"{peak:.2f}"]


def step_hardware() -> Rows:
    result = load().get("step")
    yield ["Data", "CPU", "Threads", "Commit"]
    if result is None:
        yield [NOT_RUN, "", "", ""]
    else:
        hardware = result["hardware"]
        yield [result["data"], hardware["cpu"], str(hardware["threads"]), result["commit"][:7]]
