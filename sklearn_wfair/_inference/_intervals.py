"""Confidence intervals for rates, and for their differences and ratios.

Counts may be effective ones, which are not integers. Arrays have one value for each interval.

References
----------
Newcombe (1998), "Interval estimation for the difference between independent proportions",
Statistics in Medicine 17. Donner and Zou (2012), "Closed-form confidence intervals for functions
of the normal mean and standard deviation", Statistical Methods in Medical Research 21.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from sklearn_wfair._estimates import Counts, df_discount, scale_odds
from sklearn_wfair._inference._effective_counts import cluster_dependence, depends_on_outcome
from sklearn_wfair._typing import Array, Bools, Floats, Ints

# Below this binomial variance the normal approximation visibly misses its level.
_SPARSE_VARIANCE = 15


def is_sparse(size: Array, rate: Floats) -> Bools:
    return np.asarray(size * rate * (1 - rate) < _SPARSE_VARIANCE)


def rate_intervals(counts: Counts, alpha: float) -> tuple[Floats, Floats]:
    """An interval for each subgroup's rate, allowing for few clusters."""
    clusters = cluster_dependence(counts)
    discount = df_discount(clusters.df if clusters else None, alpha)
    limits = subgroup_limits(counts, np.arange(len(counts.size)), discount, alpha)
    return limits.low, limits.high


def rate_interval(events: Array, size: Array, alpha: float) -> tuple[Floats, Floats]:
    """Wilson's interval, or Clopper and Pearson's exact one where the counts are sparse."""
    z = -ndtri(alpha / 2)
    rate = events / size
    others = size - events
    centre = (events + z**2 / 2) / (size + z**2)
    half = z * np.sqrt(size * rate * (1 - rate) + z**2 / 4) / (size + z**2)
    low = centre - half
    high = centre + half

    sparse = is_sparse(size, rate)
    low[sparse] = _exact_lower_limit(events[sparse], others[sparse], alpha)
    high[sparse] = 1 - _exact_lower_limit(others[sparse], events[sparse], alpha)
    return low, high


def _exact_lower_limit(events: Array, others: Array, alpha: float) -> Floats:
    some = events > 0
    return np.where(some, betaincinv(np.where(some, events, 1), others + 1, alpha / 2), 0)


class RateInterval(NamedTuple):
    """A rate, its interval, and half a row of ``slack`` where its counts are sparse."""

    rate: Floats
    low: Floats
    high: Floats
    slack: Floats


def estimate(events: Array, size: Array, alpha: float) -> RateInterval:
    rate = events / size
    return RateInterval(
        rate, *rate_interval(events, size, alpha), is_sparse(size, rate) / (2 * size)
    )


def subgroup_limits(
    counts: Counts, which: Ints, discount: Floats | float, alpha: float
) -> RateInterval:
    """These subgroups' intervals: those of the sampled counts, with the odds put right."""
    sampled = counts.sampled
    found = estimate(sampled.events[which] * discount, sampled.size[which] * discount, alpha)
    if not depends_on_outcome(counts):
        return found
    to_true = 1 / counts.odds_factor[which]
    slack = np.where(found.slack > 0, 1 / (2 * counts.size[which] * discount), 0)
    return RateInterval(
        counts.rate[which], scale_odds(found.low, to_true), scale_odds(found.high, to_true), slack
    )


def difference_interval(
    first: RateInterval, second: RateInterval, correlation: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Newcombe's interval for ``first - second``, from the margins of the rates' own intervals."""

    def margin(one: Floats, other: Floats) -> Floats:
        combined = np.sqrt(one**2 + other**2 - 2 * correlation * one * other)
        # Without the slack it covers too rarely when two small groups are near 0 and 1.
        return np.asarray(np.minimum(combined + np.minimum(first.slack, second.slack), one + other))

    difference = first.rate - second.rate
    return (
        difference - margin(first.rate - first.low, second.high - second.rate),
        difference + margin(first.high - first.rate, second.rate - second.low),
    )


def ratio_interval(
    first: RateInterval, second: RateInterval, correlation: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """The ratios ``r`` for which Newcombe's interval for ``first - r * second`` holds zero."""
    with np.errstate(divide="ignore", over="ignore"):
        upper = 1 / _lowest_ratio(second, first, correlation)
    return _lowest_ratio(first, second, correlation), upper


def _lowest_ratio(first: RateInterval, second: RateInterval, correlation: Floats | float) -> Floats:
    rate = first.rate
    low = first.low
    base = second.rate
    base_high = second.high
    product = rate * base - correlation * (rate - low) * (base_high - base)
    constant = low * (2 * rate - low)
    root = np.sqrt(np.maximum(product**2 - constant * base_high * (2 * base - base_high), 0))
    # This form of the quadratic's root stays finite when its leading term vanishes.
    exists = (constant > 0) & (product + root > 0)
    ratio: Floats = np.divide(constant, product + root, out=np.zeros_like(rate), where=exists)
    return ratio
