"""From a measurement to a verdict.

1. Find the nearest fair sample, and the p-value that the requirement is met.
2. Unless a caveat rules that out, test whether every contrast holds.
3. Before saying "satisfied", look for the caveats that are costly to find.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, merge_caveats, ruled_out
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import JointVerdict, PValue, Verdict, equivalence_pvalue, verdict_of
from sklearn_wfair._inputs import AuditData, Grouping
from sklearn_wfair._measure import (
    Check,
    ComparedGroups,
    Measurement,
    Options,
    Outputs,
    ProjectedSample,
)
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import window_of
from sklearn_wfair.exceptions import FairnessWarning


@dataclass(frozen=True)
class Audit:
    """One finished test. It keeps no model, labels or functions, so that it pickles and is small.

    ``outputs`` and ``design`` are those of the complete rows. ``options`` holds plain values.
    """

    calibrated: PValue
    equivalence_pvalue: float
    projected: ProjectedSample
    groups: ComparedGroups | None
    moments: Table
    gap: float
    ratio: float
    unadjusted_gap: float
    share_comparable: float
    n_compared: int
    n_omitted: int
    share_covered: float
    options: dict[str, Any]
    outputs: Outputs
    design: SampleDesign
    caveats: tuple[Caveat, ...]
    sensitive_features: tuple[str, ...]
    control_features: tuple[str, ...]

    @property
    def alpha(self) -> float:
        return float(self.options["alpha"])

    @property
    def pvalue(self) -> float:
        return self.calibrated.value

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.pvalue, self.equivalence_pvalue, self.alpha)

    @property
    def is_tested(self) -> bool:
        """Whether the test means anything. No gate passes without it."""
        return ruled_out(self.caveats) < RulesOut.GATES

    def with_caveats(self, caveats: Iterable[Caveat]) -> "Audit":
        """The audit with these caveats too, and without "satisfied" if they rule it out."""
        every = tuple(dict.fromkeys([*self.caveats, *caveats]))
        is_withheld = ruled_out(every) and not np.isnan(self.equivalence_pvalue)
        equivalence = 1.0 if is_withheld else self.equivalence_pvalue
        return replace(self, caveats=every, equivalence_pvalue=equivalence)


def audit(
    measured: Measurement, *, find_projection: bool = True, find_pvalue: bool = True
) -> Audit:
    """Test one measurement.

    A caller that needs only a verdict can do without the projection, and one that needs only the
    gap and its caveats without the p-value, which is then 1.
    """
    check = measured.check
    groups = measured.groups
    # The asymptotic p-value is that of the projection's cost.
    needs_projection = find_projection or (find_pvalue and check.calibration == "asymptotic")
    projected = measured.project() if needs_projection else measured.no_projection
    calibrated = PValue(np.nan)
    if measured.n_compared:
        calibrated = measured.pvalue(projected) if find_pvalue else PValue(1.0)

    caveats = list(measured.caveats)
    equivalence = np.nan
    if groups is not None and measured.n_compared and check.has_limit:
        equivalence = equivalence_pvalue(groups.estimates, groups.contrasts)
    else:
        # With no limit, nothing could be shown to be small anyway.
        caveats = [caveat for caveat in caveats if caveat.code != "group_not_compared"]
    if not find_projection:
        caveats = [caveat for caveat in caveats if caveat.code != "no_projection"]
    caveats += [*calibrated.caveats, *_reading_aids(projected, calibrated, check.options)]

    data = check.data
    finished = Audit(
        calibrated=calibrated,
        equivalence_pvalue=equivalence,
        projected=projected,
        groups=groups,
        moments=measured.moments,
        gap=measured.gap,
        ratio=measured.ratio,
        unadjusted_gap=measured.unadjusted_gap,
        share_comparable=measured.share_comparable,
        n_compared=measured.n_compared,
        n_omitted=data.design.n_people(~data.complete) + data.n_undecided,
        share_covered=measured.share_covered,
        options=_stored_options(check),
        outputs=replace(measured.complete_outputs, score=None),
        design=measured.data.design,
        caveats=(),
        sensitive_features=data.sensitive_names,
        control_features=data.control_names,
    ).with_caveats(caveats)
    return finished.with_caveats(measured.doubts()) if finished.verdict == "satisfied" else finished


def audit_together(
    measurements: Sequence[Measurement], *, find_projection: bool = True
) -> tuple[list[Audit], JointVerdict, list[Caveat]]:
    """Test several measurements of one model, with Holm's correction and every caveat once."""
    audits = [audit(each, find_projection=find_projection) for each in measurements]
    tested = _together(audits)
    if tested[1].verdict != "inconclusive":
        return tested

    # Some gates let an inconclusive model through, so look for what could hide its violation.
    for at, measured in enumerate(measurements):
        if audits[at].verdict != "satisfied":
            audits[at] = audits[at].with_caveats(
                each for each in measured.doubts() if each.category
            )
    return _together(audits)


