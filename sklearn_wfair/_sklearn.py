"""scikit-learn's own machinery: wrappers, unmodified classes and parallel work."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel

_THRESHOLD_CLASSIFIERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
# The halving searches are experimental, so they cannot be imported without side effects.
_HALVING_SEARCHES = "sklearn.model_selection._search_successive_halving"
_FITTING_ONLY = frozenset({"fit", "fit_transform", "partial_fit", "score", "get_metadata_routing"})
_OUTPUT_METHODS = frozenset({"predict", "predict_proba", "decision_function", "transform"})


def given(**arguments: Any) -> dict[str, Any]:
    """The keyword arguments that are not None."""
    return {name: value for name, value in arguments.items() if value is not None}


def _wrapped_has(method: str) -> Callable[["ClassifierWrapper"], bool]:
    def check(wrapper: "ClassifierWrapper") -> bool:
        try:
            return hasattr(wrapper._wrapped_classifier(), method)
        except NotFittedError:
            return hasattr(wrapper._unfitted_classifier(), method)

    return check


class ClassifierWrapper:
    """The protocol of this package's wrappers: every prediction goes to one fitted classifier.

    :func:`unwrap` looks inside any subclass that leaves these methods as they are. A wrapper
    that changes the decisions must not derive from this class.
    """

    def _wrapped_classifier(self) -> Any:
        """The fitted classifier. Raises ``NotFittedError`` before ``fit``."""
        raise NotImplementedError

    def _unfitted_classifier(self) -> Any:
        """The classifier as it was given, which says what methods and tags to expect."""
        raise NotImplementedError

    def _groups(self, sensitive_features: Any) -> dict[str, Any]:
        """Metadata routing brings the groups whether or not the classifier takes them."""
        is_wanted = sensitive_features is not None and needs_groups(self._wrapped_classifier())
        return {"sensitive_features": sensitive_features} if is_wanted else {}

    def predict(self, X: Any, sensitive_features: Any = None) -> Any:
        """Return the wrapped classifier's decisions for the rows of X.

        Pass ``sensitive_features`` only if that classifier needs the groups in order to predict.
        """
        return self._wrapped_classifier().predict(X, **self._groups(sensitive_features))

    @available_if(_wrapped_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, sensitive_features: Any = None) -> Any:
        """Return the wrapped classifier's scores. The parameters are those of :meth:`predict`."""
        groups = self._groups(sensitive_features)
        return self._wrapped_classifier().decision_function(X, **groups)

    @available_if(_wrapped_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, sensitive_features: Any = None) -> Any:
        """Return the wrapped classifier's probabilities. Parameters are as in :meth:`predict`."""
        return self._wrapped_classifier().predict_proba(X, **self._groups(sensitive_features))


@dataclass(frozen=True)
class Unwrapped:
    """A classifier as preprocessing ``steps``, a ``model``, and possibly a custom threshold.

    ``threshold_wrapper`` is the outermost threshold classifier, since those inside it only pass
    scores on. ``transparent`` says that every wrapper is known to do nothing else.
    """

    steps: tuple[Any, ...]
    model: Any
    threshold_wrapper: Any
    transparent: bool


def unwrap(estimator: Any) -> Unwrapped:
    """Remove wrappers from a fitted classifier, from the outside in."""
    steps: list[Any] = []
    model = estimator
    threshold_wrapper = None
    transparent = True
    while True:
        if isinstance(model, ClassifierWrapper):
            if overrides_output(model, ClassifierWrapper):
                break
            model = model._wrapped_classifier()
        elif is_unmodified(model, FrozenEstimator):
            model = model.estimator
        elif is_unmodified(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        elif isinstance(model, _THRESHOLD_CLASSIFIERS):
            transparent &= is_unmodified(model, *_THRESHOLD_CLASSIFIERS)
            threshold_wrapper = model if threshold_wrapper is None else threshold_wrapper
            model = getattr(model, "estimator_", model.estimator)
        elif hasattr(model, "best_estimator_"):
            transparent &= type(model).__module__ == _HALVING_SEARCHES or is_unmodified(
                model, GridSearchCV, RandomizedSearchCV
            )
            model = model.best_estimator_
        else:
            break
    return Unwrapped(tuple(steps), model, threshold_wrapper, transparent)


def takes(method: Any, parameter: str) -> bool:
    try:
        return parameter in inspect.signature(method).parameters
    except (TypeError, ValueError):  # Compiled methods may have no signature.
        return False


def needs_groups(estimator: Any) -> bool:
    """Whether a fitted classifier's ``predict`` asks for ``sensitive_features``.

    A model for which they are optional can say so with an attribute ``_predict_needs_groups``.
    """
    model = unwrap(estimator).model
    declared = getattr(model, "_predict_needs_groups", None)
    return takes(model.predict, "sensitive_features") if declared is None else bool(declared)


def is_unmodified(estimator: object, *classes: type) -> bool:
    """Whether ``estimator`` is one of ``classes``, with nothing overridden but how it is fitted.

    ``isinstance`` is not enough: a subclass with its own ``predict`` or ``transform`` keeps the
    parent's fitted attributes, and reading them would give a wrong number.
    """
    ancestors = type(estimator).__mro__
    base = next((parent for parent in ancestors if parent in classes), None)
    if base is None or _OUTPUT_METHODS & vars(estimator).keys():
        return False
    return not any(
        _may_change_output(name, base)
        for subclass in ancestors
        if subclass not in base.__mro__
        for name in vars(subclass)
    )


def overrides_output(estimator: object, base: type) -> bool:
    """Whether ``estimator`` or one of its classes replaces a prediction method of ``base``."""
    subclasses = [parent for parent in type(estimator).__mro__ if parent not in base.__mro__]
    return any(_OUTPUT_METHODS & vars(owner).keys() for owner in [estimator, *subclasses])


def _may_change_output(name: str, base: type) -> bool:
    # Python and scikit-learn write these into every subclass.
    automatic = name.startswith(("__", "set_", "_abc_", "_sklearn_auto_wrap", "_parameter_"))
    return not automatic and name not in _FITTING_ONLY and hasattr(base, name)


def run_in_order(tasks: Iterable[Any], n_jobs: int | None) -> Iterator[Any]:
    """The results of ``delayed`` tasks in order, each as soon as the backend can give it.

    scikit-learn's wrapper of joblib is used because it carries its configuration to the workers.
    """
    try:
        parallel = Parallel(n_jobs=n_jobs, return_as="generator")
    except ValueError:
        # Some backends, such as "multiprocessing", can only return all results at the end.
        parallel = Parallel(n_jobs=n_jobs)
    results: Iterator[Any] = iter(parallel(tasks))
    return results
