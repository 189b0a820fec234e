"""The search for each row's nearest flipping point among the leaves of trees.

A point's *gain* is its leaf sum times ``row.sign``, so that more is nearer the other decision.
"""

from typing import NamedTuple

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._methods._kernels._compile import compiled, entry_point, inner_loop
from sklearn_wfair.distance._methods._kernels._layout import MISSING, Axes, Forest, Row, Rows
from sklearn_wfair.distance._methods._kernels._prune import prune
from sklearn_wfair.distance._methods._kernels._scan import scan_axes
from sklearn_wfair.distance._methods._kernels._walk import (
    as_cost,
    copy_into,
    join,
    leaf_sum,
    price,
    reach,
)

# Sums of the same leaves in another order differ by up to this share, and so do costs.
_SAME_GAIN = 1e-12
_COST_ROUNDING = 1e-9
# The bands of cost, the leaves that a search starts from, and its rounds. More of any of them
# finds nearer points now and then, in proportionally more time.
_N_BANDS = 16
_N_LEAF_STARTS = 32
_MOST_ROUNDS = 30
# Points that cost a little more than the best are kept too: undoing one of their moves may win.
_OVERSHOOT = 1.15
# The trees are pruned again once the budget could fall to this share of what it was.
_RESTART_SHARE = 0.7
# A row that has a limit is given up if, at its last round's progress, it would need more rounds
# than this to reach the threshold.
_PATIENCE = 4
# The beam has a slot for each band without a change of category, then the same with one, and
# last a slot for the cheapest flipping point.
_BEST = 2 * (_N_BANDS + 1)


class Beam(NamedTuple):
    """The points that the search keeps for one row, by slot, and its working memory."""

    points: Ints
    cost: Floats
    gain: Floats
    is_new: Bools
    pruned: Forest
    leaf_starts: Ints
    merit: Floats
    increments: Floats
    changes: Floats


def new_beam(forest: Forest, axes: Axes) -> Beam:
    n_slots = _BEST + 1
    n_axes = len(axes.zero)
    n_intervals = axes.first[axes.n_movable]
    n_starts = 1 if len(forest.roots) == 1 else _N_LEAF_STARTS
    pruned = forest._replace(
        nodes=np.empty_like(forest.nodes),
        value=np.empty_like(forest.value),
        roots=np.empty_like(forest.roots),
    )
    return Beam(
        points=np.zeros((n_slots, n_axes), dtype=np.int32),
        cost=np.zeros(n_slots),
        gain=np.zeros(n_slots),
        is_new=np.zeros(n_slots, dtype=bool),
        pruned=pruned,
        leaf_starts=np.zeros((n_starts, n_axes), dtype=np.int32),
        merit=np.zeros(n_starts),
        increments=np.zeros(n_intervals),
        changes=np.zeros(n_intervals),
    )


@entry_point
def search_rows(
    forest: Forest, axes: Axes, rows: Rows, starts: Ints, beam: Beam, found: Ints, outcome: Bools
) -> None:
    """Apply `_search_row` to each row, and write its two answers to that row of ``outcome``."""
    for i in range(len(starts)):
        row = Row(starts[i, 0], rows.length[i], rows.sign[i], rows.needed[i])
        for axis in range(axes.n_movable):
            if row.origin[axis] != MISSING:
                row.length[row.origin[axis]] = 0.0  # staying is always allowed
        own_starts = starts[i, : rows.n_starts[i]]
        is_found, none_exists = _search_row(
            forest, axes, row, own_starts, rows.limit[i], beam, found[i]
        )
        outcome[i, 0] = is_found
        outcome[i, 1] = none_exists


