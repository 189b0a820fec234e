"""Criteria by name."""

from typing import Any, TypeAlias

from sklearn_wfair._validation import check_choice
from sklearn_wfair.criteria._moments import ZERO_COVARIANCE, MomentCriterion
from sklearn_wfair.criteria._rates import RATE_CRITERIA, RateCriterion

Criterion: TypeAlias = RateCriterion | MomentCriterion

_NAMED: dict[str, Criterion] = {
    **RATE_CRITERIA,
    "statistical_parity": RATE_CRITERIA["demographic_parity"],
    ZERO_COVARIANCE.name: ZERO_COVARIANCE,
}


def read_criterion(criterion: Any) -> Criterion:
    """The criterion that a user's ``criterion`` argument stands for."""
    if isinstance(criterion, MomentCriterion):
        return criterion
    check_choice("criterion", criterion, _NAMED, " or a MomentCriterion")
    return _NAMED[criterion]


def criterion_named(name: str) -> Criterion | type[MomentCriterion]:
    """The criterion behind a stored name, for its wording. A custom one has only its class's."""
    return MomentCriterion if name == MomentCriterion.name else read_criterion(name)
