"""How many rows an audit needs."""

from typing import Any

from sklearn_wfair._estimates import Window
from sklearn_wfair._measure import why_limit_cannot_fail
from sklearn_wfair._options import check_alpha, check_probability, defaults
from sklearn_wfair._test._planned_groups import PlannedGroups
from sklearn_wfair._test._sample_size import MOST_ROWS, PlannedAudit
from sklearn_wfair.criteria import Requirement, rate_criterion, read_criterion

# Rates this near the limit are on it, but for rounding.
_ON_THE_LIMIT = 1e-9


def rows_needed(
    requirement: Requirement,
    *,
    shares: Any,
    rates: Any,
    alpha: float = defaults.ALPHA,
    power: float = 0.8,
) -> int:
    """Estimate how many rows an audit needs to reach the right verdict.

    Use it before you collect data, or after an inconclusive audit. The right verdict is "satisfied"
    if the true rates meet the requirement, and "violated" if they do not. Rows are taken to be
    independent and equally weighted.

    Parameters
    ----------
    requirement : Requirement
        A rate criterion and its limit. If it has a ``reference``, that is a key of ``shares`` or
        ``rates``, or a position if they have no keys.
    shares : sequence or dict of float
        Each group's share of the rows that the criterion counts. They add up to 1.
    rates : sequence, dict or data frame of float
        The true rate that you expect in each group.

        Equalized odds has two rates. Give ``[true positive rates, false positive rates]``, a dict
        such as ``{"a": [0.8, 0.1], "b": [0.7, 0.1]}``, or a frame whose labels name the groups or
        the rates. ``shares`` may then have that layout too, and add up to 1 over both rates.
        Otherwise the two rates are taken to count equally many rows.
    alpha : float, default=0.05
        The audit's ``alpha``: the chance that you accept of a wrong verdict.
    power : float, default=0.8
        The chance that you want of reaching the right verdict.

    Returns
    -------
    int
        The number of rows that the criterion counts, in all groups together. For equal
        opportunity, these are the truly positive rows.

    Examples
    --------
    >>> within = Requirement("demographic_parity", tolerance=0.05)
    >>> round(rows_needed(within, shares=[0.5, 0.5], rates=[0.30, 0.32]), -3)
    6000
    """
    if not isinstance(requirement, Requirement):
        raise ValueError(f"requirement must be one Requirement; got {requirement!r}.")
    criterion = rate_criterion(read_criterion(requirement.criterion), "rows_needed")
    check_alpha(alpha)
    check_probability("power", power)
    groups = PlannedGroups.read(shares, rates, criterion.measures)
    reference = requirement.reference
    audit = PlannedAudit(
        shares=groups.shares,
        rates=groups.rates,
        window=Window.of(requirement.tolerance, requirement.min_ratio),
        reference=None if reference is None else groups.position_of(reference),
        side=requirement.side,
        alpha=alpha,
        event_is_decision=not criterion.event.depends_on_label,
    )
    if abs(audit.excess) < _ON_THE_LIMIT:
        message = (
            "No number of rows settles this: the rates lie exactly on the requirement's limit."
        )
        if audit.window.is_point:
            message += " Give it a tolerance to show that equal rates are close."
        raise ValueError(message)
    is_constant = (groups.rates == 0).all() or (groups.rates == 1).all()
    if is_constant and audit.event_is_decision:
        raise ValueError(
            "No number of rows settles this: a model that gives everyone the same decision is "
            'never "satisfied".'
        )
    if reason := why_limit_cannot_fail(criterion, requirement.tolerance, groups.rates[0]):
        raise ValueError(f"No number of rows settles this. {reason}")
    n_rows = audit.rows_for(power)
    if n_rows is None:
        raise ValueError(f"These rates would need more than {MOST_ROWS:,} rows.")
    return n_rows
