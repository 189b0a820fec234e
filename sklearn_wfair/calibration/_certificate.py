"""Whether the true rates of a decision rule meet all requirements together, with confidence.

A threshold that selects k of n rows has a true rate between Beta(k, n - k + 1) and
Beta(k + 1, n - k), whatever the distribution of the scores. So:

1. Draw all K rates together: normal deviates with the rates' correlation, each turned into a
   quantile of those Beta distributions. The higher rate of a pair takes the upper distribution
   and the lower rate the lower one, as in Clopper and Pearson's limits.
2. In each draw, find the pair that exceeds its tolerance by the most standard errors.
3. The *shortfall* is the ``1 - alpha`` quantile of that. The rule is certified if it is at most 0.

References
----------
Li, Zou and Zhang (2023), "FaiREE: fair classification with finite-sample and distribution-free
guarantee", ICLR.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, ndtr, ndtri
from scipy.stats import qmc

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.calibration._null_tables import smoothed_variance

# Beta quantiles are found at these normal deviates, and interpolated between them.
_DEVIATES = np.linspace(-5, 5, 21)
_FEWEST_DRAWS, _MOST_DRAWS = 2**12, 2**16


@dataclass(frozen=True)
class RateEstimates:
    """K sample rates, their effective sizes, and their correlation, of shape (K, K)."""

    rate: Floats
    size: Floats
    correlation: Floats


@dataclass(frozen=True)
class RatePairs:
    """C ordered pairs of rates, each of which must meet ``low >= (high - tolerance) * min_ratio``."""

    high: Ints
    low: Ints
    tolerance: Floats
    min_ratio: Floats

    def contrasts(self, n_rates: int) -> Any:
        """The matrix for which ``contrasts @ rates <= tolerance * min_ratio``."""
        pair = np.tile(np.arange(len(self.high)), 2)
        values = np.concatenate([self.min_ratio, -np.ones(len(self.low))])
        rates = np.concatenate([self.high, self.low])
        return sparse.csr_array((values, (pair, rates)), (len(self.high), n_rates))

    def standard_errors(self, estimates: RateEstimates) -> Floats:
        error = np.sqrt(smoothed_variance(estimates.rate, estimates.size))
        high, low = self.min_ratio * error[self.high], error[self.low]
        shared = 2 * estimates.correlation[self.high, self.low] * high * low
        return np.asarray(np.sqrt(high**2 + low**2 - shared))


class Certifier:
    """Judges many rules by the same quasi-random draws, so that a search sees no noise from them."""

    def __init__(self, pairs: RatePairs, n_rates: int, alpha: float, seed: int) -> None:
        self.pairs, self.alpha = pairs, alpha
        n_draws = np.clip(200 / alpha, _FEWEST_DRAWS, _MOST_DRAWS)
        uniform = qmc.Sobol(n_rates, seed=seed).random_base2(int(np.ceil(np.log2(n_draws))))
        self._deviates = ndtri(np.clip(uniform, 1e-9, 1 - 1e-9)).T

    def shortfall(self, estimates: RateEstimates) -> float:
        """By how many standard errors every limit would have to be tightened; negative if none."""
        pairs, (lower, upper) = self.pairs, self._true_rates(estimates)
        errors = pairs.standard_errors(estimates)
        worst = np.full(lower.shape[1], -np.inf)
        for some in np.array_split(np.arange(len(errors)), 1 + len(errors) // 64):
            allowed = (upper[pairs.high[some]] - pairs.tolerance[some, None]) * pairs.min_ratio[
                some, None
            ]
            excess = (allowed - lower[pairs.low[some]]) / errors[some, None]
            np.maximum(worst, excess.max(axis=0), out=worst)
        return float(np.quantile(worst, 1 - self.alpha, method="higher"))

    def bounds(self, estimates: RateEstimates, members: list[Ints]) -> tuple[Floats, Floats]:
        """For each set of pairs, a bound on its true widest gap and on its smallest ratio."""
        lower, upper = self._true_rates(estimates)
        gaps, ratios = [], []
        for some in members:
            high, low = upper[self.pairs.high[some]], lower[self.pairs.low[some]]
            gaps.append(np.quantile((high - low).max(axis=0), 1 - self.alpha))
            ratios.append(np.quantile((low / high).min(axis=0), self.alpha))
        return np.array(gaps), np.array(ratios)

    def _true_rates(self, estimates: RateEstimates) -> tuple[Floats, Floats]:
        """Draws from the lower and the upper distribution, each of shape (K, draws)."""
        values, vectors = np.linalg.eigh(estimates.correlation)
        # The symmetric root changes smoothly with the correlation, and so do the draws.
        deviates = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T @ self._deviates
        events = (estimates.rate * estimates.size)[:, None]
        others = np.maximum(estimates.size[:, None] - events, 0)
        levels = ndtr(_DEVIATES)
        quantiles = (
            betaincinv(np.maximum(events, 1e-9), others + 1, levels),
            betaincinv(events + 1, np.maximum(others, 1e-9), levels),
        )
        position = np.clip(
            (deviates - _DEVIATES[0]) / (_DEVIATES[1] - _DEVIATES[0]), 0, len(_DEVIATES) - 1.001
        )
        index = position.astype(np.intp)
        fraction = position - index
        index += len(_DEVIATES) * np.arange(len(events))[:, None]
        lower, upper = (
            each.ravel()[index] * (1 - fraction) + each.ravel()[index + 1] * fraction
            for each in quantiles
        )
        return lower, upper
