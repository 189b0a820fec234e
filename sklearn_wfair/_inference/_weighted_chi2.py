"""Upper tails of weighted sums of chi-square variables."""

import numpy as np
from scipy.optimize import brentq

from sklearn_wfair._typing import Floats

# Steeper than 45 degrees, so that the integrand is largest at the saddle point and nothing
# cancels; short of vertical, so that it decays exponentially.
_DIRECTION = np.exp(1j * np.pi / 3)
# The nodes of the trapezoidal rule, in units of the integrand's width. Beyond them it vanishes.
_STEP = 0.05
_LENGTHS = np.exp(np.arange(-32, 8, _STEP))
# In units of the largest weight: under the first the tail rounds to 1, and the second, added to
# four times the mean, is where it underflows.
_NEGLIGIBLE = 1e-40
_UNDERFLOW = 4000
# Weights handled at once, which bounds the memory.
_BATCH = 256


def weighted_chi2_sf(x: float, weights: Floats) -> float:
    """``P(sum(weights * chi2_1) >= x)``, with a small *relative* error however far out ``x`` is.

    The moment generating function is inverted along a ray that leaves the real axis at the
    integrand's saddle point, by the trapezoidal rule in the logarithm of the ray's length.

    References
    ----------
    Rice (1980), "Distribution of quadratic forms in normal random variables", SIAM Journal on
    Scientific and Statistical Computing 1.
    """
    weights = weights[weights > 0]
    if x <= 0:
        return 1.0
    if not len(weights):
        return 0.0
    x = x / weights.max()
    weights = weights / weights.max()
    if x < _NEGLIGIBLE:
        return 1.0
    if x > 4 * weights.sum() + _UNDERFLOW:
        return 0.0

    def log_integrand_slope(s: float) -> float:
        return float((weights / (1 - 2 * weights * s)).sum() - x - 1 / s)

    # Left of the pole at zero the same integral gives the tail minus one, which is the small
    # quantity when x is under the mean.
    upper = x > weights.sum()
    # The brackets lie between the integrand's poles, at points where its slope has each sign.
    if upper:
        saddle = brentq(log_integrand_slope, 0.1 / weights.sum(), 0.5 - 0.25 / (x + 4))
    else:
        saddle = brentq(log_integrand_slope, -(len(weights) + 2) / x, -0.5 / x)
    rest = 1 - 2 * weights * saddle
    # The integrand's width at the saddle point sets the scale of the ray.
    width = (2 * ((weights / rest) ** 2).sum() + saddle**-2) ** -0.5
    offset = width * _LENGTHS * _DIRECTION
    exponent = -x * offset
    for some in np.array_split(weights / rest, 1 + len(weights) // _BATCH):
        exponent -= 0.5 * np.log1p(-2 * np.outer(offset, some)).sum(axis=1)
    integral = (np.exp(exponent) * offset / (saddle + offset)).imag.sum() * _STEP / np.pi
    value = integral * np.exp(-0.5 * np.log(rest).sum() - saddle * x)
    return float(np.clip(value if upper else 1 + value, 0, 1))
