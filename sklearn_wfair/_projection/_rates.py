"""The projection for rates whose denominators stay fixed, by either solver.

Once the reference's rate t is fixed, every other subgroup flips its nearest rows until its rate is
among those that t allows. The total cost is convex in t, so each stratum is a search in one
variable for the point where the slope turns positive.
"""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._estimates import EXACT_HALVINGS, Contrasts, Counts, Window, bisect
from sklearn_wfair._projection._block_solver import solve_by_blocks
from sklearn_wfair._projection._cost_curves import CostCurves
from sklearn_wfair._projection._repair_cost import RepairCost
from sklearn_wfair._typing import ROUNDING, Bools, Floats
from sklearn_wfair.exceptions import SolverError

# An LP solver's tolerances cannot tell apart costs that span more than this.
_WIDEST_RANGE = 1e7
# Null tables are only ranked, and the cost is flat around its minimum, so this is enough.
_RANKING_HALVINGS = 12


@dataclass(frozen=True)
class Flips:
    """The mass of each subgroup that gains the event (or loses it), and the total cost.

    If there is no repair, the masses are NaN and the cost is infinite. The cost is an upper
    bound on the least one unless it is ``exact``.
    """

    mass: Floats
    cost: float
    exact: bool = True

    @classmethod
    def impossible(cls, n_subgroups: int) -> "Flips":
        return cls(np.full(n_subgroups, np.nan), np.inf)


def project_rates(counts: Counts, curves: CostCurves, window: Window, solver: str) -> Flips:
    """The cheapest flips that bring the rates of each stratum within one window."""
    cost = RepairCost(counts, curves, window)
    if cost.infeasible.any():
        return Flips.impossible(len(counts.size))
    try:
        low = (solve_by_sorting if solver == "sort" else solve_by_blocks)(cost)
    except SolverError:
        if not is_ill_conditioned(curves):
            raise
        low = solve_by_sorting(cost)
    return Flips(cost.flips(low)[:, 0], float(cost.value(low).sum()) * curves.unit)


def is_ill_conditioned(curves: CostCurves) -> bool:
    """Whether the LP may fail through no fault of the solver. Sorting is then exact instead."""
    positive = curves.marginal[curves.marginal > 0]
    is_wide = positive.max(initial=0) / _WIDEST_RANGE > positive.min(initial=np.inf)
    return bool(is_wide) or curves.position is not None


def solve_by_sorting(cost: RepairCost) -> Floats:
    """The lower edge of the cheapest window in each stratum: where the slope changes sign."""
    # One table leaves the arrays nearly empty, so fill them by taking several halvings at once.
    at_once = 7 if len(cost.counts.size) <= 32 else 1
    shares = np.arange(1, 2**at_once) / 2**at_once
    low = cost.lowest
    width = cost.highest - cost.lowest
    for _ in range(EXACT_HALVINGS // at_once):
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


def project_against_reference(counts: Counts, curves: CostCurves, contrasts: Contrasts) -> Flips:
    """The cheapest flips under which all contrasts hold."""
    assert contrasts.reference is not None
    window = contrasts.window
    is_reference = np.isin(np.arange(len(counts.size)), contrasts.reference)
    has_floor = ~is_reference & (contrasts.side != "above")
    has_ceiling = ~is_reference & (contrasts.side != "below")

    def flips_at(base: Floats) -> Floats:
        base = base[counts.stratum]
        floor = np.where(has_floor, window.lowest_allowed(base), -np.inf)
        ceiling = np.where(has_ceiling, window.highest_allowed(base), np.inf)
        rate = np.where(is_reference, base, np.clip(counts.rate, floor, ceiling))
        return np.asarray((rate - counts.rate) * counts.size)

    def is_rising(base: Floats) -> Bools:
        flips = flips_at(base)
        # How fast each subgroup's flips grow with t: a floor and a ceiling rise at their own pace.
        pace = np.where(flips > 0, window.min_ratio, 1 / window.min_ratio)
        pace = np.where(is_reference, 1, pace) * np.sign(flips) * counts.size
        return counts.stratum_sum(pace * curves.marginal_cost(flips[:, None])[:, 0]) > 0

    # Rows at an infinite distance limit each subgroup's rate, and so the reference's.
    least = (counts.events - curves.movable[:, 1]) / counts.size
    most = (counts.events + curves.movable[:, 0]) / counts.size
    lowest = np.where(has_ceiling, window.lowest_allowed(least), -np.inf)
    highest = np.where(has_floor, window.highest_allowed(most), np.inf)
    lowest = counts.stratum_max(np.where(is_reference, least, lowest))
    highest = counts.stratum_min(np.where(is_reference, most, highest))
    if (lowest > highest + ROUNDING).any():
        return Flips.impossible(len(counts.size))

    base = bisect(is_rising, lowest, np.maximum(highest, lowest))[1]
    # Where rows can flip at no cost, the search would flip them although nothing is needed.
    observed = counts.rate[contrasts.reference]
    needs_nothing = counts.stratum_max(np.abs(flips_at(observed)) / counts.size) <= ROUNDING
    flips = flips_at(np.where(needs_nothing, observed, base))[:, None]
    flips = curves.without_rounding_error(flips, ROUNDING * counts.size[:, None])
    return Flips(flips[:, 0], float(curves.cost(flips).sum()) * curves.unit)
