"""Logs of counts whose true rates are known in every period."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sklearn_wfair import FairnessMonitor, Requirement

RATIO = Requirement.four_fifths(1)
GAP = Requirement("demographic_parity", tolerance=0.05)
ALPHA = 0.05

# From each period's time, which runs from 0 to 1, to a value for each group.
Course = Callable[[np.ndarray], list]


def steady(*values: float) -> Course:
    return lambda time: list(values)


def four_fifths_of(highest: Callable[[np.ndarray], np.ndarray]) -> Course:
    return lambda time: [highest(time), 0.8 * highest(time)]


@dataclass(frozen=True)
class Log:
    """Independent periods, in which the groups' rates and shares follow these courses."""

    rates: Course
    shares: Course
    n_periods: int = 24
    n_rows: int = 2000
    requirement: Requirement = RATIO
    has_horizon: bool = True

    def over_time(self, course: Course) -> np.ndarray:
        time = np.arange(self.n_periods) / self.n_periods
        return np.column_stack([np.broadcast_to(each, time.shape) for each in course(time)])

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Sizes and events, by period and group."""
        rates = self.over_time(self.rates)
        size = rng.multinomial(self.n_rows, self.over_time(self.shares))
        events = rng.binomial(size, rates)
        return size, events

    def monitor(self, size: np.ndarray, events: np.ndarray) -> FairnessMonitor:
        period, group, decision = np.indices((*size.shape, 2)).reshape(3, -1)
        counts = np.stack([size - events, events], axis=-1).ravel()
        monitor = FairnessMonitor(
            self.requirement, horizon=self.n_periods if self.has_horizon else None
        )
        return monitor.update(
            None, decision, sensitive_features=group, period=period, counts=counts
        )

    def period_pvalues(self, size: np.ndarray, events: np.ndarray) -> np.ndarray:
        """A Wald test of each period by itself, with Bonferroni's correction for the pairs."""
        ratio = self.requirement.min_ratio or 1
        rate = events / np.maximum(size, 1)
        smoothed = (events + 1) / (size + 2)
        variance = np.where(size > 0, smoothed * (1 - smoothed) / np.maximum(size, 1), np.inf)
        excess = ratio * (rate[:, :, None] - self.requirement.tolerance) - rate[:, None, :]
        z = excess / np.sqrt(ratio**2 * variance[:, :, None] + variance[:, None, :])
        n_groups = size.shape[1]
        return (
            ndtr(-z[:, ~np.eye(n_groups, dtype=bool)].max(axis=1)) * n_groups * (n_groups - 1) / 2
        )

    def first_alarms(self, rng: np.random.Generator, start: int = 0) -> list[float]:
        """The first period with an alarm: the monitor's, each period's test's, and Bonferroni's.

        The two tests by period are only heeded from ``start`` on. Infinity means no alarm.
        """
        size, events = self.draw(rng)
        pvalues = self.period_pvalues(size, events)[start:]
        alarms = [
            self.monitor(size, events).alarms["period"],
            start + np.flatnonzero(pvalues <= ALPHA),
            start + np.flatnonzero(pvalues <= ALPHA / self.n_periods),
        ]
        return [min(periods, default=np.inf) for periods in alarms]


EDGE = steady(0.4, 0.32)
UNEVEN = steady(0.7, 0.3)
DRIFTING = four_fifths_of(lambda time: 0.5 + 0.3 * np.sin(7 * time))
JUMPING = four_fifths_of(lambda time: np.where(time * 6 % 2 < 1, 0.2, 0.8))

# In every period the truth is on the boundary.
NULL_CASES = {
    "24 months of 2,000 rows": Log(EDGE, UNEVEN),
    "The same without a horizon": Log(EDGE, UNEVEN, has_horizon=False),
    "730 days of 40 rows": Log(EDGE, UNEVEN, 730, 40),
    "The overall rate drifts": Log(DRIFTING, UNEVEN),
    "The overall rate jumps": Log(JUMPING, UNEVEN),
    "The rate jumps and the mix changes, daily": Log(
        JUMPING, lambda time: [0.95 - 0.9 * time, 0.05 + 0.9 * time], 730, 40
    ),
    "The mix of groups changes": Log(EDGE, lambda time: [0.95 - 0.9 * time, 0.05 + 0.9 * time]),
    "Rare outcomes (1%)": Log(steady(0.01, 0.008), UNEVEN),
    "Rare outcomes, daily": Log(steady(0.01, 0.008), UNEVEN, 730, 40),
    "3 groups, a gap of 0.05": Log(
        steady(0.4, 0.35, 0.35), steady(0.5, 0.48, 0.02), requirement=GAP
    ),
    "4 groups": Log(steady(0.4, 0.4, 0.32, 0.32), steady(0.5, 0.25, 0.13, 0.12)),
    "6 groups, equal rates required": Log(
        steady(*[0.4] * 6), steady(*[1 / 6] * 6), requirement=Requirement("demographic_parity")
    ),
    "2 groups, equal rates required, daily": Log(
        steady(0.4, 0.4), UNEVEN, 730, 40, Requirement("demographic_parity")
    ),
}


def falls_after_a_third(*rates: float, to: float) -> Course:
    return lambda time: [*rates[:-1], np.where(time < 1 / 3 - 1e-9, rates[-1], to)]


# Three years, with a breach after one. Each comes with the longest acceptable median delay.
FALLING = falls_after_a_third(0.4, 0.36, to=0.272)
FOURTH_FALLING = falls_after_a_third(0.4, 0.38, 0.38, 0.36, to=0.26)
DELAY_CASES = {
    "2 groups, months": (Log(FALLING, UNEVEN, 36), 4),
    "4 groups, months": (Log(FOURTH_FALLING, steady(0.5, 0.25, 0.13, 0.12), 36), 6),
    "2 groups, days": (Log(FALLING, UNEVEN, 1095, 66), 100),
}


def delays(log: Log, rng: np.random.Generator) -> np.ndarray:
    """The number of periods of breach up to and including that of the alarm."""
    start = log.n_periods // 3
    return np.array(log.first_alarms(rng, start)) - start + 1
