"""A classifier that stands in for another."""

from collections.abc import Callable
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted


def _delegate_has(method: str) -> Callable[["DelegatingClassifier"], bool]:
    def check(self: "DelegatingClassifier") -> bool:
        return hasattr(getattr(self, self._fitted_name, self._template()), method)

    return check


class DelegatingClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Sends predictions to the attribute ``_fitted_name``, and takes tags from ``_template``."""

    _fitted_name: ClassVar[str]

    def _template(self) -> Any:
        raise NotImplementedError

    def _fitted(self) -> Any:
        check_is_fitted(self, self._fitted_name)
        return getattr(self, self._fitted_name)

    @property
    def classes_(self) -> Any:
        """The classifier's classes."""
        return self._fitted().classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the classifier takes."""
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the classifier takes."""
        return self._fitted().feature_names_in_

    def predict(self, X: Any) -> Any:
        """The classifier's decisions, unchanged."""
        return self._fitted().predict(X)

    @available_if(_delegate_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The classifier's scores."""
        return self._fitted().decision_function(X)

    @available_if(_delegate_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The classifier's probabilities."""
        return self._fitted().predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The classifier's own score, usually accuracy. It says nothing of fairness."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._fitted().score(X, y, **weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(self._template(), "__sklearn_tags__"):
            inner = get_tags(self._template())
            for name in ("sparse", "allow_nan", "positive_only"):
                setattr(tags.input_tags, name, getattr(inner.input_tags, name))
            if inner.classifier_tags:
                tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags
