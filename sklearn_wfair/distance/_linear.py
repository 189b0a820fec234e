"""Exact distances for a model whose score is affine in the numbers and additive in categories."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair._unmodified import is_unmodified
from sklearn_wfair.distance._link import decision_threshold
from sklearn_wfair.distance._method import Found, Method, Problem, rows_per_chunk
from sklearn_wfair.distance._norms import DUAL_NORM, unit_ascent, vector_norm
from sklearn_wfair.distance._rule import Decisions, Rule, checked_margin
from sklearn_wfair.distance._space import Space
from sklearn_wfair.distance._trace import Trace

_LINEAR_MODELS = (
    LinearDiscriminantAnalysis,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    svm.LinearSVC,
)


def is_linear(rule: Rule) -> bool:
    """Whether the decision is a known threshold on a linear function of the model's features."""
    model = rule.model
    linear = is_unmodified(model, *_LINEAR_MODELS) or (
        is_unmodified(model, svm.SVC, svm.NuSVC) and model.kernel == "linear"
    )
    return linear and rule.transparent and decision_threshold(rule) is not None


def linear_weights(rule: Rule, trace: Trace, space: Space) -> Floats | None:
    """The score's slope in each movable numeric column, or None if it has no closed form."""
    if not is_linear(rule) or trace.slopes is None or trace.tangled[space.columns].any():
        return None
    coef: Any = rule.model.coef_
    coef = coef.toarray() if sparse.issparse(coef) else coef
    weights = (trace.slopes @ np.asarray(coef, dtype=np.float64).ravel())[space.numeric]
    return weights if np.isfinite(weights).all() else None


class LinearMethod(Method):
    """The score's gap over the dual norm of its weights, with or without new categories."""

    exact = True
    is_slow = False

    def __init__(self, problem: Problem, decisions: Decisions, weights: Floats) -> None:
        self.problem = problem
        rule, space = problem.rule, problem.space
        self.chunk_size = rows_per_chunk(len(space.columns))
        _, margin = checked_margin(decisions)
        if rule.response != "decision_function":
            score = rule.score(decisions.features, "decision_function").astype(np.float64)
            margin = score - np.float64(decision_threshold(rule))
        self._gap = np.abs(margin)
        self._weights = weights * space.unit
        self._level_scores = [self._score_levels(i) for i in range(len(space.levels))]
        self._distance, self._recategorize = self._solve()

    def distances(self, n_jobs: int | None, verbose: int) -> tuple[Floats, Bools]:
        return self._distance, np.zeros(len(self._distance), dtype=bool)

    def find(self, rows: Ints) -> Found:
        space = self.problem.space
        points = space.points(rows)
        distance = self._distance[rows]
        codes, gain = self._best_categories(rows)
        recategorize = self._recategorize[rows]
        points[recategorize, space.n_numeric :] = codes[recategorize]
        gap = self._gap[rows] - np.where(recategorize, gain, 0.0)

        numbers = points[:, : space.n_numeric].copy()
        heading = self._heading(np.isfinite(numbers)) * self.problem.direction(rows)[:, None]
        # The boundary itself may belong to either side: overshoot by the score's rounding error.
        size = self._gap[rows] + np.nansum(np.abs(numbers / space.unit * self._weights), axis=1)
        overshoot = 16 * space.precision * np.where(size > 0, size, 1.0)
        pending = np.flatnonzero(np.isfinite(distance))
        for _ in range(40):
            rise = np.maximum(gap + overshoot, 0.0)[pending, None]
            points[pending, : space.n_numeric] = numbers[pending] + rise * heading[pending]
            pending = pending[~self.problem.flips(rows[pending], points[pending])]
            if len(pending) == 0:
                self.problem.undo_needless(rows, points, range(space.n_numeric, points.shape[1]))
                return Found(distance, space.rounded(points), np.zeros(len(rows), dtype=bool))
            overshoot *= 4
        raise RuntimeError(
            f"predict did not change across the linear boundary for {len(pending)} rows, the "
            f'first at position {rows[pending[0]]}. Use cost="score".'
        )

    def _solve(self) -> tuple[Floats, Bools]:
        space = self.problem.space
        rows = np.arange(space.table.n_rows)
        rate = self._rates(rows)
        distance = _length(self._gap, rate)
        if not space.levels:
            return distance, np.zeros(len(rows), dtype=bool)
        codes, gain = self._best_categories(rows)
        rest = np.where(gain > self._gap, 0.0, _length(np.abs(self._gap - gain), rate))
        # With no number to break a tie, only predict knows which side the boundary is on.
        tied = np.flatnonzero((rate == 0) & np.isclose(gain, self._gap, rtol=1e-6, atol=0))
        points = space.points(tied)
        points[:, space.n_numeric :] = codes[tied]
        rest[tied] = np.where(self.problem.flips(tied, points), 0.0, np.inf)
        return np.minimum(distance, space.delta + rest), space.delta + rest < distance

    def _rates(self, rows: Ints) -> Floats:
        """How far the score can move for a cost of 1, using the numbers that each row has."""
        space = self.problem.space
        if not space.table.has_missing_numbers():
            return np.full(len(rows), self._dual_norm(self._weights))
        chunks = np.split(rows, range(self.chunk_size, len(rows), self.chunk_size))
        present = (np.isfinite(space.table.numbers(chunk, space.numeric)) for chunk in chunks)
        return np.concatenate([self._dual_norm(self._weights * mask) for mask in present])

    def _dual_norm(self, weights: Floats) -> Floats:
        # Squares of very large or small weights would leave the range of a float.
        largest = np.abs(self._weights).max(initial=0.0) or 1.0
        order = DUAL_NORM[self.problem.space.norm]
        return np.asarray(largest * vector_norm(np.abs(weights) / largest, order))

    def _heading(self, present: Bools) -> Floats:
        """For each row, the cheapest change of its numbers that raises the score by 1."""
        space = self.problem.space
        weights = self._weights * present
        rate = self._dual_norm(weights)[:, None]
        rate[rate == 0] = 1.0
        return np.asarray(unit_ascent(weights, space.norm) / rate * space.unit)

    def _score_levels(self, index: int) -> Floats:
        """The score at each level of one categorical column, up to a constant."""
        rule, space = self.problem.rule, self.problem.space
        rows = np.zeros(len(space.levels[index].values), dtype=np.intp)
        points = space.points(rows)
        points[:, space.n_numeric + index] = np.arange(len(rows))
        features = rule.transform(space.build(rows, points))
        return rule.score(features, "decision_function").astype(np.float64)

    def _best_categories(self, rows: Ints) -> tuple[Ints, Floats]:
        """The levels that take each row's score furthest towards the other side, and how far."""
        all_levels = self.problem.space.levels
        direction = self.problem.direction(rows)
        codes = np.empty((len(rows), len(all_levels)), dtype=np.intp)
        total = np.zeros(len(rows))
        for i, (levels, scores) in enumerate(zip(all_levels, self._level_scores, strict=True)):
            highest = np.where(levels.valid, scores, -np.inf).argmax()
            lowest = np.where(levels.valid, scores, np.inf).argmin()
            own, best = levels.codes[rows], np.where(direction > 0, highest, lowest)
            gain = direction * (scores[best] - scores[own])
            helps = (gain > 0) & levels.valid[best] & ~levels.missing[own]
            codes[:, i] = np.where(helps, best, own)
            total += np.where(helps, gain, 0.0)
        return codes, total


def _length(gap: Floats, rate: Floats) -> Floats:
    return np.asarray(np.divide(gap, rate, out=np.full(len(gap), np.inf), where=rate > 0))
