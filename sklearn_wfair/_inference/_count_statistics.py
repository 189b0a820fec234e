"""How unfair tables look from their counts alone, whatever a repair would cost.

``tables`` has shape (subgroups, tables), and each function gives one value for each table.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from sklearn_wfair._estimates import Counts, Window
from sklearn_wfair._inference._null_tables import smoothed_variance
from sklearn_wfair._typing import TINY, Array, Floats, Ints

# With more groups than this, only the most extreme on each side are paired.
_MOST_PAIRED = 6
# The covariance is singular, since each stratum's total is fixed. Smaller eigenvalues are zeros.
_SINGULAR = 1e-9
# Rounding must not rank tables that are all exactly as expected.
_DECIMALS = 10


def pearson_terms(residual: Array, size: Array, null_rate: Floats) -> Floats:
    """Each subgroup's term of Pearson's chi-square, from its observed minus expected events."""
    variance = np.maximum(size * null_rate * (1 - null_rate), np.sqrt(TINY))
    return np.asarray(np.square(residual) * (1 / variance))


def pearson(counts: Counts, tables: Array) -> Floats:
    """Pearson's chi-square, summed over strata, for tables with the observed totals."""
    size = counts.size[:, None]
    null_rate = counts.pooled_rate[:, None]
    return np.asarray(pearson_terms(tables - size * null_rate, size, null_rate).sum(axis=0))


def mantel_haenszel(counts: Counts, series: Ints) -> Callable[[Ints], Floats]:
    """The generalised Cochran-Mantel-Haenszel statistic, for tables with the observed totals.

    ``series`` gives subgroups the same number if they are one group under different control
    values. The statistic is ``U' V^+ U``, where U sums observed minus expected events over each
    series and V is its hypergeometric covariance. Gaps in one direction add up in U.

    References
    ----------
    Landis, Heyman and Koch (1978), International Statistical Review 46.
    """
    series = np.unique(series, return_inverse=True)[1]

    # V: a diagonal matrix, less a term of rank one for each stratum.
    size = counts.stratum_sum(counts.size)[counts.stratum].astype(np.float64)
    per_person = counts.pooled_rate * (1 - counts.pooled_rate) * size / (size - 1)
    by_stratum = sparse.csr_array(
        (counts.size * np.sqrt(per_person / size), (series, counts.stratum))
    )
    covariance = np.diag(np.bincount(series, counts.size * per_person))
    covariance -= (by_stratum @ by_stratum.T).toarray()

    # Invert it as a correlation matrix, so that small series are not taken for zeros.
    error = np.sqrt(np.diag(covariance))
    precision = linalg.pinvh(covariance / np.outer(error, error), rtol=_SINGULAR)
    add_up = sparse.csr_array((1 / error[series], (series, np.arange(len(series)))))
    expected = (add_up @ (counts.size * counts.pooled_rate))[:, None]

    def statistic(tables: Ints) -> Floats:
        deviation = add_up @ tables - expected
        return np.asarray((deviation * (precision @ deviation)).sum(axis=0).round(_DECIMALS))

    return statistic


def largest_excess(counts: Counts, window: Window, null_rate: Floats, tables: Ints) -> Floats:
    """The most standard errors by which two groups of a stratum exceed the window.

    ``null_rate`` only serves to pick each stratum's most extreme groups, which are then paired.
    """
    size = counts.size
    rate = tables / size[:, None]
    # How far each subgroup lies beyond either edge of the null window, in standard errors.
    error = np.sqrt(smoothed_variance(null_rate, size))[:, None]
    above = (rate - counts.stratum_max(null_rate)[counts.stratum, None]) / error
    below = (counts.stratum_min(null_rate)[counts.stratum, None] - rate) / error
    table = np.arange(tables.shape[1])
    largest = np.zeros(len(table))
    for members in counts.strata_by_size:
        highs = _most_extreme(members, above)
        lows = _most_extreme(members, below)
        low_rate = rate[lows, table]
        n_low = size[lows]
        for high in np.split(highs, highs.shape[1], axis=1):
            excess = np.maximum(window.excess(rate[high, table], low_rate), 0)
            # Each table is standardised at its own boundary rates, as the observed one is.
            edge = low_rate + excess * (size[high] / (size[high] + n_low))
            high_edge = np.minimum(window.highest_allowed(edge), 1)
            of_high = window.min_ratio**2 * smoothed_variance(high_edge, size[high])
            variance = smoothed_variance(edge, n_low) + of_high
            largest = np.maximum(largest, (excess / np.sqrt(variance)).max(axis=(0, 1)))
    return largest


def _most_extreme(members: Ints, extremity: Floats) -> Ints:
    """Subgroup positions of shape (strata, paired groups, tables or 1)."""
    if members.shape[1] <= _MOST_PAIRED:
        return members[:, :, None]
    ranks = np.argpartition(-extremity[members], _MOST_PAIRED - 1, axis=1)[:, :_MOST_PAIRED]
    return members[:, :1, None] + ranks
