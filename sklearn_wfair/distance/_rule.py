"""The rule by which a classifier turns a score into a decision."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import (
    TunedThresholdClassifierCV,
)
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._typing import Array, Bools, Floats
from sklearn_wfair._wrappers import unwrap

_DEFAULT_THRESHOLD = {"decision_function": 0.0, "predict_proba": 0.5}


@dataclass(frozen=True)
class Rule:
    """A classifier unwrapped: ``steps``, then ``model``, whose score meets ``threshold``.

    The score is always that of the second class, so a positive margin means ``classes[1]``.
    """

    estimator: Any
    classes: Array
    steps: tuple[Any, ...]
    model: Any
    response: str | None  # None for a model without scores
    threshold: float
    tie_is_second: bool
    custom_threshold: bool
    # Whether every wrapper is known to do nothing but what this rule says.
    transparent: bool

    def predict(self, X: Any) -> Array:
        return np.asarray(self.estimator.predict(disposable(X)))

    def transform(self, X: Any) -> Any:
        """X as ``model`` sees it."""
        X = disposable(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def score(self, features: Any, response: str | None = None) -> Array:
        """The second class's score for transformed rows, in the model's own precision."""
        response = response or self.response
        score = np.asarray(getattr(self.model, str(response))(disposable(features)))
        if score.ndim == 2 and score.shape[1] == 2:
            return score[:, 1] if response == "predict_proba" else score[:, 1] - score[:, 0]
        if score.ndim == 1 or score.shape[1:] == (1,):
            return score.ravel()
        raise ValueError(
            f"{response} of {type(self.model).__name__} must give one score a row for a binary "
            f"classifier; got shape {score.shape}."
        )

    def margin(self, features: Any) -> tuple[Floats, Bools]:
        """The score minus the threshold, and where that is too small for its sign to count."""
        score = self.score(features)
        precision = float(np.finfo(score.dtype if score.dtype.kind == "f" else float).eps)
        margin = score.astype(np.float64) - self.threshold
        size = abs(self.threshold) if math.isfinite(self.threshold) else 0.0
        return margin, np.abs(margin) <= 16 * precision * max(1.0, size)


@dataclass(frozen=True)
class Decisions:
    """A classifier's decisions on X, and the rule behind them."""

    rule: Rule
    features: Any  # X as rule.model sees it
    predicted: Array
    second: Bools  # where the decision is classes[1]


def decide(estimator: Any, X: Any) -> Decisions:
    """Unwrap ``estimator`` and predict, transforming X only once where that is the same thing."""
    rule = _read_rule(estimator)
    features = rule.transform(X)
    if rule.transparent and not rule.custom_threshold:
        predicted = np.asarray(rule.model.predict(disposable(features)))
    else:
        predicted = rule.predict(X)
    second = np.asarray(predicted == rule.classes[-1])
    if predicted.ndim != 1 or not np.all(second | (predicted == rule.classes[0])):
        raise ValueError(
            f"predict of {type(estimator).__name__} must give one of {rule.classes.tolist()} for "
            f"each row; got shape {predicted.shape}, starting with {predicted[:3].tolist()}."
        )
    return Decisions(rule, features, predicted, second)


class ScoreMismatchError(ValueError):
    """The model has no score that explains its decisions."""


