"""Several requirements at once: the tests that they stand for, and one verdict over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inference import JointVerdict
from sklearn_wfair._inputs import AuditData, RowInputs, column_names, plain_name
from sklearn_wfair._measure._findings import Audit
from sklearn_wfair._measure._options import Options, SharedOptions
from sklearn_wfair._measure._reference import check_reference_columns, group_name, reference_for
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


def plan_checks(
    requirements: Sequence[Requirement],
    inputs: RowInputs,
    shared: SharedOptions,
    *,
    takes_probabilities: bool = False,
) -> list[Check]:
    """One check for each requirement and each grouping that it applies to, without repeats."""
    checks = {}
    prepared = {}
    for requirement in requirements:
        options = Options.of_requirement(requirement, shared)
        options = replace(options, takes_probabilities=takes_probabilities)
        check_reference_columns(requirement.reference, column_names(inputs.sensitive))
        for by in inputs.groupings(requirement.by):
            # Requirements that need the same rows share them.
            needs = by, options.criterion.kind, options.criterion.needs_labels
            if needs not in prepared:
                prepared[needs] = options.prepare(inputs, by)
            data = prepared[needs]
            own = with_own_reference(options, data)
            key = replace(requirement, by=by, reference=own.reference, side=own.side)
            checks[key] = Check(own, requirement.pos_label, data, by)
    return list(checks.values())


def with_own_reference(options: Options, data: AuditData) -> Options:
    """The options with the name of this grouping's reference, or with none if it has none."""
    reference = reference_for(options.reference, data.sensitive_names)
    if reference is None:
        return replace(options, reference=None, side="both")
    name = group_name(reference)
    names = data.group_names
    if name not in names:
        raise ValueError(
            f"reference={name!r} is not a group of {' / '.join(data.sensitive_names)}, which has "
            f"{listing([plain_name(each) for each in names])}. With several attributes, give the "
            "requirement a by, or a dict of references by column."
        )
    return replace(options, reference=names[names.index(name)])


def joint_verdict(audits: Sequence[Audit], alpha: float) -> tuple[JointVerdict, list[Caveat]]:
    """The verdict over several tests, and a warning if the correction leaves them no power."""
    pvalues = np.array([each.pvalue for each in audits])
    equivalence_pvalues = np.array([each.equivalence_pvalue for each in audits])
    joint = JointVerdict.of(pvalues, equivalence_pvalues, alpha)
    floor = max(each.findings.pvalue.floor for each in audits)
    if not floor <= alpha < floor * len(audits):
        return joint, []
    text = (
        f"After the correction for {len(audits)} tests, a simulated p-value cannot fall to "
        f"alpha={alpha:g}. Raise n_resamples."
    )
    return joint, [Caveat(text, FairnessWarning)]
