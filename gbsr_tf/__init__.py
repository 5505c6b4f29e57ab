"""Graph Bottlenecked Social Recommendation (KDD 2024) in TensorFlow 2.

run = gbsr_tf.train(clicks, follows)
run.recommend(["u1"], k=10)
run.link_weights()
"""

import importlib
from typing import TYPE_CHECKING, Any

from gbsr_tf.errors import UserError

if TYPE_CHECKING:
    from gbsr_tf.api import Run, train

__all__ = ["Run", "UserError", "train"]


def __getattr__(name: str) -> Any:
    """The API imports pandas, which the command line should not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gbsr_tf.api"), name)


def __dir__() -> list[str]:
    return __all__
