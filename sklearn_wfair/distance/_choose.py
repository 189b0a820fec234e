"""Which method serves a model and a cost."""

from collections.abc import Iterable
from typing import Any

from sklearn_wfair.distance._cost import FeatureCost
from sklearn_wfair.distance._linear import LinearMethod, is_linear, linear_weights
from sklearn_wfair.distance._method import Immovable, Method, Problem
from sklearn_wfair.distance._rule import Decisions
from sklearn_wfair.distance._space import read_space
from sklearn_wfair.distance._table import read_table
from sklearn_wfair.distance._trace import trace_steps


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
    raise ValueError(
        f"Distances in feature space need a linear model; got {type(rule.model).__name__}. "
        'Use cost="score".'
    )
