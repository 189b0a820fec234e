"""Selection rates at every cut-off: the widest gap between two groups, and its tests.

The gap of a contrast is the most by which ``high``'s selection rate exceeds ``low``'s at any
cut-off: the one-sided Kolmogorov-Smirnov distance.

To show it *beyond* a tolerance, two tests share the level.

1. The usual score test of two rates, at each decile of the stratum's scores. The largest deviate is
   judged by Hunter's bound, which counts how often a chain of correlated deviates crosses a level.
   Each cut-off has its own variance, so this also finds gaps in the tails.
2. Smirnov's bound on the gap itself, for gaps that lie between the deciles.

Where the scores must be equal, two rank tests join these, of the groups' location and spread. They
add up small gaps over many cut-offs.

To show it *within* a tolerance, it is enough to test the rates at the cut-off where the true gap is
widest. Their gap in the sample is at most the widest one, and a rate's variance at most 1 / (4 n).
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import kolmogi, ndtr, ndtri, owens_t, stdtrit

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Contrasts, ScoredRows, Window, bisect, t_to_normal
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, Claim
from sklearn_wfair._inference._scores._base import ScoreEstimates, check_scores
from sklearn_wfair._inference._scores._curves import Curves, stratum_curves
from sklearn_wfair._inference._scores._decile_rates import (
    N_DECILES,
    DecileRates,
    decile_bands,
    rank_means,
)
from sklearn_wfair._inference._scores._means import GroupMeans, mean_estimates
from sklearn_wfair._typing import ROUNDING, Bools, Floats, Ints, Table

# The share of the level for gaps between the deciles. They are rare, and a small share costs least.
_SMIRNOV_SHARE = 0.05
# The shares for the two rank tests of equality. A shift is the commonest difference, and with this
# share its test is as powerful as Kolmogorov and Smirnov's.
_LOCATION_SHARE = 0.6
_SPREAD_SHARE = 0.15
# A curve is stored at these quantiles of its stratum's scores, which is fine enough to draw it.
_DRAWN_LEVELS = np.linspace(0, 1, 101)
_DECILE_COLUMNS = range(10, 100, 10)
# The time grows with the rows times the groups, and the memory with the square of the groups.
_MAX_GROUPS = 200
# Clusters need matrices with a row and a column for every subgroup at every decile.
_MAX_CLUSTERED_SUBGROUPS = 200
# A critical value lies under this at any usable level, and is found to about four decimals.
_LARGEST_DEVIATE = 16
_HALVINGS = 18
# Sums of many weights are rounded by up to this much.
_SAME_GAP = 1e-12


@dataclass(frozen=True)
class CutoffGaps(ScoreEstimates):
    """Arrays have a row for each subgroup. Its ``value`` is its mean score.

    ``location`` and ``spread`` are those of its ranks.

    ``gap[high, slot[low]]`` is a contrast's gap. ``gap_cutoff`` and ``gap_rate``, likewise, are its
    cut-off and the rate of ``high`` there. ``deciles`` holds the rates at each decile, and
    ``rate_size`` the number of independent people whose rate would vary as much at its worst.
    """

    # Kolmogorov's distribution, in units of the largest standard error.
    usual_gap: ClassVar[float] = 2 * float(kolmogi(0.2))

    means: GroupMeans
    location: GroupMeans
    spread: GroupMeans
    slot: Ints
    gap: Floats
    gap_cutoff: Floats
    gap_rate: Floats
    deciles: DecileRates
    rate_size: Floats
    drawn_cutoffs: Floats
    drawn_rates: Floats

    @property
    def value(self) -> Floats:
        return self.means.value

    @property
    def size(self) -> Floats:
        return self.rate_size

    @property
    def n_people(self) -> Floats:
        return self.means.people

    def take(self, subgroups: Ints) -> "CutoffGaps":
        return CutoffGaps(
            means=self.means.take(subgroups),
            location=self.location.take(subgroups),
            spread=self.spread.take(subgroups),
            slot=self.slot[subgroups],
            gap=self.gap[subgroups],
            gap_cutoff=self.gap_cutoff[subgroups],
            gap_rate=self.gap_rate[subgroups],
            deciles=self.deciles.take(subgroups),
            rate_size=self.rate_size[subgroups],
            drawn_cutoffs=self.drawn_cutoffs[subgroups],
            drawn_rates=self.drawn_rates[subgroups],
        )

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        return self.means.intervals(alpha)

    def differences(self, high: Ints, low: Ints) -> Floats:
        return self.gap[high, self.slot[low]]

    def widest_gap(self, contrasts: Contrasts) -> tuple[float, float]:
        return super().widest_gap(contrasts)[0], np.nan

    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        if claim is Claim.WITHIN:
            return self._gap_deviate(self.excess(window, high, low), high, low)
        pvalue = self._beyond_pvalue(window, high, low)
        return np.asarray(-ndtri(np.clip(pvalue, SMALLEST_PVALUE, 1 - ROUNDING)))

    def chance_of_breach(self, window: Window, high: Ints, low: Ints) -> Floats:
        """Use Smirnov's bound, which holds at all cut-offs together."""
        deviate = self.excess_z(window, high, low, Claim.WITHIN)
        return np.asarray(np.exp(-(np.minimum(deviate, 0) ** 2) / 2))

    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        """The largest standard error that the difference of the two rates has at any cut-off."""
        of_high = 1 / (4 * self.rate_size[high])
        of_low = 1 / (4 * self.rate_size[low])
        correlation = self.deciles.least_correlation(high, low)
        return np.asarray(np.sqrt(of_high + of_low - 2 * correlation * np.sqrt(of_high * of_low)))

    def equality_pvalues(self, left: Ints, right: Ints) -> Floats:
        by_test = [
            self.location.equality_pvalues(left, right) / _LOCATION_SHARE,
            self.spread.equality_pvalues(left, right) / _SPREAD_SHARE,
            super().equality_pvalues(left, right) / (1 - _LOCATION_SHARE - _SPREAD_SHARE),
        ]
        return np.asarray(np.minimum(np.min(by_test, axis=0), 1))

    def across_strata_pvalue(self, contrasts: Contrasts) -> float | None:
        # Mean ranks say nothing about a tolerance on the rates.
        return self.location.across_strata_pvalue(contrasts) if contrasts.window.is_point else None

    def detectable_gaps(self, group: Ints, reference: Ints, alpha: float) -> Floats:
        # At worst, the gap is at one decile alone, which has its share of the level.
        gaps = super().detectable_gaps(group, reference, alpha / N_DECILES)
        return np.where(gaps <= 1, gaps, np.nan)

    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        """The group's rate less the reference's, at the cut-off where they are furthest apart."""
        is_above = self.differences(group, reference) > self.differences(reference, group)
        high = np.where(is_above, group, reference)
        low = np.where(is_above, reference, group)
        gap = self.differences(high, low)
        most = self.largest_gaps(high, low, alpha)
        least = np.minimum(self._smallest_gaps(high, low, alpha), gap)
        # Unless that gap is shown to exist, the widest true one may run the other way.
        least = np.where(least > 0, least, -self.largest_gaps(low, high, alpha))
        differences = {
            "difference": np.where(is_above, gap, 0 - gap),
            "difference_low": np.where(is_above, least, -most),
            "difference_high": np.where(is_above, most, -least),
        }
        no_ratio = np.full(len(group), np.nan)
        return differences | {
            name: no_ratio.copy() for name in ("ratio", "ratio_low", "ratio_high")
        }

    def largest_gaps(self, high: Ints, low: Ints, alpha: float) -> Floats:
        """The upper limit of each contrast's gap, in a two-sided interval."""
        return np.minimum(self.differences(high, low) + self._margin(high, low, alpha), 1)

    def has_too_few_clusters(self) -> Bools:
        return self.means.has_too_few_clusters()

    def caveats(self, contrasts: Contrasts, names: list[str]) -> list[Caveat]:
        if contrasts.can_be_shown and contrasts.window.is_point:
            text = (
                'Without a tolerance, score parity cannot be "satisfied", even on one side: at the '
                "most extreme cut-offs all selection rates are equal, which is on the limit."
            )
            return [Caveat(text)]
        return super().caveats(contrasts, names)

    def details(self, contrasts: Contrasts) -> dict[str, Any] | None:
        """The widest gap among the contrasts, and the curves of its stratum.

        ``high``, ``low`` and ``subgroups`` are positions among the compared subgroups.
        """
        highs, lows = contrasts.listed()
        if not len(highs):
            return None
        widest = self.differences(highs, lows).argmax()
        high = highs[widest]
        low = lows[widest]
        entry = high, self.slot[low]
        stratum = contrasts.strata.stratum
        members = np.flatnonzero(stratum == stratum[high])
        cutoffs, distinct = np.unique(self.drawn_cutoffs[high], return_index=True)
        return {
            "kind": "selection curves",
            "gap": float(self.gap[entry]),
            "cutoff": float(self.gap_cutoff[entry]),
            "high": int(high),
            "low": int(low),
            "high_rate": float(self.gap_rate[entry]),
            "low_rate": float(max(self.gap_rate[entry] - self.gap[entry], 0)),
            "subgroups": members.tolist(),
            "cutoffs": cutoffs.tolist(),
            "rates": self.drawn_rates[np.ix_(members, distinct)].tolist(),
        }

    def _gap_deviate(self, excess: Floats, high: Ints, low: Ints) -> Floats:
        return t_to_normal(
            excess / self.excess_error(Window(), high, low), self.deciles.df(high, low)
        )

    def _beyond_pvalue(self, window: Window, high: Ints, low: Ints) -> Floats:
        by_decile = self.deciles.beyond_z(window, high, low)
        at_deciles = _chance_of_reaching(np.max(by_decile, axis=0), self._odds(high, low))
        deviate = self._gap_deviate(self.excess(window, high, low), high, low)
        anywhere = np.exp(-(np.maximum(deviate, 0) ** 2) / 2)
        return np.asarray(np.minimum(at_deciles / (1 - _SMIRNOV_SHARE), anywhere / _SMIRNOV_SHARE))

    def _odds(self, high: Ints, low: Ints) -> Floats:
        """The odds of selection in the two subgroups together, of shape (deciles, contrasts)."""
        rate = self.deciles.value
        share = self.rate_size[high] / (self.rate_size[high] + self.rate_size[low])
        pooled = np.clip(share * rate[:, high] + (1 - share) * rate[:, low], ROUNDING, 1 - ROUNDING)
        return np.asarray(pooled / (1 - pooled))

    def _smallest_gaps(self, high: Ints, low: Ints, alpha: float) -> Floats:
        """The lower limit of each gap, in a two-sided interval: the two tests, inverted."""
        odds = self._odds(high, low)

        def is_rare_enough(deviate: Floats) -> Bools:
            return _chance_of_reaching(deviate, odds) < (1 - _SMIRNOV_SHARE) * alpha / 2

        start = np.zeros(len(high))
        critical = bisect(is_rare_enough, start, start + _LARGEST_DEVIATE, _HALVINGS)[1]
        level = 2 * float(ndtr(-critical.max(initial=0)))
        limits = self.deciles.lower_limits(high, low, level)

        level = 2 * float(ndtr(-np.sqrt(-2 * np.log(_SMIRNOV_SHARE * alpha / 2))))
        anywhere = self.differences(high, low) - self._margin(high, low, level)
        return np.asarray(np.max([*limits, anywhere], axis=0))

    def _margin(self, high: Ints, low: Ints, alpha: float) -> Floats:
        """Half the width of an interval for two rates' difference, where it is widest."""
        df = self.deciles.df(high, low)
        critical = -ndtri(alpha / 2) if df is None else -stdtrit(df, alpha / 2)
        return np.asarray(critical * self.excess_error(Window(), high, low))


