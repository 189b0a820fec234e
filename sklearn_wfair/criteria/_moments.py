"""Criteria that are a condition on a moment, for attributes that are not groups."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from sklearn_wfair._typing import Array, Bools, Floats


@dataclass(frozen=True)
class MomentCriterion:
    """A fairness criterion that you define yourself, as an average that must be zero.

    Use it as ``criterion`` when no built-in one fits, as for a continuous attribute. It states that
    ``E[C * moment(U, E[U])] = 0``. Here E is the mean over people, C is 1 for a selected row and 0
    otherwise, and U holds the numbers that ``statistics`` computes for each row. With
    ``control_features``, the condition and its means are taken within each control value.

    Parameters
    ----------
    statistics : callable
        ``statistics(y, sensitive_features)`` returns U, of shape (n, k). ``y`` is True for the
        positive class, or None if no labels were given. ``sensitive_features`` is a NumPy array,
        one-dimensional for a single column.
    moment : callable
        ``moment(U, mean)`` returns shape (n, m), with a column for each of m conditions. ``mean``
        holds the k column means of U.
    jacobian : callable, optional
        ``jacobian(U, mean)`` returns the derivative of ``moment`` with respect to ``mean``. Its
        shape is (n, m, k), or (m, k) if it is the same for every row. By default it is found
        numerically, and one that you give is checked against that.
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

    kind: ClassVar[str] = "moment"
    compares_groups: ClassVar[bool] = False
    needs_scores: ClassVar[bool] = False
    is_unbounded: ClassVar[bool] = False
    allows_ratio: ClassVar[bool] = True
    conditions_on_decision: ClassVar[bool] = False
    name: ClassVar[str] = "moment"
    title: ClassVar[str] = "a custom moment condition"
    claim: ClassVar[str] = (
        "The moment, counted on rows with the decision {label}, has a mean of {bound}"
    )
    needs_labels: ClassVar[bool] = True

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


class _ZeroCovariance(MomentCriterion):
    name = "zero_covariance"
    title = "zero covariance"
    claim = "Getting the decision {label} is uncorrelated with the sensitive attribute"
    needs_labels = False


def _attribute_above_its_minimum(y: Bools | None, sensitive: Array) -> Array:
    """Covariance ignores an offset, and a large one (as in timestamps) would cost every digit."""
    if sensitive.dtype.kind not in "biuf":
        raise ValueError(
            f'criterion="zero_covariance" needs numeric sensitive features; got values like '
            f'{sensitive.flat[0]!r}. For named groups use "demographic_parity".'
        )
    lowest = sensitive.min(axis=0)
    if sensitive.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return np.asarray(np.subtract(sensitive, lowest, dtype=np.float64))
    # Unsigned arithmetic wraps around, so it gives the exact difference of any two integers.
    return np.asarray(sensitive.astype(np.uint64) - np.asarray(lowest).astype(np.uint64))


def _centred(statistics: Floats, mean: Floats) -> Floats:
    # The mean of a constant is off by a rounding error, which would pass for a covariance.
    return (statistics - mean) * (np.ptp(statistics, axis=0) > 0)


ZERO_COVARIANCE = _ZeroCovariance(_attribute_above_its_minimum, _centred)
