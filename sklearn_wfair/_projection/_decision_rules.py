"""Decision rules that meet limits on some rates at the least cost in score.

A row's ``margin`` is its score minus the threshold, and is positive where it is selected. Changing
a decision costs the margin's size times the row's ``mass``, which adds up to 1.

References
----------
Hardt, Price and Srebro (2016), "Equality of opportunity in supervised learning", NeurIPS. Xian and
Zhao (2024), "A unified post-processing framework for group fairness in classification".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import expit

from sklearn_wfair._projection import _lp
from sklearn_wfair._typing import ROUNDING, TINY, Floats, Ints

# The cost of exceeding the limits by a whole unit of rate, where all margins are under 1.
_PENALTY = 1e3
# Masses are multiplied by this, which puts them well above the solver's tolerances.
_MASS_SCALE = 1e3
# About this many blocks are made.
_BLOCKS = 600
_FEWEST_BLOCKS_A_SIDE = 8
# The local search seldom moves after this many passes over the groups.
_SWEEPS = 3
# Decisions are smoothed over the distance from the boundary that this share of the rows is within.
_SMOOTHED_SHARE = 0.05
# Where scores are tied at the boundary, it is this share of the typical distance instead.
_LEAST_WIDTH = 0.005
_MOST_NEWTON_STEPS = 25
# Each step goes this share of the way, and moves the margins by at most the second share of their
# spread. The search stops once a step would move them by under the third share of the smoothing.
_DAMPING = 0.8
_LONGEST_STEP = 0.3
_SHORTEST_STEP = 0.03
# Limits that cannot be met drive the adjustments up for ever. Margins are under 1.
_LARGEST_ADJUSTMENT = 5.0
# There are more limits than rates, so this share of the mean curvature is added to each.
_LEAST_CURVATURE = 1e-6
_NNLS_STEPS = 30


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
    """Solve the projection LP, and return each limit's dual value and the rates that it reaches.

    Selecting row i adds ``mass[i] * effect[i]`` to the K rates, which are ``start`` if nobody is
    selected. By complementary slackness, the optimum selects exactly the rows with
    ``margin - effect @ contrasts.T @ duals > 0``. That is a rule which applies to new rows too.

    Rows of one ``kind`` are merged into blocks. These are single rows near the boundary of the
    ``previous`` dual values and grow away from it, so repeated calls converge to the exact LP.
    """
    block = _blocks(margin - effect @ (limits.contrasts.T @ previous), kind)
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
        sizes * _MASS_SCALE,
    )
    return duals / _MASS_SCALE, start + columns @ selected


def _blocks(distance: Floats, kind: Ints) -> Ints:
    """Number the rows by kind, side of the boundary, and rank of their distance from it."""
    if len(distance) <= _BLOCKS:
        return np.arange(len(distance))
    size = np.abs(distance)
    n_levels = max(_BLOCKS // (2 * (int(kind.max()) + 1)), _FEWEST_BLOCKS_A_SIDE)
    # Edges at geometrically spaced ranks: the nearest rows alone, the farthest in large blocks.
    ranks = np.unique(np.geomspace(1, len(size), n_levels).astype(np.intp)) - 1
    level = np.sort(size)[ranks].searchsorted(size)
    label = (2 * kind + (distance > 0)) * (len(ranks) + 1) + level
    return np.asarray((np.cumsum(np.bincount(label) > 0) - 1)[label])


def smoothed_dual_rule(
    margin: Floats,
    mass: Floats,
    expected: Floats,
    rates_at: Callable[[Floats, float], Floats],
    limits: RateLimits,
    duals: Floats,
) -> tuple[Floats, float]:
    """Move the ``duals`` of :func:`dual_rule` to where the real rates just meet the limits.

    With each decision smoothed by the logistic function, the LP's dual is a smooth concave problem
    whose gradient is each limit's excess. This is Newton's method for it, with duals of at least 0.
    The curvature comes from the ``expected`` effects. The gradient comes from ``rates_at``, which
    takes the effects' coefficients and the width of the smoothing. That width is returned too.
    """
    contrasts = limits.contrasts.toarray()

    def moments(weight: Floats) -> Floats:
        return np.asarray(contrasts @ ((expected.T * weight) @ expected) @ contrasts.T)

    second_moment = moments(mass)
    scale = np.sqrt(np.maximum(np.diag(second_moment), _LEAST_CURVATURE))
    for _ in range(_MOST_NEWTON_STEPS):
        coefficients = contrasts.T @ duals
        distance = margin - expected @ coefficients
        near, typical = np.quantile(np.abs(distance), [_SMOOTHED_SHARE, 0.5])
        width = max(float(near), _LEAST_WIDTH * float(typical), ROUNDING)
        excess = contrasts @ rates_at(coefficients, width) - limits.limits
        chance = expit(distance / width)
        curvature = moments(mass * chance * (1 - chance) / width) / np.outer(scale, scale)
        floor = _LEAST_CURVATURE * (np.diag(curvature).mean() + 1 / width)

        # The quadratic model's maximum is a non-negative least-squares problem.
        root = np.linalg.cholesky(curvature + floor * np.eye(len(scale)))
        target = root.T @ (scale * duals) + np.linalg.solve(root, excess / scale)
        change = nnls(root.T, target, maxiter=_NNLS_STEPS * len(scale))[0] / scale - duals
        length = np.sqrt(max(change @ second_moment @ change, TINY))
        duals = duals + change * min(_DAMPING, _LONGEST_STEP * np.sqrt(mass @ distance**2) / length)
        if (
            length < _SHORTEST_STEP * width
            or duals @ second_moment @ duals > _LARGEST_ADJUSTMENT**2
        ):
            break
    return duals, width


@dataclass(frozen=True)
class Menu:
    """One group's candidate thresholds: each one's ``cost``, and what it adds to some rates.

    ``effect`` has a column for each of ``rates``. Only this group moves those, but for the last
    ``n_shared`` of them. ``progress`` runs from 0, if nobody is selected, to 1.
    """

    cost: Floats
    rates: Ints
    effect: Floats
    progress: Floats
    n_shared: int = 0


def best_thresholds(
    menus: list[Menu], start: Floats, limits: RateLimits, levels: Floats
) -> tuple[Ints, Floats]:
    """Choose an entry of each menu, and return their positions and the rates that they reach.

    Unlike the LP, this never needs to divide rows with tied scores. It is a local search, whose
    time is bounded where that of an integer program is not:

    1. For each of the ``levels``, start every group at the entry whose progress is nearest to it.
    2. In turn, give each group its cheapest entry that the other groups' rates allow.
    3. Keep the best result of all the starts.
    """
    contrasts = sparse.csc_array(limits.contrasts)
    chosen = np.array([np.abs(menu.progress - levels[:, None]).argmin(axis=1) for menu in menus])
    rates = np.tile(start, (len(levels), 1))
    for menu, entry in zip(menus, chosen, strict=True):
        rates[:, menu.rates] += menu.effect[entry]
    # Shape (limits, starts): the room that is left under each limit.
    room = limits.limits[:, None] - contrasts @ rates.T

    for sweep in range(_SWEEPS):
        earlier = chosen.copy()
        for group, menu in enumerate(menus):
            # A limit on a shared rate would pin the first group in place, so it joins later.
            n_limited = len(menu.rates) - (menu.n_shared if sweep == 0 else 0)
            entry = _cheapest_entry(menu, chosen[group], contrasts, room, n_limited)
            change = menu.effect[entry] - menu.effect[chosen[group]]
            for rate, own_change in zip(menu.rates, change.T, strict=True):
                rows, coefficients = _limits_on(contrasts, rate)
                room[rows] -= np.outer(coefficients, own_change)
            rates[:, menu.rates] += change
            chosen[group] = entry
        if sweep > 0 and np.array_equal(chosen, earlier):
            break

    cost = sum(menu.cost[entry] for menu, entry in zip(menus, chosen, strict=True))
    best = np.argmin(cost + _PENALTY * np.maximum(-room.min(axis=0), 0))
    return chosen[:, best], rates[best]


def _limits_on(contrasts: Any, rate: int) -> tuple[Ints, Floats]:
    """The limits in which a rate appears, and its coefficient in each."""
    entries = slice(contrasts.indptr[rate], contrasts.indptr[rate + 1])
    return contrasts.indices[entries], contrasts.data[entries]


def _cheapest_entry(
    menu: Menu, current: Ints, contrasts: Any, room: Floats, n_limited: int
) -> Ints:
    """For each start, the entry with the least cost plus a penalty for leaving the limits."""
    total = np.tile(menu.cost, (len(current), 1))
    for rate, effect in zip(menu.rates[:n_limited], menu.effect.T, strict=False):
        rows, coefficients = _limits_on(contrasts, rate)
        furthest = effect[current] + room[rows] / coefficients[:, None]
        highest = furthest[coefficients > 0].min(axis=0, initial=np.inf)
        lowest = furthest[coefficients < 0].max(axis=0, initial=-np.inf)
        beyond = np.maximum(effect - highest[:, None], lowest[:, None] - effect)
        total += _PENALTY * np.maximum(beyond, 0)
    return np.asarray(total.argmin(axis=1))
