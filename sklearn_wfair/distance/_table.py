"""Reading columns from X, and writing moved rows back in X's own type."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from sklearn_wfair._inputs import is_missing, is_number
from sklearn_wfair._typing import Array, Bools, Floats, Ints

# For each categorical column: its levels, and the level that each row takes.
Categories = Mapping[int, tuple[list[Any], Ints]]


class Table(ABC):
    """A two-dimensional X, whatever its container."""

    n_rows: int
    n_columns: int
    labels: list[str] | None = None
    is_sparse = False
    numeric: Bools
    single_precision: Bools
    # X itself where it is a numeric matrix; else its numeric columns, with 0 in the others.
    _matrix: Any

    def name(self, column: int) -> str:
        return self.labels[column] if self.labels else f"x{column}"

    def numbers(self, rows: Ints, columns: Ints) -> Floats:
        return np.asarray(self._matrix[np.ix_(rows, columns)], dtype=np.float64)

    def has_missing_numbers(self) -> bool:
        return bool(np.isnan(self._matrix).any())

    def standard_deviations(self, columns: Ints) -> Floats:
        spread = np.zeros(len(columns))
        for i, column in enumerate(columns):
            values = self._matrix[:, column].astype(np.float64)
            values = values[np.isfinite(values)]
            if len(values) and values.min() < values.max():
                spread[i] = values.std()
        return spread

    def ranges(self, columns: Ints) -> tuple[Floats, Floats]:
        """Each column's least and greatest value; 0 for a column that has none."""
        ends = np.zeros((2, len(columns)))
        for i in range(len(columns)):
            values = self.numbers(np.arange(self.n_rows), columns[[i]])
            if np.isfinite(values).any():
                ends[:, i] = np.quantile(values[np.isfinite(values)], [0, 1])
        return ends[0], ends[1]

    def declared_levels(self, column: int) -> list[Any] | None:
        """The only values that the column's type can hold, if it limits them."""
        return None

    @abstractmethod
    def values(self, column: int) -> list[Any]:
        """One column, as Python objects."""

    @abstractmethod
    def build(self, rows: Ints, columns: Ints, numbers: Floats, categories: Categories) -> Any:
        """The given rows of X, with ``numbers`` in ``columns`` and the given categories."""


def read_table(X: Any) -> Table | None:
    """Wrap X, or return None if it has no columns, as with a list of documents."""
    if sparse.issparse(X):
        return _SparseTable(X)
    if nw.dependencies.is_into_dataframe(X):
        return _FrameTable(X)
    is_list = isinstance(X, list | tuple)
    array = np.asarray(X, dtype=object if is_list else None)
    if array.ndim != 2:
        return None
    if is_list and all(is_number(value) for value in array.flat):
        array = np.asarray(X)
    return _ArrayTable(array, is_list)


def factorize(values: list[Any]) -> tuple[dict[Any, int], Ints]:
    """A code for each distinct value, and each value's code."""
    code_of: dict[Any, int] = {}
    # Every NaN is its own dictionary key unless it is the same object.
    keys = (np.nan if isinstance(v, float) and v != v else v for v in values)
    return code_of, np.array([code_of.setdefault(key, len(code_of)) for key in keys], dtype=np.intp)


def _all_numbers(values: Any) -> bool:
    return all(is_number(value) or is_missing(value) for value in values)


def _as_floats(values: Any) -> Floats:
    return np.array([value if is_number(value) else np.nan for value in values], dtype=np.float64)


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype == np.float32 else np.dtype(np.float64)


class _ArrayTable(Table):
    def __init__(self, array: Array, is_list: bool) -> None:
        self._array, self._is_list = array, is_list
        self.n_rows, self.n_columns = array.shape
        self.single_precision = np.full(self.n_columns, array.dtype == np.float32)
        self.numeric = np.full(self.n_columns, array.dtype.kind in "iuf")
        self._matrix = array
        if array.dtype.kind not in "iuf":
            self._matrix = np.zeros(array.shape)
        if array.dtype == object:
            for column, values in enumerate(array.T):
                if _all_numbers(values):
                    self.numeric[column] = True
                    self._matrix[:, column] = _as_floats(values)

    def values(self, column: int) -> list[Any]:
        return list(self._array[:, column].tolist())

    def build(self, rows: Ints, columns: Ints, numbers: Floats, categories: Categories) -> Any:
        built = self._array[rows]
        if built.dtype.kind in "US":
            # A level that X does not hold may be longer than any that it does.
            pools = [np.asarray(levels) for levels, _ in categories.values()]
            built = built.astype(np.result_type(built, *pools))
        elif built.dtype != object and len(columns):
            built = built.astype(_float_type(built.dtype), copy=False)
        built[:, columns] = numbers
        for column, (levels, codes) in categories.items():
            built[:, column] = np.array(levels, dtype=built.dtype)[codes]
        return built.tolist() if self._is_list else built


