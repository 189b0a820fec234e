"""Picking distinct findings among many overlapping subgroups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sklearn_wfair._estimates import Window
from sklearn_wfair._subgroups._counts import OutcomeCounts, count_subgroups, inside_and_rest
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair._subgroups._scores import excess_scores, signed_scores
from sklearn_wfair._typing import Bools, Floats, Ints

# For each of the two kinds: differences from the rest, and subgroups beyond one limit.
_MOST_FINDINGS = 20
# Moving a cut-off to suit the noise gains about this much log-likelihood. A range must do better
# than that to be named in place of a subgroup that needs no cut-off.
_CUTOFF_HANDICAP = 3.0
# Scores that differ by less than this share are tied.
_TIE = 1e-7

# From the counts of some subgroups and of their rests to a signed score for each.
_ScoreFunction = Callable[[OutcomeCounts, OutcomeCounts], Floats]
# From scores to their p-values, corrected for the search.
_PValueFunction = Callable[[Floats], Floats]


@dataclass(frozen=True)
class RateLimit:
    """How far a subgroup's rate may lie from the rest's or, if given, the ``reference`` rows'."""

    window: Window
    side: str = "both"
    reference: Bools | None = None


@dataclass(frozen=True)
class ScanFinding:
    """A subgroup, by its position in its family.

    ``broken_limit`` is the position of the first limit that it is shown to break, and
    ``compared_rate`` the rate that this limit compares it with.
    """

    family: int
    subgroup: int
    rate: float
    rest_rate: float
    score: float
    pvalue: float
    broken_limit: int | None = None
    compared_rate: float = np.nan


