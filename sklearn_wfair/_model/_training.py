"""Training a classifier on some rows, so that it can be audited on the others."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.utils import column_or_1d

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import n_rows, read_labels, take_rows
from sklearn_wfair._typing import Ints
from sklearn_wfair.exceptions import FairnessWarning

_FEWEST_TO_STRATIFY = 4


def train_and_hold_out(
    estimator: Any, X: Any, y: Any, params: dict[str, Any], test_size: float, seed: int
) -> tuple[Any, Ints]:
    """A trained clone, and the rows held out from it."""
    codes = read_labels(y, "y").codes
    stratify = codes if np.bincount(codes).min() >= _FEWEST_TO_STRATIFY else None
    parts = train_test_split(
        np.arange(len(codes)), test_size=test_size, stratify=stratify, random_state=seed
    )
    train, held_out = map(np.sort, parts)
    params = _fit_params_for(params, train, len(codes))
    trained = clone(estimator).fit(take_rows(X, train), take_rows(y, train), **params)
    return trained, held_out


def training_target(y: Any) -> Any:
    if y is None:
        raise ValueError("Training a classifier requires y to be passed, but the target y is None.")
    # As scikit-learn's classifiers do, flatten a column of labels with a warning.
    return y if len(getattr(y, "shape", ())) == 1 else column_or_1d(y, warn=True)


def _fit_params_for(params: dict[str, Any], rows: Ints, total: int) -> dict[str, Any]:
    """Fit parameters for some rows: those with a value for every row are cut to match."""

    def is_per_row(value: Any) -> bool:
        sized = isinstance(value, list | tuple) or sparse.issparse(value)
        return bool(sized or getattr(value, "shape", ())) and n_rows(value) == total

    return {
        name: take_rows(value, rows) if is_per_row(value) else value
        for name, value in params.items()
    }


def weight_caveats(params: dict[str, Any]) -> list[Caveat]:
    text = "sample_weight was not used in the fairness test, which counts every row once."
    weighted = any(name.endswith("sample_weight") and params[name] is not None for name in params)
    return [Caveat(text, FairnessWarning)] if weighted else []
