"""Several requirements at once: the tests that they stand for, and one verdict over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._audit._options import Options
from sklearn_wfair._audit._result import FairnessTestResult, verdict_of
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import AuditData, RowInputs
from sklearn_wfair._typing import Floats
from sklearn_wfair.calibration import holm
from sklearn_wfair.criteria import Requirement
from sklearn_wfair.exceptions import FairnessWarning


@dataclass(frozen=True)
class Check:
    """One test to run: a criterion and its options, on one grouping of the rows."""

    options: Options
    pos_label: Any
    data: AuditData
    by: tuple[int, ...] | None = None  # Positions among the sensitive columns; None for all.

    def take(self, rows: Any) -> "Check":
        return replace(self, data=self.data.take(rows))


def requirement_options(requirement: Requirement, shared: dict[str, Any]) -> Options:
    """A requirement's criterion and tolerance, with the options that all requirements share."""
    own = {name: getattr(requirement, name) for name in ("criterion", "tolerance", "min_ratio")}
    return Options.check(**shared | own)


def plan_checks(
    requirements: Sequence[Requirement], inputs: RowInputs, shared: dict[str, Any]
) -> list[Check]:
    """One check for each requirement and each grouping that it applies to."""
    checks, prepared = {}, {}
    for requirement in requirements:
        options = requirement_options(requirement, shared)
        for by in inputs.groupings(requirement.by):
            key = by, type(options.criterion), options.criterion.needs_labels
            if key not in prepared:
                prepared[key] = options.prepare(inputs, by)
            check = Check(options, requirement.pos_label, prepared[key], by)
            checks[replace(requirement, by=by)] = check
    return list(checks.values())


@dataclass(frozen=True)
class JointVerdict:
    """Each test's Holm-adjusted p-value and its verdict by that, and the verdict over all."""

    pvalues: Floats
    verdicts: list[str]
    verdict: str
    caveats: tuple[Caveat, ...]


def joint_verdict(results: Sequence[FairnessTestResult], alpha: float) -> JointVerdict:
    """Violated if any test is after the correction; satisfied only if every test is.

    "Satisfied" needs no correction: to be wrong over all tests, it must be wrong in a given one.
    """
    pvalues = holm(np.array([result.pvalue for result in results]))
    verdicts = [
        verdict_of(adjusted, result.equivalence_pvalue, alpha)
        for adjusted, result in zip(pvalues, results, strict=True)
    ]
    distinct = set(verdicts)
    verdict = "violated" if "violated" in distinct else "inconclusive"
    if len(distinct) == 1:
        verdict = verdicts[0]
    floor = max(result._findings.pvalue.floor for result in results)
    text = (
        f"After the correction for {len(results)} tests, a simulated p-value cannot fall to "
        f"alpha={alpha:g}. Raise n_resamples."
    )
    is_blind = floor <= alpha < floor * len(results)
    return JointVerdict(pvalues, verdicts, verdict, (Caveat(text, FairnessWarning),) * is_blind)
