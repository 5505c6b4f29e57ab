"""NumPy linear algebra that the `evidence` denoiser and the spectral term share."""

import numpy as np
from scipy import sparse

from gbsr_tf.common.sparse import Matrix

POWER_ITERATIONS = 5


def leading_components(matrix: Matrix, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Returns u·s [rows, rank] of a randomised SVD, largest first; zero past the matrix's rank."""
    basis = rng.standard_normal((matrix.shape[0], rank), np.float32)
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


def diagonal(values: np.ndarray, power: float) -> Matrix:
    """Returns the float32 matrix with `values ** power` on its diagonal."""
    return sparse.diags_array(values.astype(np.float32) ** power, format="csr")


def _principal_axes(tall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the singular values [d], largest first, and the right singular vectors [d, d]."""
    squares, axes = np.linalg.eigh(tall.T @ tall)
    return np.sqrt(np.maximum(squares[::-1], 0)), axes[:, ::-1]
