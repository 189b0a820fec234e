"""The one rule by which a user names a column of X."""

from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._columns import Column, as_narwhals, series_column
from sklearn_wfair._inputs._containers import read_features
from sklearn_wfair._inputs._features import Features


def column_position(features: Features, key: Any, option: str, *, is_label: bool = False) -> int:
    """The position of the column that ``key`` names, by label or by position.

    An integer that is the label of one column and the position of another is an error.
    ``is_label`` says that the key comes from a pandas index: where X has integer labels, it is
    then never a position. ``option`` is the argument to name in an error.
    """
    is_integer = isinstance(key, Integral) and not isinstance(key, bool)
    by_label = None if isinstance(key, bool) else features.positions_by_label.get(key)
    by_position = None
    if is_integer and -features.n_columns <= key < features.n_columns:
        by_position = int(key) % features.n_columns
        if is_label and any(isinstance(label, Integral) for label in features.labels or ()):
            by_position = None

    if by_label is not None and by_position not in (None, by_label):
        raise ValueError(
            f"In {option}, {key!r} is both the name of one column of X and the position of "
            f"another. Write the name as text, as in {str(key)!r}, or give the columns text names."
        )
    position = by_position if by_label is None else by_label
    if position is not None:
        return position
    if features.labels is None:
        has = f"{features.n_columns} columns and no column names"
    else:
        has = f"the columns {listing([repr(label) for label in features.labels], 20)}"
    raise ValueError(f"{option} asks for {key!r}, but X has {has}.")


def select_columns(X: Any, which: Any) -> list[Column]:
    """The columns of X that ``sensitive_columns`` names."""
    features = read_features(X)
    keys = which if np.ndim(which) else [which]
    positions = [column_position(features, key, "sensitive_columns") for key in keys]
    frame = as_narwhals(X)
    if isinstance(frame, nw.DataFrame):
        return [series_column(frame.get_column(frame.columns[at]), "X") for at in positions]
    return [Column("X", features.name(column), features.values(column)) for column in positions]
