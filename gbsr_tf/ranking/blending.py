"""The score that ranks items: the learned one, plus two optional terms that need no training.

    score = ⟨e_a, e_i⟩, or their cosine, + spectral · ⟨p_a, q_i⟩ + popularity · ln(1 + n_i)

Each term is a few more coordinates, so the whole is one dot product. The paper has the first alone.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from gbsr_tf.common.linalg import unit_rows
from gbsr_tf.common.sparse import entry_rows, row_counts, select_entries
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking.evaluation import SELECTION_METRIC, evaluate
from gbsr_tf.ranking.spectral import spectral_vectors
from gbsr_tf.ranking.top_k import Vectors
from gbsr_tf.settings.catalog import LOSSES
from gbsr_tf.settings.config import Config

MAX_CHOOSING_USERS = 20_000  # Enough to choose two numbers on.


class Blend(NamedTuple):
    spectral: float
    popularity: float


def epoch_blend(config: Config) -> Blend:
    """Returns the weights that epochs are compared under; the slow spectral term is left out."""
    return Blend(0, _middle(config.popularity_weight))


class Blender:
    """Makes the vectors of one stage, from the learned vectors and the pairs of its graph."""

    def __init__(self, config: Config, learned: Vectors, stage: Stage) -> None:
        self._config, self._stage = config, stage
        self._learned = learned.padded(stage.known.shape)
        self._pairs = stage.full_graph()

    @functools.cached_property
    def _spectral(self) -> Vectors:
        return spectral_vectors(self._pairs, self._config.spectral_rank, self._config.seed)

    def vectors(self, blend: Blend) -> Vectors:
        users, items = self._learned.users, self._learned.items
        is_cosine = LOSSES[self._config.loss].is_cosine
        # Each part has user vectors, item vectors, and the length of the former if it is fixed.
        parts = [(unit_rows(users), unit_rows(items), 1.0) if is_cosine else (users, items, 0.0)]
        if blend.spectral:
            root = blend.spectral**0.5
            parts.append((root * self._spectral.users, root * self._spectral.items, root))
        if blend.popularity:
            bias = blend.popularity * np.log1p(self._pairs.sum(axis=0))
            parts.append((np.ones((len(users), 1), np.float32), bias[:, None], 1.0))
        return Vectors(
            np.hstack([part[0] for part in parts], dtype=np.float32),
            np.hstack([part[1] for part in parts], dtype=np.float32),
            np.array([(part[0].shape[1], part[2]) for part in parts]),
        )

    def choose_blend(self) -> tuple[Blend, dict[str, float]]:
        """Returns the configured weights that score best on the stage's targets, and the metrics.

        From the middle of both lists, it moves to the best of the two nearest values on either
        side, one weight at a time, until neither gains. With no targets it stays in the middle.
        """
        grids = self._config.spectral_weight, self._config.popularity_weight
        stage, targets = self._stage, self._stage.targets
        stride = -(-np.count_nonzero(row_counts(targets)) // MAX_CHOOSING_USERS)
        if stride > 1:
            sample = select_entries(targets, entry_rows(targets) % stride == 0)
            stage = dataclasses.replace(stage, targets=sample)
        metrics = functools.cache(lambda blend: evaluate(self.vectors(blend), stage))
        best, last = Blend(*map(_middle, grids)), None
        while best != last:
            last = best
            for name, grid in zip(Blend._fields, grids, strict=True):
                at = grid.index(getattr(best, name))
                near = [best._replace(**{name: value}) for value in grid[max(at - 2, 0) : at + 3]]
                best = max(best, *near, key=lambda blend: metrics(blend).get(SELECTION_METRIC, 0))
        return best, metrics(best)


def _middle(values: tuple[float, ...]) -> float:
    return values[len(values) // 2]
