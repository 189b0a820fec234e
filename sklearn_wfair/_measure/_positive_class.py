"""Which class a requirement counts."""

from typing import Any

from sklearn_wfair._inputs import is_plainly_negative, plain_positive_class, positive_class
from sklearn_wfair._measure._outputs import CutoffOption
from sklearn_wfair.criteria import (
    MomentCriterion,
    Requirement,
    can_be_satisfied,
    read_criterion,
    window_of,
)


def pos_label_of(
    requirement: Requirement,
    classes: list[Any],
    cutoff: CutoffOption | None = None,
    scores_are_stored: bool = False,
) -> Any:
    """A requirement's positive class. It is never guessed where a verdict would depend on it."""
    pos_label = positive_class(classes, requirement.pos_label)
    criterion = read_criterion(requirement.criterion)
    is_guess = requirement.pos_label is None and len(classes) == 2
    if not is_guess or plain_positive_class(classes) is not None:
        return pos_label
    if scores_are_stored and not criterion.needs_labels:
        return pos_label
    moves_cutoff = cutoff is not None and not cutoff.is_own
    if _approval_depends_on_class(requirement, moves_cutoff=moves_cutoff):
        raise ValueError(
            f"The verdict on {criterion.title} depends on which of {classes[0]!r} and "
            f"{classes[1]!r} is counted. Pass that decision as pos_label; for the four-fifths "
            "rule it is the favourable one."
        )
    return pos_label


def _approval_depends_on_class(requirement: Requirement, *, moves_cutoff: bool = False) -> bool:
    """Whether counting the other class could make the requirement wrongly "satisfied"."""
    criterion = read_criterion(requirement.criterion)
    if isinstance(criterion, MomentCriterion) or not can_be_satisfied(requirement):
        return False
    return moves_cutoff or criterion.depends_on_pos_label(
        on_ratio=window_of(requirement).is_ratio, is_two_sided=requirement.side == "both"
    )


def refuse_scores_of_unclear_class(requirement: Requirement) -> None:
    """Most scores are for class 1, and only labels or decisions could show that these are not."""
    pos_label = requirement.pos_label
    if is_plainly_negative(pos_label) and _approval_depends_on_class(requirement):
        raise ValueError(
            f"With pos_label={pos_label!r} and scores alone, it is unclear whether you mean to "
            "select the high scores or the low ones. For the high ones, leave pos_label out or "
            "set it to 1. For the low ones, as with a risk score, do the same with -score and the "
            "negative threshold. In an audit, you can pass the decisions as y_pred instead."
        )
