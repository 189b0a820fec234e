"""Each column of X as its distinct values, whatever its container and type."""

import datetime
import re
import zlib
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import narwhals as nw
import numpy as np

from sklearn_wfair._inputs._columns import Column, read_columns
from sklearn_wfair._inputs._containers import read_features
from sklearn_wfair._inputs._levels import folded, is_number, plain_value, without_unused
from sklearn_wfair._typing import Array, Ints

Kind = Literal["number", "category", "date", "other"]

# Of a sparse matrix, only this many columns are read: those with the most entries.
_MOST_SPARSE_COLUMNS = 500
_DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
# The years within which an eight-digit number may be a date.
_FIRST_YEAR = 1900
_LAST_YEAR = 2100
_MISSING_BITS = np.uint64(2**64 - 1)
NAME_OF_IDENTIFIER = re.compile(r"(^|.*[\W_])(?i:id|key|index)|.*[a-z]I[dD]")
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


@dataclass(frozen=True)
class SourceColumn:
    """A column as X holds it. Only one at a time is read into levels, which saves memory."""

    name: str
    position: int
    column: Column

    def read(self, rows: Ints | None = None) -> FeatureColumn:
        """These rows, with only the levels that they have."""
        column = self.column if rows is None else self.column.take(rows)
        kind, levels, codes = _levels(column)
        codes, is_present = without_unused(codes, len(levels))
        if not is_present.all():
            levels = levels[is_present]
        return FeatureColumn(self.name, self.position, kind, levels, codes)

    def bits(self) -> Array:
        """64 bits for each row that depend on its value alone, and not on the container."""
        stored = self.column.stored
        if stored.ndim == 1 and stored.dtype.kind in "iuf":
            # Adding zero turns -0.0 into 0.0.
            numbers = self.column.values.astype(np.float64) + 0.0
            return np.where(numbers < np.inf, numbers.view(np.uint64), _MISSING_BITS)
        read = self.read()
        if read.levels.dtype == object and any(isinstance(value, str) for value in read.levels):
            texts = (folded(value).encode(errors="backslashreplace") for value in read.levels)
            bits = np.array([zlib.crc32(t) << 32 | zlib.crc32(t[::-1]) for t in texts], np.uint64)
        else:
            bits = read.levels.astype(np.float64).view(np.uint64)
        return np.asarray(np.append(bits, _MISSING_BITS)[read.codes])


def read_feature_columns(X: Any) -> list[SourceColumn]:
    """None for an X without columns, such as a list of documents."""
    features = read_features(X)
    if not features.n_columns:
        return []
    if features.labels is not None:
        columns = dict(enumerate(read_columns(X, "X")))
    else:
        positions = _fullest_columns(X) if features.is_sparse else range(features.n_columns)
        columns = {at: Column("X", None, features.values(at)) for at in positions}
    return [SourceColumn(features.display_name(at), at, each) for at, each in columns.items()]


def _fullest_columns(X: Any) -> list[int]:
    n_entries = np.asarray((X.tocsr() != 0).sum(axis=0)).ravel()
    return sorted(np.argsort(-n_entries, kind="stable")[:_MOST_SPARSE_COLUMNS].tolist())


def _levels(column: Column) -> tuple[Kind, Array, Ints]:
    stored = column.stored
    if stored.ndim == 1 and stored.dtype.kind in "iuf":
        return _number_levels(column.values)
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
    if is_mixed or not n_texts:
        return "other" if is_mixed else "category", plain, codes
    return "category", *_one_spelling_each(plain, codes)


def _one_spelling_each(texts: Array, codes: Ints) -> tuple[Array, Ints]:
    """Merge texts that differ only in case or outer spaces, and make blank text missing."""
    frequency = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    keys = [folded(text) for text in texts]
    commonest = {keys[at]: at for at in np.argsort(frequency, kind="stable")} | {"": -1}
    return texts, np.array([*(commonest[key] for key in keys), -1])[codes]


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
    levels = levels[np.isfinite(levels)]
    if len(levels) < 2 or levels[0] // 10_000 < _FIRST_YEAR or levels[-1] // 10_000 > _LAST_YEAR:
        return False
    month, day = np.divmod(levels % 10_000, 100)
    return bool(np.isin(month, range(1, 13)).all() and np.isin(day, range(1, 32)).all())


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return _DATE_AS_TEXT.fullmatch(value) is not None
    pandas = nw.dependencies.get_pandas()
    return isinstance(value, _DATE_TYPES) or bool(pandas and isinstance(value, pandas.Period))
