"""The size at which an audit reaches the right verdict often enough, by simulation.

All simulated samples are tested at once, as the strata of one table. "Satisfied" is decided by the
equivalence test itself. For "violated", closed forms stand in for the default test's null tables.
They are too hopeful where few people have some outcome, so there the default test itself has the
last word.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

from sklearn_wfair._estimates import Contrasts, Counts, Strata, Window
from sklearn_wfair._inference import (
    UNCORRECTED,
    Claim,
    GroupRates,
    boundary_rates,
    excess_z_score,
    rate_pvalue,
    slack_z_score,
)
from sklearn_wfair._typing import TINY, Floats, Ints

MOST_ROWS = 10**12
# The number of samples, unless that would make more than this many pairs of groups.
_N_SAMPLES = 4000
_MOST_PAIRS = 400_000
# The search for the size starts here, grows by this factor, and then bisects to this precision.
_FIRST_SIZE = 64
_GROWTH = 8
_PRECISION = 1.005

# The closed forms hold once every group expects this many people of each outcome.
_FEWEST_EXPECTED = 15
# The default test takes about a millisecond, so it gets fewer samples and coarser steps.
_N_TESTED_SAMPLES = 1000
_TESTED_GROWTH = 1.1
# Null tables: enough for this many to lie beyond alpha, up to the audit's own default.
_TABLES_BEYOND_ALPHA = 20
_MOST_TABLES = 9999


@dataclass(frozen=True)
class PlannedAudit:
    """``shares`` and true ``rates`` have shape (conditions, groups), and the shares add up to 1.

    ``reference`` is a group's position. ``event_is_decision`` says that a sample with the event for
    all or for none is one of a constant model, which is never "satisfied".
    """

    shares: Floats
    rates: Floats
    window: Window
    reference: int | None
    side: str
    alpha: float
    event_is_decision: bool

    @property
    def excess(self) -> float:
        """By how much the true rates break the requirement; negative if they meet it."""
        high, low = self._contrasts(1).listed()
        rates = self.rates.ravel()
        return float(self.window.excess(rates[high], rates[low]).max())

    def rows_for(self, power: float) -> int | None:
        """About the fewest rows with this chance of the right verdict; None if past MOST_ROWS."""
        too_few = 1
        enough = _FIRST_SIZE
        while self._quick_power(enough) < power:
            too_few = enough
            enough *= _GROWTH
            if too_few > MOST_ROWS:
                return None
        while enough > max(_PRECISION * too_few, too_few + 1):
            middle = max(round(math.sqrt(too_few * enough)), too_few + 1)
            if self._quick_power(middle) >= power:
                enough = middle
            else:
                too_few = middle

        while self._needs_default_test(enough) and self._tested_power(enough) < power:
            enough = math.ceil(enough * _TESTED_GROWTH)
        return enough

    def _contrasts(self, n_samples: int) -> Contrasts:
        """Each condition of each sample is a stratum."""
        n_conditions, n_groups = self.rates.shape
        strata = Strata(np.repeat(np.arange(n_samples * n_conditions), n_groups))
        reference = None if self.reference is None else strata.first + self.reference
        return Contrasts(strata, self.window, reference, self.side)

    def _draw(self, n_rows: int, n_samples: int) -> tuple[Ints, Ints]:
        """Sizes and events, with a row for each sample. One that lacks a group is left out."""
        rng = np.random.default_rng(0)
        size = rng.multinomial(n_rows, self.shares.ravel(), n_samples)
        size = size[size.all(axis=1)]
        return size, rng.binomial(size, self.rates.ravel())

    def _quick_power(self, n_rows: int) -> float:
        n_samples = min(_N_SAMPLES, _MOST_PAIRS // self._contrasts(1).strata.n_pairs)
        size, events = self._draw(n_rows, n_samples)
        if not len(size):
            return 0.0
        one = self._contrasts(1)
        counts = Counts(self._contrasts(len(size)).strata.stratum, size.ravel(), events.ravel())
        # Every sample's contrasts, with a row for each sample.
        start = np.arange(len(size))[:, None] * self.rates.size
        high, low = (start + positions for positions in one.listed())

        if self.excess < 0:
            z = GroupRates(counts).excess_z(self.window, high.ravel(), low.ravel(), Claim.WITHIN)
            is_right = ndtr(z.reshape(high.shape).max(axis=1)) <= self.alpha
            if self.event_is_decision:
                is_right &= events.any(axis=1) & (events < size).any(axis=1)
        elif not one.is_common_window:
            is_right = _reference_pvalues(counts, one, high, low) <= self.alpha
        elif self.window.is_point:
            is_right = _pearson_pvalues(counts, len(size)) <= self.alpha
        else:
            is_right = _boundary_pvalues(counts, self.window, high, low) <= self.alpha
        return float(is_right.sum() / n_samples)

    def _needs_default_test(self, n_rows: int) -> bool:
        if self.excess < 0 or not self._contrasts(1).is_common_window:
            return False
        # The rarest outcome at a group's own rate, or at the pooled rate as under the null.
        pooled = np.average(self.rates, weights=self.shares, axis=1, keepdims=True)
        rarest = np.minimum(np.minimum(self.rates, 1 - self.rates), np.minimum(pooled, 1 - pooled))
        return bool((n_rows * self.shares * rarest).min() < _FEWEST_EXPECTED)

    def _tested_power(self, n_rows: int) -> float:
        """The chance of "violated" under the default test. Equal tables are tested once."""
        tables, n_times = np.unique(
            np.hstack(self._draw(n_rows, _N_TESTED_SAMPLES)), axis=0, return_counts=True
        )
        contrasts = self._contrasts(1)
        n_resamples = min(round(_TABLES_BEYOND_ALPHA / self.alpha), _MOST_TABLES + 1) - 1
        rng = np.random.default_rng(0)
        n_violated = 0
        for table, count in zip(tables, n_times, strict=True):
            size, events = np.split(table, 2)
            counts = Counts(contrasts.strata.stratum, size, events)
            pvalue = rate_pvalue(counts, contrasts, n_resamples, rng)
            # A p-value at its floor would be lower with more null tables.
            is_at_floor = pvalue.value <= min(pvalue.floor, 1 / (n_resamples + 1))
            if pvalue.value <= self.alpha or is_at_floor:
                n_violated += count
        return n_violated / _N_TESTED_SAMPLES


def _pearson_pvalues(counts: Counts, n_samples: int) -> Floats:
    """Pearson's chi-square for equal rates."""
    total = counts.stratum_sum(counts.size)[counts.stratum]
    variance = counts.pooled_rate * (1 - counts.pooled_rate) * total / (total - 1)
    terms = counts.size * (counts.rate - counts.pooled_rate) ** 2 / np.maximum(variance, TINY)
    df = (len(counts.size) - len(counts.first)) // n_samples
    return np.asarray(chdtrc(df, terms.reshape(n_samples, -1).sum(axis=1)))


