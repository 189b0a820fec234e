"""Decision rules that meet limits on some rates at the least cost in score.

A row's ``margin`` is its score minus the threshold, and is positive where it is selected. Changing
a decision costs the margin's size times the row's ``mass``, which adds up to 1.

References
----------
Hardt, Price and Srebro (2016), "Equality of opportunity in supervised learning", NeurIPS. Xian and
Zhao (2024), "A unified post-processing framework for group fairness in classification".
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import lsq_linear, minimize
from scipy.special import expit

from sklearn_wfair._projection import _lp
from sklearn_wfair._typing import Floats, Ints

# The cost of exceeding the limits by a whole unit of rate, where all margins are under 1.
_PENALTY = 1e3
# Masses are multiplied by this, which puts them well above the solver's tolerances.
_MASS_SCALE = 1e3
# About this many blocks are made.
_BLOCKS = 600
_FEWEST_BLOCKS_A_SIDE = 8
# The local search seldom moves after this many passes over the groups.
_SWEEPS = 3
# A direction with less than this share of the largest one's variance is rounding error.
_LEAST_VARIANCE = 1e-9
# A refinement starts from adjustments of at most this typical size, as margins are under 1.
_LARGEST_ADJUSTMENT = 0.5
# Decisions are smoothed over the distance from the boundary that this share of the rows is within.
_SMOOTHED_SHARE = 0.03
_LEAST_WIDTH = 1e-6
_MOST_SQP_STEPS = 40
_SQP_TOLERANCE = 1e-6
# A limit with less room than this binds.
_BINDING = 1e-4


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


def refined_rule(
    margin: Floats,
    mass: Floats,
    features: Floats,
    effect: Floats,
    coefficients: Floats,
    reached: Floats,
    limits: RateLimits,
) -> tuple[Floats, Floats, Floats]:
    """Improve the rule ``margin - features @ coefficients > 0``, whose rates are ``reached``.

    Selecting row i adds ``effect[i]`` to the rates. With each decision smoothed by the logistic
    function, cost and rates are differentiable, and sequential quadratic programming finds the
    nearest optimum. Returns its coefficients, its rates and each limit's multiplier.
    """
    # In these coordinates every direction moves the margins equally far.
    variances, axes = np.linalg.eigh((features.T * mass) @ features)
    is_real = variances > _LEAST_VARIANCE * variances[-1]
    to_coefficients = axes[:, is_real] / np.sqrt(variances[is_real])
    directions = np.asfortranarray(features @ to_coefficients)
    position = (mass * (features @ coefficients)) @ directions
    # Limits that the LP cannot meet give it huge coefficients, which are no place to start.
    size = np.linalg.norm(position)
    is_selected = margin > directions @ position
    start = reached - is_selected @ effect
    if size > _LARGEST_ADJUSTMENT:
        position *= _LARGEST_ADJUSTMENT / size
    distance = margin - directions @ position
    width = max(float(np.quantile(np.abs(distance), _SMOOTHED_SHARE)), _LEAST_WIDTH)
    # What smoothing does to the rates here is taken off them everywhere.
    start += ((distance > 0) - expit(distance / width)) @ effect
    # Row 0 is the cost, and the others are the rates.
    per_row = np.vstack([-mass * margin, effect.T])
    contrasts = limits.contrasts.toarray()

    @lru_cache(maxsize=1)
    def decisions(at: bytes) -> Floats:
        return np.asarray(expit((margin - directions @ np.frombuffer(at)) / width))

    @lru_cache(maxsize=1)
    def gradients(at: bytes) -> Floats:
        density = decisions(at) * (1 - decisions(at)) / width
        return np.asarray(-per_row @ (directions * density[:, None]))

    def rates(at: Floats) -> Floats:
        return np.asarray(start + per_row[1:] @ decisions(at.tobytes()))

    position = minimize(
        lambda at: per_row[0] @ decisions(at.tobytes()),
        position,
        jac=lambda at: gradients(at.tobytes())[0],
        method="SLSQP",
        constraints={
            "type": "ineq",
            "fun": lambda at: limits.limits - contrasts @ rates(at),
            "jac": lambda at: -contrasts @ gradients(at.tobytes())[1:],
        },
        options={"maxiter": _MOST_SQP_STEPS, "ftol": _SQP_TOLERANCE},
    ).x

    # At an optimum, the cost's gradient is balanced by those of the limits that bind.
    multipliers = np.zeros(len(limits.limits))
    binds = limits.limits - contrasts @ rates(position) < _BINDING
    if binds.any():
        gradient = gradients(position.tobytes())
        balance = lsq_linear((contrasts[binds] @ gradient[1:]).T, -gradient[0], (0, np.inf), "bvls")
        multipliers[binds] = balance.x
    return to_coefficients @ position, rates(position), multipliers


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