def checked_margin(decisions: Decisions) -> tuple[Rule, Floats]:
    """Each row's margin, under a rule that is shown to agree with ``predict``."""
    rule = decisions.rule
    name = type(rule.model).__name__
    if rule.response is None:
        raise ScoreMismatchError(
            f"{name} has neither decision_function nor predict_proba, so it has no score to "
            'measure. Use cost="l2", a FeatureCost or a callable cost.'
        )
    candidates = [rule]
    # Bagging, for one, averages decision functions but decides by probabilities.
    if rule.response == "decision_function" and not rule.custom_threshold:
        candidates.append(replace(rule, response="predict_proba", threshold=0.5))
    n_wrong = []
    for candidate in candidates:
        if not hasattr(rule.model, str(candidate.response)):
            continue
        margin, tied = candidate.margin(decisions.features)
        if n_nan := int(np.isnan(margin).sum()):
            raise ValueError(
                f"{candidate.response} of {name} gave NaN for {n_nan} of {len(margin)} rows."
            )
        n_wrong.append(int(np.sum(((margin > 0) != decisions.second) & ~tied)))
        if n_wrong[-1] == 0:
            return candidate, margin
    raise ScoreMismatchError(
        f"predict disagrees with {rule.response} of {name} at the threshold {rule.threshold:g} on "
        f"{n_wrong[0]} of {len(decisions.second)} rows, so distances from that threshold would be "
        "wrong. Declare the real threshold with FixedThresholdClassifier, or pass a callable cost."
    )


def disposable(X: Any) -> Any:
    """A copy for a model to work on: a step with ``copy=False`` overwrites its input."""
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    if sparse.issparse(X) or nw.dependencies.is_pandas_like_dataframe(X):
        return X.copy()
    # Lists are converted before any arithmetic, and other frames cannot be written to.
    if isinstance(X, list | tuple) or nw.dependencies.is_into_dataframe(X):
        return X
    return copy.deepcopy(X)


def _read_rule(estimator: Any) -> Rule:
    classes = _read_classes(estimator)
    parts = unwrap(estimator)
    model, wrapper = parts.model, parts.threshold_wrapper
    custom = None if wrapper is None else _read_threshold(wrapper, classes)
    response = next((name for name in _DEFAULT_THRESHOLD if hasattr(model, name)), None)
    response, threshold, tie = custom or (response, _DEFAULT_THRESHOLD.get(str(response), 0), False)
    return Rule(
        estimator,
        classes,
        parts.steps,
        model,
        response,
        threshold,
        tie,
        bool(custom),
        parts.transparent,
    )


def _read_classes(estimator: Any) -> Array:
    name = type(estimator).__name__
    if not hasattr(estimator, "classes_"):
        if hasattr(estimator, "__sklearn_tags__"):
            check_is_fitted(estimator)
        raise ValueError(f"A fitted classifier is needed; got {name}, which has no classes_.")
    classes = estimator.classes_
    if not 1 <= len(classes) <= 2 or np.ndim(classes[0]) != 0:
        raise ValueError(f"Only binary classification is supported; {name} has classes {classes}.")
    return np.asarray(classes)


def _read_threshold(wrapper: Any, classes: Array) -> tuple[str, float, bool]:
    """The response method, the threshold on the second class's score, and who gets a tie."""
    inner = getattr(wrapper, "estimator_", wrapper.estimator)
    response = wrapper.response_method
    if response == "auto":
        response = "predict_proba" if hasattr(inner, "predict_proba") else "decision_function"
    if isinstance(wrapper, TunedThresholdClassifierCV):
        threshold, pos_label = wrapper.best_threshold_, _tuned_pos_label(wrapper, classes)
    else:
        threshold, pos_label = wrapper.threshold, wrapper.pos_label
        if isinstance(threshold, str):
            threshold = _DEFAULT_THRESHOLD[response]
    if pos_label is None or pos_label == classes[-1]:
        return response, float(threshold), True
    return response, 2 * _DEFAULT_THRESHOLD[response] - float(threshold), False


def _tuned_pos_label(tuned: Any, classes: Array) -> Any:
    """The label is hidden in the scorer, but a copy with no threshold gives it to every row."""
    blank = np.zeros((len(classes), 1))
    probe = copy.copy(tuned)
    probe.estimator_ = DummyClassifier().fit(blank, classes)
    probe.response_method = "predict_proba"
    probe.best_threshold_ = -math.inf
    return TunedThresholdClassifierCV.predict(probe, blank)[0]