def _chance_of_reaching(deviate: Floats, odds: Floats) -> Floats:
    """Hunter's bound: the first decile is over the ``deviate``, or a later one crosses it."""
    # Two rates of the same people have the square root of their odds ratio as their correlation.
    correlation = np.sqrt(np.minimum(odds[1:] / odds[:-1], 1))
    crossings = 2 * owens_t(deviate, np.sqrt((1 - correlation) / (1 + correlation)))
    return np.asarray(ndtr(-deviate) + crossings.sum(axis=0))


def cutoff_estimates(rows: ScoredRows, window: Window) -> CutoffGaps:
    check_scores(rows.score, "score_parity")
    _check_size(rows)
    strata = rows.strata
    everyone = np.arange(rows.n_subgroups)
    gap, gap_cutoff, gap_rate = np.zeros((3, rows.n_subgroups, strata.n_groups.max()))
    drawn_cutoffs, drawn_rates = np.zeros((2, rows.n_subgroups, len(_DRAWN_LEVELS)))
    for first, curves in zip(strata.first, stratum_curves(rows, everyone), strict=True):
        n_groups = len(curves.group_mass)
        own = slice(first, first + n_groups)
        pairs = own, slice(n_groups)
        gap[pairs], gap_cutoff[pairs], gap_rate[pairs] = _widest_gaps(curves)
        drawn_cutoffs[own] = curves.quantiles(_DRAWN_LEVELS)
        drawn_rates[own] = curves.rates_at(drawn_cutoffs[first])

    band = decile_bands(drawn_cutoffs[:, _DECILE_COLUMNS], rows)
    deciles = DecileRates.of(drawn_rates[:, _DECILE_COLUMNS], band, rows)
    location, spread = rank_means(drawn_rates[:, _DECILE_COLUMNS], band, rows)
    return CutoffGaps(
        means=mean_estimates(rows.score, rows),
        location=location,
        spread=spread,
        slot=everyone - strata.first[strata.stratum],
        gap=gap,
        gap_cutoff=gap_cutoff,
        gap_rate=gap_rate,
        deciles=deciles,
        rate_size=deciles.worst_size(),
        drawn_cutoffs=drawn_cutoffs,
        drawn_rates=drawn_rates,
    )


