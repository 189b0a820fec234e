"""The paper's LP, written out with a variable for every row, and its dual."""

from itertools import permutations

import numpy as np
from scipy.optimize import linprog


def rate_moments(group, stratum, tolerance=0.0, min_ratio=1.0):
    """Columns phi, and a bound, for ``min_ratio * rate_a - rate_b <= tolerance`` in all pairs."""
    columns = []
    for value in np.unique(stratum[stratum >= 0]):
        members = [(stratum == value) & (group == g) for g in np.unique(group[stratum == value])]
        columns += [min_ratio * a / a.mean() - b / b.mean() for a, b in permutations(members, 2)]
    return np.array(columns).T, np.full(len(columns), tolerance)


def plain_lp(phi, selected, distance, bound=None):
    """The least total distance and the dual's value; both infinite if there is no solution."""
    movable = np.isfinite(distance)
    matrix = (phi * (1 - 2 * selected)[:, None]).T
    target = -(selected @ phi) + (0 if bound is None else len(phi) * bound)
    kind = "eq" if bound is None else "ub"
    solved = linprog(
        np.where(movable, distance, 0),
        **{f"A_{kind}": matrix, f"b_{kind}": target},
        bounds=np.column_stack([np.zeros(len(phi)), movable]),
        options={"presolve": False, "dual_feasibility_tolerance": 1e-10},
    )
    if solved.status == 2:
        return np.inf, np.inf
    assert solved.status == 0
    prices = (solved.eqlin if bound is None else solved.ineqlin).marginals
    return solved.fun, prices @ target + np.minimum(0, distance - prices @ matrix).sum()


def moved_mean(phi, selected, mass):
    return (selected + (1 - 2 * selected) * mass) @ phi / len(phi)
