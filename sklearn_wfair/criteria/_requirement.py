"""A criterion together with its tolerance and the attributes that it applies to."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Integral
from typing import Any, Self

from sklearn_wfair._estimates import SIDES, Window
from sklearn_wfair._options import check_choice, check_tolerance
from sklearn_wfair.criteria._moments import MomentCriterion
from sklearn_wfair.criteria._registry import Criterion, read_criterion


@dataclass(frozen=True, repr=False)
class Requirement:
    """A fairness criterion, with the limit that a model must meet and the attributes it covers.

    State what "fair" means once, and pass it as ``requirements`` to a review, a search, a repair, a
    comparison or a monitor.

    Parameters
    ----------
    criterion : str or MomentCriterion
        What the groups must have in common, such as ``"demographic_parity"``.
        :class:`WassersteinFairnessTest` lists the names.
    tolerance : float, default=0.0
        The largest gap that you accept between the highest and the lowest rate.
    min_ratio : float, optional
        The smallest ratio that you accept of the lowest rate to the highest. Give this or
        ``tolerance``.
    by : str, int or tuple of them, optional
        The column of the sensitive features whose values are the groups. With a tuple of columns,
        each combination of values is a group. By default, each column is tested on its own.
    pos_label : label, optional
        The decision whose rate is compared. If the classes are 0 and 1, -1 and 1, booleans, or no
        and yes, the default is 1, True or yes. For two other classes it is the one that sorts last,
        but you must name it if there is a limit and the verdict depends on the choice.
    reference : group name or dict of them by column, optional
        A control group. The others are then compared with it alone, and not with each other. An
        attribute that a dict does not name has all its groups compared with each other.
    side : {"both", "below", "above"}, default="both"
        With a ``reference``, whether a group fails by being too far below it, too far above it, or
        either.

    See Also
    --------
    FairThresholdClassifier : Repair a model so that it meets requirements.
    FairnessReview : Test a model against several requirements.

    Examples
    --------
    >>> Requirement("equal_opportunity", tolerance=0.05, by=("race", "sex"))
    Requirement('equal_opportunity', tolerance=0.05, by=('race', 'sex'))
    >>> Requirement.four_fifths("Hire")
    Requirement('demographic_parity', min_ratio=0.8, pos_label='Hire')
    """

    criterion: str | MomentCriterion
    _: KW_ONLY
    tolerance: float = 0.0
    min_ratio: float | None = None
    by: Any = None
    pos_label: Any = None
    reference: Any = field(default=None, hash=False)
    side: str = "both"

    def __post_init__(self) -> None:
        criterion = read_criterion(self.criterion)
        _check_limits(criterion, self.tolerance, self.min_ratio)
        _check_reference(self.reference, self.side, criterion.compares_groups)
        if self.by is None:
            return
        keys = self.by if isinstance(self.by, tuple) else (self.by,)
        are_keys = all(isinstance(k, str | Integral) and not isinstance(k, bool) for k in keys)
        if not keys or not are_keys or len(set(keys)) < len(keys):
            raise ValueError(
                "by must be a column's name or position, or a tuple of them for their "
                f"intersection; got {self.by!r}. For several columns, each on its own, give one "
                "requirement for each, or leave by out."
            )

    @classmethod
    def four_fifths(cls, pos_label: Any, *, by: Any = None, reference: Any = None) -> Self:
        """Make the requirement known as the four-fifths rule.

        Each group must get the favourable decision at least 0.8 times as often as the group that
        gets it most.

        Parameters
        ----------
        pos_label : label
            The favourable decision, such as ``"Hire"``.
        by : str, int or tuple of them, optional
            As in the constructor.
        reference : group name or dict of them by column, optional
            Take this group's rate in place of the highest. Other groups may exceed it.

        Returns
        -------
        Requirement
        """
        if pos_label is None:
            raise ValueError("The four-fifths rule needs pos_label, the favourable decision.")
        return cls(
            "demographic_parity",
            min_ratio=0.8,
            by=by,
            pos_label=pos_label,
            reference=reference,
            side="both" if reference is None else "below",
        )

    def __repr__(self) -> str:
        changed = [
            f"{option.name}={getattr(self, option.name)!r}"
            for option in fields(self)[1:]
            if getattr(self, option.name) != option.default
        ]
        return f"Requirement({', '.join([repr(self.criterion), *changed])})"


def window_of(requirement: Requirement) -> Window:
    return Window.of(requirement.tolerance, requirement.min_ratio)


def can_be_satisfied(requirement: Requirement) -> bool:
    """Whether it has a limit. No sample can show that two values are exactly equal."""
    return not window_of(requirement).is_point or requirement.side != "both"


def _check_limits(criterion: Criterion, tolerance: Any, min_ratio: Any) -> None:
    check_tolerance(tolerance, min_ratio, is_unbounded=criterion.is_unbounded)
    if not criterion.compares_groups and not Window.of(tolerance, min_ratio).is_point:
        raise ValueError(
            "tolerance and min_ratio are for the rate criteria and those on scores. For a moment "
            "condition, use MomentCriterion's upper_bound."
        )
    if min_ratio is not None and not criterion.allows_ratio:
        raise ValueError(f"{criterion.name!r} takes a tolerance, but no min_ratio.")


def _check_reference(reference: Any, side: Any, compares_groups: bool) -> None:
    check_choice("side", side, SIDES)
    if reference is None and side != "both":
        raise ValueError(f"side={side!r} needs a reference: the group to lie {side}.")
    if reference is not None and not compares_groups:
        raise ValueError("reference is for criteria that compare groups, not for a moment.")
    if isinstance(reference, Mapping) and not reference:
        raise ValueError("reference must name a group, or one for some columns; got {}.")


def read_requirements(requirements: Any) -> list[Requirement]:
    """One requirement or several, as a list without repeats."""
    listed = list(requirements) if isinstance(requirements, list | tuple) else [requirements]
    if not listed or not all(isinstance(each, Requirement) for each in listed):
        raise ValueError(
            "requirements must be a Requirement or a list of them, such as "
            f'Requirement("demographic_parity", tolerance=0.05); got {requirements!r}.'
        )
    return list(dict.fromkeys(listed))
