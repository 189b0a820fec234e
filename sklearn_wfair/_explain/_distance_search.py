"""The cheapest repair under a cost whose distances are slow to find, from few of the rows."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_wfair._inputs import AuditData, ModelOutputs
from sklearn_wfair._measure import Options, ProjectedSample, audit_moments, count_rows
from sklearn_wfair._typing import Array, Floats, Ints
from sklearn_wfair.distance import FeatureSearch

# The search ends when the rows that were given up could save less than this share of the cost.
_TOLERANCE = 1e-3
# Each round searches at least this many rows of a cell, since it also solves the repair again.
_FEWEST_ROWS = 8
# And this share of those searched so far: while a cell has no limit, and once it has one.
_SLOW_GROWTH = 0.25
_QUICK_GROWTH = 2
# After this many raised limits, the cells in question are searched in full.
_MOST_RAISES = 10


@dataclass(frozen=True)
class ProjectionProblem:
    """An audit's complete rows, whose repair can be solved again for other distances."""

    outputs: ModelOutputs
    data: AuditData
    options: Options

    def solve(self, distance: Floats) -> ProjectedSample:
        outputs = replace(self.outputs, distance=distance)
        options = self.options
        if options.criterion.kind == "rate":
            return count_rows(outputs, self.data, options).project(options.solver)
        options = replace(options, calibration="studentized", find_projection=True)
        return audit_moments(outputs, self.data, options).projected

    def cells(self) -> Ints:
        """Each row's cell: its control value, group, true class and decision, as far as they count.

        Under a rate criterion, a repair takes the nearest rows of each cell.
        """
        criterion = self.options.criterion
        controls = self.data.controls
        if criterion.kind != "rate":
            key: Ints = self.outputs.selected + (2 * controls.codes if controls else 0)
        else:
            counted = count_rows(self.outputs, self.data, self.options)
            key = counted.cell
            table = counted.table
            if criterion.conditions_on_decision:  # rows outside the denominator can enter it
                key = table.for_each_row(np.arange(table.mass.size).reshape(-1, 4), -1)
        return np.asarray(np.unique(key, return_inverse=True)[1])


def search_distances(problem: ProjectionProblem, search: FeatureSearch, rows: Ints) -> Floats:
    """Distances, infinite for most rows, that give the same repair as all the distances would.

    ``rows`` are the positions of the problem's rows in the search's X. The steps are:

    1. Solve the repair with the audit's own distances. The cells that it uses are *active*.
    2. Search the next rows of each active cell, the nearest by the audit's distance first.
    3. Solve the repair with the distances found, and infinity for the rest. A row can lower its
       cost only if it is nearer than the cell's next unused row, so that distance becomes the
       cell's limit. Go to step 2 until every row of the active cells has been searched.
    4. Solve the repair with each unfound row at its lower bound: the limit at which it was given
       up, or 0 if it was never searched. If that is hardly cheaper, stop. Otherwise activate the
       cells whose unfound rows it uses, raise their limits, and go to step 2.

    Step 4 is what makes the result right for every criterion; the others only save time.
    """
    if problem.options.criterion.kind == "rate":
        # Sorting gives the same answer as the LP, sooner.
        problem = replace(problem, options=replace(problem.options, solver="sort"))
    cell = problem.cells()
    n_cells = int(cell.max()) + 1

    # Step 1.
    guess = _finite(problem.outputs.distance)
    order = np.lexsort((guess, cell))
    n_expected = np.bincount(cell, np.nan_to_num(problem.solve(guess).flip_share), n_cells)
    is_active = n_expected > 0

    distance = np.full(len(rows), np.inf)
    lower_bound = np.zeros(len(rows))
    is_searched = np.zeros(len(rows), dtype=bool)
    least_limit = np.zeros(n_cells)
    n_raises = 0
    best = problem.solve(distance)
    while True:
        # Steps 2 and 3. A row is due if it is new, or was given up under a limit since raised.
        limit = np.maximum(_next_unused(cell, n_cells, distance, best), least_limit)
        is_open = ~is_searched | (lower_bound < least_limit[cell])
        is_due = is_active[cell] & is_open & np.isinf(distance)
        if is_due.any():
            quota = _quota(limit, n_expected, np.bincount(cell, is_searched, n_cells))
            chosen = _first_of_each_cell(order[is_due[order]], cell, quota)
            lower_bound[chosen] = limit[cell[chosen]]
            is_searched[chosen] = True
            n_later = int(is_due.sum()) - len(chosen)
            distance[chosen] = search.distances_below(rows[chosen], lower_bound[chosen], n_later)
            best = problem.solve(distance)
            continue

        # Step 4.
        hoped = problem.solve(np.where(np.isinf(distance), lower_bound, distance))
        is_wanted = (hoped.flip_share > 0) & np.isinf(distance)
        could_save = hoped.cost < (1 - _TOLERANCE) * best.cost
        if not could_save or not is_wanted.any():
            return distance
        given_up = np.flatnonzero(is_wanted & is_searched)
        if len(given_up):
            n_raises += 1
        current_limit = np.nan_to_num(limit[cell[given_up]], posinf=0)
        raised = np.maximum(2 * lower_bound[given_up], current_limit)
        is_stuck = (raised == 0) | (n_raises > _MOST_RAISES)
        np.maximum.at(least_limit, cell[given_up], np.where(is_stuck, np.inf, raised))
        is_active[cell[is_wanted]] = True


def _quota(limit: Floats, n_expected: Floats, n_searched: Array) -> Floats:
    """How many rows of each cell to search next.

    Without a limit a row is slow to search, so take those that the repair should need, or a few
    more. With one, take ever more.
    """
    without_limit = np.maximum(n_expected - n_searched, _SLOW_GROWTH * n_searched)
    return np.where(np.isinf(limit), without_limit, _QUICK_GROWTH * n_searched) + _FEWEST_ROWS


def _finite(distance: Floats) -> Floats:
    """The distances, with infinite ones put just beyond all the others."""
    largest = distance[np.isfinite(distance)].max(initial=0.0)
    return np.minimum(distance, 2 * largest or 1.0)


def _next_unused(cell: Ints, n_cells: int, distance: Floats, repair: ProjectedSample) -> Floats:
    """In each cell, the distance of the first row that is not used up, past all that are used."""
    limit = np.full(n_cells, np.inf)
    furthest_used = np.zeros(n_cells)
    if np.isfinite(repair.cost):
        used = repair.flip_share > 0
        np.maximum.at(furthest_used, cell[used], distance[used])
        spare = (repair.flip_share < 1) & (distance >= furthest_used[cell])
        np.minimum.at(limit, cell[spare], distance[spare])
    return limit


def _first_of_each_cell(rows: Ints, cell: Ints, quota: Floats) -> Ints:
    """Of ``rows``, which are sorted by cell, the first ``quota`` of each cell."""
    own = cell[rows]
    place_in_cell = np.arange(len(rows)) - np.searchsorted(own, own)
    return np.asarray(rows[place_in_cell < quota[own]])
