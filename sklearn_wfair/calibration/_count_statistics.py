"""How unfair a table looks from its counts alone, whatever a repair would cost."""

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.projection import Counts, Window

# With more groups than this, only the most extreme on each side are paired.
_CONTENDERS = 6


def pearson(counts: Counts, tables: Ints) -> Floats:
    """Pearson's chi-square, summed over strata, for tables with the observed totals."""
    pooled = (counts.total(counts.selected) / counts.total(counts.size))[counts.stratum]
    expected = (counts.size * pooled)[:, None]
    statistic: Floats = ((tables - expected) ** 2 / (expected * (1 - pooled[:, None]))).sum(axis=0)
    return statistic


def largest_excess(
    counts: Counts, window: Window, null_rate: Floats, variance: Floats, tables: Ints
) -> Floats:
    """The most standard errors by which two groups of a stratum overstep the window."""
    rate = tables / counts.size[:, None]
    error = np.sqrt(variance)[:, None]
    above = (rate - counts.highest(null_rate)[counts.stratum, None]) / error
    below = (counts.lowest(null_rate)[counts.stratum, None] - rate) / error
    table = np.arange(tables.shape[1])
    largest = np.zeros(len(table))
    for grid in counts.by_width:
        highs, lows = _contenders(grid, above), _contenders(grid, below)
        low_rate, low_variance = rate[lows, table], variance[lows]
        for high in np.split(highs, highs.shape[1], axis=1):
            excess = window.bottom(rate[high, table]) - low_rate
            excess /= np.sqrt(window.min_ratio**2 * variance[high] + low_variance)
            largest = np.maximum(largest, excess.max(axis=(0, 1)))
    return largest


def _contenders(grid: Ints, extremity: Floats) -> Ints:
    if grid.shape[1] <= _CONTENDERS:
        return grid[:, :, None]
    ranks = np.argpartition(-extremity[grid], _CONTENDERS - 1, axis=1)[:, :_CONTENDERS]
    return grid[:, :1, None] + ranks
