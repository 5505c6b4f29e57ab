"""Graph Bottlenecked Social Recommendation (KDD 2024) in TensorFlow 2.

run = gbsr_tf.train(clicks, follows)
run.recommend(["u1"], k=10)
run.link_weights()

model = gbsr_tf.GBSR(gbsr_tf.load(dataset="demo"))  # A Keras model.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from gbsr_tf.common.errors import FieldError, NotPublishedError, UnknownIdError, UserError

if TYPE_CHECKING:
    from gbsr_tf.api.links import audit_links
    from gbsr_tf.api.run import Run
    from gbsr_tf.api.training import hold_out, load, train
    from gbsr_tf.model.gbsr import GBSR

__all__ = ["GBSR", "Run", "UserError", "audit_links", "hold_out", "load", "train"]
__all__ += ["FieldError", "NotPublishedError", "UnknownIdError"]
_MODULES = {"Run": "api.run", "GBSR": "model.gbsr", "audit_links": "api.links"}
_MODULES |= dict.fromkeys(("hold_out", "load", "train"), "api.training")


def __getattr__(name: str) -> Any:
    """These import pandas or TensorFlow, which the command line should not wait for."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
