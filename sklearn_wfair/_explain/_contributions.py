"""The mean credits of one gap's pairs, with their errors.

A contribution is a mean over all pairs of people: a two-sample U-statistic, of which only some
pairs are drawn. Its error has two parts.

- *Between kinds.* The shares of the confusion codes come from all rows. A row's influence is the
  mean credit of the pairs with its code, less the contribution.
- *Within kinds.* Each drawn pair has a residual from its kind's mean. Two residuals are dependent
  if their pairs share a person or a cluster, so each is added to the totals of both its units.

The sum of the units' squared totals counts each residual's own square twice, and one is taken off.
The result covers both the sampling of the rows and the random pairing.

*Control variates* are columns whose difference between the two sides is known from all rows. The
credits are regressed on them beside the kinds, and the fit is evaluated at that difference. With
the score among them, contributions add up to the gap. With the features, a linear model's are
exact.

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
# Directions with under this share of the largest variance only repeat other control variates.
_COLLINEAR = 1e-11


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
    variates: Floats,
    design: SampleDesign,
    alpha: float,
) -> Contributions:
    """``credits`` is sparse of shape (pairs, players), with one kind's pairs after another's."""
    share = np.array([kind.share for kind in kinds])
    count = np.array([kind.n_pairs for kind in kinds])
    kind_of_pair = _one_hot(np.repeat(np.arange(len(kinds)), count), len(kinds))
    pair_weight = sparse.diags_array(kind_of_pair @ (share / count))

    # Regress the credits on the kinds and on each pair's difference in the control variates.
    differences = np.vstack([variates[k.reference.row] - variates[k.group.row] for k in kinds])
    kind_difference = kind_of_pair.T @ differences / count[:, None]
    centred = differences - kind_of_pair @ kind_difference
    slopes = np.linalg.pinv(centred.T @ centred, _COLLINEAR, hermitian=True) @ (centred.T @ credits)
    kind_mean = (kind_of_pair.T @ credits).toarray() / count[:, None] - kind_difference @ slopes
    regressors = np.hstack([kind_of_pair.toarray(), differences])
    coefficients = np.vstack([kind_mean, slopes])
    unbiased = sparse.diags_array(kind_of_pair @ (share / np.sqrt(count * (count - 1))))
    pairing_variance = _sum_of_squared_residuals(
        unbiased @ credits, unbiased @ regressors, coefficients
    )
    pairing_variance = np.maximum(pairing_variance, 0)

    # A row's influence is linear in its ``terms``: its cell, by side and code, and its variates.
    is_in_gap = np.zeros(len(code), dtype=bool)
    is_in_gap[gap.group.rows] = is_in_gap[gap.reference.rows] = True
    rows = np.flatnonzero(is_in_gap)
    place_in_gap = np.cumsum(is_in_gap) - 1
    own_design = design.take(rows)
    mass = np.ones(len(rows)) if own_design.mass is None else own_design.mass
    loading = np.zeros((2, len(rows)))
    for own, side in zip(loading, (gap.group, gap.reference), strict=True):
        own[place_in_gap[side.rows]] = side.loading
    own_variates = variates[rows]
    side_means = (mass * loading) @ own_variates
    mean = share @ kind_mean + (side_means[1] - side_means[0]) @ slopes
    terms = np.zeros((len(rows), 2 * _N_CODES + variates.shape[1]))
    for first_cell, own in zip((0, _N_CODES), loading, strict=True):
        terms[np.arange(len(rows)), first_cell + code[rows]] = own
    signed = loading.T * [-1, 1]
    terms[:, 2 * _N_CODES :] = signed.sum(axis=1)[:, None] * own_variates - signed @ side_means
    term_totals = sum_by_unit(terms, own_design)
    term_influence = np.vstack([_cell_means(kinds, kind_mean) - share @ kind_mean, slopes])

    # Each unit's total over its pairs: their weighted credits, less their fitted values.
    touches, unit_row, is_counted_twice = _units_of_pairs(kinds, design)
    credit_totals = touches @ pair_weight @ credits
    regressor_totals = touches @ pair_weight @ regressors
    if design.clusters is None:
        weight = np.ones(len(unit_row)) if design.weight is None else design.weight[unit_row]
        drawn_totals = terms[place_in_gap[unit_row]] * weight[:, None]
    else:
        drawn_totals = term_totals[design.clusters[unit_row]]

    # Between, twice between by within, and within. No dense (units, players) matrix is formed.
    variance = _diagonal(term_influence, sum_of_products(term_totals) @ term_influence)
    cross = drawn_totals.T @ credit_totals - drawn_totals.T @ regressor_totals @ coefficients
    variance += 2 * _diagonal(term_influence, cross)
    variance += _sum_of_squared_residuals(credit_totals, regressor_totals, coefficients)
    twice = sparse.diags_array(is_counted_twice.astype(np.float64)) @ pair_weight
    variance -= _sum_of_squared_residuals(twice @ credits, twice @ regressors, coefficients)

    variance = variance * _few_clusters_factor(loading.T, own_design, alpha)
    sampling_variance = np.maximum(variance, pairing_variance)
    return Contributions(mean, np.sqrt(pairing_variance), np.sqrt(sampling_variance))


def _one_hot(codes: Ints, n_codes: int) -> Any:
    return sparse.eye_array(n_codes, format="csr")[codes]


def _diagonal(left: Floats, right: Floats) -> Floats:
    """The diagonal of ``left' right``."""
    return np.asarray((left * right).sum(axis=0))


def _sum_of_squared_residuals(credits: Any, regressors: Floats, coefficients: Floats) -> Floats:
    """Sum the squares of each column of ``credits - regressors @ coefficients``, sparsely."""
    squares = credits.power(2).sum(axis=0)
    cross = _diagonal(coefficients, regressors.T @ credits)
    fitted = _diagonal(coefficients, regressors.T @ regressors @ coefficients)
    return np.asarray(squares - 2 * cross + fitted)


def _cell_means(kinds: Sequence[PairsOfKind], kind_mean: Floats) -> Floats:
    """The mean credits of the pairs that have each code on each side; 0 if there are none."""
    share = np.zeros((2 * _N_CODES, len(kinds)))
    for position, kind in enumerate(kinds):
        share[kind.group.code, position] = kind.share
        share[_N_CODES + kind.reference.code, position] = kind.share
    total = share.sum(axis=1, keepdims=True)
    return np.asarray(share / np.where(total != 0, total, 1) @ kind_mean)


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


def _few_clusters_factor(loading: Floats, design: SampleDesign, alpha: float) -> float:
    """What makes a normal test at ``alpha`` a t test, on the side with fewer clusters."""
    df = Estimates.from_influence(np.zeros(2), loading, design).df
    if df is None:
        return 1.0
    return float(((df + 1) / df / df_discount(df, alpha)).max())
