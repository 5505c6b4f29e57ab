"""The compiled step on graphs of 1 and 10 times Yelp's size: `python -m benchmarks.scaling`."""

import numpy as np

from benchmarks.timing import Cost, in_fresh_process, step_cost
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.settings.config import Config
from gbsr_tf.training.provenance import hardware

USERS, ITEMS, PAIRS, FRIENDSHIPS = 19_539, 22_228, 367_645, 363_692


def cost_at(scale: int) -> Cost:
    """Degrees are log-normal and there are no communities, which is the worst case for caches."""
    rng = np.random.default_rng(0)
    users, items = scale * USERS, scale * ITEMS

    def draw(nodes: int, shape: tuple[int, ...]) -> np.ndarray:
        appeal = rng.lognormal(0, 1.2, nodes)
        return rng.choice(nodes, shape, p=appeal / appeal.sum())

    pairs = pair_matrix(
        draw(users, (scale * PAIRS,)), draw(items, (scale * PAIRS,)), (users, items)
    )
    ends = draw(users, (2, scale * FRIENDSHIPS))
    links = pair_matrix(ends.ravel(), ends[::-1].ravel(), (users, users))
    return step_cost(Config(kernels="compiled"), pairs, links, repeats=70 // scale)


def main() -> None:
    costs = {scale: in_fresh_process(cost_at, scale) for scale in (1, 10)}
    print(hardware())
    print("| Size | Seconds | Ratio | Peak GB | Ratio |\n|---|---|---|---|---|")
    for scale, (seconds, peak) in costs.items():
        slower, larger = seconds / costs[1].seconds, peak / costs[1].peak_gb
        print(f"| {scale} × Yelp | {seconds:.3f} | {slower:.1f} | {peak:.2f} | {larger:.1f} |")


if __name__ == "__main__":
    main()
