"""How unfair a table looks from its counts alone, whatever a repair would cost."""

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.calibration._null_tables import smoothed_variance
from sklearn_wfair.projection import Counts, Window

# With more groups than this, only the most extreme on each side are paired.
_CONTENDERS = 6


def pearson(counts: Counts, tables: Ints) -> Floats:
    """Pearson's chi-square, summed over strata, for tables with the observed totals."""
    pooled = counts.pooled_rate[:, None]
    expected = counts.size[:, None] * pooled
    statistic: Floats = ((tables - expected) ** 2 / (expected * (1 - pooled))).sum(axis=0)
    return statistic


def largest_excess(counts: Counts, window: Window, null_rate: Floats, tables: Ints) -> Floats:
    """The most standard errors by which two groups of a stratum overstep the window."""
    size = counts.size
    rate = tables / size[:, None]
    error = np.sqrt(smoothed_variance(null_rate, size))[:, None]
    above = (rate - counts.highest(null_rate)[counts.stratum, None]) / error
    below = (counts.lowest(null_rate)[counts.stratum, None] - rate) / error
    table = np.arange(tables.shape[1])
    largest = np.zeros(len(table))
    for grid in counts.by_width:
        highs, lows = _contenders(grid, above), _contenders(grid, below)
        low_rate, n_low = rate[lows, table], size[lows]
        for high in np.split(highs, highs.shape[1], axis=1):
            excess = np.maximum(window.bottom(rate[high, table]) - low_rate, 0)
            # Each table is standardised at its own boundary rates, as the observed one is.
            edge = low_rate + excess * (size[high] / (size[high] + n_low))
            variance = smoothed_variance(edge, n_low) + window.min_ratio**2 * smoothed_variance(
                np.minimum(window.top(edge), 1), size[high]
            )
            largest = np.maximum(largest, (excess / np.sqrt(variance)).max(axis=(0, 1)))
    return largest


def _contenders(grid: Ints, extremity: Floats) -> Ints:
    if grid.shape[1] <= _CONTENDERS:
        return grid[:, :, None]
    ranks = np.argpartition(-extremity[grid], _CONTENDERS - 1, axis=1)[:, :_CONTENDERS]
    return grid[:, :1, None] + ranks
