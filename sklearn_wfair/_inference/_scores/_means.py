"""Means, and observed over expected outcomes: both are ratios of two weighted sums.

Prices and claims are skewed. A group that happens to lack its largest amounts has too low a mean
and too low a variance, so a Wald test finds it "significantly" low. Three steps guard against that.

1. A variance that rests on few units is raised toward that of the stratum's pooled residuals.
2. The variance changes with the true value, along a *slope*. For a sum of independent terms that
   slope is the third cumulant over the second, which gives the score test for Poisson counts.
3. A contrast takes the larger of its variance at the estimates and on the edge of the window.

All three fade as the groups grow, which leaves Welch's test.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sklearn_wfair._estimates import LEAST_DF, ScoredRows, Strata, Window
from sklearn_wfair._inference._scores._base import (
    check_probabilities,
    check_scores,
    checked_outcome,
)
from sklearn_wfair._inference._scores._sampling_error import (
    Influence,
    SamplingError,
    sampling_error,
)
from sklearn_wfair._inference._scores._smooth import SmoothEstimates
from sklearn_wfair._typing import TINY, Floats, Ints

# The pooled residuals count as this many units beside a subgroup's own.
# A subgroup with this many units is taken a quarter of the way to the pooled residuals.
_FEW_UNITS = 8
# The relative rounding error that a sum of many millions of terms stays under.
_SUM_ROUNDING = 1e-9
# Keeps a variance positive where every value is zero, and its quotients finite.
_LEAST_VARIANCE = 1e-100


class _Guard(NamedTuple):
    """A sample's own slope is multiplied by ``hidden_skewness``. A two-sided test takes half the
    growth of the variance where that growth is ``onset`` times the variance."""

    hidden_skewness: float
    onset: float


# Amounts that are missing by chance hide their skewness too; events do not. These are the mildest
# settings that held the level in simulations, for log-normal amounts with a sigma of up to 1.5.
FOR_AMOUNTS = _Guard(hidden_skewness=2.5, onset=2.0)
FOR_EVENTS = _Guard(hidden_skewness=1.0, onset=0.75)


@dataclass(frozen=True)
class GroupMeans(SmoothEstimates):
    """Were a true value higher by d, its variance would be ``variance + d * slope_up``; were it
    lower, ``variance - d * slope_down``. No value can lie under its ``floor``."""

    variance: Floats
    slope_up: Floats
    slope_down: Floats
    floor: Floats
    onset: Floats
    hidden_skewness: Floats

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(self.variance)

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        critical = self.critical_values(alpha)

        def margin(slope: Floats) -> Floats:
            # The positive root of d**2 = critical**2 * (variance + d * slope).
            half = critical * np.maximum(slope, 0) / 2
            return critical * (half + np.sqrt(half**2 + self.variance))

        low = np.maximum(self.value - margin(-self.slope_down), self.floor)
        return low, self.value + margin(self.slope_up)

    def variance_on_edge(
        self, high: Ints, low: Ints, ratio: Floats | float, excess: Floats, n_sides: int
    ) -> tuple[Floats, Floats]:
        of_high = ratio**2 * self.variance[high]
        of_low = self.variance[low]

        # How each term's variance would change if it alone moved to the edge.
        high_falls = excess > 0
        high_slope = np.where(high_falls, self.slope_down[high], self.slope_up[high])
        low_slope = np.where(high_falls, self.slope_up[low], self.slope_down[low])
        high_change = -ratio * high_slope * excess
        low_change = low_slope * excess

        moved = _share_moved_by_low(of_high, of_low, low_change - high_change)
        high_on_edge = np.maximum(of_high + (1 - moved) * high_change, 0)
        low_on_edge = np.maximum(of_low + moved * low_change, 0)

        observed, observed_share = self.combined_variance(high, low, of_high, of_low)
        on_edge, share_on_edge = self.combined_variance(high, low, high_on_edge, low_on_edge)
        growth = np.maximum(on_edge - observed, 0)
        if self.clusters is not None:
            # In shared clusters the two totals cancel, and what is left has a skewness of its own.
            third = self.clusters.third_cumulant(high, low, ratio)
            slope = np.divide(third, observed, out=np.zeros_like(third), where=observed > 0)
            growth = np.maximum(growth, -self.hidden_skewness[high] * slope * excess)
        if n_sides == 2:
            # Skewness takes from one tail what it adds to the other, so only its square counts.
            growth = growth**2 / (growth + self.onset[high] * observed + TINY)
        return observed + growth, np.where(growth > 0, share_on_edge, observed_share)


def _share_moved_by_low(of_high: Floats, of_low: Floats, curvature: Floats) -> Floats:
    """The share t of the way to the edge that the low side goes.

    Each side moves in proportion to its variance on the edge, as a quasi-likelihood fit would. So t
    is the root in [0, 1] of ``curvature * t**2 + (of_high + of_low - curvature) * t - of_low``.
    """
    total = of_high + of_low
    curvature = curvature / total
    linear = 1 - curvature
    root = np.sqrt(np.maximum(linear**2 + 4 * curvature * of_low / total, 0))
    # Each of these two forms of the root is free of cancellation where it is used.
    numerator = np.where(linear > 0, 2 * of_low / total, root - linear)
    return numerator / np.where(linear > 0, linear + root, 2 * curvature)


def mean_score_influence(rows: ScoredRows) -> tuple[Floats, Floats]:
    """Each subgroup's mean score, and the influence on it of one unit of each row's weight."""
    check_scores(rows.score, "mean_score_parity")
    mean = _mean(rows.score, rows)
    return mean.value, mean.influence


def mean_score_estimates(rows: ScoredRows, window: Window) -> GroupMeans:
    check_scores(rows.score, "mean_score_parity")
    means = mean_estimates(rows.score, rows)
    if window.min_ratio < 1 and means.value.min() <= 0:
        raise ValueError(
            "min_ratio needs a positive mean score in every group, but one is "
            f"{means.value.min():g}. A ratio of means that are not positive has no meaning: use "
            "tolerance instead."
        )
    return means


def mean_estimates(
    values: Floats, rows: ScoredRows, floor: float | None = None, *, are_events: bool = False
) -> GroupMeans:
    """Each subgroup's weighted mean of ``values``. The ``floor`` is 0 if none is negative."""
    mean = _mean(values, rows)
    error = sampling_error(mean, rows)
    people = rows.subgroup_people
    step = 1 / people
    squares, cubes, fourths = _pooled_powers(error, step, rows)
    slope = step * cubes / np.maximum(squares, TINY)
    pooled = PooledResiduals(
        variance=step * squares / _pool(people, rows),
        slope_up=slope,
        slope_down=slope,
        n_units=_expected_units(squares, fourths, rows),
    )
    if floor is None:
        floor = 0.0 if values.min() >= 0 else -np.inf
    guard = FOR_EVENTS if are_events else FOR_AMOUNTS
    return guarded_means(mean.value, error, pooled, rows, floor=floor, guard=guard)


