"""Refusing covariates that include all that a model reads."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs import (
    Covariate,
    protective_copy,
    read_feature_columns,
    read_features,
    take_rows,
)
from sklearn_wfair._model import WithGroups, score_methods
from sklearn_wfair._typing import Array

# The model is run on this many rows, twice.
_PROBED_ROWS = 2000


def refuse_full_adjustment(model: Any, X: Any, covariates: list[Covariate]) -> None:
    """Raise if the model's outputs stay the same when rows exchange all their other columns."""
    features = read_features(X)
    if not covariates or not features.n_columns or isinstance(model, WithGroups):
        return
    rows = np.arange(0, features.n_rows, 1 + features.n_rows // _PROBED_ROWS)
    some = take_rows(X, rows)
    is_other = np.ones(features.n_columns, dtype=bool)
    for column in read_feature_columns(some):
        bits = column.bits()
        is_other[column.position] = not any(np.array_equal(bits, c.bits[rows]) for c in covariates)

    def outputs(rows_of_X: Any) -> Array:
        method = next(iter(score_methods(model)), "predict")
        return np.asarray(getattr(model, method)(protective_copy(rows_of_X)))

    before = outputs(some)
    if is_other.all() or (before == before[0]).all():
        return
    exchanged = sparse.csr_array(np.tile(is_other, (len(rows), 1)))
    after = outputs(features.mix(rows, np.roll(rows, len(rows) // 2 + 1), exchanged))
    is_same = (
        np.allclose(before, after, 1e-9, 0) if before.dtype.kind == "f" else (before == after).all()
    )
    if is_same:
        raise ValueError(
            "The covariates include everything that the model reads, so people who are alike in "
            "them get the same result, and there is no gap by construction. Adjust only for the "
            "columns that should make a difference."
        )
