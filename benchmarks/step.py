"""A step on each kernel path beside a yardstick: `python -m benchmarks.step --dataset=yelp`."""

import dataclasses
import sys

from benchmarks.timing import in_fresh_process, step_cost, yardstick_cost
from gbsr_tf.cli.flags import parse
from gbsr_tf.data.sources import load_dataset
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve
from gbsr_tf.training.provenance import hardware


def main() -> None:
    config = resolve(**parse(sys.argv[1:], Config, __doc__))
    data = load_dataset(config)
    costs = {"yardstick": in_fresh_process(yardstick_cost, data.train, data.social, 15)}
    for kernels, repeats in (("compiled", 50), ("tf", 3)):
        settings = dataclasses.replace(config, kernels=kernels)
        cost = in_fresh_process(step_cost, settings, data.train, data.social, repeats)
        costs[f"`{kernels}` step"] = cost
    print(data.name, hardware())
    print("| | Seconds | Yardsticks | Peak GB |\n|---|---|---|---|")
    for name, (seconds, peak) in costs.items():
        print(
            f"| {name} | {seconds:.3f} | {seconds / costs['yardstick'].seconds:.2f} | {peak:.2f} |"
        )


if __name__ == "__main__":
    main()
