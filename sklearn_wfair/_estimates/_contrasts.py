"""A requirement as a set of contrasts.

A *contrast* is an ordered pair of subgroups of one stratum, ``high`` and ``low``. It holds if

    min_ratio * (value[high] - tolerance) - value[low] <= 0,

and the left-hand side is its *excess*. A requirement is met if all its contrasts hold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates._counts import Strata
from sklearn_wfair._typing import Bools, Floats, Ints

SIDES = ("both", "below", "above")


@dataclass(frozen=True)
class Window:
    """How far apart two values may be: the higher one is at most ``highest_allowed(low)``."""

    tolerance: float = 0.0
    min_ratio: float = 1.0

    @classmethod
    def of(cls, tolerance: float, min_ratio: float | None) -> "Window":
        """The window for a user's two options."""
        return cls(float(tolerance), 1.0 if min_ratio is None else float(min_ratio))

    @property
    def is_point(self) -> bool:
        """Whether the values must be equal."""
        return self.tolerance == 0 and self.min_ratio == 1

    @property
    def is_ratio(self) -> bool:
        return self.min_ratio < 1

    def as_options(self) -> dict[str, float | None]:
        """The user's two options again."""
        return {"tolerance": self.tolerance, "min_ratio": self.min_ratio if self.is_ratio else None}

    def highest_allowed(self, low: Floats) -> Floats:
        return low / self.min_ratio + self.tolerance

    def lowest_allowed(self, high: Floats) -> Floats:
        return (high - self.tolerance) * self.min_ratio

    def excess(self, high: Floats, low: Floats) -> Floats:
        """By how much ``low`` falls short of what ``high`` allows; negative within the window."""
        return self.lowest_allowed(high) - low


@dataclass(frozen=True)
class Contrasts:
    """The contrasts of one requirement on one grouping.

    Without a ``reference``, they are all ordered pairs within each stratum. Otherwise
    ``reference`` holds the position of each stratum's reference subgroup, and the others may not
    lie too far ``"below"`` it, ``"above"`` it, or on ``"both"`` sides.
    """

    strata: Strata
    window: Window
    reference: Ints | None = None
    side: str = "both"

    @property
    def n_pairs(self) -> int:
        """The number of pairs of subgroups that are compared, in one direction or in both."""
        if self.reference is None:
            return self.strata.n_pairs
        return len(self.strata.stratum) - len(self.reference)

    @property
    def is_two_sided(self) -> bool:
        return self.side == "both"

    @property
    def is_common_window(self) -> bool:
        """Whether they say no more and no less than that each stratum's values share a window."""
        if not self.is_two_sided:
            return False
        return self.window.is_point or self.n_pairs == self.strata.n_pairs

    @property
    def can_be_shown(self) -> bool:
        """Whether data could show that they hold. No sample shows that two values are equal."""
        return not (self.window.is_point and self.is_two_sided)

    def pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """Each compared pair once, in batches. A pair with a single contrast is (high, low)."""
        if self.reference is None:
            yield from self.strata.pairs()
            return
        base = self.reference[self.strata.stratum]
        others = np.flatnonzero(base != np.arange(len(base)))
        if self.side == "above":
            yield others, base[others]
        else:
            yield base[others], others

    def batches(self) -> Iterator[tuple[Ints, Ints]]:
        """Every contrast, as batches of ``high`` and ``low``."""
        for left, right in self.pairs():
            yield left, right
            if self.is_two_sided:
                yield right, left

    def includes(self, high: Ints, low: Ints) -> Bools:
        """Whether each of these ordered pairs, of one stratum each, is among the contrasts."""
        if self.reference is None:
            return np.ones(len(high), dtype=bool)
        limits_below = np.isin(high, self.reference) & (self.side != "above")
        limits_above = np.isin(low, self.reference) & (self.side != "below")
        return limits_below | limits_above

    def listed(self) -> tuple[Ints, Ints]:
        """``high`` and ``low`` of every contrast at once."""
        none = np.empty(0, dtype=np.intp)
        highs, lows = zip((none, none), *self.batches(), strict=True)
        return np.concatenate(highs), np.concatenate(lows)

    def as_inequalities(self) -> tuple[Any, Floats]:
        """A sparse matrix and limits, for which the contrasts are ``matrix @ value <= limits``."""
        high, low = self.listed()
        identity = sparse.eye_array(len(self.strata.stratum), format="csr")
        matrix = self.window.min_ratio * identity[high] - identity[low]
        limits = np.full(len(high), self.window.min_ratio * self.window.tolerance)
        return matrix, limits
