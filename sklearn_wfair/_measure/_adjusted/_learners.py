"""Out-of-fold predictions from the covariates: a ridge on splines, blended with a small booster.

The ridge follows smooth trends, and the booster finds jumps such as a cut-off.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_wfair._measure._adjusted._basis import Basis
from sklearn_wfair._measure._adjusted._rows import MergedRows
from sklearn_wfair._measure._trivial import is_constant
from sklearn_wfair._typing import Array, Floats, Ints

# The penalties that are tried, each as a number of people.
_PENALTIES = np.geomspace(0.03, 30_000, 13)
_BOOSTER = {
    "max_iter": 25,
    "max_leaf_nodes": 6,
    "learning_rate": 0.3,
    "early_stopping": False,
    "random_state": 0,
}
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
        self._gram_of_all = np.sum(grams, axis=0)
        self._eigen = [np.linalg.eigh(self._gram_of_all - gram) for gram in grams]

    def residual(self, target: Floats) -> Floats:
        target = self._strata.within(target)
        predictions = np.column_stack([self.ridge(target), self._boosted(target)])
        predictions = np.apply_along_axis(self._strata.within, 0, predictions)
        root_mass = np.sqrt(self._mass)
        blend = nnls(predictions * root_mass[:, None], target * root_mass)[0]
        return np.asarray(target - predictions @ blend)

    def ridge(self, target: Floats) -> Floats:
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
        return np.asarray(predictions[:, errors.argmin()] * np.float64(scale), dtype=np.float64)

    def parts(self, target: Floats) -> Floats:
        """Fit the target on all rows, and give each covariate's part, of shape (rows, covariates)."""
        moments = (self._mass * self._strata.within(target)).astype(np.float32) @ self._matrix
        coefficients = np.linalg.solve(self._gram_of_all + np.eye(len(moments)), moments)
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

    def _boosted(self, target: Floats) -> Floats:
        ranks = self._basis.ranks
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
            booster.fit(ranks[training][:, is_seen], target[training] / scale, own_weight)
            prediction[rows] += share[rows] * scale * booster.predict(ranks[rows][:, is_seen])
        return prediction
