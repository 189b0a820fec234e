"""Rows of X with the other decision, as places for a search to start from."""

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance._method import Problem, rows_per_chunk


class Starts:
    """Keeps an evenly spaced sample of each decision's rows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        space = problem.space
        most = rows_per_chunk(len(space.columns), most=1000)
        self.samples = []
        for side in (~problem.second, problem.second):
            rows = np.flatnonzero(side)
            points = space.points(rows[:: max(1, -(-len(rows) // most))])
            # A value that cannot be moved to is replaced by the moving row's own.
            for axis, levels in enumerate(space.levels, space.n_numeric):
                points[~levels.valid[points[:, axis].astype(np.intp)], axis] = np.nan
            self.samples.append(points)

    def near(self, rows: Ints, origins: Floats, count: int) -> Floats:
        """``count`` points a row: the nearest few, then ever further ones for variety.

        They keep the row's fixed and missing values, so need not have the other decision.
        """
        space = self._problem.space
        starts = np.repeat(origins[:, None], count, axis=1)
        for i, (origin, free) in enumerate(zip(origins, space.free(origins), strict=True)):
            sample = self.samples[int(not self._problem.second[rows[i]])]
            if len(sample):
                points = np.where(free & np.isfinite(sample), sample, origin)
                order = np.argsort(space.cost(origin, points), kind="stable")
                spread = np.geomspace(1, len(order), count).astype(np.intp) - 1
                ranks = np.minimum(np.maximum(spread, np.arange(count)), len(order) - 1)
                starts[i] = points[order[ranks]]
        return starts
