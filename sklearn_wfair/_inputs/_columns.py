"""Containers: lists, arrays, series and frames, as named columns and by rows."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs._indexes import pandas_index, refuse_reordered
from sklearn_wfair._inputs._levels import TooManyLevelsError, factorize, missing_rows, spelling_key
from sklearn_wfair._inputs._probabilities import GroupProbabilities, no_definite_group
from sklearn_wfair._typing import Array, Bools, Ints

# A column with more distinct values than this holds no names, and is refused by whatever reads it.
_MOST_SPELLINGS = 50_000
MISSING_VALUES = "missing value(s) (None, NaN, NA or blank)"


@dataclass(frozen=True)
class Column:
    """One column of an argument, with its own ``name`` if it had one.

    With ``codes``, ``stored`` holds the distinct values and then None, and the codes index it.
    ``order`` lists the values of an ordered categorical, in their own order. ``merged`` holds the
    sets of spellings that :meth:`cleaned` made one value.
    """

    argument: str
    name: Hashable | None
    stored: Array
    codes: Ints | None = None
    order: list[Any] | None = None
    merged: tuple[tuple[Any, ...], ...] = ()

    @property
    def values(self) -> Array:
        return self.stored if self.codes is None else self.stored[self.codes]

    def factorize(self, most: int) -> tuple[Ints, list[Any]]:
        codes, levels = factorize(self.stored, most)
        return codes if self.codes is None else codes[self.codes], levels

    def cleaned(self) -> "Column":
        """The column with blank text as missing, and each value in its commonest spelling."""
        if self.stored.dtype.kind not in "OUT":
            return self
        try:
            codes, names = self.factorize(_MOST_SPELLINGS)
        except (TooManyLevelsError, TypeError):
            return self
        if not any(isinstance(name, str) for name in names):
            return self
        spellings = defaultdict(list)
        for code, name in enumerate(names):
            spellings[spelling_key(name)].append(code)
        spellings.pop("", None)

        if len(spellings) == len(names):
            return replace(self, stored=np.fromiter([*names, None], object), codes=codes)

        # The last entry is for the code -1, of a missing value.
        new_code = np.full(len(names) + 1, -1, dtype=np.int32)
        frequency = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
        for alike in spellings.values():
            new_code[alike] = max(alike, key=lambda at: (frequency[at], -len(str(names[at]))))
        kept, new_code[new_code >= 0] = np.unique(new_code[new_code >= 0], return_inverse=True)
        stored = np.fromiter([*(names[code] for code in kept), None], object)
        if not any(isinstance(name, str) for name in stored):  # Numbers with blanks among them.
            return replace(self, stored=stored[new_code[codes]], codes=None)
        merged = [[names[at] for at in alike] for alike in spellings.values() if len(alike) > 1]
        return replace(self, stored=stored, codes=new_code[codes], merged=tuple(map(tuple, merged)))

    @property
    def caveats(self) -> list[Caveat]:
        if not self.merged:
            return []
        alike = listing([" and ".join(map(repr, spellings)) for spellings in self.merged])
        text = (
            f"In {self}, values that differ only in case, spaces or type were read as one: {alike}."
        )
        return [Caveat(text, code="spelling")]

    def take(self, rows: Ints) -> "Column":
        if self.codes is None:
            return replace(self, stored=self.stored[rows])
        return replace(self, codes=self.codes[rows])

    @property
    def missing(self) -> Bools:
        missing = missing_rows(self.stored)
        return missing if self.codes is None else missing[self.codes]

    @property
    def is_definite(self) -> bool:
        """Whether each row has one value, and not a probability for each group."""
        return True

    def describe_missing(self, n_missing: int) -> str:
        return f"{self} has {n_missing} {MISSING_VALUES}."

    def __str__(self) -> str:
        return self.argument if self.name is None else f"{self.argument} column {self.name!r}"


@dataclass(frozen=True)
class ProbabilityColumn(Column):
    """An attribute whose ``stored`` values are a probability for each of ``groups``.

    Whatever asks for a row's one value is refused, so that it cannot be taken for granted.
    """

    groups: list[Any] = field(default_factory=list)
    known: Ints | None = None
    n_with_other_sum: int = 0

    def take(self, rows: Ints) -> "Column":
        known = None if self.known is None else self.known[rows]
        return replace(self, stored=self.stored[rows], known=known)

    def describe_missing(self, n_missing: int) -> str:
        causes = "missing values, or the same for every group"
        if self.n_with_other_sum:
            causes += f", or in {self.n_with_other_sum} of them a sum that is not 1"
        return f"{self} has {n_missing} row(s) with no match: {causes}."

    @property
    def is_definite(self) -> bool:
        return False

    @property
    def missing(self) -> Bools:
        return np.isnan(self.stored[:, 0])

    @property
    def values(self) -> Array:
        raise no_definite_group(self.name)

    def factorize(self, most: int) -> tuple[Ints, list[Any]]:
        raise no_definite_group(self.name)


def as_narwhals(data: Any) -> Any:
    """A narwhals frame or series where there is one, and otherwise ``data`` itself."""
    if isinstance(data, np.ndarray | list):  # narwhals takes a millisecond to decline these.
        return data
    return nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)


def is_mapping(data: Any) -> bool:
    # A sparse matrix in DOK format is a dict too.
    return isinstance(data, Mapping) and not sparse.issparse(data)


def series_values(series: nw.Series[Any]) -> Array:
    # With a null among them, integers would come back as floats.
    if series.dtype.is_integer() and series.null_count():
        return np.array(series.to_list(), dtype=object)
    values: Array = series.to_numpy()
    return values


def series_column(series: nw.Series[Any], argument: str) -> Column:
    """Text is numbered by its own library, which is far quicker than making a string a row."""
    name = None if series.name == "" else series.name
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        if series.implementation.is_pandas():
            return _pandas_codes(series.to_native(), argument, name)
        if series.implementation.is_polars():
            text = series.cast(nw.String)
            distinct = text.unique().drop_nulls().to_list()
            codes = text.cast(nw.Enum(distinct)).to_native().to_physical()
            codes = nw.from_native(codes, series_only=True).cast(nw.Int32).fill_null(-1).to_numpy()
            order = list(series.dtype.categories) if isinstance(series.dtype, nw.Enum) else None
            return Column(argument, name, np.fromiter([*distinct, None], object), codes, order)
        if series.dtype != nw.String:
            # Declared categories are codes in any library, and are never cut into bands.
            codes, levels = factorize(series_values(series), len(series))
            return Column(argument, name, np.fromiter([*levels, None], object), codes)
    return Column(argument, name, series_values(series))


def _pandas_codes(data: Any, argument: str, name: Hashable | None) -> Column:
    """A pandas series, index or bare categorical, by its own numbering."""
    # pandas' code for a missing value is -1, which picks the None at the end.
    codes, distinct = data.factorize()
    stored = np.append(np.asarray(distinct, dtype=object), np.array([None]))
    return Column(argument, name, stored, codes, _category_order(data))


def _category_order(data: Any) -> list[Any] | None:
    """The categories of an ordered pandas categorical, or None for anything else."""
    dtype = getattr(data, "dtype", None)
    return (
        list(dtype.categories) if dtype is not None and getattr(dtype, "ordered", False) else None
    )


def read_columns(data: Any, argument: str) -> list[Column]:
    if data is None:
        return []
    if is_mapping(data):
        advice = " For a table of probabilities, see GroupProbabilities."
        parts = data.items()
        return [replace(one_column(part, argument, advice), name=name) for name, part in parts]
    if isinstance(data, GroupProbabilities):
        column = ProbabilityColumn(argument, data.name, data.probabilities, groups=data.groups)
        return [replace(column, known=data._known, n_with_other_sum=int(data._has_other_sum.sum()))]
    if hasattr(data, "categories") and hasattr(data, "factorize"):
        return [_pandas_codes(data, argument, getattr(data, "name", None))]
    native = as_narwhals(data)
    if isinstance(native, nw.Series):
        return [series_column(native, argument)]
    if isinstance(native, nw.DataFrame):
        return [series_column(part, argument) for part in native.iter_columns()]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return read_columns({name: data[name] for name in data.dtype.names}, argument)
    if sparse.issparse(data):
        data = data.toarray()
    elif np.ma.is_masked(data):
        data = data.tolist()
    # NumPy would turn the NaN in ["a", nan] into the text "nan".
    values = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{argument} must hold a value, or a row of values, for each row; got "
            + (f"shape {values.shape}." if values.ndim else f"{data!r}.")
        )
    if values.ndim == 1:
        return [Column(argument, None, values)]
    return [Column(argument, None, part) for part in values.T]


def one_column(data: Any, argument: str, advice: str = "") -> Column:
    columns = read_columns(data, argument)
    if len(columns) != 1:
        raise ValueError(f"{argument} must have one column; got {len(columns)}.{advice}")
    return columns[0]


def read_numbers(data: Any, argument: str, advice: str = "") -> Array:
    """One column of floats, in its own precision if it has one. None may be missing."""
    values = one_column(data, argument, advice).values
    if missing := np.count_nonzero(missing_rows(values)):
        raise ValueError(
            f"{argument} has {missing} missing (NaN) value(s). Fill them in, or leave those rows "
            "out."
        )
    if values.dtype.kind == "f":
        return values
    try:
        casting: Any = "unsafe" if values.dtype == object else "same_kind"
        return values.astype(np.float64, casting=casting)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold numbers; got values like {values[0]!r}.") from error


def refuse_lazy_frame(data: Any, argument: str = "X") -> None:
    """Raise if ``data`` is a query whose rows have not been computed."""
    if hasattr(type(data), "collect"):
        raise TypeError(
            f"{argument} is a {type(data).__name__}, whose rows are not computed yet. Pass "
            f"{argument}.collect()."
        )


def n_rows(data: Any, argument: str = "X") -> int:
    refuse_lazy_frame(data, argument)
    shape = getattr(data, "shape", None)
    if shape is None:
        shape = (len(data),) if isinstance(data, list | tuple) else np.asarray(data).shape
    if not shape:
        raise ValueError(f"{argument} must hold a value for each row; got {data!r}.")
    return int(shape[0])


def take_rows(data: Any, rows: Ints) -> Any:
    """These rows of ``data``, by position, in its own type."""
    if is_mapping(data):
        return {name: take_rows(part, rows) for name, part in data.items()}
    native = as_narwhals(data)
    if isinstance(native, nw.DataFrame | nw.Series):
        return native[rows].to_native()
    if sparse.issparse(data):
        return data.tocsr()[rows]
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if isinstance(data, GroupProbabilities) or hasattr(data, "categories"):
        return data[rows]
    return np.asarray(data)[rows]


def check_alignment(**arguments: Any) -> None:
    """Refuse arguments whose rows cannot be paired by position. None is passed over."""
    given = {}
    for name, data in arguments.items():
        if is_mapping(data):
            given.update({f"{name}[{key!r}]": part for key, part in data.items()})
        elif data is not None:
            given[name] = data
    lengths = {name: n_rows(data, name) for name, data in given.items()}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        described = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        problem = "inconsistent numbers of samples" if any(lengths.values()) else "0 samples"
        advice = (
            " Cross-validation does not split a dict by fold: pass a data frame instead."
            if any(map(is_mapping, arguments.values()))
            else ""
        )
        raise ValueError(f"Found inputs with {problem}: {described} rows.{advice}")

    refuse_reordered(
        {
            name: data.index if isinstance(data, GroupProbabilities) else pandas_index(data)
            for name, data in given.items()
        }
    )


def column_names(columns: Sequence[Column]) -> tuple[str, ...]:
    """A name for each column: its own, or else that of its argument."""
    return tuple(
        str(column.name)
        if column.name is not None
        else column.argument + (f"[{position}]" if len(columns) > 1 else "")
        for position, column in enumerate(columns)
    )
