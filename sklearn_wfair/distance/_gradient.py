"""Upper bounds for smooth scores: gradient steps, projected back towards the row.

From a point with the other decision, a step up the gradient is projected on to a slightly smaller
ball around the row, and kept if the decision holds there. Gradients are finite differences of the
model's own score, so any steps may come before the model.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance._bands import least_in_groups
from sklearn_wfair.distance._method import Found, Method, rows_per_chunk
from sklearn_wfair.distance._norms import onto_ball, unit_ascent, vector_norm
from sklearn_wfair.distance._probe import Hunt, Probe, Trials
from sklearn_wfair.distance._starts import Starts

_NEAR_ROWS = 8
_MOST_COMBINATIONS = 64
# In standard deviations of a column.
_AXIS_REACH = np.array([0.25, 0.7, 1.5, 3.0, 8.0])
# As shares of the current distance.
_STRIDES = np.array([8.0, 1.0, 0.35, 0.1])
_SHRINKS = np.array([0.75, 0.92, 0.975, 0.995])


class GradientMethod(Method):
    """Descends from several starts, then from the best of them."""

    exact = False
    depends_on_batch = True

    def __init__(self, probe: Probe) -> None:
        self.problem, self._probe = probe.problem, probe
        self._starts = Starts(self.problem)
        width = len(self.problem.space.columns)
        self.chunk_size = rows_per_chunk(width * (40 * width + 400), most=128)

    def find(self, rows: Ints) -> Found:
        space = self.problem.space
        origins = space.points(rows)
        points, found = origins.copy(), np.zeros(len(rows), dtype=bool)
        pending = np.arange(len(rows))
        # A score that explains predict on X may not do so elsewhere; then predict alone guides.
        for probe in (self._probe, replace(self._probe, scorer=None)):
            if len(pending):
                best = self._hunt(Hunt(probe, rows[pending]))
                at = pending[best.owner]
                flips = self.problem.flips(rows[at], best.points)
                points[at[flips]], found[at[flips]] = best.points[flips], True
                pending = at[~flips]
        self.problem.undo_needless(rows, points, range(space.n_numeric, len(space.columns)))
        return Found(np.where(found, space.cost(origins, points), np.inf), points, ~found)

    def _hunt(self, hunt: Hunt) -> Trials:
        starts = self._start(hunt)
        if hunt.space.n_numeric == 0:
            return hunt.best
        self._refine(hunt, hunt.bisect(starts, 6))
        best = hunt.bisect(hunt.best, 20)
        # Step clear of the boundary, where the model's rounding may differ from batch to batch.
        clear = 1 + math.sqrt(hunt.space.precision)
        cleared = hunt.attempt_steps(best, hunt.steps(best)[:, None] * clear)
        return (best + cleared)[np.arange(len(best)) + len(best) * cleared.flips]

    def _refine(self, hunt: Hunt, tracks: Trials) -> None:
        for n_kept, n_steps in ((12, 3), (5, 4), (2, 15)):
            tracks = descend(hunt, cheapest(tracks, n_kept), finite_differences, n_steps)
        if hunt.space.levels:
            recategorized = _recategorize(hunt, hunt.best)
            tracks = hunt.bisect(recategorized[recategorized.flips], 6)
            descend(hunt, tracks, finite_differences, 10)

    def _start(self, hunt: Hunt) -> Trials:
        """Points with the other decision, by every cheap means."""
        space, index = hunt.space, np.arange(len(hunt.rows))
        near = self._starts.near(hunt.rows, hunt.origins, _NEAR_ROWS)
        tried = hunt.attempt(index, near)
        bases = hunt.at_home
        if space.levels:
            near[..., space.n_numeric :] = hunt.origins[:, None, space.n_numeric :]
            recategorized = _recategorize(hunt, hunt.at_home)
            tried += hunt.attempt(index, near) + recategorized
            bases += recategorized[recategorized.cost > 0]
        starts = tried[tried.flips]
        if space.n_numeric == 0:
            return starts

        spread = hunt.probe.spread / space.unit
        axes = np.concatenate([np.diag(spread), -np.diag(spread)])
        starts += _along_rays(hunt, bases, axes[None], _AXIS_REACH)

        slopes = finite_differences(hunt, bases)
        ascent = unit_ascent(slopes, space.norm)
        rate = (slopes * ascent).sum(axis=1)
        newton = np.divide(np.abs(bases.gain), rate, out=np.zeros_like(rate), where=rate > 0)
        rays = (newton[:, None] * ascent)[:, None]
        starts += _along_rays(hunt, bases, rays, np.array([0.3, 0.6, 1.05, 1.5, 2.5, 5.0]))

        lost = bases[np.isinf(hunt.best_cost)[bases.owner]]
        scattered = hunt.rng.normal(size=(1, 32, space.n_numeric)) * spread
        return starts + _along_rays(hunt, lost, scattered, np.geomspace(0.1, 1000, 9))


def _along_rays(hunt: Hunt, bases: Trials, rays: Floats, lengths: Floats) -> Trials:
    """The first point with the other decision on each ray from each base."""
    steps = rays[:, :, None] * lengths[:, None]
    steps = steps.reshape(len(rays), rays.shape[1] * len(lengths), rays.shape[2])
    tried = hunt.attempt_steps(bases, np.broadcast_to(steps, (len(bases), *steps.shape[1:])))
    return tried[tried.cheapest_flips(np.arange(len(tried)) // len(lengths))]


def _recategorize(hunt: Hunt, trials: Trials) -> Trials:
    """Each point with the categories that gain most: the best of all, or a column at a time."""
    space = hunt.space
    choices = {
        axis: np.flatnonzero(levels.valid)
        for axis, levels in enumerate(space.levels, space.n_numeric)
        if levels.valid.any()
    }
    few = math.prod(len(codes) for codes in choices.values()) <= _MOST_COMBINATIONS
    for axes in [list(choices)] if few else [[axis] for axis in choices] * 2:
        combinations = list(itertools.product(*(choices[axis] for axis in axes)))
        for start in range(0, len(combinations), _MOST_COMBINATIONS):
            block = combinations[start : start + _MOST_COMBINATIONS]
            points = np.repeat(trials.points[:, None], len(block), axis=1)
            points[..., axes] = np.array(block)
            index = np.arange(len(trials))
            group = np.concatenate([index, np.repeat(index, len(block))])
            pool = trials + hunt.attempt(trials.owner, points)
            trials = pool[least_in_groups(group, -pool.gain)]
    return trials


def cheapest(trials: Trials, count: int) -> Trials:
    """Each row's ``count`` cheapest points."""
    order = np.lexsort((trials.cost, trials.owner))
    owner = trials.owner[order]
    return trials[order[np.arange(len(order)) - np.searchsorted(owner, owner) < count]]


