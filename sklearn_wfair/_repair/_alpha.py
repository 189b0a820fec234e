"""How alpha is divided among the looks at the calibration rows.

1. The rule without points gets the audit's own test, at half of alpha. No search chose it.
2. If it fails, a search gets alpha less what that look is charged: half the p-value that the rule
   breaks a requirement, within limits.

The first look can err only if the rule is nearly within its limits. Then that p-value is large,
and the look is charged in full. A rule that is far outside them had no chance of passing, and
the search gets most of alpha.

With two known groups and one rate each, all rules lie on one path along which the true gap
shrinks, and the rule without points is where it starts. Certifying any broken rule on that path
means certifying the last broken one, so the two looks are one and each gets all of alpha.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sklearn_wfair._inference import holm
from sklearn_wfair._measure import ComparedGroups

_FIRST_LOOK = 0.5
# The least and the most that is held back from a search, as shares of alpha. Near the limits the
# p-value is sometimes small by chance, which a charge of over one half makes up for.
_CHARGE_WITH_GROUPS = (0.01, 0.55)
# Proxies change many decisions for a small change in the true gap. The rules that a search tries
# then differ by noise as well, and it tends to stop at a lucky one.
_CHARGE_WITH_PROXIES = (0.2, 0.75)
# Where a second kind of rule is tried if the first fails, it gets this share of the search's part.
SECOND_KIND = 0.1
# Points that say next to nothing about the groups only shuffle decisions. Each rule that a search
# tries is then a new draw, which in simulations multiplies the error rate by about four.
WITHOUT_PROXIES = 0.25


@dataclass(frozen=True)
class AlphaParts:
    """The levels of the two looks, and the p-value that the rule without points breaks a limit."""

    first_look: float
    search: float
    broken_pvalue: float

    @classmethod
    def divide(cls, alpha: float, counted: list[ComparedGroups], *, knows_groups: bool) -> Self:
        pvalue = broken_pvalue(counted)
        if knows_groups and sum(len(each.subgroups.compared) for each in counted) == 2:
            return cls(alpha, alpha, pvalue)
        first_look = _FIRST_LOOK * alpha
        least, most = _CHARGE_WITH_GROUPS if knows_groups else _CHARGE_WITH_PROXIES
        charge = float(np.clip(pvalue / 2, least * alpha, most * alpha))
        return cls(first_look, alpha - charge, pvalue)


def broken_pvalue(counted: list[ComparedGroups]) -> float:
    """The p-value of the null that all requirements hold, by the bound that needs no resampling."""
    rng = np.random.default_rng(0)
    pvalues = [each.estimates.pvalue(each.contrasts, 1, rng).value for each in counted]
    return float(holm(np.array(pvalues)).min())
