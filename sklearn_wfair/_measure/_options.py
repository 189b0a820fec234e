"""The options of one call, checked once and passed around as one frozen object."""

import inspect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sklearn_wfair._inputs import read_bands
from sklearn_wfair._measure._outputs import CutoffOption
from sklearn_wfair._options import (
    check_alpha,
    check_choice,
    check_count_or_share,
    check_flag,
    check_integer,
    check_number,
    check_selection_rate,
    defaults,
    read_seed,
)
from sklearn_wfair.criteria import (
    Criterion,
    Requirement,
    can_be_satisfied,
    read_criterion,
    read_requirements,
)

MAX_RESAMPLES = 10_000_000
# For each kind of criterion, the ways of finding a p-value. The first is the default.
_CALIBRATIONS = {
    "rate": ("conditional", "asymptotic"),
    "moment": ("studentized", "asymptotic"),
    "score": ("studentized",),
}
# The options that stand for one requirement, with their defaults.
SHORTHAND: dict[str, Any] = {
    "criterion": defaults.CRITERION,
    "tolerance": defaults.TOLERANCE,
    "min_ratio": None,
    "pos_label": None,
    "reference": None,
    "side": "both",
}


@dataclass(frozen=True)
class Options:
    """What is required, at which cut-offs, and how it is tested.

    With ``intersects``, the one requirement is about the intersections of all attributes.
    ``allow_constant`` lets a model pass that tells nobody apart. ``keeps_volume`` is
    ``selection_rate="keep"``, which matters only where there are several models.
    """

    requirements: tuple[Requirement, ...]
    intersects: bool
    cutoffs: tuple[CutoffOption, ...]
    keeps_volume: bool
    bands: dict[str, tuple[float, ...]]
    alpha: float
    calibration: str
    bandwidth: str | float
    n_resamples: int
    solver: str
    nan_policy: str
    min_group_size: float | None
    held_out: bool
    allow_constant: bool
    seed: int

    @classmethod
    def check(
        cls,
        requirements: Any = None,
        *,
        threshold: Any = None,
        selection_rate: Any = None,
        bands: Any = None,
        alpha: Any = defaults.ALPHA,
        calibration: Any = defaults.CALIBRATION,
        bandwidth: Any = defaults.BANDWIDTH,
        n_resamples: Any = defaults.N_RESAMPLES,
        solver: Any = defaults.SOLVER,
        nan_policy: Any = defaults.NAN_POLICY,
        min_group_size: Any = None,
        held_out: Any = False,
        allow_constant: Any = False,
        random_state: Any = defaults.RANDOM_STATE,
        several_thresholds: bool = False,
        **shorthand: Any,
    ) -> Self:
        """Check a user's arguments. Without ``requirements``, the ``shorthand`` makes one."""
        check_choice(
            "calibration", calibration, ("auto", "conditional", "studentized", "asymptotic")
        )
        check_choice("solver", solver, ("cvxpy", "sort"))
        check_choice("nan_policy", nan_policy, ("raise", "omit"))
        check_alpha(alpha)
        check_integer("n_resamples", n_resamples, 1, MAX_RESAMPLES)
        check_flag("held_out", held_out)
        check_flag("allow_constant", allow_constant)
        if not (isinstance(bandwidth, str) and bandwidth in ("auto", "paper")):
            check_number("bandwidth", bandwidth, 'above 0, "auto" or "paper"', lambda h: h > 0)
            bandwidth = float(bandwidth)
        if min_group_size is not None:
            check_count_or_share("min_group_size", min_group_size)

        options = cls(
            requirements=_read_requirements(requirements, shorthand),
            intersects=requirements is None,
            cutoffs=_read_cutoffs(threshold, selection_rate, several_thresholds),
            keeps_volume=isinstance(selection_rate, str),
            bands=read_bands(bands),
            alpha=float(alpha),
            calibration=calibration,
            bandwidth=bandwidth,
            n_resamples=int(n_resamples),
            solver=solver,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            held_out=bool(held_out),
            allow_constant=bool(allow_constant),
            seed=read_seed(random_state),
        )
        options._refuse_what_does_not_apply()
        return options

    @classmethod
    def names(cls) -> list[str]:
        """The users' arguments that :meth:`check` takes."""
        own = inspect.signature(cls.check).parameters.keys() - {"shorthand", "several_thresholds"}
        return sorted({*own, *SHORTHAND})

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        """Those of the options that an estimator has as parameters."""
        parameters = vars(estimator)
        return cls.check(**{name: parameters[name] for name in cls.names() if name in parameters})

    @property
    def criteria(self) -> list[Criterion]:
        return [read_criterion(requirement.criterion) for requirement in self.requirements]

    @property
    def needs_labels(self) -> bool:
        return any(criterion.needs_labels for criterion in self.criteria)

    @property
    def needs_decisions(self) -> bool:
        return not all(criterion.needs_scores for criterion in self.criteria)

    @property
    def can_be_satisfied(self) -> bool:
        return all(map(can_be_satisfied, self.requirements))

    @property
    def has_cutoff(self) -> bool:
        return not self.cutoffs[0].is_own

    def refuse_unused_cutoff(self) -> None:
        """For an entry point that would otherwise go on to predict at another cut-off."""
        if self.has_cutoff and not self.needs_decisions:
            raise ValueError(
                "threshold and selection_rate need a criterion on decisions, but every one here "
                "is on scores."
            )

    def calibration_for(self, criterion: Criterion) -> str:
        return _CALIBRATIONS[criterion.kind][0] if self.calibration == "auto" else self.calibration

    def as_stored(self, *names: str) -> dict[str, Any]:
        """These options under the names of the users' arguments."""
        return {name: getattr(self, name) for name in names} | {"random_state": self.seed}

    def _refuse_what_does_not_apply(self) -> None:
        if not any(criterion.compares_groups for criterion in self.criteria):
            if self.min_group_size is not None:
                raise ValueError(
                    "min_group_size is for the rate criteria and those on scores only."
                )
            if self.solver == "sort":
                raise ValueError('solver="sort" is for the rate criteria only.')

        for requirement, criterion in zip(self.requirements, self.criteria, strict=True):
            calibration = self.calibration_for(criterion)
            if calibration not in _CALIBRATIONS[criterion.kind]:
                kinds = [kind for kind, each in _CALIBRATIONS.items() if calibration in each]
                raise ValueError(
                    f'calibration="{calibration}" is for the {" and ".join(kinds)} criteria only.'
                )
            if calibration == "asymptotic" and criterion.conditions_on_decision:
                raise ValueError(
                    f'The paper\'s calibration="asymptotic" does not cover {criterion.title}, '
                    "which "
                    "is not linear in the decisions. Use the default."
                )
            if calibration == "asymptotic" and requirement.reference is not None:
                raise ValueError('calibration="asymptotic" takes no reference. Use the default.')


