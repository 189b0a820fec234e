"""The scorer and the search over models."""

import numpy as np
from sklearn.model_selection import GridSearchCV

from sklearn_wfair import FairSearchCV, make_fairness_scorer
from tests.common.protocol import Answer, EntryPoint

FAILURE_SCORE = -1e6


def score(case):
    return {
        mode: make_fairness_scorer(mode=mode, requirements=case.requirement, **case.options)(
            case.model, case.X, case.y, sensitive_features=case.groups, **case.design
        )
        for mode in ("pvalue", "gap", "ratio", "filter")
    }


def scorer_answer(scores):
    exact = {"gap": -scores["gap"], "ratio": scores["ratio"], "filter": scores["filter"]}
    return Answer(exact, {"pvalue": scores["pvalue"]})


def search(case):
    fair = FairSearchCV(
        GridSearchCV(case.model, {}, cv=2),
        requirements=case.requirement,
        on_failure="closest",
        **case.options,
    )
    return fair.fit(case.X, case.y, case.groups, **case.design)


def search_answer(fitted):
    results = fitted.results_
    names = ("gap", "ratio", "verdict", "equivalence_pvalue")
    return Answer({name: results[name][0] for name in names}, {"pvalue": results["pvalue"][0]})


def search_approves(fitted):
    return bool(fitted.results_["passed"].any() or np.any(fitted.tests_["verdict"] == "satisfied"))


ENTRY_POINTS = [
    EntryPoint(
        "scorer",
        ("make_fairness_scorer",),
        score,
        scorer_answer,
        lambda scores: max(scores.values()) > FAILURE_SCORE,
        has_reports=False,
    ),
    EntryPoint(
        "model search",
        ("FairSearchCV",),
        search,
        search_answer,
        search_approves,
        skips={"test_training_rows": "It trains its own models."},
    ),
]
