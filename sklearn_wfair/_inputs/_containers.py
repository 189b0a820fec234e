"""`Features` for each kind of container: arrays and lists, sparse matrices, and data frames."""

import copy
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from sklearn_wfair._inputs._columns import (
    Column,
    as_narwhals,
    refuse_lazy_frame,
    series_column,
    series_values,
)
from sklearn_wfair._inputs._features import Changes, Features
from sklearn_wfair._inputs._levels import is_missing, is_number
from sklearn_wfair._typing import Array, Bools, Floats, Ints

_FRAME_NUMBER_TYPES: dict[Any, type] = {
    nw.Float32: np.float32,
    nw.Int8: np.int8,
    nw.Int16: np.int16,
    nw.Int32: np.int32,
    nw.Int64: np.int64,
    nw.UInt8: np.uint8,
    nw.UInt16: np.uint16,
    nw.UInt32: np.uint32,
    nw.UInt64: np.uint64,
}
# Beyond this a float no longer holds the integer that it was read from.
_LARGEST_EXACT_INTEGER = 2**53
# A constant column's standard deviation is rounding error, up to this share of its mean.
_ROUNDING_SHARE = 1e-14


def read_features(X: Any) -> Features:
    """Wrap X without copying it."""
    refuse_lazy_frame(X)
    if sparse.issparse(X):
        return SparseFeatures(X)
    frame = as_narwhals(X)
    return FrameFeatures(frame) if isinstance(frame, nw.DataFrame) else ArrayFeatures(X)


def select_columns(X: Any, which: Any) -> list[Column]:
    """The columns of X that ``sensitive_columns`` names."""
    features = read_features(X)
    keys = which if np.ndim(which) else [which]
    positions = [features.names.position(key, "sensitive_columns") for key in keys]
    if isinstance(frame := as_narwhals(X), nw.DataFrame):
        return [series_column(frame.get_column(frame.columns[at]), "X") for at in positions]
    return [Column("X", features.name(column), features.values(column)) for column in positions]


class ArrayFeatures(Features):
    """A NumPy array, or a list of rows.

    An array has one type, so one fractional value turns all its integers into floats. With
    ``mixed_as_objects``, such rows are written as an array of objects, where integers stay so.
    """

    def __init__(self, X: Any, *, mixed_as_objects: bool = False) -> None:
        self._X = X
        self._mixed_as_objects = mixed_as_objects
        self._is_list = isinstance(X, list | tuple)
        # As objects, so that NumPy does not turn the numbers in a row with text into text.
        self._given: Array = np.asarray(X, dtype=object if self._is_list else None)
        self.n_rows = len(self._given) if self._given.ndim else 0
        self.n_columns = self._given.shape[1] if self._given.ndim == 2 else 0

    @cached_property
    def _array(self) -> Array:
        is_numeric_list = self._is_list and all(map(is_number, self._given.flat))
        return np.asarray(self._X) if is_numeric_list else self._given

    @cached_property
    def is_numeric(self) -> Bools:
        if self._array.dtype == object:
            return np.array([_are_numbers(values) for values in self._array.T])
        return np.full(self.n_columns, self._array.dtype.kind in "iuf")

    @cached_property
    def _matrix(self) -> Any:
        if self._array.dtype.kind in "iuf":
            return self._array
        matrix = np.zeros(self._array.shape)
        for column in np.flatnonzero(self.is_numeric):
            matrix[:, column] = _as_floats(self._array[:, column])
        return matrix

    def number_type(self, column: int) -> np.dtype[Any]:
        return self._array.dtype

    def values(self, column: int) -> Array:
        return self._given[:, column]

    def replace(self, rows: Ints, changes: Changes) -> Any:
        copy = self._array[rows]
        if copy.dtype.kind in "US":
            # A level that X does not hold may be longer than any that it does.
            pools = [np.asarray(levels) for levels, _ in changes.categories.values()]
            copy = copy.astype(np.result_type(copy, *pools))
        elif copy.dtype != object and len(changes.columns):
            dtype = _type_for(copy.dtype, changes.numbers, changes.keep_integers.all())
            as_objects = self._mixed_as_objects and dtype != copy.dtype
            copy = copy.astype(object if as_objects else dtype, copy=False)
        copy[:, changes.columns] = changes.numbers
        for column, (levels, codes) in changes.categories.items():
            copy[:, column] = np.array(levels, dtype=copy.dtype)[codes]
        return copy.tolist() if self._is_list else copy

    def mix(self, first: Ints, second: Ints, from_second: Any) -> Any:
        mixed = np.where(from_second.toarray(), self._given[second], self._given[first])
        return mixed.tolist() if self._is_list else mixed


