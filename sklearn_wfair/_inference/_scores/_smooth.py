"""Tests and intervals for estimates whose variance depends on their true value.

A Wald test takes the variance at the estimate. That fails in small groups, where a value that is
low by chance also looks precise. Here each contrast is tested with the variance that the pair would
have on the edge of the window, and an interval holds the values that such a test does not reject.
"""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from sklearn_wfair._estimates import Contrasts, Window, bisect, t_to_normal, welch_df
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, Claim
from sklearn_wfair._inference._scores._base import ScoreEstimates
from sklearn_wfair._inference._scores._sampling_error import SharedClusters
from sklearn_wfair._typing import TINY, Bools, Floats, Ints, Table

# Limits are found to about seven digits.
_HALVINGS = 25
# With more pairs than this, sums over strata would take much memory and are not tested.
_MOST_SUMMED_PAIRS = 10_000


@dataclass(frozen=True)
class SmoothEstimates(ScoreEstimates):
    """Every field has an entry for each subgroup. ``df`` is that of its variance."""

    estimate: Floats
    effective_size: Floats
    people: Floats
    group: Ints | None
    df: Floats
    clusters: SharedClusters | None

    @property
    @abstractmethod
    def standard_error(self) -> Floats:
        """That of each value, were it the true one."""

    @abstractmethod
    def variance_on_edge(
        self, high: Ints, low: Ints, ratio: Floats | float, excess: Floats, n_sides: int
    ) -> tuple[Floats, Floats]:
        """The variance of ``ratio * value[high] - value[low]``, were it smaller by ``excess``.

        Also the share of that variance which comes from ``high``. ``n_sides`` is that of the test.
        """

    @property
    def value(self) -> Floats:
        return self.estimate

    @property
    def size(self) -> Floats:
        return self.effective_size

    @property
    def n_people(self) -> Floats:
        return self.people

    def take(self, subgroups: Ints) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {name: part.take(subgroups) for name, part in parts.items() if part is not None}
        return replace(self, **taken)

    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        excess = window.excess(self.value[high], self.value[low])
        return self._deviate(high, low, window.min_ratio, excess, n_sides=1)

    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        excess = window.excess(self.value[high], self.value[low])
        return np.sqrt(self.variance_on_edge(high, low, window.min_ratio, excess, 2)[0].clip(0))

    def equality_pvalues(self, left: Ints, right: Ints) -> Floats:
        return self.difference_pvalues(left, right, 0.0)

    def difference_pvalues(self, left: Ints, right: Ints, difference: float) -> Floats:
        """The two-sided test of this true difference, which ``pair_intervals`` inverts."""
        excess = self.differences(left, right) - difference
        deviate = self._deviate(left, right, 1.0, excess, n_sides=2)
        return np.asarray(np.clip(2 * ndtr(-np.abs(deviate)), SMALLEST_PVALUE, 1))

    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        # One pair's lower limit is the reversed pair's upper limit, negated or inverted.
        first = np.concatenate([group, reference])
        second = np.concatenate([reference, group])
        differences, ratios = self._upper_limits(first, second, -ndtri(alpha / 2))
        difference_high, reversed_difference = np.split(differences, 2)
        ratio_high, reversed_ratio = np.split(ratios, 2)
        has_ratio = (self.value[group] >= 0) & (self.value[reference] >= 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            of_ratio = {
                "ratio": self.value[group] / self.value[reference],
                "ratio_low": 1 / reversed_ratio,
                "ratio_high": ratio_high,
            }
        of_difference = {
            "difference": self.differences(group, reference),
            "difference_low": -reversed_difference,
            "difference_high": difference_high,
        }
        return of_difference | {
            name: np.where(has_ratio, column, np.nan) for name, column in of_ratio.items()
        }

    def has_too_few_clusters(self) -> Bools:
        if self.clusters is None:
            return super().has_too_few_clusters()
        return self.clusters.dependence.are_too_few

    def across_strata_pvalue(self, contrasts: Contrasts) -> float | None:
        """Bonferroni's bound for each two groups' excesses, added up over the strata."""
        if self.group is None or len(contrasts.strata.first) < 2:
            return None
        if contrasts.n_pairs > _MOST_SUMMED_PAIRS:
            return None
        high, low = contrasts.listed()
        ratio = contrasts.window.min_ratio
        excess = contrasts.window.excess(self.value[high], self.value[low])
        n_sides = 1 if contrasts.can_be_shown else 2
        variance, share = self.variance_on_edge(high, low, ratio, excess, n_sides)

        # Mantel and Haenszel's weights depend on no outcome, so that the sums are unbiased.
        weight = 1 / (1 / self.people[high] + 1 / self.people[low])
        key = self.group[high].astype(np.intp) * (int(self.group.max()) + 1) + self.group[low]
        pair = np.unique(key, return_inverse=True)[1]
        parts = weight**2 * variance
        total = np.bincount(pair, parts)
        part_df = self._pair_df(high, low, share)
        df = total**2 / np.maximum(np.bincount(pair, parts**2 / part_df), TINY)

        if self.clusters is not None:
            # Strata may share their clusters. That correlates them, and adds no degrees of freedom.
            terms = np.zeros((len(total), len(self.value)))
            terms[pair, high] = weight * ratio * self.standard_error[high]
            terms[pair, low] = -weight * self.standard_error[low]
            stratum = contrasts.strata.stratum
            between = np.where(stratum[:, None] == stratum, 0, self.clusters.dependence.correlation)
            total += np.maximum((terms @ between * terms).sum(axis=1), 0)
            most_df = np.zeros(len(total))
            np.maximum.at(most_df, pair, part_df)
            df = np.minimum(df, most_df)

        deviate = t_to_normal(np.bincount(pair, weight * excess) / np.sqrt(total), df)
        return max(len(total) * float(ndtr(-deviate.max())), SMALLEST_PVALUE)

    def critical_values(self, alpha: float) -> Floats:
        """Student's two-sided critical value for each subgroup."""
        return np.asarray(-stdtrit(self.df, alpha / 2))

    def combined_variance(
        self, high: Ints, low: Ints, of_high: Floats, of_low: Floats
    ) -> tuple[Floats, Floats]:
        """The variance of a difference of two terms with these variances, and the first's share."""
        variance = of_high + of_low
        share = of_high / np.maximum(variance, TINY)
        if self.clusters is not None:
            correlation = self.clusters.dependence.correlation[high, low]
            variance = variance - 2 * correlation * np.sqrt(of_high) * np.sqrt(of_low)
        return variance, share

    def _deviate(
        self, high: Ints, low: Ints, ratio: Floats | float, excess: Floats, n_sides: int
    ) -> Floats:
        variance, share = self.variance_on_edge(high, low, ratio, excess, n_sides)
        df = self._pair_df(high, low, share)
        return t_to_normal(excess / np.sqrt(np.maximum(variance, TINY)), df)

    def _pair_df(self, high: Ints, low: Ints, share: Floats) -> Floats:
        overlap = 0.0 if self.clusters is None else self.clusters.dependence.shared(high, low)
        return welch_df(share, self.df[high], self.df[low], overlap)

    def _upper_limits(self, first: Ints, second: Ints, critical: float) -> tuple[Floats, Floats]:
        """Those of ``value[first] - value[second]``, and of ``value[first] / value[second]``."""
        scale = self.excess_error(Window(), first, second) + TINY
        n_pairs = len(first)
        high = np.tile(second, 2)
        low = np.tile(first, 2)

        # The tangents of the angles up to a right angle are all distances, and all ratios.
        def is_rejected(angle: Floats) -> Bools:
            distance, ratio = np.tan(angle).reshape(2, n_pairs)
            by_ratio = ratio * self.value[second] - self.value[first]
            excess = np.concatenate([scale * distance, by_ratio])
            factor = np.concatenate([np.ones(n_pairs), ratio])
            return self._deviate(high, low, factor, excess, n_sides=2) > critical

        right_angle = np.full(2 * n_pairs, np.pi / 2)
        below, above = bisect(is_rejected, np.zeros(2 * n_pairs), right_angle, _HALVINGS)
        is_bounded = right_angle - above > (above - below) / 2
        distance, ratio = np.where(is_bounded, np.tan(above), np.inf).reshape(2, n_pairs)
        return self.differences(first, second) + scale * distance, ratio
