"""Each column of X as its distinct values, whatever its container and type."""

import datetime
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

import narwhals as nw
import numpy as np

from sklearn_wfair._inputs import Column, is_number, read_columns, read_features
from sklearn_wfair._repair._table import plain_value
from sklearn_wfair._typing import Array, Ints

Kind = Literal["number", "category", "date", "other"]

# Of a sparse matrix, only this many columns are read: those with the most entries.
_MOST_SPARSE_COLUMNS = 500
_DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
# The years within which an eight-digit number may be a date.
_FIRST_YEAR = 1900
_LAST_YEAR = 2100
_DATE_AS_TEXT = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?|\d\d?/\d\d?/\d{4}( .*)?")


@dataclass(frozen=True)
class FeatureColumn:
    """``codes`` gives each row's position among the sorted ``levels``, or -1 if it is missing.

    The levels are floats for the kind ``"number"``, and plain values otherwise.
    """

    name: str
    position: int
    kind: Kind
    levels: Array
    codes: Ints

    def take(self, rows: Ints) -> "FeatureColumn":
        """These rows, with only the levels that they have."""
        codes = self.codes[rows]
        is_present = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        new_code = np.append(np.cumsum(is_present) - 1, -1)
        return replace(self, levels=self.levels[is_present], codes=new_code[codes])


def read_feature_columns(X: Any) -> list[FeatureColumn]:
    """None for an X without columns, such as a list of documents."""
    features = read_features(X)
    if not features.n_columns:
        return []
    if features.labels is not None:
        columns = dict(enumerate(read_columns(X, "X")))
    else:
        positions = _fullest_columns(X) if features.is_sparse else range(features.n_columns)
        columns = {at: Column("X", None, features.values(at)) for at in positions}
    return [
        FeatureColumn(features.display_name(position), position, *_levels(column))
        for position, column in columns.items()
    ]


def _fullest_columns(X: Any) -> list[int]:
    n_entries = np.asarray((X.tocsr() != 0).sum(axis=0)).ravel()
    return sorted(np.argsort(-n_entries, kind="stable")[:_MOST_SPARSE_COLUMNS].tolist())


def _levels(column: Column) -> tuple[Kind, Array, Ints]:
    stored = column.stored
    if stored.ndim == 1 and stored.dtype.kind in "iuf":
        return _number_levels(stored)
    try:
        codes, levels = column.factorize(len(stored)) if stored.ndim == 1 else (None, [])
    except (TypeError, ValueError):  # Lists, dicts and arrays cannot be told apart by hashing.
        codes = None
    if codes is None:
        texts, codes = np.unique([repr(value) for value in column.values], return_inverse=True)
        return "other", texts.astype(object), codes
    is_declared_category = column.codes is not None
    plain = np.fromiter(map(plain_value, levels), object, len(levels))
    # Dates come first, since NumPy counts a duration as an integer.
    if levels and all(map(_is_date, levels)):
        return "date", plain, codes
    if not is_declared_category and all(is_number(v) or isinstance(v, Decimal) for v in levels):
        return _number_levels(np.array([*map(float, levels), np.nan])[codes])
    n_texts = sum(isinstance(value, str) for value in plain)
    is_mixed = 0 < n_texts < len(plain) or any(isinstance(v, tuple) for v in levels)
    return "other" if is_mixed else "category", plain, codes


def _number_levels(values: Array) -> tuple[Kind, Array, Ints]:
    # Adding zero turns -0.0 into 0.0.
    levels, codes = np.unique(values.astype(np.float64) + 0.0, return_inverse=True)
    # Infinity and NaN sort last, and a rule takes both as missing.
    n_known = np.count_nonzero(levels < np.inf)
    known = levels[:n_known]
    kind: Kind = "date" if _are_dates_as_numbers(known) else "number"
    return kind, known, np.where(codes < n_known, codes, -1)


def _are_dates_as_numbers(levels: Array) -> bool:
    """Whether the sorted numbers are all written like 20250331."""
    year, month_and_day = np.divmod(levels[np.isfinite(levels)], 10_000)
    if len(year) < 2 or year[0] < _FIRST_YEAR or year[-1] > _LAST_YEAR:
        return False
    month, day = np.divmod(month_and_day, 100)
    return bool(np.isin(month, range(1, 13)).all() and np.isin(day, range(1, 32)).all())


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return _DATE_AS_TEXT.fullmatch(value) is not None
    pandas = nw.dependencies.get_pandas()
    return isinstance(value, _DATE_TYPES) or bool(pandas and isinstance(value, pandas.Period))
