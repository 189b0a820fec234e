"""The gaps to explain, and random pairs of one person from each side."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import holm
from sklearn_wfair._measure import ComparedGroups, Measurement, Members, is_by_value
from sklearn_wfair._typing import ROUNDING, Floats, Ints, Table
from sklearn_wfair.criteria import RateCriterion

_NO_GAP = "There is no gap to explain: no stratum has rows from the reference and another group."
# Even a rare kind of pair gets this many, so that its variance can be estimated.
_FEWEST_PAIRS = 20


@dataclass(frozen=True)
class GapRows:
    """The people behind one gap. Each side's loadings, times their rows' mass, add up to 1.

    A row's outcome is its score or, for a rate, the entry of ``value`` for its confusion code. The
    ``reference``'s mean outcome minus the ``group``'s is the gap.
    """

    group: Members
    reference: Members
    value: Floats | None


def plan_gaps(measured: Measurement, reference: Any) -> tuple[Table, list[GapRows], list[Caveat]]:
    """Every compared group against the reference of its stratum."""
    groups = measured.groups
    if groups is None or not measured.n_compared:
        raise ValueError(_NO_GAP)
    subgroups = groups.subgroups
    own, base, _ = groups.against(reference)
    if not len(own):
        raise ValueError(_NO_GAP)
    table = _gap_table(groups, own, base, reference, measured.check.options.alpha)
    gaps = list(
        map(partial(_gap_rows, measured), subgroups.compared[own], subgroups.compared[base])
    )

    strata = dict.fromkeys(subgroups.stratum_names()[subgroups.compared])
    explained = set(table["stratum"])
    skipped = [stratum for stratum in strata if stratum not in explained]
    if not skipped:
        return table, gaps, []
    text = f"Not explained, since the reference group is not compared there: {listing(skipped)}."
    return table, gaps, [Caveat(text)]


def _gap_table(
    groups: ComparedGroups, own: Ints, base: Ints, reference: Any, alpha: float
) -> Table:
    """``own`` and ``base`` are positions among the compared subgroups."""
    subgroups = groups.subgroups
    pvalues = groups.estimates.equality_pvalues(own, base)
    # A reference that is chosen for its rate could have been any group, so every pair counts.
    family = groups.equality_pvalues if is_by_value(reference) else pvalues
    limits = groups.estimates.pair_intervals(base, own, alpha / len(family))

    names = subgroups.groups.name_array()[subgroups.groups.codes[subgroups.compared]]
    rate = groups.estimates.value
    return {
        "stratum": subgroups.stratum_names()[subgroups.compared[own]],
        "group": names[own],
        "reference": names[base],
        "rate": rate[own],
        "reference_rate": rate[base],
        "gap": rate[base] - rate[own],
        "gap_low": limits["difference_low"],
        "gap_high": limits["difference_high"],
        # Each pair's own p-value is in the family, but for rounding.
        "pvalue": holm(family, np.minimum(pvalues * (1 - ROUNDING), family.max())),
    }


def _gap_rows(measured: Measurement, subgroup: int, base: int) -> GapRows:
    groups = measured.groups
    assert groups is not None
    criterion = measured.check.criterion
    code = measured.codes
    design = measured.data.design
    mass = np.ones(len(code)) if design.mass is None else design.mass
    is_counted = np.ones(4, dtype=bool)
    if isinstance(criterion, RateCriterion):
        is_counted = list(criterion.conditions.values())[groups.subgroups.condition[base]].mask

    def side(at: int) -> Members:
        """Keep the rows that could be in the denominator, under either decision."""
        members = measured.members(at)
        # A confusion code is twice the true class, plus the decision.
        is_class_counted = is_counted.reshape(2, 2).any(axis=1)
        is_kept = is_class_counted[code[members.rows] // 2] & (mass[members.rows] > 0)
        rows = members.rows[is_kept]
        loading = members.loading[is_kept]
        return Members(rows, loading / (mass[rows] @ loading), members.chance[is_kept])

    sides = side(subgroup), side(base)
    if not isinstance(criterion, RateCriterion):
        return GapRows(*sides, None)

    # A rate is N / D, the mean of (counted and event) over the mean of (counted). With r and D
    # midway between the two sides, the difference of the rates is exactly the difference of
    # (N - r * counted) / D. For most criteria every row is counted.
    counted_shares = [(mass[s.rows] * s.loading) @ is_counted[code[s.rows]] for s in sides]
    midway = groups.all_estimates.value[[subgroup, base]].mean()
    value = np.where(is_counted, criterion.event.mask - midway, 0)
    return GapRows(*sides, value / np.mean(counted_shares))


@dataclass(frozen=True)
class DrawnPeople:
    """Each one's row, and which of that row's people it is. All have one confusion ``code``."""

    row: Ints
    place: Ints
    code: int


@dataclass(frozen=True)
class PairsOfKind:
    """Pairs with the same two confusion codes, which stand for ``share`` of all pairs."""

    group: DrawnPeople
    reference: DrawnPeople
    share: float

    @property
    def n_pairs(self) -> int:
        return len(self.group.row)


def draw_pairs(
    gap: GapRows, code: Ints, design: SampleDesign, n_pairs: int, rng: np.random.Generator
) -> list[PairsOfKind]:
    """About ``n_pairs`` pairs, stratified by the confusion ``code`` of their two rows.

    All pairs of one kind have the same total credit, and each kind's share is known. The estimates
    therefore add up to the gap exactly, whatever the weights and the numbers of rows.
    """
    mass = np.ones(len(code)) if design.mass is None else design.mass

    def by_code(side: Members) -> list[tuple[Ints, Floats, float]]:
        """List the rows with each code, how often each is to be drawn, and their share."""
        own_mass = mass[side.rows]
        own_code = code[side.rows]
        frequency = own_mass * side.chance
        parts = [np.flatnonzero(own_code == each) for each in np.flatnonzero(np.bincount(own_code))]
        return [
            (side.rows[at], frequency[at], float(own_mass[at] @ side.loading[at])) for at in parts
        ]

    def draw(rows: Ints, frequency: Floats, count: int) -> DrawnPeople:
        position, depth = _systematic_sample(frequency, count, rng)
        row = rows[position]
        n_people = 1 if design.counts is None else design.counts[row]
        return DrawnPeople(row, (depth * n_people).astype(np.int64), int(code[rows[0]]))

    kinds = []
    of_reference = by_code(gap.reference)
    for own_rows, own_frequency, own_share in by_code(gap.group):
        for other_rows, other_frequency, other_share in of_reference:
            share = own_share * other_share
            count = max(round(min(abs(share), 1) * n_pairs), _FEWEST_PAIRS)
            own = draw(own_rows, own_frequency, count)
            kinds.append(PairsOfKind(own, draw(other_rows, other_frequency, count), share))
    return kinds


def _systematic_sample(mass: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw positions as nearly in proportion to their mass as can be, and say how far into each."""
    order = rng.permutation(len(mass))
    ends = np.cumsum(mass[order])
    marks = (np.arange(count) + rng.random()) / count * ends[-1]
    marks = rng.permutation(marks)
    position = np.searchsorted(ends[:-1], marks, side="right")
    depth = 1 - (ends[position] - marks) / mass[order[position]]
    return order[position], np.clip(depth, 0, 1)
