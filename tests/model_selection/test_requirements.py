"""Requirements in the scorer and the search, and the correction for many candidates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import Pipeline

from sklearn_wfair import (
    FairnessReview,
    FairSearchCV,
    NoFairModelError,
    Requirement,
    make_fairness_scorer,
    wasserstein_fairness_test,
)
from sklearn_wfair.model_selection._selection_bias import correct_for_candidates
from tests.samples import assert_level_holds, caveats_ignored
from tests.simulation import selection_cases
from tests.simulation.replication import replicate

rng = np.random.default_rng(0)
GROUPS = pd.DataFrame({"sex": rng.choice(["F", "M"], 1500), "site": rng.choice(list("abc"), 1500)})
X = rng.normal(size=(1500, 2)) + np.outer(GROUPS["sex"] == "M", [0.6, 0])
Y = (X.sum(axis=1) + rng.normal(size=1500) > 0).astype(int)
MODEL = LogisticRegression().fit(X, Y)
REQUIREMENTS = [
    Requirement("demographic_parity", tolerance=0.02),
    Requirement.four_fifths(0, by="sex", reference="F"),
]


class Column(ClassifierMixin, BaseEstimator):
    """Its decisions are one column of X."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return X[:, self.column].astype(int)


def search_columns(selected, groups, **options):
    folds = KFold(2, shuffle=True, random_state=0)
    grid = GridSearchCV(Column(), {"column": range(selected.shape[1])}, cv=folds)
    search = FairSearchCV(grid, n_resamples=99, **options)
    return search.fit(selected, selected[:, 0].astype(int), groups)


def at_rates(*rates, size=2000):
    """Decisions with exactly these rates in consecutive groups."""
    return np.concatenate([np.arange(size) * 7 % size < round(rate * size) for rate in rates])


def test_every_mode_agrees_with_the_review():
    options = {"requirements": REQUIREMENTS, "n_resamples": 999}
    table = FairnessReview.from_estimator(
        MODEL, X, Y, sensitive_features=GROUPS, explain=False, **options
    ).table
    pvalue = table["pvalue"].min()
    assert pvalue < 0.05
    expected = {
        "pvalue": pvalue,
        "gap": -table["gap"].max(),
        "ratio": table["ratio"].min(),
        "filter": -1e6,
        "penalty": MODEL.score(X, Y) - 0.05 * np.log10(0.05 / pvalue),
    }
    for mode, value in expected.items():
        scorer = pickle.loads(pickle.dumps(make_fairness_scorer(mode=mode, **options)))
        assert scorer(MODEL, X, Y, sensitive_features=GROUPS) == pytest.approx(value), mode


def test_a_reference_and_a_side_as_options():
    def gap(side):
        scorer = make_fairness_scorer(
            mode="gap", criterion="demographic_parity", reference="F", side=side
        )
        return -scorer(MODEL, X, Y, sensitive_features=GROUPS["sex"])

    rates = pd.Series(MODEL.predict(X)).groupby(GROUPS["sex"]).mean()
    assert (gap("below"), gap("above")) == pytest.approx((0, rates["M"] - rates["F"]))
    with pytest.raises(ValueError, match="not both"):
        make_fairness_scorer(requirements=REQUIREMENTS, tolerance=0.1)


def test_cross_validate_needs_no_glue():
    scoring = {"gap": make_fairness_scorer(mode="gap", requirements=REQUIREMENTS, n_resamples=99)}
    train, test = np.arange(700), np.arange(700, 1500)
    with config_context(enable_metadata_routing=True):
        run = cross_validate(
            MODEL, X, Y, cv=[(train, test)], scoring=scoring, params={"sensitive_features": GROUPS}
        )
    model = LogisticRegression().fit(X[train], Y[train])
    expected = scoring["gap"](model, X[test], Y[test], sensitive_features=GROUPS.iloc[test])
    assert run["test_gap"] == pytest.approx([expected])


def test_the_scorer_takes_a_regressor_with_a_criterion_on_scores():
    price = 100 + 10 * X[:, 0] + X[:, 1]
    model = LinearRegression().fit(X[:, :1], price)
    means = pd.Series(model.predict(X[:, :1])).groupby(GROUPS["sex"]).mean()

    def score(mode, model):
        requirement = Requirement("mean_score_parity", tolerance=5, by="sex")
        scorer = make_fairness_scorer(mode=mode, requirements=requirement)
        return scorer(model, X[:, :1], price, sensitive_features=GROUPS)

    assert score("gap", model) == pytest.approx(means["F"] - means["M"])
    assert score("filter", model) == pytest.approx(model.score(X[:, :1], price))
    assert score("gap", DummyRegressor().fit(X, price)) == -1e6
    with pytest.raises(ValueError, match="is a regressor"):
        make_fairness_scorer()(model, X[:, :1], price, sensitive_features=GROUPS)


