"""Maps that move each group's scores part of the way to the groups' Wasserstein barycentre.

The barycentre's quantile function is the mean of the groups' own, weighted by their sizes. A score
at its group's quantile u goes to ``(1 - t) * score + t * barycentre(u)``, which keeps the order
within each group. The gap at every cut-off shrinks about in proportion to ``1 - t``.

References
----------
Chzhen, Denis, Hebiri, Oneto and Pontil (2020), "Fair regression with Wasserstein barycenters",
NeurIPS.
"""

from dataclasses import replace

import numpy as np

from sklearn_wfair._inputs import Grouping
from sklearn_wfair._repair._of_scores._search import ScoreCandidate
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import GroupTerm, PiecewiseLinear, through_maps
from sklearn_wfair._typing import ROUNDING, Floats

# The quantiles at which a map has its knots. A sample's extremes are too noisy to be among them.
_LEVELS = np.linspace(0.004, 0.996, 81)
# Knots are rounded to this many digits of the scores' range, which keeps the SQL readable.
_DIGITS = 9
# A group of fewer people than this has no quantiles to speak of, and its scores stay as they are.
_FEWEST_PEOPLE = 10


class BarycentreProgram:
    """``groups`` are the intersections of all the required attributes, and ``term`` names them."""

    def __init__(
        self, start: ScoreCandidate, sample: Sample, groups: Grouping, term: GroupTerm
    ) -> None:
        self._start = start
        self._sample = sample
        self._entry = groups.codes
        self._strength = 0.0
        card = start.transform.card
        amounts = np.vstack([card.amounts, np.zeros((term.size, 2))])
        self._card = replace(card, terms=(*card.terms, term), amounts=amounts)

        score = start.real
        self._decimals = _DIGITS - int(np.ceil(np.log10(np.abs(score).max())))
        self._quantiles: dict[int, Floats] = {}
        masses = []
        is_plain = sample.design.mass is None
        for code in np.flatnonzero(groups.sizes(sample.people) >= _FEWEST_PEOPLE).tolist():
            rows = np.flatnonzero(groups.codes == code)
            mass = sample.mass[rows]
            self._quantiles[code] = _quantiles(score[rows], None if is_plain else mass)
            masses.append(mass.sum())
        self._barycentre = (
            np.average(list(self._quantiles.values()), 0, masses) if masses else _LEVELS
        )

    def step(self, last: ScoreCandidate) -> ScoreCandidate | None:
        # Smirnov's bound reaches alpha at this many standard errors.
        excess = last.excess_over_margins(np.sqrt(-2 * np.log(last.alpha)))
        whole_gap = np.maximum(self._start.excess + self._start.room, last.errors)
        strength = float(np.clip(self._strength + (excess / whole_gap).max(), 0, 1))
        if strength == self._strength:
            return None
        self._strength = strength
        maps = tuple(map(self._map, range(self._card.terms[-1].size)))
        transform = replace(self._start.transform, card=self._card, maps=maps)
        score = transform.bounded(through_maps(maps, self._start.real, self._entry))
        return ScoreCandidate.of(transform, score, score, self._sample, last.alpha)

    def _map(self, entry: int) -> PiecewiseLinear | None:
        if entry not in self._quantiles:
            return None
        # Tied scores must stay together, and go to the middle of their quantiles.
        before, knot = np.unique(self._quantiles[entry].round(self._decimals), return_inverse=True)
        target = np.bincount(knot, self._barycentre) / np.bincount(knot)
        after = before + self._strength * (target - before)

        # Beyond the knots, scores keep their bounds, or else their proportions or differences.
        link = self._start.transform.link
        reach = np.abs(before).max() + np.ptp(before) or 1.0
        first = before[0] - reach, after[0] - reach
        last = before[-1] + reach, after[-1] + reach
        if link != "identity":
            first = 0.0, 0.0
            last = (1.0, 1.0) if link == "logit" else (2 * before[-1] or 1.0, 2 * after[-1] or 1.0)
        knots = np.array([first, *zip(before, after, strict=True), last])
        is_kept = np.ones(len(knots), dtype=bool)
        is_kept[[0, -1]] = first[0] < before[0], last[0] > before[-1]
        return PiecewiseLinear(*knots[is_kept].T)


def _quantiles(score: Floats, mass: Floats | None) -> Floats:
    """Invert the distribution function. Levels are lowered a little, for rounding."""
    levels = _LEVELS - ROUNDING
    if mass is None:
        return np.asarray(np.sort(score)[(levels * len(score)).astype(np.intp)])
    return np.asarray(np.quantile(score, levels, weights=mass, method="inverted_cdf"))
