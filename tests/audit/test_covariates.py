"""Gaps that are adjusted for covariates."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_wfair import (
    FairnessComparison,
    FairnessReview,
    FairnessWarning,
    FairSearchCV,
    Requirement,
    UndefinedFairnessWarning,
    WassersteinFairnessTest,
    make_fairness_scorer,
    wasserstein_fairness_test,
)
from sklearn_wfair.report import render_html, render_text
from tests.simulation.covariate_cases import CASES, Case, regression_pvalue, shortlists, true_values
from tests.simulation.replication import replicate

DECISIONS = Case("decisions", 2000, effect=0.1)
ROWS = DECISIONS.draw(np.random.default_rng(0))


def one_line(result):
    return " ".join(result.summary().split())


def by_requisition(rows, argument="covariates", **options):
    return wasserstein_fairness_test(
        None,
        y_pred=rows["shortlisted"],
        sensitive_features=rows["sex"],
        criterion="demographic_parity",
        **{argument: rows["requisition"]},
        **options,
    )


@pytest.mark.parametrize(("n_requisitions", "n_applicants"), [(200, 40), (10_000, 8)])
def test_one_category_gives_the_overlap_weighted_means(n_requisitions, n_applicants):
    rows = shortlists(n_requisitions, 0.3, np.random.default_rng(1), n_applicants)
    cells = (
        rows.groupby(["requisition", "sex"])["shortlisted"].agg(["mean", "size"]).unstack().dropna()
    )
    weight = cells["size"].prod(axis=1) / n_applicants
    expected = np.average(cells["mean"], axis=0, weights=weight)
    result = by_requisition(rows, min_ratio=0.8)
    assert result.by_group["rate"] == pytest.approx(expected)
    assert result.ratio == pytest.approx(expected[0] / expected[1])
    assert result.unadjusted_gap == pytest.approx(np.ptp(rows.groupby("sex")["shortlisted"].mean()))
    assert result.verdict == "violated"


def test_fair_shortlists_are_shown_to_meet_four_fifths():
    result = by_requisition(shortlists(200, 0.0, np.random.default_rng(2)), min_ratio=0.8)
    assert result.verdict == "satisfied"
    assert "adjusted for requisition" in one_line(result)


def test_many_small_strata_give_a_direction_and_no_headline_from_noise():
    result = by_requisition(shortlists(200, 0.45, np.random.default_rng(3)), "control_features")
    text = one_line(result)
    assert "Over all strata, the selection rate of F is" in text
    assert "as covariates" in text
    assert "No stratum has 30 people in two groups" in text


def test_several_groups_in_strata_are_a_fixed_effects_regression():
    rng = np.random.default_rng(4)
    rows = pd.DataFrame(
        {"site": rng.integers(6, size=3000).astype(str), "g": rng.integers(3, size=3000)}
    )
    rows["pay"] = rows["site"].astype(int) * (1 + rows["g"]) + rng.normal(size=3000)
    fit = smf.ols("pay ~ C(g) + site", rows).fit(cov_type="HC2")
    result = wasserstein_fairness_test(
        None,
        rows["pay"],
        sensitive_features=rows["g"],
        covariates=rows["site"],
        criterion="mean_score_parity",
    )
    pairs = result.pairwise(0)
    assert pairs["difference"] == pytest.approx(fit.params[1:3].to_numpy())
    errors = (pairs["difference_high"] - pairs["difference_low"]) / 2 / 2.24
    assert errors == pytest.approx(fit.bse[1:3].to_numpy(), rel=0.08)


@pytest.mark.parametrize("name", ["Pay", "A jump"])
def test_curved_confounding_is_removed_where_a_regression_leaves_it(name):
    case = CASES[name]
    arguments = case.draw(np.random.default_rng(5))
    assert regression_pvalue(arguments) < 0.001 < case.test(arguments).pvalue
    unfair = case.with_effect(0.08)
    result = unfair.test(unfair.draw(np.random.default_rng(5)), alpha=0.001)
    assert (result.by_group["ci_low"] < true_values(unfair)).all()
    assert (true_values(unfair) < result.by_group["ci_high"]).all()
    assert result.verdict == "violated"


@pytest.mark.simulation
def test_false_alarms():
    case = Case("a cut-off with overrides", 1500)
    rejected = replicate("covariates", lambda rng: case.test(case.draw(rng)).reject, 300)
    assert rejected.sum() <= binom.ppf(0.999, 300, 0.05)


def test_each_covariates_part_of_a_linear_gap():
    case = Case("linear pay", 40_000)
    arguments = case.draw(np.random.default_rng(6))
    details = case.test(arguments, reference=0).to_dict()["details"]
    differences = (
        arguments["covariates"]
        .filter(like="x")
        .groupby(arguments["sensitive_features"])
        .mean()
        .diff()
    )
    assert details["table"]["accounts"][0] == pytest.approx(
        [*(differences.loc[1] * [8, 4, 0]), 0], abs=0.1
    )


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_the_order_of_rows_and_columns_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(2000)
    arguments = ROWS | {
        "covariates": ROWS["covariates"].round(0).mask(rng.random((2000, 4)) < 0.05)
    }
    messy = arguments["covariates"].iloc[order, rng.permutation(4)]
    messy["region"] = messy["region"].where(order % 2 == 0, " " + messy["region"].str.upper())
    shuffled = {
        "y_pred": ROWS["y_pred"][order],
        "sensitive_features": np.array(["z", "a"])[ROWS["sensitive_features"][order]],
        "covariates": pl.from_pandas(messy),
    }
    first, second = DECISIONS.test(arguments), DECISIONS.test(shuffled)
    assert (first.gap, first.pvalue) == pytest.approx((second.gap, second.pvalue), rel=1e-4)


def test_counts_equal_repeated_rows():
    counts = np.random.default_rng(7).integers(4, size=2000)
    rows = np.repeat(np.arange(2000), counts)
    repeated = {name: values.take(rows) for name, values in ROWS.items()}
    first, second = DECISIONS.test(ROWS | {"counts": counts}), DECISIONS.test(repeated)
    assert (first.gap, first.pvalue) == pytest.approx((second.gap, second.pvalue), rel=1e-4)


def test_identifiers_dates_and_constants_are_left_out_with_a_note():
    extra = {"id": np.arange(2000), "name": [f"p{at}" for at in range(2000)], "one": 1}
    covariates = ROWS["covariates"].assign(**extra, hired=pd.date_range("2020-01-01", periods=2000))
    with pytest.warns(FairnessWarning, match="Left out"):
        result = DECISIONS.test(ROWS | {"covariates": covariates})
    assert result.gap == DECISIONS.test(ROWS).gap
    assert all(repr(name) in " ".join(result.notes) for name in [*extra, "hired"])


@pytest.mark.parametrize("dtype", ["timedelta64[s]", object])
def test_a_duration_is_a_number_of_days(dtype):
    days = (ROWS["covariates"].iloc[:, 0] * 100).round().where(np.arange(2000) % 50 > 0)
    as_number, as_duration = (
        DECISIONS.test(ROWS | {"covariates": column})
        for column in (days, pd.to_timedelta(days, "D").astype(dtype))
    )
    assert as_duration.gap == as_number.gap


def test_a_covariate_that_gives_the_group_away_is_named():
    title = np.array(["Mr", "Ms"])[ROWS["sensitive_features"]]
    with pytest.warns(UndefinedFairnessWarning), pytest.warns(FairnessWarning, match="'title'"):
        result = DECISIONS.test(
            ROWS | {"covariates": ROWS["covariates"].assign(title=title)}, tolerance=0.5
        )
    assert result.verdict == "undefined"


def test_groups_that_barely_overlap_are_never_satisfied():
    rng = np.random.default_rng(8)
    group = rng.integers(2, size=6000)
    covariates = pd.DataFrame({"noise": rng.normal(size=6000), "hours": rng.normal(2 * group)})
    with pytest.warns(FairnessWarning, match="counterparts.*'hours'"):
        result = DECISIONS.test(
            {
                "y_pred": rng.random(6000) < 0.5,
                "sensitive_features": group,
                "covariates": covariates,
            },
            tolerance=0.2,
        )
    assert result.verdict == "inconclusive"
    # Normal densities two deviations apart are within a factor of ten for 54% of each group.
    assert result.share_comparable == pytest.approx(0.54, abs=0.06)


def lending(n_rows=6000):
    """Income differs by group and is a fair reason. The district is a proxy."""
    rng = np.random.default_rng(9)
    group = rng.integers(2, size=n_rows)
    X = pd.DataFrame(
        rng.normal(np.outer(group, [0.6, 0, 1])), columns=["income", "debt", "district"]
    )
    return X, (X @ [1, 1, 0.5] + rng.normal(size=n_rows) > 0.5).astype(int), group


def reading(*columns):
    return make_pipeline(
        make_column_transformer(("passthrough", list(columns))), LogisticRegression()
    )


def test_covariates_that_include_all_that_a_model_reads_are_refused():
    X, y, group = lending()
    test = WassersteinFairnessTest(reading("income", "debt"), criterion="demographic_parity")
    with pytest.raises(ValueError, match="no gap by construction"):
        test.fit(X, y, group, covariates=X[["debt", "income"]])
    assert test.fit(X, y, group, covariates=X["income"]).result_.unadjusted_gap > 0.1


def test_stored_results_that_the_covariates_determine_are_not_satisfied():
    X, _, group = lending()
    with pytest.warns(FairnessWarning, match="by construction"):
        result = Case("pay").test(
            {"y_score": X["income"] ** 2, "sensitive_features": group, "covariates": X}, tolerance=1
        )
    assert result.verdict != "satisfied"

    # The learners cannot fit a curved function of two covariates exactly.
    rng = np.random.default_rng(0)
    both = rng.normal(size=(len(group), 2)) + 0.5 * (group == group[0])[:, None]
    rows = {"sensitive_features": group, "covariates": both}
    with pytest.warns(FairnessWarning, match="by construction"):
        result = Case("pay").test(rows | {"y_score": expit(both.sum(axis=1))}, min_ratio=0.9)
    assert result.verdict != "satisfied"


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
def test_every_feature_gets_the_same_adjusted_gap():
    X, y, group = lending(12_000)
    models = {"all": reading(*X), "no district": reading("income", "debt")}
    models = {name: model.fit(X[:2000], y[:2000]) for name, model in models.items()}
    X, y, group = X[2000:], y[2000:], group[2000:]
    within = Requirement("demographic_parity", tolerance=0.05)
    rows = {"sensitive_features": group, "covariates": X[["income"]]}
    reviews = [
        FairnessReview.from_estimator(m, X, y, requirements=within, **rows) for m in models.values()
    ]
    assert [review.verdict for review in reviews] == ["violated", "satisfied"]
    assert "adjusted for income" in one_line(reviews[1])

    gaps = [review.table["gap"][0] for review in reviews]
    comparison = FairnessComparison.from_estimators(models, X, y, requirements=within, **rows)
    assert [comparison.table[name][0] for name in ("baseline_gap", "gap")] == pytest.approx(gaps)
    assert comparison.table["verdict"][0] == "fairer"
    scorer = make_fairness_scorer(requirements=within, mode="gap")
    assert scorer(models["all"], X, y, **rows) == pytest.approx(-gaps[0])
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(models["all"], X, y, scoring=scorer, params=rows, cv=2).max() < -0.05

    keep = [model[0] for model in models.values()]
    search = FairSearchCV(
        GridSearchCV(reading(*X), {"columntransformer": keep}, cv=2), requirements=within
    )
    assert search.fit(X, y, **rows).best_index_ == 1
    assert "adjusted for 'income'" in one_line(search)


def test_a_stored_adjusted_result_opens():
    stored = json.loads(Path(__file__).with_name("adjusted_v4.json").read_text())
    assert "accounted for by x0" in render_text(stored)
    assert "counterparts" in render_html(stored)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"control_features": ROWS["covariates"]["region"]}, "not both"),
        ({"covariates": np.ones(2000)}, "No column of covariates"),
        ({"covariates": np.zeros((2000, 101))}, "limit is 100"),
        ({"covariates": [1, "a"] * 1000}, "mixes text"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        DECISIONS.test(ROWS | changes)
