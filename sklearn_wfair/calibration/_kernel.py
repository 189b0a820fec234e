"""Kernel weights for the density of rows at the decision boundary."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sklearn_wfair._typing import Bools, Floats

# Ties are harmless while the lattice of scores is much finer than the moves that are priced.
_FEWEST_DISTINCT_SHARE = 0.5
_LARGEST_ATOM = 0.1


@dataclass(frozen=True)
class BoundaryKernel:
    """``K(d / h) / h`` for each row, and which rows lie within two bandwidths of the boundary."""

    weight: Floats
    near: Bools
    is_tied: bool

    @classmethod
    def from_rows(cls, distance: Floats, selected: Bools, bandwidth: str | float) -> Self:
        signed = np.where(selected, distance, -distance)
        if isinstance(bandwidth, str):
            spread = 1.0 if bandwidth == "paper" else _spread(signed[np.isfinite(signed)])
            bandwidth = spread * len(signed) ** -0.2
        near = distance <= 2 * bandwidth
        standardised = np.minimum(distance, 100 * bandwidth) / bandwidth
        weight = np.exp(-(standardised**2) / 2) / (np.sqrt(2 * np.pi) * bandwidth)
        return cls(weight, near, _is_tied(signed, distance))


def _spread(signed: Floats) -> float:
    """Silverman's robust scale, or 1 if the values have none."""
    if not len(signed):
        return 1.0
    low, high = np.quantile(signed, [0.25, 0.75])
    scales = [scale for scale in (signed.std(), (high - low) / 1.34) if scale > 0]
    return 0.9 * float(min(scales, default=1.0))


def _is_tied(signed: Floats, distance: Floats) -> bool:
    """Whether the rows that a fair model's noise would move, a few root N, repeat values."""
    count = min(len(signed), int(4 * np.sqrt(len(signed))))
    nearest = signed[np.argpartition(distance, count - 1)[:count]]
    repeats = np.unique(nearest[np.isfinite(nearest)], return_counts=True)[1]
    return bool(
        len(repeats) < _FEWEST_DISTINCT_SHARE * repeats.sum()
        or repeats.max(initial=0) > max(2, _LARGEST_ATOM * count)
    )
