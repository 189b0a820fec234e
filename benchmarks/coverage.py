"""The exact coverage of the 95% intervals, at its worst over a grid of true rates."""

import numpy as np
from scipy.stats import binom

from benchmarks._harness import met, print_table
from sklearn_wfair.calibration import _intervals

RATES = np.linspace(0.01, 0.99, 25)
SIZES = [(2, 1000), (4, 4), (10, 200), (30, 30), (70, 120), (100, 100), (300, 700), (1000, 1000)]


def worst_coverage(n: int, m: int) -> tuple[float, float, float]:
    """For one group's rate, and for the difference and ratio of two, by summing over all tables."""
    first, second = np.indices((n + 1, m + 1))
    own = _intervals.estimate(first, np.array(n), 0.05)
    base = _intervals.estimate(second, np.array(m), 0.05)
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


if __name__ == "__main__":
    worst = ((sizes, worst_coverage(*sizes)) for sizes in SIZES)
    rows = ([f"{n:,} and {m:,}", *least, met(min(least) >= 0.93)] for (n, m), least in worst)
    print_table(["Group sizes", "Rate", "Difference", "Ratio", "Target"], rows)
