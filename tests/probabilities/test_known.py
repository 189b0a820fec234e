"""Group probabilities with some known rows, and in every feature."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from sklearn_wfair import (
    FairnessComparison,
    FairnessReview,
    FairnessWarning,
    FairScoreRegressor,
    FairSearchCV,
    FairThresholdClassifier,
    GroupProbabilities,
    Requirement,
    explain_gap,
    make_fairness_scorer,
)
from sklearn_wfair._inference._verdicts import equivalence_pvalue
from sklearn_wfair.report import render_html, render_text
from tests.simulation.known_cases import Case, applicants

FOUR_FIFTHS = Requirement.four_fifths(1)
MEANS = Requirement("mean_score_parity", min_ratio=0.8)
RNG = np.random.default_rng(0)
X, SCORE, PROBABILITIES, GROUP = applicants(12_000, RNG)
Y = (RNG.random(len(X)) < SCORE).astype(int)
KNOWN = np.where(RNG.random(len(X)) < 0.15, GROUP, np.nan)
TRAINING = applicants(3000, RNG)
CLASSIFIER = LogisticRegression().fit(TRAINING[0], (RNG.random(3000) < TRAINING[1]).astype(int))
REGRESSOR = LinearRegression().fit(TRAINING[0], 1 + 9 * TRAINING[1])
ignores_warnings = pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")


def audit(case, seed=1, known=True, **options):
    probabilities, group, result, is_known = case.draw(np.random.default_rng(seed))
    recorded = np.where(is_known, group, np.nan) if known else None
    return case.test(GroupProbabilities(probabilities, known=recorded), result, **options)


def one_line(result):
    return " ".join(result.summary().split())


def test_the_estimate_is_the_two_phase_regression_estimator(monkeypatch):
    monkeypatch.setattr("sklearn_wfair._measure._known_groups._PRIOR_ROWS", 0)
    case = Case(2000, sharpen=3.0, known_by="decision")
    probabilities, group, selected, is_known = case.draw(np.random.default_rng(1))
    design = sm.add_constant(probabilities[:, 1])
    totals = []
    for rows in (~selected, selected):
        fit = sm.OLS(group[rows & is_known], design[rows & is_known]).fit()
        totals.append(fit.predict(design[rows]).sum())
    assert audit(case).by_group["rate"][1] == pytest.approx(totals[1] / sum(totals))


@pytest.mark.parametrize("on_scores", [False, True])
@pytest.mark.parametrize("known_by", ["", "decision", "probabilities"])
def test_bad_probabilities_do_not_bias_it(on_scores, known_by):
    case = Case(
        8000,
        sharpen=4.0,
        proxy_effect=0.3,
        known_by=known_by,
        on_scores=on_scores,
        ratio=0.7,
        n_rows=80_000,
    )
    result = audit(case, alpha=0.001)
    assert result.verdict == "violated"
    assert (result.by_group["ci_low"] < [0.5, 0.35]).all()
    assert (result.by_group["ci_high"] > [0.5, 0.35]).all()
    if known_by == "probabilities":
        assert "weighted to stand for everyone" in one_line(result)


def test_without_known_rows_a_fair_model_is_not_satisfied_and_is_told_how_many_it_needs():
    fair = Case(ratio=1.0, rate=0.4)
    result = audit(fair, known=False)
    assert result.verdict == "inconclusive"
    assert "satisfied" not in result.by_group["verdict"]
    needed = int(one_line(result).split("About ")[1].split()[0].replace(",", ""))
    n_satisfied = sum(
        audit(Case(needed, ratio=1.0, rate=0.4), seed).verdict == "satisfied" for seed in range(30)
    )
    assert 17 <= n_satisfied <= 29


def test_a_violation_without_known_rows_names_what_it_assumes():
    assert "That assumes" in one_line(audit(Case(ratio=0.4), known=False))


def test_a_group_with_few_known_rows_gets_no_verdict():
    with pytest.warns(FairnessWarning, match="no verdict for 2"):
        result = audit(Case(600, (0.6, 0.395, 0.005), ratio=1.0))
    assert result.by_group["verdict"][2] == "not compared"
    assert result.verdict == "inconclusive"


@ignores_warnings
@pytest.mark.parametrize("who", ["the selected", "likely minorities"])
def test_known_rows_that_cannot_stand_for_everyone_give_no_approval(who):
    case = Case(6000, ratio=1.0)
    probabilities, group, selected, is_known = case.draw(np.random.default_rng(2))
    is_known &= selected if who == "the selected" else probabilities[:, 1] > 0.3
    groups = GroupProbabilities(probabilities, known=np.where(is_known, group, np.nan))
    assert case.test(groups, selected).verdict in ("undefined", "inconclusive")


def test_known_groups_in_any_spelling():
    frame = pd.DataFrame(PROBABILITIES, columns=["white", "black"])
    clean = pd.Series(KNOWN).map({0: "white", 1: "black"})
    messy = (
        clean.mask(clean.index % 2 == 0, clean.str.upper() + " ")
        .fillna("Decline to state")
        .mask(clean.isna() & (clean.index % 3 == 0), "")
    )
    first, second = (
        Case().test(GroupProbabilities(frame, known=each), SCORE > 0.5) for each in (clean, messy)
    )
    assert first.pvalue == second.pvalue
    with pytest.raises(ValueError, match="'asian'"):
        GroupProbabilities(frame, known=clean.fillna("asian"))
    with pytest.raises(ValueError, match="different order"):
        GroupProbabilities(frame, known=clean[::-1])


def test_extreme_probabilities_and_high_rates_still_give_evidence():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        p = rng.beta(0.05, 0.2, 20_000)
        selected = rng.random(20_000) < 0.9
        frame = np.column_stack([1 - p, p])
        groups = Case().test(GroupProbabilities(frame), selected, pos_label=True)._audit.groups
        assert equivalence_pvalue(groups.estimates, groups.contrasts) < 1e-6
        known = np.where(rng.random(20_000) < 0.03, rng.random(20_000) < p, np.nan)
        result = Case().test(GroupProbabilities(frame, known=known), selected, pos_label=True)
        assert result.equivalence_pvalue < 1e-3


@pytest.mark.parametrize(
    ("row", "message"),
    [([0.2] * 5, "same for every group"), ([0.5, 0.1, 0.1, 0.1, 0.1], "in 240 of them a sum")],
)
def test_rows_without_a_match(row, message):
    frame = np.random.default_rng(3).dirichlet([0.2] * 5, len(X))
    frame[:240] = row
    with pytest.raises(ValueError, match=f"240 row.*{message}"):
        Case().test(GroupProbabilities(frame), SCORE > 0.5)
    omitted = Case().test(GroupProbabilities(frame), SCORE > 0.5, nan_policy="omit")
    assert omitted.n_omitted == 240
    assert omitted.gap == pytest.approx(
        Case().test(GroupProbabilities(frame[240:]), SCORE[240:] > 0.5).gap
    )


@pytest.mark.parametrize("in_dict", [False, True])
def test_a_table_that_was_sorted_by_a_text_key_is_refused(in_dict):
    key = [f"A{at}" for at in range(len(X))]
    groups = GroupProbabilities(pd.DataFrame(PROBABILITIES, index=key).sort_index())
    with pytest.raises(ValueError, match="different order"):
        Case().test({"race": groups} if in_dict else groups, pd.Series(SCORE > 0.5, index=key))


def explained(model, requirement, groups):
    found = explain_gap(
        model, X, sensitive_features=groups, criterion=requirement.criterion, n_pairs=2000
    )
    return [*found.gaps["gap"], found.table["contribution"].sum()]


def compared(model, requirement, groups):
    other = type(model)().fit(TRAINING[0].assign(x1=0), model.predict(TRAINING[0]))
    comparison = FairnessComparison.from_estimators(
        {"a": model, "b": other}, X, Y, sensitive_features=groups, requirements=requirement
    )
    return [*comparison.groups["baseline_rate"], *comparison.groups["rate"]]


def scored(model, requirement, groups):
    return [
        make_fairness_scorer(requirements=requirement, mode="ratio")(
            model, X, Y, sensitive_features=groups
        )
    ]


def searched(model, requirement, groups):
    grid = GridSearchCV(LogisticRegression(), {"C": [1e-4, 1]}, cv=2)
    search = FairSearchCV(grid, requirements=requirement, on_failure="closest")
    return search.fit(X, Y, sensitive_features={"race": groups}).tests_["ratio"].tolist()


def repaired(model, requirement, groups):
    kind = FairScoreRegressor if model is REGRESSOR else FairThresholdClassifier
    return (
        kind(model, requirement).fit(X, Y, groups).to_dict()["requirements"][0]["groups"]["before"]
    )


@ignores_warnings
@pytest.mark.parametrize("known", [None, KNOWN], ids=["alone", "known"])
@pytest.mark.parametrize(
    ("model", "requirement"),
    [(CLASSIFIER, FOUR_FIFTHS), (REGRESSOR, MEANS)],
    ids=["decisions", "scores"],
)
@pytest.mark.parametrize("feature", [explained, compared, scored, searched, repaired])
def test_one_hot_probabilities_give_the_ordinary_estimates(feature, model, requirement, known):
    groups = GroupProbabilities(np.eye(2)[GROUP], known=known)
    assert feature(model, requirement, groups) == pytest.approx(feature(model, requirement, GROUP))


@ignores_warnings
def test_an_explanation_is_near_the_one_by_the_true_groups():
    groups = GroupProbabilities(PROBABILITIES, known=KNOWN)
    ours, true = (
        explain_gap(CLASSIFIER, X, sensitive_features=each).table for each in (groups, GROUP)
    )
    assert (
        np.abs(ours["contribution"] - true["contribution"]) < 3.3 * ours["sampling_error"]
    ).all()


@pytest.mark.parametrize(
    ("kind", "model", "requirement"),
    [
        (FairThresholdClassifier, CLASSIFIER, FOUR_FIFTHS),
        (FairScoreRegressor, REGRESSOR, Requirement("mean_score_parity", min_ratio=0.9)),
    ],
)
@pytest.mark.filterwarnings("ignore:The repair")
def test_a_blind_repair_is_certified_only_with_known_rows(kind, model, requirement):
    fair = kind(model, requirement).fit(X, None, GroupProbabilities(PROBABILITIES, known=KNOWN))
    new, _, _, group = applicants(200_000, np.random.default_rng(4))
    means = np.bincount(group, fair.predict(new)) / np.bincount(group)
    assert fair.certified_
    assert means.min() / means.max() > requirement.min_ratio
    assert "Certified" in fair.to_html()

    with pytest.warns(FairnessWarning, match="not certified"):
        unchecked = kind(model, requirement).fit(X, None, GroupProbabilities(PROBABILITIES))
    assert not unchecked.certified_
    assert len(unchecked.rule_.table["points"])
    with pytest.raises(ValueError, match="Leave use_groups"):
        kind(model, requirement, use_groups=True).fit(X, None, GroupProbabilities(PROBABILITIES))


@ignores_warnings
def test_only_known_rows_can_show_an_alternative_or_a_pass():
    other = applicants(9000, np.random.default_rng(5))
    fair = FairThresholdClassifier(
        CLASSIFIER, Requirement("demographic_parity", min_ratio=0.93)
    ).fit(other[0], None, other[3])
    for known in (None, KNOWN):
        rows = {
            "sensitive_features": GroupProbabilities(PROBABILITIES, known=known),
            "requirements": FOUR_FIFTHS,
        }
        comparison = FairnessComparison.from_estimators(
            {"old": CLASSIFIER, "new": fair}, X, Y, max_loss=0.2, **rows
        )
        review = FairnessReview.from_estimator(fair, X, Y, **rows)
        assert (
            bool(comparison.alternatives) == (review.verdict == "satisfied") == (known is not None)
        )
        backward = FairnessComparison.from_estimators(
            {"old": fair, "new": CLASSIFIER}, X, Y, **rows
        )
        assert backward.table["verdict"][0] == "less fair"


def test_known_rows_follow_their_rows_into_folds():
    scorer = make_fairness_scorer(requirements=FOUR_FIFTHS, mode="ratio")
    groups = GroupProbabilities(PROBABILITIES, known=KNOWN)
    rows = np.arange(len(X))
    with config_context(enable_metadata_routing=True):
        (found,) = cross_val_score(
            LogisticRegression(),
            X,
            Y,
            scoring=scorer,
            cv=[(rows[::2], rows[1::2])],
            params={"sensitive_features": groups},
        )
    part = GroupProbabilities(PROBABILITIES[1::2], known=KNOWN[1::2])
    assert found == scorer(
        LogisticRegression().fit(X[::2], Y[::2]), X[1::2], Y[1::2], sensitive_features=part
    )


def test_a_stored_result_with_known_rows_opens():
    stored = json.loads(Path(__file__).with_name("known_v4.json").read_text())
    assert "as good as" in render_text(stored)
    assert "known rows" in render_html(stored)
