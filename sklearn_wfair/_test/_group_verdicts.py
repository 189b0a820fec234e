"""Which groups fail, and which are shown to meet the requirement.

A group answers for the contrasts in which it is the disadvantaged side or, where
that is unknown, as with a price, on either side. It is "violated" if it
fails against any group, and "satisfied" only if it is shown to hold against all. Neither depends
on the reference that a table shows it beside.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from sklearn_wfair._inference import Claim, Verdict, errors_to_detect, verdict_of
from sklearn_wfair._measure import ComparedGroups
from sklearn_wfair._typing import Array, Bools, Floats, Ints, Table

# The normal approximation can ask for fewer rows than have just failed to settle a contrast.
_LEAST_GROWTH = 1.5
# An excess this small is on the window's edge, where no number of rows settles it.
_ON_EDGE = 1e-9


@dataclass(frozen=True)
class WholeTest:
    """What the whole test showed, which limits what may be said of one group.

    ``n_tests`` is the number of tests that share ``alpha``. ``may_satisfy`` is False if the
    rows cannot support "satisfied" for any group.
    """

    alpha: float
    verdict: Verdict
    may_satisfy: bool
    n_tests: int = 1

    def level_to_fail(self, n_pairs: int) -> float:
        return self.alpha / (max(n_pairs, 1) * self.n_tests)

    def level_to_hold(self, n_pairs: int) -> float:
        """Unless the whole test shows it, a pair is held to the level of its interval."""
        return self.alpha / (2 * n_pairs) if n_pairs > 1 else self.alpha


@dataclass(frozen=True)
class GroupVerdicts:
    """For each compared subgroup: its verdict, and the furthest one that it fails against or -1.

    ``verdict`` is "reference" for the group that the others are held to, unless it fails itself.
    ``own_verdict`` is not. ``rows_needed`` are those that would settle an inconclusive one.
    """

    verdict: Array
    own_verdict: Array
    fails_against: Ints
    rows_needed: Table


def group_verdicts(groups: ComparedGroups, whole: WholeTest) -> GroupVerdicts:
    contrasts = groups.contrasts
    n_subgroups = len(contrasts.strata.stratum)
    position = np.arange(n_subgroups)
    is_high_side = contrasts.side == "above" or (contrasts.is_two_sided and groups.higher_is_worse)
    marks_both = contrasts.is_two_sided and not groups.has_direction

    def sides(high: Ints, low: Ints) -> list[tuple[Ints, Ints]]:
        """Say who answers for these contrasts, and against whom."""
        if marks_both:
            return [(low, high), (high, low)]
        return [(high, low) if is_high_side else (low, high)]

    # For each subgroup, find its most clearly broken contrast, the widest of those that are shown
    # to be broken, and its least clearly held one.
    broken = _Extreme(n_subgroups)
    widest = _Extreme(n_subgroups)
    doubtful = _Extreme(n_subgroups)
    for high, low, beyond in _beyond_pvalues(groups, whole):
        shown = beyond <= whole.level_to_fail(contrasts.n_pairs)
        gap = groups.estimates.differences(high[shown], low[shown])
        for own, other in sides(high, low):
            broken.update(own, other, -beyond)
            widest.update(own[shown], other[shown], gap)
    if contrasts.can_be_shown:
        for high, low in contrasts.batches():
            within = _within_pvalues(groups, high, low, whole)
            for own, other in sides(high, low):
                doubtful.update(own, other, within)

    beyond = np.where(broken.partner >= 0, -broken.value, 1.0)
    within = np.where(doubtful.partner >= 0, doubtful.value, 1.0)
    verdict = _verdicts(beyond, within, whole, contrasts.n_pairs)
    fails_against = np.where(verdict == "violated", widest.partner, -1)

    # The rows needed are those for the contrast in most doubt, or else against the best-off group.
    partner = doubtful.partner
    if not contrasts.can_be_shown:
        others, best, _ = groups.against(groups.best_off)
        partner[others] = best
    has_partner = partner >= 0
    rows_needed = _rows_needed(groups, position, np.where(has_partner, partner, position), whole)
    is_open = has_partner & (verdict == "inconclusive")
    rows_needed = {name: np.where(is_open, rows, np.nan) for name, rows in rows_needed.items()}

    own_verdict = verdict.copy()
    if contrasts.reference is None:
        best_off = groups.extremes(groups.best_off)
        is_reference = np.isin(position, best_off) & (verdict != "violated")
        verdict[is_reference] = "reference"
    else:
        # Against a named reference, each other group answers for its pair in both directions.
        base = contrasts.reference[contrasts.strata.stratum]
        others = np.flatnonzero(base != position)
        pairs = pair_verdicts(groups, others, base[others], whole)
        verdict[others] = pairs["verdict"]
        for name, rows in rows_needed.items():
            rows[others] = pairs[name]
            rows[contrasts.reference] = np.nan
        verdict[(base == position) & (verdict != "violated")] = "reference"
    return GroupVerdicts(verdict, own_verdict, fails_against, rows_needed)


def pair_verdicts(groups: ComparedGroups, group: Ints, base: Ints, whole: WholeTest) -> Table:
    """Each pair's own verdict, in the directions that the requirement limits, and rows needed."""
    contrasts = groups.contrasts
    estimates = groups.estimates
    beyond = np.ones(len(group))
    within = np.zeros(len(group))
    is_limited = np.zeros(len(group), dtype=bool)
    for high, low in ((base, group), (group, base)):
        applies = contrasts.includes(high, low)
        is_limited |= applies
        if contrasts.can_be_shown:
            z = estimates.excess_z(contrasts.window, high, low, Claim.BEYOND)
            beyond = np.where(applies, np.minimum(beyond, ndtr(-z)), beyond)
            held = _within_pvalues(groups, high, low, whole)
            within = np.where(applies, np.maximum(within, held), within)
    if not contrasts.can_be_shown:
        beyond = np.where(is_limited, estimates.equality_pvalues(group, base), 1.0)
        within = np.ones(len(group))
    if contrasts.n_pairs == 1:
        beyond = np.zeros(len(group))  # The whole test is the test of this pair.
    verdict = _verdicts(beyond, within, whole, contrasts.n_pairs)
    verdict[~is_limited] = "not compared"
    rows_needed = _rows_needed(groups, group, base, whole)
    is_open = verdict == "inconclusive"
    return {"verdict": verdict} | {
        name: np.where(is_open, rows, np.nan) for name, rows in rows_needed.items()
    }