@compiled
def _search_row(
    forest: Forest, axes: Axes, row: Row, starts: Ints, limit: float, beam: Beam, found: Ints
) -> tuple[bool, bool]:
    """Write to ``found`` the cheapest flipping point that is found at a cost below ``limit``.

    ``starts`` has shape (n_starts, n_axes) and begins with the origin. Returns whether a point was
    found, and whether it is proven that none exists. `EnsembleMethod` describes the steps.
    """
    beam.cost[_BEST] = limit
    beam.gain[_BEST] = -np.inf
    budget = _largest_cost(axes, row)
    for i in range(1, len(starts)):
        _offer_point(forest, axes, row, starts[i], budget, axes.delta, beam)

    while beam.cost[_BEST] > 0:
        budget = min(budget, _OVERSHOOT * beam.cost[_BEST])
        delta = axes.delta if axes.delta < beam.cost[_BEST] else np.inf
        upper_bound = prune(
            forest, axes, row, budget, delta, beam.pruned, beam.leaf_starts, beam.merit
        )
        if upper_bound < row.needed:
            if beam.gain[_BEST] == -np.inf:
                return False, True
            break
        for slot in range(_BEST):
            beam.gain[slot] = -np.inf
            beam.is_new[slot] = False
        beam.is_new[_BEST] = beam.gain[_BEST] > -np.inf
        for i in range(len(starts)):
            _offer_point(beam.pruned, axes, row, starts[i], budget, delta, beam)
        for i in range(len(beam.merit)):
            if beam.merit[i] > 0:
                _offer_point(beam.pruned, axes, row, beam.leaf_starts[i], budget, delta, beam)
        # For a single tree, pruning has already found the nearest leaf.
        if len(forest.roots) == 1 or not _improve(axes, row, budget, delta, beam):
            break

    if beam.gain[_BEST] == -np.inf:
        return False, False
    copy_into(found, beam.points[_BEST])
    for axis in range(axes.n_movable):  # take back changes that the flip does not need
        if found[axis] != row.origin[axis]:
            found[axis] = row.origin[axis]
            if row.sign * leaf_sum(forest, found) < row.needed:
                found[axis] = beam.points[_BEST, axis]
    return True, False


@compiled
def _improve(axes: Axes, row: Row, budget: float, delta: float, beam: Beam) -> bool:
    """Expand the beam's new points until there are none. True if the budget should shrink."""
    highest = -np.inf
    for _ in range(_MOST_ROUNDS):
        points = beam.points.copy()
        cost = beam.cost.copy()
        gain = beam.gain.copy()
        is_new = beam.is_new.copy()
        any_new = False
        for slot in range(_BEST + 1):
            beam.is_new[slot] = False
        for slot in range(_BEST + 1):
            if is_new[slot] and cost[slot] <= _OVERSHOOT * beam.cost[_BEST]:
                _expand(axes, row, points[slot], gain[slot], budget, delta, beam)
                any_new = True
        best = beam.cost[_BEST]
        if _OVERSHOOT * best < _RESTART_SHARE * budget or best <= delta < np.inf:
            return True
        previous = highest
        for slot in range(_BEST):
            highest = max(highest, beam.gain[slot])
        is_at_limit = best < np.inf and beam.gain[_BEST] == -np.inf
        if not any_new or (is_at_limit and row.needed - highest > _PATIENCE * (highest - previous)):
            break
    return False


