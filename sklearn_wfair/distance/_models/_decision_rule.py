"""The rule by which a classifier turns a score into a decision."""

import copy
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._inputs import is_tie, protective_copy, refuse_lazy_frame, score_margin
from sklearn_wfair._sklearn import unwrap
from sklearn_wfair._typing import Array, Bools, Floats
from sklearn_wfair.distance._models._centroid import centroid_score, decides_by_centroid
from sklearn_wfair.distance._models._single_pass import SinglePass

_DEFAULT_THRESHOLD = {"decision_function": 0.0, "predict_proba": 0.5}


@dataclass(frozen=True)
class DecisionRule:
    """A classifier as preprocessing ``steps``, then a ``model`` whose score meets a ``threshold``.

    The *score* is always that of ``classes[1]``, and the *margin* is the score minus the
    threshold. The *model input* is X after the steps.
    """

    estimator: Any
    classes: Array
    steps: tuple[Any, ...]
    model: Any
    # "decision_function", "predict_proba", "centroid_distance", or None if there is no score.
    response: str | None
    threshold: float
    tie_predicts_class_1: bool
    has_custom_threshold: bool
    # Whether every wrapper is known to do nothing but what this rule says.
    transparent: bool

    def predict(self, X: Any) -> Array:
        return _predict(self.estimator, X)

    def transform(self, X: Any) -> Any:
        """The model input for X."""
        X = protective_copy(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def score(self, model_input: Any, response: str | None = None) -> Array:
        """Each row's score, in the model's own precision."""
        response = response or self.response
        if response == "centroid_distance":
            return centroid_score(self.model, model_input)
        score = np.asarray(getattr(self.model, str(response))(protective_copy(model_input)))
        if score.ndim == 2 and score.shape[1] == 2:
            return score[:, 1] if response == "predict_proba" else score[:, 1] - score[:, 0]
        if score.ndim == 1 or score.shape[1:] == (1,):
            return score.ravel()
        raise ValueError(
            f"{response} of {type(self.model).__name__} must give one score a row for a binary "
            f"classifier; got shape {score.shape}."
        )

    def margin(self, model_input: Any) -> tuple[Floats, Bools]:
        """Each row's margin, and where it is too small for its sign to give the decision."""
        return self.margin_of(self.score(model_input))

    def margin_of(self, score: Array) -> tuple[Floats, Bools]:
        margin = score_margin(score, self.threshold)
        return margin, is_tie(margin, self.threshold, score.dtype)


@dataclass(frozen=True)
class RuleDecisions:
    """A classifier's decisions on X, and the rule behind them. ``known`` saves predicting."""

    rule: DecisionRule
    X: Any
    known: SinglePass | None
    _scores: dict[str | None, Array] = field(default_factory=dict)

    @cached_property
    def model_input(self) -> Any:
        return self.rule.transform(self.X)

    @cached_property
    def predicted(self) -> Array:
        """X is transformed only once, where that is known to give the same decisions."""
        rule = self.rule
        if self.known is not None:
            return self.known.predicted
        if rule.transparent and not rule.has_custom_threshold:
            return _predict(rule.model, self.model_input)
        return rule.predict(self.X)

    @cached_property
    def predicts_class_1(self) -> Bools:
        return np.asarray(self.predicted == self.rule.classes[-1])

    def score(self, response: str | None) -> Array:
        """`DecisionRule.score` on X, computed once for each response."""
        if self.known is not None and self.known.response == response:
            return self.known.score
        if response not in self._scores:
            self._scores[response] = self.rule.score(self.model_input, response)
        return self._scores[response]


class ScoreMismatchError(ValueError):
    """The model has no score that explains its decisions."""


def model_scores(estimator: Any, X: Any) -> tuple[Array, Floats]:
    """A fitted binary classifier's decisions, and the margins that explain them.

    Parameters
    ----------
    estimator : fitted binary classifier
        May be a pipeline, a fitted search or a threshold classifier.
    X : array-like, sparse matrix or data frame
        The rows, as ``estimator.predict`` takes them.

    Returns
    -------
    predicted : ndarray of shape (n_samples,)
        What ``predict`` returns.
    margin : ndarray of shape (n_samples,)
        The score of ``classes_[1]`` minus its threshold. Away from ties, it is positive exactly
        where that class is predicted; otherwise a ``ValueError`` is raised. It is infinite for a
        model that knows only one class.
    """
    decisions = decide(estimator, X)
    return decisions.predicted, checked_margin(decisions)[1]


def decide(estimator: Any, X: Any, known: SinglePass | None = None) -> RuleDecisions:
    """Unwrap ``estimator`` and predict."""
    refuse_lazy_frame(X)
    rule = _read_rule(estimator)
    decisions = RuleDecisions(rule, X, known)
    predicted = decisions.predicted
    is_a_class = decisions.predicts_class_1 | (predicted == rule.classes[0])
    if predicted.ndim != 1 or not np.all(is_a_class):
        raise ValueError(
            f"predict of {type(estimator).__name__} must give one of {rule.classes.tolist()} for "
            f"each row; got shape {predicted.shape}, starting with {predicted[:3].tolist()}."
        )
    return decisions


def checked_margin(decisions: RuleDecisions) -> tuple[DecisionRule, Floats]:
    """A rule that agrees with ``predict`` on every row, and each row's margin under it."""
    rule = decisions.rule
    name = type(decisions.rule.model).__name__
    if len(rule.classes) == 1:
        return rule, np.full(len(decisions.predicted), np.inf)
    if rule.response is None:
        raise ScoreMismatchError(
            f"{name} has neither decision_function nor predict_proba, so it has no score to "
            'measure. Use cost="l2", a FeatureCost or a callable cost.'
        )
    candidates = [rule]
    # A model of an unknown kind may have a decision function, yet decide by its probabilities.
    by_default = rule.response == "decision_function" and not rule.has_custom_threshold
    if by_default and hasattr(rule.model, "predict_proba"):
        candidates.append(replace(rule, response="predict_proba", threshold=0.5))
    n_wrong = []
    for candidate in candidates:
        margin, tied = candidate.margin_of(decisions.score(candidate.response))
        if n_nan := int(np.isnan(margin).sum()):
            raise ValueError(
                f"{candidate.response} of {name} gave NaN for {n_nan} of {len(margin)} rows."
            )
        n_wrong.append(int(np.sum(((margin > 0) != decisions.predicts_class_1) & ~tied)))
        if n_wrong[-1] == 0:
            return candidate, margin
    raise ScoreMismatchError(
        f"predict disagrees with {rule.response} of {name} at the threshold {rule.threshold:g} on "
        f"{n_wrong[0]} of {len(decisions.predicted)} rows, so distances from that threshold would "
        "be wrong. If the model has another threshold, declare it with FixedThresholdClassifier. "
        'Otherwise use cost="l2" or a FeatureCost, which need only predict, or a callable cost.'
    )


def _predict(model: Any, X: Any) -> Array:
    """CatBoost's multiclass losses give the decisions as a column, even for two classes."""
    predicted = np.asarray(model.predict(protective_copy(X)))
    return predicted[:, 0] if predicted.shape[1:] == (1,) else predicted


def _read_rule(estimator: Any) -> DecisionRule:
    classes = _read_classes(estimator)
    parts = unwrap(estimator)
    response: str | None
    if parts.threshold_wrapper is None:
        response = _default_response(parts.model)
        threshold = _own_threshold(parts.model, response)
        tie_predicts_class_1 = False
    else:
        response, threshold, tie_predicts_class_1 = _read_threshold(
            parts.threshold_wrapper, classes
        )
    return DecisionRule(
        estimator=estimator,
        classes=classes,
        steps=parts.steps,
        model=parts.model,
        response=response,
        threshold=threshold,
        tie_predicts_class_1=tie_predicts_class_1,
        has_custom_threshold=parts.threshold_wrapper is not None,
        transparent=parts.transparent,
    )


def _default_response(model: Any) -> str | None:
    """The score that ``predict`` uses. It is chosen from the model alone, never from the rows."""
    if decides_by_centroid(model):
        return "centroid_distance"
    if hasattr(model, "predict_proba") and _ends_in_bagging(model):
        return "predict_proba"
    return next((name for name in _DEFAULT_THRESHOLD if hasattr(model, name)), None)


def _own_threshold(model: Any, response: str | None) -> float:
    """The threshold of the model's own ``predict``. CatBoost lets its users set one."""
    if response == "predict_proba" and hasattr(model, "get_probability_threshold"):
        # Its multiclass losses take the likelier class, whatever has been set.
        is_multiclass = model.get_all_params().get("loss_function", "").startswith("MultiClass")
        if not is_multiclass:
            return float(model.get_probability_threshold())
    return _DEFAULT_THRESHOLD.get(str(response), 0.0)


def _ends_in_bagging(model: Any) -> bool:
    """Bagging has an average decision function, but decides by its average probability."""
    model = unwrap(model).model
    if isinstance(model, BaggingClassifier):
        return True
    if hasattr(model, "steps"):
        return _ends_in_bagging(model.steps[-1][1])
    # Stacking, self-training and feature elimination leave the decision to one inner model.
    inner = getattr(model, "final_estimator_", None)
    if inner is None and not hasattr(model, "estimators_"):
        inner = getattr(model, "estimator_", None)
    return inner is not None and _ends_in_bagging(inner)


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
    """The response, the threshold on the score, and whether a tie predicts ``classes[1]``."""
    inner = getattr(wrapper, "estimator_", wrapper.estimator)
    response = wrapper.response_method
    if response == "auto":
        response = "predict_proba" if hasattr(inner, "predict_proba") else "decision_function"
    if isinstance(wrapper, TunedThresholdClassifierCV):
        threshold = wrapper.best_threshold_
        pos_label = _tuned_pos_label(wrapper, classes)
    else:
        threshold = wrapper.threshold
        pos_label = wrapper.pos_label
        if isinstance(threshold, str):
            threshold = _DEFAULT_THRESHOLD[response]
    if pos_label is None or pos_label == classes[-1]:
        return response, float(threshold), True
    # The threshold is on the score of classes[0], which mirrors that of classes[1].
    return response, 2 * _DEFAULT_THRESHOLD[response] - float(threshold), False


def _tuned_pos_label(tuned: Any, classes: Array) -> Any:
    """The label is private to the scorer, but a copy with threshold -inf predicts it always."""
    blank = np.zeros((len(classes), 1))
    probe = copy.copy(tuned)
    probe.estimator_ = DummyClassifier().fit(blank, classes)
    probe.response_method = "predict_proba"
    probe.best_threshold_ = -math.inf
    return TunedThresholdClassifierCV.predict(probe, blank)[0]