def finite_differences(hunt: Hunt, trials: Trials) -> Floats:
    """The gain's slope along each numeric axis, per unit of cost."""
    space, n = hunt.space, hunt.space.n_numeric
    step = np.diag(1e-3 * hunt.probe.spread / space.unit)
    tried = hunt.attempt_steps(trials, hunt.steps(trials)[:, None] + step)
    moved = hunt.steps(tried).reshape(-1, n, n).diagonal(axis1=1, axis2=2) - hunt.steps(trials)
    rise = tried.gain.reshape(-1, n) - trials.gain[:, None]
    return np.asarray(np.divide(rise, moved, out=np.zeros_like(rise), where=moved > 0))


def descend(
    hunt: Hunt,
    tracks: Trials,
    gradient: Callable[[Hunt, Trials], Floats],
    n_steps: int,
    *,
    patience: int = 0,
) -> Trials:
    """Bring points nearer their rows. One stops after more than ``patience`` steps in vain."""
    norm, n_tries = hunt.space.norm, len(_STRIDES) * len(_SHRINKS)
    in_vain = np.zeros(len(tracks), dtype=np.intp)
    for _ in range(n_steps):
        at = np.flatnonzero((in_vain <= patience) & hunt.steps(tracks).any(axis=1))
        if len(at) == 0:
            break
        active = tracks[at]
        steps = hunt.steps(active)
        heading = unit_ascent(gradient(hunt, active), 2) * vector_norm(np.abs(steps), 2)[:, None]
        aims = steps[:, None] + _STRIDES[:, None] * heading[:, None]
        radii = vector_norm(np.abs(steps), norm)[:, None] * _SHRINKS
        projected = onto_ball(aims[:, :, None], radii[:, None], norm)
        tried = hunt.attempt_steps(active, projected.reshape(len(at), n_tries, -1))
        wins = tried.cheapest_flips(np.arange(len(tried)) // n_tries)
        wins = wins[tried.cost[wins] < active.cost[wins // n_tries]]
        chosen = np.arange(len(tracks))
        chosen[at[wins // n_tries]] = len(tracks) + wins
        in_vain += chosen < len(tracks)
        tracks = (tracks + tried)[chosen]
    return tracks
