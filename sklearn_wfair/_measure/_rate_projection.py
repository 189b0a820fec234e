"""The nearest fair sample under a rate criterion: from the rows to the solvers and back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sklearn_wfair._estimates import Counts, Window
from sklearn_wfair._measure._measurement import ProjectedSample
from sklearn_wfair._measure._subgroups import ConfusionTable, Subgroups
from sklearn_wfair._projection import (
    CostCurves,
    LabelledGroups,
    project_against_reference,
    project_predictive_values,
    project_rates,
)
from sklearn_wfair._typing import ROUNDING, Array, Floats, Ints
from sklearn_wfair.criteria import RateCriterion


@dataclass(frozen=True)
class RateRows:
    """The rows behind ``subgroups``: each one's ``cell`` among them, distance and mass."""

    criterion: RateCriterion
    table: ConfusionTable
    subgroups: Subgroups
    cell: Ints
    distance: Floats
    mass: Floats | None

    @cached_property
    def compared_cell(self) -> Ints:
        """Each row's cell among the compared subgroups only."""
        compared = self.subgroups.compared
        n_subgroups = len(self.subgroups.condition)
        if len(compared) == n_subgroups:
            return self.cell
        renumbered = np.full((n_subgroups + 1, 2), 2 * len(compared), dtype=self.cell.dtype)
        renumbered[compared] = np.arange(2 * len(compared)).reshape(-1, 2)
        return np.asarray(renumbered.ravel()[self.cell])

    @cached_property
    def curves(self) -> CostCurves:
        """The compared subgroups' cost curves, for a criterion whose denominators are fixed."""
        counts = self.subgroups.mass.take(self.subgroups.compared)
        return CostCurves.from_rows(self.compared_cell, self.distance, counts, self.mass)

    def project(self, solver: str) -> ProjectedSample:
        on_decision = self.criterion.conditions_on_decision
        window = self.subgroups.window
        if not on_decision:
            found = _project_rates(self, window, solver)
        elif self.subgroups.contrasts.is_common_window:
            found = _project_predictive_values(self, window, solver)
        else:
            return ProjectedSample.absent(len(self.cell), len(self.subgroups.condition))
        counted = np.any([rows.mask for rows in self.criterion.conditions.values()], axis=0)
        groups = np.where(counted | on_decision, self.table.group[:, None], -1)
        return replace(found, row_group=self.table.for_each_row(groups, -1))


def _project_rates(rows: RateRows, window: Window, solver: str) -> ProjectedSample:
    mass = rows.subgroups.mass
    compared = rows.subgroups.compared
    contrasts = rows.subgroups.contrasts
    if contrasts.is_common_window:
        flips = project_rates(mass.take(compared), rows.curves, window, solver)
    else:
        flips = project_against_reference(mass.take(compared), rows.curves, contrasts)
    if np.isnan(flips.mass).any():
        return ProjectedSample.absent(len(rows.cell), len(mass.size), np.inf)
    events = mass.events.astype(np.float64)
    events[compared] += flips.mass
    shares = rows.curves.flip_shares(rows.compared_cell, rows.distance, flips.mass)
    return ProjectedSample(shares, flips.cost, fair_rate=events / mass.size)


def _project_predictive_values(rows: RateRows, window: Window, solver: str) -> ProjectedSample:
    """Here any row of a group can matter, so the projection works on its confusion matrix."""
    table = rows.table
    subgroups = rows.subgroups
    n_rows = len(rows.cell)
    counts = subgroups.mass.take(subgroups.compared)
    fails = (
        window.excess(counts.stratum_max(counts.rate), counts.stratum_min(counts.rate)) > ROUNDING
    )
    controls = subgroups.control_codes[subgroups.compared[counts.first[fails]]]
    pairs = np.flatnonzero(
        np.isin(table.control, controls) & subgroups.is_large_enough[table.group]
    )
    if not len(pairs):
        return ProjectedSample(np.zeros(n_rows), 0.0, fair_rate=subgroups.mass.rate)

    stratum = np.unique(table.control[pairs], return_inverse=True)[1]
    sides = []
    for codes in (slice(0, 2), slice(2, 4)):  # The negatives, then the positives.
        cells = np.full(table.mass.shape, 2 * len(pairs))
        cells[pairs, codes] = np.arange(2 * len(pairs)).reshape(-1, 2)
        cell = table.for_each_row(cells, 2 * len(pairs))
        mass = table.mass[pairs, codes]
        side = Counts(stratum, mass.sum(axis=1), mass[:, 1])
        sides.append((side, CostCurves.from_rows(cell, rows.distance, side, rows.mass), cell))
    (negatives, negative_curves, _), (positives, positive_curves, _) = sides
    conditions = [each.mask for each in rows.criterion.conditions.values()]
    flips = project_predictive_values(
        LabelledGroups(positives, negatives, positive_curves, negative_curves),
        window,
        (any(mask[1] for mask in conditions), any(mask[0] for mask in conditions)),
        solver,
    )
    if np.isnan(flips.mass).any():
        return replace(
            ProjectedSample.absent(n_rows, len(subgroups.condition), np.inf), exact=flips.exact
        )

    shares = np.zeros(n_rows)
    for (_, curves, cell), gained in zip(sides, flips.mass.T, strict=True):
        shares += curves.flip_shares(cell, rows.distance, gained)
    confusion: Array = table.mass.astype(np.float64)
    confusion[pairs] += np.repeat(flips.mass, 2, axis=1) * [-1, 1, -1, 1]
    n_groups = len(subgroups.groups.names)
    pair = (table.control * n_groups + table.group).searchsorted(
        subgroups.control_codes * n_groups + subgroups.groups.codes
    )
    counted = confusion[pair] * np.array(conditions)[subgroups.condition]
    fair_rate = np.clip(counted @ rows.criterion.event.mask / counted.sum(axis=1), 0, 1)
    return ProjectedSample(shares, flips.cost, flips.exact, fair_rate)
