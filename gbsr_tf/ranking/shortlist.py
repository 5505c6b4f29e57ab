"""Lists for many users from a large catalogue, without scoring every item for everyone.

Users with like vectors are ranked together, on one shortlist: the items that score best for their
mean vector, once each item has the most votes that it gets from any of them.
"""

import dataclasses
import logging
from collections.abc import Iterator

import numpy as np

from gbsr_tf.common.activity import advance
from gbsr_tf.common.linalg import unit_rows
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.common.threads import in_threads
from gbsr_tf.ranking.profiles import Profiles
from gbsr_tf.ranking.ranker import Ranker
from gbsr_tf.ranking.terms import Votes
from gbsr_tf.ranking.top_k import Ranked

# Up to either of these, every item is scored. No benchmark has as many items.
MOST_EXACT_ITEMS, MOST_EXACT_USERS = 50_000, 20_000
# Shortlists grow from this length until a sample of users gets this share of its exact lists.
FIRST_LENGTH, LEAST_RECALL, CHECKED_USERS, CHECKED_GROUPS = 4096, 0.99, 2000, 64
USERS_IN_A_GROUP, MOST_CLUSTERS = 256, 4096
_SKETCH_WIDTH, _USERS_AT_A_TIME, _GROUPS_AT_A_TIME = 64, 16_384, 32

log = logging.getLogger(__name__)


# The users who make a shortlist, and those of them to rank on it.
_Group = tuple[np.ndarray, np.ndarray]


def top_of_many(
    ranker: Ranker,
    who: Profiles,
    excluded: Matrix,
    k: int,
    only: np.ndarray | None = None,
    exact: bool = False,
) -> Iterator[Ranked]:
    """Yields what `ranker.top` does or, unless `exact`, nearly that where the job is large."""
    allowed = np.arange(excluded.shape[1]) if only is None else only
    is_large = len(allowed) > MOST_EXACT_ITEMS and len(who) > MOST_EXACT_USERS
    if is_large and not exact and ranker.has_embeddings and not ranker.has_one_order(who):
        search, groups = _Search(ranker, who, excluded, k, allowed), _like_users(ranker, who)
        if length := search.long_enough(groups):
            lists = search.lists([(group, group) for group in groups], length)
            for start in range(0, len(who), _USERS_AT_A_TIME):
                found, scores = (each[start : start + _USERS_AT_A_TIME] for each in lists)
                users, ranks = np.nonzero(found >= 0)
                yield Ranked(start + users, ranks, found[users, ranks], scores[users, ranks])
            return
    yield from ranker.top(who, excluded, k, only)


@dataclasses.dataclass(frozen=True)
class _Search:
    ranker: Ranker
    who: Profiles
    excluded: Matrix
    k: int
    allowed: np.ndarray

    def long_enough(self, groups: list[np.ndarray]) -> int | None:
        """Returns the length that shortlists need, or None if that would save little."""
        rng = np.random.default_rng(0)
        chosen = [groups[n] for n in rng.permutation(len(groups))[:CHECKED_GROUPS]]
        share = CHECKED_USERS / sum(map(len, chosen))
        checks = [(g, rng.permutation(g)[: int(share * len(g)) + 1]) for g in chosen]
        users = np.concatenate([sample for _, sample in checks])
        exact = list(self._top(users, self.allowed))
        length = max(FIRST_LENGTH, 8 * self.k)
        while 3 * length < len(self.allowed):
            found = self.lists(checks, length)[0]
            is_kept = [(found[users[r.users]] == r.items[:, None]).any(axis=1) for r in exact]
            if (recall := np.concatenate(is_kept).mean()) >= LEAST_RECALL:
                log.info(
                    f"Ranking shortlists of {length:,} items, which gave a sample of users "
                    f"{recall:.1%} of their exact lists. --exact ranks all items."
                )
                return length
            length *= 2
        return None

    def lists(self, groups: list[_Group], length: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns items, -1 for none, and scores: [len(who), k]."""
        ranker, shape = self.ranker, (len(self.who), self.k)
        items, scores = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)

        def rank(start: int) -> None:
            some = groups[start : start + _GROUPS_AT_A_TIME]
            profiles = [self.who[group] for group, _ in some]
            means = np.stack([ranker.user_vectors(each).mean(axis=0) for each in profiles])
            promises = means @ ranker.item_vectors.T
            for (_, users), group, promise in zip(some, profiles, promises, strict=True):
                promise = (promise + _most_votes(ranker, group))[self.allowed]
                # Whatever a user has, k items are left.
                size = min(length + row_counts(self.excluded[users]).max(), len(promise))
                best = np.sort(np.argpartition(promise, -size)[-size:])
                for ranked in self._top(users, self.allowed[best]):
                    places = users[ranked.users], ranked.ranks
                    items[places], scores[places] = ranked.items, ranked.scores

        starts = range(0, len(groups), _GROUPS_AT_A_TIME)
        for done, _ in enumerate(in_threads(rank, starts), 1):
            advance(done / len(starts))
        return items, scores

    def _top(self, users: np.ndarray, only: np.ndarray) -> Iterator[Ranked]:
        return self.ranker.top(self.who[users], self.excluded[users], self.k, only)


def _like_users(ranker: Ranker, who: Profiles) -> list[np.ndarray]:
    """Returns groups of rows of `who`, by k-means on the first columns of their vectors."""
    from sklearn.cluster import MiniBatchKMeans  # Slow to import, and seldom needed.

    blocks = (who[at : at + _USERS_AT_A_TIME] for at in range(0, len(who), _USERS_AT_A_TIME))
    sketch = np.vstack([unit_rows(ranker.user_vectors(b)[:, :_SKETCH_WIDTH]) for b in blocks])
    count = min(len(who) // USERS_IN_A_GROUP + 1, MOST_CLUSTERS)
    options = {"init": "random", "n_init": 1, "max_iter": 1, "batch_size": 8192, "random_state": 0}
    clusters = MiniBatchKMeans(count, **options).fit_predict(sketch)
    order = np.argsort(clusters, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1)
    return [g for m in members for g in np.array_split(m, len(m) // (2 * USERS_IN_A_GROUP) + 1)]


def _most_votes(ranker: Ranker, who: Profiles) -> np.ndarray:
    """Returns [N]: for each sparse term the most that any of `who` gives an item, summed."""
    total = np.zeros(who.rows["items"].shape[1], np.float32)
    for name, weights in ranker.weights_of(who).items():
        if isinstance(term := ranker.terms[name], Votes):
            votes, most = term.scores(who), np.zeros_like(total)
            np.maximum.at(most, votes.indices, votes.data * np.repeat(weights, row_counts(votes)))
            total += most
    return total
