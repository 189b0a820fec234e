"""The one place where cvxpy is called."""

from typing import Any

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair.exceptions import SolverError

# Costs are scaled so that the farthest row in use costs 1. Much farther rows only need to look
# prohibitive, and their true values would swamp the solver's tolerances.
COST_CAP = 1e9
MAX_ROUNDS = 200
RELATIVE_GAP = 1e-9
# Proving the last few percent of an integer program's optimality would take most of its time.
_INTEGER_GAP = 0.02


def solve_lp(
    cost: Floats, matrix: Any, target: Floats, upper: Floats, *, equality: bool
) -> tuple[Floats, Floats]:
    """Minimise ``cost @ x`` over ``0 <= x <= upper`` with ``matrix @ x`` at, or under, ``target``.

    Returns ``x`` and the dual values, for which the reduced costs are ``cost + duals @ matrix``.
    Callers only pose feasible problems, so anything but an optimum is an error.
    """
    import cvxpy as cp  # It takes a second to import.

    x = cp.Variable(len(cost), bounds=[np.zeros_like(upper), upper])
    constraint = matrix @ x == target if equality else matrix @ x <= target
    _solve_to_optimum(cp.Problem(cp.Minimize(cost @ x), [constraint]))
    return np.clip(x.value, 0, upper), np.atleast_1d(constraint.dual_value)


def solve_rate_program(
    cost: Floats,
    effect: Any,
    start: Floats,
    contrasts: Any,
    limits: Floats,
    penalty: float,
    *,
    upper: Floats | None = None,
    choose_one: Any = None,
) -> tuple[Floats, Floats]:
    """Minimise ``cost @ x`` subject to ``contrasts @ (start + effect @ x) <= limits``.

    Exceeding the limits by s costs ``penalty * s``, so there always is a solution. Either
    ``0 <= x <= upper``, or x is binary with ``choose_one @ x == 1``. Returns x and, if it is
    continuous, each rate's dual value, for which the reduced costs are ``cost + duals @ effect``.
    """
    import cvxpy as cp

    rates, slack = cp.Variable(len(start)), cp.Variable(nonneg=True)
    if upper is None:
        x = cp.Variable(len(cost), boolean=True)
    else:
        x = cp.Variable(len(cost), bounds=[np.zeros_like(upper), upper])
    within = contrasts @ rates <= limits + slack
    constraints = [within, rates == start + effect @ x]
    if upper is None:
        constraints.append(choose_one @ x == 1)
    problem = cp.Problem(cp.Minimize(cost @ x + penalty * slack), constraints)
    _solve_to_optimum(problem, **({} if upper is not None else {"mip_rel_gap": _INTEGER_GAP}))
    return x.value, np.empty(0) if upper is None else contrasts.T @ within.dual_value


def _solve_to_optimum(problem: Any, **options: float) -> None:
    import cvxpy as cp

    try:
        # Presolve spends minutes on the parallel columns that these problems are made of.
        problem.solve(
            solver=cp.HIGHS,
            presolve="off",
            primal_feasibility_tolerance=1e-9,
            dual_feasibility_tolerance=1e-10,
            **options,
        )
    except (cp.SolverError, ValueError) as error:
        raise SolverError(f"The projection's linear program failed: {error}") from error
    if problem.status != cp.OPTIMAL:
        raise SolverError(f"The projection's linear program ended as {problem.status!r}.")


def not_converged() -> SolverError:
    return SolverError(
        "The solution of the projection's linear program could not be certified as optimal. "
        'For a rate criterion, solver="sort" solves the same problem without one.'
    )
