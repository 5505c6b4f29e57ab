"""A closed-form, low-rank item-to-item model that is added to the learned score. Not the paper's.

Embeddings of 64 dimensions blur niches together. A few hundred singular vectors keep them apart
at almost no cost, much as EASE does, and yet remain a dot product.
"""

import numpy as np

from gbsr_tf.common.linalg import diagonal, leading_components
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.ranking.terms import Tables

# Added to an item's count, so that rare items shape no axis.
ITEM_DAMPING = 60


def spectral_tables(pairs: Matrix, rank: int, seed: int, earlier: Tables | None = None) -> Tables:
    """Returns q, [items, rank], with rows of about length 1, and the two factors that give p.

    With counts n, c_i = √(n_i + 60), and the SVD diag(n_a^-¼) R diag(1/c) ≈ U √λ Vᵀ:

        p_a ∝ (Σ V_i / c_i over a's items) ⊙ λ / (λ + 2·min λ)        q_i ∝ c_i V_i

    `earlier` tables, of fewer pairs, shorten the search.
    """
    counts = pairs.sum(axis=0)
    scaled = diagonal(np.maximum(row_counts(pairs), 1), -0.25) @ pairs
    scaled = scaled @ diagonal(counts + ITEM_DAMPING, -0.5)
    # Spare columns, which come out zero, keep a small matrix's weak axes from being lost.
    rank = min(rank, 2 * min(pairs.shape) + 16)
    start = None
    if earlier:
        start = earlier["spectral"] * np.sqrt(earlier["spectral_items"])[:, None]
        start /= np.linalg.norm(start, axis=0)
    items = leading_components(scaled.T.tocsr(), rank, np.random.default_rng([seed, 4]), start)
    strengths = np.einsum("id,id->d", items, items)
    strengths = strengths[strengths > 1e-3 * strengths[0]]
    items = items[:, : len(strengths)] / np.sqrt(strengths)
    items *= np.sqrt(counts + ITEM_DAMPING)[:, None]
    items /= np.sqrt(np.einsum("id,id->i", items, items) @ counts / pairs.nnz)
    return {
        "spectral": items.astype(np.float16),  # Most of a saved run, and no worse for it.
        "spectral_axes": strengths / (strengths + 2 * strengths.min()),
        "spectral_items": ITEM_DAMPING / (counts + ITEM_DAMPING),
    }
