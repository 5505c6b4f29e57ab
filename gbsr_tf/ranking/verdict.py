"""A system beside the simple rules that anyone could ship, with intervals over users."""

import dataclasses
import functools
import itertools
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import special

from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.data.stages import Stage
from gbsr_tf.ranking.assembly import plain_ranker
from gbsr_tf.ranking.blending import prior_weights
from gbsr_tf.ranking.evaluation import SELECTION_METRIC, Outcome, evaluate, sampled_users
from gbsr_tf.ranking.popularity import popularity
from gbsr_tf.ranking.profiles import Profiles
from gbsr_tf.ranking.ranker import Ranker
from gbsr_tf.ranking.terms import Product, Term, Votes

ACTIVITY_BOUNDS = (0, 1, 5, 10, 20, 50, 100, np.inf)


class _Count(Votes):
    def scores(self, who: Profiles) -> Matrix:
        return who.rows[self.voters] @ self.table

    def scores_of_one(self, one: Profiles) -> np.ndarray:
        return self.scores(one).toarray()[0]


class _FriendsMostUsed(Ranker):
    """An item scores the number of the user's friends who have it. Popularity breaks ties."""

    @functools.cached_property
    def terms(self) -> dict[str, Term]:
        pairs = self.everyone.rows["items"]
        counts = pairs.sum(axis=0)[:, None]
        return {
            "popularity": Product(counts / (counts.max() + 1)),
            "friend": _Count("friends", pairs),
        }


def baselines(stage: Stage, links: Matrix) -> dict[str, Ranker]:
    """Returns those that the data allows. `links` holds ones."""
    everyone = Profiles.of_stage(stage, links)
    ones = prior_weights(dict.fromkeys(("popularity", "recent_popularity", "friend"), (1, 1)))
    found = {"popularity": plain_ranker(popularity(stage.full_graph()), stage)}
    if stage.ages is not None:
        recent = {"recent_popularity": ones["recent_popularity"]}
        found["recent popularity"] = Ranker({}, everyone, recent)
    if links.nnz:
        found["friends' most used"] = _FriendsMostUsed({}, everyone, ones)
    return found


def interval(values: np.ndarray) -> dict[str, float | None]:
    """Returns the mean, and its 95% t-interval, which takes two values."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return {"mean": mean, "low": None, "high": None}
    margin = float(special.stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5)
    return {"mean": mean, "low": mean - margin, "high": mean + margin}


@dataclasses.dataclass(frozen=True)
class Verdict:
    """`activity` is the number of items of each scored user, who may be a sample of `users`."""

    ours: Outcome
    theirs: dict[str, Outcome]
    activity: np.ndarray
    users: int

    @classmethod
    def of(cls, ranker: Ranker, stage: Stage, links: Matrix, cutoffs: Collection[int]) -> Verdict:
        theirs = {n: evaluate(r, stage, cutoffs) for n, r in baselines(stage, links).items()}
        activity = row_counts(stage.full_graph())[sampled_users(stage.targets)]
        return cls(
            evaluate(ranker, stage, cutoffs),
            theirs,
            activity,
            int(np.count_nonzero(row_counts(stage.targets))),
        )

    def facts(self) -> dict[str, Any]:
        """Returns what `metrics.json` records of the test."""
        groups = []
        for low, high in itertools.pairwise(ACTIVITY_BOUNDS):
            members = (low <= self.activity) & (self.activity < high)
            if members.any():
                span = {"from_items": low, "to_items": high - 1 if high < np.inf else None}
                groups.append(span | self.ours.means(members) | self._compared(members))
        whole = self._compared(self.activity >= 0) | {"of_users": self.users} if groups else {}
        rules = {name: each.means() for name, each in self.theirs.items() if name == "popularity"}
        return {
            "test": self.ours.means(),
            **rules,
            "comparison": whole,
            "coverage": {"run": self.ours.coverage}
            | {n: o.coverage for n, o in self.theirs.items()},
            "test_by_activity": groups,
        }

    def _compared(self, users: np.ndarray) -> dict[str, Any]:
        ours = self.ours.scores[SELECTION_METRIC][users]
        theirs = {name: each.scores[SELECTION_METRIC][users] for name, each in self.theirs.items()}
        best = max(theirs, key=lambda name: theirs[name].mean())
        return {
            "users": len(ours),
            "baselines": {name: each.means(users) for name, each in self.theirs.items()},
            "intervals": {name: interval(each) for name, each in ({"run": ours} | theirs).items()},
            "lead": {"over": best} | interval(ours - theirs[best]),
        }
