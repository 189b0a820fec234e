"""From rows to a result: leave out incomplete rows, audit the criterion, gather the caveats."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._audit._findings import Findings, Repair
from sklearn_wfair._audit._moments import audit_moments
from sklearn_wfair._audit._options import Options
from sklearn_wfair._audit._rates import audit_rates
from sklearn_wfair._audit._result import AuditMetadata, FairnessTestResult
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._design import SampleDesign
from sklearn_wfair._inputs import AuditData, ModelOutputs
from sklearn_wfair.criteria import RateCriterion
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning


def audit(
    outputs: ModelOutputs, data: AuditData, options: Options, caveats: Iterable[Caveat] = ()
) -> FairnessTestResult:
    """Test one criterion. The caller warns about the result's caveats."""
    caveats = [*caveats, *outputs.caveats, *data.caveats]
    n_omitted = data.design.n_people(~data.complete)
    if n_omitted:
        what = "group or label" if data.labels and options.criterion.needs_labels else "group"
        caveats.append(Caveat(f"{n_omitted:,} row(s) with a missing {what} were left out."))
    outputs, data = complete_rows(outputs, data)
    if options.calibration == "asymptotic" and not data.design.is_simple:
        raise ValueError(
            'calibration="asymptotic" is the paper\'s, which assumes independent rows of equal '
            "weight. With survey_weight or clusters, use the default."
        )

    mass = data.design.mass
    if not len(outputs.selected) or (mass is not None and not mass.any()):
        reason = Caveat("No row has a known group.", UndefinedFairnessWarning)
        findings = Findings(Repair.absent(len(outputs.selected)), (reason,))
    elif isinstance(options.criterion, RateCriterion):
        findings = audit_rates(outputs, data, options)
    else:
        findings = audit_moments(outputs, data, options)
    caveats += [*findings.caveats, *findings.pvalue.caveats]
    caveats += _reading_aids(outputs if mass is None else outputs.take(mass > 0), findings, options)
    metadata = AuditMetadata(
        options.as_plain_values(), data.sensitive_names, data.control_names, n_omitted
    )
    return FairnessTestResult(findings, metadata, outputs, data.design, tuple(caveats))


def complete_rows(outputs: ModelOutputs, data: AuditData) -> tuple[ModelOutputs, AuditData]:
    """The rows that an audit uses, with their weights normalised."""
    if not data.complete.all():
        outputs, data = outputs.take(data.complete), data.take(data.complete)
    return outputs, replace(data, design=data.design.normalized())


def undefined_result(options: Options, pos_label: Any, reason: Caveat) -> FairnessTestResult:
    """The result of auditing no rows."""
    outputs = ModelOutputs(np.empty(0, dtype=bool), np.empty(0), pos_label)
    metadata = AuditMetadata(options.as_plain_values(), (), (), 0)
    findings = Findings(Repair.absent(0), (reason,))
    return FairnessTestResult(findings, metadata, outputs, SampleDesign(), (reason,))


def _reading_aids(outputs: ModelOutputs, findings: Findings, options: Options) -> list[Caveat]:
    """Caveats about numbers that are right but easily misread."""
    caveats, repair = [], findings.repair
    if outputs.is_constant and not np.isnan(findings.pvalue.value):
        no_gap = ", so no gap is possible and p = 1" if findings.pvalue.value == 1 else ""
        text = (
            f"Every row gets the same decision ({'' if outputs.selected[0] else 'not '}selected)"
            f"{no_gap}. Check the threshold, and whether the model is of use."
        )
        caveats.append(Caveat(text, FairnessWarning))
    if repair.cost == np.inf and np.isnan(repair.flip_share).any():
        exists = "exists" if repair.exact else "was found"
        text = (
            f"No repair {exists}: too few rows can change decision, so the statistic is infinite."
        )
        caveats.append(Caveat(text))
    elif repair.cost == 0 and repair.flip_share.any():
        text = "The statistic is 0 although there is a gap: the rows to flip lie on the boundary."
        caveats.append(Caveat(text))
    elif not repair.exact:
        text = "The statistic is an upper bound: the search for the common rates was cut short."
        caveats.append(Caveat(text))
    if findings.pvalue.floor > options.alpha:
        text = (
            f"With n_resamples={options.n_resamples} the p-value cannot fall to "
            f"alpha={options.alpha:g}, so the test can never reject. Raise n_resamples."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return caveats