class SparseFeatures(Features):
    """A SciPy sparse matrix or array, in any format."""

    is_sparse = True

    def __init__(self, X: Any) -> None:
        self._X = X
        self.n_rows, self.n_columns = X.shape

    @cached_property
    def by_column(self) -> Any:
        """X in CSC format."""
        matrix = sparse.csc_array(self._X, copy=True)
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def _matrix(self) -> Any:
        matrix = sparse.csr_array(self._X, dtype=_float_type(self._X.dtype), copy=True)
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def is_numeric(self) -> Bools:
        return np.ones(self.n_columns, dtype=bool)

    @cached_property
    def is_float32(self) -> Bools:
        return np.full(self.n_columns, self._X.dtype == np.float32)

    @cached_property
    def has_missing_numbers(self) -> bool:
        return bool(np.isnan(self._matrix.data).any())

    def number_type(self, column: int) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._X.dtype
        return dtype

    def values(self, column: int) -> Array:
        return np.asarray(self.by_column[:, [column]].toarray().ravel())

    def numbers(self, rows: Ints, columns: Ints) -> Floats:
        return np.asarray(self._matrix[rows][:, columns].toarray(), dtype=np.float64)

    def distinct_numbers(self, column: int) -> Floats:
        start, stop = self.by_column.indptr[column : column + 2]
        stored = self.by_column.data[start:stop].astype(np.float64)
        values = np.unique(stored if len(stored) == self.n_rows else np.append(stored, 0.0))
        return np.asarray(values[np.isfinite(values)])

    def standard_deviations(self, columns: Ints) -> Floats:
        if len(columns) == 0:
            return np.zeros(0)
        mean, variance = mean_variance_axis(self._matrix[:, columns].astype(np.float64), axis=0)
        deviations = np.sqrt(np.nan_to_num(variance))
        return np.where(deviations > _ROUNDING_SHARE * np.abs(mean), deviations, 0.0)

    def replace(self, rows: Ints, changes: Changes) -> Any:
        columns = np.concatenate([changes.columns, list(changes.categories)]).astype(np.intp)
        chosen = [np.array(levels, float)[codes] for levels, codes in changes.categories.values()]
        block = np.column_stack([changes.numbers, *chosen])
        old = self._matrix[rows].tocoo()
        new = sparse.coo_array(block)
        # A stored zero stays stored, because XGBoost reads an absent entry as a missing value.
        place = np.full(self.n_columns, -1)
        place[columns] = np.arange(len(columns))
        kept = place[old.col] < 0
        zeros = np.flatnonzero(~kept & (old.data == 0))
        kept[zeros] = block[old.row[zeros], place[old.col[zeros]]] == 0

        data = np.concatenate([old.data[kept], new.data])
        data = data.astype(_type_for(self._X.dtype, data, changes.keep_integers.all()))
        row = np.r_[old.row[kept], new.row]
        column = np.r_[old.col[kept], columns[new.col]]
        return self._from_entries(data, row, column, len(rows))

    def differing(self, first: Ints, second: Ints) -> Any:
        return self._matrix[first] != self._matrix[second]

    def mix(self, first: Ints, second: Ints, from_second: Any) -> Any:
        parts = []
        mask = from_second.sorted_indices()
        for rows, is_second in ((first, False), (second, True)):
            entries = self._matrix[rows].tocoo()
            kept = mask[entries.row, entries.col] == is_second if entries.nnz else slice(0)
            parts.append((entries.data[kept], entries.row[kept], entries.col[kept]))
        data, row, column = map(np.concatenate, zip(*parts, strict=True))
        return self._from_entries(data.astype(self._X.dtype), row, column, len(first))

    def _from_entries(self, data: Array, row: Ints, column: Ints, n_rows: int) -> Any:
        # scikit-learn's trees and libsvm take only 32-bit indices.
        where = row.astype(np.int32), column.astype(np.int32)
        return type(self._X)(sparse.coo_array((data, where), shape=(n_rows, self.n_columns)))


