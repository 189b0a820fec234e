"""The cost of moving every rate in a stratum into a window, as a function of the window."""

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.projection._counts import Counts, Window
from sklearn_wfair.projection._curves import CostCurves

# Rates closer than this are the same fraction, rounded differently.
_ROUNDING = 2e-15


class RepairCost:
    """A convex, piecewise linear function of the window's lower edge, per stratum and table.

    ``tables`` holds selected counts, one column per table, and defaults to the observed one.
    Where a table's cell is larger or smaller than the observed cell, the observed curve is
    stretched to fit it. The minimum lies between ``lowest`` and ``highest``, unless infinite
    distances make the stratum ``infeasible``.
    """

    def __init__(
        self, counts: Counts, curves: CostCurves, window: Window, tables: Ints | None = None
    ) -> None:
        self.counts, self.curves, self.window = counts, curves, window
        self._size = counts.size[:, None].astype(np.float64)
        self._selected = (counts.selected[:, None] if tables is None else tables).astype(np.float64)
        unselected = self._size - self._selected
        self._stretch_up = curves.length[:, :1] / np.maximum(unselected, 1)
        self._stretch_down = curves.length[:, 1:] / np.maximum(self._selected, 1)

        stuck = 1 - curves.movable / curves.length
        ceiling = counts.lowest(1 - unselected * stuck[:, :1] / self._size)
        floor = window.bottom(counts.highest(self._selected * stuck[:, 1:] / self._size))
        rate = self._selected / self._size
        self.infeasible = floor > ceiling + _ROUNDING
        self.lowest: Floats = np.maximum(counts.lowest(rate), np.minimum(floor, ceiling))
        self.highest: Floats = np.maximum(
            self.lowest, np.minimum(window.bottom(counts.highest(rate)), ceiling)
        )

    def flips(self, low: Floats) -> Floats:
        """Rows each subgroup must select (positive) or deselect (negative)."""
        flips = self._raw_flips(low)
        whole = np.round(flips)
        # A rounding error must not buy a sliver of the next row, which may be very far away.
        return np.where(np.abs(flips - whole) <= 2 * _ROUNDING * self._size, whole, flips)

    def value(self, low: Floats) -> Floats:
        place, amount, stretch = self._locate(self.flips(low))
        spent = self.curves.cumulative[place] + amount % 1 * self.curves.marginal[place]
        return np.where(self.infeasible, np.inf, self.counts.total(spent / stretch))

    def slope(self, low: Floats) -> Floats:
        flips = self._raw_flips(low)
        pace = (flips > 0) - (flips < 0) / self.window.min_ratio
        pace *= self._size
        pace *= self.curves.marginal[self._locate(flips)[0]]
        return self.counts.total(pace)

    def _raw_flips(self, low: Floats) -> Floats:
        short = low[self.counts.stratum] * self._size - self._selected
        if self.window.is_point:
            return short
        room = self.window.top(low)[self.counts.stratum] * self._size - self._selected
        return np.maximum(short, 0) + np.minimum(room, 0)

    def _locate(self, flips: Floats) -> tuple[Ints, Floats, Floats]:
        """Where these flips end on the observed curves, in observed rows, and the stretch."""
        up, curves = flips > 0, self.curves
        stretch = np.where(up, self._stretch_up, self._stretch_down)
        amount = np.abs(flips) * stretch
        np.minimum(amount, np.where(up, curves.movable[:, :1], curves.movable[:, 1:]), out=amount)
        place = np.where(up, curves.start[:, :1], curves.start[:, 1:]) + amount.astype(np.intp)
        return place, amount, stretch
