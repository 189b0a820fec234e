"""The test and the review, on a model and on its predictions."""

import numpy as np

from sklearn_wfair import FairnessReview, WassersteinFairnessTest, wasserstein_fairness_test
from tests.common.protocol import Answer, EntryPoint, gate_opens


def on_predictions(case):
    return wasserstein_fairness_test(
        case.y,
        case.y_score,
        threshold=0.5,
        sensitive_features=case.groups,
        solver="sort",
        **case.criterion_options | case.design | case.options,
    )


def on_model(case):
    test = WassersteinFairnessTest(case.model, **case.criterion_options | case.options)
    return test.fit(case.X, case.y, case.groups, **case.design).result_


def result_answer(result):
    groups = result.by_group
    exact = {name: getattr(result, name) for name in ("verdict", "gap", "ratio", "n_samples")}
    exact |= {name: getattr(result, name) for name in ("statistic", "equivalence_pvalue")}
    exact |= {name: np.sort(groups[name]) for name in ("rate", "ci_low", "ci_high")}
    exact["group_verdicts"] = sorted(groups["verdict"])
    return Answer(exact, {"pvalue": result.pvalue})


def review_of_model(case):
    return FairnessReview.from_estimator(
        case.model,
        case.X,
        case.y,
        sensitive_features=case.groups,
        requirements=case.requirement,
        **case.design | case.options,
    )


def review_of_predictions(case):
    return FairnessReview.from_predictions(
        case.y,
        y_score=case.y_score,
        threshold=0.5,
        sensitive_features=case.groups,
        requirements=case.requirement,
        **case.design | case.options,
    )


def review_answer(review):
    exact = {name: review.table[name][0] for name in ("gap", "ratio")}
    exact["verdict"] = review.verdict
    exact["review_verdicts"] = sorted(review.groups["verdict"])
    exact["impact_ratios"] = np.sort(review.hiring_table["impact_ratio"])
    return Answer(exact, {"pvalue": review.table["pvalue"][0]})


def is_satisfied(result):
    return result.verdict == "satisfied" or "satisfied" in result.by_group["verdict"]


def review_approves(review):
    says_so = review.verdict == "satisfied" or "satisfied" in review.groups["verdict"]
    return says_so or gate_opens(review.assert_satisfied) or gate_opens(review.assert_not_violated)


def interval_width(table):
    return np.mean(table["ci_high"] - table["ci_low"])


def result_uncertainty(result):
    return interval_width(result.by_group)


def review_uncertainty(review):
    return interval_width(review.groups)


ENTRY_POINTS = [
    EntryPoint(
        "test of predictions",
        ("wasserstein_fairness_test", "FairnessTestResult"),
        on_predictions,
        result_answer,
        is_satisfied,
        reads="scores",
        uncertainty=result_uncertainty,
    ),
    EntryPoint(
        "test of a model",
        ("WassersteinFairnessTest",),
        on_model,
        result_answer,
        is_satisfied,
        uncertainty=result_uncertainty,
    ),
    EntryPoint(
        "review of a model",
        ("FairnessReview",),
        review_of_model,
        review_answer,
        review_approves,
        uncertainty=review_uncertainty,
    ),
    EntryPoint(
        "review of predictions",
        ("FairnessReview",),
        review_of_predictions,
        review_answer,
        review_approves,
        reads="scores",
        uncertainty=review_uncertainty,
    ),
]
