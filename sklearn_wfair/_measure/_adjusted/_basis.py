"""The columns from which the learners predict: splines, indicators and pairwise products."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from sklearn_wfair._inputs import Covariate
from sklearn_wfair._typing import TINY, Array, Floats

# A number gets cubic splines on its rank, with this many equally spaced knots.
_N_KNOTS = 7
# As a linear term, a number is cut off at these quantiles, so that one outlier cannot decide a fit.
_TAILS = (0.0005, 0.9995)
# A category gets an indicator for at most this many of its commonest values.
_MOST_INDICATORS = 250
# Those of a category with up to this many values also enter the products.
_FEW_LEVELS = 5
_MOST_IN_PRODUCTS = 20
# Products are scaled down, so that the ridge shrinks them more than the main effects.
_PRODUCT_SCALE = 0.5
_LINEAR_SCALE = 3.0


@dataclass(frozen=True)
class Basis:
    """``matrix`` serves the ridge, and ``ranks`` the booster.

    ``owner``, of shape (covariates, columns), says what share of each column belongs to each.
    """

    matrix: Array
    owner: Floats
    ranks: Floats
    is_category: list[bool]

    @classmethod
    def of(cls, covariates: list[Covariate], mass: Floats) -> Self:
        blocks = []
        linear: list[tuple[int, Array]] = []
        ranks = []
        for position, covariate in enumerate(covariates):
            make = _number_columns if covariate.is_number else _category_columns
            block, own_linear, rank = make(covariate, mass)
            blocks.append(block)
            linear += [(position, column) for column in own_linear]
            ranks.append(rank)

        pairs = [(a, b) for a, b in combinations(linear[:_MOST_IN_PRODUCTS], 2) if a[0] != b[0]]
        widths = [block.shape[1] for block in blocks]
        matrix = np.empty((len(mass), sum(widths) + len(pairs)), np.float32, order="F")
        np.concatenate(blocks, axis=1, out=matrix[:, : sum(widths)])
        owner = np.zeros((len(covariates), matrix.shape[1]))
        owner[np.repeat(np.arange(len(widths)), widths), np.arange(sum(widths))] = 1
        for column, (first, second) in enumerate(pairs, start=sum(widths)):
            matrix[:, column] = _PRODUCT_SCALE * first[1] * second[1]
            owner[[first[0], second[0]], column] = 0.5
        return cls(
            matrix, owner, np.column_stack(ranks), [not each.is_number for each in covariates]
        )


def mid_ranks(covariate: Covariate, mass: Floats) -> Floats:
    """Give each level's place in the weighted distribution, from 0 to 1."""
    sizes = np.bincount(covariate.codes + 1, mass, len(covariate.levels) + 1)[1:]
    return np.asarray((np.cumsum(sizes) - sizes / 2) / np.maximum(sizes.sum(), TINY))


def _number_columns(covariate: Covariate, mass: Floats) -> tuple[Array, list[Array], Floats]:
    is_missing = covariate.codes < 0
    level_rank = mid_ranks(covariate, mass).clip(0, 1)
    rank = level_rank[covariate.codes]
    knots = np.pad(np.linspace(0, 1, _N_KNOTS), 3, "edge")
    splines = BSpline(knots, np.eye(_N_KNOTS + 2), 3)(rank)

    # A level beyond the tails is kept if many people have it, as a rare flag does.
    ends = level_rank.searchsorted(_TAILS).clip(0, len(level_rank) - 1)
    values = covariate.levels[covariate.codes.clip(max(ends[0] - 1, 0), ends[1])].astype(np.float64)
    known_mass = mass * ~is_missing / np.maximum(mass @ ~is_missing, TINY)
    values = (values - known_mass @ values) * ~is_missing
    values /= np.sqrt(known_mass @ values**2) or 1
    splines[is_missing] = 0
    columns = [
        splines,
        _PRODUCT_SCALE * values[:, None] ** 2,
        _LINEAR_SCALE * values[:, None],
        *([is_missing[:, None]] * bool(is_missing.any())),
    ]
    block = np.concatenate(columns, axis=1, dtype=np.float32)
    return block, [values.astype(np.float32)], np.where(is_missing, np.nan, rank)


def _category_columns(covariate: Covariate, mass: Floats) -> tuple[Array, list[Array], Floats]:
    """A missing value is one more level. Levels are numbered by size, and then by content."""
    codes = covariate.codes + 1
    sizes = np.bincount(codes, mass)
    first_row = np.full(len(sizes), len(codes))
    np.minimum.at(first_row, codes, np.arange(len(codes)))
    place = np.argsort(np.lexsort([first_row, -sizes.round(6)]))[codes].clip(0, _MOST_INDICATORS)
    block = np.eye(place.max() + 1, dtype=np.float32)[place]
    share = mass @ block / mass.sum()
    standardised = (
        (block - share) / np.sqrt(np.maximum(share * (1 - share), TINY))
        if len(share) <= _FEW_LEVELS
        else block[:, :0]
    )
    return block, list(standardised.T[1:].astype(np.float32)), place.astype(np.float64)
