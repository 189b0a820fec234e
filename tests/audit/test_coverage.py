"""No verdict says more than the rows that it rests on."""

import numpy as np
import pytest

from sklearn_wfair import (
    FairnessReview,
    FairnessWarning,
    Requirement,
    UndefinedFairnessWarning,
    wasserstein_fairness_test,
)

RNG = np.random.default_rng(0)
N = 8000
GROUP = RNG.choice(["a", "b"], N)
Y = RNG.integers(2, size=N)
# The true positive rates are 0.85 and 0.6.
APPROVED = (RNG.random(N) < np.where(Y == 0, 0.3, np.where(GROUP == "a", 0.85, 0.6))).astype(int)
FAIR = (RNG.random(N) < np.where(Y == 0, 0.3, 0.8)).astype(int)
OPPORTUNITY = Requirement("equal_opportunity", tolerance=0.1)
PARITY = Requirement("demographic_parity", tolerance=0.1)


def review(y, y_pred, requirement, groups=GROUP, **options):
    return FairnessReview.from_predictions(
        y, y_pred, sensitive_features=groups, requirements=requirement, nan_policy="omit", **options
    )


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    "is_known",
    [APPROVED == 1, (APPROVED == 1) | (np.arange(N) % 20 == 0), (APPROVED == 1) | (GROUP == "a")],
    ids=["approved only", "and a few others", "in one group only"],
)
def test_labels_that_depend_on_the_decision_are_never_satisfied(is_known):
    with pytest.warns(FairnessWarning, match="label is missing depends on the model's output"):
        found = review(
            np.where(is_known, Y, np.nan), APPROVED, Requirement("equal_opportunity", tolerance=0.2)
        )
    assert found.verdict == "inconclusive"
    for gate in (found.assert_satisfied, found.assert_not_violated):
        with pytest.raises(AssertionError, match="label is missing depends"):
            gate()


def test_precision_needs_labels_for_the_approved_alone():
    labels = np.where(FAIR == 1, Y, np.nan)
    found = review(labels, FAIR, Requirement("predictive_parity", tolerance=0.1))
    assert (found.verdict, found.table["share_covered"][0]) == ("satisfied", 1)
    with pytest.warns(FairnessWarning, match="covers 0% of the people"):
        assert (
            review(labels, FAIR, Requirement("sufficiency", tolerance=0.1)).verdict != "satisfied"
        )


def test_labels_missing_at_random_only_reduce_the_stated_share():
    found = review(np.where(np.arange(N) % 5 == 0, np.nan, Y), FAIR, OPPORTUNITY)
    assert found.verdict == "satisfied"
    assert found.table["share_covered"][0] == pytest.approx(0.8, abs=0.001)
    assert "The verdict covers 80% of the people." in words(found.summary())


@pytest.mark.parametrize("decision", [0, 1])
def test_a_model_with_one_decision_fails_the_gate_and_says_why(decision):
    with pytest.warns(FairnessWarning, match="same decision"):
        found = review(Y, np.full(N, decision), PARITY)
    assert found.verdict == "inconclusive"
    with pytest.raises(AssertionError, match="same decision"):
        found.assert_satisfied()


@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_approving_only_an_excluded_group_is_one_decision_too():
    groups = np.where(np.arange(N) < 20, "few", GROUP)
    with pytest.warns(FairnessWarning, match="compared groups gets the same decision"):
        found = review(Y, (groups == "few").astype(int), PARITY, groups, min_group_size=100)
    assert found.verdict == "inconclusive"


def test_the_share_is_of_the_population_that_weights_stand_for():
    is_known = np.arange(N) % 10 > 0
    with pytest.warns(FairnessWarning, match="covers 8.2% of the people"):
        found = review(
            Y,
            FAIR,
            PARITY,
            np.where(is_known, GROUP, None),
            survey_weight=np.where(is_known, 1, 100),
        )
    assert found.verdict == "inconclusive"


def test_no_labels_at_all_is_named_as_the_cause():
    with pytest.warns(UndefinedFairnessWarning, match="No row has a label"):
        wasserstein_fairness_test(
            np.full(N, np.nan), y_pred=FAIR, sensitive_features=GROUP, nan_policy="omit"
        )
