"""The projection for precision and the negative predictive value (NPV).

A flip changes the denominator of these rates, so the problem is linear only once the common rates
are fixed. A group with P positives and N negatives then chooses its true positives ``t`` and false
positives ``f`` within a polygon: ``t / (t + f)`` lies in the window for precision, and
``(N - f) / (P - t + N - f)`` in the window for the NPV. The cost of that choice is convex, but the
least cost is not convex in the common rates. They are found by branch and bound:

1. Cut the range of each window's lower edge into intervals, which together form boxes.
2. Widen the windows to cover a whole box. The least cost is then a lower bound for that box.
3. Keep the boxes with the lowest bounds, and cut them again until they are points.

A group that has rows with a decision keeps at least one unit of mass with it, since a group in
which nobody is selected has no precision.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import Counts, Window, bisect
from sklearn_wfair._projection import _lp
from sklearn_wfair._projection._cost_curves import CostCurves
from sklearn_wfair._projection._rates import Flips, is_ill_conditioned
from sklearn_wfair._typing import Bools, Floats, Ints

# The width of the last boxes, and the slack that keeps a rate of 0 or 1 from dividing by zero.
_RESOLUTION = 1e-11
# Pairs of a box and a group that are evaluated at once; this sets how many boxes are kept.
_BUDGET = 60_000
# The result counts as exact if no discarded box could have been cheaper by more than this share.
_CERTIFIED_GAP = 1e-2


@dataclass(frozen=True)
class LabelledGroups:
    """Each group's truly positive and truly negative rows, with "selected" as the event.

    The two tables have the same subgroups, of which either part may be empty.
    """

    positives: Counts
    negatives: Counts
    positive_curves: CostCurves
    negative_curves: CostCurves

    def limits(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The fewest and most true positives that flips allow, then the same for false ones."""
        ends = []
        for counts, curves in (
            (self.positives, self.positive_curves),
            (self.negatives, self.negative_curves),
        ):
            ends.append(counts.events - np.minimum(curves.movable[:, 1], counts.events))
            ends.append(
                counts.events + np.minimum(curves.movable[:, 0], counts.size - counts.events)
            )
        return ends[0][:, None], ends[1][:, None], ends[2][:, None], ends[3][:, None]


def project_predictive_values(
    groups: LabelledGroups, window: Window, constrained: tuple[bool, bool], solver: str
) -> Flips:
    """The cheapest flips that equalise the precision, the NPV or both, as ``constrained`` says.

    The flips have shape (subgroups, 2): the mass of negatives, and of positives, newly selected.
    """
    counts = groups.positives
    low, high, lower_bound = _branch_and_bound(groups, window, np.array(constrained))
    polygons = _Polygons(groups, low, high, constrained)
    flips, cost = polygons.cheapest(halvings=56)
    if not np.isfinite(cost).all():
        return Flips(np.full((len(counts.size), 2), np.nan), np.inf, bool(lower_bound == np.inf))
    flips = flips[:, 0]
    if solver == "cvxpy" and not any(
        curves.unit != 1 or is_ill_conditioned(curves)
        for curves in (groups.positive_curves, groups.negative_curves)
    ):
        flips = polygons.solve_lp(flips)

    tolerance = 100 * _RESOLUTION * (counts.size + groups.negatives.size)[:, None]
    total = 0.0
    for side, curves in enumerate((groups.negative_curves, groups.positive_curves)):
        flips[:, [side]] = curves.without_rounding_error(flips[:, [side]], tolerance)
        total += float(curves.cost(flips[:, [side]]).sum()) * curves.unit
    return Flips(flips, total, lower_bound >= (1 - _CERTIFIED_GAP) * total)


