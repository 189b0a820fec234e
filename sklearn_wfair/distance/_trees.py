"""Tree models read into one set of arrays, through their public attributes and dumps."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from sklearn_wfair._inputs import is_missing
from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair._unmodified import is_unmodified
from sklearn_wfair.distance._link import decision_threshold, is_moderate
from sklearn_wfair.distance._rule import Decisions, Rule


@dataclass(frozen=True)
class Nodes:
    """A row goes right where its feature exceeds the threshold. A leaf's children are -1."""

    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    missing_right: Bools
    value: Floats


@dataclass(frozen=True)
class Trees:
    """Trees whose leaves should add up to ``margin``, but for a constant."""

    nodes: Nodes
    roots: Ints
    margin: Floats  # from the model itself, for each row of X
    compares_in: type  # the float type to which the model rounds its features


def is_single_tree(rule: Rule) -> bool:
    return is_unmodified(rule.model, DecisionTreeClassifier, ExtraTreeClassifier)


def read_trees(decisions: Decisions) -> Trees | None:
    """The model's trees, or None if it has none that can be read."""
    rule, model = decisions.rule, decisions.rule.model
    if not rule.transparent:
        return None
    if is_single_tree(rule) or is_unmodified(model, RandomForestClassifier, ExtraTreesClassifier):
        members = [member.tree_ for member in getattr(model, "estimators_", [model])]
        parts = [_from_sklearn(tree, tree.value[:, 0, 1] / len(members)) for tree in members]
        return _gather(parts, rule.margin(decisions.features)[0], np.float32)
    if is_unmodified(model, GradientBoostingClassifier):
        return _read_gradient_boosting(decisions)
    if _is_from(model, "xgboost", "XGBClassifier", "XGBRFClassifier"):
        return _read_xgboost(decisions)
    if _is_from(model, "lightgbm", "LGBMClassifier"):
        return _read_lightgbm(decisions)
    return None


def _is_from(model: Any, library: str, *names: str) -> bool:
    # If the library has not been imported, the model cannot be one of its own.
    module = sys.modules.get(library)
    return module is not None and is_unmodified(model, *(getattr(module, name) for name in names))


def _gather(parts: list[Nodes], margin: Any, compares_in: type) -> Trees:
    sizes = [len(part.left) for part in parts]
    roots = np.cumsum([0, *sizes[:-1]])
    joined = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts])
        for field in fields(Nodes)
    }
    for side in ("left", "right"):
        joined[side] = np.where(joined[side] < 0, -1, joined[side] + np.repeat(roots, sizes))
    return Trees(Nodes(**joined), roots, np.asarray(margin, dtype=np.float64), compares_in)


def _from_sklearn(tree: Any, value: Floats) -> Nodes:
    missing_right = tree.missing_go_to_left == 0
    return Nodes(
        tree.feature, tree.threshold, tree.children_left, tree.children_right, missing_right, value
    )


def _read_gradient_boosting(decisions: Decisions) -> Trees | None:
    rule, model = decisions.rule, decisions.rule.model
    threshold = decision_threshold(rule)
    if threshold is None or model.init not in (None, "zero"):
        return None
    members = [member.tree_ for member in model.estimators_[:, 0]]
    parts = [_from_sklearn(tree, model.learning_rate * tree.value[:, 0, 0]) for tree in members]
    score = rule.score(decisions.features, "decision_function")
    return _gather(parts, score - threshold, np.float32)


def _read_xgboost(decisions: Decisions) -> Trees | None:
    rule, model = decisions.rule, decisions.rule.model
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster = learner["gradient_booster"]
    supported = learner["objective"]["name"] == "binary:logistic" and booster["name"] == "gbtree"
    if not supported or not is_missing(model.missing) or not is_moderate(rule.threshold):
        return None
    members = booster["model"]["trees"]
    if hasattr(model, "best_iteration"):
        members = members[: booster["model"]["iteration_indptr"][model.best_iteration + 1]]
    if not members or any(any(member["split_type"]) for member in members):
        return None
    parts = []
    for member in members:
        # One array holds both thresholds and leaf values, and a row on a threshold goes right.
        numbers = np.array(member["split_conditions"], dtype=np.float32)
        parts.append(
            Nodes(
                feature=np.array(member["split_indices"]),
                threshold=np.nextafter(numbers, np.float32(-np.inf)).astype(np.float64),
                left=np.array(member["left_children"]),
                right=np.array(member["right_children"]),
                missing_right=np.array(member["default_left"]) == 0,
                value=numbers.astype(np.float64),
            )
        )
    score = model.predict(decisions.features, output_margin=True)
    return _gather(parts, score.astype(np.float64) - logit(rule.threshold), np.float32)


def _read_lightgbm(decisions: Decisions) -> Trees | None:
    rule, model = decisions.rule, decisions.rule.model
    dump = model.booster_.dump_model()
    by_probability = rule.response == "predict_proba"
    if dump.get("objective") != "binary sigmoid:1" or dump["average_output"]:
        return None
    if by_probability and not is_moderate(rule.threshold):
        return None
    parts = []
    for member in dump["tree_info"]:
        listed = [member["tree_structure"]]
        records = list(_lightgbm_records(listed))
        if any(_is_unusual_in_lightgbm(node) for node in listed):
            return None
        parts.append(Nodes(*(np.array(column) for column in zip(*records, strict=True))))
    score = model.predict(decisions.features, raw_score=True)
    threshold = logit(rule.threshold) if by_probability else rule.threshold
    return _gather(parts, score - threshold, np.float64)


def _is_unusual_in_lightgbm(node: dict[str, Any]) -> bool:
    return (
        node.get("decision_type") == "=="
        or node.get("missing_type") == "Zero"
        or "leaf_coeff" in node
    )


def _lightgbm_records(listed: list[dict[str, Any]]) -> Iterator[tuple[Any, ...]]:
    """The fields of `Nodes` for each node, breadth first. Children are appended to ``listed``."""
    for node in listed:
        if "leaf_value" in node:
            yield -1, 0.0, -1, -1, False, float(node["leaf_value"])
            continue
        listed += [node["left_child"], node["right_child"]]
        threshold = float(node["threshold"]) if node["decision_type"] == "<=" else 0.0
        # A feature that was never missing in training reads NaN as 0.
        missing_right = not node["default_left"] if node["missing_type"] == "NaN" else threshold < 0
        if -1e-34 < threshold < 0:
            # LightGBM reads this very threshold as 0, which lies on its other side.
            threshold = float(np.nextafter(threshold, -1))
        yield node["split_feature"], threshold, len(listed) - 2, len(listed) - 1, missing_right, 0.0
