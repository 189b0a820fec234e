"""What the covariates leave unexplained of the groups and of the outcome.

1. Blend a ridge on splines and a small booster, both out of fold. The booster finds jumps, such as
   a cut-off. Broken lines in the predictions supply the bend that a chance has near 0 and 1.
2. Regress what is left on the splines again, on all rows and with next to no penalty.

The residuals of step 1 alone would leave some confounding: a learner that predicts well shrinks
its fit, and the two shrunken parts are correlated. Step 2 shrinks nothing that the splines can fit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_wfair._measure._adjusted._basis import Basis
from sklearn_wfair._measure._adjusted._rows import MergedRows
from sklearn_wfair._measure._trivial import is_constant
from sklearn_wfair._threads import threads_for_fit
from sklearn_wfair._typing import Array, Floats, Ints

# The penalties that are tried, each as a number of people.
_PENALTIES = np.geomspace(0.1, 100_000, 13)
_BOOSTER = {
    "max_iter": 25,
    "max_leaf_nodes": 6,
    "learning_rate": 0.3,
    "early_stopping": False,
    "random_state": 0,
}
_UNITS_PER_COEFFICIENT = 10
# The quantiles at which a prediction may bend, if there are this many units for each bend.
_BENDS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_UNITS_PER_BEND = 30
# The most that the booster takes, less one for the shift.
_N_BINS = 254
_COLLINEAR = 1e-5
# Rows are multiplied out in blocks of this many, which bounds the memory and the rounding error.
_BLOCK = 8192


@dataclass(frozen=True)
class FixedEffects:
    """Rows that are compared only with others of the same ``code``: fixed effects."""

    code: Ints
    mass: Floats

    @cached_property
    def total(self) -> Floats:
        """Give the mass of each row's stratum."""
        return np.bincount(self.code, self.mass)[self.code].astype(np.float64)

    def within(self, values: Array) -> Array:
        """Take each stratum's mean off a column."""
        return np.asarray(
            values - np.bincount(self.code, self.mass * values)[self.code] / self.total
        )


