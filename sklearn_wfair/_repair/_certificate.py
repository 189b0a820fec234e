"""Whether the true rates of a rule that a search chose meet all requirements, with confidence.

The audit's own test asks each contrast to pass on its own, which is enough for a rule that is
fixed beforehand. A search pushes several contrasts to their limits at once, and any of them may
then be over it. So here they must hold together.

A threshold that selects k of n rows has a true rate between Beta(k, n - k + 1) and
Beta(k + 1, n - k), whatever the distribution of the scores. So:

1. Draw all K rates together: normal deviates with the rates' correlation, each turned into a
   quantile of those Beta distributions. The higher rate of a contrast takes the upper
   distribution and the lower rate the lower one, as in Clopper and Pearson's limits.
2. With weights, k and n are the counts that are binomial. Turn each draw back into a true rate.
3. In each draw, find the contrast that exceeds its limit by the most standard errors.
4. The *shortfall* is the ``1 - alpha`` quantile of that. The rule is certified if it is at most 0.

References
----------
Li, Zou and Zhang (2023), "FaiREE: fair classification with finite-sample and distribution-free
guarantee", ICLR.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, ndtr, ndtri
from scipy.stats import qmc

from sklearn_wfair._estimates import Contrasts, scale_odds
from sklearn_wfair._inference import smoothed_variance
from sklearn_wfair._typing import TINY, Array, Floats, Ints

# Beta quantiles are found at these normal deviates, and interpolated between them.
_DEVIATES = np.linspace(-5, 5, 21)
# About this many draws fall beyond the quantile, within these limits on all draws.
_DRAWS_IN_TAIL = 100
_FEWEST_DRAWS = 2**11
_MOST_DRAWS = 2**16
# A Beta distribution needs positive parameters. With this one, all its mass is at the end.
_NO_EVENTS = 1e-9
# A contrast this many standard errors safer than the tightest is never the worst in the tail.
_OUT_OF_REACH = 4.5
# Contrasts that are handled at once, so that their draws fit the processor's cache.
_BATCH = 32


@dataclass(frozen=True)
class SampledRates:
    """K sample rates with the sizes of their binomial counts, and their correlation or None.

    ``odds_factor`` is the odds in those counts over the odds of ``rate``; 1 without weights.
    """

    rate: Floats
    size: Floats
    odds_factor: Floats
    correlation: Floats | None

    @property
    def sampled_rate(self) -> Floats:
        return scale_odds(self.rate, self.odds_factor)

    @property
    def standard_error(self) -> Floats:
        """That of the binomial rate, carried over to the true rate by the delta method."""
        sampled = (self.sampled_rate * self.size + 0.5) / (self.size + 1)
        derivative = self.odds_factor / (sampled + self.odds_factor * (1 - sampled)) ** 2
        return np.asarray(derivative * np.sqrt(smoothed_variance(self.sampled_rate, self.size)))


@dataclass(frozen=True)
class JointContrasts:
    """The contrasts of several requirements, as ``matrix @ rates <= limits`` on all their rates.

    ``owner`` is the position of each contrast's requirement. ``stratum`` has, for each rate, a
    number that it shares with the rates that it is compared with.
    """

    high: Ints
    low: Ints
    owner: Ints
    stratum: Ints
    matrix: Any
    limits: Floats

    @classmethod
    def of(cls, requirements: Sequence[Contrasts]) -> Self:
        sizes = [len(each.strata.stratum) for each in requirements]
        firsts = np.cumsum(sizes) - sizes
        pairs = [
            np.array(each.listed()) + at for each, at in zip(requirements, firsts, strict=True)
        ]
        high, low = np.hstack(pairs)
        owner = np.repeat(np.arange(len(pairs)), [each.shape[1] for each in pairs])
        matrices, limits = zip(*(each.as_inequalities() for each in requirements), strict=True)
        matrix = sparse.csr_array(sparse.block_diag(matrices))
        strata = [each.strata.stratum + at for each, at in zip(requirements, firsts, strict=True)]
        return cls(high, low, owner, np.concatenate(strata), matrix, np.concatenate(limits))

    @cached_property
    def min_ratio(self) -> Floats:
        """Each contrast's coefficient on its higher rate. That on the lower one is -1."""
        return np.asarray(self.matrix.sum(axis=1) + 1)

    def excess(self, rates: Floats) -> Floats:
        return np.asarray(self.matrix @ rates - self.limits)

    def pooled(self, rates: SampledRates) -> SampledRates:
        """The same sizes, with each rate replaced by that of its whole stratum."""
        events = np.bincount(self.stratum, rates.size * rates.rate)[self.stratum]
        size = np.bincount(self.stratum, rates.size)[self.stratum]
        return replace(rates, rate=events / size)

    def standard_errors(self, rates: SampledRates) -> Floats:
        error = rates.standard_error
        of_high = self.min_ratio * error[self.high]
        of_low = error[self.low]
        variance = of_high**2 + of_low**2
        if rates.correlation is not None:
            variance -= 2 * rates.correlation[self.high, self.low] * of_high * of_low
        return np.asarray(np.sqrt(variance))


