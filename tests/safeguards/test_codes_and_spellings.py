"""Codes for unknown and second spellings are refused, and look-alikes are not."""

import numpy as np
import pytest

from sklearn_wfair import (
    FairnessMonitor,
    FairnessReview,
    Requirement,
    wasserstein_fairness_test,
)
from tests.safeguards.rows import DECISION, FOUR_FIFTHS, GROUP, N, Y
from tests.samples import caveats_ignored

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
