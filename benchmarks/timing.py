"""Times one thing in a fresh process, so that its peak memory is its own."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from gbsr_tf.common.activity import peak_gb
from gbsr_tf.common.runtime import prepare_tensorflow
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.data.sampling import TripleSampler
from gbsr_tf.settings.config import Config


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def in_fresh_process[Found](measure: Callable[..., Found], *arguments: Any) -> Found:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def step_cost(config: Config, pairs: Matrix, links: Matrix, repeats: int) -> Cost:
    """One `train_step`."""
    prepare_tensorflow()
    import tensorflow as tf

    from gbsr_tf.model.gbsr import GBSR
    from gbsr_tf.model.graph import Graph
    from gbsr_tf.ops.tf_context import repeatable_graphs

    model = GBSR(Graph(pairs, links), config)
    model.compile()
    batches = TripleSampler(pairs, config.batch_for(pairs.nnz), config.seed).batches(1)
    signature = [tf.TensorSpec([None, 3], tf.int32)]
    step = tf.function(model.train_step, input_signature=signature, autograph=False)  # As in `fit`.
    with repeatable_graphs():
        return _median_cost(lambda: step(next(batches)), repeats)


def yardstick_cost(pairs: Matrix, links: Matrix, repeats: int) -> Cost:
    """One `tf.sparse.sparse_dense_matmul` of the whole adjacency matrix with 64 columns."""
    prepare_tensorflow()
    import numpy as np
    import tensorflow as tf
    from scipy import sparse

    full = sparse.block_array([[links, pairs], [pairs.T, None]], format="csr").tocoo()
    matrix = tf.SparseTensor(np.stack(full.coords, axis=1), full.data, full.shape)
    columns = tf.random.normal([full.shape[1], 64])
    return _median_cost(lambda: tf.sparse.sparse_dense_matmul(matrix, columns), repeats)


def _median_cost(action: Callable[[], object], repeats: int) -> Cost:
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return Cost(statistics.median(seconds[1:]), peak_gb())  # The first call also traces.
