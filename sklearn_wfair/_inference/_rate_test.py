"""The default p-value of a rate criterion, from counts. No per-row array is needed.

For each ordered pair of groups, the excess over the window is summed over the strata that hold
both, with Mantel-Haenszel weights. If every stratum is fair, each sum has a mean of zero or less.
The largest standardised sum gives the p-value, with Bonferroni's correction.

References
----------
Mantel and Haenszel (1959), Journal of the National Cancer Institute 22. Liang (1985), "Odds ratio
inference with dependent data", Biometrika 72.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from sklearn_wfair._estimates import LEAST_DF, Contrasts, Counts, t_to_normal, welch_df
from sklearn_wfair._inference._conditional import conditional_pvalue
from sklearn_wfair._inference._design_based import design_based_pvalue
from sklearn_wfair._inference._effective_counts import (
    EffectiveCounts,
    cluster_dependence,
    depends_on_outcome,
    size_at,
)
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, PValue
from sklearn_wfair._inference._rate_estimates import GroupRates
from sklearn_wfair._projection import CostCurves
from sklearn_wfair._typing import Floats, Ints

# The share of the level that goes to the directional test. Under equal values it is the more
# powerful test of the two, and under a tolerance the less.
_DIRECTIONAL_SHARE_IF_EQUAL = 0.7
_DIRECTIONAL_SHARE_IF_TOLERANCE = 0.2
# With more series than this, the correction for all their pairs would leave no power.
MAX_SERIES = 40
# This share of the smallest step that one person can make keeps a few discordant pairs in check.
_CONTINUITY = 0.25


def rate_pvalue(
    counts: Counts,
    contrasts: Contrasts,
    n_resamples: int,
    rng: np.random.Generator,
    curves: CostCurves | None = None,
    series: Ints | None = None,
    describe_null: bool = True,
) -> PValue:
    """The p-value of the null that all contrasts between these rates hold.

    ``counts`` are of people, or effective ones. For people, ``curves`` adds the cost of the
    projection to the evidence. ``series`` gives subgroups the same number if they are one group and
    condition under different control values, so that gaps in one direction can add up.
    """
    window = contrasts.window
    if not contrasts.is_common_window:
        pvalue = GroupRates(counts).pvalue(contrasts, n_resamples, rng)
    elif isinstance(counts, EffectiveCounts):
        pvalue = design_based_pvalue(counts, window, n_resamples, rng)
    else:
        pvalue = conditional_pvalue(counts, window, n_resamples, rng, curves, series, describe_null)
        if window.is_point:
            return pvalue  # Its null tables have been ranked by direction already.
    if series is None:
        return pvalue

    n_strata = np.bincount(series[counts.n_groups[counts.stratum] > 1])
    if n_strata.max() < 2 or np.count_nonzero(n_strata) > MAX_SERIES:
        return pvalue
    directional = pooled_excess_pvalue(counts, contrasts, series)
    share = _DIRECTIONAL_SHARE_IF_EQUAL if window.is_point else _DIRECTIONAL_SHARE_IF_TOLERANCE
    return _weighted_simes(pvalue, directional, share)


def _weighted_simes(general: PValue, directional: float, share: float) -> PValue:
    """Simes' rule for two tests: either passes at its share of the level, or both at the whole."""
    either = min(general.value / (1 - share), directional / share)
    both = max(general.value, directional)
    value = min(either, both)
    is_at_floor = general.value <= general.floor and value >= general.value
    floor = value if is_at_floor else min(general.floor, value / 2)
    return replace(general, value=value, floor=floor)


