"""The baseline that gives everyone the most used items."""

import numpy as np

from gbsr_tf.common.sparse import Matrix
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.settings.config import Config


def popularity(pairs: Matrix, config: Config | None = None) -> Vectors:
    """Returns vectors of width 1 whose score is the number of the item's users."""
    return Vectors(np.ones((pairs.shape[0], 1), np.float32), pairs.sum(axis=0)[:, None])
