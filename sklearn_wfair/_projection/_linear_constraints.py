"""The projection under any linear constraints, where every row may have its own column.

Rows are merged into blocks that move together. The LP's dual values show which blocks hold both
rows that should move and rows that should not; those are split, until the duality gap closes.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._projection import _lp
from sklearn_wfair._typing import Bools, Floats, Ints

_FIRST_BLOCKS = 48
# This many rows are cheaper to give a variable each than to split over several rounds.
_SINGLE_ROWS = 1000


def project_moments(
    phi: Floats,
    selected: Bools,
    distance: Floats,
    upper_bound: Floats | None = None,
    mass: Floats | None = None,
) -> Floats | None:
    """The share of each row to flip, or None if no flips can meet the condition.

    ``phi`` has shape (rows, moments). The condition is that the mean of ``selected * phi``,
    weighted by ``mass``, is zero, or at most ``upper_bound``.
    """
    mass = np.ones(len(phi)) if mass is None else mass / mass.mean()
    unit = mass @ np.abs(phi) / len(phi)
    unit[unit == 0] = 1
    phi = phi / unit
    target = -(mass * selected) @ phi
    if upper_bound is not None:
        target += len(phi) * upper_bound / unit
    rounding = 1e-13 * len(phi)
    equality = upper_bound is None
    shares = np.zeros(len(phi))
    if (np.abs(target) if equality else -target).max() <= rounding:
        return shares

    rows = np.flatnonzero(np.isfinite(distance) & phi.any(axis=1))
    if not len(rows):
        return None
    effect = np.where(selected[rows, None], -phi[rows], phi[rows])
    # Rows that change the same moment in the same direction start in the same blocks.
    main = np.abs(effect).argmax(axis=1)
    along_main = effect[np.arange(len(rows)), main]
    kind = 2 * main + (along_main > 0)
    price = distance[rows] / np.abs(along_main)
    program = FlipProgram(effect, distance[rows], mass[rows], target, equality, kind, price)
    if not program.make_feasible(rounding):
        return None
    shares[rows] = program.minimise(rounding)
    return shares


class FlipProgram:
    """Minimise ``(p * mass) @ distance`` over shares ``0 <= p <= 1``.

    The constraints are that ``(p * mass) @ effect`` equals ``target``, or is at most that.
    ``effect`` is dense or sparse, of shape (rows, constraints). The first blocks are the rows of
    one ``kind`` with a similar ``price``.
    """

    def __init__(
        self,
        effect: Any,
        distance: Floats,
        mass: Floats,
        target: Floats,
        equality: bool,
        kind: Ints,
        price: Floats,
    ) -> None:
        self._effect = effect
        self._distance = distance
        self._mass = mass
        self._target = target
        self._equality = equality
        self._block: Ints = np.arange(len(distance))
        if len(distance) > _SINGLE_ROWS:
            # The cheap rows matter most, so their blocks are the smallest.
            edges = np.quantile(price, np.linspace(0, 1, _FIRST_BLOCKS) ** 3)
            self._renumber(kind * (_FIRST_BLOCKS + 1) + edges.searchsorted(price))

    def make_feasible(self, rounding: float) -> bool:
        """Split blocks until they can meet the target, or prove that the rows cannot."""
        identity = sparse.eye_array(len(self._target))
        slack_cost = np.ones(2 * len(self._target))
        slack_limit = 2 * np.abs(self._target).max() * len(self._target) + slack_cost
        for _ in range(_lp.MAX_ROUNDS):
            masses, columns = self._columns()
            solution, duals = _lp.solve_lp(
                np.concatenate([np.zeros(len(masses)), slack_cost]),
                sparse.hstack([columns, identity, -identity], format="csc"),
                self._target,
                np.concatenate([masses, slack_limit]),
                equality=self._equality,
            )
            if solution[len(masses) :].sum() <= rounding:
                return True
            reduced = self._effect @ duals
            if self._mass @ np.minimum(reduced, 0) - duals @ self._target > rounding:
                return False
            self._split(reduced)
        raise _lp.not_converged()

    def minimise(self, rounding: float) -> Floats:
        """The share of each row to flip. The blocks must be able to meet the target."""
        unit = float(np.median(self._distance) or self._distance.max() or 1)
        for _ in range(_lp.MAX_ROUNDS):
            masses, columns = self._columns()
            cost = self._distance / unit
            block_cost = np.bincount(self._block, cost * self._mass) / masses
            solution, duals = _lp.solve_lp(
                np.minimum(block_cost, _lp.COST_CAP),
                columns,
                self._target,
                masses,
                equality=self._equality,
            )
            # Rounding noise must not flip a fraction of a row that is very far away.
            solution[solution < 1e-12] = 0
            shares: Floats = (solution / masses)[self._block]
            moved = shares * self._mass
            reduced = cost + self._effect @ duals
            residual = moved @ self._effect - self._target
            violation = (np.abs(residual) if self._equality else residual).max()
            gap = moved @ reduced - self._mass @ np.minimum(reduced, 0) - duals @ residual
            paid = moved @ cost
            tight = paid == 0 or gap <= _lp.RELATIVE_GAP * paid + rounding * cost[moved > 0].max()
            if tight and violation <= 1e-8 + rounding:
                return shares
            self._split(reduced)
            unit = float(self._distance[moved > 0].max(initial=0) or unit)
        raise _lp.not_converged()

    def _columns(self) -> tuple[Floats, Any]:
        """Each block's mass, and its mean effect as a sparse column."""
        masses = np.bincount(self._block, self._mass).astype(np.float64)
        weights = self._mass / masses[self._block]
        average = sparse.csc_array((weights, self._block, np.arange(len(weights) + 1)))
        return masses, sparse.csc_array((average @ self._effect).T)

    def _split(self, reduced: Floats) -> None:
        """Separate, within each block, the rows with a negative reduced cost from the others."""
        gains = reduced < 0
        rows = np.bincount(self._block)
        gaining = np.bincount(self._block, gains)
        mixed = (gaining > 0) & (gaining < rows)
        label = 2 * self._block + gains
        if rows[mixed].sum() <= _SINGLE_ROWS:
            single = np.flatnonzero(mixed[self._block])
            label[single] = 2 * len(rows) + np.arange(len(single))
        self._renumber(label)

    def _renumber(self, label: Ints) -> None:
        self._block = (np.cumsum(np.bincount(label) > 0) - 1)[label]
