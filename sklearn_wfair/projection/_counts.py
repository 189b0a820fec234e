"""The contingency table behind a rate criterion, and the window that its rates must share.

A *stratum* is a set of rows within which groups are compared. A *subgroup* is one group within one
stratum. A *cell* is the rows of a subgroup with, or without, the counted event. Arrays here have
one row per subgroup; where many tables are handled at once, each table is a column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_wfair._typing import Array, Floats, Ints


@dataclass(frozen=True)
class Window:
    """Rates are fair when they all lie between some ``low`` and ``highest_allowed(low)``."""

    tolerance: float = 0.0
    min_ratio: float = 1.0

    @classmethod
    def of(cls, tolerance: float, min_ratio: float | None) -> "Window":
        """The window for a user's two options."""
        return cls(float(tolerance), 1.0 if min_ratio is None else float(min_ratio))

    @property
    def is_point(self) -> bool:
        """Whether the rates must be equal."""
        return self.tolerance == 0 and self.min_ratio == 1

    def highest_allowed(self, low: Floats) -> Floats:
        return low / self.min_ratio + self.tolerance

    def lowest_allowed(self, high: Floats) -> Floats:
        return (high - self.tolerance) * self.min_ratio

    def excess(self, high: Floats, low: Floats) -> Floats:
        """By how much ``low`` falls short of what ``high`` allows; negative within the window."""
        return self.lowest_allowed(high) - low


@dataclass(frozen=True)
class Counts:
    """Each subgroup's size, and how much of it has the counted event.

    Both are integers for people, and floats for weights. Strata are numbered from 0, and the
    subgroups of a stratum are adjacent.
    """

    stratum: Ints
    size: Array
    events: Array

    @cached_property
    def rate(self) -> Floats:
        return np.asarray(self.events / self.size)

    @cached_property
    def pooled_rate(self) -> Floats:
        """The rate of each subgroup's whole stratum."""
        pooled: Floats = self.stratum_sum(self.events) / self.stratum_sum(self.size)
        return pooled[self.stratum]

    @cached_property
    def n_groups(self) -> Ints:
        """How many subgroups each stratum has."""
        return np.bincount(self.stratum)

    @cached_property
    def first(self) -> Ints:
        """The position of each stratum's first subgroup."""
        return np.cumsum(self.n_groups) - self.n_groups

    def stratum_sum(self, values: Array) -> Array:
        return self._per_stratum(np.add, values)

    def stratum_max(self, values: Array) -> Array:
        return self._per_stratum(np.maximum, values)

    def stratum_min(self, values: Array) -> Array:
        return self._per_stratum(np.minimum, values)

    def take(self, subgroups: Ints) -> "Counts":
        """Keep these subgroups, in this order, which must keep each stratum together."""
        stratum = self.stratum[subgroups]
        renumbered = np.cumsum(np.diff(stratum, prepend=stratum[:1]) != 0)
        return Counts(renumbered, self.size[subgroups], self.events[subgroups])

    @property
    def n_pairs(self) -> int:
        return int((self.n_groups * (self.n_groups - 1) // 2).sum())

    def pairs(self, batch_size: int = 2**16) -> Iterator[tuple[Ints, Ints]]:
        """Every two subgroups that share a stratum, each pair once, in sorted batches."""
        position = np.arange(len(self.size))
        n_later = (self.first + self.n_groups)[self.stratum] - position - 1
        batch = np.cumsum(n_later) // batch_size
        for some in np.split(position, np.flatnonzero(np.diff(batch)) + 1):
            later = n_later[some]
            left = np.repeat(some, later)
            if len(left):
                step = np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
                yield left, left + step + 1

    @cached_property
    def strata_by_size(self) -> list[Ints]:
        """Subgroup positions as arrays of shape (strata, groups), one for each number of groups."""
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
        for members in self.strata_by_size:
            combined[self.stratum[members[:, 0]]] = combine.reduce(values[members], axis=1)
        return combined
