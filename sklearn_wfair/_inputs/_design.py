"""How the rows were sampled: counts, survey weights and clusters."""

from typing import Any

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs._columns import one_column, read_numbers
from sklearn_wfair._inputs._levels import factorize, missing_rows
from sklearn_wfair._typing import Floats, Ints

# Beyond this, log-factorials lose the digits that the exact tests need.
MAX_TOTAL_COUNT = 10**12


def read_design(counts: Any, survey_weight: Any, clusters: Any) -> SampleDesign:
    return SampleDesign(
        None if counts is None else _read_counts(counts),
        None if survey_weight is None else _read_non_negative(survey_weight, "survey_weight"),
        None if clusters is None else _read_clusters(clusters),
    )


def _read_non_negative(data: Any, argument: str) -> Floats:
    """A copy, since results keep the design and the user may edit their own array."""
    values = read_numbers(data, argument).astype(np.float64)
    if values.min() < 0 or values.max() == np.inf:
        kind, wrong = ("negative", values < 0) if values.min() < 0 else ("infinite", values > 1e308)
        raise ValueError(
            f"{argument} has {wrong.sum()} {kind} value(s), the first at position {wrong.argmax()}."
        )
    if not values.any():
        raise ValueError(f"{argument} is zero on every row, so there is nobody to audit.")
    return values


def _read_counts(data: Any) -> Ints:
    values = _read_non_negative(data, "counts")
    if (fractional := values != np.floor(values)).any():
        raise ValueError(
            f"counts has {fractional.sum()} fractional value(s), such as "
            f"{values[fractional][0].item()!r}. Counts are whole numbers of people; pass sampling "
            "weights as survey_weight."
        )
    if values.sum() > MAX_TOTAL_COUNT:
        raise ValueError(f"counts add up to {values.sum():.3g}; the limit is {MAX_TOTAL_COUNT:,}.")
    return values.astype(np.int64)


def _read_clusters(data: Any) -> Ints:
    """A non-negative code for each row's cluster. Codes need not be consecutive."""
    column = one_column(data, "clusters", " Use the outermost level, such as the site.")
    values = column.stored if column.is_definite else column.values
    missing = missing_rows(values) if column.codes is None else column.codes < 0
    if values.dtype.kind in "OUT":
        is_blank = np.array([isinstance(v, str) and not v.strip() for v in values.tolist()])
        missing |= is_blank if column.codes is None else is_blank[column.codes]
    if missing.any():
        raise ValueError(
            f"clusters has {missing.sum()} missing id(s) (None, NaN, NA or blank). Give each row "
            "that belongs to no cluster an id of its own."
        )
    if column.codes is not None:
        return column.codes
    if values.dtype.kind in "iu" and int(values.max()) - int(values.min()) <= 2 * len(values):
        return np.asarray(values.astype(np.intp, copy=False) - values.min().astype(np.intp))
    if values.dtype == object:
        return factorize(values, len(values))[0]
    return np.unique(values, return_inverse=True)[1]
