"""Which method serves a model and a cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, NuSVC

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import ArrayFeatures, Features, read_features
from sklearn_wfair._sklearn import is_unmodified
from sklearn_wfair.distance._methods._base import DistanceProblem, ImmovableMethod, Method
from sklearn_wfair.distance._methods._black_box import BlackBoxMethod
from sklearn_wfair.distance._methods._ensemble import EnsembleMethod
from sklearn_wfair.distance._methods._gradient import GradientMethod
from sklearn_wfair.distance._methods._leaf_search._intervals import IntervalTrees
from sklearn_wfair.distance._methods._leaf_search._search import LeafSearch
from sklearn_wfair.distance._methods._leaf_search._verify import verified_offset
from sklearn_wfair.distance._methods._linear import AffineScore, LinearMethod
from sklearn_wfair.distance._methods._queries import ModelQueries
from sklearn_wfair.distance._methods._restricted_linear import RestrictedLinearMethod
from sklearn_wfair.distance._methods._tree import TreeMethod
from sklearn_wfair.distance._models._decision_rule import (
    RuleDecisions,
    ScoreMismatchError,
    checked_margin,
)
from sklearn_wfair.distance._models._encoded_columns import (
    add_model_categories,
    probe_for_categories,
)
from sklearn_wfair.distance._models._linear import linear_coefficients, linear_margin
from sklearn_wfair.distance._models._preprocessing import FeatureMap, map_features
from sklearn_wfair.distance._models._trees import read_trees
from sklearn_wfair.distance._models._trees._nodes import UnreadableTreesError
from sklearn_wfair.distance._space._cost import FeatureCost
from sklearn_wfair.distance._space._lookup import features_with_columns
from sklearn_wfair.distance._space._movable import read_space

# The work of a gradient or black-box search on one row grows with the square of this.
_MOST_SEARCHED_AXES = 500


@dataclass
class _Context:
    """What is known when a method is chosen. A method that declines may add a caveat."""

    decisions: RuleDecisions
    features: Features
    feature_map: FeatureMap
    cost: FeatureCost
    fixed: Sequence[int]
    caveats: list[Caveat] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.problem = self.read_problem()

    def read_problem(self) -> DistanceProblem:
        space = read_space(self.features, self.feature_map, self.cost, self.fixed)
        return DistanceProblem(self.decisions.rule, space, self.decisions.predicts_class_1)

    @property
    def is_additive(self) -> bool:
        """Whether the preprocessing is known to treat each movable column on its own."""
        movable = self.problem.space.axis_of_column >= 0
        return not (self.feature_map.slopes is None or self.feature_map.non_additive[movable].any())


def choose_method(
    decisions: RuleDecisions, X: Any, cost: FeatureCost, fixed: Sequence[int]
) -> tuple[Method, list[Caveat]]:
    """The most exact method that applies, and what the user should know about the choice."""
    features = features_with_columns(X)
    if _needs_integers(decisions, X):
        features = ArrayFeatures(X, mixed_as_objects=True)
    feature_map, stage = map_features(decisions.rule, features)
    add_model_categories(decisions, features, stage, feature_map)
    context = _Context(decisions, features, feature_map, cost, fixed)
    for build in _SPECIAL_METHODS:
        if (method := build(context)) is not None:
            return method, context.caveats
    return _general_method(context), context.caveats


def choose_automatically(decisions: RuleDecisions, X: Any, fixed: Sequence[int]) -> Method | None:
    """The l2 method if the model is affine in a numeric X; None if scores must serve."""
    if linear_coefficients(decisions.rule) is None:
        return None
    features = read_features(X)
    if features.n_columns == 0 or not features.is_numeric.all() or features.has_missing_numbers:
        return None
    feature_map = map_features(decisions.rule, features)[0]
    if feature_map.slopes is None:
        return None
    context = _Context(decisions, features, feature_map, FeatureCost(), fixed)
    return None if context.problem.space.categorical else _linear_method(context)


def _immovable_method(context: _Context) -> Method | None:
    problem = context.problem
    nothing_moves = len(problem.rule.classes) == 1 or problem.space.n_axes == 0
    return ImmovableMethod(problem) if nothing_moves else None


def _linear_method(context: _Context) -> Method | None:
    problem = context.problem
    space = context.problem.space
    coefficients = linear_coefficients(problem.rule)
    if coefficients is None or not context.is_additive:
        return None
    slopes = context.feature_map.slopes @ coefficients
    if not np.isfinite(slopes[space.numeric.columns]).all():
        return None
    checked_margin(context.decisions)
    is_plain = space.numeric.are_unrestricted
    features = space.features
    if is_plain and space.norm == 1 and features.is_sparse and not features.has_missing_numbers:
        # In l1 only the steepest column moves, so the rest of a wide X need not be made dense.
        steepness = np.abs(slopes[space.numeric.columns]) * space.numeric.unit
        steepest = space.numeric.columns[np.argsort(-steepness, kind="stable")[:1]]
        space = space.limited_to(np.r_[steepest, np.flatnonzero(space.is_categorical)])
        problem = replace(problem, space=space)
    margin = linear_margin(context.decisions)
    score = AffineScore(problem, margin, slopes[space.numeric.columns])
    return (LinearMethod if is_plain else RestrictedLinearMethod)(problem, score)


def _tree_method(context: _Context) -> Method | None:
    problem = context.problem
    decisions = context.decisions
    feature_map = context.feature_map
    try:
        trees = read_trees(decisions)
        if trees is None:
            return None
        if not context.is_additive:
            raise UnreadableTreesError("a step or wrapper around them could not be followed")
        # Wide data is common before trees, which split on few of its columns.
        split_on = np.unique(trees.nodes.feature[trees.nodes.left >= 0])
        space = problem.space.limited_to(feature_map.slopes[:, split_on].indices)
        problem = replace(problem, space=space)
        if space.n_axes == 0:
            return ImmovableMethod(problem)
        intervals = IntervalTrees(problem, feature_map, trees, decisions.model_input)
        offset = verified_offset(problem, decisions, trees, intervals)
    except UnreadableTreesError as reason:
        name = type(problem.rule.model).__name__
        text = f"This {name} was searched as a black box, which is slower and less exact."
        context.caveats.append(Caveat(f"{text} Its trees could not be used: {reason}."))
        return None
    search = LeafSearch(problem, intervals, offset)
    is_one_tree = hasattr(problem.rule.model, "tree_")
    return TreeMethod(search) if is_one_tree else EnsembleMethod(search)


# In order of preference. Each returns None if it does not apply.
_SPECIAL_METHODS = (_immovable_method, _linear_method, _tree_method)


def _general_method(context: _Context) -> Method:
    problem = context.problem
    rule = context.problem.rule
    if problem.space.n_axes > _MOST_SEARCHED_AXES:
        raise ValueError(
            f"Distances for this {type(rule.model).__name__} need a search, which takes at most "
            f"{_MOST_SEARCHED_AXES} movable columns; got {problem.space.n_axes}. Use "
            'cost="score", or list columns in FeatureCost\'s immutable.'
        )
    try:
        scorer = checked_margin(context.decisions)[0]
    except ScoreMismatchError:
        scorer = None

    columns = problem.space.numeric.columns
    if found := probe_for_categories(scorer or rule, context.features, columns):
        context.feature_map.encoded.update(dict.fromkeys(found))
        problem = context.read_problem()
        names = listing([repr(context.features.name(column)) for column in found])
        text = f"Treated as categories, since the model knows only their exact values: {names}."
        context.caveats.append(Caveat(text))

    # Unreadable steps may put jumps in a smooth model's score, and so do whole steps.
    is_smooth = (
        scorer is not None
        and is_unmodified(rule.model, SVC, NuSVC, MLPClassifier)
        and context.feature_map.slopes is not None
        and not problem.space.numeric.step.any()
    )
    return (GradientMethod if is_smooth else BlackBoxMethod)(ModelQueries.of(problem, scorer))


def _needs_integers(decisions: RuleDecisions, X: Any) -> bool:
    """Whether X is an integer array that the model refuses as floats, as CatBoost's codes are."""
    if not isinstance(X, np.ndarray | list | tuple) or np.asarray(X[:1]).dtype.kind not in "iu":
        return False
    try:
        decisions.rule.predict(np.asarray(X[:1], dtype=np.float64))
    except Exception:  # each library has its own type of error
        return True
    return False
