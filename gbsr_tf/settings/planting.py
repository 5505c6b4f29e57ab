"""The settings that plant false links, to measure how well they are found."""

import dataclasses

from gbsr_tf.settings.fields import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlantingOptions:
    fake_links: float = setting(
        0.0,
        "Plant this many random links per real one, and report how well they are found.",
        at_least=0,
        at_most=10,
    )
