"""The gaps to explain, and random pairs of one person from each side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import holm
from sklearn_wfair._measure import Measurement, RateMeasurement, is_by_value
from sklearn_wfair._typing import ROUNDING, Bools, Floats, Ints, Table

_NO_GAP = "There is no gap to explain: no stratum has rows from the reference and another group."
# Even a rare kind of pair gets this many, so that its variance can be estimated.
_FEWEST_PAIRS = 20


@dataclass(frozen=True)
class GapRows:
    """The rows behind one gap.

    ``value`` gives an outcome for each of the four confusion codes. Its mean over
    ``reference_rows`` minus its mean over ``rows`` is the gap.
    """

    rows: Ints
    reference_rows: Ints
    value: Floats


def plan_gaps(measured: Measurement, reference: Any) -> tuple[Table, list[GapRows], list[Caveat]]:
    """Every compared group against the reference of its stratum."""
    if not (isinstance(measured, RateMeasurement) and measured.n_compared):
        raise ValueError(_NO_GAP)
    subgroups = measured.subgroups
    own, base, _ = measured.groups.against(reference)
    if not len(own):
        raise ValueError(_NO_GAP)
    table = _gap_table(measured, own, base, reference, measured.check.options.alpha)
    finder = _RowFinder(measured)
    gaps = list(map(finder.gap, subgroups.compared[own], subgroups.compared[base]))

    strata = dict.fromkeys(subgroups.stratum_names()[subgroups.compared])
    explained = set(table["stratum"])
    skipped = [stratum for stratum in strata if stratum not in explained]
    if not skipped:
        return table, gaps, []
    text = f"Not explained, since the reference group is not compared there: {listing(skipped)}."
    return table, gaps, [Caveat(text)]


def _gap_table(
    measured: RateMeasurement, own: Ints, base: Ints, reference: Any, alpha: float
) -> Table:
    """``own`` and ``base`` are positions among the compared subgroups."""
    groups = measured.groups
    subgroups = measured.subgroups
    pvalues = groups.estimates.equality_pvalues(own, base)
    # A reference that is chosen for its rate could have been any group, so every pair counts.
    family = groups.equality_pvalues if is_by_value(reference) else pvalues
    limits = groups.estimates.pair_intervals(base, own, alpha / len(family))

    names = subgroups.groups.name_array()[subgroups.groups.codes[subgroups.compared]]
    rate = subgroups.mass.rate[subgroups.compared]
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


class _RowFinder:
    """Finds subgroups' rows, having sorted all rows by control value and group once."""

    def __init__(self, measured: RateMeasurement) -> None:
        data = measured.data
        code = measured.codes
        self.subgroups = measured.subgroups
        self.criterion = measured.criterion
        self.code = code
        self.mass = np.ones(len(code)) if data.design.mass is None else data.design.mass
        self.n_groups = len(data.group_names)
        key = data.groups.codes.astype(np.intp)
        if data.controls:
            key += data.controls.codes.astype(np.intp) * self.n_groups
        self.order = np.argsort(key, kind="stable")
        self.sorted_key = key[self.order]

    def gap(self, subgroup: int, base: int) -> GapRows:
        conditions = list(self.criterion.conditions.values())
        is_counted = conditions[self.subgroups.condition[base]].mask
        rows = self._rows(subgroup, is_counted)
        base_rows = self._rows(base, is_counted)

        # A rate is N / D, the mean of (counted and event) over the mean of (counted). With r and D
        # midway between the two sides, the difference of the rates is exactly the difference of
        # (N - r * counted) / D. For most criteria every row is counted.
        counted_shares = [
            np.average(is_counted[self.code[side]], weights=self.mass[side])
            for side in (rows, base_rows)
        ]
        midway = self.subgroups.mass.rate[[subgroup, base]].mean()
        value = np.where(is_counted, self.criterion.event.mask - midway, 0)
        return GapRows(rows, base_rows, value / np.mean(counted_shares))

    def _rows(self, subgroup: int, is_counted: Bools) -> Ints:
        """The rows that could be in the subgroup's denominator, under either decision."""
        control = int(self.subgroups.control_codes[subgroup])
        key = control * self.n_groups + int(self.subgroups.groups.codes[subgroup])
        start, stop = np.searchsorted(self.sorted_key, [key, key + 1])
        rows = self.order[start:stop]
        # A confusion code is twice the true class, plus the decision.
        is_class_counted = is_counted.reshape(2, 2).any(axis=1)
        true_class = self.code[rows] // 2
        return np.asarray(rows[is_class_counted[true_class] & (self.mass[rows] > 0)])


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

    def by_code(rows: Ints) -> list[tuple[Ints, float]]:
        """The rows with each code, and their share of these rows."""
        parts = [rows[code[rows] == each] for each in np.unique(code[rows])]
        return [(part, float(mass[part].sum() / mass[rows].sum())) for part in parts]

    def draw(rows: Ints, count: int) -> DrawnPeople:
        row, depth = _systematic_sample(rows, mass, count, rng)
        n_people = 1 if design.counts is None else design.counts[row]
        return DrawnPeople(row, (depth * n_people).astype(np.int64), int(code[rows[0]]))

    kinds = []
    of_reference = by_code(gap.reference_rows)
    for own_rows, own_share in by_code(gap.rows):
        for other_rows, other_share in of_reference:
            share = own_share * other_share
            count = max(round(share * n_pairs), _FEWEST_PAIRS)
            kinds.append(PairsOfKind(draw(own_rows, count), draw(other_rows, count), share))
    return kinds


def _systematic_sample(
    rows: Ints, mass: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Rows as nearly in proportion to their mass as can be, and how far into each the draw fell."""
    rows = rng.permutation(rows)
    ends = np.cumsum(mass[rows])
    marks = (np.arange(count) + rng.random()) / count * ends[-1]
    marks = rng.permutation(marks)
    position = np.searchsorted(ends[:-1], marks, side="right")
    depth = 1 - (ends[position] - marks) / mass[rows[position]]
    return rows[position], np.clip(depth, 0, 1)
