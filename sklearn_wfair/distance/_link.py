"""A threshold on probabilities, restated on the score that a model adds up."""

from scipy.special import logit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier

from sklearn_wfair.distance._rule import Rule

_LOGISTIC = (
    GradientBoostingClassifier,
    LinearDiscriminantAnalysis,
    LogisticRegression,
    SGDClassifier,
)


def is_moderate(probability: float) -> bool:
    """Nearer to 0 or 1 than this, the boundary is set by how the probability rounds."""
    return 1e-9 < probability < 1 - 1e-9


def decision_threshold(rule: Rule) -> float | None:
    """The value of ``decision_function`` at which the decision changes, if that is known."""
    if rule.response == "decision_function":
        return rule.threshold
    model = rule.model
    if not isinstance(model, _LOGISTIC) or not is_moderate(rule.threshold):
        return None
    loss = getattr(model, "loss", None)
    if loss == "modified_huber":
        return 2 * rule.threshold - 1
    halved = loss == "exponential" or getattr(model, "multi_class", None) == "multinomial"
    return float(logit(rule.threshold)) / (2 if halved else 1)
