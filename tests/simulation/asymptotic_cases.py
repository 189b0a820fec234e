"""Null cases for the paper's calibration: a continuous attribute, Theorem 2, a ratio."""

import numpy as np

from sklearn_wfair import MomentCriterion
from tests.simulation.cases import Case, Sample, groups_at, unequal_spreads


def _continuous(rng: np.random.Generator) -> Sample:
    """The attribute sets the spread of the score, but not its sign."""
    age = rng.normal(size=1000)
    score = rng.normal(0.3, 1, 1000) * np.exp(age / 3)
    options = {"criterion": "zero_covariance", "solver": "cvxpy"}
    return {"y_true": None, "y_score": score, "sensitive_features": age} | options


def _at_most(bound: float, rates: list[float], *, tight: bool) -> Case:
    """Each later group's rate exceeds the first group's by at most the bound."""
    criterion = MomentCriterion(
        lambda y, group: np.eye(len(rates))[group],
        lambda U, mean: U[:, 1:] / mean[1:] - U[:, :1] / mean[0],
        upper_bound=bound,
    )
    return Case(
        groups_at([330] * len(rates), rates, criterion=criterion, solver="cvxpy").draw, tight
    )


# Here ``large`` marks the cases whose limit is exact, so that the level should be reached.
CASES = {
    "A continuous attribute": Case(_continuous, large=True),
    "Theorem 2, one inequality, binding": _at_most(0.1, [0.4, 0.5], tight=True),
    "Theorem 2, two inequalities, both binding": _at_most(0.1, [0.4, 0.5, 0.5], tight=True),
    "Theorem 2, two inequalities, one slack": _at_most(0.1, [0.4, 0.5, 0.3], tight=False),
    "Ratio 0.5, spreads 1 and 5": Case(
        groups_at([500, 500], [0.3, 0.6], unequal_spreads, min_ratio=0.5).draw
    ),
}
