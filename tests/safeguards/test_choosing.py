"""Searches and comparisons say what is true of the model that would be shipped."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import sklearn
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import (
    FairnessComparison,
    FairnessReview,
    FairnessWarning,
    FairSearchCV,
    NoFairModelError,
    Requirement,
    WassersteinFairnessTest,
    make_fairness_scorer,
)
from sklearn_wfair.report import render_html
from tests.samples import caveats_ignored
from tests.simulation import safeguard_cases as cases
from tests.simulation.replication import generator, replicate

RNG = np.random.default_rng(0)
N = 6000
GROUP = RNG.integers(2, size=N)
X = RNG.normal(size=(N, 2)) + np.outer(GROUP - 0.5, [0, 0.5])
Y = (X.sum(axis=1) + RNG.normal(size=N) > 0).astype(int)
MODEL = LogisticRegression().fit(X[:1000], Y[:1000])
FOUR_FIFTHS = Requirement.four_fifths(1)


def words(report):
    return " ".join(report.summary().split())


def weighted_search(weights, **options):
    grid = GridSearchCV(cases.Weighted(), {"weight": weights}, cv=2)
    return FairSearchCV(grid, criterion="demographic_parity", n_resamples=99, **options)


def test_the_default_search_stays_within_the_tolerance():
    outside = replicate("rising", partial(cases.rising_search, 5000), 40)[:, 0].sum()
    assert outside <= binom.ppf(0.999, 40, 0.05)


def test_the_default_search_falls_back_with_a_warning_and_then_fails():
    search = weighted_search([0, 0.1, 1], tolerance=0.05)
    with pytest.warns(FairnessWarning, match="not shown to pass"):
        search.fit(X[:600], Y[:600], GROUP[:600])
    results = search.results_
    assert not results["passed"].any()
    assert results["gap"][search.best_index_] == results["gap"].min() < 0.05
    assert "No candidate is shown to pass" in words(search)
    with pytest.raises(NoFairModelError):
        weighted_search([0.6, 1], tolerance=0.05).fit(X, Y, GROUP)


def test_a_requirement_without_a_limit_does_not_keep_others_from_passing():
    requirements = [FOUR_FIFTHS, Requirement("accuracy_parity")]
    grid = GridSearchCV(cases.Weighted(), {"weight": [0, 2]}, cv=2)
    search = FairSearchCV(grid, requirements=requirements).fit(X, Y, GROUP)
    assert search.results_["passed"].tolist() == [True, False]


class LearnsTheGroupFromAllRows(cases.Weighted):
    def fit(self, X, y):
        self.n_rows_ = len(y)
        return super().fit(X, y)

    def predict(self, X):
        return super().predict(X) if self.n_rows_ == N else (X[:, 0] > 0).astype(int)


def test_a_refit_that_differs_from_its_folds_is_passed_over():
    grid = GridSearchCV(LearnsTheGroupFromAllRows(), {"weight": [3, 0]}, cv=2)
    search = FairSearchCV(grid, requirements=FOUR_FIFTHS, require="satisfied").fit(X, Y, GROUP)
    assert search.best_params_ == {"weight": 0}
    assert search.results_["refit_differs"].tolist() == [True, False]
    assert search.results_["verdict"].tolist() == ["inconclusive", "satisfied"]
    assert "less fair once refitted" in words(search)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_real_refits(is_sorted):
    assert not replicate("refit", partial(cases.refit_search, is_sorted, 3), 3)[:, 0].any()


@pytest.mark.parametrize("cutoff", [{"threshold": 0.85}, {"selection_rate": 0.2}])
def test_the_search_scores_tests_and_predicts_at_a_cutoff(cutoff):
    folds = KFold(3)
    grid = GridSearchCV(LogisticRegression(), {}, cv=folds)
    search = FairSearchCV(grid, criterion="demographic_parity", min_ratio=0.3, **cutoff)
    search.fit(X, Y, GROUP)

    def decide(train, test):
        score = LogisticRegression().fit(X[train], Y[train]).predict_proba(X)[:, 1]
        return score[test] > cutoff.get(
            "threshold", np.quantile(score[train], 0.8, method="midpoint")
        )

    selected = np.concatenate([decide(*split) for split in folds.split(X)])
    assert search.best_score_ == pytest.approx(np.mean(selected == Y))
    rates = np.bincount(GROUP, selected) / np.bincount(GROUP)
    assert search.results_["ratio"][0] == pytest.approx(rates.min() / rates.max())
    np.testing.assert_array_equal(search.predict(X), decide(slice(None), slice(None)))
    assert f"Out of fold, {selected.mean():.1%} got it" in words(search)


@pytest.mark.parametrize("scoring", ["accuracy", "recall"])
def test_the_scorer_takes_a_cutoff(scoring):
    selected = MODEL.predict_proba(X)[:, 1] > 0.85
    scorer = make_fairness_scorer(mode="penalty", penalty=0, scoring=scoring, threshold=0.85)
    expected = np.mean(selected == Y) if scoring == "accuracy" else selected[Y == 1].mean()
    assert scorer(MODEL, X, Y, sensitive_features=GROUP) == pytest.approx(expected)


@pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="It scores without weights.")
@pytest.mark.parametrize("scoring", [None, "f1", make_scorer(lambda y, guess: np.mean(y == guess))])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sample_weight_gives_the_scores_of_a_grid_search(scoring):
    weight = np.where(Y, 5.0, 1.0)
    grid = GridSearchCV(
        DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}, scoring=scoring
    )
    search = FairSearchCV(grid, min_ratio=0.1).fit(X, Y, GROUP, sample_weight=weight)
    expected = grid.fit(X, Y, sample_weight=weight).cv_results_["mean_test_score"]
    assert search.results_["score"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_missing_score_is_explained():
    y = np.where(np.arange(N) < N // 3, 0, Y)
    grid = GridSearchCV(LogisticRegression(), {}, cv=KFold(3), scoring="roc_auc")
    with pytest.raises(ValueError, match=r"fold\(s\) 1 hold one class"):
        FairSearchCV(grid).fit(X, y, GROUP)


@pytest.mark.parametrize(
    "mitigator",
    [
        ThresholdOptimizer(estimator=LogisticRegression(), predict_method="predict_proba"),
        ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=5),
    ],
    ids=["thresholds", "reduction"],
)
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_mitigators_can_be_scored_and_searched(mitigator):
    grid = GridSearchCV(mitigator, {}, cv=2, scoring="balanced_accuracy")
    search = FairSearchCV(grid, requirements=FOUR_FIFTHS).fit(X, Y, GROUP)
    assert search.best_score_ > 0.7
    for scoring in ("accuracy", "f1"):
        scorer = make_fairness_scorer(mode="filter", requirements=FOUR_FIFTHS, scoring=scoring)
        assert scorer(search.best_estimator_, X, Y, sensitive_features=GROUP) > 0.7


def test_the_scorer_leaves_X_alone():
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(X + 3, Y)
    rows = X + 3
    scorer = make_fairness_scorer(mode="penalty", scoring="f1")
    assert len({scorer(model, rows, Y, sensitive_features=GROUP) for _ in range(2)}) == 1
    np.testing.assert_array_equal(rows, X + 3)


def test_searches_in_threads_leave_the_warning_filters_alone():
    search = partial(weighted_search, [0])
    search().fit(X, Y, GROUP)
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: search().fit(X, Y, GROUP), range(8)))
    assert [each for each in warnings.filters if each[0] == "ignore" and each not in before] == []


def test_the_scorer_takes_the_options_of_a_final_test():
    rows = np.column_stack([X, GROUP])
    test = WassersteinFairnessTest(
        LogisticRegression(), criterion="demographic_parity", sensitive_columns=2
    )
    model = make_pipeline(StandardScaler(), test).fit(rows, Y)
    rates = np.bincount(GROUP, model.predict(rows)) / np.bincount(GROUP)
    assert make_fairness_scorer(mode="gap")(model, rows, Y) == pytest.approx(-np.ptp(rates))


def test_a_new_breach_is_a_regression_though_the_widest_gap_shrinks():
    group = RNG.integers(3, size=30_000)
    draw = RNG.random(30_000)
    rates = {"old": np.array([0.5, 0.48, 0.3]), "new": np.array([0.5, 0.34, 0.325])}
    decisions = {name: draw < own[group] for name, own in rates.items()}
    with caveats_ignored():
        comparison = FairnessComparison.from_predictions(
            decisions["new"] ^ (RNG.random(30_000) < 0.2),
            decisions,
            sensitive_features=group,
            requirements=Requirement.four_fifths(True, reference=0),
        )
    assert comparison.table["change"][0] > 0
    assert comparison.alternatives == []
    found = comparison.regressions
    assert (found["group"].tolist(), found["other_group"].tolist()) == ([1], [0])
    assert [*found["before"], *found["after"]] == pytest.approx([0.96, 0.68], abs=0.04)
    with pytest.raises(AssertionError, match=r"1 against 0: ratio 0\.9"):
        comparison.assert_no_regression()


def test_a_narrower_gap_the_other_way_fails_the_gate_only_if_it_breaks_the_limit():
    on_the_limit = partial(cases.gate_fails, [0.5, 0.3], [0.36, 0.45], None, n_rows=3000)
    assert replicate("reversed", on_the_limit, 100).sum() <= binom.ppf(0.999, 100, 0.05)
    assert cases.gate_fails([0.5, 0.25], [0.3, 0.5], None, np.random.default_rng(0))


def test_a_challenger_that_is_no_worse_rarely_fails_the_gate():
    rates = [0.5, 0.38, 0.3]
    once = partial(cases.gate_fails, rates, rates, 0, n_rows=3000)
    assert replicate("no worse", once, 200).sum() <= binom.ppf(0.999, 200, 0.05)


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_max_loss_fails_a_coin_flip():
    decisions = {"model": MODEL.predict(X), "coin": RNG.integers(2, size=N)}
    compare = partial(
        FairnessComparison.from_predictions,
        Y,
        decisions,
        sensitive_features=GROUP,
        requirements=FOUR_FIFTHS,
    )
    compare().assert_no_regression()
    with pytest.raises(AssertionError, match="coin is shown to lose more"):
        compare(max_loss=0.01).assert_no_regression()


def test_junk_costs_little_power():
    alone, among = (
        replicate("junk", partial(cases.finds_alternative, n_junk), 40).sum() for n_junk in (0, 20)
    )
    assert alone >= 15
    assert alone - among <= binom.ppf(0.999, 40, 0.1)


def test_one_that_passes_only_alone_is_named():
    old = MODEL.predict(X)
    # Nine wrong decisions are made right, and each narrows the gap.
    good = old.copy()
    for group, decision, count in ((0, 0, 5), (1, 1, 4)):
        good[np.flatnonzero((group == GROUP) & (old == decision) & (old != Y))[:count]] = (
            1 - decision
        )
    rng = generator("rivals")
    rivals = {at: np.where(rng.random(N) < 0.002, 1 - old, old) for at in range(20)}
    compare = partial(
        FairnessComparison.from_predictions,
        Y,
        sensitive_features=GROUP,
        requirements=FOUR_FIFTHS,
        max_loss=0.01,
    )
    assert compare({"old": old, "good": good}).alternatives == ["good"]
    with caveats_ignored():
        crowded = compare({"old": old, **rivals, "good": good})
    assert crowded.alternatives == []
    assert "allowing for the number of challengers: good" in words(crowded)


def test_several_reports_make_one_page():
    shared = {"sensitive_features": GROUP, "requirements": FOUR_FIFTHS}
    review = FairnessReview.from_estimator(MODEL, X, Y, explain=False, **shared)
    models = {"old": MODEL, "new": cases.Weighted().fit(X, Y)}
    comparison = FairnessComparison.from_estimators(models, X, Y, **shared)
    page = render_html([review, comparison.to_dict()])
    assert page.count("<html") == 1
    assert page.count("Comparison of models") >= 2
    assert "LogisticRegression()" in page
