"""Choosing a column's bins, from its values alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sklearn_wfair._inputs import MOST_CODES, FeatureColumn, SourceColumn
from sklearn_wfair._repair._table import Categories, ColumnTerm, Ranges
from sklearn_wfair._typing import Floats, Ints

_N_RANGES = 8
# A bin with points of its own holds at least this share of the people. Rarer values share one.
LEAST_SHARE = 0.01
# A double has at most this many significant decimal digits.
_MOST_DIGITS = 17


@dataclass(frozen=True)
class BinnedColumn:
    """A term and its source. ``direction`` is 1 or -1 if its points may only rise, or only fall."""

    term: ColumnTerm
    source: SourceColumn
    direction: int

    def entries(self, source: SourceColumn | None = None) -> Ints:
        """Each row's entry, in the fitted X or in another's column."""
        return self.term.bins.positions((source or self.source).column).astype(np.uint8)


@dataclass(frozen=True)
class CountedColumn:
    """A column, with the number of ``people`` behind each row."""

    column: FeatureColumn
    people: Floats

    @cached_property
    def level_sizes(self) -> Floats:
        # A missing value's code is -1, so one is added and that count is dropped.
        sizes = np.bincount(self.column.codes + 1, self.people, len(self.column.levels) + 1)
        return np.asarray(sizes[1:], dtype=np.float64)

    @cached_property
    def least_size(self) -> float:
        return LEAST_SHARE * float(self.people.sum())

    @cached_property
    def term(self) -> ColumnTerm | None:
        """None unless at least two bins hold enough people."""
        column = self.column
        bins: Ranges | Categories
        if column.kind == "number":
            bins = Ranges(self._edges())
            entry_of_level = bins.positions_of_numbers(column.levels)
        else:
            is_common = self.level_sizes >= self.least_size
            bins = Categories(tuple(column.levels[is_common]))
            entry_of_level = np.where(is_common, np.cumsum(is_common) - 1, len(bins.values))
            if not is_common.any():
                return None
        sizes = np.bincount(entry_of_level, self.level_sizes, bins.size)
        sizes[-1] = self.people.sum() - self.level_sizes.sum()
        if np.count_nonzero(sizes >= self.least_size) < 2:
            return None
        unlisted = 0.0 if isinstance(bins, Ranges) else sizes[-2]
        total = self.people.sum()
        return ColumnTerm(
            column.name, bins, (round(unlisted / total, 4), round(sizes[-1] / total, 4))
        )

    def clipped(self, low_share: float, high_share: float) -> "CountedColumn":
        """With about these shares of the people at either end moved to the nearest other value."""
        column = self.column
        up_to = np.cumsum(self.level_sizes) / self.level_sizes.sum()
        low = int(up_to.searchsorted(low_share, "right"))
        high = max(min(int(up_to.searchsorted(1 - high_share)), len(up_to) - 1), low)
        codes = np.where(column.codes < 0, -1, column.codes.clip(low, high) - low)
        return replace(
            self, column=replace(column, levels=column.levels[low : high + 1], codes=codes)
        )

    def _edges(self) -> tuple[float, ...]:
        """Edges at about the eighths of the people. A value that fills an eighth stands alone."""
        values = self.column.levels
        sizes = self.level_sizes
        if len(values) < 2:
            return ()
        up_to = np.cumsum(sizes)
        total = up_to[-1]
        starts: Ints = np.arange(len(values))
        if len(values) > MOST_CODES:
            eighths = up_to.searchsorted(total * np.arange(1, _N_RANGES) / _N_RANGES, "right")
            crowded = np.flatnonzero(sizes >= total / _N_RANGES)
            starts = np.unique(np.concatenate([eighths, crowded, crowded + 1]))

        # Keep an edge only if it leaves enough people on both sides.
        edges = []
        n_placed = 0.0
        for start in starts[(starts > 0) & (starts < len(values))]:
            n_below = up_to[start - 1]
            if min(n_below - n_placed, total - n_below) >= self.least_size:
                edges.append(_edge_under(float(values[start]), float(values[start - 1])))
                n_placed = n_below
        return tuple(edges)


def _edge_under(value: float, previous: float) -> float:
    """A fractional value is kept off the edge, where storing it as float32 could change its bin."""
    if value.is_integer() or math.isinf(previous):
        return value
    return shortest_between(previous, value)


def shortest_between(low: float, high: float) -> float:
    """A decimal with few digits in the middle half of the way; ``high`` if there is no room."""
    middle = low / 2 + high / 2
    for digits in range(1, _MOST_DIGITS + 1):
        rounded = float(f"{middle:.{digits}g}")
        if low < rounded and abs(rounded - middle) <= high / 4 - low / 4:
            return rounded
    return high
