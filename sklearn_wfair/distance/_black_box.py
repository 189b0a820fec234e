"""Upper bounds for any classifier, even one whose score has steps or that has no score at all."""

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair.distance._bands import OVERSHOOT, best_in_bands
from sklearn_wfair.distance._gradient import GradientMethod, cheapest, descend
from sklearn_wfair.distance._norms import norms_without_each, room_left, vector_norm
from sklearn_wfair.distance._probe import Hunt, Trials

_BANDS = 6
_AXIS_ROUNDS = 30
# A row leaves the search along axes after this many rounds without a cheaper point.
_AXIS_PATIENCE = 12
_SCATTER_ROUNDS = 40
_SCATTER_SIZE = 96


class BlackBoxMethod(GradientMethod):
    """Adds moves that need no slope: one axis at a time, and across an averaged boundary."""

    def _refine(self, hunt: Hunt, tracks: Trials) -> None:
        if hunt.probe.scorer is None:
            for _ in range(_SCATTER_ROUNDS):
                _scatter(hunt)
        else:
            super()._refine(hunt, cheapest(tracks, 4))
            _search_axes(hunt, hunt.at_home + hunt.best + tracks)
        _pull_each_axis(hunt)
        tracks = descend(hunt, cheapest(tracks, 3) + hunt.best, _averaged_slopes, 4, patience=2)
        descend(hunt, cheapest(tracks, 1), _averaged_slopes, 12, patience=3)
        _pull_each_axis(hunt)


def _search_axes(hunt: Hunt, pool: Trials) -> None:
    """Keep the best point in each band of cost, and move each along every axis in turn."""
    space, n = hunt.space, hunt.space.n_numeric
    furthest = 4 * hunt.probe.spread / space.unit
    in_vain = np.zeros(len(hunt.rows), dtype=np.intp)
    for _ in range(_AXIS_ROUNDS):
        best = hunt.best_cost
        pool = pool[in_vain[pool.owner] < _AXIS_PATIENCE]
        pool = pool[best_in_bands(pool.owner, pool.cost, pool.gain, pool.flips, best, _BANDS)]
        steps = hunt.steps(pool)
        paid = pool.cost - vector_norm(np.abs(steps), space.norm)
        budget = (OVERSHOOT * best[pool.owner] - paid)[:, None]
        room = room_left(budget, norms_without_each(np.abs(steps), space.norm), space.norm)
        room = np.where(np.isfinite(room), room, furthest)
        # New lengths every round, since a score with steps may peak in a narrow range.
        near, far, back = hunt.rng.uniform([0.1, 0.5, 0.3], [0.5, 0.9, 0.9], size=(n, 3)).T
        values = [room * near, -room * near, room * far, -room * far, steps * back, steps * 0]
        targets = np.stack(values, axis=2)
        point, axis, _ = where = np.nonzero(targets != steps[:, :, None])
        moved = steps[point]
        moved[np.arange(len(point)), axis] = targets[where]
        pool += hunt.attempt_steps(pool[point], moved[:, None])
        in_vain = np.where(hunt.best_cost < best, 0, in_vain + 1)


def _scatter(hunt: Hunt) -> None:
    """With no score to follow: drop some of the best move, add some noise, and stay nearer."""
    rng, norm = hunt.rng, hunt.space.norm
    shape, each = (_SCATTER_SIZE, hunt.space.n_numeric), (_SCATTER_SIZE, 1)
    steps = hunt.steps(hunt.best)[:, None]
    kept = rng.random(shape) < rng.uniform(0.3, 1.0, each)
    noise = rng.normal(scale=0.7, size=shape) * (rng.random(shape) < rng.uniform(0.1, 0.7, each))
    aims = steps * kept + noise * np.abs(steps).max(axis=2, keepdims=True)
    radius = vector_norm(np.abs(steps), norm)[..., None]
    aims = np.clip(aims, -radius, radius)
    size = vector_norm(np.abs(aims), norm)[..., None]
    aims *= radius * rng.uniform(0.8, 1.0, each) / np.where(size > 0, size, 1.0)
    hunt.attempt_steps(hunt.best, aims)


def _pull_each_axis(hunt: Hunt) -> None:
    """Undo as much of the best points' moves as can be, the largest first."""
    best = hunt.best
    order = np.argsort(-np.abs(hunt.steps(best)), axis=1, kind="stable")
    for axis in order.T:
        along = np.arange(hunt.space.n_numeric) == axis[:, None]
        moved = hunt.steps(best)[along] != 0
        pulled = hunt.bisect(best[moved], 7, along[moved])
        best = (best + pulled)[
            np.where(moved, len(best) + np.cumsum(moved) - 1, np.arange(len(best)))
        ]


def _averaged_slopes(hunt: Hunt, trials: Trials) -> Floats:
    """The way in which the gain rises on average, from pairs of random points around each."""
    n = hunt.space.n_numeric
    # Orthogonal directions waste no draws on repeating one another.
    bases = [np.linalg.qr(hunt.rng.normal(size=(n, n)))[0] for _ in range(-(-16 // n))]
    directions = np.concatenate(bases)
    steps = hunt.steps(trials)
    reach = 0.5 * vector_norm(np.abs(steps), 2)[:, None, None]
    around = steps[:, None] + reach * np.concatenate([directions, -directions])
    gain = hunt.attempt_steps(trials, around).gain.reshape(len(trials), 2, len(directions))
    return np.asarray((gain[:, 0] - gain[:, 1]) @ directions * hunt.free[trials.owner, :n])
