"""Classifiers with several classes, a precomputed kernel, no score, or groups in predict."""

import numpy as np
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient, GridSearch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_wfair import (
    FairSearchCV,
    WassersteinFairnessTest,
    make_fairness_scorer,
    wasserstein_fairness_test,
)
from tests.samples import proxy_data

X, Y, GROUP = proxy_data(600)
GRADE = np.array(["low", "mid", "high"])[np.digitize(X[:, 1] + X[:, 2], [1, 3])]
PARITY = {"criterion": "demographic_parity"}


@pytest.mark.filterwarnings(
    "ignore:::fairlearn", "ignore::FutureWarning", "ignore::DeprecationWarning"
)
@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (GridSearch(LogisticRegression(), DemographicParity(), grid_size=3), {}),
        (
            ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=3),
            {"random_state": 0},
        ),
        (
            ThresholdOptimizer(estimator=LogisticRegression(), predict_method="predict_proba"),
            {"sensitive_features": GROUP, "random_state": 0},
        ),
    ],
    ids=["GridSearch", "ExponentiatedGradient", "ThresholdOptimizer"],
)
def test_fairlearns_models_are_audited_by_their_decisions(model, arguments):
    fitted = clone(model)
    fitted.fit(X, Y, sensitive_features=GROUP)
    test = WassersteinFairnessTest(fitted, **PARITY).fit(X, Y, GROUP)
    assert test.estimator_ is fitted
    expected = np.bincount(GROUP, fitted.predict(X, **arguments))
    assert test.result_.by_group["n_selected"].tolist() == expected.tolist()
    assert "no score or decision boundary" in test.result_.notes[0]
    assert make_fairness_scorer(**PARITY)(fitted, X, Y, sensitive_features=GROUP) == test.pvalue_
    assert WassersteinFairnessTest(model, **PARITY).fit(X, Y, GROUP).result_.n_samples == 180


def test_a_precomputed_kernel_gives_what_the_same_kernel_does():
    kernel, models = X @ X.T, (SVC(kernel="precomputed"), SVC(kernel="linear"))
    first, second = (
        WassersteinFairnessTest(model, cost="score").fit(data, Y, GROUP)
        for model, data in zip(models, (kernel, X), strict=True)
    )
    assert first.statistic_ == pytest.approx(second.statistic_, rel=1e-3)
    np.testing.assert_array_equal(first.predict(kernel), second.predict(X))
    first, second = (
        FairSearchCV(GridSearchCV(model, {}, cv=2), tolerance=0.9).fit(data, Y, GROUP).results_
        for model, data in zip(models, (kernel, X), strict=True)
    )
    assert [*first["gap"], *first["score"]] == pytest.approx([*second["gap"], *second["score"]])


@pytest.mark.parametrize("criterion", ["equalized_odds", "predictive_parity"])
def test_one_class_against_the_rest(criterion):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:, :2], GRADE)
    test = WassersteinFairnessTest(model, criterion=criterion, pos_label="mid")
    scores = model.decision_function(X[:, :2])
    margin = scores[:, 2] - scores[:, :2].max(axis=1)
    rows = {"sensitive_features": GROUP, "criterion": criterion}
    expected = wasserstein_fairness_test(GRADE == "mid", margin, threshold=0, **rows)
    result = test.fit(X[:, :2], GRADE, GROUP).result_
    assert (result.statistic, result.pvalue) == pytest.approx((expected.statistic, expected.pvalue))
    decisions = wasserstein_fairness_test(
        GRADE, y_pred=model.predict(X[:, :2]), pos_label="mid", **rows
    )
    assert decisions.by_group["rate"] == pytest.approx(expected.by_group["rate"])
    with pytest.raises(ValueError, match="Pass pos_label"):
        test.set_params(pos_label=None).fit(X[:, :2], GRADE, GROUP)


def test_a_multiclass_model_moves_in_feature_space_and_can_be_searched():
    test = WassersteinFairnessTest(LogisticRegression(), pos_label="high", cost="l2", **PARITY)
    moves = test.fit(X[:200], GRADE[:200], GROUP[:200]).project(X[:200])
    before, after = test.predict(X[moves.indices]), test.predict(moves.points)
    assert len(before) > 0
    assert ((before == "high") != (after == "high")).all()
    search = FairSearchCV(
        GridSearchCV(LogisticRegression(), {}, cv=2), pos_label="high", tolerance=0.9
    )
    assert search.fit(X, GRADE, GROUP).results_["passed"].all()
    scorer = make_fairness_scorer(mode="filter", pos_label="high", tolerance=0.9)
    assert scorer(search, X, GRADE, sensitive_features=GROUP) == search.score(X, GRADE)
