"""Fitted models seen otherwise: at a threshold, as one class against the rest, or with groups."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from sklearn_wfair._inputs import Column, position_of, protective_copy, score_margin, take_rows
from sklearn_wfair._model._calling import read_scores, score_methods
from sklearn_wfair._model._prefit import is_regression_model
from sklearn_wfair._sklearn import needs_groups, takes, unwrap
from sklearn_wfair._typing import Array, Floats

SCORE_METHODS = ("decision_function", "predict_proba")


class AtThreshold(ClassifierMixin, BaseEstimator):
    """Predicts ``pos_label`` where the model's score of it is above ``threshold``.

    Elsewhere it predicts some other class. A regressor's classes are 0 and 1.
    """

    def __init__(self, estimator: Any, pos_label: Any, threshold: float) -> None:
        self.estimator = estimator
        self.pos_label = pos_label
        self.threshold = threshold

    @property
    def classes_(self) -> Array:
        return np.asarray(getattr(self.estimator, "classes_", [0, 1]))

    def __getattr__(self, name: str) -> Any:
        """Scores pass through, so that a metric such as the AUC still finds them."""
        if name not in SCORE_METHODS:
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def fit(self, X: Any, y: Any) -> "AtThreshold":
        raise NotImplementedError("This is a view of a model that is already fitted.")

    def predict(self, X: Any) -> Array:
        selected = score_margin(read_scores(self.estimator, X, self.pos_label), self.threshold) > 0
        position = position_of(self.pos_label, self.classes_.tolist())
        assert position is not None
        other = 1 if position == 0 else 0
        return np.asarray(self.classes_[np.where(selected, position, other)])

    def __sklearn_is_fitted__(self) -> bool:
        return True


def with_threshold(estimator: Any, X: Any, y: Any, pos_label: Any, threshold: float) -> Any:
    """A fitted binary classifier as scikit-learn's own threshold classifier, to hand to a user."""
    if len(estimator.classes_) != 2 or needs_groups(estimator):
        raise ValueError(
            "threshold and selection_rate need a classifier with two classes that predicts from X "
            "alone. FairnessReview takes any."
        )
    # scikit-learn selects a score that equals its threshold, and this package does not.
    precision = read_scores(estimator, take_rows(X, np.arange(1)), pos_label).dtype.type
    lowest_selected = float(np.nextafter(precision(threshold), precision(np.inf)))
    method = score_methods(estimator)[0]
    fixed = FixedThresholdClassifier(
        FrozenEstimator(estimator),
        threshold=lowest_selected,
        pos_label=pos_label,
        response_method=method,
    )
    return fixed.fit(X, y)


def class_margin(scores: Array, position: int) -> Floats:
    """One class's score minus the best other class's. ``scores`` has shape (rows, classes)."""
    others = np.delete(scores, position, axis=1).max(axis=1)
    return np.asarray(np.subtract(scores[:, position], others, dtype=np.float64))


class OneVersusRest(ClassifierMixin, BaseEstimator):
    """A binary classifier that predicts True where a fitted multiclass one predicts ``label``."""

    classes_ = np.array([False, True])

    def __init__(self, estimator: Any, label: Any) -> None:
        self.estimator = estimator
        self.label = label

    def fit(self, X: Any, y: Any) -> "OneVersusRest":
        raise NotImplementedError("This is a view of a classifier that is already fitted.")

    def predict(self, X: Any) -> Array:
        return np.asarray(np.ravel(self.estimator.predict(X)) == self.label)

    @available_if(lambda self: bool(score_methods(self.estimator)))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        method = next(name for name in SCORE_METHODS if hasattr(self.estimator, name))
        position = np.asarray(self.estimator.classes_).tolist().index(self.label)
        return class_margin(np.asarray(getattr(self.estimator, method)(X)), position)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def as_binary(estimator: Any, pos_label: Any) -> Any:
    """The classifier itself if it is binary, and otherwise ``pos_label`` against the rest.

    Preprocessing steps stay outside the view, where distances can see their encoders.
    """
    if len(estimator.classes_) <= 2:
        return estimator
    parts = unwrap(estimator)
    if not parts.steps or not parts.transparent:
        return OneVersusRest(estimator, pos_label)
    steps = [*parts.steps, OneVersusRest(parts.model, pos_label)]
    return Pipeline([(f"step{number}", step) for number, step in enumerate(steps)])


def groups_argument(columns: list[Column], model: Any) -> Any:
    """Sensitive columns as ``sensitive_features`` for this model's ``predict``.

    Only this package's own classifiers are known to take a dict, which keeps the columns' names.
    """
    if hasattr(model, "_predict_needs_groups") and all(c.name is not None for c in columns):
        return {column.name: column.values for column in columns}
    if len(columns) == 1:
        return columns[0].values
    return np.column_stack([column.values.astype(object) for column in columns])


class WithGroups(ClassifierMixin, BaseEstimator):
    """A fitted classifier that has been given the groups of one X, and so predicts from X alone.

    Without ``columns``, it only fixes the seed of a classifier that decides at random. ``classes``
    stand in for those of a classifier that declares none, as fairlearn's do not.
    """

    def __init__(
        self, estimator: Any, columns: list[Column] | None, seed: int, classes: list[Any] | None
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.seed = seed
        self.classes = classes

    @property
    def classes_(self) -> Any:
        if self.classes is None or hasattr(self.estimator, "classes_"):
            return self.estimator.classes_
        return np.asarray(self.classes)

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    @available_if(lambda self: _has_probabilities_by_group(self.estimator))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    def __sklearn_tags__(self) -> Any:
        is_regressor = is_regression_model(self.estimator)
        return get_tags(self.estimator) if is_regressor else super().__sklearn_tags__()

    def _call(self, name: str, X: Any) -> Any:
        parts = unwrap(self.estimator)
        if not parts.transparent or parts.threshold_wrapper is not None:
            raise ValueError(
                f"{type(parts.model).__name__} needs groups or a seed to predict, but they cannot "
                f"be passed through {type(self.estimator).__name__}. Audit its decisions with "
                "wasserstein_fairness_test(y_pred=...)."
            )
        X = protective_copy(X)
        for step in parts.steps:
            X = step.transform(X)
        method, params = getattr(parts.model, name), {}
        if self.columns is not None and takes(method, "sensitive_features"):
            params["sensitive_features"] = groups_argument(self.columns, parts.model)
        if takes(method, "random_state"):
            params["random_state"] = self.seed
        return method(X, **params)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _has_probabilities_by_group(estimator: Any) -> bool:
    return takes(getattr(unwrap(estimator).model, "predict_proba", None), "sensitive_features")


def with_groups(
    estimator: Any, columns: list[Column], seed: int, classes: list[Any] | None = None
) -> Any:
    """The classifier in a form whose ``predict`` takes these rows' X alone, and is repeatable."""
    if needs_groups(estimator):
        return WithGroups(estimator, columns, seed, classes)
    is_random = takes(unwrap(estimator).model.predict, "random_state")
    return WithGroups(estimator, None, seed, classes) if is_random else estimator
