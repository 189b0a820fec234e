"""``solver="sort"``: with sorted distances, each stratum is a search in one variable."""

from collections.abc import Callable

import numpy as np

from sklearn_wfair._typing import Bools, Floats
from sklearn_wfair.projection._repair import RepairCost

_EXACT_HALVINGS = 56
# Null tables are only ranked, so six digits are enough.
_RANKING_HALVINGS = 20


def bisect(
    is_past: Callable[[Floats], Bools], low: Floats, high: Floats, halvings: int = _EXACT_HALVINGS
) -> tuple[Floats, Floats]:
    """Narrow many intervals at once around the point where ``is_past`` turns true."""
    width = high - low
    for _ in range(halvings):
        width = width / 2
        low = low + width * ~is_past(low + width)
    return low, np.minimum(low + width, high)


def solve_by_sorting(cost: RepairCost) -> Floats:
    """The lower edge of the cheapest window in each stratum."""
    # One table leaves the arrays nearly empty, so fill them by taking several halvings at once.
    at_once = 7 if len(cost.counts.size) <= 32 else 1
    shares = np.arange(1, 2**at_once) / 2**at_once
    low, width = cost.lowest, cost.highest - cost.lowest
    for _ in range(_EXACT_HALVINGS // at_once):
        falling = cost.slope(low + width * shares) <= 0
        width = width / 2**at_once
        low = low + width * falling.sum(axis=1, keepdims=True)
    high = np.minimum(low + width, cost.highest)
    return np.where(cost.value(low) <= cost.value(high), low, high)


def least_cost(cost: RepairCost) -> Floats:
    """The cost of the cheapest window, per stratum and table."""
    low, high = bisect(
        lambda edge: cost.slope(edge) > 0, cost.lowest, cost.highest, _RANKING_HALVINGS
    )
    return np.minimum(cost.value(low), cost.value(high))
