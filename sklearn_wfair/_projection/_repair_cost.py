"""The cost of moving every rate in a stratum into a window, as a function of the window."""

import numpy as np

from sklearn_wfair._estimates import Counts, Window
from sklearn_wfair._projection._cost_curves import CostCurves
from sklearn_wfair._typing import Floats, Ints

# Rates closer than this are the same, rounded differently. Sums of weights round more than counts.
_ROUNDING = 2e-15
_WEIGHTED_ROUNDING = 1e-12


class RepairCost:
    """A convex, piecewise linear function of the window's lower edge, per stratum and table.

    Given the edge, each subgroup outside the window flips its nearest rows until it is inside.
    Methods take ``low``, the edge, of shape (strata, any).

    ``tables`` holds event counts of shape (subgroups, tables), and defaults to the observed one.
    Where a table's cell is larger or smaller than the observed cell, the observed curve is
    stretched to fit it. The minimum lies between ``lowest`` and ``highest``, unless infinite
    distances make the stratum ``infeasible``.
    """

    def __init__(
        self, counts: Counts, curves: CostCurves, window: Window, tables: Ints | None = None
    ) -> None:
        self.counts = counts
        self.curves = curves
        self.window = window
        self._rounding = _WEIGHTED_ROUNDING if counts.size.dtype.kind == "f" else _ROUNDING
        self._size = counts.size[:, None].astype(np.float64)
        self._events = (counts.events[:, None] if tables is None else tables).astype(np.float64)
        others = self._size - self._events
        self._stretches = None
        if tables is not None:
            self._stretches = (
                curves.total[:, :1] / np.maximum(others, 1),
                curves.total[:, 1:] / np.maximum(self._events, 1),
            )

        immovable = 1 - curves.movable / curves.total
        ceiling = counts.stratum_min(1 - others * immovable[:, :1] / self._size)
        floor = counts.stratum_max(self._events * immovable[:, 1:] / self._size)
        floor = window.lowest_allowed(floor)
        rate = self._events / self._size
        self.infeasible = floor > ceiling + self._rounding
        self.lowest: Floats = np.maximum(counts.stratum_min(rate), np.minimum(floor, ceiling))
        self.highest: Floats = np.maximum(
            self.lowest, np.minimum(window.lowest_allowed(counts.stratum_max(rate)), ceiling)
        )

    def flips(self, low: Floats) -> Floats:
        """The mass of each subgroup that must gain the event (positive) or lose it (negative)."""
        flips = self._raw_flips(low)
        tolerance = 2 * self._rounding * self._size
        if self._stretches is None:
            return self.curves.without_rounding_error(flips, tolerance)
        # The kinks of a stretched curve are not the observed ones, but people still come whole.
        return np.where(np.abs(flips - np.round(flips)) <= tolerance, np.round(flips), flips)

    def value(self, low: Floats) -> Floats:
        flips = self.flips(low)
        stretch = self._stretch(flips)
        spent = self.curves.cost(flips * stretch) / stretch
        return np.where(self.infeasible, np.inf, self.counts.stratum_sum(spent))

    def slope(self, low: Floats) -> Floats:
        """The derivative of :meth:`value`."""
        flips = self._raw_flips(low)
        slope = (flips > 0) - (flips < 0) / self.window.min_ratio
        slope *= self._size
        slope *= self.curves.marginal_cost(flips * self._stretch(flips))
        return self.counts.stratum_sum(slope)

    def _raw_flips(self, low: Floats) -> Floats:
        shortfall = low[self.counts.stratum] * self._size - self._events
        if self.window.is_point:
            return shortfall
        room = self.window.highest_allowed(low)[self.counts.stratum] * self._size - self._events
        return np.maximum(shortfall, 0) + np.minimum(room, 0)

    def _stretch(self, flips: Floats) -> Floats | float:
        """The observed mass that stands for one person of the table's cell."""
        return 1.0 if self._stretches is None else np.where(flips > 0, *self._stretches)
