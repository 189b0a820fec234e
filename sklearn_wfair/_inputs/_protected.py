"""Recognising X again, and the columns of it that hold a sensitive or control feature."""

import hashlib
from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs._columns import Column
from sklearn_wfair._inputs._containers import SparseFeatures, read_features
from sklearn_wfair._inputs._features import Features
from sklearn_wfair._inputs._levels import TooManyLevelsError
from sklearn_wfair._typing import Array, Ints

# With fewer rows than this for each value, a feature can be determined by them by chance.
_ROWS_PER_VALUE = 5
# An attribute with more values than this is continuous, and is recognised only in a copy.
_MOST_VALUES = 10_000
# Nearly every unrelated column shows it within this many rows, so the others need not be read.
_FIRST_LOOK = 64


def columns_holding(X: Any, attributes: list[Column]) -> dict[int, Hashable]:
    """The positions and names of the columns of X that carry one of these attributes.

    A column does if it is a copy of the attribute or is determined by it, as a recoding or a
    one-hot column is. Changing such a column would change who the row is.
    """
    features = read_features(X)
    found: set[int] = set()
    representatives = []
    candidates: set[int] = set()
    for attribute in attributes:
        if attribute.argument == "X" or isinstance(attribute.name, str):
            positions = range(features.n_columns)
            found.update(i for i in positions if features.name(i) == attribute.name)
        representatives.append(_representative_rows(attribute, len(attribute.values)))
        candidates.update(_candidates(features, representatives[-1]))
    for position in candidates - found:
        values = features.values(position)
        for attribute, representative in zip(attributes, representatives, strict=True):
            if representative is None:
                holds_it = _same(values, attribute.values)
            else:
                holds_it = _is_determined(values, representative)
            if holds_it:
                found.add(position)
    return {position: features.name(position) for position in sorted(found)}


def _representative_rows(attribute: Column, n_rows: int) -> Ints | None:
    """For each row, one fixed row with the same value; None if values rarely repeat."""
    try:
        codes, levels = attribute.factorize(min(_MOST_VALUES, max(2, n_rows // _ROWS_PER_VALUE)))
    except TooManyLevelsError:
        return None
    every_row = np.arange(len(codes))
    last_with_value = np.zeros(len(levels) + 1, dtype=np.intp)
    last_with_value[codes] = every_row
    # A row without a value says nothing, so it stands for itself.
    return np.where(codes < 0, every_row, last_with_value[codes])


def _candidates(features: Features, representative: Ints | None) -> list[int]:
    """Columns worth reading in full; a wide sparse matrix has too many to read them all."""
    if not isinstance(features, SparseFeatures):
        return list(range(features.n_columns))
    stored = np.diff(features.by_column.indptr)
    if representative is None:
        likely = stored * _ROWS_PER_VALUE >= features.n_rows
    else:
        differing = features.by_column[representative] != features.by_column
        likely = (stored > 0) & (differing.sum(axis=0) == 0)
    positions: list[int] = np.flatnonzero(likely).tolist()
    return positions


def _is_determined(values: Array, representative: Ints) -> bool:
    """Whether the values vary, but never between a row and its representative."""
    return (
        _same(values[:_FIRST_LOOK], values[representative[:_FIRST_LOOK]])
        and _same(values, values[representative])
        and not _same(values[1:], values[:-1])
    )


def _same(left: Array, right: Array) -> bool:
    if left.shape != right.shape:  # A column of fixed-size lists has a second axis.
        return False
    if object in (left.dtype, right.dtype) or left.dtype.kind in "SU" or right.dtype.kind in "SU":
        try:
            return bool(left.tolist() == right.tolist())
        except (TypeError, ValueError):
            # pandas' NA cannot be compared with anything else, nor one array with another. A
            # column of lists holds no single attribute.
            return False
    return np.array_equal(left, right, equal_nan=True)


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
        features = read_features(X)
        columns = map(features.values, range(features.n_columns))
    for values in columns:
        try:
            digest.update(values.astype(np.float64).tobytes())
        except (TypeError, ValueError):
            digest.update(repr(values.tolist()).encode())
    return digest.hexdigest()
