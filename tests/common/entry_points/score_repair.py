"""The repairs of scores: blind points, maps and recalibration."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from sklearn_wfair import FairScoreClassifier, FairScoreRegressor, FairScoreRule, Requirement
from tests.common.entry_points.repair import is_certified
from tests.common.entry_points.scores import OWN_REQUIREMENTS, on_scores
from tests.common.protocol import Answer, EntryPoint

_MEANS = Requirement("mean_score_parity", tolerance=0.06)
_CUTOFFS = Requirement("score_parity", tolerance=0.15)
_CALIBRATION = Requirement("mean_calibration_parity", min_ratio=0.8)


class AsRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model.fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict_proba(X)[:, 1]

    def __sklearn_is_fitted__(self):
        return True


def options_for(requirement, case):
    """A case that is about missing labels needs a criterion that uses them."""
    requirement = _CALIBRATION if case.requirement.criterion == "equal_opportunity" else requirement
    requirement = replace(requirement, pos_label=case.requirement.pos_label)
    use_groups = requirement.criterion != "mean_score_parity"
    return {
        "requirements": requirement,
        "use_groups": use_groups,
        "on_failure": "closest",
    } | case.options


def classifier(case):
    fair = FairScoreClassifier(case.model, **options_for(_MEANS, case))
    return fair.fit(case.X, case.y, case.groups, **case.design)


def regressor(case):
    fair = FairScoreRegressor(AsRegressor(case.model), prefit=True, **options_for(_CUTOFFS, case))
    return fair.fit(
        case.X,
        case.y if case.requirement.pos_label in (None, 1) else None,
        case.groups,
        **case.design,
    )


def rule(case):
    options = options_for(_CALIBRATION, case) | case.design
    return FairScoreRule.from_scores(
        case.y, case.y_score, sensitive_features=case.groups, **options
    )


def answer(result):
    stored = result.to_dict()
    exact = {name: stored[name] for name in ("certified", "n_rows")}
    exact["values"] = np.sort(stored["requirements"][0]["groups"]["after"]).round(5)
    return Answer(exact)


def gap_before(requirement, case, result):
    before = result.to_dict()["requirements"][0]["before"]["gap"]
    return before, on_scores(requirement, case).gap


ENTRY_POINTS = [
    EntryPoint(
        name,
        (name,),
        run,
        answer,
        is_certified,
        beside_plain_test=partial(gap_before, requirement),
        refuses=("control_features",),
        reads="scores" if run is rule else "model",
        skips=OWN_REQUIREMENTS,
    )
    for name, run, requirement in (
        ("FairScoreClassifier", classifier, _MEANS),
        ("FairScoreRegressor", regressor, _CUTOFFS),
        ("FairScoreRule", rule, _CALIBRATION),
    )
]
