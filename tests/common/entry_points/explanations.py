"""The explanation of a gap, and the projection."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import WassersteinFairnessTest, explain_gap
from tests.common.entry_points.audits import on_predictions
from tests.common.protocol import Answer, EntryPoint


def explain(case):
    return explain_gap(
        case.model,
        case.X,
        case.y,
        sensitive_features=case.groups,
        criterion=case.requirement.criterion,
        n_pairs=200,
        **case.design | case.options,
    )


def explanation_answer(explanation):
    """The model uses one feature, so no figure depends on which pairs are drawn."""
    exact = {name: np.sort(explanation.gaps[name]) for name in ("gap_low", "gap_high", "pvalue")}
    exact["gap_pvalues"] = exact.pop("pvalue")
    for name in ("contribution", "sampling_error"):
        exact[name] = np.sort(explanation.table[name]).round(8)
    return Answer(exact)


def project(case):
    """Projects with a linear model that decides as the case's does."""
    model = LogisticRegression().fit(case.X, case.model.predict(case.X))
    is_score = np.array(list(getattr(case.X, "columns", ["score", "other"]))) == "score"
    model.coef_ = np.where(is_score, 1.0, 0.0)[None]
    model.intercept_ = np.array([-0.5])
    test = WassersteinFairnessTest(model, n_resamples=99, **case.criterion_options | case.options)
    return test.fit(case.X, case.y, case.groups, **case.design).project(case.X, cost="l2")


def projection_answer(projection):
    shifts = projection.feature_shift
    exact = {name: np.sort(shifts[name]) for name in ("mass", "mean_shift")}
    return Answer(exact | {"total_cost": projection.total_cost})


def explained_rates(case, explanation):
    gaps = explanation.gaps
    rates = np.unique([*gaps["rate"], *gaps["reference_rate"]])
    return rates, np.unique(on_predictions(case).by_group["rate"])


def projection_cost(case, projection):
    return projection.total_cost, on_predictions(case).statistic


ENTRY_POINTS = [
    EntryPoint(
        "explain_gap",
        ("explain_gap", "GapExplanation"),
        explain,
        explanation_answer,
        beside_plain_test=explained_rates,
        uncertainty=lambda explanation: explanation.table["sampling_error"].max(),
    ),
    EntryPoint(
        "project", ("Projection",), project, projection_answer, beside_plain_test=projection_cost
    ),
]
