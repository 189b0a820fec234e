"""Confidence intervals for rates, and for their differences and ratios."""

from typing import NamedTuple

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


class Estimate(NamedTuple):
    """A rate, its interval, and half a row of ``slack`` where its counts are sparse."""

    rate: Floats
    low: Floats
    high: Floats
    slack: Floats


def estimate(selected: Ints, size: Ints, alpha: float) -> Estimate:
    rate = selected / size
    return Estimate(rate, *rate_interval(selected, size, alpha), is_sparse(size, rate) / (2 * size))


def difference_interval(first: Estimate, second: Estimate) -> tuple[Floats, Floats]:
    """Newcombe's interval for ``first - second``."""

    def reach(one: Floats, other: Floats) -> Floats:
        # Without the slack it covers too rarely when two small groups are near 0 and 1.
        widened: Floats = np.hypot(one, other) + np.minimum(first.slack, second.slack)
        return np.minimum(widened, one + other)

    difference = first.rate - second.rate
    return (
        difference - reach(first.rate - first.low, second.high - second.rate),
        difference + reach(first.high - first.rate, second.rate - second.low),
    )


def ratio_interval(first: Estimate, second: Estimate) -> tuple[Floats, Floats]:
    """The ratios ``r`` for which Newcombe's interval for ``first - r * second`` holds zero."""
    with np.errstate(divide="ignore"):
        return _lowest_ratio(first, second), 1 / _lowest_ratio(second, first)


def _lowest_ratio(first: Estimate, second: Estimate) -> Floats:
    rate, low, base, base_high = first.rate, first.low, second.rate, second.high
    product, constant = rate * base, low * (2 * rate - low)
    root = np.sqrt(np.maximum(product**2 - constant * base_high * (2 * base - base_high), 0))
    # This form of the quadratic's root stays finite when its leading term vanishes.
    ratio: Floats = np.divide(constant, product + root, out=np.zeros_like(rate), where=constant > 0)
    return ratio
