"""Rates that are ratios of linear estimates, with score-type tests and intervals.

A Wald test fails where a small group's rate is near 0 or 1, since its variance is then too small.
So the part of a rate's variance that comes from the group's own people is evaluated at the rate
under test. If groups are known for certain, that gives Wilson's interval and the score test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._estimates import (
    Estimates,
    SampleDesign,
    Window,
    bisect,
    df_discount,
    t_to_normal,
    welch_df,
)
from sklearn_wfair._inference._clusters import ClusterDependence, clustered_error
from sklearn_wfair._inference._group_estimates import Claim, GroupEstimates
from sklearn_wfair._inference._intervals import (
    RateInterval,
    difference_interval,
    is_sparse,
    ratio_interval,
)
from sklearn_wfair._typing import ROUNDING, TINY, Bools, Floats, Ints, Table

# A ratio is given only if its denominator is this many standard errors above zero.
_CLEAR_DENOMINATOR = 4.0
# Rounds of sharing an excess between two groups, whose variances depend on their shares.
_FITTING_ROUNDS = 3
# Enough for about five digits of a margin.
_HALVINGS = 20
_HALF_ROW = 0.5


@dataclass(frozen=True)
class LinearRates(GroupEstimates):
    """The estimates, and what says how their variances change with the true rates.

    ``own`` is the variance that a subgroup's own people give its rate, for a unit variance of
    their events. ``unit`` has the unit weights of their rows without and with the event.
    """

    estimates: Estimates
    own: Floats
    unit: Floats
    known_size: Floats
    clusters: ClusterDependence | None = None

    @classmethod
    def from_rows(
        cls,
        loading: Floats,
        probabilities: Floats | None,
        parts: Sequence[tuple[Bools, Bools]],
        design: SampleDesign,
    ) -> "LinearRates":
        """Each group's mean of x is ``(mass * x) @ loading``.

        Its residuals are taken from the fit on ``probabilities`` or, without them, from itself.
        """
        n_rows, n_groups = loading.shape
        mass = np.ones(n_rows) if design.mass is None else design.mass
        weight = np.ones(n_rows) if design.weight is None else design.weight
        squared = np.square(loading)
        own_squared = squared if probabilities is None else squared * np.square(probabilities)
        influence = np.empty((len(parts) * n_groups, n_rows)).T
        columns: list[tuple[Floats, ...]] = []
        for number, (counted, event) in enumerate(parts):
            # 1. The rate is a ratio of two means.
            numerator = (mass * event) @ loading
            denominator = (mass * counted) @ loading
            is_clear = denominator > ROUNDING
            denominator = np.where(is_clear, denominator, 1)
            rate = numerator / denominator

            # 2. A row's influence is its loading times its residual in event - rate * counted.
            of_event = event if probabilities is None else event - probabilities @ numerator
            of_counted = counted if probabilities is None else counted - probabilities @ denominator
            for group in range(n_groups):
                residual = (of_event - rate[group] * of_counted) / denominator[group]
                influence[:, number * n_groups + group] = loading[:, group] * residual
            if probabilities is not None and not counted.all():
                error = np.sqrt((mass * weight * of_counted**2) @ squared)
                is_certain = np.isclose((mass * counted) @ squared, (mass * counted) @ own_squared)
                is_clear &= is_certain | (denominator > _CLEAR_DENOMINATOR * error)

            # 3. Rows with and without the event may have been sampled at different rates.
            unit = _unit_weights(counted, event, mass, weight)
            relative = mass * counted * weight / np.where(event, unit[1], unit[0])
            own = relative @ own_squared / denominator**2
            known_size = denominator**2 / np.maximum((mass * weight * counted) @ squared, TINY)
            units = np.tile(unit, (n_groups, 1))
            columns.append((np.where(is_clear, rate, np.nan), own, units, known_size))

        value, own, units, known_size = map(np.concatenate, zip(*columns, strict=True))
        estimates = Estimates.from_influence(value, influence, replace(design, clusters=None))
        if design.clusters is None:
            return cls(estimates, own, units, known_size)

        leverage = np.hstack([squared * counted[:, None] for counted, _ in parts])
        found = clustered_error(influence, leverage, design)
        error = estimates.standard_error * np.sqrt(found.effect)
        clusters = found.dependence
        estimates = Estimates(value, clusters.correlation * np.outer(error, error), clusters.df)
        return cls(estimates, own * found.effect, units, known_size / found.effect, clusters)

    @property
    def value(self) -> Floats:
        return self.estimates.value

    @property
    def size(self) -> Floats:
        return self.known_size

    def take(self, subgroups: Ints) -> "LinearRates":
        return LinearRates(
            self.estimates.take(subgroups),
            self.own[subgroups],
            self.unit[subgroups],
            self.known_size[subgroups],
            self.clusters and self.clusters.take(subgroups),
        )

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        everyone = np.arange(len(self.value))
        found = self._limits(everyone, df_discount(self.estimates.df, alpha), alpha)
        return found.low, found.high

    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        discount = df_discount(self._pair_df(group, reference), alpha)
        own = self._limits(group, discount, alpha)
        base = self._limits(reference, discount, alpha)
        correlation = self.estimates.correlation[group, reference]
        difference_low, difference_high = difference_interval(own, base, correlation)
        ratio_low, ratio_high = ratio_interval(own, base, correlation)
        has_ratio = (own.rate >= 0) & (base.rate > 0)
        return {
            "difference": own.rate - base.rate,
            "difference_low": difference_low,
            "difference_high": difference_high,
            "ratio": np.where(has_ratio, own.rate / np.where(has_ratio, base.rate, 1), np.nan),
            "ratio_low": np.where(has_ratio, ratio_low, np.nan),
            "ratio_high": np.where(has_ratio, ratio_high, np.nan),
        }

    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        null_high, null_low = self._rates_on_edge(window, high, low)
        error = self._error_at(window, high, low, null_high, null_low)
        step = np.maximum(window.min_ratio * self._step(high, null_high), self._step(low, null_low))
        excess = self.excess(window, high, low) + claim * _HALF_ROW * step
        z = np.divide(excess, error, out=np.full_like(excess, claim * np.inf), where=error > 0)
        return t_to_normal(z, self._pair_df(high, low))

    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        return self._error_at(window, high, low, *self._rates_on_edge(window, high, low))

    def has_too_few_clusters(self) -> Bools:
        return (
            super().has_too_few_clusters() if self.clusters is None else self.clusters.are_too_few
        )

    def _spread(self, which: Ints, rate: Floats) -> Floats:
        """The variance of a person's weighted event, if the true rate is ``rate``."""
        rate = np.minimum(np.maximum(rate, 0), 1)
        unit = self.unit[which]
        return np.asarray(rate * (1 - rate) * (rate * unit[:, 0] + (1 - rate) * unit[:, 1]))

    @cached_property
    def _from_others(self) -> Floats:
        """The part of each observed variance that does not come from the subgroup's own people."""
        own = self.own * self._spread(np.arange(len(self.own)), self.value)
        return np.asarray(np.maximum(np.diag(self.estimates.covariance) - own, 0))

    def _variance_at(self, which: Ints, rate: Floats) -> Floats:
        return np.asarray(self._from_others[which] + self.own[which] * self._spread(which, rate))

    def _step(self, which: Ints, rate: Floats) -> Floats:
        """What one row adds to a rate where rows are few enough for that to matter, and else 0."""
        # At 0 or 1 the size below would be 0 / 0.
        rate = np.clip(rate, ROUNDING, 1 - ROUNDING)
        variance = np.maximum(self._variance_at(which, rate), TINY)
        own_share = 1 - self._from_others[which] / variance
        # The size of a plain sample with this variance.
        size = np.maximum(rate * (1 - rate) / variance, 1)
        return np.where(is_sparse(size, rate), own_share / size, 0)

    def _error_at(
        self, window: Window, high: Ints, low: Ints, high_rate: Floats, low_rate: Floats
    ) -> Floats:
        of_high = window.min_ratio**2 * self._variance_at(high, high_rate)
        of_low = self._variance_at(low, low_rate)
        covariance = self.estimates.correlation[high, low] * np.sqrt(of_high * of_low)
        return np.asarray(np.sqrt(np.maximum(of_high + of_low - 2 * covariance, 0)))

    def _rates_on_edge(self, window: Window, high: Ints, low: Ints) -> tuple[Floats, Floats]:
        """Rates on the window's edge, to which each group moves in proportion to its variance."""
        excess = self.excess(window, high, low)
        share = np.full(len(high), 0.5)
        for _ in range(_FITTING_ROUNDS):
            high_rate = self.value[high] - share * excess / window.min_ratio
            low_rate = self.value[low] + (1 - share) * excess
            of_high = window.min_ratio**2 * self._variance_at(high, high_rate)
            of_low = self._variance_at(low, low_rate)
            share = (of_high + TINY) / (of_high + of_low + 2 * TINY)
        return high_rate, low_rate

    def _limits(self, which: Ints, discount: Floats | float, alpha: float) -> RateInterval:
        """The rates that a test at ``alpha`` would not reject. Both limits are sought at once."""
        value = self.value[which]
        z = -ndtri(alpha / 2) / np.sqrt(discount)
        direction = np.array([[-1], [1]])

        def is_rejected(distance: Floats) -> Bools:
            rate = value + direction * distance
            allowed = z * np.sqrt(self._variance_at(which, rate))
            return np.asarray(distance > allowed + _HALF_ROW * self._step(which, rate))

        # The spread is never above the larger unit weight, which bounds every variance.
        largest = self._from_others[which] + self.own[which] * self.unit[which].max(axis=1)
        reach = np.broadcast_to((z + 1) * np.sqrt(largest), (2, len(which)))
        below, above = bisect(is_rejected, np.zeros(reach.shape), reach, _HALVINGS)[1]
        low = value - below
        high = value + above
        return RateInterval(value, low, high, np.zeros(len(which)))

    def _pair_df(self, left: Ints, right: Ints) -> Floats | None:
        if self.clusters is None:
            return None
        df = self.clusters.df
        variance = np.diag(self.estimates.covariance) + TINY
        share = variance[left] / (variance[left] + variance[right])
        return welch_df(share, df[left], df[right], self.clusters.shared(left, right))


def _unit_weights(counted: Bools, event: Bools, mass: Floats, weight: Floats) -> Floats:
    """Those of the counted rows without and with the event. An absent outcome takes the other's."""
    outcomes = [mass * (counted & ~event), mass * event]
    totals = np.array([each.sum() for each in outcomes])
    unit = np.array([each @ weight for each in outcomes]) / np.maximum(totals, TINY)
    return np.where(totals > 0, unit, unit.max() or 1.0)
