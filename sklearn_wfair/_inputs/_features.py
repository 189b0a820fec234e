"""The one wrapper for X: reading its columns, and writing changed rows back in its own type."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._levels import factorize
from sklearn_wfair._typing import Array, Bools, Floats, Ints


class ColumnNames:
    """The labels of some columns, or None if they have none. Errors call them ``owner``."""

    def __init__(self, labels: Sequence[Hashable] | None, n_columns: int, owner: str = "X") -> None:
        self._n_columns = n_columns
        self._owner = owner
        named = [(label, j) for j, label in enumerate(labels or ()) if label is not None]
        self._labels = Counter(label for label, _ in named)
        self._has_integer_labels = any(isinstance(label, Integral) for label in self._labels)
        # A label may also be written as text, which tells the label 0 from the position 0.
        self.by_label: dict[Hashable, int] = {str(label): j for label, j in named} | dict(named)

    def position(self, key: Any, option: str, *, is_label: bool = False) -> int:
        """The position of the column that ``key`` names. ``option`` is the argument that holds it.

        ``is_label`` says that the key comes from a pandas index. Where there are integer labels,
        it is then never a position.
        """
        by_label = None if isinstance(key, bool) else self.by_label.get(key)
        by_position = None
        is_integer = isinstance(key, Integral) and not isinstance(key, bool)
        may_be_position = is_integer and not (is_label and self._has_integer_labels)
        if may_be_position and -self._n_columns <= key < self._n_columns:
            by_position = int(key) % self._n_columns

        if self._labels[key] > 1:
            raise ValueError(f"In {option}, {key!r} names more than one column of {self._owner}.")
        if by_label is not None and by_position not in (None, by_label):
            raise ValueError(
                f"In {option}, {key!r} is both the name of one column of {self._owner} and the "
                f"position of another. Write the name as text, as in {str(key)!r}, or give the "
                "columns text names."
            )
        position = by_position if by_label is None else by_label
        if position is not None:
            return position
        if self._labels:
            has = f"the columns {listing([repr(label) for label in self._labels], 20)}"
        else:
            has = f"{self._n_columns} columns and no column names (a data frame has them)"
        raise ValueError(f"{option} asks for {key!r}, but {self._owner} has {has}.")


@dataclass(frozen=True)
class Changes:
    """New values for some columns of some rows.

    ``numbers`` has shape (n_rows, len(columns)). Integer columns come back as floats, unless
    ``keep_integers`` marks them and their new values are integers. ``categories`` maps a column
    to a list of values and to each row's position in that list.
    """

    columns: Ints
    numbers: Floats
    keep_integers: Bools
    categories: Mapping[int, tuple[list[Any], Ints]]


class Features(ABC):
    """X, whatever its container. Columns are addressed by position, and read only on demand.

    ``n_columns`` is 0 if X is not two-dimensional, as with a list of documents. ``labels`` holds
    a data frame's column labels, and is None for other containers.
    """

    n_rows: int
    n_columns: int
    labels: list[Hashable] | None = None
    is_sparse = False

    @abstractmethod
    def values(self, column: int) -> Array:
        """One column, in its own type."""

    @abstractmethod
    def replace(self, rows: Ints, changes: Changes) -> Any:
        """A changed copy of these rows, in the same kind of container as X."""

    @abstractmethod
    def mix(self, first: Ints, second: Ints, from_second: Any) -> Any:
        """The rows ``first``, with the values of the rows ``second`` where a mask says so.

        ``from_second`` is a sparse boolean matrix of shape (len(first), n_columns).
        """

    @abstractmethod
    def number_type(self, column: int) -> np.dtype[Any]:
        """The NumPy type in which a numeric column is stored."""

    @cached_property
    @abstractmethod
    def is_numeric(self) -> Bools:
        """Which columns hold numbers. Booleans are not numbers."""

    @cached_property
    @abstractmethod
    def _matrix(self) -> Any:
        """X as a numeric matrix. Its values mean nothing outside the numeric columns."""

    @cached_property
    def is_float32(self) -> Bools:
        return np.array([self.number_type(j) == np.float32 for j in range(self.n_columns)])

    @cached_property
    def has_missing_numbers(self) -> bool:
        return bool(np.isnan(self._matrix).any())

    @cached_property
    def names(self) -> ColumnNames:
        return ColumnNames(self.labels, self.n_columns)

    def name(self, column: int) -> Hashable:
        """The column's label, or its position if X has no labels."""
        return column if self.labels is None else self.labels[column]

    def display_name(self, column: int) -> str:
        return f"x{column}" if self.labels is None else str(self.labels[column])

    def numbers(self, rows: Ints, columns: Ints) -> Floats:
        """A dense block of numeric columns, with NaN for missing values."""
        return np.asarray(self._matrix[np.ix_(rows, columns)], dtype=np.float64)

    def distinct_numbers(self, column: int) -> Floats:
        """The sorted, distinct, finite values of a numeric column."""
        values = np.unique(self._matrix[:, column]).astype(np.float64)
        return values[np.isfinite(values)]

    def standard_deviations(self, columns: Ints) -> Floats:
        """The standard deviation of each column's finite values; exactly 0 if they are equal."""
        deviations = np.zeros(len(columns))
        for i, column in enumerate(columns):
            values = self._matrix[:, column].astype(np.float64)
            values = values[np.isfinite(values)]
            if len(values) and values.min() < values.max():
                deviations[i] = values.std()
        return deviations

    def levels(self, column: int) -> tuple[list[Any], Ints]:
        """A column's distinct values, and each row's position among them.

        Missing values come last. None and NaN are kept apart, because encoders tell them apart.
        """
        values = self._exact_values(column)
        codes, levels = factorize(values, self.n_rows)
        missing = np.flatnonzero(codes < 0)
        if len(missing):
            kinds = np.array([type(value).__name__ for value in values[missing]])
            kind = factorize(kinds, len(kinds))[0]
            codes[missing] = len(levels) + kind
            levels += values[missing[np.unique(kind, return_index=True)[1]]].tolist()
        return levels, codes

    def differing(self, first: Ints, second: Ints) -> Any:
        """A sparse boolean matrix that marks where the rows ``first`` and ``second`` may differ."""
        differs = np.ones((len(first), self.n_columns), dtype=bool)
        for column in range(self.n_columns):
            with suppress(TypeError):  # values such as lists have no hash
                values = self._exact_values(column)
                # Plain numbers can be compared as they are, but NaN differs from itself.
                if values.dtype.kind not in "biuf" or np.isnan(values).any():
                    values = self.levels(column)[1]
                differs[:, column] = values[first] != values[second]
        return sparse.csr_array(differs)

    def declared_levels(self, column: int) -> list[Any] | None:
        """The only values that the column can hold, if its type is categorical."""
        return None

    def _exact_values(self, column: int) -> Array:
        """One column, as values that `replace` can write back."""
        return self.values(column)
