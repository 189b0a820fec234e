"""Cost curves: what it costs to flip the nearest ``t`` rows of each cell."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.projection._counts import Counts

# A borrowed curve only has to have the right shape.
_BORROWED_POINTS = 1024


@dataclass(frozen=True)
class CostCurves:
    """Each cell's finite distances, sorted and accumulated, laid end to end.

    ``start``, ``length`` and ``movable`` have one row per subgroup and one column per decision
    (not selected, selected). From ``start``, a curve takes ``movable + 1`` places: at place ``t``,
    ``cumulative`` is the cost of the first ``t`` rows and ``marginal`` that of the next one.
    """

    marginal: Floats
    cumulative: Floats
    start: Ints
    length: Ints
    movable: Ints

    @classmethod
    def from_rows(cls, cell: Ints, distance: Floats, counts: Counts) -> Self:
        """Build the curves. ``cell`` is ``2 * subgroup + selected``, or more for unused rows."""
        sizes = np.column_stack([counts.size - counts.selected, counts.selected]).ravel()
        grouped = distance[np.argsort(cell, kind="stable")[: sizes.sum()]]
        curves = np.split(grouped, np.cumsum(sizes)[:-1])
        for curve in curves:
            curve.sort()
        source = _lend_to_empty_cells(curves, sizes, counts)

        movable = np.array([curve.searchsorted(np.inf) for curve in curves])
        start = np.cumsum(movable + 1) - (movable + 1)
        marginal = np.zeros(start[-1] + movable[-1] + 1)
        cumulative = np.zeros_like(marginal)
        for curve, first, count in zip(curves, start.tolist(), movable.tolist(), strict=True):
            if count:
                marginal[first : first + count] = curve[:count]
                marginal[first + count] = curve[count - 1]
                curve[:count].cumsum(out=cumulative[first + 1 : first + count + 1])
        length = np.array([len(curve) for curve in curves])
        return cls(marginal, cumulative, start[source], length[source], movable[source])

    def take(self, subgroups: Ints) -> Self:
        return replace(
            self,
            start=self.start[subgroups],
            length=self.length[subgroups],
            movable=self.movable[subgroups],
        )

    def flip_mass(self, cell: Ints, distance: Floats, flips: Floats) -> Floats:
        """Spread each subgroup's flips (negative to deselect) over its nearest rows.

        Rows tied at the last distance share what is left, so row order does not matter.
        """
        amount = np.maximum(np.column_stack([flips, -flips]), 0).ravel()
        # The extra place is for rows outside every cell.
        cutoff, share = np.full(len(amount) + 1, -1.0), np.zeros(len(amount) + 1)
        for index in np.flatnonzero(amount):
            first = self.start.flat[index]
            curve = self.marginal[first : first + self.movable.flat[index]]
            cutoff[index] = curve[int(np.ceil(amount[index])) - 1]
            nearer = curve.searchsorted(cutoff[index], "left")
            tied = curve.searchsorted(cutoff[index], "right") - nearer
            share[index] = (amount[index] - nearer) / tied
        row_cutoff = cutoff[cell]
        mass = (distance < row_cutoff).astype(np.float64)
        at_cutoff = np.flatnonzero(distance == row_cutoff)
        mass[at_cutoff] = share[cell[at_cutoff]]
        return mass


def _lend_to_empty_cells(curves: list[Floats], sizes: Ints, counts: Counts) -> Ints:
    """Append a pooled curve wherever a cell is empty, and say which curve each cell uses.

    A null table may put rows in a cell that was observed empty. They take the distances of
    their whole stratum on that side of the boundary, or zero if it has none.
    """
    source = np.arange(len(sizes)).reshape(-1, 2)
    empty = sizes.reshape(-1, 2) == 0
    for stratum, side in np.argwhere(counts.highest(empty)):
        members = counts.first[stratum] + np.arange(counts.n_groups[stratum])
        pooled = np.sort(np.concatenate([curves[2 * member + side] for member in members]))
        step = max(1, len(pooled) // _BORROWED_POINTS)
        source[members[empty[members, side]], side] = len(curves)
        curves.append(pooled[step // 2 :: step] if len(pooled) else np.zeros(1))
    return source
