"""Ordinary ways to get a false pass: training rows, searches, new breaches and junk challengers."""

from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import (
    FairnessComparison,
    FairSearchCV,
    NoFairModelError,
    Requirement,
    WassersteinFairnessTest,
)
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._inputs._labels import read_labels
from sklearn_wfair._measure._training_rows import training_row_caveats
from sklearn_wfair.datasets import fetch_adult
from tests.common.protocol import gate_opens

MEMORISING = {
    "forest": RandomForestClassifier(40),
    "forest with leaves of three": RandomForestClassifier(40, min_samples_leaf=3),
    "boosting": HistGradientBoostingClassifier(),
}
HONEST = MEMORISING | {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "strongly regularised": make_pipeline(StandardScaler(), LogisticRegression(C=1e-4)),
    "splines": make_pipeline(SplineTransformer(), LogisticRegression(max_iter=500)),
    "full tree": DecisionTreeClassifier(),
    "tree of depth 8": DecisionTreeClassifier(max_depth=8),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
}


@cache
def adult():
    """Numbers and category codes, the label and sex."""
    bunch = fetch_adult()
    X = bunch.data.apply(lambda each: each.cat.codes if each.dtype == "category" else each)
    return X.to_numpy(float), bunch.target, bunch.sensitive_features["sex"].to_numpy()


@cache
def little_noise():
    """Here more rows help a great deal, so that an honest model can look as if it remembered."""
    return make_classification(32_000, 20, n_informative=10, random_state=0)


def on_own_rows(model, n_rows, rng):
    """Whether the verdict is "satisfied": by default, and with the check turned off."""
    X, y, sex = adult()
    rows = rng.choice(len(y), n_rows, replace=False)
    fitted = clone(model).fit(X[rows], y[rows])
    tests = (
        WassersteinFairnessTest(
            fitted, criterion="predictive_equality", tolerance=0.05, solver="sort", held_out=skips
        )
        for skips in (False, True)
    )
    return [test.fit(X[rows], y[rows], sex[rows]).result_.verdict == "satisfied" for test in tests]


def held_out_flags(model, data, n_trained, n_samples, rng):
    """Whether each of some samples of new rows is flagged, for one trained model."""
    X, y = data()[:2]
    trained, new = np.split(rng.permutation(len(y)), [n_trained])
    fitted = clone(model).fit(X[trained], y[trained])
    samples = [rng.choice(new, size, replace=False) for size in np.resize([2000, 500], n_samples)]
    return [
        bool(
            training_row_caveats(fitted, fitted, X[at], read_labels(y[at], "y"), SampleDesign(), 0)
        )
        for at in samples
    ]


class Weighted(ClassifierMixin, BaseEstimator):
    """Selects where the first column, plus ``weight`` times the second, is positive."""

    def __init__(self, weight=0.0):
        self.weight = weight

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return (X[:, 0] + self.weight * X[:, 1] > 0).astype(int)


def true_gap(weight):
    """The second column's mean is -0.25 in one group and 0.25 in the other."""
    return 2 * ndtr(0.25 * weight / np.hypot(1, weight)) - 1


def rising_search(n_rows, rng):
    """Whether the default search's model is outside the tolerance, and whether it warned."""
    group = rng.integers(2, size=n_rows)
    X = rng.normal(size=(n_rows, 2)) + np.outer(group - 0.5, [0, 0.5])
    y = (X.sum(axis=1) + rng.normal(size=n_rows) > 0).astype(int)
    grid = GridSearchCV(Weighted(), {"weight": np.linspace(0, 0.6, 10)}, cv=2)
    search = FairSearchCV(grid, criterion="demographic_parity", tolerance=0.05, n_resamples=99)
    try:
        search.fit(X, y, group)
    except NoFairModelError:
        return False, False, True
    is_outside = true_gap(search.best_params_["weight"]) > 0.05
    return is_outside, not search.results_["passed"][search.best_index_], False


def _with_group_column(n_rows, rng, effect):
    group = (rng.random(n_rows) < 0.1).astype(int)
    X = np.column_stack([rng.normal(size=(n_rows, 2)), group])
    y = (0.4 * X[:, 0] + 0.3 - effect * group + rng.normal(size=n_rows) > 0).astype(int)
    return X, y, group


def refit_search(is_sorted, effect, rng):
    """Whether a search is "satisfied" with a model that is outside the limit, and at all."""
    X, y, group = _with_group_column(10_000, rng, effect)
    grid = GridSearchCV(DecisionTreeClassifier(), {"min_samples_leaf": [50, 200, 900, 1000]})
    if is_sorted:
        order = np.argsort(group, kind="stable")
        X, y, group = X[order], y[order], group[order]
        grid = GridSearchCV(LogisticRegression(), {"fit_intercept": [True]})
    search = FairSearchCV(
        grid, requirements=Requirement.four_fifths(1), require="satisfied", n_resamples=99
    )
    try:
        search.fit(X, y, group)
    except NoFairModelError:
        return False, False
    X, _, group = _with_group_column(100_000, rng, effect)
    rates = np.bincount(group, search.predict(X)) / np.bincount(group)
    return rates.min() / rates.max() < 0.8, True


def _decisions(latent, rates, group, rng):
    own = 0.9 * latent + np.sqrt(1 - 0.9**2) * rng.normal(size=len(group))
    return (own < ndtri(rates)[group]).astype(int)


def gate_fails(before, after, reference, rng, n_rows=20_000):
    """Whether the gate fails for a challenger that moves the groups' rates like this."""
    group = rng.integers(len(before), size=n_rows)
    latent = rng.normal(size=n_rows)
    decisions = {"old": before, "new": after}
    comparison = FairnessComparison.from_predictions(
        None,
        {name: _decisions(latent, rates, group, rng) for name, rates in decisions.items()},
        sensitive_features=group,
        requirements=Requirement.four_fifths(1, reference=reference),
    )
    return not gate_opens(comparison.assert_no_regression)


def finds_alternative(n_junk, rng, n_rows=4000):
    """Whether a truly fairer challenger is found, among coin flips and noisy copies."""
    group = rng.integers(2, size=n_rows)
    latent = rng.normal(size=n_rows)
    rates = {"old": [0.5, 0.35], "good": [0.485, 0.365]}
    decisions = {name: _decisions(latent, own, group, rng) for name, own in rates.items()}
    for number in range(n_junk):
        is_random = rng.random(n_rows) < [1, 0.3][number % 2]
        decisions[number] = np.where(is_random, rng.random(n_rows) < 0.42, decisions["old"])
    comparison = FairnessComparison.from_predictions(
        (latent < ndtri(0.425)).astype(int),
        decisions,
        sensitive_features=group,
        requirements=Requirement.four_fifths(1),
        max_loss=0.05,
    )
    return "good" in comparison.alternatives
