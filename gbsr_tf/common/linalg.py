"""NumPy linear algebra that the `evidence` denoiser and the spectral term share."""

import numpy as np
from scipy import sparse

from gbsr_tf.common.sparse import Matrix
from gbsr_tf.common.threads import in_threads

POWER_ITERATIONS, WARM_ITERATIONS = 5, 2
_COLUMNS_AT_A_TIME = 64


def leading_components(
    matrix: Matrix, rank: int, rng: np.random.Generator, start: np.ndarray | None = None
) -> np.ndarray:
    """Returns u·s [rows, rank] of a randomised SVD, largest first; zero past the matrix's rank.

    `start` is the u of a like matrix, which may lack the last rows and columns.
    """
    basis = rng.standard_normal((matrix.shape[0], rank), np.float32)
    if start is not None:
        basis /= len(basis) ** 0.5
        basis[: len(start), : start.shape[1]] = start
    for _ in range(POWER_ITERATIONS if start is None else WARM_ITERATIONS):
        basis = _times_gram(matrix, basis)
        # Orthonormal through the Gram matrix: several times faster than QR on a tall matrix.
        lengths, axes = _principal_axes(basis.T @ basis)
        basis = basis @ (axes / np.where(lengths > 1e-3 * lengths[0], lengths, np.inf))
    lengths, axes = _principal_axes(basis.T @ _times_gram(matrix, basis))
    return basis @ (axes * lengths)


def _times_gram(matrix: Matrix, basis: np.ndarray) -> np.ndarray:
    """Returns matrix · matrixᵀ · basis. Strips of it need little memory, and share the cores."""
    product, width = np.empty_like(basis), min(_COLUMNS_AT_A_TIME, (basis.shape[1] + 1) // 2)

    def fill(at: int) -> None:
        strip = np.s_[:, at : at + width]
        product[strip] = matrix @ (matrix.T @ basis[strip])

    list(in_threads(fill, range(0, basis.shape[1], width)))
    return product


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Returns `vectors` [rows, d] scaled to length 1; zero rows stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def diagonal(values: np.ndarray, power: float) -> Matrix:
    """Returns the float32 matrix with `values ** power` on its diagonal."""
    return sparse.diags_array(values.astype(np.float32) ** power, format="csr")


def _principal_axes(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns x's singular values [d], largest first, and right singular vectors, from xᵀx."""
    squares, axes = np.linalg.eigh(gram)
    return np.sqrt(np.maximum(squares[::-1], 0)), axes[:, ::-1]
