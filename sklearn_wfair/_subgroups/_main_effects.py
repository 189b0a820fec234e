"""Whether a subgroup's rate is what its single conditions add up to.

The conditions split the rows into cells, by which of them hold. A model with one effect for each
condition and no interaction is fitted to the cells' rates, and a score test asks whether the cell
in which all hold departs from it. Effects may add up in rates, in log odds or in the log rate of
either decision, so the scale that fits best decides.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from sklearn_wfair._subgroups._counts import OutcomeCounts, count_subgroups
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair._typing import TINY, Bools, Floats

# A one-sided 0.5% test. It is stricter than usual, since a finding was picked for being extreme.
_CLEAR_DEPARTURE = 2.576
# Iteratively reweighted least squares has settled long before this on eight cells.
_N_ITERATIONS = 30
# Most fits settle to within this change of a rate in this many full steps.
_SETTLED = 1e-9
_N_FULL_STEPS = 8
# A cell that keeps less of its variance than this is fitted exactly, whatever its rate.
_LEAST_FREE_VARIANCE = 1e-9


@dataclass(frozen=True)
class _Scale:
    """A link function, its inverse, and the slope of the rate on the link's scale."""

    link: Callable[[Floats], Floats]
    rate: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


_SCALES = (
    _Scale(np.positive, np.positive, np.ones_like),
    _Scale(logit, expit, lambda rate: rate * (1 - rate)),
    _Scale(np.log, lambda value: np.exp(np.minimum(value, 0)), np.positive),
    # The same for the other decision, so that the answer does not depend on which is counted.
    _Scale(
        lambda rate: np.log1p(-rate),
        lambda value: -np.expm1(np.minimum(value, 0)),
        lambda rate: rate - 1,
    ),
)


def fit_single_conditions(rows: ScanRows, conditions: Sequence[Bools]) -> tuple[bool, float]:
    """Whether the conditions explain their conjunction's rate, and the rate that they predict."""
    code = np.zeros(len(rows.event), dtype=np.min_scalar_type(2 ** len(conditions)))
    for position, holds in enumerate(conditions):
        code += holds.astype(code.dtype) << position
    is_present = np.bincount(code) > 0
    cell = code.astype(np.intp) if is_present.all() else (np.cumsum(is_present) - 1)[code]
    codes = np.flatnonzero(is_present)
    cells = count_subgroups(rows, SubgroupFamily.of_parts(cell, len(codes)))[0]

    # The conjunction has the highest code, and so is the last cell.
    holds_in_cell = (codes[:, None] >> np.arange(len(conditions))) & 1
    predictors = np.column_stack([np.ones(len(codes)), holds_in_cell]).astype(np.float64)
    fits = [_Fit.of(cells, predictors, scale) for scale in _SCALES]
    best = min(fits, key=lambda fit: fit.departure)
    if best.free_variance < _LEAST_FREE_VARIANCE:
        return True, float(cells.rate[-1])

    # The last cell pulls that fit toward its own rate, so predict it from the other cells alone.
    of_others = _Fit.of(cells, predictors, best.scale, uses_last_cell=False)
    return best.departure < _CLEAR_DEPARTURE, of_others.rate


@dataclass(frozen=True)
class _Fit:
    """The last cell's fitted rate, its weighted residual, and the variance of that residual."""

    scale: _Scale
    rate: float
    residual: float
    free_variance: float

    @property
    def departure(self) -> float:
        """The standardised residual, without its sign."""
        if self.free_variance < _LEAST_FREE_VARIANCE:
            return 0.0
        return abs(self.residual) / math.sqrt(self.free_variance)

    @classmethod
    def of(
        cls, cells: OutcomeCounts, predictors: Floats, scale: _Scale, *, uses_last_cell: bool = True
    ) -> Self:
        # Fitted rates stay half an effective person away from 0 and 1, where there is no variance.
        half_person = cells.unit / 2
        lowest = half_person[:, 1] / (cells.total + half_person.sum(axis=1))
        highest = 1 - half_person[:, 0] / (cells.total + half_person.sum(axis=1))
        observed = np.clip(cells.rate, lowest, highest)

        fitted = observed
        for n_done in range(_N_ITERATIONS):
            slope = scale.slope(fitted)
            root_weight = slope / np.sqrt(np.maximum(cells.variance_at(fitted), TINY))
            root_weight[-1] *= uses_last_cell
            working = (scale.link(fitted) + (observed - fitted) / slope) * root_weight
            weighted = predictors * root_weight[:, None]
            inverse = np.linalg.pinv(weighted)
            step = np.clip(scale.rate(predictors @ inverse @ working), lowest, highest)
            if np.abs(step - fitted).max() < _SETTLED:
                break
            # Half steps keep a fit from jumping back and forth near 0 and 1.
            fitted = step if n_done < _N_FULL_STEPS else (fitted + step) / 2

        # The residual on the link's scale, which clipping has not touched.
        residual = working[-1] - weighted[-1] @ inverse @ working
        free_variance = 1 - weighted[-1] @ inverse[:, -1]
        return cls(scale, float(fitted[-1]), float(residual), float(free_variance))