def _branch_and_bound(
    groups: LabelledGroups, window: Window, constrained: Bools
) -> tuple[Floats, Floats, float]:
    """Each stratum's best windows, of shape (strata, 1, 2), and a lower bound on the total cost."""
    counts = groups.positives
    n_strata = len(counts.first)
    n_cuts, most_kept = (8, 24) if constrained.sum() == 1 else (3, 192)
    cuts = [range(n_cuts if is_constrained else 1) for is_constrained in constrained]
    children = np.array(list(product(*cuts)))
    n_kept = int(np.clip(_BUDGET // (len(children) * len(counts.size)), most_kept // 6, most_kept))

    corner = np.zeros((n_strata, 1, 2))
    width = 1.0
    discarded = np.full(n_strata, np.inf)
    while width > _RESOLUTION:
        width /= n_cuts
        corner = (corner[:, :, None] + width * children).reshape(n_strata, -1, 2)
        high = np.where(constrained, np.minimum(window.highest_allowed(corner + width), 1), 1)
        # The inner search needs only to be finer than the boxes.
        halvings = int(min(12 - np.log2(width), 50))
        polygons = _Polygons(groups, corner, high, (bool(constrained[0]), bool(constrained[1])))
        bound = counts.stratum_sum(polygons.cheapest(halvings)[1])
        order = np.argsort(bound, axis=1, kind="stable")
        bound = np.take_along_axis(bound, order, axis=1)
        discarded = np.minimum(discarded, bound[:, n_kept:].min(axis=1, initial=np.inf))
        corner = np.take_along_axis(corner, order[:, :n_kept, None], axis=1)
        high = np.take_along_axis(high, order[:, :1, None], axis=1)
    return corner[:, :1], high, float(np.minimum(discarded, bound[:, 0]).sum())


class _Polygons:
    """For each subgroup and box, the allowed (t, f), between lines ``f = intercept + slope * t``.

    ``low`` and ``high`` have shape (strata, boxes, 2): the windows for precision and the NPV.
    The four lower and four upper lines have shape (4, subgroups, boxes).
    """

    def __init__(
        self, groups: LabelledGroups, low: Floats, high: Floats, constrained: tuple[bool, bool]
    ) -> None:
        self._groups = groups
        stratum = groups.positives.stratum
        P = groups.positives.size[:, None]
        N = groups.negatives.size[:, None]
        self._t = groups.positives.events[:, None]
        self._f = groups.negatives.events[:, None]
        self._slack = _RESOLUTION * (P + N)
        selected = self._t + self._f
        fewest_selected = constrained[0] * np.minimum(selected, 1)
        most_selected = P + N - constrained[1] * np.minimum(P + N - selected, 1)
        self._least_t, self._most_t, least_f, most_f = groups.limits()

        def ratio(numerator: Floats, denominator: Floats) -> Floats:
            return np.asarray(numerator / np.maximum(denominator, _RESOLUTION))[stratum]

        # False positives for each true one, and true negatives for each false one.
        few_f, many_f = (ratio(1 - rate[..., 0], rate[..., 0]) for rate in (high, low))
        few_n, many_n = (ratio(rate[..., 1], 1 - rate[..., 1]) for rate in (low, high))
        self._lower = _lines(
            (least_f, 0),
            (fewest_selected, -1),
            (0, few_f),
            (N - many_n * (P + 2 * self._slack), many_n),
        )
        self._upper = _lines(
            (most_f, 0),
            (most_selected, -1),
            (2 * many_f * self._slack, many_f),
            (N - few_n * P, few_n),
        )

    def cheapest(self, halvings: int) -> tuple[Floats, Floats]:
        """Each polygon's cheapest flips of negatives and of positives, and their cost.

        For a given t, the best f is the allowed one nearest to the observed f. What remains is
        convex in t, so bisection on its slope finds the minimum.
        """
        positives = self._groups.positive_curves
        negatives = self._groups.negative_curves
        least, most = self._range_of_t()

        def is_rising(t: Floats) -> Bools:
            gained_f, slope_of_f = self._nearest_f(t)
            slope = np.sign(t - self._t) * positives.marginal_cost(t - self._t) * positives.unit
            slope += (
                np.sign(gained_f) * slope_of_f * negatives.marginal_cost(gained_f) * negatives.unit
            )
            return np.asarray(slope > 0)

        candidates = []
        for t in bisect(is_rising, least, np.maximum(most, least), halvings):
            gained_t = t - self._t
            gained_f = self._nearest_f(t)[0]
            cost = positives.cost(gained_t) * positives.unit
            cost += negatives.cost(gained_f) * negatives.unit
            candidates.append((np.stack([gained_f, gained_t], axis=-1), cost))
        (flips, cost), (other_flips, other_cost) = candidates
        flips = np.where((other_cost < cost)[..., None], other_flips, flips)
        return flips, np.where(least > most + self._slack, np.inf, np.minimum(cost, other_cost))

    def _range_of_t(self) -> tuple[Floats, Floats]:
        """Where every lower line is under every upper line (Fourier-Motzkin elimination)."""
        room = self._upper[0][None] - self._lower[0][:, None] + self._slack
        closing = self._lower[1][:, None] - self._upper[1][None]
        crossing = np.divide(room, closing, out=np.zeros_like(room), where=closing != 0)
        least = np.where(closing < 0, crossing, -np.inf).max(axis=(0, 1))
        most = np.where(closing > 0, crossing, np.inf).min(axis=(0, 1))
        most[((closing == 0) & (room < 0)).any(axis=(0, 1))] = -1
        return np.maximum(least, self._least_t), np.minimum(most, self._most_t)

    def _nearest_f(self, t: Floats) -> tuple[Floats, Floats]:
        """The smallest allowed change of f at this t, and its derivative in t."""
        floors, ceilings = (lines[0] + lines[1] * t for lines in (self._lower, self._upper))
        floor = floors.max(axis=0)
        ceiling = ceilings.min(axis=0)
        rises = floor > self._f
        active = np.where(rises, floors == floor, ceilings == ceiling)
        slopes = np.where(rises, self._lower[1], self._upper[1])
        slope = np.where(active, slopes, -np.inf).max(axis=0)
        return np.where(rises, floor - self._f, np.minimum(ceiling - self._f, 0)), slope

    def solve_lp(self, near: Floats) -> Floats:
        """The LP for one box with cvxpy, on blocks of rows that are single rows around ``near``."""
        subgroup, side, sign, mass, price = _blocks_around(self._groups, near)
        if not len(mass):
            return near
        n_groups = len(near)
        mass_unit = max(1.0, float(mass.max()) / 1e6)
        gained_f, gained_t = (
            sparse.csr_array(
                (sign * (side == wanted), (subgroup, np.arange(len(mass)))), (n_groups, len(mass))
            )
            for wanted in (0, 1)
        )
        rows = []
        targets = []
        for direction, (intercepts, slopes) in ((-1, self._lower), (1, self._upper)):
            for intercept, slope in zip(intercepts[1:, :, 0], slopes[1:, :, 0], strict=True):
                scale = direction / np.maximum(np.abs(slope), 1)
                change = gained_f - sparse.diags_array(slope) @ gained_t
                rows.append(sparse.diags_array(scale) @ change)
                room = scale * (intercept + slope * self._t[:, 0] - self._f[:, 0])
                targets.append(room + 4 * self._slack[:, 0])
        solution, _ = _lp.solve_lp(
            price / (price.max() or 1),
            sparse.vstack(rows, format="csc"),
            np.concatenate(targets) / mass_unit,
            mass / mass_unit,
            equality=False,
        )
        flips: Floats = np.column_stack([gained_f @ solution, gained_t @ solution]) * mass_unit
        return flips


def _lines(*lines: tuple[Floats | int, Floats | int]) -> tuple[Floats, Floats]:
    """Intercepts and slopes, each stacked along a first axis."""
    parts = np.broadcast_arrays(*(part for line in lines for part in line))
    return np.array(parts[::2], dtype=np.float64), np.array(parts[1::2], dtype=np.float64)


def _blocks_around(
    groups: LabelledGroups, flips: Floats
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Each block's subgroup, true class, effect on the selected mass, own mass and mean cost.

    A cell has one block for its rows well before the point where ``flips`` stops, and one for
    each row near that point.
    """
    found = []
    offsets = np.arange(-2, 3)
    for side, (counts, curves) in enumerate(
        ((groups.negatives, groups.negative_curves), (groups.positives, groups.positive_curves))
    ):
        wanted = np.column_stack([flips[:, side], -flips[:, side]])
        stop = curves.index_at(curves.start, np.clip(wanted, 0, curves.movable))
        start = curves.start[..., None]
        edges = np.clip(stop[..., None] + offsets, start, start + curves.n_movable[..., None])
        edges = np.concatenate([start, edges], axis=-1)
        mass = np.diff(curves.mass_before(start, edges))
        has_rows = np.column_stack([counts.size > counts.events, counts.events > 0])
        subgroup, selected, _ = at = np.nonzero((mass > 0) & has_rows[..., None])
        price = np.diff(curves.cumulative[edges])[at] / mass[at] * curves.unit
        found.append((subgroup, np.full(len(price), side), 1.0 - 2 * selected, mass[at], price))
    subgroup, side_of, sign, mass, price = map(np.concatenate, zip(*found, strict=True))
    return subgroup, side_of, sign, mass.astype(np.float64), price
