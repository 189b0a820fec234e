"""Handing rows to the compiled search, and turning its intervals back into points."""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._threads import map_in_threads
from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._methods._base import DistanceProblem, rows_per_chunk, slices
from sklearn_wfair.distance._methods._kernels._layout import Rows
from sklearn_wfair.distance._methods._leaf_search._intervals import IntervalTrees

# Few enough that the threads finish together, and that the rows' lengths stay in the cache.
_ROWS_PER_TASK = 128
# A few rows are still divided into this many tasks, since rows without a limit are slow.
_FEWEST_TASKS = 4


@dataclass(frozen=True)
class LeafResults:
    """For each row: its point, and how far the point's margin is past the threshold.

    A row for which nothing was found stays at its origin, with a ``clearance`` of NaN.
    """

    points: Floats
    clearance: Floats
    none_exists: Bools


class LeafSearch:
    """The search on verified trees, whose margin is their leaf sum plus ``offset``."""

    def __init__(self, problem: DistanceProblem, intervals: IntervalTrees, offset: float) -> None:
        self.problem = problem
        self.intervals = intervals
        self._offset = offset
        # Compile now, so that neither workers nor estimates of the time have to wait for it.
        self.run(np.zeros(1, dtype=np.intp), np.zeros(1), np.zeros(1))

    def run(
        self, rows: Ints, clearance: Floats, limit: Floats, starts: Floats | None = None
    ) -> LeafResults:
        """Search for points that cost less than ``limit`` and have at least this ``clearance``.

        ``starts``, of shape (n_rows, n_starts, n_axes), are allowed points from which rows
        without a limit begin.
        """
        from sklearn_wfair.distance._methods._kernels._beam import new_beam, search_rows
        from sklearn_wfair.distance._methods._kernels._walk import leaf_sums

        intervals = self.intervals
        forest = self.intervals.forest
        axes = self.intervals.axes
        origins = self.problem.space.origins(rows)
        sign = self.problem.direction(rows)
        own = intervals.locate(rows, origins)
        located = own[:, None].copy()
        n_starts = np.ones(len(rows), dtype=np.intp)
        if starts is not None:
            # A row with a limit starts from itself alone.
            unlimited = np.flatnonzero(np.isinf(limit))
            n_others = starts.shape[1]
            others = intervals.locate(
                np.repeat(rows[unlimited], n_others), starts[unlimited].reshape(-1, starts.shape[2])
            )
            located = np.repeat(located, 1 + n_others, axis=1)
            located[unlimited, 1:] = others.reshape(len(unlimited), n_others, own.shape[1])
            n_starts[unlimited] += n_others
        needed = clearance - sign * self._offset

        chosen = own.copy()
        outcome = np.zeros((len(rows), 2), dtype=bool)

        def search(at: slice) -> None:
            block = Rows(self._lengths(origins[at]), sign[at], needed[at], limit[at], n_starts[at])
            beam = new_beam(forest, axes)
            search_rows(forest, axes, block, located[at], beam, chosen[at], outcome[at])

        most = min(_ROWS_PER_TASK, 1 + len(rows) // _FEWEST_TASKS)
        size = rows_per_chunk(4 * axes.first[axes.n_movable], most)
        map_in_threads(search, slices(len(rows), size))
        is_found, none_exists = outcome.T

        reached = np.full(len(rows), np.nan)
        reached[is_found] = sign[is_found] * (leaf_sums(forest, chosen[is_found]) + self._offset)
        return LeafResults(self._points_in(origins, own, chosen), reached, none_exists)

    def _lengths(self, origins: Floats) -> Floats:
        """`Row.length`, but for each row's own intervals; shape (n_rows, n_movable_intervals)."""
        space = self.problem.space
        intervals = self.intervals
        first = self.intervals.axes.first
        lengths = np.empty((len(origins), first[space.n_axes]))
        for axis in range(space.n_numeric):
            on_axis = slice(first[axis], first[axis + 1])
            low = intervals.low[on_axis]
            high = intervals.high[on_axis]
            with np.errstate(invalid="ignore"):  # an infinite value never moves
                size = space.nearest_between(origins, axis, low, high) - origins[:, [axis]]
            size /= space.numeric.unit[axis]
            # fmin turns NaN, which marks an interval with no allowed value, into infinity.
            np.fmin(size**2 if space.norm == 2 else np.abs(size), np.inf, out=lengths[:, on_axis])
        for axis, categorical in space.categorical_axes():
            own = origins[:, [axis]].astype(np.intp)
            allowed = categorical.is_allowed & ~categorical.is_missing[own]
            lengths[:, first[axis] : first[axis + 1]] = np.where(allowed, 0.0, np.inf)
        return lengths

    def _points_in(self, origins: Floats, own: Ints, chosen: Ints) -> Floats:
        """The allowed point in the ``chosen`` intervals that is nearest each origin."""
        space = self.problem.space
        low = self.intervals.low
        high = self.intervals.high
        points = origins.copy()
        for axis in np.flatnonzero((chosen != own).any(axis=0)).tolist():
            at = np.flatnonzero(chosen[:, axis] != own[:, axis])
            interval = chosen[at, axis, None]
            values = low[interval]
            if axis < space.n_numeric:
                values = space.nearest_between(origins[at], axis, values, high[interval])
            points[at, axis] = values[:, 0]
        return points
