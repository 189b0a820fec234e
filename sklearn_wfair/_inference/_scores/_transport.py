"""The Wasserstein cost of moving scores until the groups' selection rates agree at every cut-off.

Moving one person's score by d changes their decision at a range of cut-offs of length d. So the
cost is the integral, over cut-offs t, of the fewest people whose decision must change there:

    the integral of  min over c of  sum over groups of  mass * distance(c, [lowest, highest]),

where c places the window, and a group needs no change while c is within limits that its rate sets.
The best c falls as t rises, so these changes are those of one movement of the scores. For two
groups and no tolerance, the cost is the smaller group's mass times their 1-Wasserstein distance.
"""

import numpy as np

from sklearn_wfair._estimates import Contrasts, ScoredRows
from sklearn_wfair._inference._scores._curves import stratum_curves
from sklearn_wfair._typing import ROUNDING, Floats, Ints

# The limit at which c is best seldom changes within this many neighbouring cut-offs.
_CUTOFFS_PER_GUESS = 32


def transport_cost(rows: ScoredRows, compared: Ints, contrasts: Contrasts) -> float:
    """The cost, summed over people, of meeting the ``contrasts`` between the compared subgroups."""
    if not len(compared):
        return np.nan
    down, up = _reach(contrasts)
    cost = 0.0
    for first, curves in zip(contrasts.strata.first, stratum_curves(rows, compared), strict=True):
        own = slice(first, first + len(curves.group_mass))
        for last, rates in curves.blocks():
            lowest = highest = rates
            if down.any() or up.any():
                lowest = rates - down[own, None]
                highest = rates + up[own, None]
            changes = _fewest_changes(lowest, highest, curves.group_mass)
            cost += float(changes @ (curves.score[last + 1] - curves.score[last]))
    return cost


def _reach(contrasts: Contrasts) -> tuple[Floats, Floats]:
    """How far c may lie under and over each subgroup's rate. No two rates are more than 1 apart."""
    n_subgroups = len(contrasts.strata.stratum)
    tolerance = contrasts.window.tolerance
    if contrasts.reference is None:
        # c is the window's lower edge.
        return np.full(n_subgroups, tolerance), np.zeros(n_subgroups)
    # c is the reference's rate.
    down = np.full(n_subgroups, 1.0 if contrasts.side == "below" else tolerance)
    up = np.full(n_subgroups, 1.0 if contrasts.side == "above" else tolerance)
    down[contrasts.reference] = 0
    up[contrasts.reference] = 0
    return down, up


def _fewest_changes(lowest: Floats, highest: Floats, mass: Floats) -> Floats:
    """The minimum over c for each column of the limits, which have a row for each group.

    The distance to an interval is half the sum of the distances to its ends, less a constant. So
    the best c is the weighted median of all limits.
    """
    limits = lowest
    weight = 2 * mass
    if highest is not lowest:
        limits = np.concatenate([lowest, highest])
        weight = np.tile(mass, 2)
    columns = np.arange(limits.shape[1])

    # Sorting every column is slow. Sort a few, and guess that their neighbours are alike.
    guess = _median_rows(limits[:, ::_CUTOFFS_PER_GUESS], weight)
    best = limits[guess[columns // _CUTOFFS_PER_GUESS], columns]
    # A median has at most half the weight on either side. Sort the columns where that fails.
    heavier_side = np.maximum(weight @ (limits < best), weight @ (limits > best))
    wrong = np.flatnonzero(heavier_side > mass.sum() * (1 + ROUNDING))
    best[wrong] = limits[_median_rows(limits[:, wrong], weight), wrong]

    distance = np.maximum(lowest - best, best - highest)
    # Rates that differ only by rounding cost nothing.
    distance[distance < ROUNDING] = 0
    return np.asarray(mass @ distance)


def _median_rows(values: Floats, weight: Floats) -> Ints:
    """The row that holds each column's weighted median."""
    order = np.argsort(values, axis=0)
    n_under_half = (np.cumsum(weight[order], axis=0) < weight.sum() / 2).sum(axis=0)
    return np.asarray(order[n_under_half, np.arange(values.shape[1])])
