"""Trees restated on the columns of X: their splits cut each axis into numbered cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._method import Problem, rows_per_chunk
from sklearn_wfair.distance._space import Space
from sklearn_wfair.distance._trace import Trace
from sklearn_wfair.distance._trees import Trees

MISSING = -1


@dataclass(frozen=True)
class Splits:
    """A row goes right where its cell on ``axis`` exceeds ``cut``. A leaf's children are -1."""

    axis: Ints
    cut: Ints
    left: Ints
    right: Ints
    missing_right: Bools
    value: Floats
    roots: Ints


@dataclass(frozen=True)
class Grid:
    """The axes of the space, then one for each feature that depends on nothing movable.

    Cells are numbered across all axes: axis ``a`` has those from ``first[a]`` to before
    ``first[a + 1]``. A categorical axis has one cell for each level.
    """

    space: Space
    splits: Splits
    # For a split on a categorical axis, in place of its cut: the levels that go right.
    levels_right: dict[int, Bools]
    first: Ints
    # The least and greatest value in each cell.
    low: Floats
    high: Floats
    features: Any
    frozen: Ints
    compares_in: type

    def cells(self, rows: Ints, points: Floats) -> Ints:
        frozen = _read(self.features[rows][:, self.frozen], self.compares_in)
        values = np.column_stack([points, frozen])
        cells = np.empty(values.shape, dtype=np.intp)
        for axis, (start, stop) in enumerate(zip(self.first[:-1], self.first[1:], strict=True)):
            cells[:, axis] = start + np.searchsorted(self.high[start:stop], values[:, axis])
        cells[np.isnan(values)] = MISSING
        return cells

    def nearest(self, origins: Floats, cells: Ints) -> Floats:
        """The point of each cell that is nearest its origin."""
        cells = cells[..., : origins.shape[-1]]
        return np.asarray(np.clip(origins, self.low[cells], self.high[cells]))


def read_grid(problem: Problem, trace: Trace, trees: Trees, features: Any) -> Grid | None:
    """The grid, or None unless each feature that is split on follows a single movable column."""
    space, nodes = problem.space, trees.nodes
    features = _as_matrix(features)
    if features is None or trace.slopes is None or trace.tangled[space.columns].any():
        return None
    inner = np.flatnonzero(nodes.left >= 0)
    tests, test_of = np.unique(
        np.column_stack([nodes.feature[inner], nodes.threshold[inner]]), axis=0, return_inverse=True
    )
    feature, threshold, test_of = tests[:, 0].astype(np.intp), tests[:, 1], test_of.ravel()
    owners = _owners(trace, space, feature)
    if owners is None:
        return None
    axis, slope = owners
    frozen = np.unique(feature[axis < 0])
    axis = np.where(axis < 0, len(space.columns) + np.searchsorted(frozen, feature), axis)

    # The greatest value on each test's lower side. Some tests only ask whether it is missing.
    edge = np.where(threshold < 1e299, threshold, np.inf)
    numeric = axis < space.n_numeric
    falling = numeric & (slope < 0)
    edge[falling & np.isinf(edge)] = -np.inf
    sought = numeric & np.isfinite(edge)
    prober = _Prober(problem, trees.compares_in)
    edge[sought] = prober.edges(axis[sought], feature[sought], threshold[sought], slope[sought])
    first, low, high, cut = _number_cells(space, len(frozen), axis, edge)

    missing_right = nodes.missing_right.copy()
    stand_in = _stand_ins(space, features, axis, feature, trees.compares_in)[test_of]
    imputed = ~np.isnan(stand_in)
    missing_right[inner[imputed]] = (stand_in > threshold[test_of])[imputed]

    levels_right = {}
    for index in range(len(space.levels)):
        on_axis = axis[test_of] == space.n_numeric + index
        seen = prober.at_levels(index)
        for node in inner[on_axis].tolist():
            values = seen[:, nodes.feature[node]]
            levels_right[node] = np.where(
                np.isnan(values), missing_right[node], values > nodes.threshold[node]
            )

    node_axis, node_cut = np.zeros((2, len(nodes.left)), dtype=np.intp)
    node_axis[inner], node_cut[inner] = axis[test_of], cut[test_of]
    swap = np.zeros(len(nodes.left), dtype=bool)
    swap[inner] = falling[test_of]
    splits = Splits(
        axis=node_axis,
        cut=node_cut,
        left=np.where(swap, nodes.right, nodes.left),
        right=np.where(swap, nodes.left, nodes.right),
        missing_right=missing_right ^ swap,
        value=nodes.value,
        roots=trees.roots,
    )
    return Grid(space, splits, levels_right, first, low, high, features, frozen, trees.compares_in)


def _as_matrix(features: Any) -> Any:
    if sparse.issparse(features):
        return sparse.csr_array(features)
    try:
        return np.asarray(features, dtype=np.float64)
    except (TypeError, ValueError):
        return None


def _read(matrix: Any, compares_in: type) -> Floats:
    dense = matrix.toarray() if sparse.issparse(matrix) else matrix
    return np.asarray(dense.astype(compares_in), dtype=np.float64)


