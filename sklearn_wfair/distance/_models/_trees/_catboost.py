"""Reading CatBoost's numeric splits from its JSON model."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs import protective_copy, read_features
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

_CLASSES = ("catboost", "CatBoostClassifier")


def is_instance(model: Any) -> bool:
    return is_from(model, *_CLASSES)


def categories(model: Any) -> dict[int, list[Any] | None]:
    return dict.fromkeys(model.get_cat_feature_indices())


def read(rule: DecisionRule, model_input: Any) -> Trees:
    model = rule.model
    require_unmodified(model, *_CLASSES)
    if categories(model) or model.get_text_feature_indices():
        raise UnreadableTreesError("its categorical and text splits work on hashes")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        dump = json.loads(path.read_text(encoding="utf-8"))

    described = dump["features_info"]["float_features"]
    # CatBoost finds a frame's columns by name.
    names = {} if sparse.issparse(model_input) else read_features(model_input).names.by_label
    feature = np.array([names.get(f.get("feature_id"), f["flat_feature_index"]) for f in described])
    missing_right = np.array([f["nan_value_treatment"] == "AsTrue" for f in described])
    scale = dump["scale_and_bias"][0]

    is_one_vs_all = model.get_all_params().get("loss_function") == "MultiClassOneVsAll"
    if is_one_vs_all and rule.has_custom_threshold:
        raise UnreadableTreesError("its probabilities do not follow from one sum of trees")

    members = []
    is_symmetric = "oblivious_trees" in dump
    for tree in dump["oblivious_trees" if is_symmetric else "trees"]:
        index, border, left, value = (_read_symmetric if is_symmetric else _read_nested)(tree)
        border = border.astype(np.float32).astype(np.float64)
        members.append(
            Nodes(feature[index], border, left, left + 1, missing_right[index], scale * value)
        )
    return Trees(
        *join_trees(members),
        margin=partial(_margin, model, log_odds_threshold(rule)),
        encode=partial(encode_categories, levels={}),
        precision=np.float32,
    )


def _margin(model: Any, threshold: float, model_input: Any) -> Array:
    score = model.predict(protective_copy(model_input), prediction_type="RawFormulaVal")
    return _log_odds(np.reshape(score, (len(score), -1))) - threshold


def _log_odds(raw: Array) -> Array:
    """From a row of raw values for each leaf or row. A multiclass loss has one for each class."""
    return raw[:, 0] if raw.shape[1] == 1 else raw[:, 1] - raw[:, 0]


def _read_split(split: dict[str, Any]) -> tuple[int, float]:
    if split["split_type"] != "FloatFeature":
        raise UnreadableTreesError("they have an unknown kind of split")
    return split["float_feature_index"], split["border"]


def _read_symmetric(tree: dict[str, Any]) -> tuple[Array, ...]:
    """Each node's feature, border, left child and value. The right child follows the left.

    All nodes of one depth share a split, and split ``i`` gives bit ``i`` of the leaf's number.
    With the last split at the root, the leaves therefore come in their stored order.
    """
    splits = [_read_split(split) for split in reversed(tree["splits"] or ())]
    index, border = np.repeat([*splits, (0, 0.0)], 2 ** np.arange(len(splits) + 1), axis=0).T
    n_splits = 2 ** len(splits) - 1
    left = np.r_[2 * np.arange(n_splits) + 1, np.full(n_splits + 1, -1)]
    leaf_values = _log_odds(np.reshape(tree["leaf_values"], (n_splits + 1, -1)))
    return index.astype(np.intp), border, left, np.r_[np.zeros(n_splits), leaf_values]


def _read_nested(root: dict[str, Any]) -> tuple[Array, ...]:
    """The same as `_read_symmetric`, for a tree of any shape."""
    queue = [root]
    records = []
    for node in queue:
        if "split" in node:
            records.append((*_read_split(node["split"]), len(queue), 0.0))
            queue += [node["left"], node["right"]]
        else:
            records.append((0, 0.0, -1, _log_odds(np.reshape(node["value"], (1, -1)))[0]))
    return tuple(map(np.array, zip(*records, strict=True)))