def absolute_error_influence(rows: ScoredRows) -> tuple[Floats, Floats]:
    mean = _mean(_absolute_errors(rows), rows)
    return mean.value, mean.influence


def absolute_error_estimates(rows: ScoredRows, window: Window) -> GroupMeans:
    return mean_estimates(_absolute_errors(rows), rows)


def _absolute_errors(rows: ScoredRows) -> Floats:
    outcome = checked_outcome(rows, "error_parity")
    check_scores(rows.score, "error_parity")
    if rows.is_binary:
        check_probabilities(rows.score, "error_parity")
    return np.abs(outcome - rows.score)


def observed_over_expected_influence(rows: ScoredRows) -> tuple[Floats, Floats]:
    """Each subgroup's O/E, and the influence on it of one unit of each row's weight."""
    _check_ratio(rows)
    ratio = _ratio(rows)[0]
    return ratio.value, ratio.influence


def observed_over_expected_estimates(rows: ScoredRows, window: Window) -> GroupMeans:
    _check_ratio(rows)
    return ratio_estimates(rows)


def ratio_estimates(rows: ScoredRows) -> GroupMeans:
    """Each subgroup's total outcome over its total score, or NaN unless that is positive."""
    ratio, expected = _ratio(rows)
    error = sampling_error(ratio, rows)

    # One unit of outcome, at its subgroup's mean weight, raises that ratio by a step.
    step = rows.subgroup_mass / rows.subgroup_people / expected
    observed = np.nan_to_num(ratio.value) / step
    squares, cubes, fourths = _pooled_powers(error, step, rows)
    skew = cubes / np.maximum(squares, TINY)
    n_units = _expected_units(squares, fourths, rows)

    # The variance of a total is its mean times a dispersion.
    if rows.is_binary:
        low_risk, high_risk = _typical_risks(ratio.value, observed, rows)
        # Likely events are less dispersed. What the risks leave unexplained is the design's effect.
        # One more event keeps it positive where nobody has the event, or everybody.
        effect = (squares + 1) / (_pool(observed * (1 - low_risk), rows) + 1)
        dispersion = effect * (1 - low_risk)
        skew_down = np.minimum(skew, effect * (1 - 2 * high_risk))
        n_units = np.minimum(n_units, rows.people_in_rarer_class)
    else:
        dispersion = squares / _pool(observed, rows)
        skew_down = skew
    pooled = PooledResiduals(
        variance=step**2 * dispersion * observed,
        slope_up=step * np.maximum(skew, dispersion),
        slope_down=step * skew_down,
        n_units=n_units,
    )
    guard = FOR_EVENTS if rows.is_binary else FOR_AMOUNTS
    return guarded_means(ratio.value, error, pooled, rows, floor=0.0, guard=guard)


