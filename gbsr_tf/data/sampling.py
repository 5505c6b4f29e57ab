"""The (user, positive, negative) triples of each epoch."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts, select_entries


def draw_unseen(pairs: Matrix, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns, for each of `rows`, a uniform column that it lacks (of a full row, the last)."""
    width, owners = pairs.shape[1], entry_rows(pairs)
    # The r-th unseen column is r plus the known ones that have at most r unseen ones before
    # them, so no draw is ever rejected.
    r = _draw_places(pairs, rows, rng)
    unseen_before = pairs.indices - (np.arange(pairs.nnz) - pairs.indptr[owners])
    keys = owners.astype(np.int64) * width + unseen_before
    known_before = (
        np.searchsorted(keys, rows.astype(np.int64) * width + r, "right") - pairs.indptr[rows]
    )
    return np.minimum(r + known_before, width - 1)


def _draw_places(pairs: Matrix, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns, for each of `rows`, a uniform place among the columns that it lacks."""
    return rng.integers(np.maximum(pairs.shape[1] - row_counts(pairs), 1)[rows])


class TripleSampler:
    """Visits each pair once per epoch, with a uniform negative. Users with every item give none.

    Without `negatives` the pairs come in the same order, and a triple repeats its positive.
    """

    def __init__(self, pairs: Matrix, batch_size: int, seed: int, negatives: bool = True) -> None:
        self._batch_size, self._seed, self._negatives = batch_size, seed, negatives
        lacks_some = row_counts(pairs) < pairs.shape[1]
        if not (lacks_some.all() and pairs.has_canonical_format):
            pairs = select_entries(pairs, lacks_some[entry_rows(pairs)])
        if not pairs.nnz:
            raise UserError("Every user already has every item, so there is nothing to learn.")
        self._pairs, self.steps_per_epoch = pairs, math.ceil(pairs.nnz / batch_size)

    def epoch(self, number: int) -> np.ndarray:
        """Returns shuffled triples, [3, pairs], which depend only on the seed and `number`."""
        rng = np.random.default_rng([self._seed, 2, number])
        pairs, users = self._pairs, entry_rows(self._pairs)
        if self._negatives:
            thirds = draw_unseen(pairs, users, rng)
        else:
            thirds = pairs.indices
            _draw_places(pairs, users, rng)  # The shuffle goes on from these draws.
        triples = np.stack([users, pairs.indices, thirds], axis=1, dtype=np.int32)
        return triples.take(rng.permutation(pairs.nnz), axis=0).T

    def batches(self, first_epoch: int) -> Iterator[np.ndarray]:
        """Yields the [batch, 3] batches of all epochs from `first_epoch` on."""
        for number in itertools.count(first_epoch):
            triples = self.epoch(number).T
            for start in range(0, len(triples), self._batch_size):
                yield triples[start : start + self._batch_size]
