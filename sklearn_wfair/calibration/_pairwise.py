"""Each group against a reference group of its stratum."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import hypergeom

from sklearn_wfair._typing import Bools, Floats, Ints, Table
from sklearn_wfair.calibration import _intervals
from sklearn_wfair.calibration._pvalue import SMALLEST_PVALUE
from sklearn_wfair.projection import Counts, bisect

_POWER = 0.8


def compare_pairs(
    counts: Counts, group: Ints, reference: Ints, alpha: float, *, chosen_from_data: bool
) -> Table:
    """Compare subgroups with their references, correcting for the family of comparisons.

    A reference chosen for its rate could have been any group, so then the family is all pairs.
    """
    left, right = counts.pairs() if chosen_from_data else (group, reference)
    adjusted = _holm(_equal_rates_pvalue(counts, left, right))
    if chosen_from_data:
        # pairs() is sorted by its first member and then its second.
        width = len(counts.size)
        wanted = np.minimum(group, reference) * width + np.maximum(group, reference)
        adjusted = adjusted[(left * width + right).searchsorted(wanted)]

    level = alpha / max(len(left), 1)
    rate = counts.rate
    own, base = (
        _intervals.estimate(counts.selected[which], counts.size[which], level)
        for which in (group, reference)
    )
    difference_low, difference_high = _intervals.difference_interval(own, base)
    ratio_low, ratio_high = _intervals.ratio_interval(own, base)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = rate[group] / rate[reference]
    return {
        "difference": rate[group] - rate[reference],
        "difference_low": difference_low,
        "difference_high": difference_high,
        "ratio": ratio,
        "ratio_low": ratio_low,
        "ratio_high": ratio_high,
        "pvalue": adjusted,
        "detectable_gap": _detectable_gap(
            counts.size[group], counts.size[reference], rate[reference], level
        ),
    }


def _equal_rates_pvalue(counts: Counts, left: Ints, right: Ints) -> Floats:
    """The two-sided score test, or twice the smaller exact tail where counts are sparse."""
    n_left, n_right = counts.size[left], counts.size[right]
    size, selected = n_left + n_right, counts.selected[left] + counts.selected[right]
    pooled = selected / size
    variance = pooled * (1 - pooled) * (1 / n_left + 1 / n_right) * size / (size - 1)
    gap = counts.rate[left] - counts.rate[right]
    tail = ndtr(-np.abs(gap) / np.sqrt(np.maximum(variance, 1e-200)))

    sparse = _intervals.is_sparse(np.minimum(n_left, n_right), pooled)
    lower = np.where(gap <= 0, left, right)
    tables = np.array([counts.selected[lower], size, selected, counts.size[lower]])[:, sparse]
    # Many small groups repeat the same few tables.
    distinct, copies = np.unique(tables, axis=1, return_inverse=True)
    tail[sparse] = hypergeom.cdf(*distinct)[copies.ravel()]
    pvalue: Floats = np.clip(2 * tail, SMALLEST_PVALUE, 1)
    return pvalue


def _holm(pvalues: Floats) -> Floats:
    order = np.argsort(pvalues)
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _detectable_gap(size: Ints, base_size: Ints, base: Floats, alpha: float) -> Floats:
    """The true gap that the score test finds four times in five; NaN if there is none.

    The gap runs from the reference's rate toward the middle, where it is harder to detect.
    """
    room = np.maximum(base, 1 - base)

    def is_detected(gap: Floats) -> Bools:
        rate = np.clip(np.where(base > 0.5, base - gap, base + gap), 0, 1)
        pooled = (size * rate + base_size * base) / (size + base_size)
        null_error = np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / base_size))
        error = np.sqrt(rate * (1 - rate) / size + base * (1 - base) / base_size)
        detected: Bools = gap >= -ndtri(alpha / 2) * null_error + ndtri(_POWER) * error
        return detected

    return np.where(is_detected(room), bisect(is_detected, np.zeros_like(base), room)[1], np.nan)