@pytest.mark.parametrize("criterion", ["score_parity", "auc_parity"])
def test_the_search_pools_the_folds_scores(criterion):
    grid = GridSearchCV(Pipeline([("m", MODEL)]), {"m": [DummyClassifier(), MODEL]}, cv=2)
    options = {"criterion": criterion, "tolerance": 0.3, "n_resamples": 199}
    search = FairSearchCV(grid, **options).fit(X, Y, GROUPS["sex"])
    scores = cross_val_predict(MODEL, X, Y, cv=2, method="predict_proba")[:, 1]
    direct = wasserstein_fairness_test(Y, scores, sensitive_features=GROUPS["sex"], **options)
    assert search.results_["gap"][1] == pytest.approx(direct.gap)
    assert search.results_["constant"].tolist() == [True, False]
    assert search.results_["passed"].tolist() == [False, True]
    assert direct.verdict in search.summary()


@pytest.mark.parametrize("correlation", [0.0, 0.8, 1.0])
def test_the_correction_is_the_chance_of_the_best_of_correlated_deviates(correlation):
    # Columns whose products are exactly this correlation matrix.
    errors = np.vstack([np.full(20, np.sqrt(correlation)), np.sqrt(1 - correlation) * np.eye(20)])
    pvalues = np.append(0.005, np.full(19, 0.5))
    shared = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000) * np.sqrt(correlation)
    alone = stats.norm.cdf((stats.norm.isf(0.005) - shared) / np.sqrt(1 - correlation + 1e-12))
    corrected = correct_for_candidates(pvalues, list(errors.T), seed=0)
    assert corrected[0] == pytest.approx(1 - np.mean(alone**20), rel=0.15)


def test_a_lucky_candidate_is_not_satisfied_but_copies_and_hopeless_ones_cost_nothing():
    group = np.repeat([0, 1], 2000)
    lucky = at_rates(0.5, 0.43)
    options = {"requirements": selection_cases.REQUIREMENT, "require": "satisfied"}
    alone = search_columns(lucky[:, None], group, **options).results_
    assert 0.02 < alone["equivalence_pvalue"][0] < 0.05
    harmless = np.column_stack([lucky, lucky, lucky, at_rates(0.7, 0.3)])
    with_harmless = search_columns(harmless, group, **options).results_
    assert with_harmless["equivalence_pvalue"][0] == pytest.approx(
        alone["equivalence_pvalue"][0], abs=0.003
    )

    shuffle = np.random.default_rng(0).permuted
    rivals = [shuffle(at_rates(0.5, 0.395).reshape(2, -1), axis=1).ravel() for _ in range(4)]
    selected = np.column_stack([lucky, *rivals])
    with pytest.raises(NoFairModelError, match="corrected for their number"):
        search_columns(selected, group, **options)
    screened = search_columns(selected, group, **options | {"require": "not_rejected"})
    assert "satisfied" not in [*screened.results_["verdict"], *screened.tests_["verdict"]]


@pytest.mark.simulation
def test_candidates_that_all_just_break_the_requirement_are_rarely_satisfied():
    found = replicate(
        "test candidates",
        lambda rng: selection_cases.satisfied([0.1] * 8, 0.8, 2000, 1, rng)[0],
        60,
    )
    assert_level_holds(found, 0.05)


def mixed_search():
    groups = {"sex": np.repeat(list("FFMM"), 20_000), "age": np.repeat(list("yoyo"), 20_000)}
    selected = at_rates(0.9, 0.754, 0.88, 0.734, size=20_000)[:, None]
    requirements = [
        Requirement("demographic_parity", tolerance=0.1, by="sex"),
        Requirement.four_fifths(1, by="age"),
    ]
    return search_columns(selected, groups, requirements=requirements)


def test_a_gap_stands_beside_its_own_tolerance():
    search = mixed_search()
    row = {name: column[0] for name, column in search.results_.items()}
    assert row["verdict"] == "satisfied"
    assert (row["gap"], row["tolerance"]) == pytest.approx((0.02, 0.1))
    assert (row["ratio"], row["min_ratio"]) == pytest.approx((0.744 / 0.89, 0.8))
    assert search.tests_["gap"] == pytest.approx([0.02, 0.146])


def test_the_search_says_which_groupings_it_tests():
    grid = GridSearchCV(MODEL, {}, cv=2)
    with caveats_ignored():
        together = FairSearchCV(grid, tolerance=0.5, n_resamples=99).fit(X, Y, GROUPS)
        apart = FairSearchCV(grid, requirements=Requirement("equal_opportunity", tolerance=0.5))
        apart.fit(X, Y, GROUPS)
    assert "tested by the intersections of sex and site." in together.notes_[0]
    assert "tested by sex alone; by site alone." in apart.notes_[0]
    assert apart.tests_["grouping"].tolist() == ["sex", "site"]


def test_rows_without_labels_are_still_tested():
    y = np.where(MODEL.predict(X) | (np.arange(1500) % 3 == 0), Y, np.nan)
    selected = MODEL.predict(X)[:, None]
    grid = GridSearchCV(Column(), {}, cv=2)
    options = {"criterion": "demographic_parity", "tolerance": 0.5, "nan_policy": "omit"}
    with caveats_ignored():
        search = FairSearchCV(grid, **options).fit(selected, y, GROUPS["sex"])
    rates = pd.Series(selected[:, 0]).groupby(GROUPS["sex"]).mean()
    assert search.results_["gap"] == pytest.approx([rates["M"] - rates["F"]])
