"""False alarms of the asymptotic calibration for a continuous U, Theorem 2 and tolerances."""

from functools import partial

import numpy as np

from benchmarks import _harness, _peers
from benchmarks._cases import Case, Sample, groups_at, unequal_spreads
from sklearn_wfair import MomentCriterion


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
        groups_at(
            [500, 500], [0.3, 0.6], unequal_spreads, min_ratio=0.5, calibration="asymptotic"
        ).draw
    ),
}


def once(case: Case, rng: np.random.Generator) -> float:
    return _peers.run(case.draw(rng), random_state=rng).pvalue


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def row(name: str) -> list[object]:
        pvalues = _harness.replicate(name, partial(once, CASES[name]), args.replications, args.jobs)
        return [name, _harness.rejected(pvalues, 0.05), _harness.rejected(pvalues, 0.01)]

    names = [name for name in CASES if args.only in name]
    _harness.print_table(["Case", "At 0.05", "At 0.01"], map(row, names))


if __name__ == "__main__":
    main()
