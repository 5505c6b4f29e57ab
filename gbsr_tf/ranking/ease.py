"""EASE (Steck, WWW 2019): a closed-form item-to-item model that reads no links."""

import numpy as np
from scipy.linalg import lapack

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.linalg import diagonal
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.ranking.learned import Vectors
from gbsr_tf.settings.config import Config

MAX_SIDE = 30_000  # 3.6 GB of float32.
_BLOCK = 512


def ease(pairs: Matrix, config: Config) -> Vectors:
    """Scores unknown items by RB, where P = (RᵀR + λI)⁻¹ and B = I − P / diag(P).

    With fewer users than items it inverts K = (RRᵀ + λI)⁻¹ instead, which is exact: RP = KR and
    λP = I − RᵀKR. So one side of the result is a dense square, and the other is sparse.
    """
    users, items = pairs.shape
    if min(users, items) > MAX_SIDE:
        raise UserError(
            f"--backbone=ease needs at most {MAX_SIDE:,} users or at most {MAX_SIDE:,} items, and "
            f"there are {users:,} and {items:,}. --preset=tuned has a low-rank term like it."
        )
    by_item = pairs.T.tocsr()
    if items <= users:
        inverse = _inverse_gram(by_item, config.ease_l2)
        inverse /= -inverse.diagonal().copy()[:, None]
        return Vectors(pairs, inverse)
    inverse = _inverse_gram(pairs, config.ease_l2)
    blocks = (by_item[start : start + _BLOCK] for start in range(0, items, _BLOCK))
    leverage = np.concatenate([block.multiply(block @ inverse).sum(axis=1) for block in blocks])
    return Vectors(inverse, -diagonal((1 - leverage) / config.ease_l2, -1) @ by_item)


def _inverse_gram(rows: Matrix, l2: float) -> np.ndarray:
    """Returns (rows·rowsᵀ + l2·I)⁻¹, computed within one array."""
    size, columns = rows.shape[0], rows.T.tocsr()
    gram = np.empty((size, size), np.float32)
    for start in range(0, size, _BLOCK):
        gram[start : start + _BLOCK] = (rows[start : start + _BLOCK] @ columns).toarray()
    gram.flat[:: size + 1] += l2
    # LAPACK works in place on the transposed view, and fills our lower triangle.
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
    if failed:
        raise UserError(f"--ease_l2={l2:g} is too small for this data in float32. Raise it.")
    inverse = lapack.spotri(factor, overwrite_c=True)[0].T
    for start in range(0, size, _BLOCK):
        strip = slice(start, start + _BLOCK)
        inverse[strip, start:] += np.triu(inverse[start:, strip].T, 1)
    return inverse