def _mean(values: Floats, rows: ScoredRows) -> Influence:
    value = rows.subgroup_sum(rows.mass * values) / rows.subgroup_mass
    leverage = rows.for_each_row(1 / rows.subgroup_mass)
    return Influence(value, (values - rows.for_each_row(value)) * leverage, leverage)


def _ratio(rows: ScoredRows) -> tuple[Influence, Floats]:
    """The ratios, and their denominators. Where nothing is expected, these are NaN and 1."""
    assert rows.outcome is not None
    expected = rows.subgroup_sum(rows.mass * rows.score)
    has_value = expected > 0
    expected = np.where(has_value, expected, 1.0)
    value = rows.subgroup_sum(rows.mass * rows.outcome) / expected
    per_expected = rows.for_each_row(np.where(has_value, 1 / expected, 0.0))
    influence = (rows.outcome - rows.for_each_row(value) * rows.score) * per_expected
    leverage = np.abs(rows.score) * per_expected
    return Influence(np.where(has_value, value, np.nan), influence, leverage), expected


def _typical_risks(ratio: Floats, observed: Floats, rows: ScoredRows) -> tuple[Floats, Floats]:
    """The mean risk of each subgroup's events: under its own O/E or its stratum's, lower first."""
    predicted = rows.mass * rows.score
    expected = rows.subgroup_sum(predicted)
    risk = rows.subgroup_sum(predicted * rows.score) / np.maximum(expected, TINY)
    per_person = expected * rows.subgroup_people / rows.subgroup_mass
    common = _pool(observed, rows) / np.maximum(_pool(per_person, rows), TINY)
    lower, higher = np.sort([np.nan_to_num(ratio), common], axis=0) * risk
    # No sample shows that an event is certain.
    return np.minimum(lower, 1 - 1 / (rows.subgroup_people + 1)), np.minimum(higher, 1)


def why_no_ratio(amounts: Floats) -> str:
    """Why these outcomes have no ratio to their predictions; empty if they have one."""
    if amounts.min() < 0:
        return f"some outcomes are negative, down to {amounts.min():g}"
    return "every outcome is zero" if amounts.max() == 0 else ""


def _check_ratio(rows: ScoredRows) -> None:
    outcome = checked_outcome(rows, "A test of calibration")
    check_scores(rows.score, "A test of calibration")
    if rows.is_binary:
        check_probabilities(rows.score, "A test of calibration")
        if not outcome.any():
            raise ValueError(
                "A test of calibration compares observed with expected events, but no row has the "
                "event. Check pos_label and the labels."
            )
        return
    problem = why_no_ratio(outcome)
    lowest = (rows.subgroup_sum(rows.mass * rows.score) / rows.subgroup_mass).min()
    if not problem and lowest <= 0:
        problem = f"a group's mean prediction is {lowest:g}"
    if problem:
        raise ValueError(
            "Calibration is a ratio of means, the observed over the predicted. It needs "
            f"amounts of zero or more whose means are positive, but {problem}."
        )


