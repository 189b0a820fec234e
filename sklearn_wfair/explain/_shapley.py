"""Shapley values of the difference between two sets of rows, estimated from random pairs.

Each row has an outcome: the entry of ``value`` for its confusion code. Take a row of the group and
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

from sklearn_wfair._inputs import Column, read_features
from sklearn_wfair._model import with_groups
from sklearn_wfair._typing import Bools, Floats, Ints

# Even a rare kind of pair gets this many, so that its variance can be estimated.
_FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Pairs:
    """Pairs of one kind, which stand for ``share`` of all pairs. Both arrays hold rows."""

    group: Ints
    reference: Ints
    share: float


def draw_pairs(
    group: Ints, reference: Ints, code: Ints, mass: Floats, n_pairs: int, rng: np.random.Generator
) -> list[Pairs]:
    """About ``n_pairs`` pairs, stratified by the confusion ``code`` of their two rows.

    All pairs of one kind have the same total credit, and each kind's share is known. The estimates
    therefore add up to the gap exactly, whatever the weights and the numbers of rows.
    """
    sides = [
        [(rows[code[rows] == each], mass[rows].sum()) for each in np.unique(code[rows])]
        for rows in (group, reference)
    ]
    kinds = []
    for own, own_total in sides[0]:
        for other, other_total in sides[1]:
            share = float(mass[own].sum() / own_total * mass[other].sum() / other_total)
            count = max(round(share * n_pairs), _FEWEST_PAIRS)
            kinds.append(Pairs(_draw(own, mass, count, rng), _draw(other, mass, count, rng), share))
    return kinds


def _draw(rows: Ints, mass: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematic sampling: each row is drawn as nearly in proportion to its mass as can be."""
    rows = rng.permutation(rows)
    ends = np.cumsum(mass[rows])
    marks = (np.arange(count) + rng.random()) / count * ends[-1]
    return rng.permutation(rows[np.searchsorted(ends[:-1], marks, side="right")])


@dataclass(frozen=True)
class PairBatch:
    """Some pairs with their data: all the group's rows, then the reference's in the same order.

    ``groups`` is None unless ``predict`` needs them. ``value`` has shape (4,).
    """

    X: Any
    code: Ints
    groups: list[Column] | None
    value: Floats
    seed: int


def credit_pairs(estimator: Any, pos_label: Any, batch: PairBatch) -> tuple[Floats, Floats, int]:
    """Each player's sum of credits over the pairs, and the sum of their squares.

    The players are X's columns, then the true class, then the group. The last result counts the
    rows for which ``predict`` did not repeat its earlier decision.
    """
    features, n_pairs = read_features(batch.X), len(batch.code) // 2
    n_columns, first = features.n_columns, np.arange(n_pairs)
    second, positive = first + n_pairs, batch.code >> 1
    extra = [positive[first] != positive[second], np.full(n_pairs, batch.groups is not None)]
    differing = [features.differing(first, second), sparse.csr_array(np.column_stack(extra))]

    # One step for each player that differs within a pair, in a random order.
    pair, player = sparse.hstack(differing, format="csr").nonzero()
    if len(pair) == 0:
        n_unrepeated = np.count_nonzero(batch.code[first] != batch.code[second])
        return np.zeros(n_columns + 2), np.zeros(n_columns + 2), int(n_unrepeated)
    order = np.lexsort((np.random.default_rng(batch.seed).random(len(pair)), pair))
    pair, player = pair[order], player[order]
    start = np.searchsorted(pair, pair)
    n_replaced = np.arange(len(pair)) - start + 1

    # Row i marks the players that come from the reference after step i.
    ends = np.cumsum(n_replaced)
    steps = np.arange(ends[-1]) - np.repeat(ends - n_replaced - start, n_replaced)
    marks = (np.ones(len(steps), dtype=bool), player[steps], np.r_[0, ends])
    replaced = sparse.csr_array(marks, shape=(len(pair), n_columns + 2))
    class_row, group_row = (pair[:, None] + n_pairs * replaced[:, n_columns:].toarray()).T
    mixed = features.mix(pair, pair + n_pairs, replaced[:, :n_columns])
    groups = [column.take(group_row) for column in batch.groups or ()]
    predicted = with_groups(estimator, groups, batch.seed).predict(mixed)
    selected: Bools = np.ravel(predicted) == pos_label
    code = 2 * positive[class_row] + selected

    # The last step of a pair reaches the reference row, whose code is already known.
    is_last = np.r_[pair[1:] != pair[:-1], True]
    known = batch.code[pair[is_last] + n_pairs]
    n_unrepeated = np.count_nonzero(code[is_last] != known)
    code[is_last] = known
    before = np.where(n_replaced == 1, batch.code[pair], np.roll(code, 1))
    credit = batch.value[code] - batch.value[before]
    sums, squares = (np.bincount(player, each, n_columns + 2) for each in (credit, credit**2))
    return sums.astype(np.float64), squares.astype(np.float64), int(n_unrepeated)
