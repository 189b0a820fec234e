"""Audit a criterion on scores: lay out the subgroups, and let the criterion estimate."""

from dataclasses import replace

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import ScoredRows, Strata
from sklearn_wfair._inputs import AuditData, ModelOutputs, plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._confusion_table import ConfusionTable
from sklearn_wfair._measure._findings import Findings, ProjectedSample
from sklearn_wfair._measure._group_findings import group_findings, nothing_to_compare
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair.criteria import RATE_CRITERIA, SCORE_CRITERIA, ScoreCriterion
from sklearn_wfair.exceptions import FairnessWarning

# A criterion on scores is about everyone, as this one is.
_EVERYONE = RATE_CRITERIA["demographic_parity"]


def score_rows(
    outputs: ModelOutputs, data: AuditData, options: Options
) -> tuple[Subgroups, ScoredRows]:
    """Sort complete rows into subgroups. Their counted event is a positive label, if any."""
    criterion = options.criterion
    if outputs.score is None:
        raise ValueError(f"criterion={criterion.name!r} needs scores: pass y_score, or a model.")
    outcome = None
    is_binary = False
    if criterion.needs_labels:
        if data.labels is None:
            raise ValueError(
                f"criterion={criterion.name!r} requires y to be passed, but the target y is None."
            )
        outcome = data.labels.as_numbers(outputs.pos_label)
        is_binary = data.labels.amounts is None

    has_event = np.zeros(len(outputs.score), dtype=bool) if outcome is None else outcome > 0
    table = ConfusionTable.from_rows(has_event, None, data.groups, data.controls, data.design)
    subgroups, cell = Subgroups.from_table(table, data, _EVERYONE, outputs.pos_label, options)
    rows = ScoredRows(
        score=outputs.score.astype(np.float64, copy=False),
        outcome=outcome,
        is_binary=is_binary,
        subgroup=cell // 2,
        strata=Strata(subgroups.people.stratum),
        design=data.design,
        group=subgroups.groups.codes,
    )
    mass = data.design.mass
    if mass is None or mass.all():
        return subgroups, rows
    used = mass > 0
    return subgroups, replace(
        rows,
        score=rows.score[used],
        outcome=None if outcome is None else outcome[used],
        subgroup=rows.subgroup[used],
        design=data.design.take(used),
    )


def audit_scores(outputs: ModelOutputs, data: AuditData, options: Options) -> Findings:
    criterion = SCORE_CRITERIA[options.criterion.name]
    subgroups, rows = score_rows(outputs, data, options)
    estimates = criterion.estimate(rows, options.window)
    subgroups = replace(subgroups, has_value=~np.isnan(estimates.value))
    groups = ComparedGroups(subgroups, estimates)
    projected = ProjectedSample.absent(len(outputs.selected), len(estimates.value))
    caveats = _without_value(subgroups, criterion)
    if not len(subgroups.compared):
        return nothing_to_compare(groups, projected, *caveats)
    rng = np.random.default_rng(options.seed)
    pvalue = groups.estimates.pvalue(groups.contrasts, options.n_resamples, rng)
    if options.find_projection:
        cost = criterion.transport_cost(rows, subgroups.compared, groups.contrasts)
        projected = replace(projected, cost=cost)
    return group_findings(groups, projected, pvalue, *caveats)


def _without_value(subgroups: Subgroups, criterion: ScoreCriterion) -> list[Caveat]:
    lacking = subgroups.groups.codes[~subgroups.has_value]
    lacking = np.unique(lacking[subgroups.is_large_enough[lacking]])
    if not len(lacking):
        return []
    names = listing([plain_name(subgroups.groups.names[code]) for code in lacking])
    where = " in some strata" if subgroups.controls else ""
    reason = f", because {criterion.why_undefined}" if criterion.why_undefined else ""
    return [Caveat(f"There is no {criterion.measure} for {names}{where}{reason}.", FairnessWarning)]
