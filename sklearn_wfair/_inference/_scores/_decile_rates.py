"""Tests of whole distributions: the selection rates at every decile, and rank tests.

Rows are ranked in bands, between the deciles. A group's mean rank gives Wilcoxon's test, and its
mean squared distance from the middle rank gives Mood's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from sklearn_wfair._estimates import Counts, SampleDesign, ScoredRows, Window
from sklearn_wfair._inference._effective_counts import effective_counts, pair_correlation, pair_df
from sklearn_wfair._inference._group_estimates import Claim
from sklearn_wfair._inference._rate_estimates import GroupRates
from sklearn_wfair._inference._scores._means import GroupMeans, mean_estimates
from sklearn_wfair._typing import TINY, Bools, Floats, Ints

N_DECILES = 9


def decile_bands(cutoffs: Floats, rows: ScoredRows) -> Ints | None:
    """How many of its subgroup's cut-offs each score exceeds; None if counts say all there is."""
    if rows.design.is_simple:
        return None
    has_strata = len(rows.strata.first) > 1
    band = np.zeros(len(rows.score), dtype=np.int8)
    for cutoff in cutoffs.T:
        band += rows.score > (cutoff[rows.subgroup] if has_strata else cutoff[0])
    return band


@dataclass(frozen=True)
class DecileRates:
    """``rates`` lists all subgroups at the first decile, then all at the second, and so on.

    The arrays that methods return have a row for each decile.
    """

    rates: GroupRates

    @classmethod
    def of(cls, rates: Floats, band: Ints | None, rows: ScoredRows) -> "DecileRates":
        """``rates`` is subgroups by deciles, and ``band`` is from :func:`decile_bands`."""
        if band is None:
            people = rows.subgroup_people
            parts = [Counts(rows.strata.stratum, people, np.rint(people * own)) for own in rates.T]
        else:
            parts = [event_rates(band > decile, rows).counts for decile in range(N_DECILES)]
        return cls(GroupRates(_joined(parts)))

    @property
    def value(self) -> Floats:
        return self.rates.value.reshape(N_DECILES, -1)

    def take(self, subgroups: Ints) -> "DecileRates":
        return DecileRates(self.rates.take(self._at_each(subgroups)))

    def beyond_z(self, window: Window, high: Ints, low: Ints) -> Floats:
        deviate = self.rates.excess_z(window, self._at_each(high), self._at_each(low), Claim.BEYOND)
        return deviate.reshape(N_DECILES, -1)

    def lower_limits(self, high: Ints, low: Ints, alpha: float) -> Floats:
        table = self.rates.pair_intervals(self._at_each(high), self._at_each(low), alpha)
        return table["difference_low"].reshape(N_DECILES, -1)

    def least_correlation(self, high: Ints, low: Ints) -> Floats:
        """The lowest correlation that each pair's rates have at any decile."""
        found = pair_correlation(self.rates.counts, self._at_each(high), self._at_each(low))
        each = np.broadcast_to(found, N_DECILES * len(high))
        return np.asarray(each.reshape(N_DECILES, -1).min(axis=0))

    def df(self, high: Ints, low: Ints) -> Floats | None:
        """Each pair's degrees of freedom at the median; None without clusters."""
        start = N_DECILES // 2 * self.value.shape[1]
        return pair_df(self.rates.counts, start + high, start + low)

    def worst_size(self) -> Floats:
        """Each subgroup's size at which a rate of one half varies as much as any of its rates."""
        size = self.rates.size.reshape(N_DECILES, -1)
        binomial = 4 * self.value * (1 - self.value)
        worst = 1 / np.maximum((binomial / size).max(axis=0), TINY)
        # Between the deciles, a rate of one half has about the design effect of the nearest one.
        nearest = size[binomial.argmax(axis=0), np.arange(size.shape[1])]
        return np.asarray(np.minimum(worst, nearest))

    def _at_each(self, subgroups: Ints) -> Ints:
        starts = np.arange(N_DECILES) * self.value.shape[1]
        return np.asarray(starts[:, None] + subgroups).ravel()


def _joined(parts: Sequence[Any]) -> Any:
    """Counts of the same subgroups as one table, in which each part has its own strata."""
    first = parts[0]
    if first is None:
        return None
    if isinstance(first, np.ndarray):
        return np.concatenate(parts) if first.ndim == 1 else block_diag(*parts)
    assert is_dataclass(first)
    assert not isinstance(first, type)
    joined = {
        field.name: _joined([getattr(part, field.name) for part in parts])
        for field in fields(first)
    }
    if isinstance(first, Counts):
        offsets = np.arange(len(parts)) * len(first.first)
        joined["stratum"] = (offsets[:, None] + first.stratum).ravel()
    return replace(first, **joined)


def rank_means(rates: Floats, band: Ints | None, rows: ScoredRows) -> tuple[GroupMeans, GroupMeans]:
    """Each subgroup's location and spread. The arguments are those of ``DecileRates.of``."""
    strata = rows.strata
    band_mass = -np.diff(rates, prepend=1, append=0) * rows.subgroup_mass[:, None]
    pooled = strata.stratum_sum(band_mass)[strata.stratum]
    band_rank = (pooled.cumsum(axis=1) - pooled / 2) / pooled.sum(axis=1, keepdims=True)

    if band is None:
        # The people of one subgroup and band are alike, so one row can stand for them all.
        people = np.rint(band_mass).astype(np.int64)
        subgroup = np.nonzero(people)[0]
        rank = band_rank[people > 0]
        design = SampleDesign(counts=people[people > 0])
        ranked = replace(rows, score=rank, outcome=None, subgroup=subgroup, design=design)
    else:
        rank = band_rank.take(rows.subgroup * band_rank.shape[1] + band)
        ranked = rows
    return mean_estimates(rank, ranked), mean_estimates((rank - 0.5) ** 2, ranked)


def event_rates(has_event: Bools, rows: ScoredRows) -> GroupRates:
    cell = 2 * rows.subgroup + has_event
    mass = np.bincount(cell, rows.mass, 2 * rows.n_subgroups).reshape(-1, 2)
    counts = Counts(rows.strata.stratum, mass.sum(axis=1), mass[:, 1])
    if rows.design.is_simple:
        return GroupRates(counts)
    return GroupRates(effective_counts(counts, cell, rows.design))
