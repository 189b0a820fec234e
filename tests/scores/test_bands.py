"""Calibration by band, error parity, and reports on values that have no worse side."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error

from sklearn_wfair import FairnessComparison, FairnessReview, Requirement, wasserstein_fairness_test
from tests.simulation.score_repair_cases import People, calibration_ratio, prices, risks

RNG = np.random.default_rng(0)
FLAT = risks(20_000, RNG)
PRICES = prices(4000, RNG)


def audit(people, criterion, score=None, **options):
    score = people.score if score is None else score
    return wasserstein_fairness_test(
        people.y, score, sensitive_features=people.group, criterion=criterion, **options
    )


def one_line(text):
    return " ".join(text.split())


def test_a_flattened_score_is_violated_though_its_total_is_right():
    banded, overall = (
        audit(FLAT, name, min_ratio=0.8)
        for name in ("calibration_parity", "mean_calibration_parity")
    )
    assert (banded.verdict, overall.verdict) == ("violated", "satisfied")
    assert banded.by_group["rate"] == pytest.approx(overall.by_group["rate"])
    assert "Among low scores" in one_line(banded.summary())


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.5, 0.3, 0.2)])
def test_the_ratio_is_the_smallest_in_any_pairs_own_bands(shares):
    people = risks(15_000, np.random.default_rng(1), shares, shift=0.5)
    observed = People(people.X, people.group, people.score, people.y, people.y)
    expected = calibration_ratio(people.score, observed)
    assert audit(people, "calibration_parity").ratio == pytest.approx(expected, rel=0.01)


def test_one_wrong_curve_that_the_groups_share_is_no_breach_within_bands():
    people = risks(200_000, np.random.default_rng(2), shift=0.3, slope=1.0)
    assert (
        audit(people, "calibration_parity", people.truth**0.7, min_ratio=0.8).verdict == "satisfied"
    )


def test_many_groups_share_their_bands():
    people = risks(40_000, np.random.default_rng(3), (1 / 8,) * 8)
    result = audit(people, "calibration_parity", min_ratio=0.8)
    assert result.verdict == result.by_group["verdict"][-1] == "violated"


@pytest.mark.filterwarnings("ignore:The scores of")
def test_a_flattened_challenger_is_less_fair():
    comparison = FairnessComparison.from_predictions(
        FLAT.y,
        y_score={"right": FLAT.truth, "flat": FLAT.score},
        sensitive_features=FLAT.group,
        requirements=Requirement("calibration_parity", min_ratio=0.8),
        metric="auc",
    )
    assert comparison.table["verdict"].tolist() == ["less fair"]


def test_risks_that_are_too_high_for_everyone_are_said_so_beside_the_verdict():
    people = risks(60_000, np.random.default_rng(4), slope=1.0)
    y = (np.random.default_rng(5).random(60_000) < people.score / 3).astype(int)
    review = FairnessReview.from_predictions(
        y,
        y_score=people.score,
        sensitive_features=people.group,
        requirements=Requirement("mean_calibration_parity", min_ratio=0.8),
    )
    assert review.verdict == "satisfied"
    for result in (review, review.results[0]):
        assert "too high in every group: outcomes are 0.3" in one_line(result.summary())


def test_error_parity_compares_mean_absolute_errors_and_names_the_higher():
    result = audit(PRICES, "error_parity", min_ratio=0.95)
    rows = pd.DataFrame({"y": PRICES.y, "score": PRICES.score}).groupby(PRICES.group)
    expected = [mean_absolute_error(own["y"], own["score"]) for _, own in rows]
    assert result.by_group["rate"] == pytest.approx(expected)
    assert result.by_group["verdict"].tolist() == ["reference", "violated"]


def test_both_ends_of_a_failing_pair_of_prices_are_marked():
    result = audit(PRICES, "mean_score_parity", min_ratio=0.9)
    assert result.by_group["verdict"].tolist() == ["violated", "violated"]
    assert result.by_group["fails_against"].tolist() == [1, 0]


def test_a_group_on_the_other_side_shows_its_real_difference():
    requirement = Requirement("mean_score_parity", tolerance=1, reference=1, side="above")
    review = FairnessReview.from_predictions(
        None, y_score=PRICES.score, sensitive_features=PRICES.group, requirements=requirement
    )
    lower, higher = review.groups["rate"]
    for result in (review, review.results[0]):
        assert f"{lower - higher:.3f}" in result.summary()