def _owners(trace: Trace, space: Space, feature: Ints) -> tuple[Ints, Floats] | None:
    """The axis that each feature follows, or -1, and its slope along that axis."""
    slopes = sparse.csc_array(trace.slopes[:, feature])
    n_sources = np.diff(slopes.indptr)
    movable = sparse.coo_array(slopes[space.columns])
    axis, slope = np.full(len(feature), -1), np.ones(len(feature))
    axis[movable.col], slope[movable.col] = movable.row, movable.data
    numeric_slopes = movable.data[movable.row < space.n_numeric]
    if (n_sources[movable.col] > 1).any() or not (np.abs(numeric_slopes) > 0).all():
        return None
    return axis, slope


def _number_cells(
    space: Space, n_frozen: int, axis: Ints, edge: Floats
) -> tuple[Ints, Floats, Floats, Ints]:
    first, lows, highs = [0], [], []
    cut = np.zeros(len(axis), dtype=np.intp)
    for a in range(len(space.columns) + n_frozen):
        on_axis = np.flatnonzero(axis == a)
        if space.n_numeric <= a < len(space.columns):
            low = high = np.arange(float(len(space.levels[a - space.n_numeric].values)))
        else:
            single = a < space.n_numeric and space.table.single_precision[space.numeric[a]]
            edges = np.unique(edge[on_axis][np.isfinite(edge[on_axis])])
            above = np.nextafter(edges.astype(np.float32 if single else np.float64), np.inf)
            low, high = np.r_[-np.inf, above], np.r_[edges, np.inf]
            nothing_left = edge[on_axis] == -np.inf
            cut[on_axis] = first[-1] + np.searchsorted(high, edge[on_axis]) - nothing_left
        first.append(first[-1] + len(low))
        lows.append(low)
        highs.append(high)
    return np.array(first), np.concatenate(lows), np.concatenate(highs), cut


def _stand_ins(space: Space, features: Any, axis: Ints, feature: Ints, compares_in: type) -> Floats:
    """What each test sees when its numeric column is missing: NaN, unless that is imputed."""
    stand_in = np.full(len(axis), np.nan)
    if space.table.has_missing_numbers():
        rows = np.arange(space.table.n_rows)
        for a in np.unique(axis[axis < space.n_numeric]):
            holes = np.flatnonzero(np.isnan(space.table.numbers(rows, space.numeric[[a]])))
            if len(holes):
                stand_in[axis == a] = _read(features[holes[:1]], compares_in)[0, feature[axis == a]]
    return stand_in


@dataclass(frozen=True)
class _Prober:
    """Runs made-up rows through the real steps, so that their rounding is not guessed at."""

    problem: Problem
    compares_in: type

    def _features(self, points: Floats) -> Any:
        built = self.problem.space.build(np.zeros(len(points), dtype=np.intp), points)
        return _as_matrix(self.problem.rule.transform(built))

    def _blank(self, n_rows: int) -> Floats:
        return self.problem.space.points(np.zeros(n_rows, dtype=np.intp))

    def at_levels(self, index: int) -> Floats:
        space = self.problem.space
        points = self._blank(len(space.levels[index].values))
        points[:, space.n_numeric + index] = np.arange(len(points))
        return _read(self._features(points), self.compares_in)

    def edges(self, axis: Ints, feature: Ints, threshold: Floats, slope: Floats) -> Floats:
        """For each test, the last float before its answer changes along its axis."""
        # Axes do not interact, so one row probes a test on each of them.
        order = np.argsort(axis, kind="stable")
        row = np.empty(len(axis), dtype=np.intp)
        row[order] = np.arange(len(axis)) - np.searchsorted(axis[order], axis[order])
        size = rows_per_chunk(len(self.problem.space.columns))
        edge = np.empty(len(axis))
        for block in np.unique(row // size):
            at = row // size == block
            edge[at] = self._bisect(row[at] % size, axis[at], feature[at], threshold[at], slope[at])
        return edge

    def _bisect(
        self, row: Ints, axis: Ints, feature: Ints, threshold: Floats, slope: Floats
    ) -> Floats:
        space = self.problem.space
        n_rows = int(row.max()) + 1
        # A call to the steps costs more than a few rows do, so small problems try many values.
        bits = int(np.clip(np.log2(max(40_000 // (n_rows * space.table.n_columns), 1)), 1, 7))
        tries = np.arange(1, 2**bits)[:, None]
        points = self._blank(n_rows * len(tries))
        row = row + n_rows * (tries - 1)
        at = (row.ravel(), np.tile(feature, len(tries)))

        def seen(values: Floats) -> Floats:
            points[row, axis] = values
            return _read(self._features(points)[at], self.compares_in).reshape(row.shape)

        reach = 4 * (np.abs(threshold) + np.abs(seen(np.zeros(1))[0]) + 1) / np.abs(slope)
        below, above = _float_rank(-reach), _float_rank(reach)
        while np.any(below + 1 < above):
            stride = np.maximum((above >> bits) - (below >> bits), 1)
            ranks = np.minimum(below + stride * tries, above - 1)
            past = (seen(_ranked_float(ranks)) > threshold) == (slope > 0)
            below = np.where(past, below, ranks).max(axis=0)
            above = np.where(past, ranks, above).min(axis=0)
        points[row, axis] = _ranked_float(below)
        return np.asarray(space.rounded(points)[row[0], axis])


def _float_rank(values: Floats) -> Ints:
    """Integers in the order of the floats, so that halving a range ends at two neighbours."""
    bits = np.abs(values).view(np.int64)
    return np.where(values < 0, -bits, bits)


def _ranked_float(rank: Ints) -> Floats:
    return np.asarray(np.sign(rank) * np.abs(rank).view(np.float64))
