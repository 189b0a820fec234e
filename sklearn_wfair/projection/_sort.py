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
    return _minimise(cost, _EXACT_HALVINGS)[0]


def least_cost(cost: RepairCost) -> Floats:
    """The cost of the cheapest window, per stratum and table."""
    return _minimise(cost, _RANKING_HALVINGS)[1]


def _minimise(cost: RepairCost, halvings: int) -> tuple[Floats, Floats]:
    low, high = bisect(lambda edge: cost.slope(edge) > 0, cost.lowest, cost.highest, halvings)
    at_low, at_high = cost.value(low), cost.value(high)
    return np.where(at_low <= at_high, low, high), np.minimum(at_low, at_high)
