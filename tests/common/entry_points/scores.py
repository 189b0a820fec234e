"""The criteria on scores, and the review's performance table."""

from dataclasses import replace
from functools import partial

import numpy as np

from sklearn_wfair import Requirement, wasserstein_fairness_test
from tests.common.entry_points.audits import (
    is_satisfied,
    result_answer,
    result_uncertainty,
    review_approves,
    review_of_model,
    review_uncertainty,
)
from tests.common.protocol import Answer, EntryPoint

# Each stands in for the case's own requirement, and is met by groups that are alike.
_REQUIREMENTS = [
    Requirement("score_parity", tolerance=0.15),
    Requirement("mean_score_parity", tolerance=0.05),
    Requirement("mean_calibration_parity", min_ratio=0.8),
    Requirement("auc_parity", tolerance=0.1),
    Requirement("calibration_parity", min_ratio=0.5),
    Requirement("error_parity", min_ratio=0.8),
]


def on_scores(requirement, case):
    # A case that is about missing labels needs a criterion that uses them.
    if case.requirement.criterion == "equal_opportunity" and requirement not in _REQUIREMENTS[2:]:
        requirement = _REQUIREMENTS[2]
    case = replace(case, requirement=requirement)
    options = case.criterion_options | case.design | case.options
    return wasserstein_fairness_test(
        case.y, case.y_score, sensitive_features=case.groups, **options
    )


def score_answer(result):
    answer = result_answer(result)
    pairs = result.pairwise()
    limits = {name: np.sort(pairs[name]) for name in ("difference_low", "difference_high")}
    # These p-values are not simulated.
    return Answer(answer.exact | answer.simulated | limits)


def review_of_scores(case):
    return review_of_model(replace(case, requirement=_REQUIREMENTS[2:]))


def performance_answer(review):
    table = review.performance
    figures = {name: np.sort(table[name]) for name in table.keys() - {"grouping", "group"}}
    (attribute,) = review.to_dict()["performance"]["curves"]["attributes"]
    for name in ("predicted", "observed", "observed_high"):
        points = [curve["points"][name] for curve in attribute["curves"]]
        figures[name] = np.sort(np.concatenate(points))
    return Answer(figures | {"overall": review.verdict})


def beside_review(requirement, case, _):
    """These entry points are the plain test, so a review of the model is held against them."""
    result = on_scores(requirement, replace(case, requirement=requirement))
    review = review_of_model(replace(case, requirement=requirement))
    return review.groups["rate"], result.by_group["rate"]


def performance_beside_test(case, review):
    without_controls = replace(case, control_features=None)
    tests = [on_scores(each, without_controls).by_group["rate"] for each in _REQUIREMENTS[2:4]]
    return [review.performance[name] for name in ("observed_over_expected", "auc")], tests


OWN_REQUIREMENTS = dict.fromkeys(
    ["test_a_limit_that_cannot_fail", "test_no_pos_label"], "It has requirements of its own."
)
ENTRY_POINTS = [
    *(
        EntryPoint(
            requirement.criterion,
            ("wasserstein_fairness_test",),
            partial(on_scores, requirement),
            score_answer,
            is_satisfied,
            beside_plain_test=partial(beside_review, requirement),
            uncertainty=result_uncertainty,
            reads="scores",
            skips=OWN_REQUIREMENTS,
        )
        for requirement in _REQUIREMENTS
    ),
    EntryPoint(
        "review of scores",
        ("FairnessReview",),
        review_of_scores,
        performance_answer,
        review_approves,
        beside_plain_test=performance_beside_test,
        uncertainty=review_uncertainty,
        skips=OWN_REQUIREMENTS,
    ),
]
