"""The projection for any moment condition, where every row may have its own column.

Rows are merged into blocks that move together. The LP's prices show which blocks hold both rows
that should move and rows that should not; those are split, until the duality gap closes.
"""

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.projection import _lp

_FIRST_BLOCKS = 48
# This many rows are cheaper to give a variable each than to split over several rounds.
_SINGLE_ROWS = 1000


def project_moments(
    phi: Floats, selected: Bools, distance: Floats, upper_bound: Floats | None = None
) -> Floats | None:
    """The share of each row to flip, or None if no flips can meet the condition.

    The condition is that the mean of ``selected * phi`` is zero, or at most ``upper_bound``.
    """
    unit = np.abs(phi).mean(axis=0)
    unit[unit == 0] = 1
    phi = phi / unit
    target = -phi[selected].sum(axis=0)
    if upper_bound is not None:
        target += len(phi) * upper_bound / unit
    rounding = 1e-13 * len(phi)
    equality = upper_bound is None
    mass = np.zeros(len(phi))
    if (np.abs(target) if equality else -target).max() <= rounding:
        return mass

    movable = np.flatnonzero(np.isfinite(distance) & phi.any(axis=1))
    if not len(movable):
        return None
    effect = np.where(selected[movable, None], -phi[movable], phi[movable])
    blocks = _Blocks(effect, distance[movable], target, equality)
    if not blocks.make_feasible(rounding):
        return None
    mass[movable] = blocks.minimise(rounding)
    return mass


class _Blocks:
    def __init__(self, effect: Floats, distance: Floats, target: Floats, equality: bool) -> None:
        self._effect, self._distance = effect, distance
        self._target, self._equality = target, equality
        self._block: Ints = np.arange(len(effect))
        if len(effect) > _SINGLE_ROWS:
            # Start from rows that push the same way at a similar price; the cheap ones matter most.
            price = distance / np.abs(effect).max(axis=1)
            edges = np.quantile(price, np.linspace(0, 1, _FIRST_BLOCKS) ** 3)
            main = np.abs(effect).argmax(axis=1)
            way = 2 * main + (effect[self._block, main] > 0)
            self._renumber(way * (_FIRST_BLOCKS + 1) + edges.searchsorted(price))

    def make_feasible(self, rounding: float) -> bool:
        """Split blocks until they can meet the target, or prove that the rows cannot."""
        identity = np.eye(len(self._target))
        slack = np.hstack([identity, -identity])
        slack_cost = np.ones(slack.shape[1])
        slack_limit = 2 * np.abs(self._target).max() * len(self._target) + slack_cost
        for _ in range(_lp.MAX_ROUNDS):
            rows, columns = self._columns()
            solution, prices = _lp.solve_lp(
                np.concatenate([np.zeros(len(rows)), slack_cost]),
                np.hstack([columns, slack]),
                self._target,
                np.concatenate([rows, slack_limit]),
                equality=self._equality,
            )
            if solution[len(rows) :].sum() <= rounding:
                return True
            reduced = self._effect @ prices
            if np.minimum(reduced, 0).sum() - prices @ self._target > rounding:
                return False
            self._split(reduced)
        raise _lp.not_converged()

    def minimise(self, rounding: float) -> Floats:
        unit = float(np.median(self._distance) or self._distance.max() or 1)
        for _ in range(_lp.MAX_ROUNDS):
            rows, columns = self._columns()
            cost = self._distance / unit
            block_cost = np.minimum(np.bincount(self._block, cost) / rows, _lp.COST_CAP)
            solution, prices = _lp.solve_lp(
                block_cost, columns, self._target, rows, equality=self._equality
            )
            # Rounding noise must not buy a sliver of a row that is very far away.
            solution[solution < 1e-12] = 0
            mass: Floats = (solution / rows)[self._block]
            reduced = cost + self._effect @ prices
            residual = mass @ self._effect - self._target
            miss = (np.abs(residual) if self._equality else residual).max()
            gap = mass @ reduced - np.minimum(reduced, 0).sum() - prices @ residual
            paid = mass @ cost
            tight = paid == 0 or gap <= _lp.RELATIVE_GAP * paid + rounding * cost[mass > 0].max()
            if tight and miss <= 1e-8 + rounding:
                return mass
            self._split(reduced)
            unit = float(self._distance[mass > 0].max(initial=0) or unit)
        raise _lp.not_converged()

    def _columns(self) -> tuple[Floats, Floats]:
        """Each block's number of rows and mean effect."""
        rows = np.bincount(self._block).astype(np.float64)
        return rows, np.array([np.bincount(self._block, part) for part in self._effect.T]) / rows

    def _split(self, reduced: Floats) -> None:
        gains = reduced < 0
        rows, gaining = np.bincount(self._block), np.bincount(self._block, gains)
        mixed = (gaining > 0) & (gaining < rows)
        label = 2 * self._block + gains
        if rows[mixed].sum() <= _SINGLE_ROWS:
            single = np.flatnonzero(mixed[self._block])
            label[single] = 2 * len(rows) + np.arange(len(single))
        self._renumber(label)

    def _renumber(self, label: Ints) -> None:
        self._block = (np.cumsum(np.bincount(label) > 0) - 1)[label]
