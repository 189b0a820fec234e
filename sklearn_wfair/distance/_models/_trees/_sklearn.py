"""Reading scikit-learn's trees, forests and boosters.

This is the only module that uses private attributes of scikit-learn. Histogram boosting and
categorical splits have no public description. If those attributes change, the reading fails or
disagrees with the model, and the model is then searched as a black box.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from sklearn_wfair._inputs import is_missing, protective_copy
from sklearn_wfair._sklearn import is_unmodified
from sklearn_wfair._typing import Array, Floats, Ints
from sklearn_wfair.distance._models._decision_rule import DecisionRule
from sklearn_wfair.distance._models._link import raw_threshold
from sklearn_wfair.distance._models._trees._nodes import (
    Nodes,
    Trees,
    UnreadableTreesError,
    encode_categories,
    join_trees,
    log_odds_threshold,
)

_CLASSES = (
    DecisionTreeClassifier,
    ExtraTreeClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
# The values of ``tree_.split_kind``.
_NUMERIC_SPLIT = 0
_BITSET_SPLIT = 1
_HASH_SPLIT = 2


def is_instance(model: Any) -> bool:
    return isinstance(model, _CLASSES)


def categories(model: Any) -> dict[int, list[Any] | None]:
    if getattr(model, "is_categorical_", None) is None:
        return {}
    features = np.flatnonzero(model.is_categorical_).tolist()
    steps = getattr(getattr(model, "_preprocessor", None), "named_transformers_", {})
    encoder = next((step for step in steps.values() if isinstance(step, OrdinalEncoder)), None)
    if encoder is None:
        return dict.fromkeys(features)
    return {
        feature: [level for level in levels.tolist() if not is_missing(level)]
        for feature, levels in zip(features, encoder.categories_, strict=True)
    }


def read(rule: DecisionRule, model_input: Any) -> Trees:
    model = rule.model
    if not is_unmodified(model, *_CLASSES):
        raise UnreadableTreesError("a subclass may change how they predict")
    encode = partial(_encode, model)
    if isinstance(model, HistGradientBoostingClassifier):
        members = [_read_histogram_tree(model, tree) for (tree,) in model._predictors]
        margin = partial(_margin, rule, "decision_function", log_odds_threshold(rule))
        return Trees(*join_trees(members), margin, encode, np.float64)

    if isinstance(model, GradientBoostingClassifier):
        threshold = raw_threshold(rule)
        if threshold is None or model.init not in (None, "zero"):
            raise UnreadableTreesError("its initial estimator or threshold is not supported")
        trees = [member.tree_ for member in model.estimators_[:, 0]]
        values = [model.learning_rate * tree.value[:, 0, 0] for tree in trees]
        margin = partial(_margin, rule, "decision_function", threshold)
    else:
        trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
        values = [tree.value[:, 0, 1] / len(trees) for tree in trees]
        margin = partial(_margin, rule, "predict_proba", rule.threshold)
    members = [_read_tree(tree, value) for tree, value in zip(trees, values, strict=True)]
    return Trees(*join_trees(members), margin, encode, np.float32)


def _margin(rule: DecisionRule, response: str, threshold: float, model_input: Any) -> Array:
    return rule.score(model_input, response) - threshold


def _encode(model: Any, model_input: Any) -> Any:
    if getattr(model, "is_categorical_", None) is None:
        return encode_categories(model_input, {})
    matrix = model._preprocess_X(protective_copy(model_input), reset=False)
    if isinstance(model, HistGradientBoostingClassifier):
        return matrix[:, np.argsort(_histogram_feature_order(model))]
    return matrix


def _read_tree(tree: Any, value: Floats) -> Nodes:
    left_codes = {}
    if hasattr(tree, "split_kind"):  # from scikit-learn 1.10
        kinds = tree.split_kind
        bitsets = tree._left_cat_bitset
        n_levels = tree._n_categories[tree.feature.clip(0)]
        for node in np.flatnonzero((tree.children_left >= 0) & (kinds != _NUMERIC_SPLIT)).tolist():
            if kinds[node] == _BITSET_SPLIT:
                left_codes[node] = _set_bits(bitsets[node])
            elif kinds[node] == _HASH_SPLIT:
                left_codes[node] = _codes_with_odd_hash(bitsets[node, 0], n_levels[node])
            else:
                raise UnreadableTreesError("they have an unknown kind of split")
    return Nodes(
        feature=tree.feature,
        threshold=tree.threshold,
        left=tree.children_left,
        right=tree.children_right,
        missing_right=tree.missing_go_to_left == 0,
        value=value,
        categories=left_codes,
    )


def _read_histogram_tree(model: Any, tree: Any) -> Nodes:
    nodes = tree.nodes
    is_leaf = nodes["is_leaf"] == 1
    return Nodes(
        feature=_histogram_feature_order(model)[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        left=np.where(is_leaf, -1, nodes["left"].astype(np.intp)),
        right=nodes["right"].astype(np.intp),
        missing_right=nodes["missing_go_to_left"] == 0,
        value=nodes["value"],
        categories={
            node: _set_bits(tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(~is_leaf & (nodes["is_categorical"] == 1)).tolist()
        },
    )


def _histogram_feature_order(model: Any) -> Ints:
    """Histogram boosting numbers the categorical features first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def _set_bits(words: Array) -> Ints:
    """The members of a set that is stored as 32-bit words."""
    return np.flatnonzero((words[:, None] >> np.arange(32, dtype=np.uint32)) & 1)


def _codes_with_odd_hash(seed: int, n_levels: int) -> Ints:
    """Extra trees send a level left if its "lowbias32" hash, under the node's seed, is odd."""
    hashed = np.arange(n_levels, dtype=np.uint32) ^ np.uint32(seed)
    hashed = (hashed ^ (hashed >> 16)) * np.uint32(0x7FEB352D)
    hashed = (hashed ^ (hashed >> 15)) * np.uint32(0x846CA68B)
    return np.flatnonzero((hashed ^ (hashed >> 16)) & 1)
