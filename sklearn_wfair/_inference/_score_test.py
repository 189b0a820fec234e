"""The score test for two rates against the edge of a window.

The variance is taken at the maximum likelihood rates that lie exactly on that edge. If weights
depend on the outcome, the likelihood is that of the sampled counts (``_effective_counts``), and the
statistic is the signed root of their Pearson's chi-square. For plain counts the two are the same.

References
----------
Miettinen and Nurminen (1985), "Comparative analysis of two rates", Statistics in Medicine 4.
"""

import numpy as np

from sklearn_wfair._estimates import Counts, Window, bisect, scale_odds, t_to_normal
from sklearn_wfair._inference._count_statistics import pearson_terms
from sklearn_wfair._inference._effective_counts import (
    depends_on_outcome,
    pair_correlation,
    pair_df,
    size_at,
)
from sklearn_wfair._inference._group_estimates import Claim
from sklearn_wfair._inference._intervals import is_sparse
from sklearn_wfair._typing import ROUNDING, TINY, Bools, Floats, Ints

# Which way the continuity correction goes: always against the claim that is to be shown.
TO_SHOW_WITHIN = Claim.WITHIN
TO_SHOW_BEYOND = Claim.BEYOND
UNCORRECTED = 0
# Yates's continuity correction, in rows.
_HALF_ROW = 0.5
# The rows taken off a residual in the long tail of a fully skewed count. In simulations, less
# exceeds the level with undersampled outcomes, and more only costs power.
_SKEW_CORRECTION = 0.4
# Enough to find a null rate to seven digits.
_HALVINGS = 24


def excess_z_score(counts: Counts, window: Window, high: Ints, low: Ints, aim: int) -> Floats:
    """By how many standard errors subgroup ``high`` exceeds the window above subgroup ``low``.

    Where counts are sparse, a continuity correction is applied against the ``aim``. With
    clusters, the result is the normal deviate that matches Student's t.
    """
    null_high, null_low = rates_on_edge(counts, window, high, low)
    excess = window.excess(counts.rate[high], counts.rate[low])
    error = excess_standard_error(counts, window, high, low, null_high, null_low)
    if depends_on_outcome(counts):
        # Pearson's statistic takes the two subgroups as independent, which the error corrects.
        chi_square = _corrected_term(counts, high, null_high) + _corrected_term(
            counts, low, null_low
        )
        of_high, of_low = _variances(counts, window, high, low, null_high, null_low)
        excess = np.sign(excess) * np.sqrt(chi_square * (of_high + of_low))
    else:
        n_high = counts.size[high]
        n_low = counts.size[low]
        step_high = np.where(is_sparse(n_high, null_high), window.min_ratio / n_high, 0)
        step_low = np.where(is_sparse(n_low, null_low), 1 / n_low, 0)
        excess = excess + aim * _HALF_ROW * np.maximum(step_high, step_low)
    # With no event in either group there is no ratio, and so no evidence either way.
    no_evidence = np.full_like(excess, np.inf if aim > 0 else -np.inf)
    z = np.divide(excess, error, out=no_evidence, where=error > 0)
    return t_to_normal(z, pair_df(counts, high, low))


def _corrected_term(counts: Counts, which: Ints, null_rate: Floats) -> Floats:
    """These subgroups' terms of Pearson's statistic, corrected in the long tail alone."""
    size = counts.sampled.size[which]
    share = scale_odds(null_rate, counts.odds_factor[which])
    residual = counts.sampled.events[which] - size * share
    correction = _SKEW_CORRECTION * np.maximum(np.sign(residual) * (1 - 2 * share), 0)
    return pearson_terms(np.maximum(np.abs(residual) - correction, 0), size, share)


def slack_z_score(counts: Counts, window: Window, high: Ints, low: Ints, rate: Floats) -> Floats:
    """By how many standard errors a pair lies inside the window, if the true rates are ``rate``."""
    error = excess_standard_error(counts, window, high, low, rate[high], rate[low])
    slack = np.maximum(-window.excess(rate[high], rate[low]), 0)
    return slack / np.maximum(error, np.sqrt(TINY))


