"""A repair's options, checked once for the classifier and for a vendor's scores alike."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from sklearn_wfair._measure import Options, SharedOptions
from sklearn_wfair._options import check_choice, check_flag, check_number, read_seed
from sklearn_wfair.criteria import RATE_CRITERIA, Requirement, read_requirements

# The criteria in which a rate is linear in the decisions, with no part for the true class.
_REPAIRABLE = [
    name
    for name, criterion in RATE_CRITERIA.items()
    if not criterion.event.depends_on_label and not criterion.conditions_on_decision
]


@dataclass(frozen=True)
class RepairSettings:
    """``gain`` is as the user gave it, since reading it needs the classes."""

    requirements: list[Requirement]
    shared: SharedOptions
    use_groups: bool
    group_estimator: Any
    adjust_columns: Any
    threshold: float | None
    selection_rate: float | str | None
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
        threshold: Any,
        selection_rate: Any,
        gain: Any,
        alpha: Any,
        on_failure: Any,
        min_group_size: Any,
        nan_policy: Any,
        random_state: Any,
        verbose: Any,
        group_estimator: Any = None,
    ) -> Self:
        check_flag("use_groups", use_groups)
        check_choice("on_failure", on_failure, ("raise", "closest"))
        if not isinstance(verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be an integer or a flag; got {verbose!r}.")
        _check_group_estimator(group_estimator, adjust_columns, use_groups)
        if threshold is not None:
            check_number("threshold", threshold, "one finite number", lambda _: True)
        shared = SharedOptions(
            alpha=alpha,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            random_state=read_seed(random_state),
        )
        Options.check(**shared)
        requirements = read_requirements(requirements)
        for requirement in requirements:
            _check_requirement(requirement, shared)
        return cls(
            requirements=requirements,
            shared=shared,
            use_groups=bool(use_groups),
            group_estimator=group_estimator,
            adjust_columns=adjust_columns,
            threshold=None if threshold is None else float(threshold),
            selection_rate=_read_selection_rate(selection_rate),
            gain=gain,
            on_failure=on_failure,
            verbose=int(verbose),
        )

    @property
    def alpha(self) -> float:
        return float(self.shared["alpha"])

    @property
    def seed(self) -> int:
        return int(self.shared["random_state"])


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


def _check_requirement(requirement: Requirement, shared: SharedOptions) -> None:
    options = Options.of_requirement(requirement, {**shared, "min_group_size": None})
    criterion = options.criterion
    if criterion.name not in _REPAIRABLE:
        reason = ", which change decisions and never scores" if criterion.needs_scores else ""
        raise ValueError(
            f"{criterion.title[0].upper()}{criterion.title[1:]} cannot be repaired by moving "
            f"thresholds{reason}. The criteria that can are {_REPAIRABLE}."
        )
    if not options.can_be_satisfied:
        raise ValueError(
            f"{requirement!r} needs a tolerance or a min_ratio under 1: no sample can "
            "guarantee that rates are exactly equal."
        )


def _read_selection_rate(selection_rate: Any) -> float | str | None:
    if selection_rate is None or (isinstance(selection_rate, str) and selection_rate == "keep"):
        return selection_rate
    wanted = 'a share between 0 and 1, or "keep"'
    check_number("selection_rate", selection_rate, wanted, lambda share: 0 < share < 1)
    return float(selection_rate)
