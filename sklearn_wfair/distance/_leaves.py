"""Each leaf as a box of cells, and the cost of moving a row into it."""

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._grid import MISSING, Grid


class Leaves:
    """The leaves of every tree in a grid, ordered by tree."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        splits, space = grid.splits, grid.space
        n_trees = len(splits.roots)
        # Each holds a row for every node of one depth: its cells, and where it takes a hole.
        node = splits.roots
        low: Ints = np.tile(grid.first[:-1].astype(np.int32), (n_trees, 1))
        high: Ints = np.tile(grid.first[1:].astype(np.int32) - 1, (n_trees, 1))
        takes_missing = np.ones(low.shape, dtype=bool)
        self._level_cells = grid.first[space.n_numeric : len(space.columns) + 1]
        takes_level = np.ones((n_trees, self._level_cells[-1] - self._level_cells[0]), dtype=bool)
        done = []
        while len(node):
            boxes = (node, low, high, takes_missing, takes_level)
            is_leaf = splits.left[node] < 0
            done.append([part[is_leaf] for part in boxes])
            node, low, high, takes_missing, takes_level = (
                np.concatenate([part[~is_leaf]] * 2) for part in boxes
            )
            at = np.arange(len(node))
            is_right = at >= len(node) // 2
            axis, cut = splits.axis[node], splits.cut[node]
            low[at, axis] = np.maximum(low[at, axis], np.where(is_right, cut + 1, 0))
            high[at, axis] = np.minimum(high[at, axis], np.where(is_right, len(grid.low), cut))
            takes_missing[at, axis] &= splits.missing_right[node] == is_right
            for i in np.flatnonzero((axis >= space.n_numeric) & (axis < len(space.columns))):
                goes_right = grid.levels_right[int(node[i])]
                takes_level[i, self._levels_of(axis[i])] &= goes_right == is_right[i]
            node = np.where(is_right, splits.right[node], splits.left[node])
        joined = [np.concatenate(parts) for parts in zip(*done, strict=True)]
        order = np.argsort(joined[0])
        node, self._low, self._high, self._takes_missing, self._takes_level = (
            np.asfortranarray(part[order]) for part in joined
        )
        self.value: Floats = splits.value[node]
        self.tree_starts: Ints = np.searchsorted(node, splits.roots)

    def __len__(self) -> int:
        return len(self.value)

    def _levels_of(self, axis: int) -> slice:
        start, stop = self._grid.first[axis : axis + 2] - self._level_cells[0]
        return slice(start, stop)

    def costs(self, origins: Floats, cells: Ints) -> Floats:
        """The cost of each row's move to each leaf; infinite where no move leads there."""
        grid, space = self._grid, self._grid.space
        length = np.zeros((len(cells), len(self)))
        barred, recategorized = np.zeros((2, *length.shape), dtype=bool)
        for axis, cell in enumerate(cells.T):
            if space.n_numeric <= axis < len(space.columns):
                levels = space.levels[axis - space.n_numeric]
                takes = self._takes_level[:, self._levels_of(axis)]
                code = cell - grid.first[axis]
                outside: Bools = ~takes[:, code].T
                recategorized |= outside
                stuck = levels.missing[code, None] | ~(takes & levels.valid).any(axis=1)
                barred |= outside & stuck
                continue
            low, high = self._low[:, axis], self._high[:, axis]
            missing = cell == MISSING
            barred[missing] |= ~self._takes_missing[:, axis]
            if axis >= space.n_numeric:
                barred |= ((cell[:, None] < low) | (cell[:, None] > high)) & ~missing[:, None]
                continue
            barred[np.ix_(~missing, low > high)] = True
            value = origins[:, [axis]]
            gap = np.fmax(grid.low.take(low, mode="clip") - value, value - grid.high[high])
            gap = np.fmax(gap, 0) / space.unit[axis]
            if space.norm == np.inf:
                np.maximum(length, gap, out=length)
            else:
                length += gap**space.norm
        cost = (np.sqrt(length) if space.norm == 2 else length) + space.delta * recategorized
        return np.where(barred, np.inf, cost)

    def entered(self, cells: Ints, leaf: Ints) -> Ints:
        """Each row's cells after its cheapest move into a leaf that it can reach."""
        grid, space = self._grid, self._grid.space
        moved = np.where(cells == MISSING, cells, np.clip(cells, self._low[leaf], self._high[leaf]))
        for axis, levels in enumerate(space.levels, space.n_numeric):
            takes = self._takes_level[leaf, self._levels_of(axis)]
            stays = takes[np.arange(len(cells)), cells[:, axis] - grid.first[axis]]
            other = grid.first[axis] + (takes & levels.valid).argmax(axis=1)
            moved[:, axis] = np.where(stays, cells[:, axis], other)
        return np.asarray(moved)
