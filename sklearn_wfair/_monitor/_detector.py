"""Evidence against a requirement that can be looked at after every period.

A contrast holds in a period if its excess ``rho * (rate[high] - tolerance) - rate[low]`` is at most
zero. From earlier periods and this period's group sizes n, choose rates r whose excess is exactly
zero, and a stake k > 0. With ``bet[high] = k rho / n[high]`` and ``bet[low] = -k / n[low]``, the
period's *e-value* is

    E = product over both groups' rows of (1 + bet[group] * (event - r[group])).

For independent rows its mean is at most ``exp(k * excess)``, so at most 1 while the contrast holds,
whatever the period's size and overall rate. Poor choices of r and k cost only power.

A breach may begin at any time, so a product of e-values starts in every period, for every contrast
and for several stakes. The *evidence* is their sum, with weights that add up to at most 1. By
Ville's inequality, the chance that it ever reaches 1 / alpha while the contrasts hold is at most
alpha.

References
----------
Shin, Ramdas and Rinaldo (2022), "E-detectors: a nonparametric framework for sequential change
detection".
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from sklearn_wfair._estimates import Counts, Window
from sklearn_wfair._inference import Claim, GroupRates
from sklearn_wfair._typing import Bools, Floats, Ints

# The excesses that the stakes are tuned to, in standard deviations of one row, and their weights.
# Most weight is on a few points of a common rate. The smallest find a slight breach in the end.
_EFFECTS = np.array([0.64, 0.32, 0.16, 0.08, 0.04, 0.02, 0.01, 0.005])
_EFFECT_WEIGHTS = np.array([0.04, 0.14, 0.32, 0.3, 0.1, 0.05, 0.03, 0.02])
# One row can take at most this share of a product, which keeps every factor positive.
_LARGEST_LOSS = 0.75
# A group's expected rate rests on about this many of its latest rows, beside its last period.
_MEMORY = 1000
# It is drawn toward the rate of all groups as if by this many rows.
_PRIOR_ROWS = 20
# Keeps the chosen rates off 0 and 1, as a share of the range that they may lie in.
_EDGE = 1e-6
# A group that is behind already is likelier to fall too far, so its contrast gets more weight.
_PARTS_IF_BEHIND = 4
# The weight that is kept for the periods after a horizon, so that the guarantee outlasts it.
_RESERVE = 0.05
# Without a horizon, half of the weight goes to the first three times this many periods.
_EARLY_PERIODS = 12


def start_weights(period: Ints, horizon: int | None) -> Floats:
    """The weight of the products that start in these periods, counted from 0. All add up to 1."""
    if horizon is None:
        # What is left falls as one over a square root, so late periods still get a fair part.
        left_before = np.sqrt(_EARLY_PERIODS / (_EARLY_PERIODS + period))
        left_after = np.sqrt(_EARLY_PERIODS / (_EARLY_PERIODS + period + 1))
        return np.asarray(left_before - left_after)
    late = np.maximum(period, horizon).astype(np.float64)
    return np.where(
        period < horizon, (1 - _RESERVE) / horizon, _RESERVE * horizon / (late * (late + 1))
    )


@dataclass(frozen=True)
class ContrastEvidence:
    """Arrays of shape (periods, conditions, contrasts).

    ``start`` is the period in which the largest of a contrast's products began.
    """

    log_evidence: Floats
    start: Ints


def single_period_evidence(
    size: Ints, events: Ints, high: Ints, low: Ints, is_open: Bools, window: Window, weights: Floats
) -> Floats:
    """The logarithm of each contrast's weight over the p-value of its period's own score test.

    By Bonferroni's bound this too reaches 1 / alpha with a chance of at most alpha, however the
    periods depend on each other. The arguments are those of :meth:`Detector.advance`, and the
    periods' ``weights``.
    """
    step, condition, contrast = np.nonzero(is_open)
    pair = [
        np.ravel_multi_index((step, condition, side[contrast]), size.shape) for side in (high, low)
    ]
    counts = Counts(np.zeros(size.size, dtype=np.intp), np.maximum(size.ravel(), 1), events.ravel())
    deviate = GroupRates(counts).excess_z(window, pair[0], pair[1], Claim.BEYOND)
    shares = weights / np.maximum(is_open.sum(axis=(1, 2)), 1)
    log_evidence = np.full(is_open.shape, -np.inf)
    log_evidence[is_open] = np.log(shares[step]) - log_ndtr(-deviate)
    return log_evidence


class Detector:
    """The running products of one requirement. Groups may be added, at the end, at any time.

    The result does not depend on how the periods are split among calls of :meth:`advance`.
    """

    def __init__(self, window: Window, n_conditions: int, horizon: int | None) -> None:
        self.window = window
        self.horizon = horizon
        self.n_periods = 0
        # The fading numbers of rows and of events: in all groups together, and then in each.
        self._recent = np.zeros((2, n_conditions, 1))
        # By condition, high group, low group and stake.
        shape = n_conditions, 0, 0, len(_EFFECTS)
        self._log_sum = np.zeros(shape)
        self._log_largest = np.zeros(shape)
        self._start = np.zeros(shape, dtype=np.intp)

    def advance(
        self, size: Ints, events: Ints, high: Ints, low: Ints, is_open: Bools
    ) -> ContrastEvidence:
        """Take in counts of shape (periods, conditions, groups).

        ``is_open``, of shape (periods, conditions, contrasts), says where a contrast is tested. It
        may depend on the sizes but not on the events, and both groups must have rows there.
        """
        self._add_groups(size.shape[-1])
        expected = self._expected_rates(size, events)
        log_e = self._log_e_values(size, events, expected, high, low)
        log_e[~is_open] = 0

        # A period's weight is shared by the contrasts that are tested in it.
        periods = self.n_periods + np.arange(len(size))
        parts = np.where(expected[..., high] > expected[..., low], _PARTS_IF_BEHIND, 1)
        n_parts = np.maximum(np.where(is_open, parts, 0).sum(axis=(1, 2)), 1)
        shares = parts * (start_weights(periods, self.horizon) / n_parts)[:, None, None]
        log_weights = np.where(is_open, np.log(shares), -np.inf)
        log_weights = log_weights[..., None] + np.log(_EFFECT_WEIGHTS)

        log_sums = np.empty(log_e.shape)
        log_largests = np.empty(log_e.shape)
        starts = np.empty(log_e.shape, dtype=np.intp)
        log_sum = self._log_sum[:, high, low]
        log_largest = self._log_largest[:, high, low]
        start = self._start[:, high, low]
        for step, period in enumerate(periods):
            # Start new products, and multiply all by the period's e-value.
            log_sum = np.logaddexp(log_sum, log_weights[step]) + log_e[step]
            start = np.where(log_weights[step] > log_largest, period, start)
            log_largest = np.maximum(log_largest, log_weights[step]) + log_e[step]
            log_sums[step] = log_sum
            log_largests[step] = log_largest
            starts[step] = start
        self._log_sum[:, high, low] = log_sum
        self._log_largest[:, high, low] = log_largest
        self._start[:, high, low] = start
        self.n_periods += len(size)

        best_stake = log_largests.argmax(axis=-1, keepdims=True)
        likeliest_start = np.take_along_axis(starts, best_stake, axis=-1)[..., 0]
        return ContrastEvidence(np.logaddexp.reduce(log_sums, axis=-1), likeliest_start)

    def _add_groups(self, n_groups: int) -> None:
        n_new = n_groups - self._log_sum.shape[1]
        if not n_new:
            return
        self._recent = np.pad(self._recent, [(0, 0), (0, 0), (0, n_new)])
        padding = [(0, 0), (0, n_new), (0, n_new), (0, 0)]
        self._log_sum = np.pad(self._log_sum, padding, constant_values=-np.inf)
        self._log_largest = np.pad(self._log_largest, padding, constant_values=-np.inf)
        self._start = np.pad(self._start, padding)

    def _expected_rates(self, size: Ints, events: Ints) -> Floats:
        """Each group's rate as the periods before each period suggest it."""
        counts = np.stack([size, events], axis=1)
        counts = np.concatenate([counts.sum(axis=-1, keepdims=True), counts], axis=-1)
        fading = _MEMORY / (_MEMORY + counts[:, 0])
        before = np.empty(counts.shape)
        for step in range(len(counts)):
            before[step] = self._recent
            self._recent = self._recent * fading[step] + counts[step]
        past_size = before[:, 0]
        past_events = before[:, 1]
        overall = (past_events[..., :1] + 0.5) / (past_size[..., :1] + 1)
        return np.asarray(
            (past_events[..., 1:] + _PRIOR_ROWS * overall) / (past_size[..., 1:] + _PRIOR_ROWS)
        )

    def _log_e_values(
        self, size: Ints, events: Ints, expected: Floats, high: Ints, low: Ints
    ) -> Floats:
        """An array of shape (periods, conditions, contrasts, stakes)."""
        ratio = self.window.min_ratio
        tolerance = self.window.tolerance
        n_high = np.maximum(size[..., high, None], 1)
        n_low = np.maximum(size[..., low, None], 1)

        # Move the expected rates to the boundary. The smaller group's moves more.
        excess = self.window.excess(expected[..., high, None], expected[..., low, None])
        rate_high = expected[..., high, None] - excess * ratio * n_low / (ratio**2 * n_low + n_high)
        edge = _EDGE * (1 - tolerance)
        rate_high = np.clip(rate_high, tolerance + edge, 1 - edge)
        rate_low = self.window.lowest_allowed(rate_high)

        # The stake that grows fastest, if the excess is the effect, is that over its variance.
        variance_high = rate_high * (1 - rate_high)
        variance_low = rate_low * (1 - rate_low)
        effect = _EFFECTS * np.sqrt((variance_high + variance_low) / 2)
        stake = effect / (ratio**2 * variance_high / n_high + variance_low / n_low)
        largest = _LARGEST_LOSS * np.minimum(n_high / (ratio * rate_high), n_low / (1 - rate_low))
        stake = np.minimum(stake, largest)

        def log_product(group: Ints, bet: Floats, rate: Floats) -> Floats:
            with_event = events[..., group, None]
            without = size[..., group, None] - with_event
            return np.asarray(
                with_event * np.log1p(bet * (1 - rate)) + without * np.log1p(-bet * rate)
            )

        of_high = log_product(high, stake * ratio / n_high, rate_high)
        of_low = log_product(low, -stake / n_low, rate_low)
        return of_high + of_low
