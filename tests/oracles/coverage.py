"""The exact coverage of the intervals, by summing over all tables."""

import numpy as np
from scipy.stats import binom

from sklearn_wfair._inference import _intervals

RATES = np.linspace(0.01, 0.99, 25)


def worst_coverage(n: int, m: int) -> tuple[float, float, float]:
    """For one group's rate, and for the difference and ratio of two, by summing over all tables."""
    first, second = np.indices((n + 1, m + 1))
    own = _intervals.estimate(first, np.full_like(first, n), 0.05)
    base = _intervals.estimate(second, np.full_like(second, m), 0.05)
    limits = (
        (own.low, own.high),
        _intervals.difference_interval(own, base),
        _intervals.ratio_interval(own, base),
    )
    worst = np.ones(3)
    for p in RATES:
        for q in RATES:
            chance_n, chance_m = binom.pmf(first[:, 0], n, p), binom.pmf(second[0], m, q)
            covered = [
                chance_n @ ((low <= truth) & (truth <= high)) @ chance_m
                for (low, high), truth in zip(limits, (p, p - q, p / q), strict=True)
            ]
            worst = np.minimum(worst, covered)
    return tuple(worst)
