"""Upper bounds for any classifier, even one whose score has steps or that has no score at all."""

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair.distance._bands import OVERSHOOT, best_in_bands
from sklearn_wfair.distance._gradient import GradientMethod, cheapest, descend
from sklearn_wfair.distance._norms import norms_without_each, room_left, vector_norm
from sklearn_wfair.distance._probe import Hunt, Trials

_BANDS = 6
_ROUNDS = 10


class BlackBoxMethod(GradientMethod):
    """Adds moves that need no slope: one axis at a time, and across an averaged boundary."""

    def _refine(self, hunt: Hunt, tracks: Trials) -> None:
        if hunt.probe.scorer is not None:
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
    n_old = 0
    for _ in range(_ROUNDS):
        kept = best_in_bands(pool.owner, pool.cost, pool.gain, pool.flips, hunt.best_cost, _BANDS)
        fresh, pool = pool[kept[kept >= n_old]], pool[kept]
        n_old = len(pool)
        steps = hunt.steps(fresh)
        paid = fresh.cost - vector_norm(np.abs(steps), space.norm)
        budget = (OVERSHOOT * hunt.best_cost[fresh.owner] - paid)[:, None]
        room = room_left(budget, norms_without_each(np.abs(steps), space.norm), space.norm)
        room = np.where(np.isfinite(room), room, furthest)
        near, far, back = hunt.rng.uniform([0.1, 0.5, 0.3], [0.5, 0.9, 0.9], size=(n, 3)).T
        values = [room * near, -room * near, room * far, -room * far, steps * back, steps * 0]
        targets = np.stack(values, axis=2)
        point, axis, _ = where = np.nonzero(targets != steps[:, :, None])
        moved = steps[point]
        moved[np.arange(len(point)), axis] = targets[where]
        pool += hunt.attempt_steps(fresh[point], moved[:, None])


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
    gain = hunt.attempt_steps(trials, around).gain.reshape(len(trials), 2, -1)
    return np.asarray((gain[:, 0] - gain[:, 1]) @ directions * hunt.free[trials.owner, :n])
