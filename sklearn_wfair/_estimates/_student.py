"""Allowing for a variance that was estimated from few clusters, with Student's t.

References
----------
Welch (1947), Biometrika 34. Korn and Graubard (1998), Survey Methodology 24.
"""

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from sklearn_wfair._typing import TINY, Floats

# Student's t needs positive degrees of freedom. With this few, it gives next to no evidence.
LEAST_DF = 0.25
# Keeps a discounted size positive where the t quantile overflows.
_LEAST_DISCOUNT = 1e-9


def welch_df(share: Floats, df: Floats, other_df: Floats, shared: Floats | float = 0.0) -> Floats:
    """Welch's degrees of freedom, if the first of two parts has this ``share`` of the variance.

    ``shared`` runs from 0 to 1, and makes parts with the same clusters count as one.
    """
    first = share / np.sqrt(df)
    second = (1 - share) / np.sqrt(other_df)
    return np.asarray(1 / (first**2 + second**2 + 2 * shared**2 * first * second))


def t_to_normal(t: Floats, df: Floats | None) -> Floats:
    """The normal deviate with the same tail probability as this value of Student's t."""
    if df is None:
        return t
    tail = np.maximum(stdtr(df, -np.abs(t)), TINY)
    return np.asarray(np.copysign(ndtri(tail), t))


def df_discount(df: Floats | None, alpha: float) -> Floats | float:
    """Korn and Graubard's factor on a size, which makes a normal test at ``alpha`` a t test."""
    if df is None:
        return 1.0
    with np.errstate(over="ignore"):
        discount = (ndtri(alpha / 2) / stdtrit(df, alpha / 2)) ** 2
    return np.asarray(np.fmax(discount, _LEAST_DISCOUNT))
