"""TensorFlow's process-wide settings, which it reads when it is first imported."""

import os


def prepare_tensorflow() -> None:
    """A `TF_` variable that the user has set wins."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Reusing memory spares a page fault on every row of every layer, in every step.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    # AddN sums into whichever input is free first. With ops racing each other, that order, and
    # so the last bits, would differ from run to run. Each op still uses all cores.
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    # TensorFlow would otherwise take all of a GPU's memory at once.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Newer CPUs switch these on, with a notice that no log level hides. They gain nothing here.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
