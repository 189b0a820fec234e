"""Which groups a rate criterion compares, in which strata, and their counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sklearn_wfair._audit._confusion_table import ConfusionTable
from sklearn_wfair._inputs import AuditData, Grouping, plain_name
from sklearn_wfair._typing import Array, Bools, Ints
from sklearn_wfair.calibration import effective_counts
from sklearn_wfair.criteria import RateCriterion
from sklearn_wfair.projection import Counts

MAX_SUBGROUPS = 20_000


@dataclass(frozen=True)
class Subgroups:
    """The (stratum, group) pairs that have rows. It holds no per-row array.

    A stratum is one of the criterion's conditions within one control value. The three tables
    count ``people``, their weighted ``mass``, and the ``effective`` people that tests use; they
    are the same without weights or clusters. ``groups``, ``controls`` and ``condition`` have a
    code for each subgroup. ``is_large_enough`` has an entry for each group.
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

    @classmethod
    def from_table(
        cls,
        table: ConfusionTable,
        data: AuditData,
        criterion: RateCriterion,
        pos_label: Any,
        min_group_size: float | None,
    ) -> tuple[Self, Ints]:
        """The subgroups, and each row's cell: ``2 * subgroup + event``, or more if unused."""
        assert isinstance(data.sensitive, Grouping)
        # Shape (conditions, 4): the confusion codes in each condition's denominator.
        counted = np.array([rows.mask for rows in criterion.conditions.values()])
        event = criterion.event.mask
        pair, condition = np.nonzero(table.people @ counted.T)
        if len(pair) > MAX_SUBGROUPS:
            raise ValueError(
                f"The groups and control values form {len(pair):,} combinations; at most "
                f"{MAX_SUBGROUPS:,} can be compared. Bin them more coarsely."
            )
        stratum_code = table.control[pair] * len(counted) + condition
        order = np.argsort(stratum_code, kind="stable")
        pair, condition = pair[order], condition[order]
        stratum = np.unique(stratum_code[order], return_inverse=True)[1]

        def add_up(confusion: Array) -> Counts:
            own = confusion[pair] * counted[condition]
            return Counts(stratum, own.sum(axis=1), own @ event)

        cells = np.full(table.people.shape, 2 * len(pair))
        subgroup, code = np.nonzero(counted[condition])
        cells[pair[subgroup], code] = 2 * subgroup + event[code]
        cell = table.for_each_row(cells, 2 * len(pair))
        people, mass = add_up(table.people), add_up(table.mass)
        is_simple = data.design.is_simple or not len(pair)
        names, label = data.sensitive.names, plain_name(pos_label)
        subgroups = cls(
            people=people,
            mass=mass,
            effective=people if is_simple else effective_counts(mass, cell, data.design),
            groups=Grouping(table.group[pair], names),
            controls=data.controls and Grouping(table.control[pair], data.controls.names),
            condition=condition,
            condition_names=[r.stratum.format(label=label) for r in criterion.conditions.values()],
            control_names=control_names(data),
            is_large_enough=_is_large_enough(table, len(names), min_group_size),
        )
        return subgroups, cell

    @cached_property
    def compared(self) -> Ints:
        """The subgroups that are large enough, and share their stratum with another that is."""
        included = self.is_large_enough[self.groups.codes]
        stratum = self.people.stratum
        return np.flatnonzero(included & (np.bincount(stratum, included)[stratum] > 1))

    @property
    def series(self) -> Ints:
        """For each subgroup, a number shared by its group and condition under all controls."""
        return self.condition * len(self.groups.names) + self.groups.codes

    @property
    def excluded_groups(self) -> list[Any]:
        return [self.groups.names[group] for group in np.flatnonzero(~self.is_large_enough)]

    def widest_gap(self) -> tuple[float, float]:
        """The largest difference and the smallest ratio of two compared rates of a stratum."""
        if not len(self.compared):
            return np.nan, np.nan
        counts = self.mass.take(self.compared)
        highest, lowest = counts.stratum_max(counts.rate), counts.stratum_min(counts.rate)
        ratio = (lowest[highest > 0] / highest[highest > 0]).min() if highest.any() else np.nan
        return float((highest - lowest).max()), float(ratio)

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


def _is_large_enough(table: ConfusionTable, n_groups: int, min_group_size: float | None) -> Bools:
    """A group's size is all its audited people, whether or not the criterion counts them."""
    sizes = np.bincount(table.group, table.people.sum(axis=1), n_groups)
    if min_group_size is None:
        return np.ones(n_groups, dtype=bool)
    return np.asarray(
        (sizes / max(sizes.sum(), 1) if min_group_size < 1 else sizes) >= min_group_size
    )
