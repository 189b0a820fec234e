"""The test's options, checked once and passed around as one frozen object."""

import inspect
from dataclasses import dataclass
from typing import Any, Self

from sklearn_wfair import _defaults
from sklearn_wfair._inputs import AuditData, RowInputs
from sklearn_wfair._validation import (
    check_choice,
    check_count_or_share,
    check_integer,
    check_number,
    check_probability,
    check_tolerance,
    read_seed,
)
from sklearn_wfair.criteria import Criterion, MomentCriterion, RateCriterion, read_criterion
from sklearn_wfair.projection import Window

MAX_RESAMPLES = 10_000_000


@dataclass(frozen=True)
class Options:
    """Callers that need only a verdict can turn ``find_repair`` off, which skips the projection."""

    criterion: Criterion
    window: Window
    alpha: float
    calibration: str
    bandwidth: str | float
    n_resamples: int
    solver: str
    nan_policy: str
    min_group_size: float | None
    seed: int
    find_repair: bool = True

    @property
    def needs_repair(self) -> bool:
        """The asymptotic p-value is that of the repair's cost, so it cannot do without."""
        return self.find_repair or self.calibration == "asymptotic"

    def prepare(self, inputs: RowInputs, by: tuple[int, ...] | None = None) -> AuditData:
        """The rows as this criterion needs them."""
        return inputs.prepare(
            as_groups=isinstance(self.criterion, RateCriterion),
            needs_labels=self.criterion.needs_labels,
            nan_policy=self.nan_policy,
            by=by,
        )

    def as_plain_values(self) -> dict[str, Any]:
        """For a result to keep: a criterion's functions might not pickle."""
        return {
            "criterion": self.criterion.name,
            "tolerance": self.window.tolerance,
            "min_ratio": self.window.min_ratio if self.window.min_ratio < 1 else None,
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
    def parameters_of(cls, estimator: Any) -> dict[str, Any]:
        """Those of the options that an estimator has as parameters, unchecked."""
        return {name: getattr(estimator, name) for name in cls.names() if name in vars(estimator)}

    @classmethod
    def check(
        cls,
        *,
        criterion: Any = _defaults.CRITERION,
        tolerance: Any = _defaults.TOLERANCE,
        min_ratio: Any = None,
        alpha: Any = _defaults.ALPHA,
        calibration: Any = _defaults.CALIBRATION,
        bandwidth: Any = _defaults.BANDWIDTH,
        n_resamples: Any = _defaults.N_RESAMPLES,
        solver: Any = _defaults.SOLVER,
        nan_policy: Any = _defaults.NAN_POLICY,
        min_group_size: Any = None,
        random_state: Any = _defaults.RANDOM_STATE,
    ) -> Self:
        criterion = read_criterion(criterion)
        check_choice(
            "calibration", calibration, ("auto", "conditional", "studentized", "asymptotic")
        )
        check_choice("solver", solver, ("cvxpy", "sort"))
        check_choice("nan_policy", nan_policy, ("raise", "omit"))
        check_probability("alpha", alpha)
        check_integer("n_resamples", n_resamples, 1, MAX_RESAMPLES)
        check_tolerance(tolerance, min_ratio)
        if not (isinstance(bandwidth, str) and bandwidth in ("auto", "paper")):
            check_number("bandwidth", bandwidth, 'above 0, "auto" or "paper"', lambda h: h > 0)
            bandwidth = float(bandwidth)
        if min_group_size is not None:
            check_count_or_share("min_group_size", min_group_size)
        window = Window.of(tolerance, min_ratio)
        if isinstance(criterion, MomentCriterion):
            _refuse_rate_options(window, calibration, solver, min_group_size)
            default_calibration = "studentized"
        else:
            _refuse_calibration(criterion, calibration)
            default_calibration = "conditional"
        return cls(
            criterion=criterion,
            window=window,
            alpha=float(alpha),
            calibration=default_calibration if calibration == "auto" else calibration,
            bandwidth=bandwidth,
            n_resamples=int(n_resamples),
            solver=solver,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            seed=read_seed(random_state),
        )


def _refuse_rate_options(window: Window, calibration: str, solver: str, min_size: Any) -> None:
    if not window.is_point:
        raise ValueError(
            "tolerance and min_ratio are for the rate criteria. For a moment condition, use "
            "MomentCriterion's upper_bound."
        )
    for option, is_given in (
        ('calibration="conditional"', calibration == "conditional"),
        ('solver="sort"', solver == "sort"),
        ("min_group_size", min_size is not None),
    ):
        if is_given:
            raise ValueError(f"{option} is for the rate criteria only.")


def _refuse_calibration(criterion: RateCriterion, calibration: str) -> None:
    if calibration == "studentized":
        raise ValueError('calibration="studentized" is for moment criteria only.')
    if calibration == "asymptotic" and criterion.conditions_on_decision:
        raise ValueError(
            f'The paper\'s calibration="asymptotic" does not cover {criterion.title}, which is '
            "not linear in the decisions. Use the default."
        )
