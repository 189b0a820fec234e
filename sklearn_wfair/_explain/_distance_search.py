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
# A cell that should move at least this many rows is first sampled, to guess its limit. The sample
# has this many rows, from this many times as many as should move.
_FEWEST_FOR_PILOT = 100
_PILOT_ROWS = 48
_PILOT_REACH = 3
# The guess is this quantile of the sample: a third, plus over two standard errors.
_PILOT_QUANTILE = 0.5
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

    1. Solve the repair with the audit's own distances. The cells that it uses are *active*. A row
       is far quicker to search if it has a limit, so give a large cell's first rows a guessed one.
    2. Search the next rows of each active cell, the nearest by the audit's distance first. If
       the search is not exact and thousands of rows move, pass over a batch if no row of a
       spaced sample of it could lower the cost.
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
    expected = np.nan_to_num(solve(guess).flip_share)
    n_expected = np.bincount(cell, expected, n_cells)
    is_active = n_expected > 0
    # Missing this many of the rows that move changes the cost by about the tolerance.
    stride = 1 if search.method.exact else max(int(_TOLERANCE * np.count_nonzero(expected)), 1)

    distance = np.full(len(rows), np.inf)
    lower_bound = np.zeros(len(rows))
    is_searched = np.zeros(len(rows), dtype=bool)
    least_limit = np.zeros(n_cells)
    n_raises = 0
    for large in np.flatnonzero(n_expected >= _FEWEST_FOR_PILOT):
        first = order[cell[order] == large][: round(_PILOT_REACH * n_expected[large])]
        lower_bound[first] = _guessed_limit(search, rows[first])
        is_searched[first] = True
        distance[first] = search.distances_below(rows[first], lower_bound[first])
    best = solve(distance)
    while True:
        # Steps 2 and 3. A row is due if it is new, or was given up under a limit since raised.
        limit = np.maximum(_next_unused(cell, n_cells, distance, best), least_limit)
        is_open = ~is_searched | (lower_bound < least_limit[cell])
        is_due = is_active[cell] & is_open & np.isinf(distance)
        if is_due.any():
            quota = _quota(limit, n_expected, np.bincount(cell, is_searched, n_cells), stride)
            chosen = _first_of_each_cell(order[is_due[order]], cell, quota)
            lower_bound[chosen] = limit[cell[chosen]]
            is_searched[chosen] = True
            n_later = int(is_due.sum()) - len(chosen)
            distance[chosen] = _distances_if_any_helps(
                search, rows[chosen], lower_bound[chosen], stride, n_later
            )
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


def _guessed_limit(search: FeatureSearch, rows: Ints) -> float:
    """A distance below which more than enough of these rows should lie, from a spaced sample."""
    sample = rows[:: max(len(rows) // _PILOT_ROWS, 1)]
    distance = search.distances_below(sample, np.full(len(sample), np.inf))
    quantile = np.quantile(distance, _PILOT_QUANTILE, method="higher")
    # Rows that tie with it, as when each needs one change of category, must be found too.
    return float(quantile * (1 + _TOLERANCE)) or np.inf


def _distances_if_any_helps(
    search: FeatureSearch, rows: Ints, limit: Floats, stride: int, n_later: int
) -> Floats:
    """Search every ``stride``-th row, and then the others unless all those were given up."""
    distance = np.full(len(rows), np.inf)
    is_sampled = (np.arange(len(rows)) % stride == 0) | np.isinf(limit)
    others = ~is_sampled
    distance[is_sampled] = search.distances_below(rows[is_sampled], limit[is_sampled], n_later)
    if others.any() and np.isfinite(distance).any():
        distance[others] = search.distances_below(rows[others], limit[others], n_later)
    return distance


def _quota(limit: Floats, n_expected: Floats, n_searched: Array, stride: int) -> Floats:
    """How many rows of each cell to search next.

    Without a limit a row is slow to search, so take those that the repair should need, or a few
    more. With one, take ever more, unless a smaller batch has a better chance to be passed over.
    """
    without_limit = np.maximum(n_expected - n_searched, _SLOW_GROWTH * n_searched)
    growth = _QUICK_GROWTH if stride == 1 else _SLOW_GROWTH
    return np.where(np.isinf(limit), without_limit, growth * n_searched) + _FEWEST_ROWS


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
