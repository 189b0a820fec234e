"""A criterion together with its tolerance and the attributes that it applies to."""

from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, Self

from sklearn_wfair._validation import check_tolerance
from sklearn_wfair.criteria._moments import MomentCriterion
from sklearn_wfair.criteria._registry import read_criterion


@dataclass(frozen=True, repr=False)
class Requirement:
    """What a model must meet: a criterion, a tolerance, and the attributes that it applies to.

    Parameters
    ----------
    criterion : str or MomentCriterion
        As in :class:`WassersteinFairnessTest`.
    tolerance : float, default=0.0
        Allow the highest and lowest rate to differ by this much.
    min_ratio : float, optional
        Allow the lowest rate to be this share of the highest.
    by : str, int or tuple of them, optional
        A column of the sensitive features, or a tuple of columns for their intersection. The
        default is each column on its own.
    pos_label : label, optional
        The decision whose rate is compared. The default is the greater of two classes.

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

    def __post_init__(self) -> None:
        read_criterion(self.criterion)
        check_tolerance(self.tolerance, self.min_ratio)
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
    def four_fifths(cls, pos_label: Any, *, by: Any = None) -> Self:
        """Every group gets the favourable decision at 0.8 times the highest rate, or more.

        Parameters
        ----------
        pos_label : label
            The favourable decision, such as ``"Hire"``.
        by : str, int or tuple of them, optional
            As in the constructor.

        Returns
        -------
        Requirement
        """
        if pos_label is None:
            raise ValueError("The four-fifths rule needs pos_label, the favourable decision.")
        return cls("demographic_parity", min_ratio=0.8, by=by, pos_label=pos_label)

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(self)[1:]
            if getattr(self, field.name) != field.default
        ]
        return f"Requirement({', '.join([repr(self.criterion), *changed])})"


def read_requirements(requirements: Any) -> list[Requirement]:
    """One requirement or several, as a list without repeats."""
    listed = list(requirements) if isinstance(requirements, list | tuple) else [requirements]
    if not listed or not all(isinstance(each, Requirement) for each in listed):
        raise ValueError(
            "requirements must be a Requirement or a list of them, such as "
            f'Requirement("demographic_parity", tolerance=0.05); got {requirements!r}.'
        )
    return list(dict.fromkeys(listed))
