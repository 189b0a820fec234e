"""Whether a classifier is to be audited as it is, or trained first."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted


def is_prefit(estimator: Any, prefit: Any) -> bool:
    if isinstance(prefit, bool | np.bool_):
        return bool(prefit)
    if _is_fitted(estimator):
        return True
    for part in _parts(estimator):
        if hasattr(part, "predict") and hasattr(part, "classes_") and _is_fitted(part):
            raise ValueError(
                f"{type(estimator).__name__} is not fitted but holds a fitted "
                f"{type(part).__name__}, which training would silently replace. To keep that "
                "model, wrap it in FrozenEstimator and fit the wrapper; to retrain it, pass "
                "prefit=False."
            )
    return False


def _is_fitted(estimator: Any) -> bool:
    if not hasattr(estimator, "classes_"):
        return False
    if not hasattr(estimator, "__sklearn_tags__"):
        return True
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _parts(value: Any) -> Iterator[Any]:
    """The estimators within, at any depth, that ``clone`` would reset."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    elif hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        yield value
        yield from _parts(list(value.get_params(deep=False).values()))