class _Extreme:
    """For each subgroup, the largest value among its contrasts so far, and that one's partner."""

    def __init__(self, n_subgroups: int) -> None:
        self.value = np.full(n_subgroups, -np.inf)
        self.partner = np.full(n_subgroups, -1)

    def update(self, own: Ints, other: Ints, value: Floats) -> None:
        np.maximum.at(self.value, own, value)
        is_largest = value == self.value[own]
        self.partner[own[is_largest]] = other[is_largest]


def _beyond_pvalues(groups: ComparedGroups, whole: WholeTest) -> list[tuple[Ints, Ints, Floats]]:
    """Batches of the contrasts that could be shown broken, with their uncorrected p-values."""
    if whole.verdict != "violated":
        return []
    contrasts = groups.contrasts
    estimates = groups.estimates
    if contrasts.n_pairs == 1:
        # The whole test is the test of this pair. It failed in the direction of the larger gap.
        high, low = contrasts.listed()
        wider = estimates.differences(high, low).argmax(axis=0, keepdims=True)
        return [(high[wider], low[wider], np.zeros(1))]
    if contrasts.can_be_shown:
        return [
            (high, low, ndtr(-estimates.excess_z(contrasts.window, high, low, Claim.BEYOND)))
            for high, low in contrasts.batches()
        ]
    left, right = (np.concatenate(side) for side in zip(*contrasts.pairs(), strict=True))
    is_higher = estimates.differences(left, right) >= estimates.differences(right, left)
    high = np.where(is_higher, left, right)
    low = np.where(is_higher, right, left)
    return [(high, low, groups.equality_pvalues)]


def _within_pvalues(groups: ComparedGroups, high: Ints, low: Ints, whole: WholeTest) -> Floats:
    if whole.verdict == "satisfied":
        return np.zeros(len(high))
    estimates = groups.estimates
    pvalues = ndtr(estimates.excess_z(groups.contrasts.window, high, low, Claim.WITHIN))
    too_few = estimates.has_too_few_clusters()
    is_unreliable: Bools = too_few[high] | too_few[low] | (not whole.may_satisfy)
    # Adding 1 rules "satisfied" out, and keeps the order of the contrasts.
    return np.asarray(pvalues + is_unreliable)


def _verdicts(beyond: Floats, within: Floats, whole: WholeTest, n_pairs: int) -> Array:
    """Verdicts from uncorrected p-values. None is "violated" unless the whole test is."""
    if whole.verdict != "violated":
        beyond = np.ones(len(beyond))
    beyond = beyond * whole.alpha / whole.level_to_fail(n_pairs)
    within = within * whole.alpha / whole.level_to_hold(n_pairs)
    verdicts = [verdict_of(*pvalues, whole.alpha) for pvalues in zip(beyond, within, strict=True)]
    return np.array(verdicts, dtype=object)


def _rows_needed(groups: ComparedGroups, group: Ints, other: Ints, whole: WholeTest) -> Table:
    """The rows of ``group`` that would settle each pair four times in five, if all groups grew.

    ``rows_needed`` takes the observed excess for the true one, and is very noisy near the limit.
    ``rows_needed_low`` and ``rows_needed_high`` take the ends of the excess's interval.
    """
    contrasts = groups.contrasts
    estimates = groups.estimates
    window = contrasts.window
    is_lower = estimates.differences(other, group) >= estimates.differences(group, other)
    if not contrasts.is_two_sided:
        is_lower = contrasts.includes(other, group)
    high = np.where(is_lower, other, group)
    low = np.where(is_lower, group, other)
    excess = estimates.excess(window, high, low)
    error = estimates.excess_error(window, high, low)

    n_sides = 1 if contrasts.can_be_shown else 2
    to_fail = whole.level_to_fail(contrasts.n_pairs) / n_sides
    level = np.where(excess > 0, to_fail, whole.level_to_hold(contrasts.n_pairs))
    detectable = errors_to_detect(level) * error
    n_rows = groups.subgroups.people.size[groups.subgroups.compared[group]]

    can_settle = whole.may_satisfy & estimates.is_settled_by_rows(window, high, low)

    def rows_for(distance: Floats, least_growth: float) -> Floats:
        growth = np.full(len(group), np.inf)
        np.divide(detectable**2, distance**2, out=growth, where=distance > _ON_EDGE)
        return np.where(can_settle, np.ceil(n_rows * np.maximum(growth, least_growth)), np.nan)

    margin = -ndtri(whole.alpha / 2) * error
    return {
        "rows_needed": rows_for(np.abs(excess), _LEAST_GROWTH),
        "rows_needed_low": rows_for(np.abs(excess) + margin, 0),
        "rows_needed_high": rows_for(np.abs(excess) - margin, _LEAST_GROWTH),
    }