def _boundary_pvalues(counts: Counts, window: Window, high: Ints, low: Ints) -> Floats:
    """Bonferroni's bound on the largest excess, at the nearest rates that are within the window."""
    z = excess_z_score(counts, window, high.ravel(), low.ravel(), UNCORRECTED)
    largest = z.reshape(high.shape).max(axis=1, keepdims=True)
    slack = slack_z_score(counts, window, high.ravel(), low.ravel(), boundary_rates(counts, window))
    return np.asarray(ndtr(-largest - slack.reshape(high.shape)).sum(axis=1))


def _reference_pvalues(counts: Counts, one: Contrasts, high: Ints, low: Ints) -> Floats:
    """The test against a reference, as in :meth:`GroupEstimates.pvalue`, for many samples."""
    rates = GroupRates(counts)
    z = rates.excess_z(one.window, high.ravel(), low.ravel(), Claim.BEYOND)
    largest = z.reshape(high.shape).max(axis=1, keepdims=True)
    pvalues = one.n_pairs * ndtr(-largest[:, 0])
    if one.is_two_sided:
        # The first half of the contrasts lists each pair once.
        left = high[:, : one.n_pairs].ravel()
        right = low[:, : one.n_pairs].ravel()
        middle = (rates.value[left] + rates.value[right]) / 2
        width = -2 * one.window.excess(middle, middle)
        error = np.maximum(rates.excess_error(one.window, left, right), TINY)
        pvalues += ndtr(-largest - (width / error).reshape(len(high), -1)).sum(axis=1)
    return np.asarray(pvalues)
