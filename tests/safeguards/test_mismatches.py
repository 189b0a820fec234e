"""Rows, scores and controls that do not belong together never give a pass."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    cross_val_score,
    train_test_split,
)

from sklearn_wfair import (
    FairnessMonitor,
    FairnessReview,
    FairnessWarning,
    FairRule,
    FairSearchCV,
    NoFairModelError,
    Requirement,
    WassersteinFairnessTest,
    make_fairness_scorer,
    wasserstein_fairness_test,
)
from sklearn_wfair.report import render_html
from tests.samples import caveats_ignored

RNG = np.random.default_rng(0)
N = 6000
GROUP = pd.Series(RNG.integers(2, size=N))
X = pd.DataFrame({"a": RNG.normal(GROUP), "b": RNG.normal(size=N)})
SCORE = X["a"] + X["b"]
Y = (SCORE + RNG.normal(size=N) > 0.5).astype(int)
DECISION = (SCORE > 0.5).astype(int)
TRAIN, TEST = train_test_split(np.arange(N), random_state=0)
FOUR_FIFTHS = {"criterion": "demographic_parity", "min_ratio": 0.8}


def ratio(decisions, groups):
    return wasserstein_fairness_test(
        None, y_pred=decisions, sensitive_features=groups, **FOUR_FIFTHS
    ).ratio


def fold_ratios(X, y, groups, cv=5):
    scorer = make_fairness_scorer(mode="ratio", **FOUR_FIFTHS)
    params = {"sensitive_features": groups}
    with config_context(enable_metadata_routing=True):
        return cross_val_score(
            LogisticRegression(), X, y, scoring=scorer, cv=cv, params=params, error_score="raise"
        ).tolist()


def fails_gate(*args, match, **options):
    options = {"sensitive_features": GROUP, "requirements": Requirement.four_fifths(1)} | options
    with pytest.warns(FairnessWarning) as caught:
        review = FairnessReview.from_predictions(*args, **options)
    assert any(match in str(each.message) for each in caught)
    assert review.verdict == "inconclusive"
    with pytest.raises(AssertionError):
        review.assert_not_violated()


@pytest.mark.parametrize(
    ("decisions", "groups"),
    [
        (DECISION.drop(10).sample(frac=1, random_state=0), GROUP.drop(20)),
        (DECISION[TEST], GROUP[TRAIN[: len(TEST)]]),
        (DECISION[TEST], GROUP[np.sort(TRAIN[: len(TEST)])]),
        (DECISION[TEST].add_prefix("id"), GROUP[TRAIN[: len(TEST)]].add_prefix("id")),
    ],
)
def test_indexes_that_disagree_are_refused(decisions, groups):
    with pytest.raises(ValueError, match="which rows belong together"):
        ratio(decisions, groups)


@pytest.mark.parametrize("rows", [TEST, np.sort(TEST), np.delete(np.arange(N), [5, 50])])
def test_indexes_that_differ_innocently_are_paired_by_position(rows):
    decisions, groups = DECISION[rows], GROUP[rows]
    expected = ratio(decisions.to_numpy(), groups.to_numpy())
    assert ratio(decisions.reset_index(drop=True), groups) == expected
    assert ratio(decisions, groups.reset_index(drop=True)) == expected
    assert ratio(decisions.add_prefix("id"), groups) == expected


def test_a_scorer_refuses_groups_in_their_original_order():
    with pytest.raises(ValueError, match="which rows belong together"):
        fold_ratios(X.loc[TRAIN], Y[TRAIN], GROUP[np.sort(TRAIN)])


def test_a_scorer_accepts_renumbered_rows():
    rows, y, groups = X.loc[TRAIN], Y[TRAIN], GROUP[TRAIN]
    assert fold_ratios(rows, y, groups.reset_index(drop=True)) == fold_ratios(rows, y, groups)
    cv = KFold(shuffle=True, random_state=0)
    renumbered = rows.reset_index(drop=True)
    assert fold_ratios(renumbered, y, groups, cv) == fold_ratios(rows, y, groups, cv)


def test_blank_decisions_in_one_group_fail_the_gate():
    is_blank = (GROUP == 0) & (DECISION == 0) & (np.arange(N) % 4 > 0)
    fails_gate(None, DECISION.mask(is_blank), nan_policy="omit", match="0% of everyone else")


def test_a_monitor_refuses_blank_decisions_in_one_group():
    monitor = FairnessMonitor(Requirement.four_fifths(1), nan_policy="omit")
    decisions = DECISION.mask((GROUP == 0) & (DECISION == 0) & (np.arange(N) % 4 > 0))
    with pytest.raises(ValueError, match="Nothing was recorded"):
        monitor.update(None, decisions, sensitive_features=GROUP, period=1)
    evenly = DECISION.mask(np.arange(N) % 4 > 0)
    with pytest.warns(FairnessWarning, match="without a decision"):
        monitor.update(None, evenly, sensitive_features=GROUP, period=1)


def test_an_uneven_earlier_stage_is_reported_but_the_later_one_can_pass():
    rng = np.random.default_rng(1)
    decisions = pd.Series(rng.integers(2, size=N)).where(rng.random(N) < 0.4 + 0.2 * GROUP)
    with caveats_ignored():
        result = wasserstein_fairness_test(
            None, y_pred=decisions, sensitive_features=GROUP, nan_policy="omit", **FOUR_FIFTHS
        )
    assert result.verdict == "satisfied"
    assert any("test that stage too" in note for note in result.notes)


def test_random_blanks_among_many_small_groups_are_not_remarked_on():
    rng = np.random.default_rng(2)
    n_remarked = 0
    for _ in range(30):
        decisions = np.where(rng.random(400) < 0.02, np.nan, rng.integers(2, size=400))
        with caveats_ignored():
            notes = wasserstein_fairness_test(
                None,
                y_pred=decisions,
                sensitive_features=rng.integers(40, size=400),
                nan_policy="omit",
                criterion="demographic_parity",
                n_resamples=19,
            ).notes
        n_remarked += any("Decisions are missing" in note for note in notes)
    assert n_remarked <= binom.isf(0.001, 30, 0.001)


def test_scores_that_look_reversed_fail_the_gate():
    requirement = Requirement.four_fifths(0)
    fails_gate(Y, y_score=SCORE, threshold=-2, requirements=requirement, match="another class")


def test_controls_that_determine_the_decision_fail_the_gate():
    band = np.digitize(SCORE, [0.5, 2])
    fails_gate(None, DECISION, control_features=band, match="control features determine")


def test_matched_pairs_with_equal_decisions_pass_the_gate():
    pair = np.arange(200) // 2
    with caveats_ignored():
        FairnessReview.from_predictions(
            None,
            pair % 2,
            sensitive_features=np.arange(200) % 2,
            control_features=pair,
            requirements=Requirement("demographic_parity"),
        ).assert_not_violated()


@pytest.mark.parametrize("seed", range(3))
def test_groups_that_contradict_a_column_of_their_name_are_refused(seed):
    rows = X.assign(Sex=GROUP)
    test = WassersteinFairnessTest(LogisticRegression().fit(rows, Y), **FOUR_FIFTHS)
    shuffled = np.random.default_rng(seed).permutation(GROUP)
    with pytest.raises(ValueError, match="seem to be in different orders"):
        test.fit(rows, Y, {"sex": shuffled})


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("sex", 1 - GROUP),
        ("sex", GROUP.where(np.arange(N) % 25 == 0, 0)),
        ("sex", np.zeros(N)),
        ("sex", GROUP + X["b"]),
        ("column_0", np.arange(N) % 2),
    ],
    ids=["recoded", "mostly filled in", "constant", "continuous", "made-up name"],
)
def test_a_column_of_the_same_name_may_differ_innocently(name, column):
    rows = X.assign(**{name: column})
    test = WassersteinFairnessTest(LogisticRegression().fit(rows, Y), **FOUR_FIFTHS)
    assert test.fit(rows, Y, {name: GROUP}).result_.verdict == "violated"


def test_a_healthy_history_does_not_hide_that_declined_people_lose_their_group():
    rng = np.random.default_rng(3)
    monitor = FairnessMonitor(Requirement.four_fifths(1), nan_policy="omit")
    with caveats_ignored():
        for period in range(23):
            if period == 20:
                monitor.assert_not_violated()
            decisions, groups = rng.integers(2, size=(2, 1000))
            is_lost = rng.random(1000) < np.where((period >= 20) & (decisions == 0), 0.6, 0.05)
            known = np.where(is_lost, None, groups)
            monitor.update(None, decisions, sensitive_features=known, period=period)
        with pytest.raises(AssertionError, match="From the period 20 on, whether a group"):
            monitor.assert_not_violated()


def test_an_inconclusive_review_of_training_rows_fails_its_gate():
    forest = RandomForestClassifier(20, random_state=0).fit(X[:1000], Y[:1000])
    requirement = Requirement("equal_opportunity", tolerance=1e-4)
    with pytest.warns(FairnessWarning, match="looks trained on these rows"):
        review = FairnessReview.from_estimator(
            forest, X[:1000], Y[:1000], sensitive_features=GROUP[:1000], requirements=requirement
        )
    with pytest.raises(AssertionError, match="looks trained"):
        review.assert_not_violated()


@pytest.mark.parametrize("seed", range(3))
def test_a_booster_that_half_remembers_many_rows_is_noticed(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(12_000, 6))
    y = rows[:, 0] + rng.normal(size=12_000) > 0
    booster = HistGradientBoostingClassifier(max_iter=200, early_stopping=False)
    test = WassersteinFairnessTest(booster.fit(rows[:9000], y[:9000]), **FOUR_FIFTHS)
    groups = np.arange(12_000) % 2
    assert test.fit(rows[9000:], y[9000:], groups[9000:]).result_.verdict == "satisfied"
    with pytest.warns(FairnessWarning, match="looks trained on these rows"):
        test.fit(rows[:9000], y[:9000], groups[:9000])


def test_a_rule_on_reversed_scores_is_not_certified():
    with caveats_ignored(), pytest.raises(NoFairModelError, match="score of another class"):
        FairRule.from_scores(
            Y,
            SCORE,
            threshold=0.5,
            sensitive_features=np.arange(N) % 2,
            requirements=Requirement.four_fifths(0),
        )


def test_a_certificate_says_that_it_leaves_out_rows_without_a_group():
    groups = np.where(np.arange(N) % 10, np.arange(N) % 2, None)
    rule = FairRule.from_scores(
        Y,
        SCORE,
        threshold=0.5,
        sensitive_features=groups,
        requirements=Requirement.four_fifths(1),
        nan_policy="omit",
    )
    assert "About 600 of them have no known group" in " ".join(rule.summary().split())


def test_grades_are_refused_as_decisions_but_a_few_tiers_are_not():
    options = {"sensitive_features": GROUP, "requirements": Requirement.four_fifths(1)}
    with pytest.raises(ValueError, match="look like scores"):
        FairnessReview.from_predictions(Y, pd.qcut(SCORE, 10, labels=False) + 1, **options)
    tiers = pd.qcut(SCORE, 3, labels=False)
    assert FairnessReview.from_predictions(Y, tiers, **options).verdict != "undefined"


def test_small_but_unequal_error_rates_get_a_note():
    result = wasserstein_fairness_test(
        [0, 0, 0, 0, 1, 1],
        y_pred=[1, 0, 1, 0, 1, 0],
        sensitive_features=[0, 0, 1, 1, 0, 1],
        counts=[10, 1990, 50, 1950, 100, 100],
        criterion="predictive_equality",
        tolerance=0.05,
    )
    assert result.verdict == "satisfied"
    assert any("use min_ratio" in note for note in result.notes)


@pytest.mark.parametrize("as_given", [np.asarray, lambda groups: groups.reset_index(drop=True)])
def test_groups_in_the_order_from_before_a_shuffle_are_refused(as_given):
    unshuffled = as_given(GROUP[np.sort(TEST)])
    with pytest.raises(ValueError, match="before the rows were shuffled"):
        ratio(DECISION[TEST], unshuffled)
    test = WassersteinFairnessTest(LogisticRegression().fit(X, Y), **FOUR_FIFTHS)
    with pytest.raises(ValueError, match="before the rows were shuffled"):
        test.fit(X.loc[TEST], Y[TEST], unshuffled)


def test_groups_that_are_unrelated_in_either_order_are_accepted():
    rng = np.random.default_rng(4)
    for _ in range(20):
        assert ratio(DECISION[TEST], rng.integers(2, size=len(TEST))) > 0.7


def test_a_label_with_a_full_stop_is_not_taken_for_another_class():
    words = Y.map({0: "<=50K", 1: ">50K"})
    with pytest.raises(ValueError, match="look like one class"):
        wasserstein_fairness_test(
            words.where(np.arange(N) % 3 > 0, words + "."),
            y_pred=DECISION.map({0: "<=50K", 1: ">50K"}),
            sensitive_features=GROUP,
            pos_label=">50K",
        )


@pytest.mark.parametrize(
    ("criterion", "unit"),
    [("calibration_parity", 1000), ("mean_calibration_parity", 1000), ("mean_score_parity", 0.001)],
)
def test_a_tolerance_above_every_groups_value_fails_the_gate(criterion, unit):
    expected = np.exp(X["b"] / 3)
    claims = np.random.default_rng(5).poisson(expected)
    price = unit * expected * (1 + GROUP)
    requirement = Requirement(criterion, tolerance=0.05)
    fails_gate(claims, y_score=price, requirements=requirement, match="no gap could break it")


def test_rows_that_were_sorted_by_group_together_are_accepted():
    """The decisions drift with the index, and so fit groups in blocks when sorted by it."""
    table = pd.DataFrame({"decision": np.arange(N) < N / 2, "group": GROUP}).sort_values("group")
    assert ratio(table["decision"], table["group"]) > 0.9
    assert ratio(table["decision"], table["group"].to_numpy()) > 0.9


def test_a_search_says_that_a_caveat_is_about_some_candidates_only():
    rare = np.quantile(LogisticRegression().fit(X, Y).predict_proba(X)[:, 1], 0.99)
    grid = GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.5, rare]})
    search = FairSearchCV(grid, criterion="demographic_parity", tolerance=0.1)
    with pytest.warns(FairnessWarning, match="For 1 of 2 candidates: Every group's selection"):
        search.fit(X, Y, np.arange(N) % 2)
    assert search.best_params_ == {"threshold": 0.5}


def test_flags_that_stand_for_class_0_are_not_read_backwards():
    options = {"sensitive_features": np.arange(N) % 2, "requirements": Requirement.four_fifths(0)}
    fails_gate(Y, DECISION == 0, match="True in y_pred was read as class 1", **options)
    assert FairnessReview.from_predictions(Y, DECISION == 1, **options).verdict == "satisfied"


def test_a_blank_decision_does_not_hide_groups_in_the_order_from_before_a_shuffle():
    decisions = DECISION[TEST].mask(np.arange(len(TEST)) == 0)
    with pytest.raises(ValueError, match="before the rows were shuffled"):
        FairnessReview.from_predictions(
            None,
            decisions,
            sensitive_features=GROUP[np.sort(TEST)].to_numpy(),
            requirements=Requirement.four_fifths(1),
            nan_policy="omit",
        )


AGE = np.random.default_rng(1).integers(18, 70, N)
CREDIT_SCORE = np.random.default_rng(2).integers(300, 851, N)
IS_CODED = np.arange(N) % 10 == 0


def review_by_age(age, **options):
    requirement = Requirement.four_fifths(1)
    return FairnessReview.from_predictions(
        None, DECISION, sensitive_features={"age": age}, requirements=requirement, **options
    )


@pytest.mark.parametrize("code", [-1, -99, 999])
def test_a_code_for_an_unknown_age_is_refused_in_a_band_with_real_ages(code):
    age = np.where(IS_CODED, code, AGE)
    for bands in (None, {"age": [40]}):
        with pytest.raises(ValueError, match=f"is {code} on 600 rows"):
            review_by_age(age, bands=bands)
    monitor = FairnessMonitor(Requirement.four_fifths(1), bands={"age": [40]})
    with pytest.raises(ValueError, match="code for unknown"):
        monitor.update(None, DECISION, sensitive_features={"age": age}, period=1)

    # Both remedies that the error names work.
    assert len(review_by_age(age, bands={"age": sorted([40, max(code, 0)])}).bands["age"]) == 3
    omitted = review_by_age(np.where(IS_CODED, np.nan, AGE), nan_policy="omit")
    assert omitted.results[0].n_omitted == 600


@pytest.mark.parametrize(
    "values",
    [AGE - 30, np.where(IS_CODED, 999, AGE * 14), np.where(np.arange(N) < 5, -1, AGE), AGE % 3 - 1],
    ids=["several negative values", "a real 999", "a rare code", "a scale from -1 to 1"],
)
def test_numbers_that_only_resemble_a_code_are_banded(values):
    edge = int(np.median(values)) + 1
    assert len(review_by_age(values, bands={"age": [edge]}).bands["age"]) == 2


@pytest.mark.parametrize(
    ("other", "is_refused"),
    [
        ("Auto-Approve", True),
        ("auto approved", True),
        ("MANUAL_APPROVE", True),
        ("Do not approve", False),
        ("Auto-Decline", False),
        ("Pre-approve", False),
    ],
)
def test_a_qualified_form_of_pos_label_is_refused(other, is_refused):
    decisions = np.array(["Approve", "Decline", other])[AGE % 3]
    if is_refused:
        with pytest.raises(ValueError, match="look like one class"):
            wasserstein_fairness_test(
                None, y_pred=decisions, sensitive_features=GROUP, pos_label="Approve", **FOUR_FIFTHS
            )
        return
    result = wasserstein_fairness_test(
        None, y_pred=decisions, sensitive_features=GROUP, pos_label="Approve", **FOUR_FIFTHS
    )
    assert result.by_group["n_selected"].sum() == (AGE % 3 == 0).sum()


@pytest.mark.parametrize(("reference", "warns"), [(0, True), (1, False)])
def test_limiting_only_lower_error_rates_warns_of_a_higher_one(reference, warns):
    # Group 1's false positive rate is far above group 0's.
    with caveats_ignored():
        result = wasserstein_fairness_test(
            Y,
            y_pred=DECISION,
            sensitive_features=GROUP,
            criterion="predictive_equality",
            tolerance=0.02,
            reference=reference,
            side="below",
        )
    assert any('use side="above"' in note for note in result.notes) == warns


def test_ages_stored_as_text_are_banded_like_numbers():
    def ratio(age):
        return review_by_age(age, bands={"age": [40]}, nan_policy="omit").results[0].ratio

    as_text = np.where(IS_CODED, "", np.char.add(AGE.astype(str), " "))
    assert ratio(as_text) == ratio(np.where(IS_CODED, np.nan, AGE))
    with pytest.raises(ValueError, match=r"it has '\?'"):
        ratio(np.where(IS_CODED, "?", as_text))
    with pytest.raises(ValueError, match="is -1 on 600 rows"):
        ratio(np.where(IS_CODED, "-1", as_text))


def audit_outcomes(y, decided, pos_label):
    options = {"criterion": "equal_opportunity", "min_ratio": 0.8, "pos_label": pos_label}
    return wasserstein_fairness_test(y, y_pred=decided, sensitive_features=GROUP, **options)


@pytest.mark.parametrize(
    "classes", [(0, 1, -1), (1, 2, 9), ("no", "yes", "Unknown"), ("bad", "good", "pending")]
)
def test_a_code_for_an_unknown_outcome_is_refused(classes):
    names = np.array(classes)
    y = names[np.where(IS_CODED, 2, Y)]
    decided = names[DECISION.astype(int)]
    with pytest.raises(ValueError, match="code for an unknown outcome"):
        audit_outcomes(y, decided, classes[1])
    requirement = Requirement("equal_opportunity", min_ratio=0.8, pos_label=classes[1])
    with pytest.raises(ValueError, match="code for an unknown outcome"):
        FairnessMonitor(requirement).update(y, decided, sensitive_features=GROUP, period=1)

    # It is a class like the others if the model predicts it.
    result = audit_outcomes(y, np.where(AGE < 25, names[2], decided), classes[1])
    assert result.by_group["n"].sum() == (y == classes[1]).sum()


@pytest.mark.parametrize(
    ("score", "is_refused"),
    [
        (np.where(IS_CODED, -1, 1 + AGE % 10), True),
        (np.where(IS_CODED, -1, AGE / 70), True),
        (np.where(IS_CODED, -1, AGE - 18), True),
        (np.where(IS_CODED, 9999, AGE * 12), True),
        (np.where(np.arange(N) < 3, 99, 1 + AGE % 10), True),
        (np.minimum(AGE * 2, 99), False),
        (np.where(IS_CODED, 998 + AGE % 2, CREDIT_SCORE), True),
        (np.where(IS_CODED, 9003, CREDIT_SCORE), True),
        (np.where(np.arange(N) < 3, 999_999, CREDIT_SCORE), True),
        (np.minimum(CREDIT_SCORE + 250, 999), False),
        (CREDIT_SCORE % 100, False),
        (np.where(np.arange(N) < 3, -999, CREDIT_SCORE), True),
        (np.where(np.arange(N) < 20, 999, 4 * AGE + 100), True),
        (np.random.default_rng(0).binomial(6, 0.4, N) - 1, False),
        (np.clip((AGE - 40) / 10, -1, 1), False),
        (np.minimum(AGE * 20, 999), False),
        (np.sign(AGE - 40), False),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_code_for_a_missing_score_is_refused(score, is_refused, sign):
    threshold = sign * (np.median(score) - 0.001)
    score = sign * score
    options = {"sensitive_features": GROUP, "threshold": threshold, **FOUR_FIFTHS}
    if is_refused:
        with pytest.raises(ValueError, match="code for a missing score"):
            wasserstein_fairness_test(None, score, **options)
        return
    with caveats_ignored():
        result = wasserstein_fairness_test(None, score, **options)
    assert result.by_group["n_selected"].sum() == (score > threshold).sum()


@pytest.mark.parametrize(
    "classes",
    [
        ("No", "Yes", "N"),
        ("N", "Y", "no"),
        ("True", "False", "T"),
        ("Yes", "No", "True"),
        ("N", "Y", "0"),
    ],
)
def test_another_way_to_give_pos_labels_answer_is_refused(classes):
    options = {"sensitive_features": GROUP, "pos_label": classes[0], **FOUR_FIFTHS}
    with pytest.raises(ValueError, match="look like one class"):
        wasserstein_fairness_test(None, y_pred=np.array(classes)[AGE % 3], **options)


@pytest.mark.parametrize("classes", [(0, 1, -1), ("no", "yes", "Unknown")])
def test_a_code_for_an_unknown_decision_is_refused(classes):
    decided = np.array(classes)[np.where(IS_CODED, 2, DECISION)]
    requirement = Requirement.four_fifths(classes[1])
    with pytest.raises(ValueError, match="code for an unknown decision"):
        FairnessMonitor(requirement).update(None, decided, sensitive_features=GROUP, period=1)
    with pytest.raises(ValueError, match="code for an unknown decision"):
        FairnessReview.from_predictions(
            None, decided, sensitive_features=GROUP, requirements=requirement
        )


def test_a_monitor_says_which_decisions_count_as_not_selected():
    monitor = FairnessMonitor(Requirement.four_fifths("Low"))
    decided = np.array(["Low", "High", "Low Risk"])[AGE % 3]
    monitor.update(None, decided, sensitive_features=GROUP, period=1)
    assert "These decisions all count as not 'Low': 'High', 'Low Risk'." in monitor.notes


@pytest.mark.parametrize("third", ["Declined", "Refused", "No response", "Pending"])
def test_a_real_third_decision_is_not_taken_for_a_code(third):
    decided = np.array(["Approve", "Refer", third])[AGE % 3]
    options = {"sensitive_features": GROUP, "pos_label": "Approve", **FOUR_FIFTHS}
    assert wasserstein_fairness_test(None, y_pred=decided, **options).n_samples == N


@pytest.mark.parametrize("code", ["Unknown", "NULL", "Not scored"])
def test_a_code_beside_three_decisions_is_refused(code):
    decided = np.array(["Low", "Medium", "High", code])[AGE % 4]
    options = {"sensitive_features": GROUP, "pos_label": "Low", **FOUR_FIFTHS}
    with pytest.raises(ValueError, match="code for an unknown decision"):
        wasserstein_fairness_test(None, y_pred=decided, **options)


def test_a_rule_fitted_on_a_negated_risk_warns_of_the_risk_itself():
    risk = np.random.default_rng(0).uniform(1, 10, N) + GROUP
    groups = {"sensitive_features": GROUP}
    requirement = Requirement.four_fifths(1)
    rule = FairRule.from_scores(
        None, -risk, requirements=requirement, threshold=-5, use_groups=True, **groups
    )
    with pytest.warns(FairnessWarning, match="pass -score here too"):
        rule.decide(risk, **groups)
    assert 0.3 < rule.decide(-risk, **groups).mean() < 0.5
    # The best possible score gives no warning, for one person or among others.
    assert rule.decide([0], sensitive_features=[1]).all()
    assert rule.decide(1 - np.floor(risk), **groups).any()


def test_booleans_are_refused_where_true_could_mean_yes_or_the_pos_label_no():
    options = {"sensitive_features": GROUP, "pos_label": "No", **FOUR_FIFTHS}
    for y in (None, np.where(Y, "Yes", "No")):
        with pytest.raises(ValueError, match="True could mean yes"):
            wasserstein_fairness_test(y, y_pred=DECISION.astype(bool), **options)


def test_outer_edges_that_leave_bands_empty_change_no_result():
    plain, with_outer = (review_by_age(AGE, bands={"age": e}) for e in ([40], [0, 18, 40, 100]))
    assert plain.verdict == with_outer.verdict == "satisfied"
    assert with_outer.results[0].ratio == plain.results[0].ratio
    assert list(with_outer.results[0].by_group["group"]) == ["18 to 39", "40 to 99"]


def test_score_parity_with_a_reference_does_not_claim_the_widest_gap_of_all():
    group = AGE % 3
    score = np.random.default_rng(0).normal(group)
    options = {"criterion": "score_parity", "tolerance": 0.1, "reference": 1, "side": "above"}
    result = wasserstein_fairness_test(None, score, sensitive_features=group, **options)
    assert "widest gap to the reference" in " ".join(result.summary().split())


def test_the_contents_of_a_document_say_who_is_harmed():
    options = {"sensitive_features": GROUP, "requirements": Requirement.four_fifths(1)}
    with caveats_ignored():
        review = FairnessReview.from_predictions(None, DECISION * (GROUP == 1), **options)
    contents = render_html([review, review_by_age(AGE)]).partition("</nav>")[0]
    assert contents.count("below the required 0.8") == 1


def test_a_rare_code_is_refused_if_it_swamps_a_small_band():
    with pytest.raises(ValueError, match="is 999 on 20 rows"):
        review_by_age(np.where(np.arange(N) < 20, 999, AGE), bands={"age": [69]})


def test_a_code_among_amounts_is_refused_but_a_cap_is_not():
    rng = np.random.default_rng(0)
    expected = rng.uniform(0.5, 1.5, N)
    options = {"sensitive_features": GROUP, "criterion": "mean_calibration_parity"}
    with pytest.raises(ValueError, match="is 99 on 600 rows"):
        wasserstein_fairness_test(np.where(IS_CODED, 99, AGE % 4), expected, **options)
    capped = np.minimum(rng.exponential(300 * expected), 999)
    assert wasserstein_fairness_test(capped, 300 * expected, **options).n_samples == N


def test_codes_turned_into_text_by_way_of_floats_are_the_same_groups():
    mixed = np.array([[0, "0.0", "0"], [1.0, "1.0", "1"]], dtype=object)[GROUP, AGE % 3]
    plain, merged = (
        wasserstein_fairness_test(None, y_pred=DECISION, sensitive_features=each, **FOUR_FIFTHS)
        for each in (GROUP, mixed)
    )
    assert sorted(merged.by_group["rate"]) == sorted(plain.by_group["rate"])


@pytest.mark.parametrize(("n_times", "is_named"), [(1, True), (0.05, False)])
def test_an_open_verdict_names_a_small_best_off_group(n_times, is_named):
    review = FairnessReview.from_predictions(
        None,
        [1, 0, 1, 0],
        sensitive_features=["large", "large", "small", "small"],
        counts=[2000 * n_times, 8000 * n_times, 88, 312],
        requirements=Requirement.four_fifths(1),
    )
    assert review.verdict == "inconclusive"
    assert ("More rows of small would help" in " ".join(review.summary().split())) == is_named


def test_a_models_decisions_show_groups_left_in_the_order_from_before_a_shuffle():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=N)
    rows = pd.DataFrame({"x": rng.normal(group)})
    model = LogisticRegression().fit(rows, rows["x"] > 0.5)
    shuffled = rows.sample(frac=1, random_state=0)
    test = WassersteinFairnessTest(model, **FOUR_FIFTHS)
    with pytest.raises(ValueError, match="unrelated to the decisions"):
        test.fit(shuffled, None, sensitive_features=group)
    test.fit(shuffled, None, sensitive_features=group[shuffled.index])
    assert test.result_.verdict == "violated"
