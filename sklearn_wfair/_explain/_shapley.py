"""Shapley values of the difference between two sets of rows, estimated from random pairs.

Each row has an outcome: its score, or a value for its confusion code. Take a row of the group and
a row of the reference, and replace the first's features by the second's in a random order. Each
change of outcome is credited to the feature just replaced. The credits of a pair add up to the
difference of its two outcomes, so their means add up to the difference of the mean outcomes.

The true class and the group are two more *players* beside the features, for criteria and models
that depend on them.

References
----------
Strumbelj and Kononenko (2014). Explaining prediction models and individual predictions with
feature contributions. Knowledge and Information Systems 41, 647-665.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import probing_model
from sklearn_wfair._inputs import Column, read_features
from sklearn_wfair._measure import Decider
from sklearn_wfair._typing import Floats, Ints

# The true class and the group.
N_EXTRA_PLAYERS = 2
_SCORE_ROUNDING = 1e-5


@dataclass(frozen=True)
class PairBatch:
    """Some pairs with their data: all the group's rows, then the reference's in the same order.

    ``groups`` is None unless ``predict`` needs them. ``value`` has the outcome for each confusion
    code, and is None if the outcome is the score.
    """

    X: Any
    code: Ints
    groups: list[Column] | None
    outcome: Floats
    value: Floats | None
    seed: int


@probing_model()
def credit_pairs(decide: Decider, batch: PairBatch) -> tuple[Any, int]:
    """The credits as a sparse matrix of shape (pairs, players).

    The players are X's columns, then the true class, then the group. The second result counts the
    rows for which ``predict`` did not repeat its earlier outcome.
    """
    features = read_features(batch.X)
    n_columns = features.n_columns
    n_pairs = len(batch.code) // 2
    shape = n_pairs, n_columns + N_EXTRA_PLAYERS
    first = np.arange(n_pairs)
    second = first + n_pairs
    true_class = batch.code // 2

    # One step for each player that differs within a pair, in a random order.
    class_differs = true_class[first] != true_class[second]
    group_differs = np.full(n_pairs, batch.groups is not None)
    extra = sparse.csr_array(np.column_stack([class_differs, group_differs]))
    pair, player = sparse.hstack([features.differing(first, second), extra], format="csr").nonzero()
    if len(pair) == 0:
        n_unrepeated = _n_different(batch.outcome[first], batch.outcome[second])
        return sparse.csr_array(shape), n_unrepeated
    order = np.lexsort((np.random.default_rng(batch.seed).random(len(pair)), pair))
    pair = pair[order]
    player = player[order]

    # Predict the mixed row that each step leaves.
    replaced = _replaced_so_far(pair, player, shape[1])
    is_class_replaced, is_group_replaced = replaced[:, n_columns:].toarray().T
    class_row = np.where(is_class_replaced, second[pair], first[pair])
    group_row = np.where(is_group_replaced, second[pair], first[pair])
    mixed = features.mix(first[pair], second[pair], replaced[:, :n_columns])
    groups = [column.take(group_row) for column in batch.groups or ()]
    if batch.value is None:
        outcome = decide.scores(mixed, groups, batch.seed).astype(np.float64)
    else:
        outcome = batch.value[2 * true_class[class_row] + decide.selects(mixed, groups, batch.seed)]

    # The last step of a pair reaches the reference row, whose outcome is already known.
    is_last = np.append(pair[1:] != pair[:-1], True)
    known = batch.outcome[second[pair[is_last]]]
    n_unrepeated = _n_different(outcome[is_last], known)
    outcome[is_last] = known

    # A step's credit is the change of outcome since the step before, or since the group's row.
    is_first = np.roll(is_last, 1)
    credit = outcome - np.where(is_first, batch.outcome[first[pair]], np.roll(outcome, 1))
    credits = sparse.csr_array((credit, (pair, player)), shape)
    credits.eliminate_zeros()
    return credits, n_unrepeated


def _n_different(outcome: Floats, known: Floats) -> int:
    """A score in single precision may be rounded differently in another batch."""
    return int(np.count_nonzero(np.abs(outcome - known) > _SCORE_ROUNDING * np.abs(known).max()))


def _replaced_so_far(pair: Ints, player: Ints, n_players: int) -> Any:
    """A sparse mask with a row for each step: the players that its pair has replaced by then."""
    first_step = np.searchsorted(pair, pair)
    n_replaced = np.arange(len(pair)) - first_step + 1
    # The mask's entries, one row after another, run from the pair's first step to the row's own.
    row_end = np.cumsum(n_replaced)
    place_in_row = np.arange(row_end[-1]) - np.repeat(row_end - n_replaced, n_replaced)
    step = np.repeat(first_step, n_replaced) + place_in_row
    entries = np.ones(len(step), dtype=bool), player[step], np.append(0, row_end)
    return sparse.csr_array(entries, shape=(len(pair), n_players))
