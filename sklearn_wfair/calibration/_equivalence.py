"""The equivalence test: evidence that every gap is *within* the tolerance."""

import numpy as np
from scipy.special import ndtr

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.calibration._intervals import is_sparse
from sklearn_wfair.calibration._pvalue import SMALLEST_PVALUE
from sklearn_wfair.projection import Counts, Window

_PAIRS_AT_ONCE = 2**16


def equivalence_pvalue(counts: Counts, window: Window) -> float:
    """The largest p-value among one-sided score tests of every ordered pair in a stratum."""
    left, right = counts.pairs()
    pairs = np.array([np.concatenate([left, right]), np.concatenate([right, left])])
    weakest = max(
        _score(counts, window, high, low).max()
        for high, low in np.array_split(pairs, 1 + len(left) // _PAIRS_AT_ONCE, axis=1)
    )
    return max(float(ndtr(weakest)), SMALLEST_PVALUE)


def _score(counts: Counts, window: Window, high: Ints, low: Ints) -> Floats:
    """Miettinen and Nurminen's z for the null that ``high`` oversteps the window above ``low``."""
    rate = counts.rate
    n_high, n_low = counts.size[high], counts.size[low]
    on_edge = _edge_for_difference if window.tolerance else _edge_for_ratio
    null_low = on_edge(rate[high], n_high / n_low, rate[low], window)
    null_low = np.clip(null_low, 0, window.bottom(np.ones(1)))
    null_high = np.minimum(window.top(null_low), 1)
    variance = window.min_ratio**2 * null_high * (1 - null_high) / n_high
    variance += null_low * (1 - null_low) / n_low
    variance *= (n_high + n_low) / (n_high + n_low - 1)
    # Half a row of continuity correction, or a small group would pass too easily.
    correction = 0.5 * np.maximum(
        is_sparse(n_high, null_high) * window.min_ratio / n_high, is_sparse(n_low, null_low) / n_low
    )
    excess = window.bottom(rate[high]) - rate[low] + correction
    # With nobody selected there is no ratio, and so no evidence.
    z: Floats = np.divide(
        excess, np.sqrt(variance), out=np.full_like(excess, np.inf), where=variance > 0
    )
    return z


def _edge_for_difference(high: Floats, weight: Floats, low: Floats, window: Window) -> Floats:
    """The likeliest lower rate when the higher one exceeds it by exactly the tolerance.

    ``weight`` is the higher group's size over the lower group's. The likelihood equation is a
    cubic with three real roots, of which the middle one is admissible.
    """
    gap, lead = window.tolerance, 1 + weight
    b = ((weight + 2) * gap - lead - weight * high - low) / lead
    c = ((gap - lead - 2 * low) * gap + weight * high + low) / lead
    d = low * gap * (1 - gap) / lead
    radius = np.sqrt(np.maximum(b**2 / 9 - c / 3, 1e-100))
    cosine = np.clip((b**3 / 27 - b * c / 6 + d / 2) / radius**3, -1, 1)
    root: Floats = 2 * radius * np.cos((np.pi + np.arccos(cosine)) / 3) - b / 3
    return root


def _edge_for_ratio(high: Floats, weight: Floats, low: Floats, window: Window) -> Floats:
    """The same when the lower rate is exactly ``min_ratio`` times the higher: a quadratic."""
    a = (1 + weight) / window.min_ratio
    b = (weight + low) / window.min_ratio + weight * high + 1
    c = weight * high + low
    root: Floats = 2 * c / (b + np.sqrt(np.maximum(b**2 - 4 * a * c, 0)))
    return root
