"""Checking a reading of trees against the model's own scores."""

import numpy as np

from sklearn_wfair._inputs import take_rows
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance._methods._base import DistanceProblem, rows_per_chunk, slices
from sklearn_wfair.distance._methods._kernels import _layout as layout
from sklearn_wfair.distance._methods._leaf_search._intervals import IntervalTrees
from sklearn_wfair.distance._models._decision_rule import RuleDecisions
from sklearn_wfair.distance._models._trees._nodes import Trees, UnreadableTreesError

_MOST_PROBES = 4096
_MOST_CHECKED_ROWS = 4096
# As a share of the largest possible sum. XGBoost adds its leaves in single precision.
SUM_TOLERANCE = 1e-5


def verified_offset(
    problem: DistanceProblem, decisions: RuleDecisions, trees: Trees, intervals: IntervalTrees
) -> float:
    """The constant that turns the leaf sum into the model's margin.

    One constant must do so on rows of X and on probe points, and the sign of the margin must
    be the decision. X alone is not enough: a few rows leave most branches unvisited.
    """
    from sklearn_wfair.distance._methods._kernels._walk import leaf_sums

    space = problem.space
    rule = problem.rule
    # A single tree's distances are called exact, so it is checked on every row.
    stride = 1 if len(trees.roots) == 1 else 1 + space.features.n_rows // _MOST_CHECKED_ROWS
    rows = np.arange(0, space.features.n_rows, stride)
    sums = [
        leaf_sums(intervals.forest, intervals.locate(rows[at], space.origins(rows[at])))
        for at in slices(len(rows), rows_per_chunk(len(intervals.axes.zero)))
    ]
    probe_rows, points = _probe_points(problem, intervals)
    probes = space.to_rows(probe_rows, points)
    sums.append(leaf_sums(intervals.forest, intervals.locate(probe_rows, points)))
    model_input = decisions.model_input if stride == 1 else take_rows(decisions.model_input, rows)
    margin = np.r_[trees.margin(model_input), trees.margin(rule.transform(probes))]
    predicts_class_1 = np.r_[
        decisions.predicts_class_1[rows], rule.predict(probes) == rule.classes[-1]
    ]

    offsets = margin - np.concatenate(sums)
    offset = float(np.median(offsets))
    tolerance = SUM_TOLERANCE * (largest_sum(intervals.forest) + abs(offset))
    wrong_sign = ((margin > 0) != predicts_class_1) & (np.abs(margin) > tolerance)
    if not np.ptp(offsets) <= tolerance or wrong_sign.any():
        raise UnreadableTreesError("as read, they do not give the model's own predictions")
    return offset


def largest_sum(forest: layout.Forest) -> float:
    """The sum of each tree's largest absolute leaf value, which sets the scale of rounding."""
    sizes = np.where(forest.nodes[:, layout.AXIS] < 0, np.abs(forest.value), 0.0)
    return float(np.maximum.reduceat(sizes, forest.roots).sum()) or 1.0


def _probe_points(problem: DistanceProblem, intervals: IntervalTrees) -> tuple[Ints, Floats]:
    """Rows of X, and points that move them into different leaves.

    Each probe is given a leaf, every leaf if there are few enough, and climbs from it to the root.
    At each split on the way it takes a value on the leaf's side: the one nearest the split, which
    tests the threshold to its last digit, or a random level.
    """
    space = problem.space
    nodes = intervals.forest.nodes
    first = intervals.axes.first
    rng = np.random.default_rng(0)
    splits = np.flatnonzero(nodes[:, layout.AXIS] >= 0)
    parent = np.full(len(nodes), -1)
    parent[nodes[splits, layout.LEFT]] = parent[nodes[splits, layout.RIGHT]] = splits
    leaves = rng.permutation(np.flatnonzero(nodes[:, layout.AXIS] < 0))
    # A small model gets several probes for each leaf, from different rows.
    count = rows_per_chunk(space.n_axes, most=min(8 * len(leaves), _MOST_PROBES))
    child = np.resize(leaves, count)
    rows = rng.integers(space.features.n_rows, size=count)
    points = space.origins(rows)
    can_move = space.can_move(points)
    is_set = np.zeros(points.shape, dtype=bool)

    probe = np.arange(count)
    while len(probe := probe[parent[child[probe]] >= 0]):
        node = parent[child[probe]]
        goes_right = nodes[node, layout.RIGHT] == child[probe]
        child[probe] = node
        # The lowest split on an axis is the narrowest, so a value that is set stays.
        axis = nodes[node, layout.AXIS]
        cut = nodes[node, layout.CUT]
        free = np.flatnonzero(axis < space.n_axes)
        free = free[can_move[probe[free], axis[free]] & ~is_set[probe[free], axis[free]]]
        is_set[probe[free], axis[free]] = True

        at = free[axis[free] < space.n_numeric]
        at = at[(cut[at] >= first[axis[at]]) & (cut[at] + 1 < first[axis[at] + 1])]
        value = np.where(goes_right[at], intervals.low[cut[at] + 1], intervals.high[cut[at]])
        points[probe[at], axis[at]] = value
        for index, categorical in space.categorical_axes():
            at = free[axis[free] == index]
            levels = np.flatnonzero(categorical.is_allowed)
            if len(levels):
                sides = intervals.forest.level_goes_right[cut[at, None] + first[index] + levels]
                preference = (sides == goes_right[at, None]) + rng.random(sides.shape)
                points[probe[at], index] = levels[preference.argmax(axis=1)]
    return rows, points
