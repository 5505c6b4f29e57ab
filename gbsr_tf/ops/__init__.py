"""Sparse operations, in plain TensorFlow and compiled, behind one interface."""

import logging

import tensorflow as tf

from gbsr_tf.common.errors import UserError
from gbsr_tf.ops import compiled, reference
from gbsr_tf.ops.build import BuildError
from gbsr_tf.ops.interface import Kernels, SparseMatrix

__all__ = ["Kernels", "SparseMatrix", "choose_kernels", "device_name"]

log = logging.getLogger(__name__)


def choose_kernels(choice: str) -> Kernels:
    """Resolves `--kernels`."""
    has_gpu = bool(tf.config.get_visible_devices("GPU"))
    if has_gpu:  # TF32 keeps 10 bits of each factor, and HSIC's three terms nearly cancel.
        tf.config.experimental.enable_tensor_float_32_execution(False)
    if choice == "tf" or (has_gpu and choice == "auto"):
        return reference
    try:
        if has_gpu:
            raise BuildError("a GPU is in use; CUDA_VISIBLE_DEVICES=-1 hides it")
        compiled.library()
    except BuildError as error:
        if choice == "compiled":
            raise UserError(f"--kernels=compiled is not available: {error}.") from error
        log.warning("Using --kernels=tf, which on a CPU is much slower: %s.", error)
        return reference
    return compiled


def device_name() -> str:
    """Returns "CPU", or the name of the GPU that steps run on."""
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
