"""A small generated dataset with taste communities and some noisy links."""

import numpy as np

from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.splits import split_per_user

USERS, ITEMS, COMMUNITIES = 600, 900, 12
CLICKS_PER_USER, STRAY_CLICKS = 20, 0.2
LINKS_PER_USER, NOISY_LINKS = 5, 0.2


def make_demo() -> Dataset:
    """User or item n belongs to community n mod 12, and mostly clicks and links within it."""
    rng = np.random.default_rng(2024)

    def partners(owners: np.ndarray, count: int, stray_share: float, skew: float) -> np.ndarray:
        strays = rng.random(len(owners)) < stray_share
        community = np.where(strays, rng.integers(COMMUNITIES, size=len(owners)), owners)
        place = (rng.random(len(owners)) ** skew * (count // COMMUNITIES)).astype(int)
        return place * COMMUNITIES + community % COMMUNITIES

    clickers = np.repeat(np.arange(USERS), 2 + rng.poisson(CLICKS_PER_USER - 2, USERS))
    clicks = pair_matrix(clickers, partners(clickers, ITEMS, STRAY_CLICKS, 2), (USERS, ITEMS))
    train, test = split_per_user(clicks, 0.2, rng)

    followers = np.repeat(np.arange(USERS), LINKS_PER_USER)
    links = np.stack([followers, partners(followers, USERS, NOISY_LINKS, 1)])
    a, b = links[:, links[0] != links[1]]
    social = pair_matrix(np.r_[a, b], np.r_[b, a], (USERS, USERS))
    noisy = np.mean(a % COMMUNITIES != b % COMMUNITIES)
    return Dataset(
        name="demo",
        user_ids=[f"u{user}" for user in range(USERS)],
        item_ids=[f"i{item}" for item in range(ITEMS)],
        train=train,
        test=test,
        social=social,
        notes=(f"Generated: {COMMUNITIES} taste communities; {noisy:.0%} of links cross them.",),
    )
