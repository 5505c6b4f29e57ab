"""TensorFlow reports a full disk with exceptions of its own."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf


@contextlib.contextmanager
def as_os_errors(folder: Path) -> Iterator[None]:
    """Wraps code that only writes to `folder`."""
    try:
        yield
    except tf.errors.OpError as error:
        cause = error.message.rpartition("}} ")[2].splitlines()[0]
        raise OSError(f"cannot write to {folder}: {cause}") from error