class FrameFeatures(Features):
    """A pandas, polars or Arrow data frame, through narwhals."""

    labels: list[Any]

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._is_pandas = frame.implementation.is_pandas_like()
        self.n_rows, self.n_columns = frame.shape
        self.labels = list(frame.columns)

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self._frame.schema.values())

    @cached_property
    def _pandas_dtypes(self) -> list[Any]:
        return list(self._frame.to_native().dtypes)

    def _series(self, column: int) -> Any:
        return self._frame.get_column(self.labels[column])

    @cached_property
    def is_numeric(self) -> Bools:
        return np.array(
            [
                dtype.is_numeric()
                or (dtype in (nw.Object, nw.Unknown) and _are_numbers(self._exact_values(column)))
                for column, dtype in enumerate(self._dtypes)
            ]
        )

    @cached_property
    def _matrix(self) -> Any:
        matrix = np.zeros((self.n_rows, self.n_columns), order="F")
        for column in np.flatnonzero(self.is_numeric).tolist():
            dtype = self._dtypes[column]
            if dtype.is_integer() or dtype.is_float():
                matrix[:, column] = self._series(column).to_numpy()
            else:
                matrix[:, column] = _as_floats(self._exact_values(column))
        return matrix

    def number_type(self, column: int) -> np.dtype[Any]:
        return np.dtype(_FRAME_NUMBER_TYPES.get(type(self._dtypes[column]), np.float64))

    def values(self, column: int) -> Array:
        if self._is_pandas:
            # Most columns are NumPy numbers already, and narwhals would take twice as long.
            native = self._frame.to_native()[self.labels[column]]
            if isinstance(native.dtype, np.dtype) and native.dtype.kind in "biuf":
                return np.asarray(native)
        return series_values(self._series(column))

    def _exact_values(self, column: int) -> Array:
        series = self._series(column)
        # NumPy holds plain numbers exactly, but would turn a null into NaN.
        is_numpy = self._is_pandas and isinstance(series.to_native().dtype, np.dtype)
        is_plain = series.dtype.is_integer() or series.dtype.is_float()
        if is_plain and (is_numpy or not series.null_count()):
            return np.asarray(series.to_numpy())
        return np.fromiter(series.to_list(), object, self.n_rows)

    def declared_levels(self, column: int) -> list[Any] | None:
        dtype = self._dtypes[column]
        if self._is_pandas and hasattr(native := self._series(column).to_native(), "cat"):
            return list(native.cat.categories)
        return list(dtype.categories) if isinstance(dtype, nw.Enum) else None

    def replace(self, rows: Ints, changes: Changes) -> Any:
        numeric = zip(
            changes.columns.tolist(), changes.numbers.T, changes.keep_integers, strict=True
        )
        replaced = {
            column: self._numeric_series(column, values, keep_integers)
            for column, values, keep_integers in numeric
        }
        for column, (levels, codes) in changes.categories.items():
            replaced[column] = self._series_like(column, levels, codes)
        if self._is_pandas:
            return self._pandas_frame_with(rows, replaced)
        named = [series.alias(self.labels[column]) for column, series in replaced.items()]
        return self._frame[rows, :].with_columns(named).to_native()

    def _pandas_frame_with(self, rows: Ints, replaced: dict[int, Any]) -> Any:
        """Build the frame in one step, since setting one column at a time is far slower."""
        native = self._frame.to_native()
        others = np.setdiff1d(np.arange(self.n_columns), list(replaced))
        frame = type(native)(replaced, index=range(len(rows)))
        if len(others):
            kept = native.iloc[rows, others].set_axis(others, axis=1).set_axis(frame.index)
            frame = nw.get_native_namespace(self._frame).concat([frame, kept], axis=1)
        return (
            frame.sort_index(axis=1).set_axis(native.columns, axis=1).set_axis(native.index[rows])
        )

    def mix(self, first: Ints, second: Ints, from_second: Any) -> Any:
        source = np.where(from_second.toarray(), second[:, None], first[:, None])
        if self._is_pandas:
            # Rows with a repeated index label would be multiplied by a step that joins on it.
            native = self._frame.to_native()
            columns = {j: native.iloc[:, j].array.take(rows) for j, rows in enumerate(source.T)}
            mixed = type(native)(columns).astype(dict(enumerate(native.dtypes)))
            return mixed.set_axis(native.columns, axis=1)
        series = [self._series(column)[rows] for column, rows in enumerate(source.T)]
        return self._frame[first, :].with_columns(series).to_native()

    def _numeric_series(self, column: int, values: Floats, keep_integers: bool) -> Any:
        """The new column: pandas' own values for a pandas frame, and otherwise a series."""
        stored = self.number_type(column)
        is_whole = _type_for(stored, values, keep_integers).kind != "f"
        keeps_type = is_whole or self._dtypes[column].is_float()
        values = values.astype(_float_type(stored))
        if self._is_pandas:
            dtype = self._pandas_dtypes[column] if keeps_type else values.dtype
            if isinstance(dtype, np.dtype):
                return values.astype(dtype, copy=False)
            return nw.get_native_namespace(self._frame).Series(values).astype(dtype)
        series = nw.new_series("new", values, backend=self._frame.implementation)
        if self._series(column).null_count():
            series = series.fill_nan(None)
        return series.cast(self._dtypes[column]) if keeps_type else series

    def _series_like(self, column: int, levels: list[Any], codes: Ints) -> Any:
        if self._is_pandas:
            # Only pandas' own dtype carries the order of a categorical's levels.
            series = nw.get_native_namespace(self._frame).Series(
                levels, dtype=self._pandas_dtypes[column]
            )
            return series.take(codes).reset_index(drop=True)
        backend = self._frame.implementation
        return nw.new_series("new", levels, self._dtypes[column], backend=backend)[codes]


