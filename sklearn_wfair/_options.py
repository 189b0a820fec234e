"""The test's options, checked once and passed around as one frozen object."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from sklearn_wfair._inputs import is_number
from sklearn_wfair.criteria import NAMED_CRITERIA, ZERO_COVARIANCE, MomentCriterion, RateCriterion
from sklearn_wfair.projection import Window

MAX_RESAMPLES = 10_000_000


@dataclass(frozen=True)
class Options:
    criterion: RateCriterion | MomentCriterion
    window: Window
    alpha: float
    calibration: str
    bandwidth: str | float
    n_resamples: int
    solver: str
    nan_policy: str
    seed: int

    @property
    def compares_rates(self) -> bool:
        return isinstance(self.criterion, RateCriterion)

    @property
    def criterion_name(self) -> str:
        if isinstance(self.criterion, RateCriterion):
            return self.criterion.name
        return "zero_covariance" if self.criterion == ZERO_COVARIANCE else "moment"

    def as_plain_values(self) -> dict[str, Any]:
        """For a result to keep: a criterion's functions might not pickle."""
        return {
            "criterion": self.criterion_name,
            "tolerance": self.window.tolerance,
            "min_ratio": self.window.min_ratio if self.window.min_ratio < 1 else None,
            "upper_bound": getattr(self.criterion, "upper_bound", None),
            "alpha": self.alpha,
            "calibration": self.calibration,
            "bandwidth": self.bandwidth,
            "n_resamples": self.n_resamples,
            "solver": self.solver,
            "nan_policy": self.nan_policy,
            "random_state": self.seed,
        }

    @classmethod
    def names(cls) -> list[str]:
        return list(inspect.signature(cls.check).parameters)

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """The options that an estimator holds as parameters."""
        return cls.check(**{name: getattr(estimator, name) for name in cls.names()})

    @classmethod
    def check(
        cls,
        *,
        criterion: Any = "equal_opportunity",
        tolerance: Any = 0.0,
        min_ratio: Any = None,
        alpha: Any = 0.05,
        calibration: Any = "auto",
        bandwidth: Any = "auto",
        n_resamples: Any = 9999,
        solver: Any = "cvxpy",
        nan_policy: Any = "raise",
        random_state: Any = 0,
    ) -> Self:
        if not isinstance(criterion, MomentCriterion):
            check_choice("criterion", criterion, NAMED_CRITERIA, " or a MomentCriterion")
            criterion = NAMED_CRITERIA[criterion]
        check_choice("calibration", calibration, ("auto", "conditional", "asymptotic"))
        check_choice("solver", solver, ("cvxpy", "sort"))
        check_choice("nan_policy", nan_policy, ("raise", "omit"))
        check_number("alpha", alpha, "between 0 and 1", lambda value: 0 < value < 1)
        check_number(
            "n_resamples",
            n_resamples,
            f"that is whole, from 1 to {MAX_RESAMPLES:,}",
            lambda value: isinstance(value, Integral) and 1 <= int(value) <= MAX_RESAMPLES,
        )
        if not (isinstance(bandwidth, str) and bandwidth in ("auto", "paper")):
            check_number("bandwidth", bandwidth, 'above 0, "auto" or "paper"', lambda h: h > 0)
            bandwidth = float(bandwidth)
        window = _check_window(tolerance, min_ratio)
        if isinstance(criterion, MomentCriterion):
            _refuse_rate_options(window, calibration, solver)
            calibration = "asymptotic"
        elif calibration == "auto":
            calibration = "conditional"
        return cls(
            criterion=criterion,
            window=window,
            alpha=float(alpha),
            calibration=calibration,
            bandwidth=bandwidth,
            n_resamples=int(n_resamples),
            solver=solver,
            nan_policy=nan_policy,
            seed=_seed(random_state),
        )


def check_choice(name: str, value: Any, choices: Collection[str], otherwise: str = "") -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {list(choices)}{otherwise}; got {value!r}.")


def check_number(name: str, value: Any, wanted: str, holds: Callable[[Any], bool]) -> None:
    if not (is_number(value) and np.isfinite(float(value)) and holds(value)):
        raise ValueError(f"{name} must be a number {wanted}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def _check_window(tolerance: Any, min_ratio: Any) -> Window:
    check_number("tolerance", tolerance, "from 0 to under 1", lambda value: 0 <= value < 1)
    if min_ratio is None:
        return Window(tolerance=float(tolerance))
    check_number("min_ratio", min_ratio, "above 0 and at most 1", lambda value: 0 < value <= 1)
    if tolerance:
        raise ValueError(
            f"Give tolerance or min_ratio, not both; got {tolerance!r} and {min_ratio!r}."
        )
    return Window(min_ratio=float(min_ratio))


def _refuse_rate_options(window: Window, calibration: str, solver: str) -> None:
    if not window.is_point:
        raise ValueError(
            "tolerance and min_ratio are for the rate criteria. For a moment condition, use "
            "MomentCriterion's upper_bound."
        )
    if calibration == "conditional":
        raise ValueError('calibration="conditional" is for the rate criteria only.')
    if solver == "sort":
        raise ValueError('solver="sort" is for the rate criteria only.')


def _seed(random_state: Any) -> int:
    """One integer that a report can quote and a rerun can pass."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    check_number(
        "random_state",
        random_state,
        "that is whole, from 0 to 2**32 - 1, or a random generator or None",
        lambda value: isinstance(value, Integral) and 0 <= int(value) < 2**32,
    )
    return int(random_state)
