"""What "fair" means: equal rates among some rows, or any moment condition."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sklearn_wfair._typing import Array, Bools, Floats

__all__ = ["MomentCriterion"]


@dataclass(frozen=True)
class RateCriterion:
    """Groups share one selection rate among rows with each of ``labels``, or among all rows."""

    name: str
    labels: tuple[bool, ...] = ()


@dataclass(frozen=True)
class MomentCriterion:
    """A criterion of the form ``E[C * moment(U, E[U])] = 0``, with ``C`` the 0/1 decision.

    With ``control_features``, the condition and its means are taken within each control value.

    Parameters
    ----------
    statistics : callable
        ``statistics(y, sensitive_features)`` returns U, of shape (n, k). ``y`` is True for the
        positive class, or None if no labels were given. ``sensitive_features`` is a NumPy array,
        one-dimensional for a single column.
    moment : callable
        ``moment(U, mean)`` returns shape (n, m), where ``mean`` has shape (k,).
    jacobian : callable, optional
        ``jacobian(U, mean)`` returns the derivative of ``moment`` in ``mean``, of shape
        (n, m, k), or (m, k) if it is the same for every row. The default is central differences.
    upper_bound : float or sequence of m floats, optional
        Test ``E[C * moment] <= upper_bound`` instead of equality with zero.

    Examples
    --------
    Among the truly positive, decisions are uncorrelated with age:

    >>> import numpy as np
    >>> criterion = MomentCriterion(
    ...     statistics=lambda y, age: np.column_stack([y * age, y]),
    ...     moment=lambda U, mean: U[:, 0] - U[:, 1] * mean[0] / mean[1],
    ... )
    """

    statistics: Callable[[Any, Any], Any]
    moment: Callable[[Any, Any], Any]
    _: KW_ONLY
    jacobian: Callable[[Any, Any], Any] | None = None
    upper_bound: Any = None

    def __post_init__(self) -> None:
        for name in ("statistics", "moment", "jacobian"):
            value = getattr(self, name)
            if not callable(value) and (name != "jacobian" or value is not None):
                raise TypeError(f"MomentCriterion's {name} must be callable; got {value!r}.")
        if self.upper_bound is not None:
            bound = np.asarray(self.upper_bound)
            if bound.dtype.kind not in "iuf" or bound.ndim > 1 or not np.isfinite(bound).all():
                raise ValueError(
                    "upper_bound must be a finite number, or one for each moment; got "
                    f"{self.upper_bound!r}."
                )
            stored = tuple(bound.tolist()) if bound.ndim else bound.item()
            object.__setattr__(self, "upper_bound", stored)


def row_statistics(criterion: MomentCriterion, y: Bools | None, sensitive: Array) -> Floats:
    """U, from copies of the inputs so that the user's function cannot change them."""
    # Values read from a list, or left after omitting missing ones, regain their plain dtype.
    if sensitive.dtype == object and not any(isinstance(v, str) for v in sensitive.flat):
        sensitive = np.array(sensitive.tolist())
    values = criterion.statistics(None if y is None else y.copy(), sensitive.copy())
    statistics = _as_matrix(values, len(sensitive), "statistics")
    if bad := np.count_nonzero(~np.isfinite(statistics).all(axis=1)):
        raise ValueError(f"The criterion's statistics are NaN or infinite on {bad} row(s).")
    return statistics


def row_moments(criterion: MomentCriterion, statistics: Floats, mean: Floats) -> Floats:
    # A mean of zero in a denominator is reported by the caller as an undefined stratum.
    with np.errstate(divide="ignore", invalid="ignore"):
        values = criterion.moment(statistics.copy(), mean.copy())
    return _as_matrix(values, len(statistics), "moment")


def row_influence(
    criterion: MomentCriterion, statistics: Floats, phi: Floats, selected: Bools
) -> Floats:
    """Each row's effect on the sample moment: directly, and through the estimated mean."""
    mean = statistics.mean(axis=0)
    shape = (phi.shape[1], len(mean))
    if criterion.jacobian is None:
        slope = _central_differences(criterion, statistics, selected)
    else:
        jacobian = np.asarray(criterion.jacobian(statistics.copy(), mean.copy()), dtype=np.float64)
        if jacobian.shape not in (shape, (len(phi), *shape)):
            raise ValueError(
                f"The criterion's jacobian must return shape {(len(phi), *shape)} or {shape}; "
                f"got {jacobian.shape}."
            )
        slope = np.broadcast_to(jacobian, (len(phi), *shape))[selected].sum(axis=0) / len(phi)
    if not np.isfinite(slope).all():
        raise ValueError("The derivative of the criterion's moment is NaN or infinite.")
    influence: Floats = (statistics - mean) @ slope.T + phi * selected[:, None]
    return influence


def _central_differences(criterion: MomentCriterion, statistics: Floats, selected: Bools) -> Floats:
    mean, size = statistics.mean(axis=0), np.abs(statistics).mean(axis=0)
    # Small beside a rare indicator's mean, and beside the spread of a value far from zero.
    steps = np.maximum(1e-5 * np.minimum(size, statistics.std(axis=0)), 1e-12 * size)
    slopes = []
    for position, step in enumerate(np.diag(np.where(steps > 0, steps, 1e-5))):
        above, below = mean + step, mean - step
        change = row_moments(criterion, statistics, above) - row_moments(
            criterion, statistics, below
        )
        slopes.append(selected @ change / len(selected) / (above - below)[position])
    return np.column_stack(slopes)


def _as_matrix(values: Any, n_rows: int, function: str) -> Floats:
    matrix = np.asarray(values, dtype=np.float64)
    if matrix.ndim not in (1, 2) or len(matrix) != n_rows or not matrix.size:
        raise ValueError(
            f"The criterion's {function} must return one row for each of the {n_rows} rows; got "
            f"shape {matrix.shape}."
        )
    return matrix.reshape(n_rows, -1)


def _numeric_attribute(y: Bools | None, sensitive: Array) -> Array:
    if sensitive.dtype.kind not in "biuf":
        raise ValueError(
            f'criterion="zero_covariance" needs numeric sensitive features; got values like '
            f'{sensitive.flat[0]!r}. For named groups use "demographic_parity".'
        )
    return sensitive


def _centred(statistics: Floats, mean: Floats) -> Floats:
    # The mean of a constant is off by a rounding error, which would pass for a covariance.
    return (statistics - mean) * (np.ptp(statistics, axis=0) > 0)


def _centred_jacobian(statistics: Floats, mean: Floats) -> Floats:
    return -np.eye(len(mean))


ZERO_COVARIANCE = MomentCriterion(_numeric_attribute, _centred, jacobian=_centred_jacobian)

NAMED_CRITERIA: dict[str, RateCriterion | MomentCriterion] = {
    "demographic_parity": RateCriterion("demographic_parity"),
    "statistical_parity": RateCriterion("demographic_parity"),
    "equal_opportunity": RateCriterion("equal_opportunity", (True,)),
    "predictive_equality": RateCriterion("predictive_equality", (False,)),
    "equalized_odds": RateCriterion("equalized_odds", (True, False)),
    "zero_covariance": ZERO_COVARIANCE,
}
