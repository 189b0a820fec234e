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
from tests.safeguards.rows import DECISION, FOUR_FIFTHS, GROUP, SCORE, N, X, Y
from tests.samples import caveats_ignored

TRAIN, TEST = train_test_split(np.arange(N), random_state=0)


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
    fails_gate(Y, DECISION == 0, match="opposite decision", **options)
    fails_gate(Y, 1 - DECISION, match="opposite decision", **options)
    on_labels = options | {"requirements": Requirement("equal_opportunity", tolerance=0.1)}
    fails_gate(Y, 1 - DECISION, match="opposite decision", **on_labels)
    # Approvals beside defaults are read rightly if the labels play no part.
    on_approvals = options | {"requirements": Requirement.four_fifths(1)}
    assert FairnessReview.from_predictions(Y, 1 - DECISION, **on_approvals).verdict == "satisfied"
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


def test_a_models_decisions_show_groups_left_in_the_order_from_before_a_shuffle():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=N)
    # X's own columns are checked too, but only the first twenty.
    rows = pd.DataFrame(np.zeros((N, 20))).add_prefix("unused").assign(x=rng.normal(group))
    model = LogisticRegression().fit(rows, rows["x"] > 0.5)
    shuffled = rows.sample(frac=1, random_state=0)
    test = WassersteinFairnessTest(model, **FOUR_FIFTHS)
    with pytest.raises(ValueError, match="unrelated to the decisions"):
        test.fit(shuffled, None, sensitive_features=group)
    test.fit(shuffled, None, sensitive_features=group[shuffled.index])
    assert test.result_.verdict == "violated"
