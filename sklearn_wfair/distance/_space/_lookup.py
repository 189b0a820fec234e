"""Fitting a cost's options to X: the positions of the columns named, and what X cannot take."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn_wfair._inputs import Features, read_features
from sklearn_wfair.distance._space._cost_options import ByLabel

# Each categorical axis stores a level for every row, even if X is sparse.
_MOST_SPARSE_CATEGORY_CODES = 50_000_000


def features_with_columns(X: Any) -> Features:
    features = read_features(X)
    if features.n_columns == 0:
        raise ValueError(
            f"A cost on features needs X with rows and columns; got a {type(X).__name__} that is "
            'not two-dimensional, such as a list of texts. Use cost="score".'
        )
    return features


def refuse_many_sparse_categories(features: Features, n_categorical: int) -> None:
    if features.is_sparse and features.n_rows * n_categorical > _MOST_SPARSE_CATEGORY_CODES:
        raise ValueError(
            f"This sparse X has {n_categorical:,} categorical columns in {features.n_rows:,} rows, "
            f'over the limit of {_MOST_SPARSE_CATEGORY_CODES:,} values. Use cost="l1" or "score".'
        )


def positions(features: Features, keys: Iterable[Any] | None, option: str) -> list[int]:
    return [features.names.position(key, option) for key in keys or ()]


def by_position(
    features: Features, values: Mapping[Any, Any] | None, option: str
) -> dict[int, Any]:
    located: dict[int, Any] = {}
    for key, value in (values or {}).items():
        column = features.names.position(key, option, is_label=isinstance(values, ByLabel))
        if column in located:
            raise ValueError(f"{option} names the column {features.name(column)!r} twice.")
        located[column] = value
    return located
