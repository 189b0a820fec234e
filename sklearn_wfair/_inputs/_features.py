"""The columns of X: picking some, recognising sensitive ones, and recognising X itself."""

import hashlib
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._columns import Column, as_narwhals, series_values
from sklearn_wfair._inputs._levels import TooManyLevelsError, factorize
from sklearn_wfair._typing import Array, Ints

# With fewer rows than this for each value, a feature can follow the values by chance.
_ROWS_PER_VALUE = 5


class _Features:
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
    features = _Features(X)
    positions = [features.position(key) for key in (which if np.ndim(which) else [which])]
    return [Column("X", features.name(place), features.values(place)) for place in positions]


def columns_holding(X: Any, attributes: list[Column]) -> dict[int, Hashable]:
    """The positions and names of the columns of X that carry one of these attributes.

    A column does if it is a copy of the attribute or is determined by it, as a recoding or a
    one-hot column is. Changing such a column would change who the row is.
    """
    features = _Features(X)
    found: set[int] = set()
    for attribute in attributes:
        if attribute.argument == "X" or isinstance(attribute.name, str):
            found.update(i for i in range(features.count) if features.name(i) == attribute.name)
        twin = _row_with_same_value(attribute.values)
        for position in _candidates(features, twin):
            values = features.values(position)
            if _same(values, attribute.values) if twin is None else _follows(values, twin):
                found.add(position)
    return {position: features.name(position) for position in sorted(found)}


def fingerprint(X: Any) -> str:
    """A digest of X's values that does not depend on their container or storage."""
    digest = hashlib.sha256()
    if sparse.issparse(X):
        stored = sparse.csr_array(X, dtype=np.float64, copy=True)
        stored.sum_duplicates()
        stored.eliminate_zeros()
        parts = [np.array(stored.shape), stored.indptr, stored.indices, stored.data]
        columns = iter(parts)
    else:
        features = _Features(X)
        columns = map(features.values, range(features.count))
    for values in columns:
        try:
            digest.update(values.astype(np.float64).tobytes())
        except (TypeError, ValueError):
            digest.update(repr(values.tolist()).encode())
    return digest.hexdigest()


def _row_with_same_value(values: Array) -> Ints | None:
    """For each row, one chosen row with its value; None if values rarely repeat."""
    try:
        codes, levels = factorize(values, min(10_000, max(2, len(values) // _ROWS_PER_VALUE)))
    except TooManyLevelsError:
        return None
    chosen = np.zeros(len(levels) + 1, dtype=np.intp)
    chosen[codes] = np.arange(len(codes))
    return np.where(codes < 0, np.arange(len(codes)), chosen[codes])


def _candidates(features: _Features, twin: Ints | None) -> list[int]:
    """Columns worth reading in full; a wide sparse matrix has too many to read them all."""
    if not sparse.issparse(features.data):
        return list(range(features.count))
    stored = np.diff(features.data.indptr)
    if twin is None:
        likely = stored * _ROWS_PER_VALUE >= features.data.shape[0]
    else:
        differing = features.data[twin] != features.data
        likely = (stored > 0) & (differing.sum(axis=0) == 0)
    positions: list[int] = np.flatnonzero(likely).tolist()
    return positions


def _follows(values: Array, twin: Ints) -> bool:
    """Whether the values vary, but never between a row and its twin."""
    return (
        _same(values[:64], values[twin[:64]])
        and _same(values, values[twin])
        and not _same(values[1:], values[:-1])
    )


def _same(left: Array, right: Array) -> bool:
    if object in (left.dtype, right.dtype) or left.dtype.kind in "SU" or right.dtype.kind in "SU":
        try:
            return bool(left.tolist() == right.tolist())
        except TypeError:  # pandas' NA against anything else
            return False
    return np.array_equal(left, right, equal_nan=True)
