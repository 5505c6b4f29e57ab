"""Links as sortable numbers.

A link is an unordered pair of two different users, whichever of them follows the other.
"""

import numpy as np

from gbsr_tf.common.sparse import Matrix, entry_rows


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns one int64 for each pair, the same both ways."""
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def key_ends(keys: np.ndarray) -> np.ndarray:
    """Returns the users [2, keys] of each key, the lower number first."""
    return np.array([keys >> 32, keys & 0xFFFFFFFF])


def entry_keys(social: Matrix) -> np.ndarray:
    """Returns the key of each stored entry of `social` [M, M]."""
    return pair_keys(entry_rows(social), social.indices)


def is_among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Returns whether each of `keys` is in `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(keys.shape, bool)
    return sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys
