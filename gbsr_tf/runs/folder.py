"""The run folder. docs/running.md describes its files."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gbsr_tf.common.atomic import locked, replacing, write_json
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.folders import PACKAGE
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.settings.config import Config

FORMAT_VERSION = 1
RUNS = Path("runs")
SWEEP_SUMMARY = "sweep.json"

log = logging.getLogger(__name__)

History = list[dict[str, Any]]


@dataclasses.dataclass
class Checkpoint:
    """The state after the last whole epoch. Batches and gates need none: the step keys them.

    Attributes:
        history: One record per epoch, which is all that early stopping reads.
        weights: The model's weights.
        optimizer: The optimizer's variables.
        best_weights: The model's weights after the best epoch.
    """

    history: History = dataclasses.field(default_factory=list)
    weights: list[np.ndarray] = dataclasses.field(default_factory=list)
    optimizer: list[np.ndarray] = dataclasses.field(default_factory=list)
    best_weights: list[np.ndarray] = dataclasses.field(default_factory=list)


_ARRAY_GROUPS = ("weights", "optimizer", "best_weights")


@contextlib.contextmanager
def reading(path: Path, cure: str = "Restore it, or train into a new --run_dir.") -> Iterator[Path]:
    """Turns a failure to read one of a run's files into a message."""
    try:
        yield path
    except (
        FileNotFoundError,
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        zipfile.BadZipFile,
    ) as error:
        raise UserError(f"{path} is missing or damaged ({error}). {cure}") from error


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.serving = path / "serving"
        self.tensorboard = path / "tensorboard"
        self._manifest = path / "run.json"
        self._checkpoint = path / "checkpoint.npz"
        self._link_weights = path / "links.npz"
        self._metrics = path / "metrics.json"

    def exists(self) -> bool:
        return self._manifest.exists()

    @contextlib.contextmanager
    def claimed(self, config: Config, data_hash: str) -> Iterator[None]:
        """Holds the folder for one run, against other processes and other identities."""
        if self.path.is_file():
            raise UserError(f"--run_dir must be a folder, and {self.path} is a file.")
        self.path.mkdir(parents=True, exist_ok=True)
        has_files = any(not entry.name.startswith(".") for entry in self.path.iterdir())
        if has_files and not self.exists():
            raise UserError(f"{self.path} holds other files than a run's. Use another --run_dir.")
        with locked(self.path):
            if self.exists():
                self._check_identity(config, data_hash)
            else:
                manifest = {"format": FORMAT_VERSION, "data": data_hash}
                write_json(self._manifest, manifest | {"settings": config.identity()})
            yield

    def _check_identity(self, config: Config, data_hash: str) -> None:
        manifest = self._read_manifest()
        with reading(self._manifest):
            stored = Config(**manifest["settings"]).identity()
            differences = ["the data"] if manifest["data"] != data_hash else []
        differences += [
            f"--{name} ({stored[name]} there, {value} now)"
            for name, value in config.identity().items()
            if stored[name] != value
        ]
        if differences:
            raise UserError(
                f"{self.path} holds another run. It differs in {', '.join(differences)}. "
                "Use another --run_dir, or leave that flag out."
            )

    def _read_manifest(self) -> dict[str, Any]:
        with reading(self._manifest) as path:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] > FORMAT_VERSION:
                raise UserError(f"{self.path} was written by a newer gbsr-tf. Upgrade to open it.")
        return manifest

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        arrays: dict[str, Any] = {"history": np.bytes_(json.dumps(checkpoint.history))}
        for group in _ARRAY_GROUPS:
            arrays |= {f"{group}/{n}": each for n, each in enumerate(getattr(checkpoint, group))}
        with replacing(self._checkpoint) as file:
            np.savez(file, **arrays)

    def load_checkpoint(self) -> Checkpoint:
        if not self._checkpoint.exists():
            return Checkpoint()
        cure = "Delete it to train from the start."
        with reading(self._checkpoint, cure) as path, np.load(path) as arrays:
            groups = {
                group: [arrays[name] for name in arrays.files if name.startswith(f"{group}/")]
                for group in _ARRAY_GROUPS
            }
            return Checkpoint(json.loads(arrays["history"].item()), **groups)

    def save_link_weights(self, found: LinkWeights) -> None:
        with replacing(self._link_weights) as file:
            facts = json.dumps([found.note, found.random_share])
            np.savez(file, confidence=found.confidence, weights=found.weights, facts=facts)

    def load_link_weights(self) -> LinkWeights | None:
        if not self._link_weights.exists():
            return None
        cure = "Delete it to weigh the links again."
        with reading(self._link_weights, cure) as path, np.load(path) as arrays:
            facts = json.loads(arrays["facts"].item())
            return LinkWeights(arrays["confidence"], arrays["weights"], *facts)

    def save_metrics(self, metrics: dict[str, Any]) -> None:
        """Written last, this file marks the run as finished."""
        write_json(self._metrics, metrics)

    def load_metrics(self) -> dict[str, Any] | None:
        if not self._metrics.exists():
            return None
        with reading(self._metrics, "Delete it and repeat the training command.") as path:
            metrics = json.loads(path.read_bytes())
            return {key: metrics[key] for key in ("config", "test", "history")} | metrics

    def mark_newest(self) -> None:
        self._metrics.touch()

    @classmethod
    def finished(cls, path: str | os.PathLike[str] | None) -> "RunFolder":
        """Returns the finished run at `path`, by default the newest one under runs/."""
        if path is None:
            results = sorted(RUNS.glob("*/metrics.json"), key=lambda each: each.stat().st_mtime_ns)
            if not results:
                raise UserError(f"No finished run under {RUNS}/. Train first, or give a --run_dir.")
            path = results[-1].parent
            log.info("Using the newest run, %s", path)
        folder = cls(Path(path).expanduser())
        if (folder.path / SWEEP_SUMMARY).exists():
            raise UserError(f"{path} is a sweep. Its results.csv names each row's run folder.")
        if not folder.exists():
            raise UserError(f"{path} is not a run folder: it has no {folder._manifest.name}.")
        folder._read_manifest()
        if not folder._metrics.exists():
            raise UserError(f"The run in {path} has not finished. Repeat its command to go on.")
        return folder


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def source_digest() -> str:
    """Part of each default folder's name, so that edited code never shows an old result."""
    sources = (path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".cc", ".h"))
    return digest([source.read_text("utf-8") for source in sources])


def run_name(config: Config, data_name: str, *hashes: str) -> str:
    """Returns a readable name that differs with the run's identity and with any of `hashes`."""
    name = "".join(c if c.isalnum() else "_" for c in data_name[:40])
    return f"{name}-{config.backbone}-{config.denoiser}-{digest([hashes, config.identity()])}"
