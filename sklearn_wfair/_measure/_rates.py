"""The measurement of a rate criterion: count, project, and find the p-value."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import betaincinv

from sklearn_wfair._estimates import rate_influence
from sklearn_wfair._inference import (
    BoundaryKernel,
    GroupRates,
    PValue,
    asymptotic_pvalue,
    rate_limits,
    rate_pvalue,
)
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._measurement import Measurement, ProjectedSample, positive_rows
from sklearn_wfair._measure._rate_projection import RateRows
from sklearn_wfair._measure._subgroups import ConfusionTable, Subgroups
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.criteria import RateCriterion, rate_criterion

# A short simulation draws this many tables, if the full one draws this many times as many. Its
# bound on the p-value is wrong with about this chance.
_PILOT_TABLES = 399
_LEAST_SAVING = 5
_PILOT_RISK = 1e-6


@dataclass(frozen=True, eq=False)
class RateMeasurement(Measurement):
    @property
    def criterion(self) -> RateCriterion:
        return rate_criterion(self.check.criterion, "Counting decisions")

    @cached_property
    def counted(self) -> RateRows:
        """The complete rows, sorted into the criterion's subgroups."""
        data = self.data
        outputs = self.complete_outputs
        positive = positive_rows(self.check)
        table = ConfusionTable.from_rows(
            outputs.selected, positive, data.groups, data.controls, data.design
        )
        subgroups, cell = Subgroups.from_table(table, self.check, self.criterion)
        return RateRows(self.criterion, table, subgroups, cell, outputs.distance, data.design.mass)

    @property
    def subgroups(self) -> Subgroups:
        return self.counted.subgroups

    @cached_property
    def groups(self) -> ComparedGroups:
        rates = GroupRates(self.subgroups.effective)
        return ComparedGroups(self.subgroups, rates, self.criterion.higher_is_worse)

    def subgroup_and_outcome(self) -> tuple[Ints, Floats]:
        """Give each complete row's subgroup, or one past the last if it has none, and its event."""
        subgroup, event = np.divmod(self.counted.cell.astype(np.intp), 2)
        return subgroup, event.astype(np.float64)

    def project(self, distance: Floats | None = None, solver: str | None = None) -> ProjectedSample:
        if not self.n_compared:
            return self.no_projection
        rows = self.counted if distance is None else replace(self.counted, distance=distance)
        return rows.project(solver or self.check.options.solver)

    def influence(self) -> Any:
        mass = self.subgroups.mass.take(self.subgroups.compared)
        return rate_influence(self.counted.compared_cell, mass)

    def loadings(self) -> Any:
        size = self.subgroups.mass.size[self.subgroups.compared]
        position = self.counted.compared_cell.astype(np.intp) // 2
        is_used = position < len(size)
        layout = 1 / size[position[is_used]], position[is_used], np.append(0, np.cumsum(is_used))
        return sparse.csr_array(layout, (len(position), len(size)))

    def pvalue(self, projected: ProjectedSample) -> PValue:
        if self.check.calibration == "asymptotic":
            return self._asymptotic_pvalue(projected)
        # The null distribution is only shown beside the projection's cost.
        describe_null = not np.isnan(projected.cost)
        return self._simulated_pvalue(self.check.options.n_resamples, describe_null)

    def least_plausible_pvalue(self) -> float:
        """The Clopper-Pearson lower limit of the p-value, from a short simulation."""
        is_slow = (
            self.check.calibration != "asymptotic"
            and self.check.options.n_resamples >= _LEAST_SAVING * _PILOT_TABLES
            and len(self.subgroups.compared) > 2
            and self.subgroups.contrasts.is_common_window
        )
        if not (is_slow and self.data.design.is_simple) or self.data.controls:
            return 0.0
        rough = self._simulated_pvalue(_PILOT_TABLES, describe_null=False).value
        n_as_extreme = int(rough * (_PILOT_TABLES + 1)) - 1
        if n_as_extreme < 1:
            return 0.0
        return float(betaincinv(n_as_extreme, _PILOT_TABLES - n_as_extreme + 1, _PILOT_RISK))

    def _simulated_pvalue(self, n_resamples: int, describe_null: bool) -> PValue:
        subgroups = self.subgroups
        uses_cost = (
            self.data.design.is_simple
            and subgroups.contrasts.is_common_window
            and not self.criterion.conditions_on_decision
        )
        return rate_pvalue(
            subgroups.effective.take(subgroups.compared),
            subgroups.contrasts,
            n_resamples,
            np.random.default_rng(self.check.options.seed),
            curves=self.counted.curves if uses_cost else None,
            series=subgroups.series[subgroups.compared] if self.data.controls else None,
            describe_null=describe_null,
        )

    def _asymptotic_pvalue(self, projected: ProjectedSample) -> PValue:
        if not projected.flip_share.any():
            return PValue(1.0)
        options = self.check.options
        outputs = self.complete_outputs
        people = self.data.design.counts
        counts = self.subgroups.people.take(self.subgroups.compared)
        kernel = BoundaryKernel.from_rows(
            outputs.distance, outputs.selected, options.bandwidth, people
        )
        subgroup = self.counted.compared_cell // 2
        return asymptotic_pvalue(
            projected.cost,
            rate_limits(counts, self.check.window, subgroup, kernel, people),
            kernel,
            one_sided=False,
            n_resamples=options.n_resamples,
            rng=np.random.default_rng(options.seed),
        )
