"""Exact distances for one decision tree: the nearest leaf with the other decision."""

import numpy as np

from sklearn_wfair._typing import Ints
from sklearn_wfair.distance._grid import Grid
from sklearn_wfair.distance._leaves import Leaves
from sklearn_wfair.distance._method import Found, Method, Problem, rows_per_chunk

# A tuned threshold may equal a leaf's probability up to rounding; predict settles those leaves.
_TIE = 1e-12


class SingleTreeMethod(Method):
    """Prices every leaf for every row."""

    exact = True

    def __init__(self, problem: Problem, grid: Grid) -> None:
        self.problem, self._grid = problem, grid
        self._leaves = Leaves(grid)
        self.chunk_size = rows_per_chunk(len(self._leaves) + len(grid.first))

    def find(self, rows: Ints) -> Found:
        problem, leaves = self.problem, self._leaves
        origins = problem.space.points(rows)
        cells = self._grid.cells(rows, origins)
        past = problem.direction(rows)[:, None] * (leaves.value - problem.rule.threshold)
        costs = np.where(past >= -_TIE, leaves.costs(origins, cells), np.inf)

        distance, points = np.full(len(rows), np.inf), origins.copy()
        pending = np.arange(len(rows))
        while len(pending := pending[np.isfinite(costs[pending]).any(axis=1)]):
            leaf = costs[pending].argmin(axis=1)
            moved = self._grid.nearest(origins[pending], leaves.entered(cells[pending], leaf))
            flips = problem.flips(rows[pending], moved)
            if np.any(~flips & (past[pending, leaf] > _TIE)):
                raise RuntimeError(
                    "predict did not change in a leaf of the other class for "
                    f'{np.sum(~flips)} rows. Use cost="score".'
                )
            distance[pending[flips]] = costs[pending, leaf][flips]
            points[pending[flips]] = moved[flips]
            costs[pending, leaf] = np.inf
            pending = pending[~flips]
        return Found(distance, points, np.zeros(len(rows), dtype=bool))
