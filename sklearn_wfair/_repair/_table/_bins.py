"""How the values of one column are sorted into bins, each of which can get points.

``position`` takes one value and ``positions`` a whole column. They agree on every value.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sklearn_wfair._inputs import Column, is_missing
from sklearn_wfair._typing import Floats, Ints

# SQL has no test for NaN, and some databases sort it above infinity. So numbers from here up,
# infinity included, count as missing everywhere.
LARGEST_NUMBER = 1e308


def plain_value(value: Any) -> Any:
    """A value as JSON and SQL can hold it: None, a flag, a finite number or text."""
    if is_missing(value):
        return None
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, Decimal):
        value = float(value)
    is_finite_float = type(value) is float and math.isfinite(value)
    return value if is_finite_float or type(value) in (bool, int, str) else str(value)


@dataclass(frozen=True)
class Ranges:
    """A bin under the first edge, one from each edge up to the next, and one for missing."""

    edges: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def position(self, value: Any) -> int:
        if isinstance(value, str):
            raise TypeError(f"numbers, but holds the text {value!r}")
        if is_missing(value):
            return self.size - 1
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise TypeError(f"numbers, but holds {value!r}") from None
        return bisect_right(self.edges, number) if number < LARGEST_NUMBER else self.size - 1

    def positions(self, column: Column) -> Ints:
        if column.stored.dtype.kind not in "biuf":
            return _by_distinct_value(self, column)
        return self.positions_of_numbers(column.values.astype(np.float64))

    def positions_of_numbers(self, numbers: Floats) -> Ints:
        found = np.searchsorted(self.edges, numbers, "right")
        return np.where(numbers < LARGEST_NUMBER, found, self.size - 1)


@dataclass(frozen=True)
class Categories:
    """A bin for each of these plain values, one for any other value, and one for missing."""

    values: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.values) + 2

    @cached_property
    def _position_of(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self.values)}

    def position(self, value: Any) -> int:
        value = plain_value(value)
        if value is None:
            return self.size - 1
        if value in self._position_of:
            return self._position_of[value]
        # Text in place of codes, or the reverse, would otherwise pass for unseen values.
        holds_text = isinstance(self.values[0], str)
        if isinstance(value, str) != holds_text:
            raise TypeError(f"values such as {self.values[0]!r}, but holds {value!r}")
        return len(self.values)

    def positions(self, column: Column) -> Ints:
        return _by_distinct_value(self, column)


Bins: TypeAlias = Ranges | Categories


def _by_distinct_value(bins: Bins, column: Column) -> Ints:
    codes, levels = column.factorize(len(column.stored))
    # The code of a missing value is -1, which picks the last entry.
    return np.array([*map(bins.position, levels), bins.size - 1])[codes]
