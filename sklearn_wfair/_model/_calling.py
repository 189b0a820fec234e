"""Calling a fitted model for its classes, decisions and scores."""

from typing import Any

import numpy as np

from sklearn_wfair._inputs import (
    Labels,
    n_rows,
    position_of,
    protective_copy,
    read_labels,
    read_numbers,
    share_a_class,
    spelling_key,
)
from sklearn_wfair._model._prefit import is_regression_model
from sklearn_wfair._sklearn import overrides_output
from sklearn_wfair._typing import Array
from sklearn_wfair.distance import SinglePass


def model_classes(estimator: Any, labels: Labels | None) -> list[Any]:
    """The classifier's classes, once they are known to cover the true labels."""
    if np.ndim(estimator.classes_[0]):
        raise ValueError(
            "Only binary classification is supported, or one class against the rest; this "
            "classifier has several outputs."
        )
    classes: list[Any] = np.asarray(estimator.classes_).tolist()
    seen = labels.classes if labels else []
    # A model trained on one class does not know the other.
    if len(classes) == 1 and len(seen) == 2 and share_a_class(classes, seen):
        return seen
    keys = set(map(spelling_key, classes))
    if len(keys) < len(classes):
        raise ValueError(
            f"The classifier was trained on classes that differ only in case or spaces: {classes}. "
            "Spell each class one way, and train it again."
        )
    if len(classes) < 2 or not set(map(spelling_key, seen)) <= keys:
        raise ValueError(
            f"The classifier and y must share two classes or more; it has {classes} and y has "
            f"{seen} ({len(seen)} classes). Spell y's classes as the classifier does. If one of "
            'them means unknown, replace it with NaN and pass nan_policy="omit".'
        )
    return classes


def read_decisions(model: Any, X: Any, known: SinglePass | None = None) -> Labels:
    """The decisions of a model that predicts from X alone, unless they are ``known`` already."""
    decided = model.predict(_input_for(model, X)) if known is None else known.predicted
    predicted = read_labels(decided, "predict's result")
    predicted.refuse_missing()
    if len(predicted.codes) != n_rows(X):
        raise ValueError(f"predict made {len(predicted.codes):,} decisions for {n_rows(X):,} rows.")
    return predicted


def score_methods(model: Any) -> list[str]:
    """The methods by which a classifier gives scores, probabilities first."""
    return [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]


def read_scores(model: Any, X: Any, pos_label: Any, known: SinglePass | None = None) -> Array:
    """A classifier's score of ``pos_label``: its probability, or else its decision function.

    A regressor's score is its prediction.
    """
    if is_regression_model(model):
        return read_numbers(model.predict(_input_for(model, X)), "predict's result")
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} has no classes_, so its scores cannot be read.")
    methods = score_methods(model)
    if not methods:
        raise ValueError(
            f"{type(model).__name__} has neither predict_proba nor decision_function, so it has "
            "no scores."
        )
    classes = np.asarray(model.classes_).tolist()
    position = position_of(pos_label, classes)
    if position is None:
        raise ValueError(f"The classifier has no score for {pos_label!r}; it knows {classes}.")
    return read_class_score(model, X, methods[0], position, len(classes), known)


def read_class_score(
    model: Any,
    X: Any,
    method: str,
    position: int,
    n_classes: int = 2,
    known: SinglePass | None = None,
) -> Array:
    """The score that ``method`` gives the class at ``position``, in the model's own precision."""
    # The first class's own probability may round otherwise than one minus the second's.
    if known and known.probability is not None and (method, position) == ("predict_proba", 1):
        return known.probability
    scores = np.asarray(getattr(model, method)(_input_for(model, X)))
    if scores.ndim == 2 and scores.shape[1] == n_classes:
        score = scores[:, position]
    elif n_classes != 2:
        raise ValueError(f"{method} must give one score for each class.")
    elif position == 1:
        score = scores.ravel()
    else:
        # A binary classifier gives the score of its second class alone.
        score = 1 - scores.ravel() if method == "predict_proba" else -scores.ravel()
    if n_missing := np.count_nonzero(np.isnan(score)):
        raise ValueError(f"The classifier's score is NaN for {n_missing} of {len(score)} rows.")
    return score


def _input_for(model: Any, X: Any) -> Any:
    """A copy of X, unless the model is known never to write to it, which saves memory."""
    is_linear = type(model).__module__.startswith("sklearn.linear_model.")
    return X if is_linear and not overrides_output(model, type(model)) else protective_copy(X)
