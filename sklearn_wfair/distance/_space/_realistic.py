"""The options of a realistic cost, read from the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sklearn_wfair._inputs import Features
from sklearn_wfair.distance._space._cost_options import ByLabel
from sklearn_wfair.distance._space._dummies import find_dummy_groups
from sklearn_wfair.distance._space._lookup import (
    by_position,
    features_with_columns,
    positions,
    refuse_many_sparse_categories,
)


class StandardDeviations(ByLabel):
    """Units that are known to be standard deviations, so that a summary can say so."""


def realistic_options(X: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `FeatureCost` for X, where ``given`` holds the user's checked overrides."""
    features = features_with_columns(X)
    numeric = np.flatnonzero(features.is_numeric)
    distinct = {column: features.distinct_numbers(column) for column in numeric.tolist()}
    if features.is_numeric.all() and all(len(values) < 2 for values in distinct.values()):
        raise ValueError(
            f"Every column has zero spread in these {features.n_rows} row(s), so no units or "
            "ranges can be read from them. Build the cost from more rows, with "
            "FeatureCost.from_data(X_train)."
        )
    refuse_many_sparse_categories(features, sum(len(values) == 2 for values in distinct.values()))
    # A column to which the user gives a direction or a step is meant as a number.
    ordered = {
        column
        for option in ("direction", "step")
        for column in by_position(features, given.get(option), option)
    }
    if "one_hot" in given:
        groups = [positions(features, group, "one_hot") for group in given["one_hot"] or ()]
    else:
        groups = find_dummy_groups(features, distinct, excluded=ordered)
    dummies = {column for group in groups for column in group}

    read: dict[str, dict[int, Any]] = {"scale": {}, "bounds": {}, "step": {}}
    categorical = set(positions(features, given.get("categorical"), "categorical"))
    for (column, values), deviation in zip(
        distinct.items(), features.standard_deviations(numeric), strict=True
    ):
        if column in dummies or len(values) == 0:
            continue
        if deviation > 0:
            read["scale"][column] = deviation
        if len(values) == 2 and column not in ordered and given.get("categorical", ()) is not None:
            categorical.add(column)
            continue
        read["bounds"][column] = (values[0], values[-1])
        if len(values) == 2:
            read["step"][column] = values[1] - values[0]
        elif np.all(values == np.round(values)):
            read["step"][column] = 1.0

    options: dict[str, Any] = {"norm": 1} | given
    for name, values_read in read.items():
        if name not in given or isinstance(given[name], Mapping):
            merged = values_read | by_position(features, given.get(name), name)
            options[name] = {_key(features, column): v for column, v in merged.items()} or None
    if "scale" not in given and options["scale"]:
        options["scale"] = StandardDeviations(options["scale"])
    options["categorical"] = [_key(features, column) for column in sorted(categorical)] or None
    options["one_hot"] = [[_key(features, column) for column in group] for group in groups] or None
    return options


def _key(features: Features, column: int) -> str | int:
    """A way to name the column that is never ambiguous."""
    return column if features.labels is None else features.display_name(column)
