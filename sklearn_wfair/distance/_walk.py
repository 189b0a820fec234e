"""An ensemble's score at points of its grid, and at every neighbouring leaf along one axis."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_wfair._typing import Bools, Ints
from sklearn_wfair.distance._grid import MISSING, Grid, Splits


@dataclass(frozen=True)
class Runs:
    """Stretches of cells along one axis from a point, over each of which the score is constant."""

    point: Ints
    axis: Ints
    low: Ints
    high: Ints
    change: Ints  # the score there, minus the score at the point


class Walker:
    """Walks all trees for many points at once.

    Scores are integer multiples of ``quantum``. Their sums are then exact, so that a row's answer
    does not depend on the rows beside it.
    """

    def __init__(self, grid: Grid) -> None:
        splits = _with_levels_in_order(grid)
        is_leaf = splits.left < 0
        value = np.where(is_leaf, splits.value, 0.0)
        self.span = float(np.maximum.reduceat(np.abs(value), splits.roots).sum()) or 1.0
        self.quantum = self.span / 2**44
        self._value = np.round(value / self.quantum).astype(np.int64)
        self._children = np.column_stack([splits.left, splits.right]).ravel()
        self._splits, self._is_inner = splits, ~is_leaf
        self._first = grid.first
        self._axis_of = np.repeat(np.arange(len(grid.first) - 1), np.diff(grid.first))

    def _goes_right(self, cell: Ints, node: Ints, any_missing: bool) -> Bools:
        right = cell > self._splits.cut[node]
        return (
            right | ((cell == MISSING) & self._splits.missing_right[node]) if any_missing else right
        )

    def score(self, cells: Ints) -> Ints:
        """The sum of the leaves that hold each point."""
        values, _ = self._descend(cells, None)
        return np.asarray(values.reshape(len(cells), len(self._splits.roots)).sum(axis=1))

    def _descend(
        self, cells: Ints, window: tuple[Ints, Ints] | None
    ) -> tuple[Ints, list[tuple[Ints, Ints]]]:
        """Each (point, tree) pair's value, and the splits on its way that cross the window."""
        splits, n_trees = self._splits, len(self._splits.roots)
        flat, any_missing = cells.ravel(), bool((cells == MISSING).any())
        reached = np.tile(splits.roots, len(cells))
        pair = np.flatnonzero(self._is_inner[reached])
        node, start = reached[pair], pair // n_trees * cells.shape[1]
        forks: list[tuple[Ints, Ints]] = []
        while len(pair):
            slot = start + splits.axis[node]
            if window is not None:
                cut = splits.cut[node]
                crossing = np.flatnonzero((window[0][slot] <= cut) & (cut < window[1][slot]))
                forks.append((pair[crossing], node[crossing]))
            node = self._children[2 * node + self._goes_right(flat[slot], node, any_missing)]
            reached[pair] = node
            inner = self._is_inner[node]
            if not inner.all():
                kept = np.flatnonzero(inner)
                pair, node, start = pair[kept], node[kept], start[kept]
        return self._value[reached], forks

    def runs(self, cells: Ints, lowest: Ints, highest: Ints) -> Runs:
        """The score along every axis from each point, between the given cells."""
        n_trees, n_cells = len(self._splits.roots), len(self._axis_of)
        values, forks = self._descend(cells, (lowest.ravel(), highest.ravel()))
        pair, low, high, value = self._neighbours(cells, lowest, highest, forks)
        change = value - values[pair]
        point = pair // n_trees

        # A neighbouring leaf raises the score where it starts, and lowers it after it ends.
        # The empty events open and close each window.
        open_point, open_axis = np.nonzero(lowest < highest)
        stride = n_cells + cells.shape[1]

        def position(point: Ints, cell: Ints, past: int) -> Ints:
            return np.asarray(point * stride + cell + self._axis_of[cell] + past)

        events = np.concatenate(
            [
                position(point, low, 0),
                position(point, high, 1),
                position(open_point, lowest[open_point, open_axis], 0),
                position(open_point, highest[open_point, open_axis], 1),
            ]
        )
        order = np.argsort(events)
        steps = np.concatenate([change, -change, np.zeros(2 * len(open_point), dtype=np.int64)])
        events, total = events[order], np.cumsum(steps[order])
        last = np.flatnonzero(events[1:] != events[:-1])
        point, shifted = np.divmod(events[last], stride)
        axis = np.searchsorted(self._first + np.arange(len(self._first)), shifted, "right") - 1
        low = shifted - axis
        inside = np.flatnonzero(low <= highest[point, axis])
        high = low + events[last + 1] - events[last] - 1
        return Runs(point[inside], axis[inside], low[inside], high[inside], total[last][inside])

    def _neighbours(
        self, cells: Ints, lowest: Ints, highest: Ints, forks: list[tuple[Ints, Ints]]
    ) -> tuple[Ints, Ints, Ints, Ints]:
        """The leaves one coordinate away from each pair's own: the cells they span, and values."""
        splits, n_trees = self._splits, len(self._splits.roots)
        flat, any_missing = cells.ravel(), bool((cells == MISSING).any())
        # Each pair's own leaf, narrowed as its way passes splits; a fork takes what is cut off.
        width = cells.shape[1]
        own_low = np.repeat(lowest.astype(np.int32), n_trees, axis=0).ravel()
        own_high = np.repeat(highest.astype(np.int32), n_trees, axis=0).ravel()
        started: list[tuple[Ints, ...]] = [(np.zeros(0, dtype=np.intp),) * 4]
        for pair, node in forks:
            axis, cut = splits.axis[node], splits.cut[node]
            slot = pair * width + axis
            right = flat[pair // n_trees * width + axis] > cut
            low, high = own_low[slot], own_high[slot]
            below, above = np.minimum(high, cut), np.maximum(low, cut + 1)
            own_low[slot], own_high[slot] = (
                np.where(right, above, low),
                np.where(right, high, below),
            )
            other = self._children[2 * node + ~right]
            started.append((pair, other, np.where(right, low, above), np.where(right, below, high)))
        pair, node, low, high = (np.concatenate(parts) for parts in zip(*started, strict=True))

        found = []
        while True:
            alive, inner = low <= high, self._is_inner[node]
            ended, kept = np.flatnonzero(alive & ~inner), np.flatnonzero(alive & inner)
            found.append((pair[ended], low[ended], high[ended], self._value[node[ended]]))
            if len(kept) == 0:
                break
            pair, node, low, high = pair[kept], node[kept], low[kept], high[kept]
            axis, cut = splits.axis[node], splits.cut[node]
            along = axis == self._axis_of[low]
            # On the fork's own axis both sides may be open: go left here, and right in a copy.
            both = np.flatnonzero(along & (cut < high))
            right = self._goes_right(flat[pair // n_trees * width + axis], node, any_missing)
            child = self._children[2 * node + (right & ~along)]
            pair = np.concatenate([pair, pair[both]])
            node = np.concatenate([child, splits.right[node[both]]])
            low = np.concatenate([low, np.maximum(low[both], cut[both] + 1)])
            high = np.concatenate([np.where(along, np.minimum(high, cut), high), high[both]])
        pair, low, high, value = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return pair, low, high, value


def _with_levels_in_order(grid: Grid) -> Splits:
    """Rewrite each split of a set of levels as a chain of ordinary cuts between them."""
    splits = grid.splits
    names = ("axis", "cut", "left", "right", "missing_right", "value")
    source = list(range(len(splits.left)))
    cut, left, right = splits.cut.tolist(), splits.left.tolist(), splits.right.tolist()
    for node, goes_right in grid.levels_right.items():
        sides = (left[node], right[node])
        changes = np.flatnonzero(goes_right[1:] != goes_right[:-1]).tolist() or [
            len(goes_right) - 1
        ]
        link = node
        for level in changes:
            if level != changes[0]:
                right[link] = len(source)
                link = len(source)
                for column, filler in ((source, node), (cut, 0), (left, 0), (right, 0)):
                    column.append(filler)
            cut[link] = int(grid.first[splits.axis[node]]) + level
            left[link], right[link] = sides[int(goes_right[level])], sides[int(goes_right[-1])]
    copied = replace(splits, **{name: getattr(splits, name)[source] for name in names})
    return replace(copied, cut=np.array(cut), left=np.array(left), right=np.array(right))
