"""Rates as group estimates, with comparisons of each pair.

``group`` and ``reference`` are positions of subgroups, with one entry for each comparison.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtr, ndtri

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import Contrasts, Counts, Window, bisect, df_discount
from sklearn_wfair._inference._effective_counts import (
    EffectiveCounts,
    cluster_dependence,
    pair_correlation,
    pair_df,
)
from sklearn_wfair._inference._group_estimates import POWER, SMALLEST_PVALUE, Claim, GroupEstimates
from sklearn_wfair._inference._intervals import (
    difference_interval,
    is_sparse,
    rate_intervals,
    ratio_interval,
    subgroup_limits,
)
from sklearn_wfair._inference._score_test import (
    TO_SHOW_BEYOND,
    excess_standard_error,
    excess_z_score,
    rates_on_edge,
)
from sklearn_wfair._typing import TINY, Array, Bools, Floats, Ints, Table
from sklearn_wfair.exceptions import FairnessWarning

# A warning is due if fewer clusters than this make up a variance, out of several times as many.
_FEW_CONTRIBUTING = 8
_UNEVEN = 4
# A sum of falling terms ends when the next adds less than this share.
_NEGLIGIBLE_TERM = 1e-13


@dataclass(frozen=True)
class GroupRates(GroupEstimates):
    """The rates in ``counts``, which are of people or are effective counts."""

    counts: Counts

    @property
    def value(self) -> Floats:
        return self.counts.rate

    @property
    def size(self) -> Floats:
        return self.counts.size.astype(np.float64)

    def take(self, subgroups: Ints) -> "GroupRates":
        return GroupRates(self.counts.take(subgroups))

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        return rate_intervals(self.counts, alpha)

    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        return pair_intervals(self.counts, group, reference, alpha)

    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        return excess_z_score(self.counts, window, high, low, claim)

    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        null_rates = rates_on_edge(self.counts, window, high, low)
        return excess_standard_error(self.counts, window, high, low, *null_rates)

    def equality_pvalues(self, left: Ints, right: Ints) -> Floats:
        return equal_rates_pvalues(self.counts, left, right)

    def detectable_gaps(self, group: Ints, reference: Ints, alpha: float) -> Floats:
        return detectable_gaps(self.counts, group, reference, alpha)

    def caveats(self, contrasts: Contrasts, names: list[str]) -> list[Caveat]:
        clusters = cluster_dependence(self.counts)
        if clusters is None:
            return []
        n_contributing = clusters.df + 1
        is_uneven = n_contributing < np.minimum(_FEW_CONTRIBUTING, clusters.n_clusters / _UNEVEN)
        dominated = np.flatnonzero(is_uneven & ~self.has_too_few_clusters())
        if not len(dominated):
            return []
        text = (
            f"A few large clusters dominate the sampling error of "
            f"{listing(list(dict.fromkeys(names[at] for at in dominated)))}. The test allows for "
            "that, at a cost in power, but its error rate is less certain."
        )
        return [Caveat(text, FairnessWarning)]

    def has_too_few_clusters(self) -> Bools:
        clusters = cluster_dependence(self.counts)
        return super().has_too_few_clusters() if clusters is None else clusters.are_too_few


def detectable_gaps(counts: Counts, group: Ints, reference: Ints, alpha: float) -> Floats:
    """The true gap that the score test at ``alpha`` finds four times in five; NaN if none."""
    # Few clusters cost precision, and clusters that both groups share give some back.
    gain = df_discount(pair_df(counts, group, reference), alpha)
    gain = gain / (1 - pair_correlation(counts, group, reference))
    size = counts.size[group] * gain
    base_size = counts.size[reference] * gain
    return _detectable_gap(size, base_size, counts.rate[reference], alpha)


def pair_intervals(counts: Counts, group: Ints, reference: Ints, alpha: float) -> Table:
    """Each pair's difference and ratio, with limits that each miss with probability ``alpha``."""
    discount = df_discount(pair_df(counts, group, reference), alpha)
    own = subgroup_limits(counts, group, discount, alpha)
    base = subgroup_limits(counts, reference, discount, alpha)
    correlation = pair_correlation(counts, group, reference)
    difference_low, difference_high = difference_interval(own, base, correlation)
    ratio_low, ratio_high = ratio_interval(own, base, correlation)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = counts.rate[group] / counts.rate[reference]
    return {
        "difference": counts.rate[group] - counts.rate[reference],
        "difference_low": difference_low,
        "difference_high": difference_high,
        "ratio": ratio,
        "ratio_low": ratio_low,
        "ratio_high": ratio_high,
    }


def equal_rates_pvalues(counts: Counts, left: Ints, right: Ints) -> Floats:
    """The two-sided score test, or twice the smaller exact tail where counts are sparse."""
    is_lower = counts.rate[left] <= counts.rate[right]
    low = np.where(is_lower, left, right)
    high = np.where(is_lower, right, left)
    if isinstance(counts, EffectiveCounts):
        tail = ndtr(-excess_z_score(counts, Window(), high, low, TO_SHOW_BEYOND))
    else:
        n_low = counts.size[low]
        n_high = counts.size[high]
        size = n_low + n_high
        events = counts.events[low] + counts.events[high]
        pooled = events / size
        variance = pooled * (1 - pooled) * (1 / n_low + 1 / n_high) * size / (size - 1)
        tail = ndtr((counts.rate[low] - counts.rate[high]) / np.sqrt(np.maximum(variance, TINY)))
        sparse = is_sparse(np.minimum(n_low, n_high), pooled)
        tail[sparse] = _hypergeometric_cdf(
            counts.events[low[sparse]], n_low[sparse], counts.events[high[sparse]], n_high[sparse]
        )
    pvalue: Floats = np.clip(2 * tail, SMALLEST_PVALUE, 1)
    return pvalue


def _hypergeometric_cdf(
    events: Array, size: Array, other_events: Array, other_size: Array
) -> Floats:
    """Fisher's one-sided p-value for the first group's having so few events.

    Its rate is the lower one, so the terms fall from the observed table on and few are needed.
    Summing them here is many times quicker than SciPy's general function.
    """
    a = events.astype(np.float64)
    b = (size - events).astype(np.float64)
    c = other_events.astype(np.float64)
    d = (other_size - other_events).astype(np.float64)

    # The observed table's probability, and from it that of each more extreme one in turn.
    margins = sum(gammaln(each + 1) for each in (a + b, c + d, a + c, b + d))
    term = np.exp(margins - sum(gammaln(each + 1) for each in (a, b, c, d, a + b + c + d)))
    total = term.copy()
    step = 0
    while (term > _NEGLIGIBLE_TERM * total).any():
        term *= (a - step) * (d - step) / ((b + step + 1) * (c + step + 1))
        total += term
        step += 1
    return np.asarray(total)


def _detectable_gap(size: Floats, base_size: Floats, base: Floats, alpha: float) -> Floats:
    """The true gap that the score test finds four times in five; NaN if there is none.

    The gap runs from the reference's rate toward the middle, where it is harder to detect.
    """
    room = np.maximum(base, 1 - base)

    def is_detected(gap: Floats) -> Bools:
        rate = np.clip(np.where(base > 0.5, base - gap, base + gap), 0, 1)
        pooled = (size * rate + base_size * base) / (size + base_size)
        null_error = np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / base_size))
        error = np.sqrt(rate * (1 - rate) / size + base * (1 - base) / base_size)
        detected: Bools = gap >= -ndtri(alpha / 2) * null_error + ndtri(POWER) * error
        return detected

    return np.where(is_detected(room), bisect(is_detected, np.zeros_like(base), room)[1], np.nan)
