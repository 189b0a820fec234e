"""The mean credits of one gap's pairs, with their errors.

A contribution is a mean over all pairs of people: a two-sample U-statistic, of which only some
pairs are drawn. Its error has two parts.

- *Between kinds.* The shares of the confusion codes come from all rows. A row's influence is the
  mean credit of the pairs with its code, less the contribution.
- *Within kinds.* Each drawn pair has a residual from its kind's mean. Two residuals are dependent
  if their pairs share a person or a cluster, so each is added to the totals of both its units.

The sum of the units' squared totals counts each residual's own square twice, and one is taken off.
The result covers both the sampling of the rows and the random pairing.

References
----------
Hoeffding (1948), "A class of statistics with asymptotically normal distribution", Annals of
Mathematical Statistics 19.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import (
    Estimates,
    SampleDesign,
    df_discount,
    sum_by_unit,
    sum_of_products,
)
from sklearn_wfair._explain._gaps import GapRows, PairsOfKind
from sklearn_wfair._typing import Floats, Ints

_N_CODES = 4


@dataclass(frozen=True)
class Contributions:
    """A value for each player. ``sampling_error`` includes the ``pairing_error``."""

    mean: Floats
    pairing_error: Floats
    sampling_error: Floats


def average_credits(
    gap: GapRows,
    kinds: Sequence[PairsOfKind],
    credits: Any,
    code: Ints,
    design: SampleDesign,
    alpha: float,
) -> Contributions:
    """``credits`` is sparse of shape (pairs, players), with one kind's pairs after another's."""
    share = np.array([kind.share for kind in kinds])
    count = np.array([kind.n_pairs for kind in kinds])
    kind_of_pair = _one_hot(np.repeat(np.arange(len(kinds)), count), len(kinds))
    kind_mean = (kind_of_pair.T @ credits).toarray() / count[:, None]
    mean_square = (kind_of_pair.T @ credits.power(2)).toarray() / count[:, None]
    spread = np.maximum(mean_square - kind_mean**2, 0)
    mean = share @ kind_mean
    pairing_variance = (share**2 / (count - 1)) @ spread

    # The rows fall in a cell for each side and code, and all rows of a cell have one influence.
    rows = np.concatenate([gap.rows, gap.reference_rows])
    side = np.repeat([0, 1], [len(gap.rows), len(gap.reference_rows)])
    own_design = design.take(rows)
    side_mass = np.bincount(side, own_design.mass)
    in_cell = sparse.diags_array(1 / side_mass[side]) @ _one_hot(
        _N_CODES * side + code[rows], 2 * _N_CODES
    )
    cell_totals = sum_by_unit(in_cell.toarray(), own_design)
    cell_influence = _cell_means(kinds, kind_mean) - mean

    # Each unit's total over its pairs: their weighted credits, less their kinds' means.
    pair_weight = sparse.diags_array(kind_of_pair @ (share / count))
    touches, unit_row, is_counted_twice = _units_of_pairs(kinds, design)
    credit_totals = touches @ pair_weight @ credits
    kind_totals = (touches @ pair_weight @ kind_of_pair).toarray()
    if design.clusters is None:
        position = np.zeros(len(code), dtype=np.intp)
        position[rows] = np.arange(len(rows))
        weight = np.ones(len(unit_row)) if design.weight is None else design.weight[unit_row]
        drawn_cell_totals = in_cell[position[unit_row]].toarray() * weight[:, None]
    else:
        drawn_cell_totals = cell_totals[design.clusters[unit_row]]

    # Between, twice between by within, and within. No dense (units, players) matrix is formed.
    variance = _diagonal(cell_influence, sum_of_products(cell_totals) @ cell_influence)
    cross = drawn_cell_totals.T @ credit_totals - drawn_cell_totals.T @ kind_totals @ kind_mean
    variance += 2 * _diagonal(cell_influence, cross)
    variance += _sum_of_squared_residuals(credit_totals, kind_totals, kind_mean)
    twice = sparse.diags_array(is_counted_twice.astype(np.float64)) @ pair_weight
    variance -= _sum_of_squared_residuals(
        twice @ credits, (twice @ kind_of_pair).toarray(), kind_mean
    )

    variance = variance * _few_clusters_factor(side, own_design, alpha)
    sampling_variance = np.maximum(variance, pairing_variance)
    return Contributions(mean, np.sqrt(pairing_variance), np.sqrt(sampling_variance))


def _one_hot(codes: Ints, n_codes: int) -> Any:
    return sparse.eye_array(n_codes, format="csr")[codes]


def _diagonal(left: Floats, right: Floats) -> Floats:
    """The diagonal of ``left' right``."""
    return np.asarray((left * right).sum(axis=0))


def _sum_of_squared_residuals(credits: Any, by_kind: Floats, kind_mean: Floats) -> Floats:
    """Each column's sum of squares of ``credits - by_kind @ kind_mean``, for sparse credits."""
    squares = credits.power(2).sum(axis=0)
    cross = _diagonal(kind_mean, by_kind.T @ credits)
    return np.asarray(squares - 2 * cross + _diagonal(kind_mean, by_kind.T @ by_kind @ kind_mean))


def _cell_means(kinds: Sequence[PairsOfKind], kind_mean: Floats) -> Floats:
    """The mean credits of the pairs that have each code on each side; 0 if there are none."""
    share = np.zeros((2 * _N_CODES, len(kinds)))
    for position, kind in enumerate(kinds):
        share[kind.group.code, position] = kind.share
        share[_N_CODES + kind.reference.code, position] = kind.share
    total = share.sum(axis=1, keepdims=True)
    return np.asarray(share / np.where(total > 0, total, 1) @ kind_mean)


def _units_of_pairs(kinds: Sequence[PairsOfKind], design: SampleDesign) -> tuple[Any, Ints, Any]:
    """Which units each pair touches, a row of each such unit, and which pairs touch two."""
    people = [kind.group for kind in kinds] + [kind.reference for kind in kinds]
    row = np.concatenate([each.row for each in people])
    if design.clusters is not None:
        key = design.clusters[row]
    elif design.counts is not None:
        place = np.concatenate([each.place for each in people])
        people_before = np.cumsum(design.counts) - design.counts
        key = people_before[row] + np.minimum(place, design.counts[row] - 1)
    else:
        key = row
    _, first_seen, unit = np.unique(key, return_index=True, return_inverse=True)
    own_unit, other_unit = unit.reshape(2, -1)
    touches = _one_hot(own_unit, len(first_seen)).maximum(_one_hot(other_unit, len(first_seen)))
    return touches.T.tocsr(), row[first_seen], own_unit != other_unit


def _few_clusters_factor(side: Ints, design: SampleDesign, alpha: float) -> float:
    """What makes a normal test at ``alpha`` a t test, on the side with fewer clusters."""
    df = Estimates.from_influence(np.zeros(2), _one_hot(side, 2).toarray(), design).df
    if df is None:
        return 1.0
    return float(((df + 1) / df / df_discount(df, alpha)).max())
