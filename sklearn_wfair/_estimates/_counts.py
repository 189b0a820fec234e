"""Which subgroups are compared with each other, and their counts.

A *stratum* is a set of rows within which groups are compared. A *subgroup* is one group within one
stratum. Arrays here have one row for each subgroup; where many tables are handled at once, each
table is a column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_wfair._typing import Array, Floats, Ints

# Pairs handled at once, which bounds the memory with thousands of groups.
_PAIRS_PER_BATCH = 2**16


@dataclass(frozen=True)
class Strata:
    """Each subgroup's stratum. Strata are numbered from 0, and their subgroups are adjacent."""

    stratum: Ints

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

    def take(self, subgroups: Ints) -> "Strata":
        """Keep these subgroups, in this order, which must keep each stratum together."""
        stratum = self.stratum[subgroups]
        starts_stratum = np.diff(stratum, prepend=stratum[:1]) != 0
        return Strata(np.cumsum(starts_stratum))

    @property
    def n_pairs(self) -> int:
        return int((self.n_groups * (self.n_groups - 1) // 2).sum())

    def pairs(self, batch_size: int = _PAIRS_PER_BATCH) -> Iterator[tuple[Ints, Ints]]:
        """Every two subgroups that share a stratum, each pair once, in sorted batches."""
        position = np.arange(len(self.stratum))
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


@dataclass(frozen=True)
class Counts(Strata):
    """Each subgroup's size, and how much of it has the counted event.

    Both are integers for people, and floats for weights.
    """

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

    @property
    def sampled(self) -> "Counts":
        """Counts that are binomial. They differ from these only if weights depend on the event."""
        return self

    @property
    def odds_factor(self) -> Floats:
        """For each subgroup, the odds of the event in :attr:`sampled` over its true odds."""
        return np.ones(len(self.size))

    def take(self, subgroups: Ints) -> "Counts":
        stratum = super().take(subgroups).stratum
        return Counts(stratum, self.size[subgroups], self.events[subgroups])


def scale_odds(rate: Floats, factor: Floats) -> Floats:
    """The rate whose odds are ``factor`` times those of ``rate``."""
    return rate * factor / (1 + rate * (factor - 1))
