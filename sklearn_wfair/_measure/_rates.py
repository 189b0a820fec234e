"""Audit a rate criterion: count, project, and find the p-value."""

import numpy as np

from sklearn_wfair._inference import (
    BoundaryKernel,
    PValue,
    asymptotic_pvalue,
    rate_limits,
    rate_pvalue,
)
from sklearn_wfair._inputs import AuditData, ModelOutputs
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._confusion_table import ConfusionTable
from sklearn_wfair._measure._findings import Findings, ProjectedSample
from sklearn_wfair._measure._group_findings import group_findings, nothing_to_compare
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._rate_projection import RateRows
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair.criteria import rate_criterion


def count_rows(outputs: ModelOutputs, data: AuditData, options: Options) -> RateRows:
    """Sort complete rows into the subgroups of a rate criterion."""
    criterion = rate_criterion(options.criterion, "Counting decisions")
    positive = None
    if data.labels and criterion.needs_labels:
        positive = data.labels.equal_to(outputs.pos_label)
    positive = criterion.positive_rows(positive)
    table = ConfusionTable.from_rows(
        outputs.selected, positive, data.groups, data.controls, data.design
    )
    subgroups, cell = Subgroups.from_table(table, data, criterion, outputs.pos_label, options)
    return RateRows(criterion, table, subgroups, cell, outputs.distance, data.design.mass)


def audit_rates(outputs: ModelOutputs, data: AuditData, options: Options) -> Findings:
    rows = count_rows(outputs, data, options)
    subgroups = rows.subgroups
    groups = rows.groups
    projected = ProjectedSample.absent(len(rows.cell), len(subgroups.condition))
    if not len(subgroups.compared):
        return nothing_to_compare(groups, projected)
    if options.needs_projection:
        projected = rows.project(options.solver)
    if options.calibration == "asymptotic":
        pvalue = _asymptotic_pvalue(rows, projected, outputs, data, options)
    else:
        pvalue = _default_pvalue(rows, groups, data, options)
    return group_findings(groups, projected, pvalue)


def _default_pvalue(
    rows: RateRows, groups: ComparedGroups, data: AuditData, options: Options
) -> PValue:
    subgroups = rows.subgroups
    uses_cost = (
        data.design.is_simple
        and groups.contrasts.is_common_window
        and not rows.criterion.conditions_on_decision
    )
    return rate_pvalue(
        subgroups.effective.take(subgroups.compared),
        groups.contrasts,
        options.n_resamples,
        np.random.default_rng(options.seed),
        curves=rows.curves if uses_cost else None,
        series=subgroups.series[subgroups.compared] if data.controls else None,
    )


def _asymptotic_pvalue(
    rows: RateRows,
    projected: ProjectedSample,
    outputs: ModelOutputs,
    data: AuditData,
    options: Options,
) -> PValue:
    if not projected.flip_share.any():
        return PValue(1.0)
    people = data.design.counts
    counts = rows.subgroups.people.take(rows.subgroups.compared)
    kernel = BoundaryKernel.from_rows(outputs.distance, outputs.selected, options.bandwidth, people)
    subgroup = rows.compared_cell // 2
    return asymptotic_pvalue(
        projected.cost,
        rate_limits(counts, options.window, subgroup, kernel, people),
        kernel,
        one_sided=False,
        n_resamples=options.n_resamples,
        rng=np.random.default_rng(options.seed),
    )