def _check_size(rows: ScoredRows) -> None:
    n_groups = rows.strata.n_groups.max()
    if n_groups > _MAX_GROUPS:
        raise ValueError(
            f"score_parity compares at most {_MAX_GROUPS} groups, but there are {n_groups:,}. Bin "
            "them more coarsely."
        )
    if rows.design.clusters is not None and rows.n_subgroups > _MAX_CLUSTERED_SUBGROUPS:
        raise ValueError(
            f"The groups and control values form {rows.n_subgroups:,} combinations; with clusters, "
            f"score_parity compares at most {_MAX_CLUSTERED_SUBGROUPS}. Bin them more coarsely."
        )


def _widest_gaps(curves: Curves) -> tuple[Floats, Floats, Floats]:
    """Each contrast's gap, its lowest cut-off and the higher rate there, as high by low."""
    n_groups = len(curves.group_mass)
    gap = np.zeros((n_groups, n_groups))
    cutoff = np.full_like(gap, curves.score[-1])
    rate = np.zeros_like(gap)
    for last, rates in curves.blocks():
        # A gap can only widen at a cut-off where the lower group's rate has just fallen.
        has_fallen = np.diff(rates, axis=1, prepend=2.0) < 0
        for low in range(n_groups):
            columns = np.flatnonzero(has_fallen[low])
            candidates = rates.take(columns, axis=1)
            differences = candidates - candidates[low]
            widest = differences.max(axis=1)
            # Among gaps that are equal but for rounding, keep the first.
            wider = np.flatnonzero(widest > gap[:, low] + _SAME_GAP)
            place = (differences[wider] >= widest[wider, None] - _SAME_GAP).argmax(axis=1)
            gap[wider, low] = widest[wider]
            cutoff[wider, low] = curves.score[last[columns[place]]]
            rate[wider, low] = candidates[wider, place]
    return gap.clip(0, 1), cutoff, rate
