"""The run folder. docs/running.md describes its files."""

import contextlib
import dataclasses
import datetime
import hashlib
import json
import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gbsr_tf.common.atomic import Replacement, locked, replacing, write_json
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.folders import PACKAGE
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.runs.formats import FORMAT_VERSION, upgrade_manifest, upgrade_metrics
from gbsr_tf.runs.saved import FILES, REWRITE, Serving
from gbsr_tf.runs.scored_split import ScoredSplit
from gbsr_tf.runs.storage import read_arrays, reading, write_arrays
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.fields import as_flag
from gbsr_tf.settings.presets import resolve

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


class RunFolder:
    def __init__(self, path: Path, cure: str | None = None) -> None:
        """`cure` is the advice on a damaged result, where training again is not."""
        self.path, self.cure = path, cure
        self.serving = path / "serving"
        self.tensorboard = path / "tensorboard"
        self.split = path / "split.npz"
        self._manifest = path / "run.json"
        self._checkpoint = path / "checkpoint.npz"
        self._link_weights = path / "links.npz"
        self._metrics = path / "metrics.json"

    def exists(self) -> bool:
        return self._manifest.exists()

    def result_files(self) -> list[Path]:
        """Returns the files that are read once a run has finished."""
        files = [
            self._manifest,
            *(self.serving / name for name in FILES),
            self.split,
            self._metrics,
        ]
        return [file for file in files if file.exists()]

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
            settings = config.identity() | {"preset": config.preset}
            if self.exists():
                self.check_identity(config, data_hash)
                settings = self.manifest()["settings"] | settings
            manifest = {"format": FORMAT_VERSION, "data": data_hash, "settings": settings}
            write_json(self._manifest, manifest | {"checksum": digest(settings), "time": _now()})
            yield

    def manifest(self) -> dict[str, Any]:
        """Returns `run.json` in today's format."""
        with reading(self._manifest, self.cure) as path:
            stored = json.loads(path.read_bytes())
            manifest = upgrade_manifest(stored)
            if "checksum" in stored and stored["checksum"] != digest(stored["settings"]):
                raise ValueError("its checksum differs")
        return manifest

    def check_identity(self, config: Config, data_hash: str) -> None:
        with reading(self._manifest):
            is_same_data = self.manifest()["data"] == data_hash
        self._refuse_differences(config.identity(), [] if is_same_data else ["the data"])

    def _refuse_differences(self, identity: dict[str, Any], others: list[str]) -> None:
        with reading(self._manifest):
            stored = Config(**self.manifest()["settings"]).identity()
        differences = others + [
            f"--{name} ({stored[name]} there, {value} now)"
            for name, value in identity.items()
            if stored[name] != value
        ]
        if differences:
            raise UserError(
                f"{self.path} holds another run. It differs in {', '.join(differences)}. "
                "Use another --run_dir, or give the run's own data and settings."
            )

    def completed(self, config: Config, given: Collection[str]) -> Config:
        """Returns `config` with this run's values for the settings that were not `given`.

        So a command goes on meaning its run when defaults change. Another preset asks for another
        method, and takes nothing from the folder.
        """
        stored = self.manifest()["settings"]
        if stored["preset"] != config.preset:
            return config
        self._refuse_differences({n: v for n, v in config.identity().items() if n in given}, [])
        whole = dataclasses.replace(config, **{n: v for n, v in stored.items() if n not in given})
        if taken := [as_flag(n, v) for n, v in vars(whole).items() if v != getattr(config, n)]:
            log.warning("Keeping the settings of the run in %s: %s", self.path, " ".join(taken))
        return whole

    def mark_newest(self) -> None:
        """Records that the run was asked for again, unless its folder is read-only or in use."""
        with contextlib.suppress(OSError, UserError), locked(self.path):
            self._record_time()

    def _record_time(self) -> None:
        write_json(self._manifest, json.loads(self._manifest.read_bytes()) | {"time": _now()})

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        arrays: dict[str, Any] = {"history": np.bytes_(json.dumps(checkpoint.history))}
        for group in _ARRAY_GROUPS:
            arrays |= {f"{group}/{n}": each for n, each in enumerate(getattr(checkpoint, group))}
        with replacing(self._checkpoint) as file:
            write_arrays(file, arrays)

    def load_checkpoint(self) -> Checkpoint:
        if not self._checkpoint.exists():
            return Checkpoint()
        cure = "Delete it to train from the start."
        if self._metrics.exists():
            cure = "The run's result is kept. To train again, use a new --run_dir."
        with reading(self._checkpoint, cure) as path:
            arrays, _ = read_arrays(path)
            groups = {
                group: [each for name, each in arrays.items() if name.startswith(f"{group}/")]
                for group in _ARRAY_GROUPS
            }
            return Checkpoint(json.loads(arrays["history"].item()), **groups)

    def save_link_weights(self, found: LinkWeights) -> None:
        arrays = {"confidence": found.confidence, "weights": found.weights}
        with replacing(self._link_weights) as file:
            write_arrays(file, arrays | {"facts": json.dumps([found.note, found.random_share])})

    def load_link_weights(self) -> LinkWeights | None:
        if not self._link_weights.exists():
            return None
        with reading(self._link_weights, "Delete it to weigh the links again.") as path:
            arrays, _ = read_arrays(path)
            facts = json.loads(arrays["facts"].item())
            return LinkWeights(arrays["confidence"], arrays["weights"], *facts)

    def save_result(
        self, metrics: dict[str, Any], serving: Serving, split: ScoredSplit | None = None
    ) -> dict[str, Any]:
        """Replaces all at once, and returns the metrics as stored. They mark a finished run."""
        self._record_time()
        with Replacement() as files:
            version = serving.save(self.serving, files)
            if split:
                with files.open(self.split) as file:
                    split.write(file, version)
            metrics = {"format": FORMAT_VERSION, "version": version} | metrics
            files.write_json(self._metrics, metrics)
        return metrics

    def load_metrics(self) -> dict[str, Any] | None:
        """Returns `metrics.json` in today's format, if the run has finished."""
        if not self._metrics.exists():
            return None
        cure = self.cure or "Delete it and repeat the training command."
        with reading(self._metrics, cure) as path:
            metrics = upgrade_metrics(json.loads(path.read_bytes()))
            return {key: metrics[key] for key in ("config", "test", "history")} | metrics

    def finished_metrics(self) -> dict[str, Any]:
        if metrics := self.load_metrics():
            return metrics
        cure = self.cure or "Repeat its command to go on."
        raise UserError(f"The run in {self.path} has not finished. {cure}")

    def load_result(self) -> tuple[dict[str, Any], Serving]:
        """Returns metrics and a recommender that were saved together. It needs no lock."""
        metrics, cure = self.finished_metrics(), self.cure or REWRITE
        try:
            serving = Serving.load(self.serving, cure)
        finally:
            # Before any advice on damage, which a writer that was at work would make wrong.
            if self.load_metrics() != metrics:
                raise UserError(f"The run in {self.path} was being rewritten. Try again.")
        if metrics["version"] not in (None, serving.version):
            raise UserError(f"{self.serving} does not belong to {self._metrics}. {cure}")
        if share := metrics["config"]["fake_links"]:
            log.warning(f"This run was trained with invented links (--fake_links={share:g}).")
            if serving.is_planted is None:
                log.warning(f"Which they are cannot be told: it has no record of that. {REWRITE}")
                serving = dataclasses.replace(serving, has_unmarked_links=True)
        return metrics, serving


def resolve_for_run(**given: Any) -> Config:
    """As `resolve`, but where `run_dir` holds a run, that has the settings that were not given."""
    config = resolve(**given)
    if config.run_dir and (folder := RunFolder(Path(config.run_dir).expanduser())).exists():
        return folder.completed(config, [name for name in given if given[name] is not None])
    return config


def _now() -> str:
    """Returns text that sorts as the times do."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")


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
