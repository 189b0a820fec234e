"""The columns of X, whatever holds them."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._columns import Column, as_narwhals, series_values
from sklearn_wfair._typing import Array


class Features:
    """Columns of a frame, an array or a sparse matrix, read one at a time."""

    def __init__(self, X: Any) -> None:
        self.data = as_narwhals(X)
        self.names: list[Hashable] | None = None
        if isinstance(self.data, nw.DataFrame):
            self.names = list(self.data.columns)
        elif sparse.issparse(X):
            self.data = sparse.csc_array(X)
        else:
            self.data = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        self.count: int = self.data.shape[1] if len(self.data.shape) == 2 else 0

    def name(self, position: int) -> Hashable:
        return position if self.names is None else self.names[position]

    def values(self, position: int) -> Array:
        if self.names is not None:
            return series_values(self.data.get_column(self.names[position]))
        column: Array = (
            self.data[:, [position]].toarray().ravel()
            if sparse.issparse(self.data)
            else self.data[:, position]
        )
        return column

    def position(self, key: Any) -> int:
        is_position = isinstance(key, Integral) and not isinstance(key, bool)
        named = self.names is not None and not isinstance(key, bool) and key in self.names
        if is_position and -self.count <= key < self.count:
            if named and self.name(key) != key:
                raise ValueError(
                    f"sensitive_columns={key!r} is both the name of one column of X and the "
                    "position of another. Give the columns text names."
                )
            return int(key) % self.count
        if named and self.names is not None:
            return self.names.index(key)
        has = (
            f"has {self.count} unnamed columns"
            if self.names is None
            else f"has the columns {listing([repr(name) for name in self.names], 20)}"
        )
        raise ValueError(f"sensitive_columns asks for {key!r}, but X {has}.")


def select_columns(X: Any, which: Any) -> list[Column]:
    """The columns of X with these names or positions."""
    features = Features(X)
    positions = [features.position(key) for key in (which if np.ndim(which) else [which])]
    return [Column("X", features.name(place), features.values(place)) for place in positions]
