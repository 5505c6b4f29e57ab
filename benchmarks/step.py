"""A step on each kernel path beside a yardstick: `python -m benchmarks.step --dataset=yelp`."""

import dataclasses
import sys

from benchmarks.records import Result, record
from benchmarks.speed_tables import step_costs
from benchmarks.timing import in_fresh_process, step_cost, yardstick_cost
from gbsr_tf.cli.flags import parse
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve


def measure(config: Config) -> Result:
    data = load_dataset(config)
    costs = {"yardstick": in_fresh_process(yardstick_cost, data.train, data.social, 15)}
    for kernels, repeats in (("compiled", 50), ("tf", 3)):
        settings = dataclasses.replace(config, kernels=kernels)
        costs[kernels] = in_fresh_process(step_cost, settings, data.train, data.social, repeats)
    return {"data": data.name} | {name: cost._asdict() for name, cost in costs.items()}


def main() -> None:
    config = resolve(**parse(sys.argv[1:], Config, __doc__))
    record("step", lambda: measure(config))
    for row in step_costs():
        print(*(cell.ljust(16) for cell in row))


if __name__ == "__main__":
    main()
