"""The base classes of this package's estimators."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._model._inputs import ROW_METADATA
from sklearn_wfair._sklearn import ClassifierWrapper, given

# What metadata routing brings by default.
FIT_REQUESTS = dict.fromkeys(ROW_METADATA, True)
GROUPS_REQUEST = {"sensitive_features": True}


class MetaEstimator(MetaEstimatorMixin):
    """Shares the features and tags of the model in the attribute ``_fitted_name``."""

    _fitted_name: ClassVar[str]

    def _unfitted_classifier(self) -> Any:
        """The classifier as it was given, which says what methods and tags to expect."""
        raise NotImplementedError

    def _wrapped_classifier(self) -> Any:
        check_is_fitted(self, self._fitted_name)
        return getattr(self, self._fitted_name)

    def _forget_fit(self) -> None:
        """Called first by ``fit``, so that a failed fit cannot leave an earlier verdict behind."""
        for name in [name for name in vars(self) if name.endswith("_") and name[:2] != "__"]:
            delattr(self, name)

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the classifier takes."""
        return self._wrapped_classifier().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the classifier takes."""
        return self._wrapped_classifier().feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if tags.classifier_tags:
            tags.classifier_tags.multi_class = False
        if hasattr(self._unfitted_classifier(), "__sklearn_tags__"):
            inner = get_tags(self._unfitted_classifier())
            for name in ("sparse", "allow_nan", "positive_only", "pairwise"):
                setattr(tags.input_tags, name, getattr(inner.input_tags, name))
            if inner.classifier_tags and tags.classifier_tags:
                tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
            if inner.regressor_tags and tags.regressor_tags:
                tags.regressor_tags.poor_score = inner.regressor_tags.poor_score
                tags.target_tags.positive_only = inner.target_tags.positive_only
        return tags


class MetaClassifier(MetaEstimator, ClassifierMixin, BaseEstimator):
    @property
    def classes_(self) -> Any:
        """The classifier's classes."""
        return self._wrapped_classifier().classes_


class DelegatingClassifier(MetaClassifier, ClassifierWrapper):
    """Sends every prediction to that classifier, unchanged."""

    __metadata_request__predict = GROUPS_REQUEST
    __metadata_request__predict_proba = GROUPS_REQUEST
    __metadata_request__decision_function = GROUPS_REQUEST
    __metadata_request__score = GROUPS_REQUEST

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> Any:
        """Return the wrapped classifier's own score, usually its accuracy on X and y.

        It says nothing about fairness. ``sample_weight`` is passed on to the classifier, and so is
        ``sensitive_features`` if it needs the groups.
        """
        params = given(sample_weight=sample_weight) | self._groups(sensitive_features)
        return self._wrapped_classifier().score(X, y, **params)