@dataclass(frozen=True)
class PooledResiduals:
    """What the stratum's residuals suggest for each subgroup.

    ``n_units`` is the number of its units that can be expected to carry its variance.
    """

    variance: Floats
    slope_up: Floats
    slope_down: Floats
    n_units: Floats


def _pool(values: Floats, rows: ScoredRows) -> Floats:
    """Each subgroup's stratum total, plus one average person for a stratum that has nothing."""
    strata = rows.strata
    one_person = values.sum() / rows.subgroup_people.sum()
    return np.asarray(strata.stratum_sum(values)[strata.stratum] + one_person)


def _pooled_powers(error: SamplingError, step: Floats, rows: ScoredRows) -> list[Floats]:
    """The pooled sums of the residuals' squares, cubes and fourth powers, on their own scale."""
    sums = {2: error.variance, 3: error.third, 4: error.fourth}
    return [_pool(total / step**power, rows) for power, total in sums.items()]


def carrying_units(squares: Floats, fourths: Floats) -> Floats:
    """How many units of equal total would give these sums: the number of events, if rare."""
    return squares**2 / np.maximum(fourths, TINY)


def _expected_units(squares: Floats, fourths: Floats, rows: ScoredRows) -> Floats:
    people = rows.subgroup_people
    return carrying_units(squares, fourths) * people / _pool(people, rows)


class SubgroupLayout(Protocol):
    @property
    def strata(self) -> Strata: ...
    @property
    def subgroup_people(self) -> Floats: ...
    @property
    def group(self) -> Ints | None: ...


def guarded_means(
    value: Floats,
    error: SamplingError,
    pooled: PooledResiduals,
    rows: SubgroupLayout,
    *,
    floor: float,
    guard: _Guard,
    shared_skewness: float = FOR_AMOUNTS.hidden_skewness,
) -> GroupMeans:
    # Trust a subgroup's own residuals as far as it has units to show them, and should have.
    n_units = np.minimum(carrying_units(error.variance, error.fourth), pooled.n_units)
    doubt = (_FEW_UNITS / (n_units + _FEW_UNITS)) ** 2

    def moderated(own: Floats, common: Floats) -> Floats:
        return np.asarray((1 - doubt) * own + doubt * common)

    # Of all the candidates, take those that make a test most cautious.
    variances = [
        error.variance,
        error.least_variance,
        moderated(error.variance, pooled.variance),
        _least_variance(value, rows.strata, rows.subgroup_people),
    ]
    slope = error.third / np.maximum(error.variance, TINY)
    own_slopes = [slope, guard.hidden_skewness * slope]
    return GroupMeans(
        estimate=value,
        effective_size=error.size,
        people=rows.subgroup_people,
        group=rows.group,
        df=_degrees_of_freedom(error),
        clusters=error.clusters,
        variance=np.max(variances, axis=0),
        slope_up=np.max([*own_slopes, moderated(slope, pooled.slope_up)], axis=0),
        slope_down=np.min([*own_slopes, moderated(slope, pooled.slope_down)], axis=0),
        floor=np.full(len(value), floor),
        onset=np.full(len(value), guard.onset),
        hidden_skewness=np.full(len(value), shared_skewness),
    )


def _least_variance(value: Floats, strata: Strata, people: Floats) -> Floats:
    """For scores that are constant within groups: as if one person had another group's value."""
    known = np.nan_to_num(value)
    spread = (strata.stratum_max(known) - strata.stratum_min(known))[strata.stratum]
    # Equal means that were rounded differently must not look different.
    rounding = _SUM_ROUNDING * np.abs(known)
    return np.asarray(np.maximum(np.maximum(spread / people, rounding) ** 2, _LEAST_VARIANCE))


def _degrees_of_freedom(error: SamplingError) -> Floats:
    """Satterthwaite's, for the part of the variance's own error that the slope does not explain."""
    explained = error.third**2 / np.maximum(error.variance, TINY)
    unexplained = error.fourth - explained - error.variance**2 / error.n_units
    df = np.full(len(explained), np.inf)
    np.divide(2 * error.variance**2, unexplained, out=df, where=unexplained > 0)
    most = error.n_units - 1 if error.clusters is None else error.clusters.dependence.df
    return np.asarray(np.maximum(np.minimum(df, most), LEAST_DF))
