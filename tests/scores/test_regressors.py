"""Explaining and comparing regressors."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_wfair import FairnessComparison, FairnessWarning, Requirement, explain_gap
from tests.simulation.score_repair_cases import prices

PEOPLE = prices(30_000, np.random.default_rng(0))
MEANS = Requirement("mean_score_parity", min_ratio=0.9)


@pytest.mark.parametrize("weight", [None, np.random.default_rng(1).lognormal(size=30_000)])
def test_a_linear_models_shares_are_the_oaxaca_blinder_decomposition(weight):
    X = PEOPLE.X.assign(region=pd.cut(PEOPLE.X["x1"] + PEOPLE.X["x2"], 4, labels=list("abcd")))
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression()).fit(X, PEOPLE.score)
    found = explain_gap(
        model, X, sensitive_features=PEOPLE.group, survey_weight=weight, n_pairs=2000
    )

    mass = np.ones(len(X)) if weight is None else weight
    low, high = (np.average(encoder.transform(X), 0, mass * (PEOPLE.group == g)) for g in (0, 1))
    parts = model[-1].coef_ * (high - low)
    assert found.criterion == "mean_score_parity"
    assert found.table["contribution"] == pytest.approx([*parts[4:], parts[:4].sum()], abs=1e-7)


def test_a_linear_models_errors_are_those_of_two_means():
    model = LinearRegression().fit(PEOPLE.X, PEOPLE.score)
    found = explain_gap(model, PEOPLE.X, sensitive_features=PEOPLE.group)
    expected = np.abs(model.coef_) * np.sqrt((PEOPLE.X.groupby(PEOPLE.group).sem() ** 2).sum())
    assert found.table["sampling_error"] == pytest.approx(expected.to_numpy(), rel=1e-3)


def test_any_models_contributions_add_up_to_its_gap():
    model = LogisticRegression().fit(PEOPLE.X, PEOPLE.y > 0)
    found = explain_gap(
        model, PEOPLE.X, sensitive_features=PEOPLE.group, criterion="mean_score_parity"
    )
    gap = pd.Series(model.predict_proba(PEOPLE.X)[:, 1]).groupby(PEOPLE.group).mean().diff()[1]
    assert found.table["contribution"].sum() == pytest.approx(gap)
    assert "decision" not in found.summary()


def compare(scores, **options):
    return FairnessComparison.from_predictions(
        PEOPLE.y, y_score=scores, sensitive_features=PEOPLE.group, requirements=MEANS, **options
    )


@pytest.mark.filterwarnings("ignore:Most outcomes are zero")
@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("auto", metrics.mean_absolute_error),
        ("mean_squared_error", metrics.mean_squared_error),
        ("poisson_deviance", metrics.mean_poisson_deviance),
    ],
)
def test_regressors_are_compared_by_their_loss(metric, oracle):
    other = prices(5000, np.random.default_rng(2))
    models = {
        "a": PoissonRegressor().fit(other.X, other.y),
        "b": PoissonRegressor(alpha=300).fit(other.X, other.y),
    }
    comparison = FairnessComparison.from_estimators(
        models,
        PEOPLE.X,
        PEOPLE.y,
        sensitive_features=PEOPLE.group,
        requirements=MEANS,
        metric=metric,
    )
    expected = [oracle(PEOPLE.y, model.predict(PEOPLE.X)) for model in models.values()]
    performance = comparison.performance
    assert performance["value"] == pytest.approx(expected)
    assert performance["change_low"][1] < expected[1] - expected[0] < performance["change_high"][1]
    assert not any(word in comparison.summary() for word in ("accuracy", "decision"))


def test_less_spread_does_not_rule_out_a_better_model():
    overstated = PEOPLE.score**1.6
    overstated *= PEOPLE.score.mean() / overstated.mean()
    comparison = compare({"current": overstated, "new": PEOPLE.score}, metric="poisson_deviance")
    assert comparison.alternatives == ["new"]


def test_a_higher_loss_is_worse_and_fails_the_gate():
    flat = (PEOPLE.score + 9 * PEOPLE.score.mean()) / 10
    comparison = compare(
        {"current": PEOPLE.score, "flat": flat}, metric="poisson_deviance", max_loss=1
    )
    assert comparison.alternatives == []
    with pytest.raises(AssertionError, match="shown to lose more"):
        comparison.assert_no_regression()


def test_a_price_that_is_merely_lower_is_no_alternative():
    with pytest.warns(FairnessWarning):
        comparison = FairnessComparison.from_predictions(
            PEOPLE.y,
            y_score={"current": PEOPLE.score, "half": PEOPLE.score / 2},
            sensitive_features=PEOPLE.group,
            requirements=Requirement("mean_score_parity", tolerance=5),
        )
    assert comparison.alternatives == []


def test_a_metric_for_classes_is_refused_for_amounts():
    with pytest.raises(ValueError, match="is for classifiers"):
        compare({"a": PEOPLE.score, "b": PEOPLE.score + 1}, metric="accuracy")
