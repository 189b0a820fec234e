"""Reading a linear model: its weights, and its margin on their scale."""

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sklearn_wfair._sklearn import is_unmodified
from sklearn_wfair._typing import Floats
from sklearn_wfair.distance._models._centroid import centroid_weights
from sklearn_wfair.distance._models._decision_rule import DecisionRule, RuleDecisions
from sklearn_wfair.distance._models._link import raw_threshold

_LINEAR_MODELS = (
    LinearDiscriminantAnalysis,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    svm.LinearSVC,
)


def linear_coefficients(rule: DecisionRule) -> Floats | None:
    """The raw score's slope in each feature of the model input; None if it is not linear."""
    model = rule.model
    if not rule.transparent or raw_threshold(rule) is None:
        return None
    if rule.response == "centroid_distance":
        return centroid_weights(model) if model.metric == "euclidean" else None
    is_linear_svm = is_unmodified(model, svm.SVC, svm.NuSVC) and model.kernel == "linear"
    if not (is_linear_svm or is_unmodified(model, *_LINEAR_MODELS)):
        return None
    coef = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    return np.asarray(coef, dtype=np.float64).ravel()


def linear_margin(decisions: RuleDecisions) -> Floats:
    """The raw score minus its threshold, even if the rule's own threshold is on a probability."""
    rule = decisions.rule
    response = "decision_function" if rule.response == "predict_proba" else rule.response
    score = decisions.score(response).astype(np.float64)
    return score - np.float64(raw_threshold(rule))
