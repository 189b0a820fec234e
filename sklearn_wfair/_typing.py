"""Array aliases, tables of columns, and two limits of floats, shared by the whole package."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
# Equal-length columns, like ``cv_results_``.
Table: TypeAlias = dict[str, Array]

# A floor for denominators and tail probabilities: just above where floats underflow.
TINY = 1e-300
# Quantities of order 1 that differ by less than this are equal but for rounding.
ROUNDING = 1e-12


def as_column(values: Sequence[Any]) -> Array:
    """Users' names as a column in which each keeps its type, and a tuple stays one entry."""
    return np.fromiter(values, object, len(values))


def as_table(
    rows: Sequence[Mapping[str, Any]], columns: Iterable[str], names: Collection[str]
) -> Table:
    """Rows as columns, with NaN where a row lacks one. Text and ``names`` stay objects."""
    table = {}
    for column in columns:
        values = [row.get(column, np.nan) for row in rows]
        holds_objects = column in names or any(isinstance(value, str) for value in values)
        table[column] = as_column(values) if holds_objects else np.array(values)
    return table
