"""``solver="cvxpy"`` for the rate criteria: the LP on blocks of rows, refined where it stops.

Rows of one cell share a column of the LP, so a run of them can be merged into one variable at
its mean cost. Blocks are split around each cell's stopping point until the answer is optimal
for the unmerged problem. The LP grows with the logarithm of the number of rows.
"""

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.projection import _lp
from sklearn_wfair.projection._repair import RepairCost

_MOST_PIECES, _FEWEST_PIECES = 48, 4
# With many groups, more rounds of fewer pieces are quicker.
_PIECES_PER_ROUND = 2000


def solve_by_blocks(cost: RepairCost) -> Floats:
    """The lower edge of the cheapest window in each stratum. All must be feasible."""
    if np.array_equal(cost.lowest, cost.highest):
        return cost.lowest
    blocks = _Blocks(cost)
    low = (cost.lowest + cost.highest) / 2
    for _ in range(_lp.MAX_ROUNDS):
        low = _onto_nearest_kink(cost, blocks.solve(_dearest_row(cost, low)))
        if _is_optimal(cost, low).all():
            return low
        blocks.split_around(cost.flips(low)[:, 0])
    raise _lp.not_converged()


class _Blocks:
    """Runs of sorted rows, from place ``first`` up to place ``last`` of their cell's curve."""

    def __init__(self, cost: RepairCost) -> None:
        self._cost = cost
        reach = np.hstack([cost.flips(cost.highest), -cost.flips(cost.lowest)]).ravel()
        self._cell: Ints = np.flatnonzero(reach > 0)
        self._first: Ints = cost.curves.start.ravel()[self._cell]
        self._last: Ints = self._first + np.ceil(reach[self._cell]).astype(np.intp)
        budget = _PIECES_PER_ROUND // max(len(self._cell), 1)
        self._pieces = min(max(budget, _FEWEST_PIECES), _MOST_PIECES)
        self._split(np.ones(len(self._cell), dtype=bool))

    def split_around(self, flips: Floats) -> None:
        stop = self._cost.curves.start + np.maximum(np.column_stack([flips, -flips]), 0)
        stop = stop.ravel()[self._cell]
        self._split((self._first <= stop) & (stop <= self._last))

    def solve(self, unit: Floats) -> Floats:
        """Solve for the blocks and each window's position, with costs in this unit."""
        cost, counts, curves = self._cost, self._cost.counts, self._cost.curves
        subgroup, selected = np.divmod(self._cell, 2)
        rows = self._last - self._first
        mean = (curves.cumulative[self._last] - curves.cumulative[self._first]) / rows
        mean = np.where(rows == 1, curves.marginal[self._first], mean)
        price = np.minimum(mean / unit[counts.stratum[subgroup]], _lp.COST_CAP)

        # The window's shift from its lowest position is measured in rows of the largest group.
        lowest, largest = cost.lowest[:, 0], counts.highest(counts.size)
        everyone = np.arange(len(counts.size))
        gained = sparse.coo_array(
            (1.0 - 2 * selected, (subgroup, np.arange(len(rows)))), (len(everyone), len(rows))
        )
        owed = sparse.coo_array((counts.size / largest[counts.stratum], (everyone, counts.stratum)))
        matrix = sparse.hstack([gained, -owed])
        target = lowest[counts.stratum] * counts.size - counts.selected
        if not cost.window.is_point:
            room = cost.window.top(lowest)[counts.stratum] * counts.size - counts.selected
            under_top = sparse.hstack([gained, -owed / cost.window.min_ratio])
            matrix, target = sparse.vstack([-matrix, under_top]), np.concatenate([-target, room])
        solution, _ = _lp.solve_lp(
            np.concatenate([price, np.zeros(len(lowest))]),
            matrix.tocsc(),
            target,
            np.concatenate([rows, (cost.highest[:, 0] - lowest) * largest]),
            equality=cost.window.is_point,
        )
        low: Floats = lowest + solution[len(rows) :] / largest
        return low[:, None]

    def _split(self, chosen: Bools) -> None:
        rows = self._last - self._first
        pieces = np.where(chosen, np.minimum(rows, self._pieces), 1)
        parent = np.repeat(np.arange(len(rows)), pieces)
        piece = np.arange(len(parent)) - (np.cumsum(pieces) - pieces)[parent]
        first, rows, pieces = self._first[parent], rows[parent], pieces[parent]
        self._cell = self._cell[parent]
        self._first = first + rows * piece // pieces
        self._last = first + rows * (piece + 1) // pieces


def _dearest_row(cost: RepairCost, low: Floats) -> Floats:
    """The largest distance moved in each stratum, or 1 where nothing is paid."""
    flips = cost.flips(low)[:, 0]
    start = np.where(flips > 0, cost.curves.start[:, 0], cost.curves.start[:, 1])
    last = cost.curves.marginal[start + np.ceil(np.abs(flips)).astype(np.intp) - 1]
    dearest = cost.counts.highest(np.where(flips == 0, 0, last))
    return np.where(dearest > 0, dearest, 1.0)


def _onto_nearest_kink(cost: RepairCost, low: Floats) -> Floats:
    """Remove the solver's rounding: at a vertex, an edge of the window meets a whole row."""
    counts, window = cost.counts, cost.window
    edge, size = low[counts.stratum], counts.size[:, None]
    kinks = np.hstack(
        [np.round(edge * size) / size, window.bottom(np.round(window.top(edge) * size) / size)]
    )
    off = np.abs(kinks - edge)
    least = counts.lowest(off.min(axis=1))
    nearest = counts.lowest(np.where(off == least[counts.stratum, None], kinks, np.inf).min(axis=1))
    return np.clip(nearest[:, None], cost.lowest, cost.highest)


def _is_optimal(cost: RepairCost, low: Floats) -> Bools:
    """Certify a solution against the unmerged rows.

    The cost is convex, so among steps that halve in length one gains at least half of all that
    can be gained.
    """
    steps = (cost.highest - cost.lowest) * 0.5 ** np.arange(48)
    nearby = np.clip(low + np.hstack([steps, -steps]), cost.lowest, cost.highest)
    value = cost.value(low)[:, 0]
    rounding = 1e-14 * cost.counts.total(cost.counts.size) * _dearest_row(cost, low)
    optimal: Bools = value - cost.value(nearby).min(axis=1) <= _lp.RELATIVE_GAP * value + rounding
    return optimal
