"""Upper bounds for sums of trees, by a search over neighbouring leaves.

Each round takes a row's best points at several levels of cost, and moves each of them along one
axis into every neighbouring leaf.
"""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._bands import OVERSHOOT, best_in_bands
from sklearn_wfair.distance._grid import Grid
from sklearn_wfair.distance._leaves import Leaves
from sklearn_wfair.distance._method import Found, Method, Problem, rows_per_chunk
from sklearn_wfair.distance._norms import joined_norm, norms_without_each, room_left
from sklearn_wfair.distance._starts import Starts
from sklearn_wfair.distance._walk import Walker

_BANDS = 12
_ROUNDS = 30
_NEAR_ROWS = 8
_NEAR_LEAVES = 32


@dataclass(frozen=True)
class _Points:
    """Points of the grid, each belonging to one row of a chunk."""

    owner: Ints
    cells: Ints
    cost: Floats
    gain: Ints  # the score, signed so that more is nearer the other decision


def sum_offset(problem: Problem, grid: Grid, walker: Walker, margin: Floats) -> float | None:
    """What the leaves' sum lacks to be the margin; None if no one constant does for every row."""
    size = rows_per_chunk(len(grid.splits.roots) + len(grid.first))
    chunks = np.split(np.arange(len(margin)), range(size, len(margin), size))
    sums = [walker.score(grid.cells(rows, problem.space.points(rows))) for rows in chunks]
    offsets = margin - np.concatenate(sums) * walker.quantum
    offset = float(np.median(offsets))
    # XGBoost adds in single precision.
    return offset if np.ptp(offsets) <= 1e-5 * (walker.span + abs(offset)) else None


