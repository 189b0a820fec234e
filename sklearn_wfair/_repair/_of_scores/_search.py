"""The search for the weakest change of the scores that can be certified.

1. Measure the candidate's scores as the audit would, each without its own row's part in the points.
2. It is certified if the contrasts' chances of a breach add up to at most alpha. That sum is a
   union bound, since a search may leave several contrasts at their limits.
3. Otherwise, or if there is room to spare, set each contrast's margin to the number of standard
   errors that would just do, and take a Newton step toward those margins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, cast

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._measure import Check, ComparedGroups, Measurement, Outputs, measure
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import ScoreTransform
from sklearn_wfair._typing import TINY, Floats

_MOST_ROUNDS = 12
# The search aims this many standard errors inside the limits.
_AIM = 0.05
# It stops within this many, or this share of the first gap, and settles for more each round.
_CLOSE_ENOUGH = 0.15
_CLOSE_SHARE = 0.005
_IMPATIENCE = 0.03
# A margin is capped at this share of the room that equal groups would leave.
_MOST_OF_THE_ROOM = 0.98


@dataclass(frozen=True)
class ScoreCandidate:
    """A rule with its ``real`` scores, and the measurements of those that stand for new people."""

    transform: ScoreTransform
    real: Floats
    measurements: list[Measurement]
    alpha: float

    @classmethod
    def of(
        cls, transform: ScoreTransform, real: Floats, left_out: Floats, sample: Sample, alpha: float
    ) -> Self:
        return cls(transform, real, measure_scores(sample.checks, left_out), alpha)

    @cached_property
    def groups(self) -> list[ComparedGroups]:
        return [cast(ComparedGroups, each.groups) for each in self.measurements]

    @cached_property
    def excess(self) -> Floats:
        return self._by_contrast("excess")

    @cached_property
    def errors(self) -> Floats:
        return np.maximum(self._by_contrast("excess_error"), TINY)

    @cached_property
    def room(self) -> Floats:
        """By how much each contrast would hold if its two groups were alike."""
        parts = []
        for each in self.groups:
            high, low = each.contrasts.listed()
            middle = (each.estimates.value[high] + each.estimates.value[low]) / 2
            parts.append(-each.contrasts.window.excess(middle, middle))
        return np.concatenate(parts)

    @cached_property
    def shortfall(self) -> float:
        """By about how many standard errors it misses a certificate; negative if it has one."""
        chance = self._by_contrast("chance_of_breach").sum()
        if chance < 0.5:
            return float(ndtri(max(chance, TINY)) - ndtri(self.alpha))
        return float(max((self.excess / self.errors).max(), 0) - ndtri(self.alpha))

    @property
    def is_certified(self) -> bool:
        return self.shortfall <= 0

    def excess_over_margins(self, first_margin: float) -> Floats:
        """Say how far each contrast is from the margin that the next rule should keep."""
        reached = (-self.excess / self.errors).min()
        margin = reached + self.shortfall if reached > 1 else first_margin
        margins = np.minimum((margin + _AIM) * self.errors, _MOST_OF_THE_ROOM * self.room)
        return np.asarray(self.excess + margins)

    def _by_contrast(self, method: str) -> Floats:
        return np.concatenate(
            [
                getattr(each.estimates, method)(each.contrasts.window, *each.contrasts.listed())
                for each in self.groups
            ]
        )


def measure_scores(checks: Sequence[Check], score: Floats) -> list[Measurement]:
    return [measure(check, Outputs.of_scores(score, check.pos_label)) for check in checks]


class ScoreProgram(Protocol):
    def step(self, last: ScoreCandidate) -> ScoreCandidate | None:
        """Give the next candidate, or None if the program can go no further."""
        ...


def weakest_certified(start: ScoreCandidate, program: ScoreProgram) -> ScoreCandidate:
    """Give the certified candidate with least to spare, or else the nearest to a certificate."""
    tried = [start]
    close = max(_CLOSE_ENOUGH, _CLOSE_SHARE * start.shortfall)
    while not start.is_certified and len(tried) <= _MOST_ROUNDS:
        candidate = program.step(tried[-1])
        if candidate is None:
            break
        tried.append(candidate)
        if 0 <= -candidate.shortfall < close + _IMPATIENCE * len(tried):
            break
    return min(tried, key=lambda each: (not each.is_certified, abs(each.shortfall)))
