"""A sweep's trials: each system, at each point of the grid, with each seed."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.catalog import DENOISERS
from gbsr_tf.settings.config import SOURCES, Config
from gbsr_tf.settings.fields import parse_value
from gbsr_tf.settings.inputs import InputOptions
from gbsr_tf.settings.planting import PlantingOptions
from gbsr_tf.settings.presets import FIELDS, GATE_SETTINGS, resolve

MAX_TRIALS = 10_000
_DATA_SETTINGS = {
    "dataset",
    "select_on",
    *(f.name for f in dataclasses.fields(PlantingOptions)),
    *SOURCES,
    *(f.name for f in dataclasses.fields(InputOptions)),
}


@dataclasses.dataclass(frozen=True)
class Trial:
    """`point` holds its values of the grid's settings; `given` names all flags given."""

    system: str
    point: dict[str, Any]
    config: Config
    given: frozenset[str]

    def __str__(self) -> str:
        return " ".join([self.system, *describe(self.point), f"seed={self.config.seed}"])


def describe(point: dict[str, Any]) -> list[str]:
    values = (value[0] if isinstance(value, list | tuple) else value for value in point.values())
    return [f"{name}={value}" for name, value in zip(point, values, strict=True)]


def plan_trials(
    given: dict[str, Any], systems: Sequence[str], grids: Sequence[str], seeds: int
) -> list[Trial]:
    """Every trial's settings are checked here, before the first one runs.

    Args:
        given: The settings that all trials share.
        systems: Each as "NAME: setting=value setting=value,value". Several values are a grid of
            that system's own. With none, there is one system.
        grids: Each as "setting=value,value", for all systems.
        seeds: How many, counted up from `given`'s seed.
    """
    first_seed, plans = Config(seed=given.get("seed", 0)).seed, {}
    for system in systems or [":"]:
        name, colon, settings = system.partition(":")
        if not colon or name.strip() in plans:
            raise UserError(
                f'--system takes "NAME: flag=value ...", with a new name, not {system!r}.'
            )
        plans[name.strip()] = _values(grids) | _values(settings.split())
    size = seeds * sum(math.prod(map(len, grid.values())) for grid in plans.values())
    if size > MAX_TRIALS:
        raise UserError(f"That is {size:,} trials, and a sweep may have {MAX_TRIALS:,}.")

    trials = []
    for seed, (name, grid) in itertools.product(range(seeds), plans.items()):
        for values in itertools.product(*grid.values()):
            settings_now = dict(zip(grid, values, strict=True))
            config = resolve(**given | settings_now | {"seed": first_seed + seed})
            point = {key: getattr(config, key) for key in grid if len(grid[key]) > 1}
            trials.append(Trial(name or "run", point, config, frozenset(given | settings_now)))
    if all(DENOISERS[trial.config.denoiser].gate is None for trial in trials):
        for name in set(GATE_SETTINGS) & {name for trial in trials for name in trial.point}:
            raise UserError(f"No trial has a gate for {name} to change. Add --preset=paper.")
    return trials


def _values(entries: Iterable[str]) -> dict[str, list[Any]]:
    grid = {}
    for entry in entries:
        name, _, text = entry.removeprefix("--").partition("=")
        if name not in FIELDS or not text:
            raise UserError(f"{entry!r} is not a flag with values, such as beta=1,2,3.")
        if name == "seed":
            raise UserError("Seeds are averaged over, not chosen between. Use --seeds.")
        if name in ("epochs", "max_minutes", "patience", "kernels", "top_k", "run_dir", "data_dir"):
            raise UserError(f"--{name} does not make another run, so all trials must share it.")
        if name in _DATA_SETTINGS:
            raise UserError(
                f"Trials are compared on the same data and protocol, so all must share --{name}."
            )
        if name in grid:
            raise UserError(f"{name} is given twice. List its values once, with commas.")
        grid[name] = list(dict.fromkeys(parse_value(FIELDS[name], v) for v in text.split(",")))
    return grid
