"""Which groups a criterion compares, in which strata, and their counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sklearn_wfair._estimates import Contrasts, Counts, SampleDesign, Window
from sklearn_wfair._inference import GroupRates, effective_counts
from sklearn_wfair._inputs import AuditData, Grouping, plain_name
from sklearn_wfair._measure._check import Check
from sklearn_wfair._measure._references import find_group
from sklearn_wfair._typing import Array, Bools, Ints
from sklearn_wfair.criteria import RateCriterion, confusion_codes

MAX_SUBGROUPS = 20_000


@dataclass(frozen=True)
class ConfusionTable:
    """A confusion matrix for each (control value, group) pair that has rows.

    ``people`` and ``mass`` have shape (pairs, 4), with a column for each confusion code.
    ``control`` and ``group`` are each pair's codes, sorted in that order.
    """

    people: Ints
    mass: Array
    control: Ints
    group: Ints
    _key: Ints  # For each row, 4 * (control * groups + group) + confusion code.
    _present: Ints
    _n_possible: int

    @classmethod
    def from_rows(
        cls,
        selected: Bools,
        positive: Bools | None,
        groups: Grouping,
        controls: Grouping | None,
        design: SampleDesign,
    ) -> Self:
        n_groups = max(len(groups.names), 1)
        n_possible = n_groups * (len(controls.names) if controls else 1)
        key = groups.codes * np.intp(4) + confusion_codes(selected, positive)
        if controls:
            key += controls.codes * np.intp(4 * n_groups)
        if design.mass is not None:
            key[design.mass == 0] = 4 * n_possible

        def add_up(weights: Array | None) -> Array:
            return np.bincount(key, weights, 4 * n_possible)[: 4 * n_possible].reshape(-1, 4)

        people = add_up(design.counts)
        present = np.flatnonzero(people.any(axis=1))
        people = people[present].astype(np.int64)
        mass = people if design.weight is None else add_up(design.mass)[present]
        control, group = np.divmod(present, n_groups)
        return cls(people, mass, control, group, key, present, n_possible)

    def for_each_row(self, values: Array, otherwise: int) -> Ints:
        """Look up ``values``, of shape (pairs, 4). Rows with no mass get ``otherwise``."""
        # Narrow integers save memory, and let NumPy sort the rows by them in linear time.
        ends = [otherwise, values.min(initial=0), values.max(initial=0)]
        dtype = np.result_type(*map(np.min_scalar_type, ends))
        lookup = np.full((self._n_possible + 1, 4), otherwise, dtype=dtype)
        lookup[self._present] = values
        return np.asarray(lookup.ravel()[self._key])


@dataclass(frozen=True)
class Subgroups:
    """The (stratum, group) pairs that have rows. It holds no per-row array.

    A stratum is one of the criterion's conditions within one control value. The three tables
    count ``people``, their weighted ``mass``, and the ``effective`` people that tests use; they
    are the same without weights or clusters. ``groups``, ``controls``, ``condition`` and
    ``has_value`` have an entry for each subgroup, and ``is_large_enough`` one for each group.
    ``reference`` is the code of the requirement's reference group, if it has one.
    """

    people: Counts
    mass: Counts
    effective: Counts
    groups: Grouping
    controls: Grouping | None
    condition: Ints
    condition_names: list[str]
    control_names: list[str]
    is_large_enough: Bools
    has_value: Bools
    window: Window
    reference: int | None
    side: str

    @classmethod
    def from_table(
        cls, table: ConfusionTable, check: Check, criterion: RateCriterion
    ) -> tuple[Self, Ints]:
        """The subgroups, and each row's cell: ``2 * subgroup + event``, or more if unused."""
        data = check.data.completed
        # Shape (conditions, 4): the confusion codes in each condition's denominator.
        counted = np.array([rows.mask for rows in criterion.conditions.values()])
        event = criterion.event.mask

        # A subgroup is a (control value, group) pair under a condition in which it has people.
        pair, condition = np.nonzero(table.people @ counted.T)
        if len(pair) > MAX_SUBGROUPS:
            raise ValueError(
                f"The groups and control values form {len(pair):,} combinations; at most "
                f"{MAX_SUBGROUPS:,} can be compared. Bin them more coarsely."
            )
        stratum_code = table.control[pair] * len(counted) + condition
        order = np.argsort(stratum_code, kind="stable")
        pair = pair[order]
        condition = condition[order]
        stratum = np.unique(stratum_code[order], return_inverse=True)[1]

        def add_up(confusion: Array) -> Counts:
            own = confusion[pair] * counted[condition]
            return Counts(stratum, own.sum(axis=1), own @ event)

        unused = 2 * len(pair)
        cells = np.full(table.people.shape, unused)
        subgroup, code = np.nonzero(counted[condition])
        cells[pair[subgroup], code] = 2 * subgroup + event[code]
        cell = table.for_each_row(cells, unused)

        people = add_up(table.people)
        mass = add_up(table.mass)
        # Criteria on scores estimate their own variances.
        is_binomial = data.design.is_simple or check.criterion.needs_scores or not len(pair)
        names = data.groups.names
        label = plain_name(check.pos_label)
        subgroups = cls(
            people=people,
            mass=mass,
            effective=people if is_binomial else effective_counts(mass, cell, data.design),
            groups=Grouping(table.group[pair], names),
            controls=data.controls and Grouping(table.control[pair], data.controls.names),
            condition=condition,
            condition_names=[r.stratum.format(label=label) for r in criterion.conditions.values()],
            control_names=control_names(data),
            is_large_enough=check.is_large_enough,
            has_value=np.ones(len(pair), dtype=bool),
            window=check.window,
            reference=None if check.reference is None else find_group([check.reference], names),
            side=check.side,
        )
        return subgroups, cell

    @cached_property
    def compared(self) -> Ints:
        """The subgroups that can be compared, and share their stratum with one to compare with."""
        included = self.is_large_enough[self.groups.codes] & self.has_value
        stratum = self.people.stratum
        has_partner = np.bincount(stratum, included) > 1
        if self.reference is not None:
            self.refuse_small_reference(self.reference)
            is_reference = self.groups.codes == self.reference
            has_partner &= np.bincount(stratum, included & is_reference) > 0
        return np.flatnonzero(included & has_partner[stratum])

    @cached_property
    def contrasts(self) -> Contrasts:
        """The requirement's contrasts, by position among the compared subgroups."""
        reference = None
        if self.reference is not None:
            reference = np.flatnonzero(self.groups.codes[self.compared] == self.reference)
        return Contrasts(self.people.take(self.compared), self.window, reference, self.side)

    @property
    def rates(self) -> GroupRates:
        """The compared subgroups' rates, with their tests and intervals."""
        return GroupRates(self.effective.take(self.compared))

    @property
    def series(self) -> Ints:
        """For each subgroup, a number shared by its group and condition under all controls."""
        return self.condition * len(self.groups.names) + self.groups.codes

    @property
    def excluded_groups(self) -> list[Any]:
        return [self.groups.names[group] for group in np.flatnonzero(~self.is_large_enough)]

    def refuse_small_reference(self, group: int) -> None:
        if not self.is_large_enough[group]:
            name = plain_name(self.groups.names[group])
            raise ValueError(f"The reference {name} is smaller than min_group_size.")

    @property
    def keys(self) -> Ints:
        """A number for each subgroup that is the same under every model."""
        n_series = len(self.condition_names) * len(self.groups.names)
        return np.asarray(self.control_codes * n_series + self.series)

    @property
    def compared_names(self) -> list[Any]:
        """The group of each compared subgroup."""
        return [self.groups.names[code] for code in self.groups.codes[self.compared]]

    def stratum_name(self, control: int, condition: int) -> str:
        parts = self.condition_names[condition], self.control_names[control]
        return ", ".join(filter(None, parts)) or "all"

    @property
    def control_codes(self) -> Ints:
        return self.controls.codes if self.controls else np.zeros_like(self.condition)

    def stratum_names(self) -> Array:
        """The name of each subgroup's stratum."""
        first = self.people.first
        names = map(self.stratum_name, self.control_codes[first], self.condition[first])
        return np.array(list(names), dtype=object)[self.people.stratum]


def control_names(data: AuditData) -> list[str]:
    """A name such as ``site = 'east'`` for each control value; one empty name without controls."""
    if data.controls is None:
        return [""]
    columns = data.control_names
    return [
        ", ".join(
            f"{column} = {plain_name(value)}"
            for column, value in zip(columns, name if len(columns) > 1 else [name], strict=True)
        )
        for name in data.controls.names
    ]
