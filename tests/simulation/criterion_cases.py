"""Null cases for the criteria beyond selection rates, and for moment criteria on tied scores."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import MomentCriterion
from tests.simulation.cases import Sample

Draw = Callable[[np.random.Generator], Sample]
SIZES = (600, 300, 100)


def _confusion(
    tables: Sequence[Sequence[float]], options: Sample, visits: int, rng: np.random.Generator
) -> Sample:
    """Groups with these chances of (TN, FP, FN, TP). A patient's visits mostly repeat the first."""
    group = np.repeat(np.arange(len(tables)), SIZES[: len(tables)])
    draw = rng.random(len(group))
    sample = {"sensitive_features": group}
    if visits > 1:
        sample["clusters"] = np.arange(len(group)) // visits
        draw = np.where(rng.random(len(group)) < 0.8, draw[sample["clusters"] * visits], draw)
    code = (draw[:, None] > np.cumsum(tables, axis=1)[group, :3]).sum(axis=1)
    score = np.where(code % 2, 1, -1) * rng.exponential(size=len(group))
    return sample | {"y_true": code // 2, "y_score": score, "y_pred": code % 2} | options


def _by_decision(selected: float, precision: float, npv: float) -> list[float]:
    rest = 1 - selected
    return [rest * npv, selected * (1 - precision), rest * (1 - npv), selected * precision]


def _by_label(positive: float, tpr: float, fpr: float) -> list[float]:
    rest = 1 - positive
    return [rest * (1 - fpr), rest * fpr, positive * (1 - tpr), positive * tpr]


def _case(criterion: str, tables: list[list[float]], visits: int = 1, **options: object) -> Draw:
    return partial(_confusion, tables, {"criterion": criterion} | options, visits)


# In each case the criterion holds, or is on its boundary, while the other rates differ.
_SAME_PRECISION = [_by_decision(s, 0.7, n) for s, n in ((0.5, 0.6), (0.3, 0.8), (0.2, 0.9))]
_SAME_NPV = [_by_decision(s, p, 0.8) for s, p in ((0.5, 0.9), (0.3, 0.7), (0.2, 0.5))]
_SAME_BOTH = [_by_decision(s, 0.7, 0.8) for s in (0.5, 0.3, 0.2)]
_SAME_ACCURACY = [[0.4, 0.1, 0.1, 0.4], [0.7, 0.02, 0.18, 0.1], [0.2, 0.15, 0.05, 0.6]]
_SAME_MISSES = [_by_label(p, 0.7, f) for p, f in ((0.5, 0.1), (0.3, 0.3), (0.6, 0.2))]
_PRECISION_GAP = [_by_decision(0.5, 0.8, 0.7), _by_decision(0.6, 0.65, 0.85)]

RATE_CASES = {
    "Predictive parity": _case("predictive_parity", _SAME_PRECISION),
    "Negative predictive parity": _case("negative_predictive_parity", _SAME_NPV),
    "Sufficiency": _case("sufficiency", _SAME_BOTH),
    "Accuracy parity": _case("accuracy_parity", _SAME_ACCURACY),
    "False negative rate parity": _case("false_negative_rate_parity", _SAME_MISSES),
    "Predictive parity, 5 visits": _case("predictive_parity", _SAME_PRECISION, 5),
    "Sufficiency, 5 visits": _case("sufficiency", _SAME_BOTH, 5),
    "Accuracy parity, 5 visits": _case("accuracy_parity", _SAME_ACCURACY, 5),
    "Predictive parity, tolerance 0.15": _case("predictive_parity", _PRECISION_GAP, tolerance=0.15),
    "Negative predictive parity, tolerance 0.15": _case(
        "negative_predictive_parity", _PRECISION_GAP, tolerance=0.15
    ),
    "Sufficiency, tolerance 0.15": _case("sufficiency", _PRECISION_GAP, tolerance=0.15),
    "Accuracy parity, tolerance 0.1": _case(
        "accuracy_parity", [[0.4, 0.1, 0.1, 0.4], [0.5, 0.1, 0.2, 0.2]], tolerance=0.1
    ),
    "False negative rate parity, ratio 0.5": _case(
        "false_negative_rate_parity",
        [_by_label(0.5, 0.8, 0.1), _by_label(0.5, 0.6, 0.2)],
        min_ratio=0.5,
    ),
}


@cache
def _tree() -> DecisionTreeClassifier:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X.sum(axis=1) + rng.normal(size=2000) > 1.5
    return DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)


def _on_tree(attribute: str, n: int, extras: Sequence[str], rng: np.random.Generator) -> Sample:
    """The attribute is independent of the features, except that "spread" has their size."""
    unit = np.arange(n) // (5 if "clusters" in extras else 1)
    X = rng.normal(size=(n, 3))
    X = np.sqrt(0.8) * rng.normal(size=(n, 3))[unit] + np.sqrt(0.2) * X
    score = _tree().predict_proba(X)[:, 1] - 0.5
    value = {
        "normal": rng.normal(size=n)[unit],
        "skewed": rng.lognormal(0, 1.5, n)[unit],
        "rare": (rng.random(n) < 0.03)[unit],
        "spread": rng.normal(size=n) * np.where(score > 0, 3, 1),
    }[attribute]
    sample = {"y_score": score, "sensitive_features": value, "criterion": "zero_covariance"}
    optional = {
        "clusters": unit,
        "survey_weight": rng.lognormal(0, 0.7, n),
        "control_features": rng.integers(40, size=n),
    }
    return sample | {name: optional[name] for name in extras}


_AT_MOST_A_TENTH = MomentCriterion(
    lambda y, group: np.eye(3)[group],
    lambda U, mean: U[:, 1:] / mean[1:] - U[:, :1] / mean[0],
    upper_bound=0.1,
)


def _inequalities(rng: np.random.Generator) -> Sample:
    group = np.repeat(np.arange(3), SIZES)
    selected = rng.random(len(group)) < np.array([0.3, 0.4, 0.4])[group]
    return {"y_score": selected - 0.5, "sensitive_features": group, "criterion": _AT_MOST_A_TENTH}


MOMENT_CASES = {
    "A tree, a normal attribute": partial(_on_tree, "normal", 1000, ()),
    "A tree, 60 rows": partial(_on_tree, "normal", 60, ()),
    "A tree, a skewed attribute": partial(_on_tree, "skewed", 1000, ()),
    "A tree, a 3% indicator": partial(_on_tree, "rare", 1000, ()),
    "A tree, a wider spread among the selected": partial(_on_tree, "spread", 1000, ()),
    "A tree, 40 control strata": partial(_on_tree, "normal", 1000, ["control_features"]),
    "A tree, weights": partial(_on_tree, "normal", 1000, ["survey_weight"]),
    "A tree, 200 patients": partial(_on_tree, "normal", 1000, ["clusters"]),
    "A tree, 8 patients": partial(_on_tree, "normal", 40, ["clusters"]),
    "A tree, 200 patients, a 3% indicator": partial(_on_tree, "rare", 1000, ["clusters"]),
    "Two scores, two binding inequalities": _inequalities,
}
