"""Points that bring the groups' mean scores together, and keep the total.

With q a row's estimated chance of each group, its points are ``q @ tilt`` on the link's scale. Of
all changes that move the groups' expected means alike, this one is the nearest in Kullback-Leibler
divergence or, without a link, in squared error.

Each step solves ``min tilt' H tilt`` under the linearised contrasts, where H is the covariance of
q, weighted by how fast each score grows with its points. That is a least-distance program.

References
----------
Lawson and Hanson (1974), Solving Least Squares Problems, chapter 23.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from sklearn_wfair._repair._evidence import Evidence
from sklearn_wfair._repair._of_scores._search import ScoreCandidate
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import derivative, with_points
from sklearn_wfair._typing import ROUNDING, TINY, Floats

# Directions in which the chances have under this share of their largest variance are not used.
_LEAST_VARIANCE = 1e-8
# The real means move between these multiples of what the chances predict.
_RESPONSE_LIMITS = (0.3, 10.0)
# Points that differ by more than this on the log or logit scale, a factor of 400, are no repair.
_WIDEST_POINTS = 6.0
_NEWTON_STEPS = 8


class TiltProgram:
    """``start`` holds any recalibration, whose amounts are by the entries of the ``evidence``."""

    def __init__(self, start: ScoreCandidate, sample: Sample, evidence: Evidence) -> None:
        self._start = start
        self._sample = sample
        self._evidence = evidence
        self._link = start.transform.link
        self._tilt = np.zeros(evidence.loadings.shape[1])
        self._response = 1.0
        self._expected: tuple[Floats, Floats] | None = None

        # What each group's sum of scores adds to each contrast. Other criteria are only judged.
        blocks = []
        for check, groups in zip(sample.checks, start.groups, strict=True):
            subgroups = groups.subgroups
            columns = sample.first_column(check.by) + subgroups.groups.codes[subgroups.compared]
            mass = subgroups.mass.size[subgroups.compared]
            per_sum = np.eye(len(self._tilt))[columns] * (subgroups.mass.size.sum() / mass)[:, None]
            is_moved = check.criterion.name == "mean_score_parity"
            blocks.append(is_moved * (groups.contrasts.as_inequalities()[0] @ per_sum))
        self._contrasts = np.vstack(blocks)
        self._is_moved = self._contrasts.any(axis=1)

    def step(self, last: ScoreCandidate) -> ScoreCandidate | None:
        if self._expected is not None:
            # Learn how strongly the real means answered the last step.
            earlier, change = self._expected
            response = (last.excess - earlier) @ change / np.maximum(change @ change, TINY)
            self._response = float(np.clip(response, *_RESPONSE_LIMITS))

        weight = self._sample.mass * derivative(self._link, last.real)
        chances = self._evidence.chances - np.average(self._evidence.chances, 0, weight)
        covariance = (chances.T * weight) @ chances
        effect = self._contrasts @ covariance
        limits = self._response * effect @ self._tilt - last.excess_over_margins(-ndtri(last.alpha))
        tilt = _least_distance(
            covariance, self._response * effect[self._is_moved], limits[self._is_moved]
        )
        if tilt is None:
            return None
        self._expected = last.excess, effect @ (tilt - self._tilt)
        self._tilt = tilt
        return self._candidate()

    def points(self) -> Floats:
        """Give each entry's points, after one step from the start."""
        self.step(self._start)
        return self._evidence.monotone_points(self._tilt)

    def _candidate(self) -> ScoreCandidate | None:
        evidence = self._evidence
        start = self._start
        card = start.transform.card
        unit = 10.0**card.decimals
        amounts = np.zeros((len(evidence.loadings), 2))
        amounts[:, 0] = (evidence.monotone_points(self._tilt) * unit).round()
        if evidence.monotone is not None:
            evidence.monotone[0].enforce(amounts, 1.0)
        points = evidence.design @ amounts[:, 0] / unit
        if self._link != "identity" and np.ptp(points) > _WIDEST_POINTS:
            return None

        offset = round(self._offset(points), card.decimals)
        real = left_out = with_points(self._link, start.real, points + offset)
        if evidence.left_out is not None:
            left_out = with_points(self._link, real, evidence.left_out[:, :-1] @ self._tilt)
        amounts += card.amounts if card.terms else 0
        card = replace(card, terms=evidence.terms, amounts=amounts)
        transform = replace(start.transform, card=card, offset=offset)
        return ScoreCandidate.of(transform, real, left_out, self._sample, start.alpha)

    def _offset(self, points: Floats) -> float:
        """Solve for the common points that keep the total, by Newton's method."""
        mass = self._sample.mass
        score = self._start.real
        offset = -float(mass @ points)
        for _ in range(_NEWTON_STEPS):
            moved = with_points(self._link, score, points + offset)
            offset -= float(mass @ (moved - score) / (mass @ derivative(self._link, moved)))
        return float(offset)


def _least_distance(covariance: Floats, matrix: Floats, limits: Floats) -> Floats | None:
    """Minimise ``x' covariance x`` subject to ``matrix @ x <= limits``; None if no x does that."""
    variances, axes = np.linalg.eigh(covariance)
    is_used = variances > _LEAST_VARIANCE * variances[-1]
    if not is_used.any() or not np.isfinite(limits).all():
        return None
    whitening = axes[:, is_used] / np.sqrt(variances[is_used])
    normals = matrix @ whitening
    lengths = np.maximum(np.linalg.norm(normals, axis=1), TINY)
    distances = limits / lengths
    scale = max(-distances.min(), ROUNDING)
    system = -np.vstack([normals.T / lengths, distances / scale])
    target = np.eye(len(system))[-1]
    residual = system @ nnls(system, target)[0] - target
    if -residual[-1] < ROUNDING:
        return None
    return np.asarray(whitening @ residual[:-1] * (scale / -residual[-1]))
