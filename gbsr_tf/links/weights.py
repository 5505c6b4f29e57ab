"""What a denoiser that runs before training returns."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class LinkWeights:
    """Both arrays are [links] float32, in the order of the social matrix's entries.

    Attributes:
        confidence: Between 0 and 1; higher is more trusted.
        weights: Each link's value in S, before degrees are taken. 0 removes it.
        note: One sentence for the user.
        random_share: The share of links that look random, where the denoiser can tell.
    """

    confidence: np.ndarray
    weights: np.ndarray
    note: str = ""
    random_share: float | None = None
