"""The graph that a model propagates over. It is never a weight, so a model can score on others."""

import base64
import functools
import io
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from gbsr_tf.common.sparse import Matrix, resized, row_counts, with_values
from gbsr_tf.ops import SparseMatrix


class Relations(NamedTuple):
    """S, [M, M]; R, [M, N]; and Rᵀ. A row reads from its columns."""

    follows: SparseMatrix
    uses: SparseMatrix
    used_by: SparseMatrix


class Graph:
    """M users, then N items. Each view of it is made when a backbone first asks.

    Attributes:
        matrices: S, R and Rᵀ in SciPy. S's values are the links' weights.
        links: S. Entry (a, b) means that a follows b. Every view keeps the order of its entries.
    """

    def __init__(self, interactions: Matrix, links: Matrix) -> None:
        self.users, self.items = interactions.shape
        self.matrices = links, interactions, interactions.T.tocsr()
        self.links = SparseMatrix.from_scipy(links)

    def as_text(self) -> list[str]:
        """Returns R and S as base64 of SciPy's files, for a Keras config."""
        files = io.BytesIO(), io.BytesIO()
        sparse.save_npz(files[0], self.matrices[1])
        sparse.save_npz(files[1], self.matrices[0])
        return [base64.b64encode(file.getvalue()).decode() for file in files]

    @classmethod
    def from_text(cls, texts: list[str]) -> Self:
        return cls(*(sparse.load_npz(io.BytesIO(base64.b64decode(text))) for text in texts))

    @functools.cached_property
    def adjacency(self) -> tuple[SparseMatrix, SparseMatrix]:
        """Â = D^-½ [[S, R], [Rᵀ, 0]] D^-½ (Eq. 17, 18): its social entries, and the others."""
        links, uses, used_by = self.matrices
        nodes, (users, items) = len(self.degrees), np.split(self.degrees, [self.users])
        social = resized(_normalised(links, users, users), (nodes, nodes))
        top, bottom = _normalised(uses, users, items), _normalised(used_by, items, users)
        # Stacking rows is a plain copy, where `block_array` would sort every entry.
        top = Matrix((top.data, top.indices + self.users, top.indptr), (self.users, nodes))
        pairs = sparse.vstack([top, resized(bottom, (self.items, nodes))], format="csr")
        is_own_transpose = uses.has_sorted_indices
        return SparseMatrix.from_scipy(social), SparseMatrix.from_scipy(pairs, is_own_transpose)

    @functools.cached_property
    def degrees(self) -> np.ndarray:
        """The diagonal of D."""
        friends, items, users = map(_degrees, self.matrices)
        return np.concatenate([items + friends, users])

    @functools.cached_property
    def relations(self) -> Relations:
        return Relations(self.links, *map(SparseMatrix.from_scipy, self.matrices[1:]))

    @functools.cached_property
    def normalised_relations(self) -> Relations:
        """Each relation as D^-½ · D^-½ with its own degrees."""
        links, uses, used_by = self.matrices
        friends, items, users = map(_degrees, self.matrices)
        sides = (links, friends, friends), (uses, items, users), (used_by, users, items)
        return Relations(*(SparseMatrix.from_scipy(_normalised(*each)) for each in sides))


def _degrees(matrix: Matrix) -> np.ndarray:
    return matrix.sum(axis=1, dtype=float)


def _normalised(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> Matrix:
    roots = np.repeat(np.maximum(rows, 1), row_counts(matrix))
    roots *= np.maximum(columns, 1)[matrix.indices]
    return with_values(matrix, matrix.data / np.sqrt(roots, out=roots))
