"""The social graph that a run trains on: read, perhaps polluted, perhaps weighed."""

import dataclasses
import logging
import pkgutil
from typing import Any

import numpy as np

from gbsr_tf.common.sparse import Matrix
from gbsr_tf.links.fake_links import auc
from gbsr_tf.links.link_keys import entry_keys, is_among
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.settings.catalog import BACKBONES, DENOISERS
from gbsr_tf.settings.config import Config

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Links:
    """`found` and `is_fake` follow the entries of `social`. No denoiser sees `is_fake`."""

    social: Matrix
    found: LinkWeights
    is_fake: np.ndarray | None = None

    def weighted(self) -> Matrix:
        """Returns S for training: its values are the weights, and removed links are gone."""
        matrix = self.social.copy()
        matrix.data = self.found.weights.copy()
        matrix.eliminate_zeros()
        return matrix

    def facts(self) -> dict[str, Any]:
        """Returns what `metrics.json` records."""
        found = None if self.is_fake is None else auc(self.found.confidence, self.is_fake)
        least = float(self.found.confidence.min()) if self.social.nnz else None
        facts = {"count": self.social.nnz, "random_share": self.found.random_share, "auc": found}
        return facts | {"least_confidence": least}


def prepare_links(
    config: Config, social: Matrix, pairs: Matrix, folder: RunFolder, fake_keys: np.ndarray
) -> Links:
    """`pairs` are those that training sees; a denoiser sees no others. See `with_fake_links`."""
    users, is_fake = pairs.shape[0], None
    social = social[:users, :users]
    if not BACKBONES[config.backbone].reads_links:
        social = Matrix((users, users), dtype=np.float32)
    if config.fake_links:
        is_fake = is_among(entry_keys(social), fake_keys)
        log.info(f"Planted {is_fake.sum():,} fake directed links among {social.nnz:,}.")
    weigher = DENOISERS[config.denoiser].weigher
    if weigher is None:
        return Links(social, LinkWeights(social.data, social.data), is_fake)
    found = folder.load_link_weights()
    if found is None:
        log.info("Weighing the links.")
        found = pkgutil.resolve_name(weigher)(config, pairs, social)
        folder.save_link_weights(found)
    log.info(found.note)
    return Links(social, found, is_fake)
