"""The levels of a categorical axis, and which of them a row may move to."""

import numpy as np

from sklearn_wfair._inputs import Features, is_missing
from sklearn_wfair.distance._models._preprocessing import FeatureMap
from sklearn_wfair.distance._space._dummies import dummy_values
from sklearn_wfair.distance._space._space import CategoricalAxis

# A column that nobody calls categorical is taken for free text if it has more distinct values
# than half its rows. That count is clipped to this range.
_MOST_INFERRED_LEVELS = (20, 100)


def column_axis(
    features: Features,
    feature_map: FeatureMap,
    column: int,
    bounds: tuple[float, float] | None,
    is_declared: bool,
) -> CategoricalAxis:
    """The axis of one column. Rows move to the levels that the model knows, or else those in X."""
    levels, codes = features.levels(column)
    storable = features.declared_levels(column)
    most = np.clip(features.n_rows / 2, *_MOST_INFERRED_LEVELS)
    looks_like_text = feature_map.is_text[column] or (storable is None and len(levels) > most)
    if looks_like_text and not is_declared:
        raise ValueError(
            f"Column {features.display_name(column)!r} holds text or other values with no "
            f'distance between them ({len(levels)} distinct). Use cost="score", or list the '
            "column in FeatureCost's immutable or categorical."
        )

    in_X = {level for level in levels if not is_missing(level)}
    known = feature_map.encoded.get(column)
    targets = in_X if known is None else set(known)
    if column in feature_map.fill_values and feature_map.fill_values[column] not in in_X:
        targets = targets - {feature_map.fill_values[column]}
    if bounds is not None:
        targets = {level for level in targets if bounds[0] <= level <= bounds[1]}
    absent = targets - in_X if storable is None else (targets - in_X) & set(storable)
    levels += [level for level in known or () if level in absent]
    missing = np.array([is_missing(level) for level in levels])
    allowed = np.array([not is_missing(level) and level in targets for level in levels])
    return CategoricalAxis({column: levels}, codes, missing, allowed)


def dummy_axis(features: Features, columns: list[int]) -> CategoricalAxis:
    """The axis of a group of dummy columns.

    Level ``i`` has a 1 in the i-th column. Further levels are the other patterns in X: all zeros,
    which stands for a dropped level, and those with a missing value.
    """
    read = [dummy_values(features, column) for column in columns]
    dummies = [values for values in read if values is not None]
    if len(dummies) < len(columns) or np.nansum(dummies, axis=0).max() > 1:
        raise ValueError(
            f"one_hot groups the columns {[features.name(column) for column in columns]}, but "
            "they must hold only 0 and 1, with at most one 1 in each row."
        )
    block = np.column_stack(dummies)
    is_one_hot = block.sum(axis=1) == 1
    others = np.flatnonzero(~is_one_hot)
    _, first, pattern = np.unique(
        np.nan_to_num(block[others], nan=-1), axis=0, return_index=True, return_inverse=True
    )
    codes = (block == 1).argmax(axis=1)
    codes[others] = len(columns) + pattern.ravel()

    values = {}
    for i, column in enumerate(columns):
        levels, own_codes = features.levels(column)
        # The column's own type of 0 and 1: integers, floats or booleans.
        kind = int if is_missing(levels[0]) else type(levels[0])
        values[column] = [kind(j == i) for j in range(len(columns))]
        values[column] += [levels[code] for code in own_codes[others[first]]]
    missing = np.r_[np.zeros(len(columns), dtype=bool), np.isnan(block[others[first]]).any(axis=1)]
    return CategoricalAxis(values, codes, missing, ~missing)