class Certifier:
    """Judges all rules by the same quasi-random draws, so that a search sees no noise.

    The draws are fixed, like a table of quantiles, so that no decision depends on a seed.
    """

    def __init__(self, contrasts: JointContrasts, alpha: float) -> None:
        self.contrasts = contrasts
        self.alpha = alpha
        n_draws = np.clip(_DRAWS_IN_TAIL / alpha, _FEWEST_DRAWS, _MOST_DRAWS)
        sobol = qmc.Sobol(contrasts.matrix.shape[1], seed=0)
        uniform = sobol.random_base2(int(np.ceil(np.log2(n_draws))))
        deviates = ndtri(uniform).clip(_DEVIATES[0], _DEVIATES[-1])
        # Single precision is far finer than the draws' own error, and twice as fast.
        self._deviates = np.ascontiguousarray(deviates.T, np.float32)
        self._latest_places: tuple[Floats | None, Ints, Floats] | None = None

    def shortfall(self, rates: SampledRates) -> float:
        """By how many standard errors every limit would have to be tightened; negative if none."""
        contrasts = self.contrasts
        errors = contrasts.standard_errors(rates)
        z = contrasts.excess(rates.rate) / errors
        within_reach = np.flatnonzero(z >= z.max() - _OUT_OF_REACH)
        lower, upper = self._true_rates(rates)
        per_contrast = [contrasts.min_ratio, contrasts.limits, errors]
        min_ratio, limits, errors = np.array(per_contrast, np.float32)[..., None]
        worst = np.full(lower.shape[1], -np.inf, np.float32)
        for start in range(0, len(within_reach), _BATCH):
            some = within_reach[start : start + _BATCH]
            excess = upper[contrasts.high[some]]
            excess *= min_ratio[some]
            excess -= lower[contrasts.low[some]]
            excess -= limits[some]
            excess /= errors[some]
            np.maximum(worst, excess.max(axis=0), out=worst)
        return self._upper_quantile(worst)

    def bounds(self, rates: SampledRates) -> Floats:
        """For each requirement, a bound on its true widest gap and one on its smallest ratio."""
        contrasts = self.contrasts
        lower, upper = np.array(self._true_rates(rates), np.float64)
        bounds = np.empty((contrasts.owner.max() + 1, 2))
        for number in range(len(bounds)):
            own = contrasts.owner == number
            highs = contrasts.high[own]
            lows = contrasts.low[own]
            gap = np.zeros(lower.shape[1])
            ratio = np.ones(lower.shape[1])
            for high in np.unique(highs):
                lowest = lower[lows[highs == high]].min(axis=0)
                gap = np.maximum(gap, upper[high] - lowest)
                ratio = np.minimum(ratio, lowest / np.maximum(upper[high], TINY))
            bounds[number] = self._upper_quantile(gap), -self._upper_quantile(-ratio)
        return bounds

    def _upper_quantile(self, draws: Array) -> float:
        rank = int(np.ceil((1 - self.alpha) * (len(draws) - 1)))
        return float(np.partition(draws, rank)[rank])

    def _true_rates(self, rates: SampledRates) -> tuple[Floats, Floats]:
        """Draws from the lower and the upper distribution, each of shape (K, draws)."""
        events = (rates.sampled_rate * rates.size)[:, None]
        others = np.maximum(rates.size[:, None] - events, 0)
        levels = ndtr(_DEVIATES)
        lower = betaincinv(np.maximum(events, _NO_EVENTS), others + 1, levels)
        upper = betaincinv(events + 1, np.maximum(others, _NO_EVENTS), levels)

        # Linear interpolation, with the same places in the grid for both distributions.
        index, fraction = self._places(rates.correlation)

        def interpolated(sampled_quantiles: Floats) -> Floats:
            quantiles = scale_odds(sampled_quantiles, 1 / rates.odds_factor[:, None]).ravel()
            draws = np.diff(quantiles).astype(np.float32).take(index)
            draws *= fraction
            draws += quantiles.astype(np.float32).take(index)
            return np.asarray(draws)

        return interpolated(lower), interpolated(upper)

    def _places(self, correlation: Floats | None) -> tuple[Ints, Floats]:
        """Each correlated deviate's step in the grids of all K rates, and how far along it is.

        A search judges several sets of rates under one correlation, so the latest is kept.
        """
        if self._latest_places is not None and self._latest_places[0] is correlation:
            return self._latest_places[1:]
        deviates = self._deviates
        if correlation is not None:
            # The symmetric root changes smoothly with the correlation, and so do the draws.
            values, vectors = np.linalg.eigh(correlation)
            root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
            deviates = root.astype(np.float32) @ deviates
        place = (deviates - float(_DEVIATES[0])) / float(_DEVIATES[1] - _DEVIATES[0])
        step = np.floor(place).clip(0, len(_DEVIATES) - 2)
        index = step.astype(np.intp)
        index += len(_DEVIATES) * np.arange(len(index))[:, None]
        self._latest_places = correlation, index, (place - step).clip(0, 1)
        return self._latest_places[1:]
