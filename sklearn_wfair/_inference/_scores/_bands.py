"""Observed over expected outcomes, overall and among low, middle and high scores.

A score that is too flat for one group can have the right total, so the overall ratio misses it.

1. Cut a pair of groups' scores into 50 quantile cells.
2. Weigh each cell by the groups' *overlap* there, ``Ea Eb / (Ea + Eb)``, where E is a group's sum
   of scores. That is the precision with which the cell can compare them.
3. Join the cells into three bands of equal overlap. Both groups share the bands: with each group's
   own quantiles, one miscalibrated curve that they share would look like a difference.
4. A contrast is shown broken overall, at half the level, or in some band, at the other half. It is
   shown to hold only in all four.

The bands depend on no outcome, so the tests need no allowance for choosing them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from sklearn_wfair._estimates import Contrasts, ScoredRows, Strata, Window
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, Claim
from sklearn_wfair._inference._scores._base import ScoreEstimates
from sklearn_wfair._inference._scores._means import (
    GroupMeans,
    observed_over_expected_estimates,
    ratio_estimates,
)
from sklearn_wfair._typing import ROUNDING, TINY, Bools, Floats, Ints, Table

BAND_NAMES = ("low", "middle", "high")
_N_BANDS = len(BAND_NAMES)
_N_CELLS = 50
# The share of the level that the overall ratio and each band have.
_LEVEL_SHARES = np.array([1 / 2, *[1 / (2 * _N_BANDS)] * _N_BANDS])[:, None]
# Each pair's own bands take a pass over its rows, so more groups than this share their bands.
_MOST_GROUPS_IN_PAIRS = 6
# A report keeps the bands of this many pairs: those with the clearest differences.
_MOST_STORED_PAIRS = 30
# Cumulative weights that agree to this many digits are equal, whatever their scale.
_WEIGHT_DECIMALS = 9


@dataclass(frozen=True)
class BandedRatios(ScoreEstimates):
    """A subgroup's ``value`` is its ``overall`` ratio.

    ``cell[subgroup, partner_slot[other], band]`` is the position in ``in_bands`` of a subgroup's
    ratio beside another, or -1 if it has none. ``score_range`` has each such band's two ends.
    """

    overall: GroupMeans
    in_bands: GroupMeans
    cell: Ints
    partner_slot: Ints
    score_range: Floats

    @property
    def value(self) -> Floats:
        return self.overall.value

    @property
    def size(self) -> Floats:
        return self.overall.size

    @property
    def n_people(self) -> Floats:
        return self.overall.people

    def take(self, subgroups: Ints) -> "BandedRatios":
        return replace(
            self,
            overall=self.overall.take(subgroups),
            cell=self.cell[subgroups],
            partner_slot=self.partner_slot[subgroups],
        )

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        return self.overall.intervals(alpha)

    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        return self.overall.pair_intervals(group, reference, alpha)

    def has_too_few_clusters(self) -> Bools:
        return self.overall.has_too_few_clusters()

    def across_strata_pvalue(self, contrasts: Contrasts) -> float | None:
        return self.overall.across_strata_pvalue(contrasts)

    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        deviates = self._deviates(window, high, low)
        if claim is Claim.WITHIN:
            return np.asarray(deviates.max(axis=0))
        pvalue = (ndtr(-deviates) / _LEVEL_SHARES).min(axis=0)
        return np.asarray(-ndtri(np.clip(pvalue, SMALLEST_PVALUE, 1 - ROUNDING)))

    def chance_of_breach(self, window: Window, high: Ints, low: Ints) -> Floats:
        return np.asarray(ndtr(self._deviates(window, high, low)).sum(axis=0))

    def equality_pvalues(self, left: Ints, right: Ints) -> Floats:
        pvalues = self._by_part(left, right, GroupMeans.equality_pvalues, 1.0)
        return np.asarray(np.minimum((pvalues / _LEVEL_SHARES).min(axis=0), 1))

    def excess(self, window: Window, high: Ints, low: Ints) -> Floats:
        return self._in_most_doubtful_part("excess", window, high, low)

    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        return self._in_most_doubtful_part("excess_error", window, high, low)

    def widest_gap(self, contrasts: Contrasts) -> tuple[float, float]:
        gap, ratio = self.overall.widest_gap(contrasts)
        for high, low in contrasts.batches():
            higher, lower = self._of_both("value", high, low)
            gap = np.fmax.reduce(higher - lower, axis=None, initial=gap)
            ratio = np.fmin.reduce(lower[higher > 0] / higher[higher > 0], initial=ratio)
        return float(gap), float(ratio)

    def details(self, contrasts: Contrasts) -> dict[str, Any]:
        """List each pair's ratios in each part, with the clearest breach of the window first."""
        window = contrasts.window
        left, right = (np.concatenate(side) for side in zip(*contrasts.pairs(), strict=True))
        deviate = self._deviates(window, left, right)
        if contrasts.is_two_sided:
            deviate = np.maximum(deviate, self._deviates(window, right, left))
        evidence = log_ndtr(-deviate) - np.log(_LEVEL_SHARES)
        kept = np.argsort(evidence.min(axis=0), kind="stable")[:_MOST_STORED_PAIRS]
        left, right, evidence = left[kept], right[kept], evidence[:, kept]

        values = self._of_both("value", left, right)
        people = self._of_both("people", left, right)
        ends = self.score_range[self.cell[left, self.partner_slot[right]]]
        ends = np.pad(ends, [(0, 0), (1, 0), (0, 0)], constant_values=np.nan)
        pair, part = np.nonzero(~np.isnan(values[0].T))
        table = {
            "group": left[pair],
            "other": right[pair],
            "scores": np.array(["all", *BAND_NAMES], dtype=object)[part],
            "lowest_score": ends[pair, part, 0],
            "highest_score": ends[pair, part, 1],
            "value": values[0][part, pair],
            "other_value": values[1][part, pair],
            "n": people[0][part, pair].astype(np.int64),
            "n_other": people[1][part, pair].astype(np.int64),
        }
        return {"kind": "score bands", "table": table, "clearest": evidence[part, pair].argmin()}

    def _by_part(
        self,
        high: Ints,
        low: Ints,
        compute: Callable[[GroupMeans, Ints, Ints], Floats],
        fill: float,
    ) -> Floats:
        """Compute a figure overall and in each band. The shape is (4, contrasts)."""
        of_high = self.cell[high, self.partner_slot[low]].T
        of_low = self.cell[low, self.partner_slot[high]].T
        has_both = (of_high >= 0) & (of_low >= 0)
        by_band = np.full(has_both.shape, fill)
        by_band[has_both] = compute(self.in_bands, of_high[has_both], of_low[has_both])
        return np.vstack([compute(self.overall, high, low), by_band])

    def _of_both(self, name: str, high: Ints, low: Ints) -> tuple[Floats, Floats]:
        def of_first(means: GroupMeans, first: Ints, second: Ints) -> Floats:
            return np.asarray(getattr(means, name)[first])

        return self._by_part(high, low, of_first, np.nan), self._by_part(
            low, high, of_first, np.nan
        )

    def _deviates(self, window: Window, high: Ints, low: Ints) -> Floats:
        return self._by_part(
            high, low, lambda means, *pair: means.excess_z(window, *pair, Claim.WITHIN), -np.inf
        )

    def _in_most_doubtful_part(self, method: str, window: Window, high: Ints, low: Ints) -> Floats:
        by_part = self._by_part(
            high, low, lambda means, *pair: getattr(means, method)(window, *pair), np.nan
        )
        return by_part[self._deviates(window, high, low).argmax(axis=0), np.arange(len(high))]


