"""Confidence intervals for rates, and for their differences and ratios."""

import numpy as np
from scipy.special import betaincinv, ndtri

from sklearn_wfair._typing import Bools, Floats, Ints

# Below this binomial variance the normal approximation visibly misses its level.
_SPARSE_VARIANCE = 15


def is_sparse(size: Ints, rate: Floats) -> Bools:
    return size * rate * (1 - rate) < _SPARSE_VARIANCE


def rate_interval(selected: Ints, size: Ints, alpha: float) -> tuple[Floats, Floats]:
    """Wilson's interval, or Clopper and Pearson's exact one where the counts are sparse."""
    z, rate = -ndtri(alpha / 2), selected / size
    centre = (selected + z**2 / 2) / (size + z**2)
    half = z * np.sqrt(size * rate * (1 - rate) + z**2 / 4) / (size + z**2)
    others = size - selected
    exact_low = np.where(
        selected > 0, betaincinv(np.maximum(selected, 1), others + 1, alpha / 2), 0
    )
    exact_high = 1 - np.where(
        others > 0, betaincinv(np.maximum(others, 1), selected + 1, alpha / 2), 0
    )
    sparse = is_sparse(size, rate)
    return np.where(sparse, exact_low, centre - half), np.where(sparse, exact_high, centre + half)


Estimate = tuple[Floats, Floats, Floats]


def difference_interval(first: Estimate, second: Estimate) -> tuple[Floats, Floats]:
    """Newcombe's interval for ``first - second``, from each one's (rate, low, high)."""
    (rate, low, high), (base, base_low, base_high) = first, second
    return (
        rate - base - np.hypot(rate - low, base_high - base),
        rate - base + np.hypot(high - rate, base - base_low),
    )


def ratio_interval(first: Estimate, second: Estimate) -> tuple[Floats, Floats]:
    """The ratios ``r`` for which Newcombe's interval for ``first - r * second`` holds zero."""
    with np.errstate(divide="ignore"):
        return _lowest_ratio(first, second), 1 / _lowest_ratio(second, first)


def _lowest_ratio(first: Estimate, second: Estimate) -> Floats:
    (rate, low, _), (base, _, base_high) = first, second
    product, constant = rate * base, low * (2 * rate - low)
    root = np.sqrt(np.maximum(product**2 - constant * base_high * (2 * base - base_high), 0))
    # This form of the quadratic's root stays finite when its leading term vanishes.
    ratio: Floats = np.divide(constant, product + root, out=np.zeros_like(rate), where=constant > 0)
    return ratio