def excess_standard_error(
    counts: Counts, window: Window, high: Ints, low: Ints, high_rate: Floats, low_rate: Floats
) -> Floats:
    """The standard error of ``window.excess``, if the two subgroups have these true rates."""
    of_high, of_low = _variances(counts, window, high, low, high_rate, low_rate)
    covariance = pair_correlation(counts, high, low) * np.sqrt(of_high * of_low)
    # Miettinen and Nurminen's factor, for the null rates' having been fitted.
    n_both = counts.sampled.size[high] + counts.sampled.size[low]
    unbiasing = n_both / np.maximum(n_both - 1, ROUNDING)
    return np.asarray(np.sqrt((of_high + of_low - 2 * covariance) * unbiasing))


def _variances(
    counts: Counts, window: Window, high: Ints, low: Ints, high_rate: Floats, low_rate: Floats
) -> tuple[Floats, Floats]:
    """Each subgroup's part in the variance of the excess."""
    of_high = window.min_ratio**2 * high_rate * (1 - high_rate) / size_at(counts, high, high_rate)
    of_low = low_rate * (1 - low_rate) / size_at(counts, low, low_rate)
    return of_high, of_low


def rates_on_edge(counts: Counts, window: Window, high: Ints, low: Ints) -> tuple[Floats, Floats]:
    """The likeliest rates of the two subgroups with ``high`` exactly on the window's edge."""
    if depends_on_outcome(counts):
        null_low = _low_rate_by_bisection(counts, window, high, low)
    else:
        solve = _low_rate_for_difference if window.tolerance else _low_rate_for_ratio
        weight = counts.size[high] / counts.size[low]
        null_low = solve(counts.rate[high], weight, counts.rate[low], window)
    null_low = np.clip(null_low, 0, window.lowest_allowed(np.ones(1)))
    return np.minimum(window.highest_allowed(null_low), 1), null_low


def _low_rate_by_bisection(counts: Counts, window: Window, high: Ints, low: Ints) -> Floats:
    """The likeliest lower rate for sampled counts, where the slope of their likelihood is zero."""
    both = np.array([high, low])
    size = counts.sampled.size[both]
    events = counts.sampled.events[both]
    odds_factor = counts.odds_factor[both]

    def is_falling(low_rate: Floats) -> Bools:
        rate = np.array([window.highest_allowed(low_rate), low_rate])
        residual = events - size * scale_odds(rate, odds_factor)
        of_high, of_low = residual / np.maximum(rate * (1 - rate), ROUNDING)
        return np.asarray(of_high / window.min_ratio + of_low < 0)

    # The maximum lies between what each subgroup alone would choose.
    choices = [counts.rate[low], window.lowest_allowed(counts.rate[high])]
    start, stop = np.sort(np.clip(choices, 0, window.lowest_allowed(np.ones(1))), axis=0)
    below, above = bisect(is_falling, start, stop, _HALVINGS)
    return (below + above) / 2


def _low_rate_for_difference(high: Floats, weight: Floats, low: Floats, window: Window) -> Floats:
    """The likeliest lower rate when the higher one exceeds it by exactly the tolerance.

    ``weight`` is the higher group's size over the lower group's. The likelihood equation is the
    cubic ``x^3 + b x^2 + c x + d``. It has three real roots, of which the middle one is admissible.
    """
    gap = window.tolerance
    leading = 1 + weight
    b = ((weight + 2) * gap - leading - weight * high - low) / leading
    c = ((gap - leading - 2 * low) * gap + weight * high + low) / leading
    d = low * gap * (1 - gap) / leading
    # Viète's trigonometric solution. The floor keeps the radius's cube from underflowing.
    radius = np.sqrt(np.maximum(b**2 / 9 - c / 3, np.cbrt(TINY)))
    cosine = np.clip((b**3 / 27 - b * c / 6 + d / 2) / radius**3, -1, 1)
    root: Floats = 2 * radius * np.cos((np.pi + np.arccos(cosine)) / 3) - b / 3
    return root


def _low_rate_for_ratio(high: Floats, weight: Floats, low: Floats, window: Window) -> Floats:
    """The same when the lower rate is exactly ``min_ratio`` times the higher: a quadratic."""
    a = (1 + weight) / window.min_ratio
    b = (weight + low) / window.min_ratio + weight * high + 1
    c = weight * high + low
    # The smaller root, in the form that does not cancel.
    root: Floats = 2 * c / (b + np.sqrt(np.maximum(b**2 - 4 * a * c, 0)))
    return root
