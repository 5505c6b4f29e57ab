"""Users as unit vectors, from a truncated SVD of their items or of their links and items."""

import numpy as np
from scipy import sparse

from gbsr_tf.data.dataset import Matrix, row_counts

RANK = 48
POWER_ITERATIONS = 5
# Added to counts before dividing by them, so that rare items and lone users shape no axis.
ITEM_DAMPING = 10
USER_DAMPING = 5
ITEM_WEIGHT = 0.5


def tastes(train: Matrix, degree: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns [M, RANK] positions from `train` [M, N] alone; zero for a user without items.

    They are centred on their mean weighted by `degree` [M], so that the two ends of a random
    link have a cosine near zero.
    """
    counts = row_counts(train)
    positions = unit_rows(leading_components(_scale_items(train, np.maximum(counts, 1)), rng))
    centre = np.average(positions, axis=0, weights=degree).astype(np.float32)
    return unit_rows(positions - centre) * (counts > 0)[:, None]


def communities(train: Matrix, friends: Matrix, rng: np.random.Generator) -> np.ndarray:
    """Returns [M, RANK - 1] positions from the symmetric `friends` [M, M] and `train` [M, N]."""
    scale = _inverse_root(row_counts(friends) + USER_DAMPING)
    circles = scale @ (friends + sparse.eye_array(friends.shape[0], dtype=np.float32)) @ scale
    items = ITEM_WEIGHT * _scale_items(train, row_counts(train) + USER_DAMPING)
    components = leading_components(sparse.hstack([circles, items], format="csr"), rng)
    # The first axis says only how active a user is.
    return unit_rows(components[:, 1:])


def leading_components(matrix: Matrix, rng: np.random.Generator) -> np.ndarray:
    """Returns u·s [rows, RANK] of a randomised SVD, largest first; zero past the matrix's rank."""
    basis = rng.standard_normal((matrix.shape[0], RANK), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = matrix @ (matrix.T @ basis)
        # Orthonormal through the Gram matrix: several times faster than QR on a tall matrix.
        lengths, axes = _principal_axes(basis)
        basis = basis @ (axes / np.where(lengths > 1e-3 * lengths[0], lengths, np.inf))
    lengths, axes = _principal_axes(matrix.T @ basis)
    return basis @ (axes * lengths)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Returns `vectors` [rows, d] scaled to length 1; zero rows stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def _principal_axes(tall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the singular values [d], largest first, and the right singular vectors [d, d]."""
    squares, axes = np.linalg.eigh(tall.T @ tall)
    return np.sqrt(np.maximum(squares[::-1], 0)), axes[:, ::-1]


def _scale_items(train: Matrix, user_counts: np.ndarray) -> Matrix:
    popularity = np.bincount(train.indices, minlength=train.shape[1])
    return _inverse_root(user_counts) @ train @ _inverse_root(popularity + ITEM_DAMPING)


def _inverse_root(counts: np.ndarray) -> Matrix:
    return sparse.diags_array(counts.astype(np.float32) ** -0.5, format="csr")
