"""The settings of the score's terms. The paper's score has only the learned one."""

import dataclasses
from typing import Any

from gbsr_tf.settings.fields import setting

LEARNED_TERMS = ("taste", "played_taste", "recent_taste")


def _weight(term: str, default: float = 0.0) -> Any:
    text = f"Weight of {term}. One value fixes it; a list bounds what validation may fit."
    return setting((default,), text, at_least=0, at_most=1000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    taste_weight: tuple[float, ...] = _weight("the learned vectors' score", 1.0)
    spectral_weight: tuple[float, ...] = _weight("a low-rank item-to-item score")
    neighbour_weight: tuple[float, ...] = _weight("the items nearest to the user's own")
    popularity_weight: tuple[float, ...] = _weight("ln(1 + an item's count)")
    friend_weight: tuple[float, ...] = _weight("the items of the user's friends")
    played_taste_weight: tuple[float, ...] = _weight("the user's taste by their play counts")
    recent_taste_weight: tuple[float, ...] = _weight("the user's recent taste")
    recent_popularity_weight: tuple[float, ...] = _weight("an item's recent count")
    trend_weight: tuple[float, ...] = _weight("an item's count among the very latest events")
    recent_friend_weight: tuple[float, ...] = _weight("the recent items of the user's friends")
    spectral_rank: tuple[int, ...] = setting(
        (256,),
        "The rank of the spectral term. Validation goes up a list for as long as that pays.",
        at_least=1,
        at_most=4096,
    )
    newcomer_share: float = setting(
        0.0,
        "The share of users whom a random validation split leaves with three items or fewer, so "
        "that the weights are fitted for newcomers too.",
        at_least=0,
        at_most=0.5,
    )

    def weight_bounds(self) -> dict[str, tuple[float, float]]:
        """Returns the lowest and highest weight of each term that may have one."""
        names = (f.name for f in dataclasses.fields(ScoreOptions) if f.name.endswith("_weight"))
        lists = {name.removesuffix("_weight"): getattr(self, name) for name in names}
        return {term: (min(each), max(each)) for term, each in lists.items() if any(each)}
