"""Audit a rate criterion: count, project, calibrate."""

import numpy as np

from sklearn_wfair import calibration
from sklearn_wfair._audit import _coverage
from sklearn_wfair._audit._confusion_table import ConfusionTable
from sklearn_wfair._audit._findings import Findings, Repair
from sklearn_wfair._audit._options import Options
from sklearn_wfair._audit._rate_repair import RateRows
from sklearn_wfair._audit._subgroups import Subgroups
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import AuditData, Grouping, ModelOutputs
from sklearn_wfair.criteria import RateCriterion
from sklearn_wfair.exceptions import UndefinedFairnessWarning


def count_rows(outputs: ModelOutputs, data: AuditData, options: Options) -> RateRows:
    """Sort complete rows into the subgroups of a rate criterion."""
    criterion = options.criterion
    assert isinstance(criterion, RateCriterion)
    assert isinstance(data.sensitive, Grouping)
    positive = criterion.positive_rows(
        data.labels.equal_to(outputs.pos_label) if data.labels else None
    )
    table = ConfusionTable.from_rows(
        outputs.selected, positive, data.sensitive, data.controls, data.design
    )
    subgroups, cell = Subgroups.from_table(
        table, data, criterion, outputs.pos_label, options.min_group_size
    )
    return RateRows(criterion, table, subgroups, cell, outputs.distance, data.design.mass)


def audit_rates(outputs: ModelOutputs, data: AuditData, options: Options) -> Findings:
    rows, window = count_rows(outputs, data, options), options.window
    subgroups, compared = rows.subgroups, rows.subgroups.compared
    omissions = _coverage.omission_caveats(subgroups)
    repair = Repair.absent(len(rows.cell), len(subgroups.condition))
    if not len(compared):
        advice = " Bin the control features more coarsely." if data.controls else ""
        text = f"No stratum has rows from two groups, so there is nothing to compare.{advice}"
        caveats = (Caveat(text, UndefinedFairnessWarning), *omissions)
        return Findings(repair, caveats, subgroups=subgroups)

    if options.needs_repair:
        repair = rows.repair(window, options.solver)
    n_compared = int(subgroups.people.size[compared].sum())
    n_counted = int(subgroups.people.size @ subgroups.is_large_enough[subgroups.groups.codes])
    few_rows = _coverage.few_rows_compared(n_compared, n_counted) if data.controls else []
    doubts = few_rows + _coverage.cluster_caveats(subgroups)
    equivalence = np.nan
    if not window.is_point:
        doubts += _coverage.obstacles_to_satisfied(subgroups)
        counts = subgroups.effective.take(compared)
        equivalence = 1.0 if doubts else calibration.equivalence_pvalue(counts, window)
    gap, ratio = subgroups.widest_gap()
    return Findings(
        repair=repair,
        caveats=(*omissions, *doubts),
        pvalue=_pvalue(rows, repair, outputs, data, options),
        equivalence_pvalue=equivalence,
        gap=gap,
        ratio=ratio,
        n_compared=n_compared,
        covers_most_rows=not few_rows,
        subgroups=subgroups,
    )


def _pvalue(
    rows: RateRows, repair: Repair, outputs: ModelOutputs, data: AuditData, options: Options
) -> calibration.PValue:
    subgroups, rng = rows.subgroups, np.random.default_rng(options.seed)
    counts, people = subgroups.effective.take(subgroups.compared), data.design.counts
    if options.calibration == "conditional":
        uses_cost = data.design.is_simple and not rows.criterion.conditions_on_decision
        curves = rows.curves if uses_cost else None
        series = subgroups.series[subgroups.compared] if data.controls else None
        return calibration.rate_pvalue(
            counts, options.window, options.n_resamples, rng, curves, series
        )
    if not repair.flip_share.any():
        return calibration.PValue(1.0)
    kernel = calibration.BoundaryKernel.from_rows(
        outputs.distance, outputs.selected, options.bandwidth, people
    )
    limits = calibration.rate_limits(
        counts, options.window, rows.compared_cell >> 1, kernel, people
    )
    return calibration.asymptotic_pvalue(
        repair.cost, limits, kernel, one_sided=False, n_resamples=options.n_resamples, rng=rng
    )
