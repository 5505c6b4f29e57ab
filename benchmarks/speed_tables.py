"""The tables of docs/speed.md."""

from benchmarks.cells import NOT_RUN, Rows
from benchmarks.records import load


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
