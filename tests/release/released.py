"""The released interface and some audits, described as plain values.

``release_0_1_0.json`` holds what these functions returned under release 0.1.0.
"""

import inspect
from importlib import import_module

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import sklearn_wfair as wfair


def resolve(path):
    """The object at ``module:name.attribute``."""
    module, _, names = path.partition(":")
    found = import_module(module)
    for name in names.split("."):
        found = getattr(found, name)
    return found


def parameters(function):
    """Each parameter's name, kind and default; the default is None where there is none."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def _sample():
    # RandomState's streams are frozen across NumPy versions.
    rng = np.random.RandomState(0)
    y, group, site = rng.randint(2, size=900), rng.randint(3, size=900), rng.randint(2, size=900)
    X = rng.normal(size=(900, 3)) + np.column_stack([1.5 * y, y + 0.35 * group, 0 * y])
    return X, y, group, site


X, Y, GROUP, SITE = _sample()


def _scores(weights=(1, 1, 0), group=GROUP, **options):
    return wfair.wasserstein_fairness_test(
        Y, X @ weights, sensitive_features=group, threshold=1.4, **options
    )


def _model(model, **options):
    test = wfair.WassersteinFairnessTest(model.fit(X, Y), **options)
    return test.fit(X, Y, GROUP).result_


def _searched():
    grid = GridSearchCV(LogisticRegression(tol=1e-10), {"fit_intercept": [False, True]}, cv=3)
    test = wfair.WassersteinFairnessTest(wfair.FairSearchCV(grid, tolerance=0.2), tolerance=0.2)
    return test.fit(X, Y, GROUP).result_


AUDITS = {
    "two groups": lambda: _scores(group=GROUP > 0),
    "three groups": lambda: _scores(criterion="demographic_parity"),
    "fair": lambda: _scores((2, 0, 1), criterion="predictive_equality", solver="sort"),
    "equalized odds": lambda: _scores(criterion="equalized_odds", pos_label=0),
    "controls": lambda: _scores(control_features=SITE, criterion="statistical_parity"),
    "tolerance": lambda: _scores(tolerance=0.03, criterion="demographic_parity"),
    "satisfied": lambda: _scores((2, 0, 1), min_ratio=0.7),
    "asymptotic": lambda: _scores(calibration="asymptotic", bandwidth="paper"),
    "covariance": lambda: _scores(criterion="zero_covariance", calibration="asymptotic"),
    "covariance by default": lambda: _scores(criterion="zero_covariance"),
    "linear model": lambda: _model(LogisticRegression(tol=1e-10)),
    "tree": lambda: _model(
        DecisionTreeClassifier(max_depth=3, random_state=0),
        criterion="demographic_parity",
        cost=wfair.FeatureCost(1, scale="std", immutable=[2]),
    ),
    "search": _searched,
}
# Only the verdict is promised for these: their default calibration may gain power.
CALIBRATION_MAY_IMPROVE = {"controls", "covariance by default"}


def figures(result):
    names = ("statistic", "gap", "ratio", "pvalue", "equivalence_pvalue", "n_samples")
    return {name: getattr(result, name) for name in names} | {
        "verdict": result.verdict,
        "rates": result.by_group["rate"].tolist(),
    }
