"""Tests and intervals for groups' means that are adjusted for covariates.

An adjusted mean is nearly a weighted mean of its own group's residuals, so the guards for small and
skewed groups carry over from plain means. What they leave out is a level that all groups share, and
that groups which overlap only in part are compared less precisely. So each contrast's variance is
scaled by its exact sandwich variance over the one that those plain means would have.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import Estimates, ScoredRows
from sklearn_wfair._inference._scores._means import GroupMeans, mean_estimates
from sklearn_wfair._typing import ROUNDING, Floats, Ints


@dataclass(frozen=True)
class AdjustedMeans(GroupMeans):
    """``exact`` and ``plain`` hold the two sandwich covariances."""

    exact: Estimates
    plain: Estimates

    @classmethod
    def of(cls, exact: Estimates, residuals: ScoredRows, *, are_events: bool) -> Self:
        means = mean_estimates(residuals.score, residuals, -np.inf, are_events=are_events)
        subgroup = residuals.subgroup
        deviation = (residuals.score - means.value[subgroup]) / residuals.subgroup_mass[subgroup]
        influence = sparse.csr_array((deviation, subgroup, np.arange(len(subgroup) + 1)))
        plain = Estimates.from_influence(means.value, influence, residuals.design)
        return replace(cls(**vars(means), exact=exact, plain=plain), estimate=exact.value)

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        low, high = super().intervals(alpha)
        everyone = np.arange(len(low))
        factor = np.sqrt(self._scale(everyone, everyone, 0.0))
        return self.value - factor * (self.value - low), self.value + factor * (high - self.value)

    def variance_on_edge(
        self, high: Ints, low: Ints, ratio: Floats | float, excess: Floats, n_sides: int
    ) -> tuple[Floats, Floats]:
        variance, share = super().variance_on_edge(high, low, ratio, excess, n_sides)
        return variance * self._scale(high, low, ratio), share

    def _scale(self, high: Ints, low: Ints, ratio: Floats | float) -> Floats:
        exact, plain = (
            ratio**2 * c[high, high] + c[low, low] - 2 * ratio * c[high, low]
            for c in (self.exact.covariance, self.plain.covariance)
        )
        is_known = plain > ROUNDING * self.variance[low]
        return np.where(is_known, np.maximum(exact, 0) / np.where(is_known, plain, 1), 1)