def _are_numbers(values: Iterable[Any]) -> bool:
    return all(is_number(v) or isinstance(v, Decimal) or is_missing(v) for v in values)


def _as_floats(values: Iterable[Any]) -> Floats:
    return np.array([np.nan if is_missing(v) else float(v) for v in values], dtype=np.float64)


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype == np.float32 else np.dtype(np.float64)


def _type_for(stored: np.dtype[Any], values: Floats, keep_integers: Any) -> np.dtype[Any]:
    """The type in which to write ``values`` to a column that is ``stored`` in another."""
    if keep_integers and stored.kind in "iu":
        present = values[~np.isnan(values)]
        limits = np.iinfo(stored)
        in_range = (present >= limits.min) & (present <= limits.max)
        in_range &= np.abs(present) <= _LARGEST_EXACT_INTEGER
        if np.all(in_range & (present == np.round(present))):
            return stored
    return _float_type(stored)


def protective_copy(X: Any) -> Any:
    """A copy for a model to work on, because a step with ``copy=False`` overwrites its input."""
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    if sparse.issparse(X) or nw.dependencies.is_pandas_like_dataframe(X):
        return X.copy()
    # Lists are converted before any arithmetic, and other frames cannot be written to.
    if isinstance(X, list | tuple) or nw.dependencies.is_into_dataframe(X):
        return X
    return copy.deepcopy(X)
