"""Cost curves: what it costs to flip the nearest ``t`` units of mass of each cell.

The cheapest way to flip a given mass of a cell is to take its rows in order of distance, so each
curve is convex and piecewise linear, with a kink after every row. Without weights or counts, each
row has a mass of 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sklearn_wfair._estimates import Counts
from sklearn_wfair._typing import Array, Floats, Ints

# A curve for an empty cell only has to have the right shape.
_POOLED_POINTS = 1024
# Distances are rescaled if their largest is outside these, so that sums stay within a float.
_SAFE_RANGE = (1e-150, 1e150)

_SortedRows = tuple[Floats, Floats | None]  # distances in ascending order, and their masses


@dataclass(frozen=True)
class CostCurves:
    """All cells' curves, laid end to end in flat arrays.

    ``start``, ``n_movable``, ``movable`` and ``total`` have shape (subgroups, 2), with a column
    for the cell without the event and one for the cell with it. They hold the curve's first
    index, its rows at a finite distance, their mass, and the mass of all its rows. At index
    ``start + i``, ``cumulative`` is the cost of the first ``i`` rows and ``marginal`` the
    distance of the next. Both are in multiples of ``unit``.

    ``position`` is None if every mass is 1. Otherwise its real part is the curve's ``start`` and
    its imaginary part the mass of the first ``i`` rows. NumPy sorts complex numbers by those two
    parts in turn, so one binary search serves all curves.
    """

    marginal: Floats
    cumulative: Floats
    position: Array | None
    start: Ints
    n_movable: Ints
    movable: Array
    total: Array
    unit: float

    @classmethod
    def from_rows(
        cls, cell: Ints, distance: Floats, counts: Counts, mass: Floats | None = None
    ) -> Self:
        """Build the curves. ``cell`` is ``2 * subgroup + event``, or more for unused rows."""
        cells = _sort_by_cell(cell, distance, mass, 2 * len(counts.size))
        source = _fill_empty_cells(cells, counts)
        n_movable = np.array([distances.searchsorted(np.inf) for distances, _ in cells])
        farthest = max(cells[i][0][n - 1] if n else 0.0 for i, n in enumerate(n_movable.tolist()))
        unit = _safe_unit(farthest)
        if unit > 1 and np.any((distance > 0) & (distance / unit < np.finfo(float).tiny)):
            raise ValueError(
                "The rows' distances span more than 450 orders of magnitude, which cannot be "
                "added up. Rescale the scores, or pass the decisions as y_pred."
            )

        start = np.cumsum(n_movable + 1) - (n_movable + 1)
        marginal = np.zeros(start[-1] + n_movable[-1] + 1)
        cumulative = np.zeros_like(marginal)
        position = None if mass is None else np.repeat(start.astype(complex), n_movable + 1)
        immovable = np.zeros(len(cells))
        for index, (first, n) in enumerate(zip(start.tolist(), n_movable.tolist(), strict=True)):
            distances, masses = cells[index]
            immovable[index] = len(distances) - n if masses is None else masses[n:].sum()
            if not n:
                continue
            cost = np.divide(distances[:n], unit, out=marginal[first : first + n])
            marginal[first + n] = cost[-1]
            if masses is not None and position is not None:
                position.imag[first + 1 : first + n + 1] = masses[:n].cumsum()
                cost = cost * masses[:n]
            cost.cumsum(out=cumulative[first + 1 : first + n + 1])
        movable = n_movable if position is None else position.imag[start + n_movable]
        total = (movable + immovable)[source]
        start = start[source]
        n_movable = n_movable[source]
        movable = movable[source]
        return cls(marginal, cumulative, position, start, n_movable, movable, total, unit)

    def take(self, subgroups: Ints) -> Self:
        return replace(
            self,
            start=self.start[subgroups],
            n_movable=self.n_movable[subgroups],
            movable=self.movable[subgroups],
            total=self.total[subgroups],
        )

    def index_at(self, start: Ints, amount: Floats) -> Ints:
        """The index of the first row that is not wholly within this mass of its curve."""
        if self.position is None:
            return start + amount.astype(np.intp)
        return self.position.searchsorted(start + 1j * amount, "right") - 1

    def index_after(self, start: Ints, amount: Floats) -> Ints:
        """The index of the first row that is wholly beyond this mass of its curve."""
        index = self.index_at(start, amount)
        return index + (amount > self.mass_before(start, index))

    def mass_before(self, start: Ints, index: Ints) -> Array:
        return index - start if self.position is None else self.position.imag[index]

    def locate(self, flips: Floats) -> tuple[Ints, Floats]:
        """The curve that each flip uses, by its start, and the mass that it takes from there.

        ``flips`` has shape (subgroups, any). It is the mass that gains the event, or is negative.
        """
        gains = flips > 0
        movable = np.where(gains, self.movable[:, :1], self.movable[:, 1:])
        start = np.where(gains, self.start[:, :1], self.start[:, 1:])
        return start, np.minimum(np.abs(flips), movable)

    def cost(self, flips: Floats) -> Floats:
        start, amount = self.locate(flips)
        index = self.index_at(start, amount)
        rest = amount - self.mass_before(start, index)
        return np.asarray(self.cumulative[index] + rest * self.marginal[index])

    def marginal_cost(self, flips: Floats) -> Floats:
        """The distance of the row at which each flip ends."""
        return self.marginal[self.index_at(*self.locate(flips))]

    def nearest_kink(self, flips: Floats) -> Floats:
        """The nearest flips that take whole rows."""
        if self.position is None:
            return np.round(flips)
        start, amount = self.locate(flips)
        below = self.mass_before(start, self.index_at(start, amount))
        above = self.mass_before(start, self.index_after(start, amount))
        return np.copysign(np.where(amount - below <= above - amount, below, above), flips)

    def without_rounding_error(self, flips: Floats, tolerance: Floats) -> Floats:
        """A rounding error must not flip a fraction of the next row, which may be very far away."""
        whole = self.nearest_kink(flips)
        return np.where(np.abs(flips - whole) <= tolerance, whole, flips)

    def flip_shares(self, cell: Ints, distance: Floats, flips: Floats) -> Floats:
        """Spread each subgroup's flips over its nearest rows, as a share of each row.

        Rows tied at the last distance share what is left, so row order does not matter.
        """
        amount = np.minimum(np.maximum(np.column_stack([flips, -flips]), 0), self.movable).ravel()
        last = self.index_after(self.start.ravel(), amount) - 1
        # The extra entry is for rows outside every cell.
        cutoff = np.full(len(amount) + 1, -1.0)
        share = np.zeros(len(amount) + 1)
        for index in np.flatnonzero(amount):
            first = self.start.flat[index]
            curve = self.marginal[first : first + self.n_movable.flat[index]]
            cutoff[index] = self.marginal[last[index]]
            ends = [curve.searchsorted(cutoff[index]), curve.searchsorted(cutoff[index], "right")]
            nearer, as_near = self.mass_before(np.asarray(first), first + np.array(ends))
            share[index] = (amount[index] - nearer) / (as_near - nearer)
        row_cutoff = cutoff[cell]
        if self.unit != 1:
            distance = distance / self.unit
        shares = (distance < row_cutoff).astype(np.float64)
        at_cutoff = np.flatnonzero(distance == row_cutoff)
        shares[at_cutoff] = share[cell[at_cutoff]]
        return shares


def _sort_by_cell(
    cell: Ints, distance: Floats, mass: Floats | None, n_cells: int
) -> list[_SortedRows]:
    ends = np.cumsum(np.bincount(cell, minlength=n_cells)[:n_cells])
    rows = np.argsort(cell, kind="stable")[: ends[-1]]
    distances = np.split(distance[rows], ends[:-1])
    if mass is None:
        for some in distances:
            some.sort()
        return [(some, None) for some in distances]
    orders = (some.argsort() for some in distances)
    return [
        (some[order], masses[order])
        for some, masses, order in zip(distances, np.split(mass[rows], ends[:-1]), orders)  # noqa: B905
    ]


def _safe_unit(farthest: float) -> float:
    """A power of two, so that dividing by it is exact."""
    if farthest == 0 or _SAFE_RANGE[0] < farthest < _SAFE_RANGE[1]:
        return 1.0
    exponent = int(np.frexp(farthest)[1])
    return float(np.ldexp(1.0, exponent - 500 if exponent > 0 else exponent))


def _fill_empty_cells(cells: list[_SortedRows], counts: Counts) -> Ints:
    """Append a pooled curve wherever a cell is empty, and say which curve each cell uses.

    A null table may put rows in a cell that was observed empty. They take the distances of
    their whole stratum on that side of the boundary, or zero if it has none.
    """
    source = np.arange(len(cells)).reshape(-1, 2)
    empty = np.array([not len(distances) for distances, _ in cells]).reshape(-1, 2)
    for stratum, side in np.argwhere(counts.stratum_max(empty)):
        members = counts.first[stratum] + np.arange(counts.n_groups[stratum])
        source[members[empty[members, side]], side] = len(cells)
        cells.append(_pooled([cells[2 * member + side] for member in members]))
    return source


def _pooled(cells: list[_SortedRows]) -> _SortedRows:
    """Evenly spaced quantiles of these cells' rows together."""
    distances = np.concatenate([some for some, _ in cells])
    weighted = [masses for _, masses in cells if masses is not None]
    if len(distances):
        order = distances.argsort()
        ends = np.cumsum(np.concatenate(weighted)[order] if weighted else np.ones(len(order)))
        step = max(1, ends[-1] // _POOLED_POINTS)
        distances = distances[
            order[ends.searchsorted(np.arange(step // 2, ends[-1], step), "right")]
        ]
    else:
        distances = np.zeros(1)
    return distances, np.ones(len(distances)) if weighted else None
