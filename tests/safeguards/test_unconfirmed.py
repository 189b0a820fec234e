"""Audits that would pass for a reason other than fairness."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_wfair import (
    FairnessComparison,
    FairnessMonitor,
    FairnessReview,
    FairnessWarning,
    FairRule,
    FairScoreRegressor,
    FairSearchCV,
    FairThresholdClassifier,
    Requirement,
    WassersteinFairnessTest,
    wasserstein_fairness_test,
)
from tests.safeguards.rows import FOUR_FIFTHS, GROUP, SCORE, N, X, Y
from tests.samples import caveats_ignored

OWN, NEW = slice(0, N // 2), slice(N // 2, N)
MODEL = LogisticRegression().fit(X, Y)
# One group is approved 0.6 times as often, but the rates of high risk have a ratio of 0.85.
RISK = np.where(np.arange(N) % 100 < np.where(GROUP == 1, 82, 70), 0.9, 0.1)


@pytest.mark.parametrize("pos_label", [0, False, -1, "No"])
def test_scores_alone_are_not_taken_to_be_for_the_negative_class(pos_label):
    requirement = Requirement.four_fifths(pos_label)
    shared = {"sensitive_features": GROUP, "threshold": 0.5}
    unclear = pytest.raises(ValueError, match="high scores or the low ones")
    with unclear:
        wasserstein_fairness_test(None, RISK, pos_label=pos_label, **FOUR_FIFTHS, **shared)
    with unclear:
        FairnessReview.from_predictions(None, y_score=RISK, requirements=requirement, **shared)
    with unclear:
        FairRule.from_scores(None, RISK, X=X, requirements=requirement, **shared)


def test_each_remedy_for_a_risk_score_finds_the_violation():
    shared = {"sensitive_features": GROUP, **FOUR_FIFTHS}
    negated = wasserstein_fairness_test(None, -RISK, threshold=-0.5, **shared)
    decided = wasserstein_fairness_test(
        None, RISK, y_pred=(RISK > 0.5).astype(int), threshold=0.5, pos_label=0, **shared
    )
    approved = pd.Series(RISK < 0.5).groupby(GROUP).mean()
    for result in (negated, decided):
        assert result.verdict == "violated"
        assert result.ratio == pytest.approx(approved.min() / approved.max())


def test_a_gap_is_the_same_for_either_class_so_scores_alone_are_accepted():
    result = wasserstein_fairness_test(
        None,
        RISK,
        threshold=0.5,
        pos_label=0,
        sensitive_features=GROUP,
        criterion="demographic_parity",
        tolerance=0.05,
    )
    assert result.verdict == "violated"


@pytest.fixture(scope="module")
def repaired():
    with_room = Requirement("demographic_parity", min_ratio=0.9)
    with caveats_ignored():
        return FairThresholdClassifier(MODEL, with_room).fit(X[OWN], Y[OWN], GROUP[OWN])


@pytest.mark.parametrize("change", ["none", "shuffled", "polars", "no labels"])
def test_a_repair_is_not_confirmed_by_its_own_rows(repaired, change):
    rows = np.arange(N // 2)
    if change == "shuffled":
        rows = np.random.default_rng(0).permutation(rows)
    own = X.iloc[rows]
    if change == "polars":
        own = pl.DataFrame(own.to_dict("list"))
    labels = None if change == "no labels" else Y.to_numpy()[rows]
    with pytest.warns(FairnessWarning, match="rows on which the repair was fitted"):
        review = FairnessReview.from_estimator(
            repaired,
            own,
            labels,
            sensitive_features=GROUP.to_numpy()[rows],
            requirements=Requirement.four_fifths(1),
        )
    assert review.verdict == "inconclusive"
    with pytest.raises(AssertionError, match="cannot confirm"):
        review.assert_not_violated()


def test_as_many_new_rows_confirm_a_repair(repaired):
    test = WassersteinFairnessTest(repaired, **FOUR_FIFTHS)
    assert test.fit(X[NEW], Y[NEW], GROUP[NEW]).result_.verdict == "satisfied"


def test_a_repair_of_scores_is_not_confirmed_by_its_own_rows():
    repair = FairScoreRegressor(
        LinearRegression().fit(X, SCORE),
        Requirement("mean_score_parity", tolerance=0.2),
        use_groups=True,
    )
    with caveats_ignored():
        repair.fit(X[OWN], None, GROUP[OWN])

    def verdict(rows):
        requirement = Requirement("mean_score_parity", tolerance=0.5)
        return FairnessReview.from_estimator(
            repair, X[rows], SCORE[rows], sensitive_features=GROUP[rows], requirements=requirement
        ).verdict

    with pytest.warns(FairnessWarning, match="rows on which the repair was fitted"):
        assert verdict(OWN) == "inconclusive"
    assert verdict(NEW) == "satisfied"


def test_a_comparison_without_labels_calls_no_model_trained_on_its_rows():
    models = {"old": MODEL, "new": LogisticRegression(C=1e-3).fit(X[OWN], Y[OWN])}
    with caveats_ignored():
        comparison = FairnessComparison.from_estimators(
            models, X, None, sensitive_features=GROUP, requirements=Requirement.four_fifths(1)
        )
    assert comparison.to_dict()["looks_trained"] == []
    assert "looks trained" not in comparison.summary()


def test_quartiles_that_hide_a_value_fail_the_gate_of_an_inconclusive_review():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, 4000)
    # The oldest quartile is near the limit as a whole.
    chance = np.select([age == 59, age >= 50], [0.0, 0.45], 0.5)
    shared = {"sensitive_features": {"age": age}, "requirements": Requirement.four_fifths(True)}
    selected = rng.random(4000) < chance
    banded = FairnessReview.from_predictions(None, selected, bands={"age": [30, 40, 50]}, **shared)
    assert banded.verdict == "inconclusive"
    with pytest.warns(FairnessWarning, match="hide single values.*59"):
        review = FairnessReview.from_predictions(None, selected, **shared)
    with pytest.raises(AssertionError, match="hide single values"):
        review.assert_not_violated()


def test_ages_that_make_tiny_groups_ask_for_bands():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 600)
    shared = {"y_pred": rng.random(600) < 0.5, "n_resamples": 99, **FOUR_FIFTHS}
    with pytest.warns(FairnessWarning, match='bands={"age"'):
        wasserstein_fairness_test(None, sensitive_features={"age": age}, **shared)
    # The test suite turns any warning from these into an error.
    wasserstein_fairness_test(None, sensitive_features={"age": age}, bands={"age": [40]}, **shared)
    wasserstein_fairness_test(None, sensitive_features={"clinic": age.astype(str)}, **shared)
    wasserstein_fairness_test(None, sensitive_features={"clinic": age % 13}, **shared)


def test_a_default_pos_label_that_hides_a_violation_gives_a_warning():
    shared = {"y_pred": (RISK > 0.5).astype(int), "sensitive_features": GROUP, **FOUR_FIFTHS}
    with pytest.warns(FairnessWarning, match="For the decision 0, the ratio breaks"):
        assert wasserstein_fairness_test(None, **shared).verdict == "satisfied"
    assert wasserstein_fairness_test(None, pos_label=0, **shared).verdict == "violated"
    with pytest.warns(FairnessWarning, match="For the decision 0"):
        wasserstein_fairness_test(None, reference=0, side="below", **shared)
    assert not wasserstein_fairness_test(None, pos_label=1, **shared).notes
    assert not wasserstein_fairness_test(None, **shared | {"min_ratio": 0.5}).notes


def test_a_default_pos_label_warns_even_if_the_other_ratio_is_not_shown_to_fail():
    shared = {"y_pred": [0, 1, 0, 1], "sensitive_features": list("FFMM"), **FOUR_FIFTHS}
    with pytest.warns(FairnessWarning, match="For the decision 0, the ratio breaks"):
        wasserstein_fairness_test(None, counts=[231, 769, 300, 700], **shared)
    assert not wasserstein_fairness_test(None, counts=[240, 760, 300, 700], **shared).notes


@pytest.mark.filterwarnings("ignore:The volumes differ")
def test_a_comparison_warns_if_the_other_decision_gets_less_fair():
    group = np.repeat([0, 1], 1000)
    rank = np.tile(np.arange(1000), 2)

    def compare(new, **options):
        decisions = {"old": rank < np.array([100, 250])[group], "new": rank < np.array(new)[group]}
        requirement = Requirement("demographic_parity", min_ratio=0.8, **options)
        return FairnessComparison.from_predictions(
            None, decisions, sensitive_features=group, requirements=requirement
        )

    # The rates of False go from 0.90 and 0.75 to 0.60 and 0.35.
    with pytest.warns(FairnessWarning, match="False, 'new' lowers the ratio from 0.833 to 0.583"):
        assert compare([400, 650]).table["verdict"].tolist() == ["fairer"]
    assert compare([400, 650], pos_label=False).table["verdict"].tolist() == ["less fair"]
    # The test suite turns any warning from these into an error.
    compare([400, 650], pos_label=True)
    compare([200, 250])


@pytest.mark.parametrize("comparison", [{}, {"reference": "M", "side": "below"}])
def test_a_monitor_warns_of_a_default_pos_label(comparison):
    def gate(counts, **options):
        monitor = FairnessMonitor(
            Requirement("demographic_parity", min_ratio=0.8, **comparison, **options)
        )
        monitor.update(None, [0, 1, 0, 1], sensitive_features=list("FFMM"), counts=counts, period=1)
        monitor.assert_not_violated()

    with pytest.warns(FairnessWarning, match="For the decision 0, the ratio breaks"):
        gate([80, 920, 160, 840])
    # The test suite turns any warning from these into an error.
    gate([80, 920, 160, 840], pos_label=1)
    gate([14, 86, 19, 81])


def test_a_confidence_level_is_refused_as_alpha():
    with pytest.raises(ValueError, match=r"alpha must be above 0 and under 0\.5"):
        wasserstein_fairness_test(Y, SCORE, threshold=0, sensitive_features=GROUP, alpha=0.95)


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_decisions_coded_against_the_labels_make_no_coin_an_alternative():
    coin = np.random.default_rng(0).random(N) < 0.5
    with pytest.warns(FairnessWarning, match="For 'old'.*opposite decision"):
        comparison = FairnessComparison.from_predictions(
            1 - Y,
            {"old": SCORE > 0.5, "coin": coin},
            sensitive_features=GROUP,
            requirements=Requirement.four_fifths(True),
        )
    assert comparison.alternatives == []
    with pytest.raises(AssertionError, match="could not be compared"):
        comparison.assert_no_regression()


def test_a_search_and_a_repair_warn_of_a_default_pos_label_too():
    is_risky = RISK > 0.5
    features = pd.DataFrame({"risk": RISK})
    ratio = Requirement("demographic_parity", min_ratio=0.8)
    grid = GridSearchCV(
        LogisticRegression(), {"C": [1, 10]}, cv=KFold(shuffle=True, random_state=0)
    )
    with pytest.warns(FairnessWarning, match="For the decision False"):
        FairSearchCV(grid, requirements=ratio).fit(features, is_risky, sensitive_features=GROUP)
    model = LogisticRegression().fit(features, is_risky)
    with pytest.warns(FairnessWarning, match="For the decision False"):
        FairThresholdClassifier(model, ratio, held_out=True).fit(features, None, GROUP)


def test_shuffled_decisions_beside_labels_give_a_warning():
    decisions = (SCORE > 0.5).to_numpy(int)
    shared = {"sensitive_features": np.arange(N) % 2, "pos_label": 1, **FOUR_FIFTHS}
    shuffled = np.random.default_rng(0).permutation(decisions)
    with pytest.warns(FairnessWarning, match="no better than chance"):
        wasserstein_fairness_test(Y, y_pred=shuffled, **shared)
    assert not wasserstein_fairness_test(Y, y_pred=decisions, **shared).notes


@pytest.mark.parametrize("percent", [0.5, 1, 5])
def test_a_loss_of_accuracy_in_percent_is_refused(percent):
    with pytest.raises(ValueError, match="no better than chance"):
        FairnessComparison.from_predictions(
            Y,
            {"old": SCORE > 0.5, "new": SCORE > 0.4},
            sensitive_features=GROUP,
            requirements=Requirement.four_fifths(True),
            max_loss=percent,
        )
