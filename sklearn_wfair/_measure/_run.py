"""The one path from rows to a verdict.

1. Leave out the incomplete rows.
2. Let the criterion's kind turn the others into estimates and a p-value.
3. Measure how much was covered. If nothing stands in the way, test whether the contrasts hold.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import equivalence_pvalue
from sklearn_wfair._inputs import AuditData, ModelOutputs
from sklearn_wfair._measure._checks import with_own_reference
from sklearn_wfair._measure._coverage import measure_coverage
from sklearn_wfair._measure._findings import Audit, Coverage, Findings, ProjectedSample
from sklearn_wfair._measure._missing import uneven_group_caveats
from sklearn_wfair._measure._moments import audit_moments
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._proxy_rates import audit_proxy_rates
from sklearn_wfair._measure._rates import audit_rates
from sklearn_wfair._measure._reference import check_reference_columns
from sklearn_wfair._measure._scores import audit_scores
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

_AUDIT_BY_KIND: dict[str, Callable[[ModelOutputs, AuditData, Options], Findings]] = {
    "rate": audit_rates,
    "rate by proxy": audit_proxy_rates,
    "score": audit_scores,
    "moment": audit_moments,
}


def audit(
    outputs: ModelOutputs, data: AuditData, options: Options, caveats: Iterable[Caveat] = ()
) -> Audit:
    """Test one criterion on one grouping. The caller warns about the audit's caveats."""
    check_reference_columns(options.reference, data.sensitive_names)
    options = with_own_reference(options, data)
    caveats = [*caveats, *outputs.caveats, *data.caveats, *omitted_rows_note(data, options)]
    complete_outputs, complete_data = complete_rows(outputs, data)
    design = complete_data.design
    if options.calibration == "asymptotic" and not design.is_simple:
        raise ValueError(
            'calibration="asymptotic" is the paper\'s, which assumes independent rows of equal '
            "weight. With survey_weight or clusters, use the default."
        )
    if options.calibration == "asymptotic" and data.has_probabilities:
        raise ValueError('calibration="asymptotic" cannot be used with GroupProbabilities.')

    n_rows = len(complete_outputs.selected)
    if n_rows and (design.mass is None or design.mass.any()):
        kind = "rate by proxy" if data.has_probabilities else options.criterion.kind
        findings = _AUDIT_BY_KIND[kind](complete_outputs, complete_data, options)
    else:
        findings = Findings(ProjectedSample.absent(n_rows), (_why_no_rows(data, options),))

    coverage = Coverage()
    if findings.n_compared:
        coverage = measure_coverage(outputs, data, options, findings)
        caveats += uneven_group_caveats(outputs, data, options.criterion)
    caveats += [
        *findings.caveats,
        *coverage.obstacles,
        *coverage.constant,
        *findings.pvalue.caveats,
    ]
    caveats += _reading_aids(findings, options)
    return Audit(
        findings=findings,
        coverage=coverage,
        equivalence_pvalue=_equivalence_pvalue(findings, coverage),
        options=options.as_plain_values(),
        outputs=replace(complete_outputs, score=None),
        design=design,
        caveats=tuple(dict.fromkeys(caveats)),
        sensitive_features=data.sensitive_names,
        control_features=data.control_names,
        n_omitted=data.design.n_people(~data.complete),
    )


def complete_rows(outputs: ModelOutputs, data: AuditData) -> tuple[ModelOutputs, AuditData]:
    """The rows that an audit uses, with their weights normalised."""
    if not data.complete.all():
        outputs = outputs.take(data.complete)
        data = data.take(data.complete)
    return outputs, replace(data, design=data.design.normalized())


def omitted_rows_note(data: AuditData, options: Options) -> list[Caveat]:
    n_omitted = data.design.n_people(~data.complete)
    if not n_omitted:
        return []
    what = "group or label" if data.labels and options.criterion.needs_labels else "group"
    if data.controls:
        what = f"control value, {what}" if " or " in what else "control value or group"
    return [Caveat(f"{n_omitted:,} row(s) with a missing {what} were left out.")]


def undefined_audit(options: Options, pos_label: Any, reason: Caveat) -> Audit:
    """The audit of no rows."""
    return Audit(
        findings=Findings(ProjectedSample.absent(0), (reason,)),
        coverage=Coverage(),
        equivalence_pvalue=np.nan,
        options=options.as_plain_values(),
        outputs=ModelOutputs(np.empty(0, dtype=bool), np.empty(0), pos_label),
        design=SampleDesign(),
        caveats=(reason,),
    )


def _equivalence_pvalue(findings: Findings, coverage: Coverage) -> float:
    groups = findings.groups
    if groups is None or not findings.n_compared or not groups.contrasts.can_be_shown:
        return np.nan
    if coverage.obstacles:
        return 1.0
    return equivalence_pvalue(groups.estimates, groups.contrasts)


def _why_no_rows(data: AuditData, options: Options) -> Caveat:
    labels = data.labels if options.criterion.needs_labels else None
    if labels and labels.missing.all():
        text = f"No row has a label, and {options.criterion.title} needs them."
    elif data.controls and (data.controls.codes < 0).all():
        text = "No row has a known control value."
    elif data.complete.any():
        text = "Every complete row has a weight or a count of zero."
    elif labels and labels.missing.any():
        text = "No row has both a known group and a label."
    else:
        text = "No row has a known group."
    return Caveat(text, UndefinedFairnessWarning)


def _reading_aids(findings: Findings, options: Options) -> list[Caveat]:
    """Caveats about numbers that are right but easily misread."""
    caveats = []
    projected = findings.projected
    if projected.cost == np.inf and np.isnan(projected.flip_share).any():
        exists = "exists" if projected.exact else "was found"
        text = (
            f"No repair {exists}: too few rows can change decision, so the statistic is infinite."
        )
        caveats.append(Caveat(text))
    elif projected.cost == 0 and (projected.flip_share > 0).any():
        text = "The statistic is 0 although there is a gap: the rows to flip lie on the boundary."
        caveats.append(Caveat(text))
    elif not projected.exact:
        text = "The statistic is an upper bound: the search for the common rates was cut short."
        caveats.append(Caveat(text))
    if findings.pvalue.floor > options.alpha:
        text = (
            f"With n_resamples={options.n_resamples} the p-value cannot fall to "
            f"alpha={options.alpha:g}, so the test can never reject. Raise n_resamples."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return caveats