def _read_requirements(requirements: Any, shorthand: dict[str, Any]) -> tuple[Requirement, ...]:
    if requirements is None and shorthand:
        return (Requirement(**SHORTHAND | shorthand),)
    if changed := [name for name, value in shorthand.items() if value != SHORTHAND[name]]:
        raise ValueError(
            f"Give requirements, or criterion with its options, not both; got {changed} too. Each "
            "Requirement has its own."
        )
    return tuple(read_requirements(requirements))


def _read_cutoffs(threshold: Any, selection_rate: Any, several: bool) -> tuple[CutoffOption, ...]:
    check_selection_rate(selection_rate)
    if selection_rate is not None and not isinstance(selection_rate, str):
        if threshold is not None:
            raise ValueError(
                "Give threshold or a number as selection_rate, not both: each sets the cut-off."
            )
        return (CutoffOption(selection_rate=float(selection_rate)),)
    if threshold is None:
        return (CutoffOption(),)

    listed = list(threshold) if several and np.ndim(threshold) == 1 else [threshold]
    if not listed:
        raise ValueError('threshold must be a number, "median" or a list of them; got [].')
    cutoffs = []
    for each in listed:
        is_median = isinstance(each, str) and each == "median"
        if not is_median:
            check_number("threshold", each, 'one finite number or "median"', lambda _: True)
        cutoffs.append(CutoffOption(each if is_median else float(each)))
    return tuple(dict.fromkeys(cutoffs))