class SubgroupScan:
    """All families' subgroups in one list, each scored against the rest of the same rows."""

    def __init__(self, rows: ScanRows, families: Sequence[SubgroupFamily]) -> None:
        self.rows = rows
        self.families = families
        insides, rests = zip(*(count_subgroups(rows, each) for each in families), strict=True)
        self._inside = OutcomeCounts.concatenate(insides)
        self._rest = OutcomeCounts.concatenate(rests)
        self.scores = np.abs(signed_scores(self._inside, self._rest))

        sizes = [family.n_subgroups for family in families]
        self._family = np.repeat(np.arange(len(families)), sizes)
        self._position = np.concatenate([np.arange(size) for size in sizes])
        has_cutoff = np.array([family.has_cutoff for family in families])
        self._handicap = np.where(has_cutoff, _CUTOFF_HANDICAP, 0)[self._family]

    def findings(
        self, pvalues_of: _PValueFunction, alpha: float, limits: Sequence[RateLimit] = ()
    ) -> list[ScanFinding]:
        """The distinct subgroups that differ from the rest, and those that break a limit.

        The largest null score bounds every subgroup's error at once, so it also serves the tests
        against the limits.
        """
        significant = np.flatnonzero(pvalues_of(self.scores) <= alpha)
        if not len(significant):
            return []
        strength = self._pick(significant, signed_scores, lambda s: pvalues_of(s) <= alpha, [])

        # Each reference is one more comparison for every subgroup.
        compared_with = {None if e.reference is None else e.reference.tobytes() for e in limits}

        def is_shown(scores: Floats) -> Bools:
            return (scores > 0) & (pvalues_of(scores) * len(compared_with) <= alpha)

        broken: dict[int, tuple[int, float]] = {}
        for number, limit in enumerate(limits):
            reference = self._count_reference(limit)
            score = partial(_scores_beyond, limit, reference)
            scores = score(self._inside.take(significant), self._rest.take(significant))
            breaking = significant[is_shown(np.abs(scores))]
            # A wide finding within the limit may hold a narrow one beyond it, so search again.
            known = [subgroup for subgroup in strength if subgroup in breaking]
            for subgroup in [*known, *self._pick(breaking, score, is_shown, known)]:
                strength.setdefault(subgroup, float(self.scores[subgroup]))
                base = self._rest.rate[subgroup] if reference is None else reference.rate[0]
                broken.setdefault(subgroup, (number, float(base)))

        return [
            ScanFinding(
                int(self._family[subgroup]),
                int(self._position[subgroup]),
                float(self._inside.rate[subgroup]),
                float(self._rest.rate[subgroup]),
                own_strength,
                float(pvalues_of(np.array([own_strength]))[0]),
                *broken.get(subgroup, (None, np.nan)),
            )
            for subgroup, own_strength in strength.items()
        ]

    def _pick(
        self,
        subgroups: Ints,
        score: _ScoreFunction,
        is_significant: Callable[[Floats], Bools],
        known: list[int],
    ) -> dict[int, float]:
        """Those that stand without the rows of the ``known`` and of each other, with strengths."""
        picked: dict[int, float] = {}
        if not len(subgroups):
            return picked
        inside = self._inside.take(subgroups)
        rest = self._rest.take(subgroups)
        with_all_rows = score(inside, rest)
        is_left = np.ones(len(self.rows.event), dtype=bool)
        for subgroup in known:
            is_left &= ~self._rows_of(subgroup)

        weakest = np.inf
        while len(picked) < _MOST_FINDINGS:
            # A subgroup must differ in one direction, both with the rows set aside and without.
            without = with_all_rows
            if picked or known:
                own_mass, rest_mass = self._masses(is_left)
                without = score(
                    replace(inside, mass=own_mass[subgroups]),
                    replace(rest, mass=rest_mass[subgroups]),
                )
            strength = np.minimum(np.abs(with_all_rows), np.abs(without))
            is_eligible = (with_all_rows * without > 0) & is_significant(strength)
            if not is_eligible.any():
                break

            # A subgroup and its complement score alike. The smaller one is the finding, or the
            # one with the lower rate if they are equally large.
            merit = np.where(is_eligible, strength - self._handicap[subgroups], -np.inf)
            tied = np.flatnonzero(merit >= merit.max() - _TIE * strength.max())
            share = (inside.total / (inside.total + rest.total))[tied].round(9)
            best = tied[np.lexsort([inside.rate[tied].round(9), share])[0]]
            # A later finding is never given more weight than an earlier one that it depends on.
            weakest = min(weakest, float(strength[best]))
            picked[int(subgroups[best])] = weakest
            is_left &= ~self._rows_of(subgroups[best])
        return picked

    def _rows_of(self, subgroup: int) -> Bools:
        return self.families[int(self._family[subgroup])].rows_of(self._position[subgroup])

    def _masses(self, is_left: Bools) -> tuple[Floats, Floats]:
        """Each subgroup's mass by outcome, and its rest's, among these rows."""
        left = np.flatnonzero(is_left)
        mass = None if self.rows.design.mass is None else self.rows.design.mass[left]
        event = self.rows.event[left]
        sums = [
            inside_and_rest(own, replace(own, profile=own.profile[left]).by_outcome(mass, event))
            for own in self.families
        ]
        insides, rests = zip(*sums, strict=True)
        return np.concatenate(insides), np.concatenate(rests)

    def _count_reference(self, limit: RateLimit) -> OutcomeCounts | None:
        if limit.reference is None:
            return None
        halves = SubgroupFamily.of_parts(limit.reference.astype(np.intp), 2)
        return count_subgroups(self.rows, halves)[0].take(np.array([1]))


def _scores_beyond(
    limit: RateLimit, reference: OutcomeCounts | None, inside: OutcomeCounts, rest: OutcomeCounts
) -> Floats:
    """The evidence that each subgroup breaks the limit. It is negative below the limit.

    Rows that a subgroup shares with the reference make their rates more alike than is assumed
    here, which errs on the safe side.
    """
    base = rest if reference is None else reference.take(np.zeros(len(inside.mass), dtype=np.intp))
    scores = np.zeros(len(inside.mass))
    if limit.side != "above":
        scores -= excess_scores(base, inside, limit.window)
    if limit.side != "below":
        scores += excess_scores(inside, base, limit.window)
    return scores
