"""The settings that plant false links, to measure how well they are found."""

import dataclasses

from gbsr_tf.settings.fields import setting

FAKE_KINDS = ("rewired", "uniform", "bots", "bots_popular", "hijacked")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlantingOptions:
    fake_links: float = setting(
        0.0,
        "Plant this many fake links per real one, and report how well they are found.",
        at_least=0,
        at_most=10,
    )
    fake_kind: str = setting(
        "rewired",
        "What --fake_links plants: random links that keep the degrees' proportions or that do "
        "not, new accounts that follow anyone or the popular, or users who start to follow anyone.",
        choices=FAKE_KINDS,
    )
    fake_returned: float = setting(
        0.0,
        "The share of planted follows that are returned, where the graph is directed.",
        at_least=0,
        at_most=1,
    )
