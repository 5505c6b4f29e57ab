"""The graph that a model propagates over. It is an argument of the model, never a weight."""

import numpy as np
from scipy import sparse

from gbsr_tf.data.dataset import Matrix, entry_rows
from gbsr_tf.ops import SparseMatrix


class Graph:
    """M users, then N items. Â = D^-½ [[S, R], [Rᵀ, 0]] D^-½ (Eq. 17, 18), in two parts.

    Attributes:
        links: S, [M, M]. Entry (a, b) means that a follows b, and so reads from b.
        social: The social entries of Â, [M + N, M + N], in the order of `links`.
        interactions: The other entries of Â.
    """

    def __init__(self, interactions: Matrix, links: Matrix) -> None:
        """Takes R, [M, N], and S, whose values are the links' weights."""
        self.users, self.items = interactions.shape
        pairs = sparse.block_array([[None, interactions], [interactions.T, None]], format="csr")
        social = links.copy()
        social.resize(pairs.shape)
        degrees = np.maximum(pairs.sum(axis=1, dtype=float) + social.sum(axis=1, dtype=float), 1)

        def normalised(part: Matrix) -> SparseMatrix:
            values = part.data / np.sqrt(degrees[entry_rows(part)] * degrees[part.indices])
            return SparseMatrix.from_scipy(Matrix((values, part.indices, part.indptr), part.shape))

        self.links = SparseMatrix.from_scipy(links)
        self.social = normalised(social)
        self.interactions = normalised(pairs)