def audit_for_smallest_pvalue(
    measurements: Sequence[Measurement], level: float
) -> tuple[list[Audit], JointVerdict, list[Caveat]]:
    """`audit_together`, for a caller that wants only the smallest adjusted p-value up to ``level``.

    A test that could not give that p-value is not simulated, and gets 1. At level 0 none is.
    """
    ceiling = level / len(measurements)
    bounds = [each.least_plausible_pvalue() if level else 1.0 for each in measurements]
    audits = {}
    for at in np.argsort(bounds, kind="stable").tolist():
        audits[at] = audit(
            measurements[at], find_projection=False, find_pvalue=bounds[at] <= ceiling
        )
        ceiling = np.fmin(ceiling, audits[at].pvalue)
    return _together([audits[at] for at in range(len(measurements))])


def _together(audits: list[Audit]) -> tuple[list[Audit], JointVerdict, list[Caveat]]:
    # What was found about the rows before one approval holds for every test.
    about_rows = [
        caveat for each in audits for caveat in each.caveats if caveat.code == "training_rows"
    ]
    audits = [each.with_caveats(about_rows) for each in audits]

    alpha = audits[0].alpha
    pvalues = np.array([each.pvalue for each in audits])
    joint = JointVerdict.of(pvalues, np.array([each.equivalence_pvalue for each in audits]), alpha)
    caveats = merge_caveats([(" / ".join(a.sensitive_features), a.caveats) for a in audits])
    floor = max(each.calibrated.floor for each in audits)
    if floor <= alpha < floor * len(audits):
        text = (
            f"After the correction for {len(audits)} tests, a simulated p-value cannot fall to "
            f"alpha={alpha:g}. Raise n_resamples."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return audits, joint, caveats


def audit_of_nobody(options: Options, pos_label: Any, reason: Caveat) -> Audit:
    """The undefined audit of a fit that was given no groups."""
    nobody = np.empty(0, dtype=bool)
    no_groups = Grouping(np.empty(0, dtype=np.intp), [])
    data = AuditData(None, no_groups, None, SampleDesign(), nobody, (), (), ())
    check = Check(options.criteria[0], window_of(options.requirements[0]), pos_label, data, options)
    finished = audit(Measurement(check, Outputs(nobody, np.empty(0), pos_label)))
    return replace(finished, caveats=(reason,))


def _stored_options(check: Check) -> dict[str, Any]:
    names = "bandwidth", "n_resamples", "solver", "nan_policy", "min_group_size"
    return check.limits() | {
        "upper_bound": getattr(check.criterion, "upper_bound", None),
        "alpha": check.options.alpha,
        "calibration": check.calibration,
        **check.options.as_stored(*names),
    }


def _reading_aids(projected: ProjectedSample, pvalue: PValue, options: Options) -> list[Caveat]:
    """Caveats about numbers that are right but easily misread."""
    caveats = []
    if projected.cost == np.inf and np.isnan(projected.flip_share).any():
        exists = "exists" if projected.exact else "was found"
        text = (
            f"No repair {exists}: too few rows can change decision, so the statistic is infinite."
        )
        caveats.append(Caveat(text))
    elif projected.cost == 0 and (projected.flip_share > 0).any():
        text = (
            "The statistic is 0 although there is a gap: the decisions that would have to change "
            "have scores exactly at the cut-off, so changing them costs nothing."
        )
        caveats.append(Caveat(text))
    elif not projected.exact:
        text = "The statistic is an upper bound: the search for the common rates was cut short."
        caveats.append(Caveat(text))
    if pvalue.floor > options.alpha:
        text = (
            f"With n_resamples={options.n_resamples} the p-value cannot fall to "
            f"alpha={options.alpha:g}, so the test can never reject. Raise n_resamples."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return caveats
