"""A classifier that stands in for another."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._wrappers import ClassifierWrapper


class DelegatingClassifier(ClassifierWrapper, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Sends predictions to the attribute ``_fitted_name``, and shares its tags."""

    _fitted_name: ClassVar[str]

    def _wrapped_classifier(self) -> Any:
        check_is_fitted(self, self._fitted_name)
        return getattr(self, self._fitted_name)

    @property
    def classes_(self) -> Any:
        """The classifier's classes."""
        return self._wrapped_classifier().classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the classifier takes."""
        return self._wrapped_classifier().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the classifier takes."""
        return self._wrapped_classifier().feature_names_in_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The classifier's own score, usually accuracy. It says nothing of fairness."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._wrapped_classifier().score(X, y, **weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(self._unfitted_classifier(), "__sklearn_tags__"):
            inner = get_tags(self._unfitted_classifier())
            for name in ("sparse", "allow_nan", "positive_only"):
                setattr(tags.input_tags, name, getattr(inner.input_tags, name))
            if inner.classifier_tags:
                tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags
