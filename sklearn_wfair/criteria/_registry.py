"""Criteria by name.

Every criterion has a ``name``, a ``title`` and a ``kind``, and says whether it ``needs_labels``,
``needs_scores`` and ``compares_groups``. Code outside this package asks those, never its class.
"""

from typing import Any, TypeAlias

from sklearn_wfair._options import check_choice
from sklearn_wfair.criteria._moments import ZERO_COVARIANCE, MomentCriterion
from sklearn_wfair.criteria._rates import RATE_CRITERIA, RateCriterion
from sklearn_wfair.criteria._scores import SCORE_CRITERIA, ScoreCriterion

GroupCriterion: TypeAlias = RateCriterion | ScoreCriterion
Criterion: TypeAlias = RateCriterion | ScoreCriterion | MomentCriterion

GROUP_CRITERIA: dict[str, GroupCriterion] = {**RATE_CRITERIA, **SCORE_CRITERIA}
_NAMED: dict[str, Criterion] = {
    **GROUP_CRITERIA,
    "statistical_parity": RATE_CRITERIA["demographic_parity"],
    ZERO_COVARIANCE.name: ZERO_COVARIANCE,
}
STORED_NAMES = (*GROUP_CRITERIA, ZERO_COVARIANCE.name, MomentCriterion.name)


def read_criterion(criterion: Any) -> Criterion:
    """The criterion that a user's ``criterion`` argument stands for."""
    if isinstance(criterion, MomentCriterion):
        return criterion
    check_choice("criterion", criterion, _NAMED, " or a MomentCriterion")
    return _NAMED[criterion]


def rate_criterion(criterion: Criterion, user: str, advice: str = "") -> RateCriterion:
    """The criterion, if it compares rates. Otherwise an error says that ``user`` needs one."""
    if not isinstance(criterion, RateCriterion):
        raise ValueError(
            f"{user} is for the rate criteria only, which are {list(RATE_CRITERIA)}; got "
            f"{criterion.name!r}. {advice}".rstrip()
        )
    return criterion


def criterion_named(name: str) -> Criterion | type[MomentCriterion]:
    """The criterion behind a stored name, for its wording. A custom one has only its class's."""
    return MomentCriterion if name == MomentCriterion.name else read_criterion(name)


def is_mean(criterion: Criterion) -> bool:
    """Whether each group's value is its mean of one number for each row: an event, or the score."""
    return criterion.kind == "rate" or criterion.name == "mean_score_parity"
