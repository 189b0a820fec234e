"""How the values of one column are sorted into bins, each of which can get points.

``position`` takes one value and ``positions`` a whole column. They agree on every value.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sklearn_wfair._inputs import Column, folded, is_missing, is_number, plain_value, range_codes
from sklearn_wfair._typing import Floats, Ints

# SQL has no test for NaN, and some databases sort it above infinity. So numbers from here up,
# infinity included, count as missing everywhere.
LARGEST_NUMBER = 1e308


_FLAG_SPELLINGS = (("yes", "y", "true", "t", "1", "1.0"), ("no", "n", "false", "f", "0", "0.0"))


def spellings_of(values: Sequence[Any]) -> list[list[str]]:
    """For each of a column's texts or flags, the folded forms in which it may arrive.

    A loader may turn yes and no into booleans, and a code such as 3 into 3.0.
    """
    texts = [folded(value) for value in values]
    flags = [next((own for own in _FLAG_SPELLINGS if text in own), None) for text in texts]
    # "F" alone may well mean female.
    if None not in flags and len(set(flags)) == len(flags) and texts != ["f"]:
        return [list(own or ()) for own in flags]
    return [
        [text, f"{text}.0"] if text.isdecimal() and f"{text}.0" not in texts else [text]
        for text in texts
    ]


@dataclass(frozen=True)
class Ranges:
    """A bin under the first edge, one from each edge up to the next, and one for missing."""

    edges: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @property
    def n_ordered(self) -> int:
        return len(self.edges) + 1

    def position(self, value: Any) -> int:
        if isinstance(value, str | bytes):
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
        return self.positions_of_numbers(np.asarray(column.values, dtype=np.float64))

    def positions_of_numbers(self, numbers: Floats) -> Ints:
        found = range_codes(self.edges, numbers)
        return np.where(numbers < LARGEST_NUMBER, found, self.size - 1)


@dataclass(frozen=True)
class Categories:
    """A bin for each of these plain values, one for any other value, and one for missing."""

    values: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.values) + 2

    @property
    def n_ordered(self) -> int:
        return len(self.values)

    @property
    def holds_numbers(self) -> bool:
        return is_number(self.values[0])

    @cached_property
    def spellings(self) -> list[list[str]]:
        return [] if self.holds_numbers else spellings_of(self.values)

    @property
    def takes_any_type(self) -> bool:
        """Whether the values are flags or codes, which need not arrive as text."""
        return any(len(own) > 1 for own in self.spellings)

    @cached_property
    def _position_of(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _position_of_folded(self) -> dict[str, int]:
        listed = [(text, at) for at, own in enumerate(self.spellings) for text in own]
        return dict(reversed(listed)) | {"": self.size - 1}

    def position(self, value: Any) -> int:
        value = plain_value(value)
        if value is None:
            return self.size - 1
        if value in self._position_of:
            return self._position_of[value]
        # Text in place of codes, or the reverse, would otherwise pass for unseen values.
        if isinstance(value, str) == self.holds_numbers and not self.takes_any_type:
            raise TypeError(f"values such as {self.values[0]!r}, but holds {value!r}")
        return self._position_of_folded.get(folded(value), len(self.values))

    def positions(self, column: Column) -> Ints:
        return _by_distinct_value(self, column)


Bins: TypeAlias = Ranges | Categories


def _by_distinct_value(bins: Bins, column: Column) -> Ints:
    codes, levels = column.factorize(len(column.stored))
    # The code of a missing value is -1, which picks the last entry.
    return np.array([*map(bins.position, levels), bins.size - 1])[codes]
