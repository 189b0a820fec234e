"""A repair's options, checked once for the classifier and for a vendor's scores alike."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from sklearn_wfair._inputs import RowInputs
from sklearn_wfair._measure import CutoffOption, Options, Plan
from sklearn_wfair._options import check_choice, check_flag, check_number, check_selection_rate
from sklearn_wfair.criteria import (
    RATE_CRITERIA,
    Requirement,
    can_be_satisfied,
    read_criterion,
    read_requirements,
)

# The criteria in which a rate is linear in the decisions, with no part for the true class.
_REPAIRABLE = [
    name
    for name, criterion in RATE_CRITERIA.items()
    if not criterion.event.depends_on_label and not criterion.conditions_on_decision
]


@dataclass(frozen=True)
class RepairSettings:
    """``gain`` is as the user gave it, since reading it needs the classes."""

    options: Options
    threshold: float | None
    selection_rate: float | str | None
    use_groups: bool
    group_estimator: Any
    adjust_columns: Any
    gain: Any
    on_failure: str
    verbose: int

    @classmethod
    def check(
        cls,
        *,
        requirements: Any,
        use_groups: Any,
        adjust_columns: Any,
        gain: Any,
        on_failure: Any,
        verbose: Any,
        group_estimator: Any = None,
        **shared: Any,
    ) -> Self:
        check_flag("use_groups", use_groups)
        check_choice("on_failure", on_failure, ("raise", "closest"))
        if not isinstance(verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be an integer or a flag; got {verbose!r}.")
        _check_group_estimator(group_estimator, adjust_columns, use_groups)
        threshold = shared.pop("threshold")
        if threshold is not None:
            check_number("threshold", threshold, "one finite number", lambda _: True)
        selection_rate = shared.pop("selection_rate")
        check_selection_rate(selection_rate)
        requirements = read_requirements(requirements)
        for requirement in requirements:
            _check_requirement(requirement)

        # Here the threshold is the cut-off in use and the volume is the aim, so both may be given.
        is_share = selection_rate is not None and not isinstance(selection_rate, str)
        return cls(
            options=Options.check(requirements, **shared),
            threshold=None if threshold is None else float(threshold),
            selection_rate=float(selection_rate) if is_share else selection_rate,
            use_groups=bool(use_groups),
            group_estimator=group_estimator,
            adjust_columns=adjust_columns,
            gain=gain,
            on_failure=on_failure,
            verbose=int(verbose),
        )

    def plan(self, rows: RowInputs, classes: list[Any], *, scores_are_stored: bool = False) -> Plan:
        cutoff = CutoffOption(
            self.threshold, self.selection_rate if isinstance(self.selection_rate, float) else None
        )
        options = replace(self.options, cutoffs=(cutoff,))
        return Plan.make(options, rows, classes, scores_are_stored=scores_are_stored)


def _check_group_estimator(estimator: Any, adjust_columns: Any, use_groups: bool) -> None:
    if estimator is None:
        return
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(f"group_estimator needs predict_proba; got {estimator!r}.")
    if adjust_columns is not None and not use_groups:
        raise ValueError(
            "A group_estimator gets all of X, so adjust_columns would be ignored. Give one or the "
            "other, or select the columns in the estimator's own pipeline."
        )


def _check_requirement(requirement: Requirement) -> None:
    criterion = read_criterion(requirement.criterion)
    if criterion.name not in _REPAIRABLE:
        reason = ", which change decisions and never scores" if criterion.needs_scores else ""
        raise ValueError(
            f"{criterion.title[0].upper()}{criterion.title[1:]} cannot be repaired by moving "
            f"thresholds{reason}. The criteria that can are {_REPAIRABLE}."
        )
    if not can_be_satisfied(requirement):
        raise ValueError(
            f"{requirement!r} needs a tolerance or a min_ratio under 1: no sample can "
            "guarantee that rates are exactly equal."
        )