class EnsembleMethod(Method):
    """Searches the grid, then asks ``predict``."""

    exact = False

    def __init__(self, problem: Problem, grid: Grid, walker: Walker, offset: float) -> None:
        self.problem, self._grid, self._walker, self._offset = problem, grid, walker, offset
        self._leaves = Leaves(grid)
        self._starts = Starts(problem)
        self._is_valid = np.ones(len(grid.low), dtype=bool)
        for axis, levels in enumerate(grid.space.levels, grid.space.n_numeric):
            self._is_valid[grid.first[axis] : grid.first[axis + 1]] = levels.valid
        n_trees = len(grid.splits.roots)
        self.chunk_size = rows_per_chunk(4 * len(self._leaves) + 2 * n_trees * len(grid.first), 256)

    def find(self, rows: Ints) -> Found:
        problem, space = self.problem, self.problem.space
        origins = space.points(rows)
        points = origins.copy()
        found = np.zeros(len(rows), dtype=bool)
        possible = self._may_flip(rows, origins)
        # Forests often tie, so a tie that goes the right way is taken; if predict then
        # disagrees, through rounding, the row is searched again for a clear margin.
        takes_tie = problem.second[rows] != problem.rule.tie_is_second
        pending = np.flatnonzero(possible)
        for clearance in (np.where(takes_tie, -1e-10, 1e-10), np.full(len(rows), 1e-5)):
            if len(pending):
                moved, reached = self._search(rows[pending], origins[pending], clearance[pending])
                flips = problem.flips(rows[pending], moved)
                points[pending[flips]], found[pending[flips]] = moved[flips], True
                pending = pending[reached & ~flips]
        problem.undo_needless(rows, points, range(len(space.columns)))
        return Found(
            np.where(found, space.cost(origins, points), np.inf), points, possible & ~found
        )

    def _may_flip(self, rows: Ints, origins: Floats) -> Bools:
        """False where even each tree's best reachable leaf would not be enough."""
        leaves, direction = self._leaves, self.problem.direction(rows)
        reachable = np.isfinite(leaves.costs(origins, self._grid.cells(rows, origins)))
        gains = np.where(reachable, direction[:, None] * leaves.value, -np.inf)
        best = np.maximum.reduceat(gains, leaves.tree_starts, axis=1).sum(axis=1)
        return np.asarray(best + direction * self._offset >= -1e-5 * self._walker.span)

    def _search(self, rows: Ints, origins: Floats, clearance: Floats) -> tuple[Floats, Bools]:
        """The nearest point found whose margin is past ``clearance``, and if there is one."""
        grid, walker = self._grid, self._walker
        sign = self.problem.direction(rows).astype(np.int64)
        needed = (clearance * walker.span - sign * self._offset) / walker.quantum
        home = grid.cells(rows, origins)
        best, best_cells = np.full(len(rows), np.inf), home.copy()

        seeds = self._seeds(rows, origins, home, sign)
        pool = _Points(seeds.owner[:0], seeds.cells[:0], seeds.cost[:0], seeds.gain[:0])
        # The seeds enter as moves that go nowhere.
        parent: Ints = np.arange(len(seeds.owner))
        parents, axis, cell = seeds, np.zeros_like(parent), seeds.cells[:, 0]
        cost, gain = seeds.cost, seeds.gain
        for _ in range(_ROUNDS):
            n_old = len(pool.owner)
            owner = np.concatenate([pool.owner, parents.owner[parent]])
            cost, gain = np.concatenate([pool.cost, cost]), np.concatenate([pool.gain, gain])
            flipped = gain >= needed[owner]
            np.minimum.at(best, owner[flipped], cost[flipped])
            kept = best_in_bands(owner, cost, gain, flipped, best, _BANDS)
            old, new = kept[kept < n_old], kept[kept >= n_old]
            cells = parents.cells[parent[new - n_old]]
            cells[np.arange(len(new)), axis[new - n_old]] = cell[new - n_old]
            parents = _Points(owner[new], cells, cost[new], gain[new])
            pool = _Points(
                owner[kept], np.concatenate([pool.cells[old], cells]), cost[kept], gain[kept]
            )
            leading = flipped[kept] & (pool.cost == best[pool.owner])
            best_cells[pool.owner[leading]] = pool.cells[leading]
            if len(new) == 0:
                break
            parent, axis, cell, cost, gain = self._moves(parents, origins, home, sign, best)
        return grid.nearest(origins, best_cells), np.isfinite(best)

    def _seeds(self, rows: Ints, origins: Floats, home: Ints, sign: Ints) -> _Points:
        """The row itself, near rows with the other decision, and its most promising leaves."""
        grid, leaves = self._grid, self._leaves
        index = np.arange(len(rows))
        near_owner = np.repeat(index, _NEAR_ROWS)
        near = self._starts.near(rows, origins, _NEAR_ROWS).reshape(len(near_owner), -1)

        # Some leaves lie several coordinates away, with nothing to gain on the way there.
        costs = leaves.costs(origins, home)
        gains = sign[:, None] * leaves.value
        own = np.maximum.reduceat(np.where(costs == 0, gains, -np.inf), leaves.tree_starts, axis=1)
        gains -= np.repeat(own, np.diff(leaves.tree_starts, append=len(leaves)), axis=1)
        promise = np.divide(gains, costs, out=np.zeros_like(costs), where=costs > 0)
        count = min(_NEAR_LEAVES, len(leaves))
        leaf = np.sort(np.argpartition(-promise, count - 1, axis=1)[:, :count], axis=1).ravel()
        leaf_owner = np.repeat(index, count)
        helps = promise[leaf_owner, leaf] > 0
        leaf_owner, leaf = leaf_owner[helps], leaf[helps]

        owner = np.concatenate([index, near_owner, leaf_owner])
        cells = np.concatenate(
            [home, grid.cells(rows[near_owner], near), leaves.entered(home[leaf_owner], leaf)]
        )
        cost = grid.space.cost(origins[owner], grid.nearest(origins[owner], cells))
        return _Points(owner, cells, cost, sign[owner] * self._walker.score(cells))

    def _moves(
        self, parents: _Points, origins: Floats, home: Ints, sign: Ints, best: Floats
    ) -> tuple[Ints, Ints, Ints, Floats, Ints]:
        """Every move along one axis: its parent, axis and cell, and the cost and gain there."""
        grid, space = self._grid, self._grid.space
        n_numeric, owner = space.n_numeric, parents.owner
        origins, home = origins[owner], home[owner]
        steps = np.abs(space.steps(origins, grid.nearest(origins, parents.cells)))
        changed = steps[:, n_numeric:] > 0
        steps[:, :n_numeric] /= space.unit
        steps[:, n_numeric:] = 0
        # For each axis, what the point's other coordinates cost: their norm, and whether delta.
        others = norms_without_each(steps, space.norm)
        paid = changed.sum(axis=1, keepdims=True) > np.pad(changed, ((0, 0), (n_numeric, 0)))
        room = room_left(OVERSHOOT * best[owner, None] - space.delta * paid, others, space.norm)
        runs = self._walker.runs(parents.cells, *self._windows(parents.cells, origins, room))

        parent, axis = runs.point, runs.axis
        slot = parent * len(space.columns) + axis
        own, value = home[parent, axis], origins.ravel()[slot]
        cell = np.clip(own, runs.low, runs.high)
        size = np.maximum(np.maximum(grid.low[cell] - value, value - grid.high[cell]), 0)
        new_level = (axis >= n_numeric) & (cell != own)
        # Valid levels come first, so a run that has any begins with one.
        cell[new_level], size[new_level] = runs.low[new_level], 0
        size /= np.r_[space.unit, np.ones(len(space.levels))][axis]
        cost = joined_norm(others.ravel()[slot], size, space.norm)
        cost += space.delta * (paid.ravel()[slot] | new_level)
        gain = parents.gain[parent] + sign[owner][parent] * runs.change
        usable = (cell != parents.cells[parent, axis]) & (self._is_valid[cell] | ~new_level)
        at = np.flatnonzero(usable)
        return parent[at], axis[at], cell[at], cost[at], gain[at]

    def _windows(self, cells: Ints, origins: Floats, room: Floats) -> tuple[Ints, Ints]:
        """The lowest and highest cell worth trying on each axis."""
        grid, space = self._grid, self._grid.space
        lowest, highest = cells.copy(), cells.copy()
        for axis, free in enumerate(space.free(origins).T):
            start, stop = grid.first[axis : axis + 2]
            low, high = start, stop - 1
            if axis < space.n_numeric:
                reach = np.outer([-1, 1], room[free, axis] * space.unit[axis])
                ends = origins[free, axis] + reach
                low, high = start + np.searchsorted(grid.high[start:stop], ends)
            lowest[free, axis] = np.minimum(low, cells[free, axis])
            highest[free, axis] = np.maximum(high, cells[free, axis])
        return lowest, highest
