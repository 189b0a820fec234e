"""A rule that a lender can defend: stable, monotone, in tiers, and with reasons."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge as ScikitRidge

from sklearn_wfair import FairnessWarning, FairRule, NoFairModelError, Requirement
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._repair._ridge import OneHot, Ridge
from tests.repair.jobs import HOURS, JOB, PARITY, default_repair, fit_quietly, lending, summary_of
from tests.samples import caveats_ignored

X, Y, SEX = lending()
NEW, _, NEW_SEX = lending(20_000, 1)


def from_scores(y=Y, score=X["p"], **options):
    options = {"X": X, "sensitive_features": SEX, "requirements": PARITY} | options
    with caveats_ignored():
        return FairRule.from_scores(y, score, **options)


@pytest.mark.parametrize("clusters", [None, np.arange(60) // 3, np.arange(60) // 20])
def test_left_out_fits_equal_refits(clusters):
    rng = np.random.default_rng(0)
    design = OneHot([rng.integers(4, size=60), rng.integers(3, size=60)], [4, 3], 60).as_sparse()
    target, mass = rng.normal(size=(60, 1)), rng.uniform(1, 2, 60)
    fit = Ridge.fit(design, target, mass, np.ones(60))
    left_out = design @ fit.coefficients + fit.intercepts
    left_out += fit.left_out_changes(60, SampleDesign(clusters=clusters))

    penalty = 1 / np.linalg.eigvalsh(fit.root @ fit.root.T).max()
    unit = np.arange(60) if clusters is None else clusters
    for own in np.equal.outer(np.unique(unit), unit):
        refit = ScikitRidge(penalty).fit(design.toarray()[~own], target[~own, 0], fit.mass[~own])
        assert left_out[own, 0] == pytest.approx(refit.predict(design.toarray()[own]), abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"use_groups": True}, {"selection_rate": "keep"}])
def test_no_decision_depends_on_a_seed_a_spelling_or_an_id(options):
    tied = X["p"].round(1).clip(0.05, 0.95)
    expected = from_scores(score=tied, **options).decide(NEW["p"], NEW, NEW_SEX)
    words = Requirement("demographic_parity", tolerance=0.08, pos_label="approve")
    for change in (
        {"random_state": 7},
        {"y": np.where(Y, "approve", "decline"), "requirements": words},
        {"X": X.assign(id=np.arange(len(Y)))},
    ):
        rule = from_scores(score=tied, **options | change)
        np.testing.assert_array_equal(rule.decide(NEW["p"], NEW, NEW_SEX), expected)


def test_proxy_rows_are_used_and_may_not_be_the_certified_rows():
    few = {"y": Y[:600], "score": X["p"][:600], "X": X[:600], "sensitive_features": SEX[:600]}
    few["requirements"] = Requirement("demographic_parity", tolerance=0.12)
    alone, helped = (
        np.mean(from_scores(**few, proxy_rows=rows).decide(NEW["p"], NEW) != (NEW["p"] > 0.5))
        for rows in (None, (NEW[NEW.columns[::-1]], NEW_SEX.str.upper()))
    )
    assert helped != alone
    with pytest.raises(ValueError, match="among proxy_rows too"):
        from_scores(**few, proxy_rows=(X[400:], SEX[400:]))
    with pytest.raises(ValueError, match="nobody in the group"):
        from_scores(**few, proxy_rows=(NEW, NEW_SEX.replace("f", "woman")))


def test_repeated_values_are_no_overlap():
    coarse = ["owns", "region", JOB]
    assert from_scores(X=X[coarse], proxy_rows=(NEW[coarse], NEW_SEX), on_failure="closest").cutoffs


@cache
def monotone_rule(criterion, direction, scale):
    requirement = Requirement(criterion, tolerance=0.1)
    return from_scores(
        score=scale * X["p"],
        threshold=[scale * 0.4, scale * 0.6],
        requirements=requirement,
        monotonic_cst={HOURS: direction, "owns": -direction, "region": 1},
        on_failure="closest",
    )


@settings(max_examples=40)
@given(
    criterion=st.sampled_from(["demographic_parity", "equalized_odds"]),
    direction=st.sampled_from([1, -1]),
    scale=st.sampled_from([1, 800]),
    score=st.floats(0, 1),
    rise=st.floats(0, 30),
)
def test_no_points_fall_when_a_monotone_column_improves(criterion, direction, scale, score, rise):
    rule = monotone_rule(criterion, direction, scale)
    rows = X.assign(region=X["region"].astype(int))
    better = rows.assign(**{HOURS: rows[HOURS] + direction * rise}, owns=direction < 0, region=2)
    scores = np.full(len(rows), score if scale == 1 else 3000 * score - 1000)
    for tier in range(2):
        before, after = (rule.points(scores, each, tier=tier) for each in (rows, better))
        assert before
        assert all((after[name] >= before[name] - 1e-15).all() for name in before)
    assert (rule.tier(scores, better) >= rule.tier(scores, rows)).all()


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_models_own_constraints_are_kept(pos_label):
    columns = ["p", HOURS]
    model = HistGradientBoostingClassifier(max_iter=20, monotonic_cst={HOURS: 1})
    model.fit(NEW[columns], lending(20_000, 1)[1])
    requirement = Requirement("demographic_parity", tolerance=0.15, pos_label=pos_label)
    fair = fit_quietly(X[columns], Y, SEX, requirement, model, on_failure="closest")
    rows = pd.DataFrame({"p": 0.5, HOURS: np.arange(10.0, 70)})
    assert (np.diff(fair.decision_function(rows)) >= 0).all()
    free = fit_quietly(X[columns], Y, SEX, requirement, model, monotonic_cst={})
    assert (np.diff(free.decision_function(rows)) < 0).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotonic_cst": {JOB: 1}}, "categories"),
        ({"monotonic_cst": {"age": 1}}, "asks for 'age'"),
        ({"monotonic_cst": {HOURS: 2}}, "1, -1 or 0"),
        ({"threshold": [0.2, 0.2]}, "different thresholds"),
        ({"threshold": [0.2, 0.4], "selection_rate": [0.5]}, "as many of both"),
        ({"threshold": [0.2, 0.4], "gain": np.eye(2)}, "one cut-off"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        from_scores(**options)


@pytest.mark.parametrize(
    "options", [{"threshold": [0.3, 0.7, 0.5]}, {"selection_rate": [0.7, 0.3, 0.5]}]
)
def test_tiers_are_nested_and_each_is_fair(options):
    fair = fit_quietly(X, Y, SEX, **options)
    tier = fair.rule_.tier(NEW["p"], NEW)
    np.testing.assert_array_equal(fair.predict(NEW), tier >= 1)
    for position, n_passed in enumerate([1, 3, 2]):
        fair.rule_.check(tier >= n_passed, NEW["p"], NEW, tier=position)
        assert np.ptp(pd.Series(tier >= n_passed).groupby(NEW_SEX).mean()) < 0.08
    if "selection_rate" in options:
        assert np.bincount(tier) / len(tier) == pytest.approx(
            [0.3, 0.2, 0.2, 0.3], abs=0.03
        )  # Three errors at 3,000 rows.
    assert set(fair.rule_.table["tier"]) == {0, 1, 2}
    assert "in every tier" in summary_of(fair)


def test_points_and_reasons_follow_from_the_table():
    rule = FairRule.from_dict(default_repair().to_dict())
    points = pd.DataFrame(rule.points(X["p"], X)).assign(score=X["p"])
    is_selected = rule.decide(X["p"], X)
    np.testing.assert_array_equal(points.sum(axis=1) > rule.cutoff, is_selected)

    lost = points[is_selected].mean() - points
    reasons = pd.DataFrame(rule.reasons(X["p"], X, n=2))
    assert set(reasons["row"]) == set(np.flatnonzero(~is_selected))
    for row, own in list(reasons.groupby("row"))[:100]:
        expected = lost.loc[row].nlargest(2).loc[lambda each: each > 0]
        assert dict(zip(own["feature"], own["points_lost"], strict=True)) == pytest.approx(
            dict(expected), abs=1e-7
        )
        assert own["rank"].tolist() == [1, 2][: len(own)]
        assert own["decisive"].tolist() == (points.loc[row].sum() + expected > rule.cutoff).tolist()
        values = X.assign(score=X["p"]).loc[row, own["feature"]]
        pd.testing.assert_series_equal(
            own["value"].dropna(),
            values.dropna(),
            check_index=False,
            check_names=False,
            check_dtype=False,
        )
    first = reasons["row"][0]
    alone = rule.reasons(X["p"][first : first + 1], X[first : first + 1], n=2)
    assert alone["points_lost"] == pytest.approx(reasons["points_lost"][: len(alone["row"])])


def test_the_page_names_the_columns_the_driver_and_who_is_not_covered():
    rng = np.random.default_rng(0)
    groups = SEX.where(rng.random(len(Y)) > 0.01, "other")
    text = summary_of(fit_quietly(X, Y, groups, min_group_size=0.02))
    assert "Certified, but not for other." in text
    assert text.index("Points go to p, ") < text.index("of decisions change")
    assert "driven mostly by demographic parity by sex, for the group f" in text


def test_the_cost_has_an_interval():
    accuracy = default_repair().to_dict()["accuracy"]
    truth = lending(20_000, 1)[1]
    change = np.mean(default_repair().predict(NEW) == truth) - np.mean((NEW["p"] > 0.5) == truth)
    assert accuracy["change_low"] < change < accuracy["change_high"] < accuracy["change_low"] + 0.04


def test_a_rule_that_is_nearly_a_lottery_is_refused(data_home):
    compas = pd.read_csv(data_home / "compas-scores-two-years.csv")
    options = {
        "y": compas["two_year_recid"],
        "score": -compas["decile_score"],
        "X": compas[["priors_count", "age"]],
        "sensitive_features": compas["race"],
        "min_group_size": 100,
        "requirements": Requirement.four_fifths(0),
        "threshold": -4.5,
        "selection_rate": "keep",
    }
    with pytest.raises(NoFairModelError, match="lottery"):
        from_scores(**options)
    assert not from_scores(**options, on_failure="closest").certified


@pytest.mark.parametrize("rate", [3, 5])
def test_a_proxy_with_a_revealing_tail_certifies(rate):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        group = rng.integers(2, size=6000)
        rule = from_scores(
            None,
            rng.normal(600 + 30 * group, 60).round(),
            X=pd.DataFrame({"years_at_address": rng.poisson(4 + rate * group)}),
            sensitive_features=group,
            requirements=Requirement.four_fifths(1),
            threshold=620,
            selection_rate="keep",
        )
        assert rule.certified


def test_a_failure_names_the_columns_left_out():
    with pytest.raises(NoFairModelError, match=r"left out: 'sex' \(reveals sex\)"):
        from_scores(X=SEX.to_frame())


def test_a_changed_column_is_named_at_prediction():
    fair = default_repair()
    shouted = NEW.assign(**{JOB: NEW[JOB].str.upper() + " "})
    np.testing.assert_array_equal(fair.predict(shouted), fair.predict(NEW))
    for change, words in (({HOURS: np.nan}, "no value"), ({JOB: "astronaut"}, "does not list")):
        with pytest.warns(FairnessWarning, match=f"100% .*{words} in X's column"):
            fair.predict(NEW.assign(**change))


@pytest.mark.parametrize(
    "edit",
    [
        lambda stored: stored["requirements"][0].update(tolerance=0.01),
        lambda stored: stored.update(warnings=["Another"]),
        lambda stored: stored["accuracy"].update(after=0.99),
    ],
)
def test_the_checksum_covers_the_certificate(edit):
    stored = default_repair().to_dict()
    edit(stored)
    with pytest.raises(ValueError, match="altered"):
        FairRule.from_dict(stored)


def test_a_rule_survives_other_json_libraries():
    rows = X.assign(tiny=X[HOURS] / 3e12, huge=pd.Categorical(2**60 + X["owns"].astype(int)))
    rule = from_scores(X=rows, threshold=1 / 3, random_state=np.random.default_rng(0))
    through_pandas = pd.Series([rule.to_dict()]).to_json(orient="records")
    (stored,) = json.loads(through_pandas, parse_int=float)
    assert FairRule.from_dict(stored).to_sql() == rule.to_sql()


def test_a_repair_stops_at_the_near_edge_of_a_narrow_limit(data_home):
    data = pd.read_csv(data_home / "taiwan_credit.csv.gz").sample(frac=1, random_state=0)
    rows = data.drop(columns=["default payment", "SEX", "AGE", "MARRIAGE"])
    repaid, is_young = 1 - data["default payment"], (data["AGE"] <= 25).to_numpy()
    model = HistGradientBoostingClassifier(max_iter=40, random_state=0)
    model.fit(rows[:8000], repaid[:8000])
    rows, is_young = rows[8000:18_000], is_young[8000:18_000]
    score = model.predict_proba(rows)[:, 1]
    rule = from_scores(
        repaid[8000:18_000],
        score,
        X=rows,
        sensitive_features=is_young,
        requirements=Requirement("demographic_parity", tolerance=0.03),
        threshold=0.5,
        selection_rate="keep",
    )
    approved = rule.decide(score, rows)
    assert rule.certified
    assert -0.03 < approved[is_young].mean() - approved[~is_young].mean() < 0
