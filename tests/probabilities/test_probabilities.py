"""Groups that are known only as probabilities."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

import sklearn_wfair as wfair
from sklearn_wfair import FairnessReview, FairnessWarning, GroupProbabilities, Requirement
from sklearn_wfair.report import render_html, render_text
from tests.samples import assert_level_holds, caveats_ignored
from tests.simulation import peers, proxy_cases
from tests.simulation.replication import replicate

RNG = np.random.default_rng(0)
N = 6000
NAMES = ["asian", "black", "white"]
FRAME = pd.DataFrame(RNG.dirichlet([0.2, 0.3, 0.8], N), columns=NAMES)
P = FRAME.to_numpy()
RACE = (RNG.random((N, 1)) > P.cumsum(axis=1)).sum(axis=1)
SEX = RNG.choice(["f", "m"], N)
Y = (RNG.random(N) < np.array([0.6, 0.4, 0.6])[RACE]).astype(int)
APPROVED = (RNG.random(N) < np.array([0.6, 0.37, 0.6])[RACE]).astype(int)
X = np.column_stack([APPROVED + RNG.normal(size=N), RNG.normal(size=N)])


def audit(groups=FRAME, y_pred=APPROVED, y=Y, **options):
    groups = groups if isinstance(groups, dict | GroupProbabilities) else GroupProbabilities(groups)
    options = {"criterion": "demographic_parity"} | options
    return wfair.wasserstein_fairness_test(y, y_pred=y_pred, sensitive_features=groups, **options)


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_both_estimates_equal_statsmodels(design):
    weight = np.linspace(1, 3, N) if design == "weights" else np.ones(N)
    clusters = np.arange(N) // 3 if design == "clusters" else np.arange(N)
    table = audit(survey_weight=weight, clusters=clusters).by_group
    fit = sm.WLS(APPROVED, P, weight).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    assert table["rate"] == pytest.approx(fit.params)
    assert np.column_stack([table["ci_low"], table["ci_high"]]) == pytest.approx(
        fit.conf_int(), abs=0.002
    )
    for group in range(3):
        fit = sm.WLS(APPROVED, np.ones(N), weight * P[:, group])
        fit = fit.fit(cov_type="cluster", cov_kwds={"groups": clusters})
        assert table["weighted_rate"][group] == pytest.approx(fit.params[0])
        limits = table["weighted_ci_low"][group], table["weighted_ci_high"][group]
        assert limits == pytest.approx(tuple(fit.conf_int()[0]), abs=0.002)


@given(
    st.integers(0, 10_000), st.sampled_from(["demographic_parity", "equalized_odds", "sufficiency"])
)
def test_certain_groups_give_the_ordinary_rates(seed, criterion):
    rows = np.random.default_rng(seed).choice(N, 300)
    data = {"y": Y[rows], "y_pred": APPROVED[rows], "criterion": criterion}
    table = audit(np.eye(3)[RACE[rows]], **data).by_group
    plain = audit({"race": RACE[rows]}, **data, n_resamples=99, solver="sort").by_group
    assert table["rate"] == pytest.approx(plain["rate"])
    assert table["weighted_rate"] == pytest.approx(plain["rate"])
    assert table["n"].tolist() == plain["n"].tolist()


def test_a_verdict_needs_both_estimates():
    table = audit().by_group
    by_regression, by_weighting = np.ptp(table["rate"]), np.ptp(table["weighted_rate"])
    assert by_weighting + 0.1 < by_regression == pytest.approx(0.23, abs=0.04)
    assert audit(tolerance=0.03).verdict == "violated"
    assert audit(tolerance=0.35).verdict == "inconclusive"  # No known row checks the assumptions.
    between = audit(tolerance=0.15)
    assert between.verdict == "inconclusive"
    assert "opposite sides of the limit" in words(between.summary())
    assert np.isnan(between.statistic)


def test_true_positive_rates_allow_for_unequal_base_rates():
    design = proxy_cases.BOUNDARIES["Equal opportunity, strong"]
    sample = replace(design, n_people=10**9).draw(np.random.default_rng(0))
    assert peers.run_without_repair(sample, RNG).by_group["rate"] == pytest.approx(
        design.rates, abs=0.001
    )


def test_the_output_of_other_tools_is_taken_as_they_write_it():
    expected = audit().by_group["rate"]
    for table in (
        pl.from_pandas(FRAME),
        FRAME.astype("Float64"),
        FRAME.to_dict("list"),
        FRAME.astype("float32"),
    ):
        assert audit(GroupProbabilities(table)).by_group["rate"] == pytest.approx(expected)
    assert audit(FRAME.round(2)).by_group["rate"] == pytest.approx(expected, abs=0.003)
    assert audit(FRAME[NAMES[::-1]]).by_group["rate"] == pytest.approx(expected[::-1])
    assert audit(FRAME.assign(other=0.0)).by_group["rate"] == pytest.approx(expected)


@pytest.mark.parametrize("no_match", [np.nan, 0.0])
def test_rows_with_no_match_follow_nan_policy(no_match):
    frame = FRAME.copy()
    frame.iloc[:100] = no_match
    with pytest.raises(ValueError, match=r"'race' has 100 row.*no match"):
        audit(frame)
    result = audit(frame, nan_policy="omit")
    assert result.n_omitted == 100
    assert result.by_group["rate"] == pytest.approx(
        audit(FRAME[100:], APPROVED[100:], Y[100:]).by_group["rate"]
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (100 * FRAME, "percentages"),
        (FRAME - [0.1, 0, -0.1], "negative values in 'asian'"),
        (FRAME.assign(zip=np.arange(N)), "above 1 in 'zip'.*identifiers"),
        (FRAME.assign(surname="x"), "'surname'.*identifier"),
        (FRAME[["black", "white"]], "must add up to 1"),
        (FRAME[["black"]], "p and 1 - p"),
        ([0.2, 0.3, 0.5] + 0.002 * (FRAME - 1 / 3), "barely vary"),
        ((0.9 * FRAME).assign(other=0.1), "cannot separate"),
    ],
)
def test_bad_input_is_named(table, cause):
    with pytest.raises(ValueError, match=cause):
        audit(table)


def test_a_misordered_index_is_refused():
    with pytest.raises(ValueError, match="different order"):
        audit(FRAME[::-1], pd.Series(APPROVED))


def test_a_rate_outside_the_unit_interval_is_flagged_and_not_cut():
    with pytest.warns(FairnessWarning, match="outside 0 to 1 for .*'white'"):
        assert audit(y_pred=(P[:, 2] > 0.5).astype(int)).by_group["rate"][2] > 1


@pytest.mark.parametrize(
    "table", [FRAME, FRAME.round(2), FRAME.assign(sex=SEX), P, {"race": FRAME}]
)
def test_a_plain_table_of_probabilities_points_here(table):
    rule = Requirement.four_fifths(1)
    with pytest.raises(ValueError, match="GroupProbabilities"):
        FairnessReview.from_predictions(None, APPROVED, sensitive_features=table, requirements=rule)
    with pytest.raises(ValueError, match="GroupProbabilities"):
        wfair.wasserstein_fairness_test(Y, y_pred=APPROVED, sensitive_features=table)


def mixed_review():
    requirements = [
        Requirement.four_fifths(1, reference={"race": "white"}),
        Requirement("demographic_parity", tolerance=0.05, by=("sex", "race")),
    ]
    people = {"sex": SEX, "race": GroupProbabilities(FRAME)}
    return FairnessReview.from_predictions(
        Y, APPROVED, sensitive_features=people, requirements=requirements
    )


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_a_review_beside_an_ordinary_attribute():
    review = mixed_review()
    assert review.table["grouping"].tolist() == ["sex", "race", "sex / race"]
    assert set(review.hiring_table["grouping"]) == {"sex"}
    groups = pd.DataFrame(review.groups).query("test == 2")
    women = (
        np.linalg.lstsq(P, APPROVED * (SEX == "f"))[0] / np.linalg.lstsq(P, 1.0 * (SEX == "f"))[0]
    )
    assert groups["group"].tolist()[:3] == [("f", name) for name in NAMES]
    assert groups["rate"].tolist()[:3] == pytest.approx(women)
    for text in (words(review.summary()), words(review.to_html())):
        for phrase in (
            "regression rate is right if",
            "right for these people",
            "explain this much",
            "leaves out attributes",
        ):
            assert phrase in text


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_a_stored_review_opens():
    stored = json.loads(Path(__file__).with_name("review_v2.json").read_text(encoding="utf-8"))
    assert "explain this much" in render_html(stored)
    assert render_text(stored).splitlines()[:4] == mixed_review().summary().splitlines()[:4]


def test_the_estimator_takes_them_in_cross_validation():
    test = wfair.WassersteinFairnessTest(LogisticRegression(), criterion="demographic_parity")
    with config_context(enable_metadata_routing=True), caveats_ignored():
        params = {"sensitive_features": GroupProbabilities(FRAME)}
        run = cross_validate(
            test, X, APPROVED, cv=2, params=params, return_estimator=True, scoring="accuracy"
        )
    assert run["estimator"][0].result_.n_samples == 900
    with pytest.raises(ValueError, match="definite group"):
        run["estimator"][0].project(X)


ELSEWHERE = {
    "subgroups": lambda race: wfair.find_subgroups(Y, APPROVED, features={"race": race}),
    "moment": lambda race: audit(race, criterion="zero_covariance"),
    "scores": lambda race: audit(race, y_score=X[:, 0], criterion="score_parity"),
    "control": lambda race: audit({"sex": SEX}, control_features=race),
    "with controls": lambda race: audit(race, control_features=SEX),
}


@pytest.mark.parametrize("use", ELSEWHERE)
def test_elsewhere_they_are_a_clear_error(use):
    with pytest.raises(ValueError, match="GroupProbabilities"):
        ELSEWHERE[use](GroupProbabilities(FRAME))


@pytest.mark.simulation
@pytest.mark.parametrize(
    "name", ["2 groups, weak, truth between, tolerance 0.08", "The same, rates 0.95 and 0.76"]
)
def test_wrong_verdicts_are_rare(name):
    def once(rng):
        verdict = peers.run_without_repair(proxy_cases.BOUNDARIES[name].draw(rng), rng).verdict
        return verdict == "violated", verdict == "satisfied"

    for wrong in replicate(name, once, 400).T:
        assert_level_holds(wrong, 0.05)