@dataclass(frozen=True)
class RowsInBands:
    """A *block* of subgroups shares its bands, and a *member* is one subgroup in one block.

    ``row``, ``member`` and ``band`` list each row once for each of its blocks. ``block`` and
    ``subgroup`` are each member's. ``member_of[subgroup, partner_slot[other]]`` finds a member.
    """

    row: Ints
    member: Ints
    band: Ints
    block: Ints
    subgroup: Ints
    member_of: Ints
    partner_slot: Ints

    @classmethod
    def of(cls, rows: ScoredRows) -> "RowsInBands":
        strata = rows.strata
        slot = np.arange(rows.n_subgroups) - strata.first[strata.stratum]
        n_groups = strata.n_groups[strata.stratum]
        most = int(n_groups.max())
        if 2 < most <= _MOST_GROUPS_IN_PAIRS:
            partner = np.arange(most)
            is_member = (partner != slot[:, None]) & (partner < n_groups[:, None])
            is_member[:, 0] |= n_groups == 1
            pair = np.minimum(partner, slot[:, None]) * most + np.maximum(partner, slot[:, None])
            block_key = strata.stratum[:, None] * most**2 + pair
        else:
            slot = np.zeros_like(slot)
            is_member = np.ones((len(slot), 1), dtype=bool)
            block_key = strata.stratum[:, None]
        block = np.unique(block_key[is_member], return_inverse=True)[1]
        member_of = np.cumsum(is_member).reshape(is_member.shape) - 1
        position, partner = np.nonzero(is_member[rows.subgroup[rows.by_score]])
        row = rows.by_score[position]
        member = member_of[rows.subgroup[row], partner]
        band = _bands_of_sorted(rows.score[row], rows.mass[row], member, block)
        return cls(row, member, band, block, np.nonzero(is_member)[0], member_of, slot)


