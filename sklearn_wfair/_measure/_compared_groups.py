"""Groups with their estimates and contrasts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Contrasts, Strata
from sklearn_wfair._inference import GroupEstimates
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure._references import find_group, is_by_value
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.exceptions import FairnessWarning

# Values and sizes that agree to this many decimals are tied, whatever the scale of the weights.
_VALUE_DECIMALS = 12
_SIZE_DECIMALS = 6
# With more pairs, only those that hold the highest or the lowest value get an interval.
_MOST_PAIRS_IN_FULL = 1000


def extreme_subgroups(strata: Strata, value: Floats, size: Floats, which: str) -> Ints:
    """Each stratum's subgroup with the ``"highest"`` or ``"lowest"`` value; the largest of ties."""
    rounded = value.round(_VALUE_DECIMALS)
    rank = -rounded if which == "highest" else rounded
    order = np.lexsort([-size.round(_SIZE_DECIMALS), rank, strata.stratum])
    return order[strata.first]


@dataclass(frozen=True)
class ComparedGroups:
    """``all_estimates`` has a value for every subgroup.

    Everything else is about the compared subgroups alone, and positions are among those.
    ``higher_is_worse`` says which group of a failing pair is the disadvantaged one. Without
    ``has_direction`` that is unknown, and both answer for the pair. A measurement may add
    ``columns`` to the table of groups, and ``own_details`` for its reports.
    """

    subgroups: Subgroups
    all_estimates: GroupEstimates
    higher_is_worse: bool = False
    has_direction: bool = True
    columns: Table = field(default_factory=dict)
    own_details: dict[str, Any] | None = None

    @cached_property
    def estimates(self) -> GroupEstimates:
        if len(self.subgroups.compared) == len(self.all_estimates.value):
            return self.all_estimates
        return self.all_estimates.take(self.subgroups.compared)

    @property
    def contrasts(self) -> Contrasts:
        return self.subgroups.contrasts

    @cached_property
    def equality_pvalues(self) -> Floats:
        """The p-value of equal values for every compared pair, in the order of ``pairs``."""
        batches = [self.estimates.equality_pvalues(*pair) for pair in self.contrasts.pairs()]
        return np.concatenate([np.empty(0), *batches])

    def widest_gap(self) -> tuple[float, float]:
        """The largest difference and the smallest ratio among the contrasts."""
        if not len(self.subgroups.compared):
            return np.nan, np.nan
        return self.estimates.widest_gap(self.contrasts)

    def details(self) -> dict[str, Any] | None:
        return self.own_details or self.estimates.details(self.contrasts)

    @property
    def best_off(self) -> str:
        return "lowest" if self.higher_is_worse else "highest"

    def extremes(self, which: str) -> Ints:
        """Each stratum's subgroup with the ``"highest"`` or ``"lowest"`` value."""
        estimates = self.estimates
        return extreme_subgroups(self.contrasts.strata, estimates.value, estimates.size, which)

    def against(self, reference: Any) -> tuple[Ints, Ints, list[Caveat]]:
        """Every other subgroup beside its stratum's reference, and a warning if some have none.

        ``reference`` is ``"highest"``, ``"lowest"`` or a group's name.
        """
        strata = self.contrasts.strata
        caveats: list[Caveat] = []
        if is_by_value(reference):
            bases = self.extremes(reference)
        else:
            bases, caveats = self._subgroups_named(reference)
        base = bases[strata.stratum]
        group = np.flatnonzero((base >= 0) & (base != np.arange(len(base))))
        return group, base[group], caveats

    def plausible_extremes(self, alpha: float) -> tuple[float, float]:
        """The widest gap and the smallest ratio that simultaneous intervals still allow."""
        if self.contrasts.reference is None and self.contrasts.n_pairs > _MOST_PAIRS_IN_FULL:
            under, highest, _ = self.against("highest")
            over, lowest, _ = self.against("lowest")
            high = np.concatenate([highest, over])
            low = np.concatenate([under, lowest])
        else:
            high, low = self.contrasts.listed()
        level = alpha / max(self.contrasts.n_pairs, 1)
        widest = self.estimates.largest_gaps(high, low, level).max(initial=0)
        ratios = self.estimates.pair_intervals(low, high, level)["ratio_low"]
        return float(widest), float(ratios.min(initial=1))

    def _subgroups_named(self, reference: Any) -> tuple[Ints, list[Caveat]]:
        """Each stratum's subgroup of that group, or -1."""
        subgroups = self.subgroups
        code = find_group(reference, subgroups.groups.names, '"highest", "lowest" or ')
        subgroups.refuse_small_reference(code)
        strata = self.contrasts.strata
        own = np.flatnonzero(subgroups.groups.codes[subgroups.compared] == code)
        bases = np.full(len(strata.first), -1)
        bases[strata.stratum[own]] = own
        n_lacking = np.count_nonzero(bases < 0)
        if not n_lacking:
            return bases, []
        name = plain_name(subgroups.groups.names[code])
        text = f"The reference {name} has no rows in {n_lacking} of the strata."
        return bases, [Caveat(text, FairnessWarning)]
