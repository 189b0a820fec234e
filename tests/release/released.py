"""The released interface and some audits, described as plain values.

``release_0_1_0.json`` holds what these functions returned under the first release, and the files
named ``*_0dacf85.json`` and ``*_f6b050b.json`` what they returned at those commits.
``stored_latest.json`` holds the ``STORED`` objects in the formats that are written today.
"""

import inspect
import re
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


def _review():
    people = {"group": GROUP, "site": SITE, "x": X[:, 2]}
    requirements = [
        wfair.Requirement.four_fifths(1),
        wfair.Requirement("equal_opportunity", tolerance=0.05, by="group"),
    ]
    model = LogisticRegression(tol=1e-10).fit(X, Y)
    return wfair.FairnessReview.from_estimator(
        model, X, Y, sensitive_features=people, requirements=requirements
    )


def _repair():
    model = LogisticRegression(tol=1e-10).fit(X, Y)
    parity = wfair.Requirement("demographic_parity", tolerance=0.15)
    return wfair.FairThresholdClassifier(model, parity, use_groups=True).fit(X, Y, GROUP)


# What came with commit 0dacf85.
LATER_AUDITS = {
    "precision": lambda: _scores(criterion="predictive_parity"),
    "accuracy": lambda: _scores(criterion="accuracy_parity", tolerance=0.2),
    "counts": lambda: _scores(counts=1 + SITE, min_ratio=0.9),
    "strata": lambda: _scores(control_features=SITE, criterion="demographic_parity"),
    "studentized": lambda: _scores(criterion="zero_covariance"),
    "review": lambda: _review().results[3],
}
FITTED = {
    "review": _review,
    "repair": _repair,
    "test": lambda: wfair.WassersteinFairnessTest(LogisticRegression()).fit(X, Y, GROUP),
    "result": lambda: _scores(),
    "search": lambda: wfair.FairSearchCV(
        GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2), tolerance=0.2
    ).fit(X, Y, GROUP),
    "subgroups": lambda: wfair.find_subgroups(None, X[:, 1] > 1, features={"group": GROUP}),
    "explanation": lambda: wfair.explain_gap(
        LogisticRegression().fit(X, Y), X, sensitive_features=GROUP, n_pairs=100
    ),
}


def _comparison():
    decisions = {"old": X[:, 0] + X[:, 1] > 1.4, "new": X[:, 0] > 0.7}
    parity = wfair.Requirement("demographic_parity", tolerance=0.1)
    return wfair.FairnessComparison.from_predictions(
        Y == 1, decisions, sensitive_features=GROUP, requirements=parity
    )


def _monitor():
    monitor = wfair.FairnessMonitor(wfair.Requirement("demographic_parity", tolerance=0.05))
    period = np.arange(len(Y)) // 300
    return monitor.update(Y, (X[:, 1] > 0.8).astype(int), sensitive_features=GROUP, period=period)


# One object of each stored format.
STORED = {name: make for name, make in FITTED.items() if name != "test"} | {
    "comparison": _comparison,
    "monitor": _monitor,
    "projection": lambda: FITTED["test"]().project(X),
}


def attributes(fitted):
    """Its public attributes, with the columns of those that are tables."""
    names = [name for name in [*vars(fitted), "by_group"] if name[0] != "_"]
    values = {name: getattr(fitted, name) for name in names if hasattr(fitted, name)}
    if hasattr(fitted, "pairwise"):
        values["pairwise"] = fitted.pairwise()
    return {
        name: sorted(map(str, value)) if isinstance(value, dict) else []
        for name, value in values.items()
    }


def page_contents(page):
    """The figures in a page's tables, and its number of plots."""
    cells = " ".join(re.findall(r"<td[^>]*>(.*?)</td>", page, re.S))
    return {
        "figures": sorted(set(re.findall(r"\d[\d,]*(?:\.\d+)?", cells))),
        "n_tables": page.count("<table"),
        "n_plots": page.count("<figure"),
    }
