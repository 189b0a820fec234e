"""The decisions, scores and probabilities of a tree ensemble, from one pass over the rows.

Predicting is most of the cost of auditing a large ensemble, and each method walks every tree
again. For the classes below, ``predict`` is known to be a cut-off on the score. Any other model,
such as a subclass with a business rule for a few rows, is asked for each output on every row.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from sklearn_wfair._inputs import is_tie, n_rows, protective_copy, score_margin, take_rows
from sklearn_wfair._sklearn import overrides_output, unwrap
from sklearn_wfair._typing import Array

# By library and class: the method that gives the score, and the cut-off that ``predict`` applies.
_SCORES = {
    ("sklearn", "HistGradientBoostingClassifier"): ("decision_function", 0.0),
    ("sklearn", "GradientBoostingClassifier"): ("decision_function", 0.0),
    ("sklearn", "RandomForestClassifier"): ("predict_proba", 0.5),
    ("sklearn", "ExtraTreesClassifier"): ("predict_proba", 0.5),
    ("lightgbm", "LGBMClassifier"): ("predict_proba", 0.5),
    ("xgboost", "XGBClassifier"): ("predict_proba", 0.5),
}
# What is derived from the score is checked against the model on about this many rows.
_CHECKED_ROWS = 1000
# With fewer rows than this, the check would cost as much as the passes that are saved.
_FEWEST_ROWS = 5 * _CHECKED_ROWS


@dataclass(frozen=True, eq=False)
class SinglePass:
    """The ``score`` that the method ``response`` gives the second class, and what follows from it.

    ``probability`` is that of the second class, or None if it does not follow from the score.
    """

    response: str
    score: Array
    predicted: Array
    probability: Array | None

    @classmethod
    def of_decisions(cls, predicted: Array) -> Self:
        """The decisions of an earlier pass, whose scores were not kept."""
        return cls("", np.empty(0), predicted, None)


def single_pass(estimator: Any, X: Any) -> SinglePass | None:
    """Run a fitted binary ensemble once. Return None if its outputs must be read one by one."""
    parts = unwrap(estimator)
    kind = type(parts.model)
    known = _SCORES.get((kind.__module__.partition(".")[0], kind.__name__))
    is_plain = parts.transparent and parts.threshold_wrapper is None
    if known is None or not is_plain or overrides_output(parts.model, kind):
        return None
    classes = estimator.classes_
    if len(classes) != 2 or np.ndim(classes[0]) or n_rows(X) < _FEWEST_ROWS:
        return None

    # These models never write to their input, but a step before them may.
    response, cutoff = known
    score = np.asarray(getattr(estimator, response)(protective_copy(X) if parts.steps else X))
    score = score[:, 1] if score.ndim == 2 else score
    if np.isnan(score).any():
        return None
    margin = score_margin(score, cutoff)
    predicted = np.asarray(classes)[(margin > 0).astype(np.intp)]

    # Ties are left to the model.
    tied = np.flatnonzero(is_tie(margin, cutoff, score.dtype))
    if len(tied):
        predicted[tied] = estimator.predict(take_rows(X, tied))

    checked = np.arange(0, len(score), len(score) // _CHECKED_ROWS)
    if not np.array_equal(estimator.predict(take_rows(X, checked)), predicted[checked]):
        return None
    if response == "predict_proba":
        return SinglePass(response, score, predicted, score)
    probability = expit(score)
    own = np.asarray(estimator.predict_proba(take_rows(X, checked)))[:, 1]
    is_logistic = np.array_equal(own, probability[checked])
    return SinglePass(response, score, predicted, probability if is_logistic else None)
