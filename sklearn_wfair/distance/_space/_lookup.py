"""The columns that a cost's options name, as positions in X."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn_wfair._inputs import Features, column_position, read_features
from sklearn_wfair.distance._space._cost_options import ByLabel


def features_with_columns(X: Any) -> Features:
    features = read_features(X)
    if features.n_columns == 0:
        raise ValueError(
            f"A cost on features needs X with rows and columns; got a {type(X).__name__} that is "
            'not two-dimensional, such as a list of texts. Use cost="score".'
        )
    return features


def positions(features: Features, keys: Iterable[Any] | None, option: str) -> list[int]:
    return [column_position(features, key, option) for key in keys or ()]


def by_position(
    features: Features, values: Mapping[Any, Any] | None, option: str
) -> dict[int, Any]:
    located: dict[int, Any] = {}
    for key, value in (values or {}).items():
        column = column_position(features, key, option, is_label=isinstance(values, ByLabel))
        if column in located:
            raise ValueError(f"{option} names the column {features.name(column)!r} twice.")
        located[column] = value
    return located
