"""Upper bounds for forests and boosted trees, by a beam search over their leaves."""

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance._methods._base import Method, Solutions, rows_per_chunk
from sklearn_wfair.distance._methods._leaf_search._search import LeafSearch
from sklearn_wfair.distance._methods._leaf_search._verify import SUM_TOLERANCE, largest_sum
from sklearn_wfair.distance._methods._starts import OppositeRows

# How many near rows with the other decision set a row's first budget.
_N_STARTS = 8
# A sum this near the threshold, as a share of the largest possible one, is a tie.
_TIE = 1e-10
# Chunks are smaller for a forest with many nodes, so that progress still shows.
_MANY_NODES = 50_000
_ROWS_PER_CHUNK = 256
_ROWS_PER_SLOW_CHUNK = 64
# Each chunk calls the model once, so a large X gets chunks that are up to so many times larger.
_ROWS_PER_GROWTH = 10_000
_MOST_GROWTH = 8


class EnsembleMethod(Method):
    """Searches for a cheap point at which the sum of the trees crosses the threshold.

    The exact problem is NP-hard. For each row, the search takes these steps:

    1. Set a budget: a little over the cost of the cheapest flipping point known, which at first
       comes from near rows with the other decision, or over the row's limit.
    2. Prune the trees to the leaves within that budget. If even each tree's best leaf is not
       enough, no such point exists, and the search ends.
    3. Divide the budget into bands of cost, and keep the point with the best sum in each band.
       Begin with the row itself and the leaves that gain most for their cost.
    4. Move each newly kept point along every single axis, and offer the results to the bands.
       Repeat until no band changes. If a much cheaper flip turns up, go back to step 1. A row
       with a limit is given up once its sum has almost stopped nearing the threshold.
    5. Undo changes that the flip does not need, and check the point with ``predict``.

    The compiled steps are in ``_kernels/_beam.py``. A row's answer does not depend on which other
    rows are solved with it.

    References
    ----------
    Kantchelian, Tygar and Joseph (2016). Evasion and hardening of tree ensemble classifiers. ICML.
    It gives the hardness result, the exact MILP, and the best move along one axis.
    """

    exact = False

    def __init__(self, search: LeafSearch) -> None:
        self.problem = search.problem
        self._search = search
        self._opposite = OppositeRows(self.problem)
        forest = search.intervals.forest
        axes = search.intervals.axes
        self._scale = largest_sum(forest)
        most = _ROWS_PER_SLOW_CHUNK if len(forest.value) > _MANY_NODES else _ROWS_PER_CHUNK
        most *= min(1 + self.problem.space.features.n_rows // _ROWS_PER_GROWTH, _MOST_GROWTH)
        self.chunk_size = rows_per_chunk(2 * _N_STARTS * len(axes.zero), most)

    def solve(self, rows: Ints, limit: Floats) -> Solutions:
        problem = self.problem
        space = self.problem.space
        origins = space.origins(rows)
        points = origins.copy()
        is_found = np.zeros(len(rows), dtype=bool)
        none_exists = np.zeros(len(rows), dtype=bool)
        starts = np.repeat(origins[:, None], _N_STARTS, axis=1)
        unlimited = np.isinf(limit)
        starts[unlimited] = self._opposite.near(rows[unlimited], origins[unlimited], _N_STARTS)

        # Forests often tie, so a tie is taken if the rule gives it the other decision. If rounding
        # makes predict disagree, the row is searched again for a clear margin.
        tie_flips = problem.predicts_class_1[rows] != problem.rule.tie_predicts_class_1
        pending = np.arange(len(rows))
        for is_retry in (False, True):
            share = np.where(tie_flips, -_TIE, _TIE)
            if is_retry:
                share += SUM_TOLERANCE
            result = self._search.run(
                rows[pending], share[pending] * self._scale, limit[pending], starts[pending]
            )
            has_point = ~np.isnan(result.clearance)
            flips = has_point.copy()
            flips[has_point] = problem.flips(rows[pending[has_point]], result.points[has_point])
            points[pending[flips]] = result.points[flips]
            is_found[pending[flips]] = True
            none_exists[pending] = result.none_exists & (not is_retry)
            pending = pending[has_point & ~flips]
            if len(pending) == 0:
                break
        distance = np.where(is_found, space.cost(origins, points), np.inf)
        return Solutions(distance, points, none_exists)
