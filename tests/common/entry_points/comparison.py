"""The comparison: the case's model challenges a baseline that disfavours the first group."""

import narwhals as nw
import numpy as np

from sklearn_wfair import FairnessComparison
from tests.common.protocol import Answer, EntryPoint, ScoreModel, gate_opens


class AlsoNeedsOther(ScoreModel):
    def predict(self, X):
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame = isinstance(frame, nw.DataFrame)
        other = frame["other"].to_numpy() if is_frame else np.asarray(X, dtype=float)[:, 1]
        return np.where(other > -0.3, super().predict(X), self.classes_[0])


def baseline(case):
    return AlsoNeedsOther(classes=tuple(case.model.classes_)).fit(None, None)


def shared_arguments(case):
    arguments = {"sensitive_features": case.groups, "requirements": case.requirement}
    return arguments | case.design | case.options


def of_models(case):
    models = {"current": baseline(case), "new": case.model}
    return FairnessComparison.from_estimators(models, case.X, case.y, **shared_arguments(case))


def of_predictions(case):
    decisions = {"current": baseline(case).predict(case.X), "new": case.y_pred}
    return FairnessComparison.from_predictions(case.y, decisions, **shared_arguments(case))


def answer(comparison):
    table = comparison.table
    exact = {name: table[name][0] for name in ("gap", "ratio", "change_low", "change_high")}
    exact["is_fairer"] = table["verdict"][0]
    exact["pvalue_of_change"] = table["pvalue"][0]
    exact["performance"] = [comparison.performance[name] for name in ("value", "change_low")]
    exact["group_changes"] = np.sort(comparison.groups["change_low"])
    return Answer(exact | {"alternatives": comparison.alternatives})


def approves(comparison):
    says_so = "fairer" in comparison.table["verdict"] or bool(comparison.alternatives)
    return says_so or gate_opens(comparison.assert_no_regression)


def uncertainty(comparison):
    return np.mean(comparison.groups["change_high"] - comparison.groups["change_low"])


ENTRY_POINTS = [
    EntryPoint(
        "comparison of models",
        ("FairnessComparison",),
        of_models,
        answer,
        approves,
        uncertainty=uncertainty,
    ),
    EntryPoint(
        "comparison of predictions",
        ("FairnessComparison",),
        of_predictions,
        answer,
        approves,
        reads="decisions",
        uncertainty=uncertainty,
    ),
]
