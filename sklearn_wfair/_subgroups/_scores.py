"""Log-likelihood ratios of two rates: against their being equal, or within a window."""

import numpy as np
from scipy.special import xlogy

from sklearn_wfair._estimates import Window, scale_odds
from sklearn_wfair._subgroups._counts import OutcomeCounts
from sklearn_wfair._typing import TINY, Floats

# The likeliest rates on a window's edge are found on a grid that closes in on them. With odds
# factors the likelihood need not be concave, so a root of its slope could be the wrong one.
_GRID_POINTS = 17
_GRID_ZOOMS = 5
# A score below this share of the number of people is rounding.
_ROUNDING = 1e-13


def signed_scores(inside: OutcomeCounts, rest: OutcomeCounts) -> Floats:
    """The evidence against equal rates. It is negative where the subgroup's is the lower one."""
    score = _deviance(inside, rest, *[_likeliest_common_rate(inside, rest)] * 2)
    n_people = inside.effective.sum(axis=1) + rest.effective.sum(axis=1)
    is_evidence = (score > _ROUNDING * n_people) & (inside.total > 0) & (rest.total > 0)
    return np.copysign(np.where(is_evidence, score, 0), inside.rate - rest.rate)


def excess_scores(high: OutcomeCounts, low: OutcomeCounts, window: Window) -> Floats:
    """The evidence that ``high`` exceeds what the window allows above ``low``; 0 if it does not."""
    scores = np.zeros(len(high.mass))
    exceeds = (window.excess(high.rate, low.rate) > 0) & (low.total > 0)
    high = high.take(exceeds)
    low = low.take(exceeds)

    # On the edge, the lower rate lies between its own estimate and what the higher one allows.
    start = low.rate
    stop = window.lowest_allowed(high.rate)
    each = np.arange(len(start))
    for _ in range(_GRID_ZOOMS):
        grid = np.linspace(start, stop, _GRID_POINTS)
        deviance = _deviance(high, low, np.minimum(window.highest_allowed(grid), 1), grid)
        best = deviance.argmin(axis=0)
        start = grid[np.maximum(best - 1, 0), each]
        stop = grid[np.minimum(best + 1, _GRID_POINTS - 1), each]
    scores[exceeds] = deviance.min(axis=0)
    return scores


def _likeliest_common_rate(first: OutcomeCounts, second: OutcomeCounts) -> Floats:
    """The true rate at which both sets together expect as many effective events as they have.

    In terms of the odds x, that is the quadratic ``a x^2 + b x - events = 0``.
    """
    others, events = (first.effective + second.effective).T
    first_factor = first.odds_factor
    second_factor = second.odds_factor
    a = others * first_factor * second_factor
    b = first_factor * (first.effective.sum(axis=1) - events)
    b += second_factor * (second.effective.sum(axis=1) - events)
    root = np.sqrt(b**2 + 4 * a * events)
    # Of the two ways to write the positive root, take the one that subtracts nothing.
    numerator = np.where(b > 0, 2 * events, root - b)
    denominator = np.where(b > 0, root + b, 2 * a)
    return np.asarray(numerator / np.maximum(numerator + denominator, TINY))


def _deviance(
    first: OutcomeCounts, second: OutcomeCounts, first_rate: Floats, second_rate: Floats
) -> Floats:
    """The log-likelihood that is lost by giving the two sets these true rates."""
    lost = np.zeros(np.shape(first_rate))
    for counts, rate in ((first, first_rate), (second, second_rate)):
        others, events = counts.effective.T
        size = others + events
        chance = np.clip(scale_odds(rate, counts.odds_factor), 0, 1)
        for observed, expected in ((events, size * chance), (others, size * (1 - chance))):
            lost += xlogy(observed, observed) - xlogy(observed, np.maximum(expected, TINY))
    return lost
