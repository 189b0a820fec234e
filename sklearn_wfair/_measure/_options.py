"""The test's options, checked once and passed around as one frozen object."""

import inspect
from dataclasses import dataclass
from typing import Any, Self, TypedDict, cast

from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import AuditData, RowInputs
from sklearn_wfair._options import (
    check_choice,
    check_count_or_share,
    check_integer,
    check_number,
    check_probability,
    defaults,
    read_seed,
)
from sklearn_wfair.criteria import (
    Criterion,
    Requirement,
    check_limits,
    check_reference,
    read_criterion,
)

MAX_RESAMPLES = 10_000_000
# For each kind of criterion, the ways of finding a p-value. The first is the default.
_CALIBRATIONS = {
    "rate": ("conditional", "asymptotic"),
    "moment": ("studentized", "asymptotic"),
    "score": ("studentized",),
}


class SharedOptions(TypedDict, total=False):
    """The options that all requirements of one call share, as :meth:`Options.check` takes them."""

    alpha: float
    calibration: str
    bandwidth: str | float
    n_resamples: int
    solver: str
    nan_policy: str
    min_group_size: float | None
    random_state: Any


@dataclass(frozen=True)
class Options:
    """One requirement's criterion and limits, and how it is tested.

    Callers that need only a verdict can turn ``find_projection`` off. ``allow_constant`` lets a
    model that gives everyone one decision be "satisfied". Only a caller that sets
    ``takes_probabilities`` may be given groups as probabilities.
    """

    criterion: Criterion
    window: Window
    reference: Any
    side: str
    alpha: float
    calibration: str
    bandwidth: str | float
    n_resamples: int
    solver: str
    nan_policy: str
    min_group_size: float | None
    seed: int
    find_projection: bool = True
    allow_constant: bool = False
    takes_probabilities: bool = False

    @property
    def needs_projection(self) -> bool:
        """The asymptotic p-value is that of the projection's cost, so it cannot do without."""
        return self.find_projection or self.calibration == "asymptotic"

    @property
    def can_be_satisfied(self) -> bool:
        """No sample can show that two values are exactly equal."""
        return not self.window.is_point or self.side != "both"

    def prepare(self, inputs: RowInputs, by: tuple[int, ...] | None = None) -> AuditData:
        """The rows as this criterion needs them."""
        return inputs.prepare(
            as_groups=self.criterion.compares_groups,
            needs_labels=self.criterion.needs_labels,
            nan_policy=self.nan_policy,
            by=by,
            takes_probabilities=self.takes_probabilities and self.criterion.kind == "rate",
        )

    def as_plain_values(self) -> dict[str, Any]:
        """For a result to keep: a criterion's functions might not pickle."""
        return {
            "criterion": self.criterion.name,
            "tolerance": self.window.tolerance,
            "min_ratio": self.window.min_ratio if self.window.min_ratio < 1 else None,
            "reference": self.reference,
            "side": self.side,
            "upper_bound": getattr(self.criterion, "upper_bound", None),
            "alpha": self.alpha,
            "calibration": self.calibration,
            "bandwidth": self.bandwidth,
            "n_resamples": self.n_resamples,
            "solver": self.solver,
            "nan_policy": self.nan_policy,
            "min_group_size": self.min_group_size,
            "random_state": self.seed,
        }

    @classmethod
    def names(cls) -> list[str]:
        return list(inspect.signature(cls.check).parameters)

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        """Those of the options that an estimator has as parameters."""
        own = [name for name in cls.names() if name in vars(estimator)]
        return cls.check(**{name: getattr(estimator, name) for name in own})

    @classmethod
    def shared_by(cls, estimator: Any) -> SharedOptions:
        """Those of the shared options that an estimator has as parameters, with one fixed seed."""
        own = [name for name in SharedOptions.__annotations__ if name in vars(estimator)]
        shared = cast(SharedOptions, {name: getattr(estimator, name) for name in own})
        shared["random_state"] = read_seed(estimator.random_state)
        return shared

    @classmethod
    def of_requirement(cls, requirement: Requirement, shared: SharedOptions) -> Self:
        return cls.check(
            criterion=requirement.criterion,
            tolerance=requirement.tolerance,
            min_ratio=requirement.min_ratio,
            reference=requirement.reference,
            side=requirement.side,
            **shared,
        )

    @classmethod
    def check(
        cls,
        *,
        criterion: Any = defaults.CRITERION,
        tolerance: Any = defaults.TOLERANCE,
        min_ratio: Any = None,
        reference: Any = None,
        side: Any = "both",
        alpha: Any = defaults.ALPHA,
        calibration: Any = defaults.CALIBRATION,
        bandwidth: Any = defaults.BANDWIDTH,
        n_resamples: Any = defaults.N_RESAMPLES,
        solver: Any = defaults.SOLVER,
        nan_policy: Any = defaults.NAN_POLICY,
        min_group_size: Any = None,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> Self:
        criterion = read_criterion(criterion)
        check_choice(
            "calibration", calibration, ("auto", "conditional", "studentized", "asymptotic")
        )
        check_choice("solver", solver, ("cvxpy", "sort"))
        check_choice("nan_policy", nan_policy, ("raise", "omit"))
        check_probability("alpha", alpha)
        check_integer("n_resamples", n_resamples, 1, MAX_RESAMPLES)
        check_limits(criterion, tolerance, min_ratio)
        check_reference(reference, side, criterion.compares_groups)
        if not (isinstance(bandwidth, str) and bandwidth in ("auto", "paper")):
            check_number("bandwidth", bandwidth, 'above 0, "auto" or "paper"', lambda h: h > 0)
            bandwidth = float(bandwidth)
        if min_group_size is not None:
            check_count_or_share("min_group_size", min_group_size)
        window = Window.of(tolerance, min_ratio)
        if not criterion.compares_groups:
            _refuse_group_options(window, solver, min_group_size)
        return cls(
            criterion=criterion,
            window=window,
            reference=reference,
            side=side,
            alpha=float(alpha),
            calibration=_read_calibration(calibration, criterion, reference),
            bandwidth=bandwidth,
            n_resamples=int(n_resamples),
            solver=solver,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            seed=read_seed(random_state),
        )


def _refuse_group_options(window: Window, solver: str, min_group_size: Any) -> None:
    if not window.is_point:
        raise ValueError(
            "tolerance and min_ratio are for the rate criteria and those on scores. For a moment "
            "condition, use MomentCriterion's upper_bound."
        )
    if solver == "sort":
        raise ValueError('solver="sort" is for the rate criteria only.')
    if min_group_size is not None:
        raise ValueError("min_group_size is for the rate criteria and those on scores only.")


def _read_calibration(calibration: str, criterion: Criterion, reference: Any) -> str:
    """The way of finding the p-value, once it is known to cover this criterion."""
    available = _CALIBRATIONS[criterion.kind]
    if calibration == "auto":
        return available[0]
    if calibration not in available:
        kinds = " and ".join(kind for kind, each in _CALIBRATIONS.items() if calibration in each)
        raise ValueError(f'calibration="{calibration}" is for the {kinds} criteria only.')
    if calibration == "asymptotic" and criterion.kind == "rate":
        if criterion.conditions_on_decision:
            raise ValueError(
                f'The paper\'s calibration="asymptotic" does not cover {criterion.title}, which '
                "is not linear in the decisions. Use the default."
            )
        if reference is not None:
            raise ValueError('calibration="asymptotic" takes no reference. Use the default.')
    return calibration
