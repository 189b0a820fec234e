"""Decision rules that meet limits on some rates at the least cost in score.

A row's ``margin`` is its score minus the threshold, and is positive where it is selected. Changing
a decision costs the margin's size times the row's ``mass``, which adds up to 1.

References
----------
Hardt, Price and Srebro (2016), "Equality of opportunity in supervised learning", NeurIPS. Xian and
Zhao (2024), "A unified post-processing framework for group fairness in classification".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.projection import _lp

# The cost of exceeding the limits by a whole unit of rate, where all margins are under 1.
_PENALTY = 1e3
# Masses are multiplied by this, which puts them well above the solver's tolerances.
_MASS_SCALE = 1e3
# About this many blocks are made.
_BLOCKS = 600


@dataclass(frozen=True)
class RateLimits:
    """The constraints ``contrasts @ rates <= limits`` on K rates."""

    contrasts: Any
    limits: Floats


def dual_rule(
    margin: Floats,
    mass: Floats,
    effect: Floats,
    start: Floats,
    limits: RateLimits,
    kind: Ints,
    previous: Floats,
) -> tuple[Floats, Floats]:
    """Solve the projection LP, and return its dual values and the rates that it reaches.

    Selecting row i adds ``mass[i] * effect[i]`` to the K rates, which are ``start`` if nobody is
    selected. By complementary slackness, the optimum selects exactly the rows with
    ``margin - effect @ duals > 0``. That is a rule which applies to new rows too.

    Rows of one ``kind`` are merged into blocks. These are single rows near the boundary of the
    ``previous`` dual values and grow away from it, so repeated calls converge to the exact LP.
    """
    block = _blocks(margin - effect @ previous, kind)
    sizes = np.bincount(block, mass)
    average = sparse.csc_array((mass / sizes[block], block, np.arange(len(block) + 1)))
    columns = (average @ effect).T / _MASS_SCALE
    selected, duals = _lp.solve_rate_program(
        -(average @ margin),
        columns,
        start,
        limits.contrasts,
        limits.limits,
        _PENALTY * _MASS_SCALE,
        upper=sizes * _MASS_SCALE,
    )
    return duals / _MASS_SCALE, start + columns @ selected


def _blocks(distance: Floats, kind: Ints) -> Ints:
    """Number the rows by kind, side of the boundary, and the logarithm of their distance from it."""
    if len(distance) <= _BLOCKS:
        return np.arange(len(distance))
    size = np.abs(distance)
    n_levels = max(_BLOCKS // (2 * (int(kind.max()) + 1)), 8)
    # Edges at geometrically spaced ranks: the nearest rows alone, the farthest in large blocks.
    ranks = np.unique(np.geomspace(1, len(size), n_levels).astype(np.intp)) - 1
    level = np.sort(size)[ranks].searchsorted(size)
    label = (2 * kind + (distance > 0)) * (len(ranks) + 1) + level
    return np.asarray((np.cumsum(np.bincount(label) > 0) - 1)[label])


def best_thresholds(
    group: Ints, cost: Floats, effect: Floats, start: Floats, limits: RateLimits
) -> Ints:
    """Choose one candidate threshold for each group, by an integer program.

    Each of m candidates belongs to a ``group``, has a ``cost``, and adds a row of ``effect``, of
    shape (m, K), to the rates. Unlike the LP, this never needs to divide rows with tied scores.
    """
    choose_one = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    chosen, _ = _lp.solve_rate_program(
        cost * _MASS_SCALE,
        sparse.csc_array(effect.T),
        start,
        limits.contrasts,
        limits.limits,
        _PENALTY * _MASS_SCALE,
        choose_one=choose_one,
    )
    return np.flatnonzero(chosen > 0.5)
