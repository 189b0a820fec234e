"""Which method serves a model and a cost."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, NuSVC

from sklearn_wfair._unmodified import is_unmodified
from sklearn_wfair.distance._black_box import BlackBoxMethod
from sklearn_wfair.distance._cost import FeatureCost
from sklearn_wfair.distance._ensemble import EnsembleMethod, sum_offset
from sklearn_wfair.distance._gradient import GradientMethod
from sklearn_wfair.distance._grid import read_grid
from sklearn_wfair.distance._linear import LinearMethod, is_linear, linear_weights
from sklearn_wfair.distance._method import Immovable, Method, Problem
from sklearn_wfair.distance._probe import make_probe
from sklearn_wfair.distance._rule import Decisions, ScoreMismatchError, checked_margin
from sklearn_wfair.distance._single_tree import SingleTreeMethod
from sklearn_wfair.distance._space import read_space
from sklearn_wfair.distance._table import read_table
from sklearn_wfair.distance._trace import Trace, trace_steps
from sklearn_wfair.distance._trees import is_single_tree, read_trees
from sklearn_wfair.distance._walk import Walker

# A search's work for each row grows with the square of this.
_MOST_SEARCHED_COLUMNS = 500


def choose_automatically(decisions: Decisions, X: Any, fixed: Iterable[int]) -> Method | None:
    """The l2 method if the model is affine in a numeric X; None if scores must serve."""
    rule = decisions.rule
    table = read_table(X) if is_linear(rule) else None
    if table is None or not table.numeric.all() or table.has_missing_numbers():
        return None
    trace = trace_steps(rule, table)
    if trace.slopes is None:
        return None
    space = read_space(table, trace, FeatureCost(), fixed)
    weights = None if space.levels else linear_weights(rule, trace, space)
    if weights is None:
        return None
    return LinearMethod(Problem(rule, space, decisions.second), decisions, weights)


def choose_method(decisions: Decisions, X: Any, cost: FeatureCost, fixed: Iterable[int]) -> Method:
    """The most exact method that applies."""
    rule = decisions.rule
    table = read_table(X)
    if table is None:
        raise ValueError(
            f"A cost on features needs X with rows and columns; got a {type(X).__name__} that is "
            'not two-dimensional, such as a list of texts. Use cost="score".'
        )
    trace = trace_steps(rule, table)
    space = read_space(table, trace, cost, fixed)
    problem = Problem(rule, space, decisions.second)
    if len(rule.classes) == 1 or len(space.columns) == 0:
        return Immovable(problem)
    weights = linear_weights(rule, trace, space)
    if weights is not None:
        return LinearMethod(problem, decisions, weights)
    return _tree_method(problem, trace, decisions) or _search_method(problem, trace, decisions)


def _tree_method(problem: Problem, trace: Trace, decisions: Decisions) -> Method | None:
    trees = None if trace.slopes is None else read_trees(decisions)
    if trees is None:
        return None
    # Wide data is common behind trees, which split on few of its columns.
    split_on = np.unique(trees.nodes.feature[trees.nodes.left >= 0])
    relevant = np.union1d(trace.slopes[:, split_on].indices, np.flatnonzero(trace.tangled))
    problem = replace(problem, space=problem.space.limited_to(relevant))
    if len(problem.space.columns) == 0:
        return Immovable(problem)
    grid = read_grid(problem, trace, trees, decisions.features)
    if grid is None:
        return None
    walker = Walker(grid)
    offset = sum_offset(problem, grid, walker, trees.margin)
    if offset is None:
        return None
    if is_single_tree(problem.rule):
        return SingleTreeMethod(problem, grid)
    return EnsembleMethod(problem, grid, walker, offset)


def _search_method(problem: Problem, trace: Trace, decisions: Decisions) -> Method:
    name, width = type(problem.rule.model).__name__, len(problem.space.columns)
    if width > _MOST_SEARCHED_COLUMNS:
        raise ValueError(
            f"Distances for this {name} need a search, which takes at most "
            f'{_MOST_SEARCHED_COLUMNS} movable columns; got {width}. Use cost="score", or list '
            "columns in FeatureCost's immutable."
        )
    try:
        scorer = checked_margin(decisions)[0]
    except ScoreMismatchError:
        return BlackBoxMethod(make_probe(problem, None))
    # Steps that cannot be read may put jumps in a smooth model's score.
    smooth = is_unmodified(scorer.model, SVC, NuSVC, MLPClassifier) and trace.slopes is not None
    return (GradientMethod if smooth else BlackBoxMethod)(make_probe(problem, scorer))
