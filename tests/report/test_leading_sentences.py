"""The first sentences of a report point at the right groups."""

import numpy as np
import pytest

from sklearn_wfair import (
    FairnessReview,
    Requirement,
    wasserstein_fairness_test,
)
from sklearn_wfair.report import render_html


def test_score_parity_with_a_reference_does_not_claim_the_widest_gap_of_all():
    group = np.arange(6000) % 3
    score = np.random.default_rng(0).normal(group)
    options = {"criterion": "score_parity", "tolerance": 0.1, "reference": 1, "side": "above"}
    result = wasserstein_fairness_test(None, score, sensitive_features=group, **options)
    assert "widest gap to the reference" in " ".join(result.summary().split())


def test_the_contents_of_a_document_say_who_is_harmed():
    options = {"sensitive_features": [*"aabb"], "requirements": Requirement.four_fifths(1)}
    reviews = [
        FairnessReview.from_predictions(None, [1, 0, 1, 0], counts=counts, **options)
        for counts in ([200, 800, 500, 500], [500, 500, 500, 500])
    ]
    contents = render_html(reviews).partition("</nav>")[0]
    assert contents.count("below the required 0.8") == 1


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


@pytest.mark.parametrize(
    ("side", "outside"),
    [("below", [("F", "B")]), ("above", [("F", "W"), ("M", "B")])],
)
def test_the_hiring_table_holds_groups_to_the_limit_against_their_control_group(side, outside):
    # The rates are 0.30, 0.60 and 0.60, against 0.45 for the control group.
    review = FairnessReview.from_predictions(
        None,
        [1] * 4 + [0] * 4,
        sensitive_features={"sex": [*"FFMM"] * 2, "race": [*"BWBW"] * 2},
        counts=[1800, 3600, 3600, 2700, 4200, 2400, 2400, 3300],
        requirements=Requirement(
            "demographic_parity", min_ratio=0.8, reference={"sex": "M", "race": "W"}, side=side
        ),
    )
    table = review.hiring_table
    assert review.verdict == "satisfied"
    assert table["category"][table["outside_limit"]].tolist() == outside
    assert table["category"][table["shown_outside"]].tolist() == outside
    assert "no requirement names" in " ".join(review.summary().split())


def test_the_hiring_table_finds_the_control_group_of_an_intersection_in_any_order():
    review = FairnessReview.from_predictions(
        None,
        [1] * 4 + [0] * 4,
        sensitive_features={"sex": [*"FFMM"] * 2, "race": [*"BWBW"] * 2},
        counts=[1800, 3600, 3600, 2700, 4200, 2400, 2400, 3300],
        requirements=Requirement.four_fifths(1, by=("race", "sex"), reference=("W", "M")),
    )
    table = review.hiring_table
    assert table["category"][table["shown_outside"]].tolist() == [("F", "B")]