class CrossFit:
    """Residuals within the ``strata``, from learners that never saw the row's own fold."""

    def __init__(self, basis: Basis, rows: MergedRows, strata: FixedEffects) -> None:
        self._basis = basis
        self._strata = strata
        self._mass = rows.mass * rows.people.sum() / rows.mass.sum()
        self._shares = rows.fold_shares[rows.fold_shares.any(axis=1)]
        self._folds = [np.flatnonzero(share) for share in self._shares]
        self._matrix = np.empty(basis.matrix.shape, np.float32)
        for column, values in enumerate(basis.matrix.T):
            self._matrix[:, column] = strata.within(values)

        grams = [
            self._gram(rows, share) for rows, share in zip(self._folds, self._shares, strict=True)
        ]
        self._eigen = [np.linalg.eigh(np.sum(grams, axis=0) - gram) for gram in grams]

        # On all rows, take the least penalty that leaves enough units for each coefficient.
        self._n_units = rows.n_units
        variances, axes = np.linalg.eigh(np.sum(grams, axis=0))
        variances = variances.clip(0)
        n_coefficients = (variances / (variances + _PENALTIES[:, None])).sum(axis=1)
        at = np.sum(n_coefficients[:-1] > self._n_units / _UNITS_PER_COEFFICIENT)
        self._inverse = (axes / (variances + _PENALTIES[at])) @ axes.T
        self.n_coefficients = float(n_coefficients[at]) + len(_BENDS)

    def beyond_splines(self, columns: Floats) -> Floats:
        """Give the residuals of columns that have no stratum means, from a fit on all rows."""
        return np.asarray(columns - self._matrix @ self._coefficients(columns).astype(np.float32))

    def residual(self, target: Floats, *, is_outcome: bool) -> Floats:
        """Carry out both steps."""
        within = self._strata.within
        target = within(target)
        root_mass = np.sqrt(self._mass)
        both = np.column_stack(
            [within(self._ridge(target)), within(self._boosted(target, is_outcome))]
        )
        blend = both @ nnls(both * root_mass[:, None], target * root_mass)[0]
        if self._n_units >= _UNITS_PER_BEND * len(_BENDS):
            knots = np.quantile(blend, _BENDS, weights=self._mass, method="inverted_cdf")
            lines = np.column_stack([blend, *(within(np.maximum(blend - at, 0)) for at in knots)])
            blend = (
                lines
                @ np.linalg.lstsq(lines * root_mass[:, None], target * root_mass, _COLLINEAR)[0]
            )
        return self.beyond_splines((target - blend)[:, None])[:, 0]

    def _coefficients(self, columns: Floats) -> Floats:
        weighted = (columns * self._mass[:, None]).astype(np.float32)
        blocks = [slice(at, at + _BLOCK) for at in range(0, len(weighted), _BLOCK)]
        moments = np.sum(
            [self._matrix[at].T @ weighted[at] for at in blocks], axis=0, dtype=np.float64
        )
        return np.asarray(self._inverse @ moments)

    def _ridge(self, target: Floats) -> Floats:
        """Predict with the penalty that does best out of fold."""
        target = self._strata.within(target)
        scale = target.std() or 1.0
        moments = (
            (self._shares * self._mass * target / scale).astype(np.float32) @ self._matrix
        ).astype(np.float64)
        predictions = np.zeros((len(target), len(_PENALTIES)), np.float32)
        for share, own, (variances, axes) in zip(self._shares, moments, self._eigen, strict=True):
            along_axes = axes.T @ (moments.sum(axis=0) - own)
            coefficients = axes @ (along_axes[:, None] / (variances.clip(0)[:, None] + _PENALTIES))
            predictions += share[:, None].astype(np.float32) * (
                self._matrix @ coefficients.astype(np.float32)
            )
        errors = self._mass @ (predictions - (target / scale)[:, None]) ** 2
        return np.asarray(
            predictions[:, errors.argmin()] * np.float64(scale),
            dtype=np.float64,
        )

    def parts(self, target: Floats) -> Floats:
        """Fit the target on all rows, and give each covariate's part: (rows, covariates)."""
        coefficients = self._coefficients(self._strata.within(target)[:, None])[:, 0]
        return np.asarray(
            self._basis.matrix @ (self._basis.owner * coefficients).T.astype(np.float32), np.float64
        )

    def _gram(self, rows: Ints, share: Floats) -> Floats:
        gram = np.zeros((self._matrix.shape[1],) * 2)
        for block in np.array_split(rows, 1 + len(rows) // _BLOCK):
            weighted = (
                self._matrix[block]
                * np.sqrt(self._mass[block] * share[block], dtype=np.float32)[:, None]
            )
            gram += weighted.T @ weighted
        return gram

    def _boosted(self, target: Floats, is_outcome: bool) -> Floats:
        # A jump falls inside a bin, whose rows are then partly on the wrong side. The outcome's
        # bins are shifted by half, so that the two boosters never misplace the same rows.
        binned = np.floor(self._basis.ranks * _N_BINS + is_outcome / 2)
        ranks = np.where(self._basis.is_category, self._basis.ranks, binned)
        prediction = np.zeros(len(target))
        scale = target.std() or 1.0
        for rows, share in zip(self._folds, self._shares, strict=True):
            weight = self._mass * (1 - share)
            training = np.flatnonzero(weight)
            is_seen = ~np.isnan(ranks[training]).all(axis=0)
            if len(training) < 2 or not is_seen.any():
                continue
            booster = HistGradientBoostingRegressor(
                categorical_features=np.array(self._basis.is_category)[is_seen], **_BOOSTER
            )
            own_weight = None if is_constant(weight[training]) else weight[training]
            with threads_for_fit(len(training)):
                booster.fit(ranks[training][:, is_seen], target[training] / scale, own_weight)
            prediction[rows] += share[rows] * scale * booster.predict(ranks[rows][:, is_seen])
        return prediction
