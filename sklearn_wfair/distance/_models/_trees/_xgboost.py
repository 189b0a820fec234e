"""Reading XGBoost's trees from its JSON model."""

import json
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs import is_missing
from sklearn_wfair._typing import Array
from sklearn_wfair.distance._models._decision_rule import DecisionRule
from sklearn_wfair.distance._models._trees._nodes import (
    Nodes,
    Trees,
    UnreadableTreesError,
    encode_categories,
    is_from,
    join_trees,
    log_odds_threshold,
    require_unmodified,
)

_CLASSES = ("xgboost", "XGBClassifier", "XGBRFClassifier")


def is_instance(model: Any) -> bool:
    return is_from(model, *_CLASSES)


def categories(model: Any) -> dict[int, list[Any] | None]:
    types = model.get_booster().feature_types or ()
    features = [feature for feature, kind in enumerate(types) if kind == "c"]
    if not features:
        return {}
    # From version 3.1, a model that was fitted on a data frame stores the names of its levels.
    booster = _learner(model)["gradient_booster"]
    stored = booster.get("model", {}).get("cats", {}).get("enc")
    return {feature: _level_names(stored[feature]) if stored else None for feature in features}


def read(rule: DecisionRule, model_input: Any) -> Trees:
    model = rule.model
    require_unmodified(model, *_CLASSES)
    learner = _learner(model)
    booster = learner["gradient_booster"]
    if learner["objective"]["name"] != "binary:logistic" or booster["name"] != "gbtree":
        raise UnreadableTreesError('only "gbtree" with "binary:logistic" is supported')
    if not is_missing(model.missing) and model.missing != 0:
        raise UnreadableTreesError(f"missing={model.missing} is not supported")
    members = booster["model"]["trees"]
    if hasattr(model, "best_iteration"):
        members = members[: booster["model"]["iteration_indptr"][model.best_iteration + 1]]
    # An entry that a sparse matrix does not store is missing, not zero.
    zero_is_missing = sparse.issparse(model_input) or model.missing == 0
    return Trees(
        *join_trees([_read_tree(member) for member in members]),
        margin=partial(_margin, model, log_odds_threshold(rule)),
        encode=partial(encode_categories, levels=categories(model)),
        precision=np.float32,
        listed_go_right=True,
        zero_is_missing=np.arange(model.n_features_in_ if zero_is_missing else 0),
    )


def _learner(model: Any) -> Any:
    return json.loads(model.get_booster().save_raw("json"))["learner"]


def _margin(model: Any, threshold: float, model_input: Any) -> Array:
    return np.asarray(model.predict(model_input, output_margin=True), np.float64) - threshold


def _level_names(stored: dict[str, Any]) -> list[Any] | None:
    """Integer levels are listed. Text levels are joined as UTF-8 bytes, with offsets."""
    if "offsets" not in stored:
        return list(stored["values"]) or None
    text = bytes(byte % 256 for byte in stored["values"])
    try:
        return [text[start:stop].decode() for start, stop in pairwise(stored["offsets"])] or None
    except UnicodeDecodeError:
        return None


def _read_tree(tree: dict[str, Any]) -> Nodes:
    # One array holds the thresholds of splits and the values of leaves.
    numbers = np.array(tree["split_conditions"], dtype=np.float32)
    listed = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    if not set(tree["split_type"]) <= {0, 1}:
        raise UnreadableTreesError("they have an unknown kind of split")
    return Nodes(
        feature=np.array(tree["split_indices"]),
        # XGBoost sends a row that equals the threshold right.
        threshold=np.nextafter(numbers, np.float32(-np.inf)).astype(np.float64),
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        missing_right=np.array(tree["default_left"]) == 0,
        value=numbers.astype(np.float64),
        categories={
            node: np.array(tree["categories"][start : start + size], dtype=np.intp)
            for node, start, size in listed
        },
    )
