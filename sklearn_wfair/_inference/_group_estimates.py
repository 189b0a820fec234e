"""What every criterion that compares groups supplies: values, intervals and p-values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Contrasts, Window
from sklearn_wfair._typing import TINY, Bools, Floats, Ints, Table

# Smaller tail probabilities underflow.
SMALLEST_PVALUE = TINY
# The levels at which a plot gets the null distribution's quantiles.
NULL_LEVELS = (np.arange(200) + 0.5) / 200
# A variance from fewer clusters than this, or from fewer of equal weight, cannot be relied on.
FEWEST_CLUSTERS = 8
FEWEST_EFFECTIVE_CLUSTERS = 4
# The conventional power at which detectable gaps and sample sizes are stated.
POWER = 0.8


@dataclass(frozen=True)
class PValue:
    """A p-value, the smallest one its method can give, and the statistic's null quantiles."""

    value: float
    floor: float = SMALLEST_PVALUE
    null_quantiles: Floats = field(default_factory=lambda: np.empty(0))
    caveats: tuple[Caveat, ...] = ()


def errors_to_detect(alpha: Floats | float) -> Floats:
    """By how many standard errors a truth must differ to be found four times in five."""
    return np.asarray(ndtri(POWER) - ndtri(alpha))


class Claim(IntEnum):
    """What a test of a contrast is to show. Small-sample corrections always work against it."""

    BEYOND = -1
    WITHIN = 1


class GroupEstimates(ABC):
    """One value for each subgroup, with tests and intervals that hold in small samples.

    ``high``, ``low``, ``group`` and ``reference`` are positions of subgroups, with an entry for
    each comparison. Only subgroups whose value is not NaN are ever compared.
    """

    @property
    @abstractmethod
    def value(self) -> Floats:
        """Each subgroup's estimate; NaN where it has none."""

    @property
    @abstractmethod
    def size(self) -> Floats:
        """The number of independent, equally weighted people that would be as precise."""

    @abstractmethod
    def take(self, subgroups: Ints) -> Self:
        """The estimates of these subgroups, which are in ascending order."""

    @abstractmethod
    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        """Each value's lower and upper limit."""

    @abstractmethod
    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        """Each pair's ``difference`` and ``ratio``, both with ``_low`` and ``_high`` limits."""

    @abstractmethod
    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        """Each contrast's excess as a normal deviate, never NaN.

        ``ndtr(-z)`` is the p-value for ``Claim.BEYOND``, and ``ndtr(z)`` for ``Claim.WITHIN``.
        """

    def is_shown_beyond(self, contrasts: Contrasts, high: Ints, low: Ints, alpha: float) -> Bools:
        """Whether each pair breaks the limit, with Bonferroni's correction for all the pairs."""
        deviate = self.excess_z(contrasts.window, high, low, Claim.BEYOND)
        return np.asarray(ndtr(-deviate) * contrasts.n_pairs <= alpha)

    @abstractmethod
    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        """The standard error of each contrast's excess, if its true excess is zero."""

    def differences(self, high: Ints, low: Ints) -> Floats:
        """By how much ``high`` exceeds ``low`` in the sample."""
        return self.value[high] - self.value[low]

    def excess(self, window: Window, high: Ints, low: Ints) -> Floats:
        """By how much each contrast is broken in the sample; negative where it holds."""
        if window.min_ratio < 1:
            return window.excess(self.value[high], self.value[low])
        return self.differences(high, low) - window.tolerance

    def widest_gap(self, contrasts: Contrasts) -> tuple[float, float]:
        """The largest difference and the smallest ratio among the contrasts.

        On one side of a reference, the difference is 0 and the ratio 1 if no group lies there.
        If any value is negative, there is no ratio.
        """
        return widest_gap_of(self.value, contrasts, self.differences)

    def largest_gaps(self, high: Ints, low: Ints, alpha: float) -> Floats:
        """The upper limit of each contrast's difference."""
        return -self.pair_intervals(low, high, alpha)["difference_low"]

    def equality_pvalues(self, left: Ints, right: Ints) -> Floats:
        """The two-sided p-value that each pair's values are equal."""
        one_way = self.excess_z(Window(), left, right, Claim.BEYOND)
        other_way = self.excess_z(Window(), right, left, Claim.BEYOND)
        return np.asarray(np.clip(2 * ndtr(-np.maximum(one_way, other_way)), SMALLEST_PVALUE, 1))

    def detectable_gaps(self, group: Ints, reference: Ints, alpha: float) -> Floats:
        """The true gap that a two-sided test at ``alpha`` would find four times in five."""
        return errors_to_detect(alpha / 2) * self.excess_error(Window(), group, reference)

    def pvalue(self, contrasts: Contrasts, n_resamples: int, rng: np.random.Generator) -> PValue:
        """The p-value of the null that all contrasts hold.

        It is Bonferroni's bound on the chance of the largest deviate, with every pair on an edge
        of the window. That pair's opposite contrast then lies the window's whole width inside.
        """
        window = contrasts.window
        largest = max(
            self.excess_z(window, high, low, Claim.BEYOND).max()
            for high, low in contrasts.batches()
        )
        if largest <= 0:
            return PValue(1.0)
        total = contrasts.n_pairs * ndtr(-largest)
        if contrasts.is_two_sided:
            for left, right in contrasts.pairs():
                middle = (self.value[left] + self.value[right]) / 2
                width = -2 * window.excess(middle, middle)
                error = np.maximum(self.excess_error(window, left, right), TINY)
                total += ndtr(-largest - width / error).sum()
        return PValue(float(np.clip(total, SMALLEST_PVALUE, 1)))

    def chance_of_breach(self, window: Window, high: Ints, low: Ints) -> Floats:
        """Give each contrast's p-value for ``Claim.WITHIN``, if a rule was fitted to these rows.

        Such a rule may be at its limit everywhere at once, so these p-values must be added up.
        """
        return np.asarray(ndtr(self.excess_z(window, high, low, Claim.WITHIN)))

    def is_settled_by_rows(self, window: Window, high: Ints, low: Ints) -> Bools:
        """Whether more rows like these would in the end give each contrast a verdict."""
        return np.ones(len(high), dtype=bool)

    def has_too_few_clusters(self) -> Bools:
        """Which subgroups' variances rest on too few clusters to support "satisfied"."""
        return np.zeros(len(self.value), dtype=bool)

    def caveats(self, contrasts: Contrasts, names: list[str]) -> list[Caveat]:
        """What a reader must know about these estimates. ``names`` has one for each subgroup."""
        return []

    def extra_columns(self, alpha: float) -> Table:
        """Columns that this kind of estimate adds to the table of groups."""
        return {}

    def details(self, contrasts: Contrasts) -> dict[str, Any] | None:
        """What a report needs beyond the tables, such as curves. No per-row data."""
        return None


def widest_gap_of(
    value: Floats, contrasts: Contrasts, differences: Callable[[Ints, Ints], Floats] | None = None
) -> tuple[float, float]:
    """See :meth:`GroupEstimates.widest_gap`. ``differences`` replaces those of the values."""
    gap = 0.0
    ratio = np.nan
    for high, low in contrasts.batches():
        own = value[high] - value[low] if differences is None else differences(high, low)
        gap = max(gap, float(own.max()))
        is_positive = (value[high] > 0) & (value >= 0).all()
        ratios = value[low[is_positive]] / value[high[is_positive]]
        ratio = np.fmin(ratio, np.fmin.reduce(ratios, initial=np.nan))
    return gap, float(np.minimum(ratio, 1))
