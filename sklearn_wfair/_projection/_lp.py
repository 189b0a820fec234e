"""The one place where cvxpy is called."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Floats
from sklearn_wfair.exceptions import SolverError

# Costs are scaled so that the farthest row in use costs 1. Much farther rows only need to look
# prohibitive, and their true values would swamp the solver's tolerances.
COST_CAP = 1e9
MAX_ROUNDS = 200
RELATIVE_GAP = 1e-9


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
    effect: Floats,
    start: Floats,
    contrasts: Any,
    limits: Floats,
    penalty: float,
    upper: Floats,
) -> tuple[Floats, Floats]:
    """Minimise ``cost @ x`` over ``0 <= x <= upper``, with limits on ``start + effect @ x``.

    The limits are ``contrasts @ rates <= limits``. Exceeding them by s costs ``penalty * s``, so
    there always is a solution. Returns x and each limit's dual value.
    """
    import cvxpy as cp

    # One variable holds x, the rates and the slack, because cvxpy compiles that much faster.
    n_rates = len(start)
    lower_bounds = np.concatenate([np.zeros_like(upper), np.full(n_rates, -np.inf), [0]])
    upper_bounds = np.concatenate([upper, np.full(n_rates + 1, np.inf)])
    variables = cp.Variable(len(lower_bounds), bounds=[lower_bounds, upper_bounds])
    defining = np.hstack([-effect, np.eye(n_rates), np.zeros((n_rates, 1))])
    nothing = sparse.csr_array((len(limits), len(cost)))
    slack = sparse.csr_array(np.full((len(limits), 1), -1.0))
    limiting = sparse.hstack([nothing, contrasts, slack], format="csr")
    within = limiting @ variables <= limits
    costs = np.concatenate([cost, np.zeros(n_rates), [penalty]])
    constraints = [within, sparse.csr_array(defining) @ variables == start]
    _solve_to_optimum(cp.Problem(cp.Minimize(costs @ variables), constraints))
    return variables.value[: len(cost)], np.atleast_1d(within.dual_value)


def _solve_to_optimum(problem: Any) -> None:
    import cvxpy as cp

    try:
        # Presolve spends minutes on the parallel columns that these problems are made of.
        problem.solve(
            solver=cp.HIGHS,
            presolve="off",
            primal_feasibility_tolerance=1e-9,
            dual_feasibility_tolerance=1e-10,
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
