"""Sparse operations, in plain TensorFlow and compiled, behind one interface."""

import logging

import tensorflow as tf

from gbsr_tf.common.errors import UserError
from gbsr_tf.ops import compiled, reference
from gbsr_tf.ops.build import BuildError
from gbsr_tf.ops.interface import Kernels, SparseMatrix

__all__ = ["Kernels", "SparseMatrix", "choose_kernels"]

log = logging.getLogger(__name__)


def choose_kernels(choice: str) -> Kernels:
    """Resolves `--kernels`."""
    if choice == "tf":
        return reference
    try:
        if tf.config.get_visible_devices("GPU"):
            raise BuildError("a GPU is in use; CUDA_VISIBLE_DEVICES=-1 hides it")
        compiled.library()
    except BuildError as error:
        if choice == "compiled":
            raise UserError(f"--kernels=compiled is not available: {error}.") from error
        log.warning("Using --kernels=tf, which on a CPU is much slower: %s.", error)
        return reference
    return compiled
