"""What a criterion on scores is estimated from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_wfair._estimates._counts import Strata
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._typing import Array, Floats, Ints


@dataclass(frozen=True)
class ScoredRows:
    """Complete rows with a positive mass. Every subgroup of ``strata`` has at least one.

    ``subgroup`` is each row's position in ``strata``. ``outcome`` is None if the criterion needs
    none. It is 1 for the positive class and 0 for the others if ``is_binary``, and else an amount.
    ``group``, if given, has a code for each subgroup, which a group has in every stratum.
    """

    score: Floats
    outcome: Floats | None
    is_binary: bool
    subgroup: Ints
    strata: Strata
    design: SampleDesign
    group: Ints | None = None

    @property
    def n_subgroups(self) -> int:
        return len(self.strata.stratum)

    @cached_property
    def mass(self) -> Floats:
        """Each row's total weight."""
        return np.ones(len(self.score)) if self.design.mass is None else self.design.mass

    @cached_property
    def subgroup_mass(self) -> Floats:
        return self.subgroup_sum(self.design.mass)

    @cached_property
    def subgroup_people(self) -> Floats:
        return self.subgroup_sum(self.design.counts)

    @cached_property
    def people_in_rarer_class(self) -> Floats:
        """For a binary outcome, each subgroup's events or its non-events, whichever are fewer."""
        assert self.outcome is not None
        counts = self.design.counts
        events = self.subgroup_sum(self.outcome if counts is None else counts * self.outcome)
        return np.minimum(events, self.subgroup_people - events)

    @cached_property
    def by_score(self) -> Ints:
        """The rows' positions, in ascending order of score."""
        return np.argsort(self.score)

    def subgroup_sum(self, values: Array | None) -> Floats:
        """The sum of each subgroup's ``values``, or the number of its rows."""
        if values is not None and self._first_rows is not None:
            return np.add.reduceat(values, self._first_rows, dtype=np.float64)
        return np.bincount(self.subgroup, values, self.n_subgroups).astype(np.float64)

    def for_each_row(self, by_subgroup: Array) -> Array:
        """The value of each row's subgroup."""
        if self._first_rows is None:
            return by_subgroup[self.subgroup]
        return by_subgroup.repeat(np.diff(self._first_rows, append=len(self.subgroup)))

    @cached_property
    def _first_rows(self) -> Ints | None:
        """Where each subgroup starts, if its rows are adjacent. Sums are then far quicker."""
        if not _is_sorted(self.subgroup):
            return None
        starts = self.subgroup.searchsorted(np.arange(self.n_subgroups + 1))
        return starts[:-1] if np.diff(starts).all() else None

    def sorted_within(self, codes: Ints) -> Ints:
        """The rows' positions, in ascending order of ``codes`` and then of score."""
        if _is_sorted(codes) and (np.diff(self.score) >= 0)[np.diff(codes) == 0].all():
            return np.arange(len(codes))
        # NumPy sorts small integers in linear time.
        small = codes.astype(np.min_scalar_type(codes.max()))
        return self.by_score[np.argsort(small[self.by_score], kind="stable")]


def _is_sorted(values: Array) -> bool:
    return bool((values[:-1] <= values[1:]).all())
