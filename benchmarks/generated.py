"""Made-up data of any size: power laws in activity and popularity, and communities of taste."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

USERS_IN_A_COMMUNITY, STRAY_SHARE = 400, 0.3


class Shape(NamedTuple):
    users: int
    items: int
    pairs: int
    links: int


def _times(scale: int) -> Shape:
    return Shape(40_000 * scale, 20_000 * scale, 400_000 * scale, 400_000 * scale)


SHAPES = {
    "1x": _times(1),
    "10x": _times(10),
    "50x": _times(50),
    "wide": Shape(30_000, 400_000, 2_000_000, 200_000),
}


def write(shape: Shape, folder: Path) -> tuple[Path, Path]:
    """Returns clicks.csv and follows.csv. Number n belongs to community n mod their count."""
    rng, communities = np.random.default_rng(0), shape.users // USERS_IN_A_COMMUNITY

    def skewed(count: int, size: int, power: float) -> np.ndarray:
        """The chance of n falls as n^(1 / power − 1)."""
        return (count * rng.random(size) ** power).astype(int)

    def table(rows: int, count: int, power: float) -> tuple[np.ndarray, np.ndarray]:
        users = skewed(shape.users, rows, 1.7)
        near = skewed(count // communities, rows, power) * communities + users % communities
        return users, np.where(rng.random(rows) < STRAY_SHARE, skewed(count, rows, power), near)

    paths = folder / "clicks.csv", folder / "follows.csv"
    tables = table(shape.pairs, shape.items, 2.5), table(shape.links, shape.users, 2)
    for path, name, (users, others) in zip(paths, ("item", "friend"), tables, strict=True):
        pd.DataFrame({"user": users, name: others}).to_csv(path, index=False)
    return paths