class _SparseTable(Table):
    is_sparse = True

    def __init__(self, X: Any) -> None:
        self._container = type(X)
        self._matrix = sparse.csr_array(X, dtype=_float_type(X.dtype), copy=True)
        self._matrix.sum_duplicates()
        self.n_rows, self.n_columns = X.shape
        self.numeric = np.ones(self.n_columns, dtype=bool)
        self.single_precision = np.full(self.n_columns, X.dtype == np.float32)

    def numbers(self, rows: Ints, columns: Ints) -> Floats:
        return np.asarray(self._matrix[rows][:, columns].toarray(), dtype=np.float64)

    def has_missing_numbers(self) -> bool:
        return bool(np.isnan(self._matrix.data).any())

    def standard_deviations(self, columns: Ints) -> Floats:
        chosen = self._matrix[:, columns].astype(np.float64)
        mean, variance = mean_variance_axis(chosen, axis=0)
        spread = np.sqrt(np.nan_to_num(variance))
        # A constant column's variance is rounding error, not always zero.
        return np.where(spread > 1e-14 * np.abs(mean), spread, 0.0)

    def values(self, column: int) -> list[Any]:
        return list(self._matrix[:, [column]].toarray().ravel().tolist())

    def build(self, rows: Ints, columns: Ints, numbers: Floats, categories: Categories) -> Any:
        replaced = np.concatenate([columns, list(categories)]).astype(np.intp)
        chosen = [np.array(levels, dtype=float)[codes] for levels, codes in categories.values()]
        new = sparse.coo_array(np.column_stack([numbers, *chosen]))
        old = self._matrix[rows].tocoo()
        kept = ~np.isin(old.col, replaced)
        data = np.concatenate([old.data[kept], new.data]).astype(old.dtype)
        # scikit-learn's trees and libsvm take only 32-bit indices.
        row = np.concatenate([old.row[kept], new.row]).astype(np.int32)
        column = np.concatenate([old.col[kept], replaced[new.col]]).astype(np.int32)
        return self._container(sparse.coo_array((data, (row, column)), shape=old.shape))


class _FrameTable(Table):
    def __init__(self, X: Any) -> None:
        self._frame: Any = nw.from_native(X, eager_only=True)
        self._is_pandas = self._frame.implementation.is_pandas_like()
        self._keys = list(self._frame.columns)
        self._types = list(self._frame.schema.values())
        self.n_rows, self.n_columns = self._frame.shape
        self.labels = [str(key) for key in self._keys]
        self.single_precision = np.array([dtype == nw.Float32 for dtype in self._types])
        self.numeric = np.array(
            [
                dtype.is_numeric()
                or (dtype in (nw.Object, nw.Unknown) and _all_numbers(self.values(column)))
                for column, dtype in enumerate(self._types)
            ]
        )

    def _series(self, column: int) -> Any:
        return self._frame.get_column(self._keys[column])

    @cached_property
    def _matrix(self) -> Floats:
        matrix = np.zeros((self.n_rows, self.n_columns), order="F")
        for column in np.flatnonzero(self.numeric).tolist():
            if self._types[column].is_numeric():
                matrix[:, column] = self._series(column).to_numpy()
            else:
                matrix[:, column] = _as_floats(self.values(column))
        return matrix

    def declared_levels(self, column: int) -> list[Any] | None:
        dtype = self._types[column]
        if isinstance(dtype, nw.Enum):
            return list(dtype.categories)
        if self._is_pandas and dtype == nw.Categorical:
            return list(self._series(column).to_native().cat.categories)
        return None

    def values(self, column: int) -> list[Any]:
        return list(self._series(column).to_list())

    def build(self, rows: Ints, columns: Ints, numbers: Floats, categories: Categories) -> Any:
        backend = self._frame.implementation
        replaced = {}
        for column, values in zip(columns.tolist(), numbers.T, strict=True):
            values = values.astype(np.float32 if self.single_precision[column] else np.float64)
            series = nw.new_series("moved", values, backend=backend)
            if not self._is_pandas and self._series(column).null_count():
                series = series.fill_nan(None)
            replaced[column] = series
        for column, (levels, codes) in categories.items():
            if self._is_pandas:
                # Only pandas' own dtype carries the order of a categorical's levels.
                native = self._series(column).to_native()
                pool = nw.from_native(type(native)(levels, dtype=native.dtype), series_only=True)
            else:
                pool = nw.new_series("moved", levels, self._types[column], backend=backend)
            replaced[column] = pool[codes]
        renamed = [series.alias(self._keys[column]) for column, series in replaced.items()]
        return self._frame[rows, :].with_columns(renamed).to_native()
