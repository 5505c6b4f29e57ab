"""The social graph that a run trains on: read, perhaps polluted, perhaps weighed."""

import dataclasses
import logging
import pkgutil
from typing import Any

import numpy as np

from gbsr_tf.catalog import BACKBONES, DENOISERS
from gbsr_tf.config import Config
from gbsr_tf.data.dataset import Matrix
from gbsr_tf.data.fake_links import auc, plant_fake_links

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Links:
    """Only `matrix`, whose values are weights, is ever shown to a model or a denoiser."""

    matrix: Matrix
    is_fake: np.ndarray | None = None
    random_share: float | None = None

    def facts(self, confidence: np.ndarray) -> dict[str, Any]:
        """Returns what `metrics.json` records, given the confidence that the run exports."""
        found = None if self.is_fake is None else auc(confidence, self.is_fake)
        return {"count": self.matrix.nnz, "random_share": self.random_share, "auc": found}


def prepare_links(config: Config, social: Matrix, pairs: Matrix) -> Links:
    """`pairs` are those that training sees; a denoiser sees no others."""
    users = pairs.shape[0]
    if not BACKBONES[config.backbone].reads_links:
        return Links(Matrix((users, users), dtype=np.float32))
    matrix, is_fake = social[:users, :users], None
    if config.fake_links:
        rng = np.random.default_rng([config.seed, 3])
        matrix, is_fake = plant_fake_links(matrix, config.fake_links, rng)
        log.info(f"Planted {is_fake.sum():,} fake directed links among {matrix.nnz:,}.")
    weigher = DENOISERS[config.denoiser].weigher
    if weigher is None:
        return Links(matrix, is_fake)
    evidence = pkgutil.resolve_name(weigher)(pairs, matrix, config.seed)
    log.info(evidence.note)
    weighted = Matrix((evidence.confidence, matrix.indices, matrix.indptr), matrix.shape)
    return Links(weighted, is_fake, evidence.random_share)