def pooled_excess_pvalue(counts: Counts, contrasts: Contrasts, series: Ints) -> float:
    """``series`` gives subgroups the same number if they are one group under different controls."""
    window = contrasts.window
    high, low = contrasts.listed()

    # Sum the excess of each ordered pair of series over the strata.
    pair = np.unique(series[high] * (series.max() + 1) + series[low], return_inverse=True)[1]
    weight = _mantel_haenszel_weights(counts, high, low)
    excess = np.bincount(pair, weight * window.excess(counts.rate[high], counts.rate[low]))

    # Each sum is a linear function of the rates, with these matrices of shape (pairs, subgroups).
    shape = (len(excess), len(counts.size))
    on_high = sparse.csr_array((weight * window.min_ratio, (pair, high)), shape)
    on_low = sparse.csr_array((weight, (pair, low)), shape)
    variance = _variance(counts, on_high - on_low)

    # Standardise each sum, after a continuity correction.
    step = np.full(len(excess), np.inf)
    np.minimum.at(step, pair, weight / np.minimum(counts.size[high], counts.size[low]))
    t = np.divide(
        excess - _CONTINUITY * step,
        np.sqrt(variance),
        out=np.full(len(excess), -np.inf),
        where=variance > 0,
    )
    largest = t_to_normal(t, _df(counts, on_high, on_low)).max()
    return float(np.clip(len(excess) * ndtr(-largest), SMALLEST_PVALUE, 1))


def _mantel_haenszel_weights(counts: Counts, high: Ints, low: Ints) -> Floats:
    """Weights that do not depend on the events, since those would bias the sums."""
    mass = kish = counts.size.astype(np.float64)
    if isinstance(counts, EffectiveCounts):
        mass = counts.mass
        kish = counts.kish
    people_per_mass = (counts.stratum_sum(kish) / counts.stratum_sum(mass))[counts.stratum[high]]
    return np.asarray(mass[high] * mass[low] / (mass[high] + mass[low]) * people_per_mass)


def _variance(counts: Counts, contrasts: Any) -> Floats:
    """The largest of up to three estimates, each of which is too small in some sparse tables."""
    clusters = cluster_dependence(counts)
    n_sampled = counts.sampled.size
    n_in_stratum = counts.stratum_sum(n_sampled)[counts.stratum]

    # Each rate's unbiased variance at its stratum's pooled rate, and at its own.
    null_rate = counts.pooled_rate
    if isinstance(counts, EffectiveCounts) and depends_on_outcome(counts):
        null_rate = Counts(counts.stratum, counts.mass, counts.mass * counts.rate).pooled_rate
    pooled = null_rate * (1 - null_rate) / size_at(counts, slice(None), null_rate)
    pooled *= n_in_stratum / np.maximum(n_in_stratum - 1, 1)
    own = counts.rate * (1 - counts.rate) / counts.size * n_sampled / np.maximum(n_sampled - 1, 1)
    own = np.where(n_sampled >= 2, own, pooled)
    if isinstance(counts, EffectiveCounts):
        # Over many strata, the heavy rows that one subgroup missed are met in another.
        pooled = pooled / counts.caution
        own = own / counts.caution
    if clusters is None:
        return np.asarray(np.maximum(contrasts**2 @ pooled, contrasts**2 @ own))
    errors = np.sqrt(np.maximum([pooled, own], 0))
    covariances = [np.outer(error, error) * clusters.correlation for error in errors]
    covariances.append(clusters.null_covariance)
    return np.asarray(np.max([_quadratic(contrasts, each, contrasts) for each in covariances], 0))


def _df(counts: Counts, on_high: Any, on_low: Any) -> Floats | None:
    """Welch's degrees of freedom, from the effective number of clusters on each side."""
    clusters = cluster_dependence(counts)
    if clusters is None:
        return None
    sides = [side / side.sum(axis=1)[:, None] for side in (on_high, on_low)]
    n_high, n_low = (1 / _quadratic(side, clusters.overlap, side) for side in sides)
    shared = _quadratic(sides[0], clusters.overlap, sides[1]) * np.sqrt(n_high * n_low)
    dfs = np.maximum([n_high - 1, n_low - 1], LEAST_DF)
    return welch_df(n_low / (n_high + n_low), dfs[0], dfs[1], shared)


def _quadratic(left: Any, matrix: Floats, right: Any) -> Floats:
    """``left[i] @ matrix @ right[i]`` for each row i of two sparse matrices."""
    return np.asarray(right.multiply(left @ matrix).sum(axis=1))
