"""Bisection on many intervals at once."""

from collections.abc import Callable

import numpy as np

from sklearn_wfair._typing import Bools, Floats

# Enough to narrow an interval of rates to a float's last digit.
EXACT_HALVINGS = 56


def bisect(
    is_past: Callable[[Floats], Bools], low: Floats, high: Floats, halvings: int = EXACT_HALVINGS
) -> tuple[Floats, Floats]:
    """Narrow each interval around the point where ``is_past`` turns true."""
    width = high - low
    for _ in range(halvings):
        width = width / 2
        low = low + width * ~is_past(low + width)
    return low, np.minimum(low + width, high)
