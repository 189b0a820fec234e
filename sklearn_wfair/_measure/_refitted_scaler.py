"""The sign that a scaler was fitted on the very rows that are to test a fitted model.

A Pipeline refits its earlier steps in ``fit``, even if its last step wraps a fitted model.
"""

from typing import Any

import numpy as np

from sklearn_wfair._inputs import MOST_CODES, read_features
from sklearn_wfair._typing import Floats

# A scaler's own rows have their centre and spread to within this, even in single precision.
_SCALER_ROUNDING = 1e-6
# A column is clipped to its range, and not rescaled to it, if this share of rows is at the top.
_CLIPPED_SHARE = 0.002
# So many rows are enough to see that a column is continuous.
_FIRST_ROWS = 1000
_CENTRED = "a mean of exactly 0"
_MEDIAN_CENTRED = "a median of exactly 0"
_IN_UNIT_RANGE = "a range of exactly 0 to 1"


def refuse_refitted_scaler(X: Any) -> None:
    """Raise if all continuous columns of X look as a scaler leaves the rows it was fitted on."""
    features = read_features(X)
    if features.is_sparse or not features.n_columns:
        return
    signs = {_CENTRED, _MEDIAN_CENTRED, _IN_UNIT_RANGE}
    is_clipped = True
    n_continuous = 0
    for column in range(features.n_columns):
        values = features.values(column)
        if values.dtype.kind != "f" or len(np.unique(values[:_FIRST_ROWS])) <= MOST_CODES:
            continue
        values = values[np.isfinite(values)].astype(np.float64)
        own_signs = _signs_of_scaler(values)
        # The robust scaler leaves a column as it is if both of its quartiles are 0.
        if not own_signs and np.count_nonzero(values) < len(values) / 4:
            signs &= {_MEDIAN_CENTRED}
            continue
        signs &= own_signs
        if not signs:
            return
        n_continuous += 1
        n_at_top = int(np.count_nonzero(values == values.max()))
        is_clipped &= n_at_top > max(1, _CLIPPED_SHARE * len(values))

    if is_clipped:
        signs.discard(_IN_UNIT_RANGE)
    if n_continuous and signs:
        raise ValueError(
            f"Every continuous column of X has {min(signs)}, so a scaler seems to have been fitted "
            "on these very rows. The fitted model would then see other values than in use. Wrap "
            "the whole fitted Pipeline, or freeze its steps with FrozenEstimator. If X is right as "
            "it is, pass held_out=True."
        )


def _signs_of_scaler(values: Floats) -> set[str]:
    """Which of the standard, robust and min-max scalers could have given these values."""
    signs = set()
    if abs(values.mean()) <= _SCALER_ROUNDING * values.std():
        signs.add(_CENTRED)
    if np.allclose([values.min(), values.max()], [0, 1], rtol=0, atol=_SCALER_ROUNDING):
        signs.add(_IN_UNIT_RANGE)
    # Counting first spares nearly every column the sort.
    if max(np.count_nonzero(values < 0), np.count_nonzero(values > 0)) <= (len(values) + 1) / 2:
        lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
        # A column that is mostly zeros has a median of 0 too, but not quartiles 1 apart.
        if np.allclose([median, upper - lower], [0, 1], rtol=0, atol=_SCALER_ROUNDING):
            signs.add(_MEDIAN_CENTRED)
    return signs
