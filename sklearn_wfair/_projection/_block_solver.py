"""``solver="cvxpy"`` for the rate criteria: the LP on blocks of rows, refined where it stops.

Rows of one cell share a column of the LP, so a run of them can be merged into one variable at
its mean cost. Blocks are split around each cell's stopping point until the answer is optimal
for the unmerged problem. The LP grows with the logarithm of the number of rows.
"""

import numpy as np
from scipy import sparse

from sklearn_wfair._projection import _lp
from sklearn_wfair._projection._repair_cost import RepairCost
from sklearn_wfair._typing import Bools, Floats, Ints

_MOST_PIECES = 48
_FEWEST_PIECES = 4
# With many groups, more rounds of fewer pieces are quicker.
_PIECES_PER_ROUND = 2000
# The solver's tolerances are absolute, so larger groups are scaled down to this mass.
_LARGEST_MASS = 1e6


def solve_by_blocks(cost: RepairCost) -> Floats:
    """The lower edge of the cheapest window in each stratum. All must be feasible."""
    if np.array_equal(cost.lowest, cost.highest):
        return cost.lowest
    blocks = _Blocks(cost)
    low = (cost.lowest + cost.highest) / 2
    for _ in range(_lp.MAX_ROUNDS):
        low = _onto_nearest_kink(cost, blocks.solve(_farthest_flipped(cost, low)))
        if _is_optimal(cost, low).all():
            return low
        blocks.split_around(cost.flips(low)[:, 0])
    raise _lp.not_converged()


class _Blocks:
    """Runs of sorted rows, from index ``first`` up to index ``last`` of their cell's curve."""

    def __init__(self, cost: RepairCost) -> None:
        self._cost = cost
        curves = cost.curves
        most = np.hstack([cost.flips(cost.highest), -cost.flips(cost.lowest)])
        most = np.minimum(most, curves.movable).ravel()
        self._cell: Ints = np.flatnonzero(most > 0)
        self._first: Ints = curves.start.ravel()[self._cell]
        self._last: Ints = curves.index_after(self._first, most[self._cell])
        budget = _PIECES_PER_ROUND // max(len(self._cell), 1)
        self._pieces = min(max(budget, _FEWEST_PIECES), _MOST_PIECES)
        self._split(np.ones(len(self._cell), dtype=bool))

    def split_around(self, flips: Floats) -> None:
        """Split the blocks at which these flips stop."""
        stop = np.maximum(np.column_stack([flips, -flips]), 0).ravel()[self._cell]
        before, after = self._masses()
        self._split((before <= stop) & (stop <= after))

    def solve(self, cost_unit: Floats) -> Floats:
        """Solve for the blocks and each window's position, with each stratum's unit of cost."""
        cost = self._cost
        counts = self._cost.counts
        curves = self._cost.curves
        subgroup, has_event = np.divmod(self._cell, 2)
        before, after = self._masses()
        mass = after - before
        spent = curves.cumulative[self._last] - curves.cumulative[self._first]
        mean = np.divide(spent, mass, out=np.zeros_like(spent), where=mass > 0)
        mean = np.where(self._last - self._first == 1, curves.marginal[self._first], mean)
        with np.errstate(over="ignore"):
            price = np.minimum(mean / cost_unit[counts.stratum[subgroup]], _lp.COST_CAP)

        # The window's shift from its lowest position is measured in rows of the largest group.
        lowest = cost.lowest[:, 0]
        largest = counts.stratum_max(counts.size)
        mass_unit = np.maximum(largest / _LARGEST_MASS, 1)
        everyone = np.arange(len(counts.size))
        gained = sparse.coo_array(
            (1.0 - 2 * has_event, (subgroup, np.arange(len(mass)))), (len(everyone), len(mass))
        )
        needed = sparse.coo_array(
            (counts.size / largest[counts.stratum], (everyone, counts.stratum))
        )
        matrix = sparse.hstack([gained, -needed])
        target = (lowest[counts.stratum] * counts.size - counts.events) / mass_unit[counts.stratum]
        if not cost.window.is_point:
            room = cost.window.highest_allowed(lowest)[counts.stratum] * counts.size - counts.events
            under_top = sparse.hstack([gained, -needed / cost.window.min_ratio])
            matrix = sparse.vstack([-matrix, under_top])
            target = np.concatenate([-target, room / mass_unit[counts.stratum]])
        widest_shift = (cost.highest[:, 0] - lowest) * largest
        solution, _ = _lp.solve_lp(
            np.concatenate([price, np.zeros(len(lowest))]),
            matrix.tocsc(),
            target,
            np.concatenate([mass / mass_unit[counts.stratum[subgroup]], widest_shift / mass_unit]),
            equality=cost.window.is_point,
        )
        low: Floats = lowest + solution[len(mass) :] * mass_unit / largest
        return low[:, None]

    def _masses(self) -> tuple[Floats, Floats]:
        """The mass of each block's cell that comes before the block, and before its end."""
        curves = self._cost.curves
        start = curves.start.ravel()[self._cell]
        return curves.mass_before(start, self._first), curves.mass_before(start, self._last)

    def _split(self, chosen: Bools) -> None:
        rows = self._last - self._first
        pieces = np.where(chosen, np.minimum(rows, self._pieces), 1)
        parent = np.repeat(np.arange(len(rows)), pieces)
        piece = np.arange(len(parent)) - (np.cumsum(pieces) - pieces)[parent]
        first = self._first[parent]
        rows = rows[parent]
        pieces = pieces[parent]
        self._cell = self._cell[parent]
        self._first = first + rows * piece // pieces
        self._last = first + rows * (piece + 1) // pieces


def _farthest_flipped(cost: RepairCost, low: Floats) -> Floats:
    """The largest distance moved in each stratum, or 1 where nothing is paid."""
    start, amount = cost.curves.locate(cost.flips(low))
    last = cost.curves.marginal[cost.curves.index_after(start, amount) - 1]
    farthest = cost.counts.stratum_max(np.where(amount == 0, 0, last)[:, 0])
    return np.where(farthest > 0, farthest, 1.0)


def _onto_nearest_kink(cost: RepairCost, low: Floats) -> Floats:
    """Remove the solver's rounding: at a vertex, an edge of the window meets a whole row."""
    counts = cost.counts
    window = cost.window
    edge = low[counts.stratum]
    size = counts.size[:, None]
    events = counts.events[:, None]
    edges = np.hstack([edge, window.highest_allowed(edge)])
    kinks = (events + cost.curves.nearest_kink(edges * size - events)) / size
    kinks[:, 1] = window.lowest_allowed(kinks[:, 1])
    error = np.abs(kinks - edge)
    least = counts.stratum_min(error.min(axis=1))[counts.stratum, None]
    nearest = counts.stratum_min(np.where(error == least, kinks, np.inf).min(axis=1))
    return np.clip(nearest[:, None], cost.lowest, cost.highest)


def _is_optimal(cost: RepairCost, low: Floats) -> Bools:
    """Certify a solution against the unmerged rows.

    The cost is convex, so among steps that halve in length one gains at least half of all that
    can be gained.
    """
    steps = (cost.highest - cost.lowest) * 0.5 ** np.arange(48)
    nearby = np.clip(low + np.hstack([steps, -steps]), cost.lowest, cost.highest)
    value = cost.value(low)[:, 0]
    rounding = 1e-14 * cost.counts.stratum_sum(cost.counts.size) * _farthest_flipped(cost, low)
    optimal: Bools = value - cost.value(nearby).min(axis=1) <= _lp.RELATIVE_GAP * value + rounding
    return optimal
