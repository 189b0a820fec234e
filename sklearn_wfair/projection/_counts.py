"""The contingency table behind a rate criterion, and the window its rates must share.

A *subgroup* is one group within one stratum. A *cell* is the rows of a subgroup that got one
decision. Arrays here have one row per subgroup; where many tables are handled at once, each
table is a column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_wfair._typing import Array, Floats, Ints


@dataclass(frozen=True)
class Window:
    """Rates are fair when they all lie between some ``low`` and ``top(low)``."""

    tolerance: float = 0.0
    min_ratio: float = 1.0

    @property
    def is_point(self) -> bool:
        return self.tolerance == 0 and self.min_ratio == 1

    def top(self, low: Floats) -> Floats:
        return low / self.min_ratio + self.tolerance

    def bottom(self, high: Floats) -> Floats:
        return (high - self.tolerance) * self.min_ratio


@dataclass(frozen=True)
class Counts:
    """Rows and selected rows per subgroup. Strata are numbered from 0 and are contiguous."""

    stratum: Ints
    size: Ints
    selected: Ints

    @property
    def rate(self) -> Floats:
        return self.selected / self.size

    @cached_property
    def pooled_rate(self) -> Floats:
        """The rate of each subgroup's whole stratum."""
        pooled: Floats = (self.total(self.selected) / self.total(self.size))[self.stratum]
        return pooled

    @cached_property
    def n_groups(self) -> Ints:
        """How many subgroups each stratum has."""
        return np.bincount(self.stratum)

    @cached_property
    def first(self) -> Ints:
        """The position of each stratum's first subgroup."""
        return np.cumsum(self.n_groups) - self.n_groups

    def total(self, values: Array) -> Array:
        return self._per_stratum(np.add, values)

    def highest(self, values: Array) -> Array:
        return self._per_stratum(np.maximum, values)

    def lowest(self, values: Array) -> Array:
        return self._per_stratum(np.minimum, values)

    def take(self, subgroups: Ints) -> "Counts":
        """Keep these subgroups, in this order, which must keep each stratum together."""
        stratum = self.stratum[subgroups]
        renumbered = np.cumsum(np.diff(stratum, prepend=stratum[:1]) != 0)
        return Counts(renumbered, self.size[subgroups], self.selected[subgroups])

    def pairs(self) -> tuple[Ints, Ints]:
        """Every two subgroups that share a stratum, each pair once."""
        position = np.arange(len(self.size))
        later = (self.first + self.n_groups)[self.stratum] - position - 1
        left = np.repeat(position, later)
        step = np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
        return left, left + step + 1

    @cached_property
    def by_width(self) -> list[Ints]:
        """Subgroup positions as (strata, groups) grids, one for each number of groups."""
        return [
            self.first[self.n_groups == width, None] + np.arange(width)
            for width in np.unique(self.n_groups)
        ]

    def _per_stratum(self, combine: np.ufunc, values: Array) -> Array:
        if values.ndim == 1:
            return combine.reduceat(values, self.first)
        if len(self.first) == 1:
            return np.asarray(combine.reduce(values, keepdims=True))
        # reduceat walks a matrix one column at a time, which is several times slower than this.
        combined = np.empty((len(self.first), values.shape[1]), dtype=values.dtype)
        for grid in self.by_width:
            combined[self.stratum[grid[:, 0]]] = combine.reduce(values[grid], axis=1)
        return combined
