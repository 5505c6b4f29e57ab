"""Context managers and a decorator that put TensorFlow's habits right."""

import contextlib
import logging
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

import tensorflow as tf


@contextlib.contextmanager
def as_os_errors(folder: Path) -> Iterator[None]:
    """Wraps writes to `folder`: TensorFlow reports a full disk with exceptions of its own."""
    try:
        yield
    except tf.errors.OpError as error:
        cause = error.message.rpartition("}} ")[2].splitlines()[0]
        raise OSError(f"cannot write to {folder}: {cause}") from error


@contextlib.contextmanager
def repeatable_graphs() -> Iterator[None]:
    """Stops the graph optimiser regrouping sums, which it does differently from trace to trace.

    It also hides the warning about retracing that a process's fifth model sets off.
    """

    def is_news(record: logging.LogRecord) -> bool:
        return "retracing" not in record.getMessage()

    options = tf.config.optimizer
    before = options.get_experimental_options().get("arithmetic_optimization", True)
    options.set_experimental_options({"arithmetic_optimization": False})
    tf.get_logger().addFilter(is_news)
    try:
        yield
    finally:
        tf.get_logger().removeFilter(is_news)
        options.set_experimental_options({"arithmetic_optimization": before})


def custom_gradient(function: Callable) -> Callable:
    """`tf.custom_gradient` for one output, without its leak.

    While tracing, that registers the gradient for the life of the process, and with it the traced
    graph and every weight that it reads. Here the graph owns it, and the registry a weak reference.
    """

    def weakly(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        output, gradient = function(*inputs)
        if tf.executing_eagerly():
            return output, gradient
        output.graph.add_to_collection("gbsr_gradients", gradient)
        proxy = weakref.proxy(gradient)
        return output, lambda upstream: proxy(upstream)

    return tf.custom_gradient(weakly)
