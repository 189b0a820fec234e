"""Exact distances for a score that is affine in the numbers and additive in the categories."""

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._methods._base import (
    DistanceProblem,
    Method,
    Solutions,
    rows_per_chunk,
    slices,
)
from sklearn_wfair.distance._models._decision_rule import RuleDecisions
from sklearn_wfair.distance._models._linear import linear_margin
from sklearn_wfair.distance._space._norms import DUAL_NORM, steepest_ascent, vector_norm

# A move overshoots the boundary by the rounding error, times this for each failed attempt.
OVERSHOOT_GROWTH = 4
MOST_ATTEMPTS = 40
# A sum's rounding error, in units of its terms' last digit. It is generous, to save attempts.
_ROUNDING_UNITS = 16
# A gain this near the gap may reach the boundary exactly, which only predict can judge.
_TIE = 1e-6


class AffineScore:
    """A linear model's score, restated on the axes of the space.

    Attributes
    ----------
    gap : ndarray of shape (n_samples,)
        How far each row's score is from the threshold.
    weights : ndarray of shape (n_numeric,)
        The change in score for a move of cost 1 along each numeric axis.
    """

    def __init__(self, problem: DistanceProblem, margin: Floats, slopes: Floats) -> None:
        self._problem = problem
        self.gap = np.abs(margin)
        self.weights = slopes * problem.space.numeric.unit
        self._level_scores = [self._score_levels(a) for a, _ in problem.space.categorical_axes()]

    def _score_levels(self, axis: int) -> Floats:
        """The score at each level of one categorical axis, up to a constant."""
        rule = self._problem.rule
        space = self._problem.space
        rows = np.zeros(space.categorical[axis - space.n_numeric].n_levels, dtype=np.intp)
        points = space.origins(rows)
        points[:, axis] = np.arange(len(rows))
        return linear_margin(RuleDecisions(rule, space.to_rows(rows, points), None))

    def best_levels(self, rows: Ints) -> tuple[Ints, Floats]:
        """The levels that take each row's score furthest towards the threshold, and how far.

        The shapes are (n_rows, n_categorical) and (n_rows,).
        """
        axes = self._problem.space.categorical
        direction = self._problem.direction(rows)
        levels = np.empty((len(rows), len(axes)), dtype=np.intp)
        total = np.zeros(len(rows))
        for i, (axis, scores) in enumerate(zip(axes, self._level_scores, strict=True)):
            highest = np.where(axis.is_allowed, scores, -np.inf).argmax()
            lowest = np.where(axis.is_allowed, scores, np.inf).argmin()
            own = axis.codes[rows]
            best = np.where(direction > 0, highest, lowest)
            gain = direction * (scores[best] - scores[own])
            helps = (gain > 0) & axis.is_allowed[best] & ~axis.is_missing[own]
            levels[:, i] = np.where(helps, best, own)
            total += np.where(helps, gain, 0.0)
        return levels, total

    def rounding_error(self, rows: Ints, origins: Floats) -> Floats:
        """About the largest error with which the model computes each row's score."""
        space = self._problem.space
        terms = origins[:, : space.n_numeric] / space.numeric.unit * self.weights
        size = self.gap[rows] + np.nansum(np.abs(terms), axis=1)
        return _ROUNDING_UNITS * space.precision * np.where(size > 0, size, 1.0)


