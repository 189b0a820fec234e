"""Two models' estimates on the same rows, and the sampling error of what is computed from both.

Two models decide most rows alike, so a difference between them rests on a few rows. Its
distribution is then skewed, and Wald's test errs too often. As in a score test, the variance is
therefore taken at the value under test. To first order, moving a sum's mean by ``d`` moves its
variance by ``d`` times its third moment over its variance, which is exact for a Poisson count.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtrit

from sklearn_wfair._estimates import Estimates, SampleDesign, sum_by_unit, t_to_normal
from sklearn_wfair._inference import SMALLEST_PVALUE
from sklearn_wfair._typing import ROUNDING, TINY, Floats, Ints


@dataclass(frozen=True)
class Difference:
    """Estimates, whose variance is ``variance + slope * d`` if the truth lies ``d`` below them."""

    value: Floats
    variance: Floats
    slope: Floats
    df: Floats | None

    def pvalue(self) -> Floats:
        """For the null that the truth is at most zero."""
        null_variance = self.variance + self.slope * np.maximum(self.value, 0)
        z = t_to_normal(self.value / np.sqrt(null_variance), self.df)
        return np.asarray(np.maximum(ndtr(-z), SMALLEST_PVALUE))

    def lower_limit(self, alpha: float) -> Floats:
        """The one-sided limit. It is above zero exactly when the p-value is under ``alpha``."""
        quantile = -(ndtri(alpha) if self.df is None else stdtrit(self.df, alpha))
        # The distance d solves d^2 = quantile^2 * (variance + slope * d).
        half = quantile * self.slope / 2
        distance = quantile * (half + np.hypot(half, np.sqrt(self.variance)))
        return np.asarray(self.value - distance)


@dataclass(frozen=True)
class Term:
    """``factor`` times the estimate of ``model``, 0 or 1, in ``subgroup``. The arrays broadcast."""

    model: int
    subgroup: Ints
    factor: Floats | float


@dataclass(frozen=True)
class PairedEstimates:
    """The values of two models in the same K subgroups.

    ``value``, ``step`` and ``df`` have shape (2, K), and ``covariance`` (2, K, 2, K). A ``step``
    is how far one sampled unit can move a value. ``third_moments``, of shape (4, K), holds those
    of the two models' errors a and b: of a^3, a^2 b, a b^2 and b^3.
    """

    value: Floats
    covariance: Floats
    third_moments: Floats
    step: Floats
    df: Floats | None

    @classmethod
    def from_influence(
        cls, value: Floats, influence: Any, design: SampleDesign, step: Floats, prior: Floats
    ) -> Self:
        """``influence`` has the first model's K columns and then the second's.

        ``prior``, of shape (2, 2, K), is added to each subgroup's covariance. It stands for rows
        that a small sample may lack by chance.
        """
        n_subgroups = value.shape[1]
        estimates = Estimates.from_influence(value.ravel(), influence, design)
        covariance = estimates.covariance.reshape(2, n_subgroups, 2, n_subgroups).copy()
        own = np.arange(n_subgroups)
        covariance[:, own, :, own] += prior.transpose(2, 0, 1)

        totals = sum_by_unit(influence, design)
        if design.clusters is None and design.counts is not None:
            # These totals carry the square root of a row's count, and a cube needs its cube root.
            totals = sum_by_unit(
                influence * np.maximum(design.counts, TINY)[:, None] ** (-1 / 6), design
            )
        if sparse.issparse(totals):
            totals = totals.tocsc()
        first = totals[:, :n_subgroups]
        second = totals[:, n_subgroups:]
        products = (
            first * first * first,
            first * first * second,
            first * second * second,
            second * second * second,
        )
        third_moments = np.array([each.sum(axis=0) for each in products])
        df = None if estimates.df is None else estimates.df.reshape(2, n_subgroups)
        return cls(value, covariance, third_moments, step, df)

    def swapped(self) -> "PairedEstimates":
        """The same with the models in the other order."""
        return PairedEstimates(
            self.value[::-1],
            self.covariance[::-1, :, ::-1, :],
            self.third_moments[::-1],
            self.step[::-1],
            None if self.df is None else self.df[::-1],
        )

    def rise(self) -> Difference:
        """Each subgroup's value under the second model, minus that under the first."""
        subgroup = np.arange(self.value.shape[1])
        terms = [Term(1, subgroup, 1.0), Term(0, subgroup, -1.0)]
        return self.difference(self.value[1] - self.value[0], terms)

    def covariance_with(self, model: int, subgroup: Ints, terms: list[Term]) -> Floats:
        """The covariance of one model's estimates with the sum of the terms."""
        parts = (
            term.factor * self.covariance[model, subgroup, term.model, term.subgroup]
            for term in terms
        )
        return np.asarray(sum(parts))

    def variance_of(self, terms: list[Term]) -> Floats:
        parts = (
            each.factor * self.covariance_with(each.model, each.subgroup, terms) for each in terms
        )
        # Where two models differ by a constant, their errors cancel and only rounding is left.
        # Without this floor, a change of 1e-13 would count as certain.
        rounding = (
            each.factor**2 * self._rounding_variance(each.model, each.subgroup) for each in terms
        )
        return np.asarray(np.maximum(sum(parts), sum(rounding) + TINY))

    def _rounding_variance(self, model: int, subgroup: Ints) -> Floats:
        """A bound on the rounding error in an estimate's variance, and in the estimate itself."""
        own_variance = self.covariance[model, subgroup, model, subgroup]
        return np.asarray(ROUNDING * own_variance + (ROUNDING * self.value[model, subgroup]) ** 2)

    def difference(
        self, value: Floats, terms: list[Term], curvature: Floats | float = 0.0
    ) -> Difference:
        """An estimate whose error is the sum of the terms' errors.

        ``curvature`` is the part of the slope that comes from factors which move with the truth.
        """
        variance = self.variance_of(terms)
        step: Any = 0.0
        df: Any = None if self.df is None else np.inf
        for term in terms:
            step = np.maximum(step, np.abs(term.factor) * self.step[term.model, term.subgroup])
            if self.df is not None:
                df = np.minimum(df, self.df[term.model, term.subgroup])
        # The sample may hold no row that counts against the estimate, so one is supposed. It can
        # skew no more of the variance than there is.
        supposed = step * np.minimum(step**2, variance)
        slope = (supposed - self._third_moment(terms)) / variance + curvature
        return Difference(value, variance, np.maximum(slope, 0), df)

    def _third_moment(self, terms: list[Term]) -> Floats:
        """That of a sum with each model's subgroup at most once, if subgroups are unrelated."""
        total: Any = 0.0
        for term in terms:
            total = total + term.factor**3 * self.third_moments[3 * term.model, term.subgroup]
            for other in terms:
                if other.model != term.model:
                    mixed = self.third_moments[1 + term.model, term.subgroup]
                    mixed = np.where(other.subgroup == term.subgroup, mixed, 0)
                    total = total + 3 * term.factor**2 * other.factor * mixed
        return np.asarray(total)
