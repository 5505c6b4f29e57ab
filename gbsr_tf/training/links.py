"""The social graph that a run trains on: read, perhaps polluted, perhaps weighed."""

import dataclasses
import logging
import pkgutil
from typing import Any

import numpy as np

from gbsr_tf.common.activity import doing
from gbsr_tf.common.sparse import Matrix, resized
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.stages import Stage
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

    def weighted(self, users: int) -> Matrix:
        """Returns S for training: its values are the weights, and removed links are gone."""
        matrix = resized(self.social, (users, users)).copy()
        matrix.data = self.found.weights.copy()
        matrix.eliminate_zeros()
        return matrix

    def facts(self) -> dict[str, Any]:
        """Returns what `metrics.json` records."""
        found = None if self.is_fake is None else auc(self.found.confidence, self.is_fake)
        facts = {"count": self.social.nnz, "random_share": self.found.random_share, "auc": found}
        confidence = self.found.confidence.astype(float)
        for name, summary in (("least", np.min), ("mean", np.mean), ("std", np.std)):
            facts[f"{name}_confidence"] = float(summary(confidence)) if self.social.nnz else None
        return facts


class StagedLinks:
    """Weighs the links that each stage knows, by that stage's pairs. Ask in the stages' order.

    A stage with no further links keeps the weights of the one before. `fake_keys` are those of
    `with_fake_links`.
    """

    def __init__(
        self, config: Config, data: Dataset, fake_keys: np.ndarray, folder: RunFolder
    ) -> None:
        self._config, self._data, self._fake_keys, self._folder = config, data, fake_keys, folder
        self._last: Links | None = None

    def at(self, stage: Stage) -> Links:
        users, is_fake = stage.graph.shape[0], None
        social = self._data.links_before(stage.cut)[:users, :users]
        if not BACKBONES[self._config.backbone].reads_links:
            social = Matrix((users, users), dtype=np.float32)
        if self._last is None or self._last.social.nnz < social.nnz:
            if self._config.fake_links:
                is_fake = is_among(entry_keys(social), self._fake_keys)
                log.info(f"Planted {is_fake.sum():,} fake directed links among {social.nnz:,}.")
            self._last = Links(social, self._weigh(stage.graph, social), is_fake)
        return self._last

    def _weigh(self, pairs: Matrix, social: Matrix) -> LinkWeights:
        """The folder keeps the first stage's weights, which a resumed run must train on."""
        weigher, is_first = DENOISERS[self._config.denoiser].weigher, self._last is None
        if weigher is None or not social.nnz:
            return LinkWeights(social.data, social.data)
        found = self._folder.load_link_weights() if is_first else None
        if found is None:
            with doing("Weighing the links"):
                found = pkgutil.resolve_name(weigher)(self._config, pairs, social)
            if is_first:
                self._folder.save_link_weights(found)
        log.info(found.note)
        return found
