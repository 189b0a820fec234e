"""Where a tree's thresholds fall in the columns of X, before any scaling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance._methods._base import DistanceProblem, rows_per_chunk
from sklearn_wfair.distance._models._trees._nodes import Trees

# How many floats an edge usually lies from where it would without rounding: none if there is no
# scaling, a few after scaling, and up to 2**29 for a model that works in single precision.
_FIRST_OFFSETS = (0, 1, -(2**4), 2**4, -(2**30), 2**30)


@dataclass(frozen=True)
class SplitInputs:
    """Runs made-up rows through the real preprocessing, so that its rounding is not guessed."""

    problem: DistanceProblem
    trees: Trees

    def as_compared(self, matrix: Any) -> Floats:
        """Encoded features as a dense array, rounded as the model rounds them."""
        dense = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
        with np.errstate(over="ignore"):
            return np.asarray(dense.astype(self.trees.precision), dtype=np.float64)

    def at_levels(self, axis: int, n_levels: int, features: Ints) -> Floats:
        """These features at each level of a categorical axis; shape (n_levels, len(features))."""
        points = self._copies_of_first_row(n_levels)
        points[:, axis] = np.arange(n_levels)
        return self.as_compared(self._encoded(points)[:, features])

    def edges(self, axis: Ints, feature: Ints, threshold: Floats, slope: Floats) -> Floats:
        """For each test ``feature > threshold``, the last value before its answer changes.

        The feature is an affine function of ``axis`` with this ``slope``. All arguments have shape
        (n_tests,).
        """
        # Axes do not interact, so one made-up row serves one test on each axis.
        order = np.argsort(axis, kind="stable")
        row = np.empty(len(axis), dtype=np.intp)
        row[order] = np.arange(len(axis)) - np.searchsorted(axis[order], axis[order])
        size = rows_per_chunk(self.problem.space.n_axes)
        edge = np.empty(len(axis))
        for block in np.unique(row // size):
            at = row // size == block
            edge[at] = self._bisect(row[at] % size, axis[at], feature[at], threshold[at], slope[at])
        return edge

    def _bisect(
        self, row: Ints, axis: Ints, feature: Ints, threshold: Floats, slope: Floats
    ) -> Floats:
        """Narrow a range around each edge until its ends are neighbouring floats."""
        space = self.problem.space
        n_rows = int(row.max()) + 1
        # A call costs more than a few rows do, so a small problem cuts each range in 2**bits.
        bits = int(np.clip(np.log2(max(40_000 // (n_rows * space.features.n_columns), 1)), 1, 7))
        cuts = np.arange(1, 2**bits)[:, None]
        points = self._copies_of_first_row(n_rows * len(cuts))
        row = row + n_rows * (cuts - 1)  # (n_cuts, n_tests)
        entries = (row.ravel(), np.tile(feature, len(cuts)))

        def feature_at(values: Floats) -> Floats:
            points[row, axis] = values
            return self.as_compared(self._encoded(points)[entries]).reshape(row.shape)

        at_zero = feature_at(np.zeros(1))[0]
        reach = 4 * (np.abs(threshold) + np.abs(at_zero) + 1) / np.abs(slope)
        below = _float_rank(-reach)
        above = _float_rank(reach)
        # The first cuts go around the edge that exact arithmetic would give.
        guess = _float_rank((threshold - at_zero) / slope)
        offsets = list(_FIRST_OFFSETS)
        while np.any(below + 1 < above):
            if offsets:
                ranks = guess + np.resize(offsets, cuts.shape)
                del offsets[: len(cuts)]
            else:
                ranks = below + np.maximum((above >> bits) - (below >> bits), 1) * cuts
            ranks = np.clip(ranks, below, np.maximum(above - 1, below))
            is_past = (feature_at(_ranked_float(ranks)) > threshold) == (slope > 0)
            below = np.where(is_past, below, ranks).max(axis=0)
            above = np.where(is_past, ranks, above).min(axis=0)
        points[row, axis] = _ranked_float(below)
        return np.asarray(space.as_stored(points)[row[0], axis])

    def _copies_of_first_row(self, count: int) -> Floats:
        return self.problem.space.origins(np.zeros(count, dtype=np.intp))

    def _encoded(self, points: Floats) -> Any:
        X = self.problem.space.to_rows(np.zeros(len(points), dtype=np.intp), points)
        return self.trees.encode(self.problem.rule.transform(X))


def _float_rank(values: Floats) -> Ints:
    """Integers in the order of the floats, so that halving a range ends at two neighbours."""
    bits = np.abs(values).view(np.int64)
    return np.where(values < 0, -bits, bits)


def _ranked_float(rank: Ints) -> Floats:
    return np.asarray(np.sign(rank) * np.abs(rank).view(np.float64))