@compiled
def _expand(
    axes: Axes, row: Row, point: Ints, gain: float, budget: float, delta: float, beam: Beam
) -> None:
    """Offer to the beam every affordable point that differs from ``point`` on one axis."""
    origin = row.origin
    length = row.length
    first = axes.first
    norm = axes.norm
    increments = beam.increments
    changes = beam.changes
    n_new_levels = 0
    for axis in range(axes.n_numeric, axes.n_movable):
        n_new_levels += point[axis] != origin[axis]
    paid = delta if n_new_levels else 0.0
    spare = min(budget, _OVERSHOOT * beam.cost[_BEST]) - paid
    if spare < 0:
        return

    # For each numeric axis, the length of the moves on all the others.
    others = np.zeros(axes.n_numeric)
    before = 0.0
    total = 0.0
    for axis in range(axes.n_numeric):
        others[axis] = before
        before = join(before, 0.0 if origin[axis] == MISSING else length[point[axis]], norm)
    for axis in range(axes.n_numeric - 1, -1, -1):
        others[axis] = join(others[axis], total, norm)
        total = join(total, 0.0 if origin[axis] == MISSING else length[point[axis]], norm)

    low = point.copy()
    high = point.copy()
    for axis in range(axes.n_numeric):
        if origin[axis] != MISSING:
            most = spare if norm == np.inf else spare**norm - others[axis]
            low[axis] = min(point[axis], reach(length, origin[axis], first[axis], most))
            high[axis] = max(point[axis], reach(length, origin[axis], first[axis + 1] - 1, most))
    if n_new_levels or as_cost(total, norm) + delta <= spare:
        for axis in range(axes.n_numeric, axes.n_movable):
            low[axis] = first[axis]
            high[axis] = first[axis + 1] - 1
    scan_axes(beam.pruned, axes, point, low, high, increments, changes)

    for axis in range(axes.n_movable):
        current = point[axis]
        if low[axis] == high[axis]:
            continue
        if axis < axes.n_numeric:
            running = 0.0
            for interval in range(low[axis], high[axis] + 1):
                running += increments[interval]
                increments[interval] = 0.0
                if interval != axes.zero[axis]:
                    changes[interval] = running
        # Go outwards from the origin. A longer move is worth offering only if it gains more.
        for way in (-1, 1):
            highest = -np.inf
            for interval in range(origin[axis], (low[axis] if way < 0 else high[axis]) + way, way):
                new_gain = gain + row.sign * changes[interval]
                if new_gain <= highest or length[interval] == np.inf:
                    continue
                if axis < axes.n_numeric:
                    highest = new_gain
                    changes_level = n_new_levels > 0
                    cost = as_cost(join(others[axis], length[interval], norm), norm)
                else:
                    n_others = n_new_levels - (current != origin[axis])
                    changes_level = n_others > 0 or interval != origin[axis]
                    cost = as_cost(total, norm)
                if interval != current:
                    point[axis] = interval
                    cost += delta if changes_level else 0.0
                    _offer(point, cost, new_gain, changes_level, row.needed, budget, beam)
        point[axis] = current
        for interval in range(low[axis], high[axis] + 1):
            changes[interval] = 0.0


@inner_loop
def _offer_point(
    forest: Forest, axes: Axes, row: Row, point: Ints, budget: float, delta: float, beam: Beam
) -> None:
    cost, changes_level = price(axes, row, point)
    cost += delta if changes_level else 0.0
    if cost <= budget:
        gain = row.sign * leaf_sum(forest, point)
        _offer(point, cost, gain, changes_level, row.needed, budget, beam)


@inner_loop
def _offer(
    point: Ints,
    cost: float,
    gain: float,
    changes_level: bool,
    needed: float,
    budget: float,
    beam: Beam,
) -> None:
    """Keep the point if it is the cheapest flip so far, or has the best gain in its cost band."""
    if cost > budget:
        return
    if gain >= needed and cost < beam.cost[_BEST]:
        slot = _BEST
    else:
        slot = int(np.ceil(cost / budget * _N_BANDS)) if cost > 0 else 0
        slot += _N_BANDS + 1 if changes_level else 0
        # The same point may come by two routes, with gains that differ by rounding.
        is_equal = abs(gain - beam.gain[slot]) <= _SAME_GAIN * abs(gain)
        if (is_equal and cost >= beam.cost[slot]) or (not is_equal and gain < beam.gain[slot]):
            return
    copy_into(beam.points[slot], point)
    beam.cost[slot] = cost
    beam.gain[slot] = gain
    beam.is_new[slot] = True


@inner_loop
def _largest_cost(axes: Axes, row: Row) -> float:
    """A little more than the cost of the row's furthest allowed point."""
    total = 0.0
    for axis in range(axes.n_numeric):
        longest = 0.0
        for interval in range(axes.first[axis], axes.first[axis + 1]):
            if row.length[interval] < np.inf:
                longest = max(longest, row.length[interval])
        total = join(total, longest, axes.norm)
    delta = axes.delta if axes.n_movable > axes.n_numeric else 0.0
    return (as_cost(total, axes.norm) + delta) * (1 + _COST_ROUNDING)
