"""Upper bounds for any classifier, even one whose score has jumps or that has no score at all."""

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair.distance._methods._bands import OVERSHOOT, best_in_bands
from sklearn_wfair.distance._methods._gradient import GradientMethod, descend
from sklearn_wfair.distance._methods._search_state import Candidates, SearchState
from sklearn_wfair.distance._space._norms import norms_without_each, remaining_budget, vector_norm

_N_BANDS = 6
_AXIS_ROUNDS = 30
# A row leaves the search along axes after this many rounds without a cheaper flip.
_AXIS_PATIENCE = 12
_RANDOM_ROUNDS = 40
_RANDOM_TRIES = 96


class BlackBoxMethod(GradientMethod):
    """The gradient method's starts, refined by moves that need no slope.

    1. With a score: a short gradient descent, then a beam search that changes one axis at a time.
       With ``predict`` alone: random changes to the best point.
    2. Undo as much as possible of the move on each axis in turn.
    3. Descend along slopes that are averaged over a wide neighbourhood, which smooths out jumps.
    4. Repeat step 2.

    References
    ----------
    Brendel, Rauber and Bethge (2018). Decision-based adversarial attacks. ICLR. (Step 1.)

    Chen, Jordan and Wainwright (2020). HopSkipJumpAttack: a query-efficient decision-based attack.
    IEEE Symposium on Security and Privacy. (Step 3.)
    """

    def _refine(self, state: SearchState, flipped: Candidates) -> None:
        if state.queries.scorer is None:
            for _ in range(_RANDOM_ROUNDS):
                _try_random_changes(state)
        else:
            super()._refine(state, flipped.cheapest(4))
            _search_along_axes(state, state.unmoved + state.best + flipped)
        _shorten_each_axis(state)
        flipped = descend(state, flipped.cheapest(3) + state.best, _smoothed_slopes, 4, patience=2)
        descend(state, flipped.cheapest(1), _smoothed_slopes, 12, patience=3)
        _shorten_each_axis(state)


def _search_along_axes(state: SearchState, beam: Candidates) -> None:
    """Keep the best point in each band of cost, and try new values for each of its axes."""
    space, n = state.space, state.space.n_numeric
    furthest = 4 * state.queries.spread / space.numeric.unit
    n_idle_rounds = np.zeros(len(state.rows), dtype=np.intp)
    for _ in range(_AXIS_ROUNDS):
        best = state.best_cost
        beam = beam[n_idle_rounds[beam.row_index] < _AXIS_PATIENCE]
        beam = beam[best_in_bands(beam.row_index, beam.cost, beam.gain, beam.flips, best, _N_BANDS)]
        moves = state.moves(beam)
        category_cost = beam.cost - vector_norm(np.abs(moves), space.norm)
        budget = (OVERSHOOT * best[beam.row_index] - category_cost)[:, None]
        room = remaining_budget(budget, norms_without_each(np.abs(moves), space.norm), space.norm)
        room = np.where(np.isfinite(room), room, furthest)
        # New lengths every round, since a score with jumps may peak in a narrow range.
        near, far, back = state.rng.uniform([0.1, 0.5, 0.3], [0.5, 0.9, 0.9], size=(n, 3)).T
        values = [room * near, -room * near, room * far, -room * far, moves * back, moves * 0]
        targets = np.stack(values, axis=2)  # (n_points, n_numeric, 6)
        point, axis, _ = changed = np.nonzero(targets != moves[:, :, None])
        new_moves = moves[point]
        new_moves[np.arange(len(point)), axis] = targets[changed]
        beam += state.try_moves(beam[point], new_moves[:, None])
        n_idle_rounds = np.where(state.best_cost < best, 0, n_idle_rounds + 1)


def _try_random_changes(state: SearchState) -> None:
    """Drop some axes of the best move, add noise to some, and scale it to be a little shorter."""
    rng, norm = state.rng, state.space.norm
    shape, each = (_RANDOM_TRIES, state.space.n_numeric), (_RANDOM_TRIES, 1)
    moves = state.moves(state.best)[:, None]
    kept = rng.random(shape) < rng.uniform(0.3, 1.0, each)
    noise = rng.normal(scale=0.7, size=shape) * (rng.random(shape) < rng.uniform(0.1, 0.7, each))
    targets = moves * kept + noise * np.abs(moves).max(axis=2, keepdims=True)
    radius = vector_norm(np.abs(moves), norm)[..., None]
    targets = np.clip(targets, -radius, radius)
    size = vector_norm(np.abs(targets), norm)[..., None]
    targets *= radius * rng.uniform(0.8, 1.0, each) / np.where(size > 0, size, 1.0)
    state.try_moves(state.best, targets)


def _shorten_each_axis(state: SearchState) -> None:
    """Bisect the best points' moves one axis at a time, the largest first."""
    best = state.best
    order = np.argsort(-np.abs(state.moves(best)), axis=1, kind="stable")
    for axis in order.T:
        chosen = np.arange(state.space.n_numeric) == axis[:, None]
        at = np.flatnonzero(state.moves(best)[chosen])
        best = best.replaced(at, state.bisect(best[at], 7, chosen[at]))


def _smoothed_slopes(state: SearchState, candidates: Candidates) -> Floats:
    """The direction in which the gain rises on average, from opposite pairs of random points."""
    n = state.space.n_numeric
    # At least 16 directions, in orthogonal sets so that they do not repeat one another.
    sets = [np.linalg.qr(state.rng.normal(size=(n, n)))[0] for _ in range(-(-16 // n))]
    directions = np.concatenate(sets)
    moves = state.moves(candidates)
    radius = 0.5 * vector_norm(np.abs(moves), 2)[:, None, None]
    around = moves[:, None] + radius * np.concatenate([directions, -directions])
    gain = state.try_moves(candidates, around).gain.reshape(len(candidates), 2, len(directions))
    slopes = (gain[:, 0] - gain[:, 1]) @ directions
    return np.asarray(slopes * state.can_move[candidates.row_index, :n])
