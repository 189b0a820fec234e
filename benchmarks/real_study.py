"""How often an ordinary and a fairness-constrained linear SVM are rejected on the real data."""

from functools import partial

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks import _harness
from benchmarks._real_data import FETCHERS, load
from sklearn_wfair import WassersteinFairnessTest

CALIBRATIONS = ({}, {"calibration": "asymptotic", "bandwidth": "paper"})


def constrained(X: np.ndarray, y: np.ndarray, group: np.ndarray) -> LinearSVC:
    """An SVM whose mean score on the truly positive training rows is the same in both groups."""
    first, second = (X[(y == 1) & (group == name)].mean(axis=0) for name in np.unique(group))
    direction = (first - second) / np.linalg.norm(first - second)
    blind = np.eye(len(direction)) - np.outer(direction, direction)
    model = LinearSVC(dual=False).fit(X @ blind, y)
    model.coef_ = model.coef_ @ blind
    return model


def once(name: str, rng: np.random.Generator) -> list[float]:
    X, y, group = load(name)
    train, test = train_test_split(
        np.arange(len(y)), test_size=0.3, random_state=rng.integers(2**31)
    )
    X = StandardScaler().fit(X[train]).transform(X)
    figures = []
    for model in (
        LinearSVC(dual=False).fit(X[train], y[train]),
        constrained(X[train], y[train], group[train]),
    ):
        audits = (WassersteinFairnessTest(model, solver="sort", **how) for how in CALIBRATIONS)
        figures += [model.score(X[test], y[test])]
        figures += [audit.fit(X[test], y[test], group[test]).pvalue_ for audit in audits]
    return figures


def main() -> None:
    args = _harness.arguments(__doc__, 500)
    rows = []
    for name in (name for name in FETCHERS if args.only in name):
        runs = _harness.replicate(name, partial(once, name), args.replications, args.jobs)
        for model, (accuracy, *pvalues) in zip(
            ("ordinary", "constrained"), runs.T.reshape(2, 3, -1), strict=True
        ):
            rates = [_harness.rejected(each, 0.05) for each in pvalues]
            rows.append([name, model, accuracy.mean(), *rates, np.isnan(pvalues[0]).mean()])
    _harness.print_table(["Data", "Model", "Accuracy", "Default", "Paper's", "Undefined"], rows)


if __name__ == "__main__":
    main()
