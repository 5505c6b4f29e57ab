"""Builds a `Config` from the flagfiles in flags/ and the settings that a user gave."""

import dataclasses
import difflib
import logging
from typing import Any

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.folders import FLAGS
from gbsr_tf.settings.catalog import BACKBONES, BENCHMARKS, DENOISERS
from gbsr_tf.settings.config import SOURCES, Config, Method
from gbsr_tf.settings.fields import as_flag, parse_value, value_type
from gbsr_tf.settings.inputs import InputOptions
from gbsr_tf.settings.score import LEARNED_TERMS

FIELDS = {field.name: field for field in dataclasses.fields(Config)}
_FILE_OPTIONS = {field.name for field in dataclasses.fields(InputOptions)} - {"split_seed"}
GATE_SETTINGS = ("beta", "sigma2", "epsilon", "temperature", "hsic", "train_scorer")

log = logging.getLogger(__name__)


def resolve(**given: Any) -> Config:
    """Later ones win: the defaults, the flagfiles of the choices, then `given`."""
    for name in given.keys() - FIELDS.keys():
        close = difflib.get_close_matches(name, FIELDS, n=1)
        raise UserError(f"Unknown setting {name!r}." + "".join(f" Try {c!r}." for c in close))
    given = {name: value for name, value in given.items() if value is not None}
    files = [name for name in SOURCES if name in given]
    if files and "dataset" in given:
        raise UserError(f"Give either --dataset or your own files (--{files[0]}), not both.")
    if files and "interactions" not in given:
        raise UserError(f"--{files[0]} needs --interactions, your file of user, item pairs.")
    if not files:
        given.setdefault("dataset", "demo")
        for name in given.keys() & _FILE_OPTIONS:
            if given[name] != FIELDS[name].default:
                raise UserError(f"--{name} applies only to your own files; see --interactions.")
    elif "social" not in given:
        if given.get("denoiser", "none") != "none":
            raise UserError(f"--denoiser={given['denoiser']} needs --social, your file of links.")
        given.setdefault("backbone", "lightgcn")
    given.setdefault("preset", "tuned" if files else "paper")

    # A name is checked before it becomes part of a path.
    names = {name: given.get(name) for name in ("dataset", "preset", "backbone") if name in given}
    chosen = Config(**names, denoiser="none")  # type: ignore[arg-type]
    settings: dict[str, Any] = {}
    # A backbone's file comes last: it holds what that backbone needs under any recipe.
    for stem in (chosen.dataset, chosen.preset, chosen.backbone):
        settings |= read_flagfile(stem)
    if not BACKBONES[chosen.backbone].reads_links:
        settings["denoiser"] = "none"
    elif files and "social" not in given:
        raise UserError(f"--backbone={chosen.backbone} needs --social, your file of links.")
    if "batch_size" in given:
        settings["epoch_steps"] = 0
    if given.get("epochs") == 0 and BACKBONES[chosen.backbone].is_trained:
        settings |= {f"{term}_weight": 0 for term in LEARNED_TERMS}
    config = Config(**settings | given)
    idle = [f"--{name}" for name in GATE_SETTINGS if name in given]
    if idle and DENOISERS[config.denoiser].gate is None:
        log.warning(
            f"{', '.join(idle)}: no effect with --denoiser={config.denoiser}. The paper's method, "
            "which they belong to, is --preset=paper --denoiser=gbsr."
        )
    return config


def read_flagfile(stem: str | None) -> dict[str, Any]:
    """Returns the settings in flags/<stem>.flags, if there is such a file."""
    path = FLAGS / f"{stem}.flags"
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    switches = {
        as_flag(name, state): {name: state}
        for name, field in FIELDS.items()
        if value_type(field) is bool
        for state in (True, False)
    }
    settings: dict[str, Any] = {}
    for line in map(str.strip, lines):
        name, _, text = line.removeprefix("--").partition("=")
        if line in switches:
            settings |= switches[line]
        elif name in FIELDS and text:
            settings[name] = parse_value(FIELDS[name], text)
        elif line and not line.startswith(("#", "//")):
            raise UserError(f"{path}: {line!r} is not a known --name=value, --name or --noname.")
    return settings


def beside_the_paper(config: Config) -> str:
    """Says whose method a run follows. The paper and its authors' code differ in HSIC."""
    flags = differences_from_paper(config)
    if config.preset != "paper":
        recipe = Config(**read_flagfile(config.preset))
        implied = {as_flag(name, value) for name, value in vars(recipe).items()}
        flags = [
            f"--preset={config.preset} (our own recipe)",
            *(f for f in flags if f not in implied),
        ]
    differences = " ".join(flags)
    if config.uses_hsic and config.hsic == "released":
        note = "HSIC, which follows the authors' code (--hsic=paper is Eq. 11 and 13 as printed)"
        differences = f"{differences}, and {note}" if differences else note
    elif config.uses_hsic:
        differences = f"{differences or 'nothing'}. HSIC is as printed, not as in the authors' code"
    return f"Differs from the paper in: {differences or 'nothing'}"


def differences_from_paper(config: Config) -> list[str]:
    """Returns, as flags, how the method differs from the paper's on this dataset, HSIC aside."""
    paper = Config(**read_flagfile(config.dataset) if config.dataset in BENCHMARKS else {})
    names = [field.name for field in dataclasses.fields(Method) if field.name != "hsic"]
    return [
        as_flag(name, getattr(config, name))
        for name in names
        if getattr(config, name) != getattr(paper, name)
    ]