class LinearMethod(Method):
    """The distance to a hyperplane, with or without a change of categories.

    Moving the numbers by a cost of 1 changes the score by at most the dual norm of the weights.
    Changing categories costs ``delta`` however many change, so only the best levels matter. With
    ``gain`` for what they add to the score, a row's distance is::

        min(gap / dual_norm, delta + max(gap - gain, 0) / dual_norm)

    The weights of a row's missing values are left out of its dual norm.

    References
    ----------
    Mangasarian (1999). Arbitrary-norm separating plane. Operations Research Letters 24, 15-23.
    """

    exact = True
    is_slow = False

    def __init__(self, problem: DistanceProblem, score: AffineScore) -> None:
        self.problem = problem
        self._score = score
        self.chunk_size = rows_per_chunk(problem.space.n_axes)
        self._distance, self._changes_levels = self._distances()

    def closed_form_distances(self) -> Floats:
        return self._distance

    def n_dense_columns(self) -> int:
        return 0 if self.problem.space.norm == 1 else int(np.count_nonzero(self._score.weights))

    def solve(self, rows: Ints, limit: Floats) -> Solutions:
        problem = self.problem
        space = self.problem.space
        score = self._score
        points = space.origins(rows)
        distance = self._distance[rows]
        levels, gain = score.best_levels(rows)
        changes_levels = self._changes_levels[rows]
        points[changes_levels, space.n_numeric :] = levels[changes_levels]
        gap = score.gap[rows] - np.where(changes_levels, gain, 0.0)

        numbers = points[:, : space.n_numeric].copy()
        unit_move = self._unit_moves(np.isfinite(numbers)) * problem.direction(rows)[:, None]
        # The boundary itself may belong to either side, so go past it until predict agrees.
        overshoot = score.rounding_error(rows, points)
        pending = np.flatnonzero(np.isfinite(distance))
        for _ in range(MOST_ATTEMPTS):
            change = np.maximum(gap + overshoot, 0.0)[pending, None]
            points[pending, : space.n_numeric] = numbers[pending] + change * unit_move[pending]
            pending = pending[~problem.flips(rows[pending], points[pending])]
            if len(pending) == 0:
                problem.undo_needless_changes(rows, points, range(space.n_numeric, space.n_axes))
                return Solutions(distance, space.as_stored(points), np.ones(len(rows), dtype=bool))
            overshoot *= OVERSHOOT_GROWTH
        raise boundary_error(rows[pending])

    def _distances(self) -> tuple[Floats, Bools]:
        """Every row's distance, and whether its cheapest move changes categories."""
        space = self.problem.space
        gap = self._score.gap
        rows = np.arange(len(gap))
        rate = self._dual_norms(rows)
        by_numbers = _divide(gap, rate)
        if not space.categorical:
            return by_numbers, np.zeros(len(rows), dtype=bool)
        levels, gain = self._score.best_levels(rows)
        rest = np.where(gain > gap, 0.0, _divide(np.abs(gap - gain), rate))
        # With no number to break a tie, only predict knows which side the boundary is on.
        tied = np.flatnonzero((rate == 0) & np.isclose(gain, gap, rtol=_TIE, atol=0))
        points = space.origins(tied)
        points[:, space.n_numeric :] = levels[tied]
        rest[tied] = np.where(self.problem.flips(tied, points), 0.0, np.inf)
        return np.minimum(by_numbers, space.delta + rest), space.delta + rest < by_numbers

    def _dual_norms(self, rows: Ints) -> Floats:
        """Each row's dual norm, over the numbers that it has."""
        space = self.problem.space
        weights = self._score.weights
        if not space.features.has_missing_numbers:
            return np.full(len(rows), self._dual_norm(weights))
        blocks = (
            space.features.numbers(rows[at], space.numeric.columns)
            for at in slices(len(rows), self.chunk_size)
        )
        return np.concatenate([self._dual_norm(weights * np.isfinite(block)) for block in blocks])

    def _dual_norm(self, weights: Floats) -> Floats:
        # Squares of very large or small weights would leave the range of a float.
        largest = np.abs(self._score.weights).max(initial=0.0) or 1.0
        order = DUAL_NORM[self.problem.space.norm]
        return np.asarray(largest * vector_norm(np.abs(weights) / largest, order))

    def _unit_moves(self, is_present: Bools) -> Floats:
        """For each row, the cheapest change of its numbers that raises the score by 1."""
        space = self.problem.space
        weights = self._score.weights * is_present
        rate = self._dual_norm(weights)[:, None]
        rate[rate == 0] = 1.0
        return np.asarray(steepest_ascent(weights, space.norm) / rate * space.numeric.unit)


def boundary_error(rows: Ints) -> RuntimeError:
    return RuntimeError(
        f"predict did not change across the linear boundary for {len(rows)} rows, the first at "
        f'position {rows[0]}. Use cost="score".'
    )


def _divide(gap: Floats, rate: Floats) -> Floats:
    return np.asarray(np.divide(gap, rate, out=np.full(len(gap), np.inf), where=rate > 0))
