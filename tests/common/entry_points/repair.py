"""The repair, on a model and on its scores."""

from dataclasses import replace

import numpy as np

from sklearn_wfair import FairRule, FairThresholdClassifier
from tests.common.entry_points.audits import on_predictions
from tests.common.protocol import Answer, EntryPoint


def on_model(case):
    fair = FairThresholdClassifier(
        case.model, case.requirement, on_failure="closest", **case.options
    )
    return fair.fit(case.X, case.y, case.groups, **case.design)


def on_scores(case):
    return FairRule.from_scores(
        case.y,
        case.y_score,
        sensitive_features=case.groups,
        requirements=case.requirement,
        use_groups=True,
        on_failure="closest",
        **case.design | case.options,
    )


def answer(result):
    stored = result.to_dict()
    rule = stored["rule"]
    exact = {name: stored[name] for name in ("certified", "changed", "n_rows")}
    exact["cutoff"] = rule["cutoff"]
    exact["points"] = sorted(points for term in rule["terms"] for points in term["points"])
    exact["rates"] = np.sort(stored["requirements"][0]["groups"]["after"])
    return Answer(exact)


def is_certified(result):
    return result.to_dict()["certified"]


def gaps_before_and_after(case, result, decisions):
    (requirement,) = result.to_dict()["requirements"]
    ours = [requirement[when][name] for when in ("before", "after") for name in ("gap", "ratio")]
    audits = on_predictions(case), on_predictions(replace(case, y_score=0.25 + decisions / 2))
    return ours, [figure for audit in audits for figure in (audit.gap, audit.ratio)]


def gaps_of_model(case, fair):
    certifying = case.take(fair.calibration_indices_)
    return gaps_before_and_after(certifying, fair, fair.predict(certifying.X))


def gaps_of_scores(case, rule):
    decisions = rule.decide(case.y_score, sensitive_features=case.groups)
    return gaps_before_and_after(case, rule, decisions)


ENTRY_POINTS = [
    EntryPoint(
        name,
        (public_name,),
        run,
        answer,
        is_certified,
        beside_plain_test=gaps,
        refuses=("control_features",),
        reads="model" if run is on_model else "scores",
    )
    for name, public_name, run, gaps in (
        ("repair", "FairThresholdClassifier", on_model, gaps_of_model),
        ("repair of scores", "FairRule", on_scores, gaps_of_scores),
    )
]
