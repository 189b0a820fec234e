"""How often each way of screening lets a model through: five folds of 1,000 rows."""

from functools import partial

import numpy as np
from scipy.stats import norm
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from benchmarks import _harness
from sklearn_wfair import FairSearchCV, make_fairness_scorer

N_ROWS = 1000


def once(gap: float, rng: np.random.Generator) -> list[bool]:
    """Thresholding the one feature at 0 gives true positive rates of 0.75 -/+ half the gap."""
    y, group = rng.integers(2, size=(2, N_ROWS))
    X = rng.normal((2 * y - 1) * norm.ppf(0.75 + gap * (group - 0.5)))[:, None]
    with config_context(enable_metadata_routing=True):
        by_fold = cross_val_score(
            LogisticRegression(),
            X,
            y,
            scoring=make_fairness_scorer(),
            params={"sensitive_features": group},
            error_score="raise",
        )
    grid = GridSearchCV(LogisticRegression(), {})
    searches = (
        FairSearchCV(grid, on_failure="closest", solver="sort", **how).fit(X, y, group)
        for how in ({}, {"require": "satisfied", "tolerance": 0.1, "n_resamples": 999})
    )
    return [
        by_fold.mean() > 0.05,
        by_fold.min() > 0.05,
        *(s.results_["passed"][0] for s in searches),
    ]


def main() -> None:
    args = _harness.arguments(__doc__, 1000)

    def row(gap: float) -> list[object]:
        passed = _harness.replicate(
            f"selection {gap}", partial(once, gap), args.replications, args.jobs
        )
        return [f"{gap:g}", *passed.mean(axis=0)]

    header = ["True gap", "Mean p-value", "Per-fold filter", "FairSearchCV", "Satisfied within 0.1"]
    _harness.print_table(header, map(row, (0, 0.1, 0.15)))


if __name__ == "__main__":
    main()
