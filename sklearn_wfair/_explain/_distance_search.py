"""The cheapest repair under a cost whose distances are slow to find, from few of the rows."""

from functools import partial

import numpy as np

from sklearn_wfair._measure import Measurement, ProjectedSample, RateMeasurement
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


def _cells(measured: Measurement) -> Ints:
    """Each row's cell: its control value, group, true class and decision, as far as they count.

    Under a rate criterion, a repair takes the nearest rows of each cell.
    """
    controls = measured.data.controls
    key: Ints
    if not isinstance(measured, RateMeasurement):
        key = measured.complete_outputs.selected + (2 * controls.codes if controls else 0)
    elif measured.criterion.conditions_on_decision:  # Rows outside the denominator can enter it.
        table = measured.counted.table
        key = table.for_each_row(np.arange(table.mass.size).reshape(-1, 4), -1)
    else:
        key = measured.counted.cell
    return np.asarray(np.unique(key, return_inverse=True)[1])


def search_distances(measured: Measurement, search: FeatureSearch, rows: Ints) -> Floats:
    """Distances, infinite for most rows, that give the same repair as all the distances would.

    ``rows`` are the positions of the complete rows in the search's X. The steps are:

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
    # Sorting gives the same answer as the LP, sooner.
    solve = partial(measured.project, solver="sort")
    cell = _cells(measured)
    n_cells = int(cell.max()) + 1

    # Step 1.
    guess = _finite(measured.complete_outputs.distance)
    order = np.lexsort((guess, cell))
    n_expected = np.bincount(cell, np.nan_to_num(solve(guess).flip_share), n_cells)
    is_active = n_expected > 0

    distance = np.full(len(rows), np.inf)
    lower_bound = np.zeros(len(rows))
    is_searched = np.zeros(len(rows), dtype=bool)
    least_limit = np.zeros(n_cells)
    n_raises = 0
    best = solve(distance)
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
            best = solve(distance)
            continue

        # Step 4.
        hoped = solve(np.where(np.isinf(distance), lower_bound, distance))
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
