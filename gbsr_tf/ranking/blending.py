"""The weights of the score's terms, fitted to the validation pairs."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy import optimize, special

from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.ranking.evaluation import ideal_gains, sampled_users
from gbsr_tf.ranking.ranker import ACTIVITY_KNOTS, Ranker, Weights, knot_shares
from gbsr_tf.ranking.terms import TERMS

Bounds = Mapping[str, tuple[float, float]]

CANDIDATES = 100
# The users of each round. The first only finds weights to choose better candidates with.
ROUNDS = (1500, 5000)
# How soft a comparison of two scores is, as a share of the spread of that user's candidates.
SOFTNESS = 0.3
# In users' NDCG: the price of leaving the prior, and of differing from one knot to the next.
STRAYING, UNEVENNESS = 0.4, 1.0
MAX_HITS = 12_000
_USERS_AT_A_TIME = 64


def prior_weights(bounds: Bounds) -> Weights:
    """Returns the weights that need no validation, within their bounds."""
    return {name: np.clip(_prior(name), *bounds[name]) for name in bounds}


def _prior(name: str) -> np.ndarray:
    return np.interp(range(len(ACTIVITY_KNOTS)), (0, 2), TERMS[name].prior)


def fit_weights(ranker: Ranker, known: Matrix, targets: Matrix, bounds: Bounds) -> Ranker:
    """Returns `ranker` with the weights under which its candidates rank `targets` best.

    The fewer the targets, the nearer they stay to the prior.
    """
    every_term = ranker.with_weights({n: np.array(b) for n, b in bounds.items()})
    names = list(every_term.terms)
    if all(bounds[name][0] == bounds[name][1] for name in names):
        return ranker
    for size in ROUNDS:
        users = sampled_users(targets, size)
        hits = _find_hits(ranker, every_term, users, known[users], targets[users])
        if len(hits.gains):
            weights = _maximise(hits, {name: ranker.weights[name] for name in names}, bounds)
            ranker = ranker.with_weights(weights)
    return ranker


@dataclasses.dataclass(frozen=True)
class _Hits:
    """A row for each target that is among its user's candidates.

    Attributes:
        margins: [hits, candidates, terms] each candidate's terms less the target's.
        is_rival: [hits, candidates] false for the target, and past the end of a short list.
        covariance: [hits, terms, terms] over that user's candidates.
        knots: [hits, knots] that user's `knot_shares`.
        gains: [hits] what the first rank would add to that user's NDCG.
    """

    margins: np.ndarray
    is_rival: np.ndarray
    covariance: np.ndarray
    knots: np.ndarray
    gains: np.ndarray


def _find_hits(
    ranker: Ranker, every_term: Ranker, users: np.ndarray, known: Matrix, targets: Matrix
) -> _Hits:
    who, candidates = ranker.everyone[users], np.full((len(users), CANDIDATES), -1)
    for ranked in ranker.top(who, known, CANDIDATES):
        candidates[ranked.users, ranked.ranks] = ranked.items
    is_real = candidates >= 0
    candidates = np.maximum(candidates, 0)
    is_hit = is_real & (targets[np.arange(len(users))[:, None], candidates].toarray() > 0)
    rows, places = np.nonzero(is_hit)
    stride = len(rows) // MAX_HITS + 1
    rows, places = rows[::stride], places[::stride]

    hitters, repeats = np.unique(rows, return_inverse=True)
    values = np.empty((len(hitters), CANDIDATES, len(every_term.terms)), np.float32)
    for start in range(0, len(hitters), _USERS_AT_A_TIME):
        block = hitters[start : start + _USERS_AT_A_TIME]
        values[start : start + len(block)] = every_term.term_values(who[block], candidates[block])
    shares = (is_real / np.maximum(is_real.sum(axis=1, keepdims=True), 1))[hitters, :, None]
    values -= (values * shares).sum(axis=1, keepdims=True)
    return _Hits(
        margins=values[repeats] - values[repeats, places][:, None],
        is_rival=is_real[rows] & (np.arange(CANDIDATES) != places[:, None]),
        covariance=((values * shares).mT @ values)[repeats].astype(np.float32),
        knots=knot_shares(row_counts(who.rows["items"])[rows]),
        gains=(stride / ideal_gains(row_counts(targets)[rows], 20)).astype(np.float32),
    )


def smooth_ndcg(hits: _Hits, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the users' summed NDCG@20 with soft ranks, and its slope in `weights` [knots, terms].

    Scores are divided by their spread, so that larger weights do not pass for a better ranking.
    """
    own = (hits.knots @ weights.astype(np.float32))[:, :, None]
    pull = hits.covariance @ own
    variance = own.mT @ pull + 1e-12
    softness = SOFTNESS * np.sqrt(variance)
    leads = hits.margins @ (own / softness)
    # A sigmoid, by tanh, which is several times faster.
    losses = (1 + np.tanh(leads[:, :, 0] / 2)) / 2 * hits.is_rival
    ranks = 1 + losses.sum(axis=1)
    is_shown = special.expit((20.5 - ranks) / 4)
    worth = hits.gains * is_shown / np.log2(1 + ranks)
    by_rank = -worth * ((1 - is_shown) / 4 + 1 / ((1 + ranks) * np.log(1 + ranks)))
    by_lead = (by_rank[:, None] * losses * (1 - losses))[:, None]
    by_own = (by_lead @ hits.margins).mT / softness - by_lead @ leads * pull / variance
    return float(worth.sum(dtype=float)), hits.knots.T @ by_own[:, :, 0].astype(float)


def _maximise(hits: _Hits, start: Weights, bounds: Bounds) -> Weights:
    """Works on x = ln(1 + weight / prior), in which a factor costs alike and 0 can be reached."""
    prior = np.stack([_prior(name) for name in start], axis=1)
    low, high = np.array([bounds[name] for name in start]).T

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        x = flat.reshape(prior.shape)
        ndcg, slope = smooth_ndcg(hits, prior * np.expm1(x))
        strayed, steps = x - np.log(2), np.diff(x, axis=0)
        penalty = STRAYING * np.sum(strayed**2) + UNEVENNESS * np.sum(steps**2)
        bends = np.diff(steps, axis=0, prepend=0, append=0)
        gradient = 2 * (STRAYING * strayed - UNEVENNESS * bends) - slope * prior * np.exp(x)
        return penalty - ndcg, gradient.ravel()

    first, *limits = (
        np.log1p(weights / prior).ravel()
        for weights in (np.stack(list(start.values()), axis=1), low, high)
    )
    box, options = optimize.Bounds(*limits), {"maxiter": 60, "ftol": 1e-5}
    best = optimize.minimize(cost, first, jac=True, bounds=box, method="L-BFGS-B", options=options)
    weights = np.clip(np.round(prior * np.expm1(best.x.reshape(prior.shape)), 3), low, high)
    return dict(zip(start, weights.T, strict=True))
