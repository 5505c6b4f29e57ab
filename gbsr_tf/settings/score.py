"""The settings of the score's terms. The paper's score has only the learned one."""

import dataclasses

from gbsr_tf.settings.fields import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    popularity_weight: tuple[float, ...] = setting(
        (0.0,),
        "Weight of ln(1 + an item's count) in the score. Validation picks from a list.",
        at_least=0,
        at_most=1000,
    )
    spectral_weight: tuple[float, ...] = setting(
        (0.0,),
        "Weight of a low-rank item-to-item score. Validation picks from a list.",
        at_least=0,
        at_most=1000,
    )
    spectral_rank: int = setting(256, "The rank of that score.", at_least=1, at_most=4096)