def banded_ratio_estimates(rows: ScoredRows, window: Window) -> BandedRatios:
    overall = observed_over_expected_estimates(rows, window)
    bands = RowsInBands.of(rows)

    # Each band of each block is a stratum of its own.
    key = bands.member * _N_BANDS + bands.band
    present = np.flatnonzero(np.bincount(key))
    member, band = np.divmod(present, _N_BANDS)
    stratum = np.unique(bands.block[member] * _N_BANDS + band, return_inverse=True)[1]
    order = np.argsort(stratum, kind="stable")
    cell_of_key = np.full(len(bands.block) * _N_BANDS, -1)
    cell_of_key[present[order]] = np.arange(len(present))
    assert rows.outcome is not None
    in_cells = ScoredRows(
        score=rows.score[bands.row],
        outcome=rows.outcome[bands.row],
        is_binary=rows.is_binary,
        subgroup=cell_of_key[key],
        strata=Strata(stratum[order]),
        design=rows.design.take(bands.row),
    )
    in_bands = ratio_estimates(in_cells)
    cell_of_key[np.isnan(in_bands.value)[cell_of_key]] = -1
    cell = cell_of_key.reshape(-1, _N_BANDS)[bands.member_of]
    return BandedRatios(overall, in_bands, cell, bands.partner_slot, _score_ranges(in_cells))


def _bands_of_sorted(score: Floats, mass: Floats, member: Ints, block: Ints) -> Ints:
    """Steps 1 to 3, for rows in ascending order of score. ``block`` is that of each member."""
    own_block = block[member]
    order = np.argsort(own_block.astype(np.min_scalar_type(block.max())), kind="stable")
    own_block = own_block[order]

    # Tied scores share the middle of their ranks.
    starts_tie = np.append(True, (np.diff(score[order]) != 0) | (np.diff(own_block) != 0))
    tie = np.cumsum(starts_tie) - 1
    tie_mass = np.bincount(tie, mass[order])
    tie_block = own_block[starts_tie]
    block_mass = np.bincount(tie_block, tie_mass)
    below = np.cumsum(tie_mass) - tie_mass / 2 - (np.cumsum(block_mass) - block_mass)[tie_block]
    cell = np.empty(len(score), dtype=np.intp)
    cell[order] = _equal_parts(below / block_mass[tie_block], _N_CELLS)[tie]

    # The overlap of more than two groups adds up the products of each two.
    sums = np.bincount(member * _N_CELLS + cell, mass * score, len(block) * _N_CELLS)
    expected = np.maximum(sums, 0).reshape(-1, _N_CELLS)
    total, squares = np.zeros((2, len(block_mass), _N_CELLS))
    np.add.at(total, block, expected)
    np.add.at(squares, block, expected**2)
    overlap = (total**2 - squares) / np.maximum(2 * total, TINY)
    below = np.cumsum(overlap, axis=1) - overlap / 2
    share = below / np.maximum(overlap.sum(axis=1, keepdims=True), TINY)
    return np.asarray(_equal_parts(share, _N_BANDS)[block[member], cell])


def _equal_parts(share: Floats, n_parts: int) -> Ints:
    return np.asarray(
        (share * n_parts).round(_WEIGHT_DECIMALS).astype(np.intp).clip(0, n_parts - 1)
    )


def _score_ranges(rows: ScoredRows) -> Floats:
    """Find the lowest and highest score of each subgroup's stratum."""
    stratum = rows.strata.stratum
    own = stratum[rows.subgroup]
    lowest = np.full(len(rows.strata.first), np.inf)
    highest = -lowest
    np.minimum.at(lowest, own, rows.score)
    np.maximum.at(highest, own, rows.score)
    return np.column_stack([lowest, highest])[stratum]
