"""Tables of event counts that a fair classifier could have produced.

Tables have shape (subgroups, tables). Under equal rates and given a stratum's total, its counts
are multivariate hypergeometric. Under a tolerance they are binomial, at :func:`boundary_rates`.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from sklearn_wfair._estimates import Counts, Window, bisect
from sklearn_wfair._typing import TINY, Array, Bools, Floats, Ints

# Beyond this many possible tables, an evenly spaced sample of them is as good.
_MOST_ENUMERATED = 2**13
# NumPy's hypergeometric sampler takes nothing larger.
_LARGEST_URN = 10**9 - 1
# The tables drawn for each stratum when they are recombined, in so many batches.
_POOL_SIZE = 1024
_POOL_BATCHES = 32
# A probability under exp(-this) is zero as a float.
_UNDERFLOW = 750
# A window is placed to within about this share of what one person changes a rate by.
_PRECISION = 1e-3


def enumerate_tables(counts: Counts) -> tuple[Ints, Floats]:
    """Every table of two groups with the observed totals, and its probability.

    The observed table comes first. Others too improbable for a float are left out.
    """
    first, second = counts.size.tolist()
    total = int(counts.events.sum())
    size = first + second
    mean = total * first / size
    variance = mean * (second / size) * (size - total) / (size - 1)

    # Two tail inequalities each give a distance from the mean beyond which tables underflow.
    smallest_margin = min(first, second, total, size - total)
    hoeffding = np.sqrt(_UNDERFLOW / 2 * smallest_margin)
    bernstein = 2 * _UNDERFLOW / 3 + np.sqrt(4 * _UNDERFLOW * variance)
    radius = min(hoeffding, bernstein)
    least = max(0, total - second, int(mean - radius))
    most = min(first, total, int(mean + radius) + 1)

    # List the first group's counts in steps that pass through the observed one.
    observed = int(counts.events[0])
    step = 1 + (most - least) // _MOST_ENUMERATED
    drawn = np.arange(least + (observed - least) % step, most + 1, step)
    drawn = np.concatenate([[observed], drawn[drawn != observed]])
    tables = np.array([drawn, total - drawn])
    log_odds = -(gammaln(tables + 1) + gammaln(counts.size[:, None] - tables + 1)).sum(axis=0)
    odds = np.exp(log_odds - log_odds.max())
    return tables, odds / odds.sum()


def draw_with_fixed_totals(counts: Counts, n_tables: int, rng: np.random.Generator) -> Ints:
    """Multivariate hypergeometric tables.

    Each stratum's events are divided between the two halves of its groups, then between the halves
    of each half, and so on. All strata take each step together.
    """
    tables = np.zeros((len(counts.size), n_tables), dtype=np.int64)
    tables[counts.first] = counts.stratum_sum(counts.events)[:, None]
    before = np.concatenate([[0], np.cumsum(counts.size)])[:, None]
    start = counts.first
    stop = counts.first + counts.n_groups
    while (divisible := stop - start > 1).any():
        start = start[divisible]
        stop = stop[divisible]
        middle = (start + stop) // 2
        left = _hypergeometric(
            before[middle] - before[start], before[stop] - before[middle], tables[start], rng
        )
        tables[middle] = tables[start] - left
        tables[start] = left
        start = np.concatenate([start, middle])
        stop = np.concatenate([middle, stop])
    return tables


def _hypergeometric(left: Ints, right: Ints, events: Ints, rng: np.random.Generator) -> Ints:
    """How many of the events fall among the ``left`` people."""
    if max(left.max(), right.max()) <= _LARGEST_URN:
        return rng.hypergeometric(left, right, events)
    left, right, events = np.broadcast_arrays(left, right, events)
    drawn = np.empty(events.shape, dtype=np.int64)
    small = np.maximum(left, right) <= _LARGEST_URN
    drawn[small] = rng.hypergeometric(left[small], right[small], events[small])
    left = left[~small]
    right = right[~small]
    events = events[~small]
    size = left + right
    # Draw the table's smallest cell, from a binomial with the same mean and variance.
    few_people = np.minimum(left, right)
    few_events = np.minimum(events, size - events)
    mean = few_people * (few_events / size)
    chance = 1 - (1 - few_people / size) * (1 - few_events / size)
    trials = np.maximum(np.rint(mean / chance), 1).astype(np.int64)
    cell = rng.binomial(trials, np.minimum(mean / trials, 1))
    # Turn that cell into the count that was asked for.
    cell = np.where(few_events == events, cell, few_people - cell)
    drawn[~small] = np.where(few_people == left, cell, events - cell)
    return drawn


def recombining_sampler(counts: Counts, rng: np.random.Generator) -> Callable[[int], Ints]:
    """A quicker way to draw tables with many strata, which keeps the test exact.

    Each stratum gets a pool of tables: the observed one and some drawn ones. A null table takes
    one from each pool at random. Under the null the observed table is such a choice too.
    """
    pool = np.empty((_POOL_SIZE, len(counts.size)), dtype=np.min_scalar_type(counts.size.max()))
    pool[0] = counts.events
    for some in np.array_split(np.arange(1, _POOL_SIZE), _POOL_BATCHES):
        pool[some] = draw_with_fixed_totals(counts, len(some), rng).T
    subgroup = np.arange(len(counts.size))

    def draw(n_tables: int) -> Ints:
        chosen = rng.integers(_POOL_SIZE, size=(n_tables, len(counts.first))) * len(subgroup)
        return np.asarray(pool.ravel()[chosen[:, counts.stratum] + subgroup].T, dtype=np.int64)

    return draw


def boundary_rates(counts: Counts, window: Window) -> Floats:
    """True rates under which the null only just holds, as near to the data as possible.

    These are the most likely rates within one window, except that a group that could well lie
    on an edge is put there: leaving it inside would understate the noise. The margin for that
    is the one of generalised moment selection (Andrews and Soares, Econometrica 78, 2010).
    """
    rate = counts.rate
    size = counts.size
    low = _likeliest_window(counts, window)[counts.stratum]
    high = np.minimum(window.highest_allowed(low), 1)
    inside = np.clip(rate, low, high)
    # Move each rate to its nearer edge, if that is within sqrt(log n) standard errors.
    edge = np.where(inside - low < high - inside, low, high)
    margin = np.sqrt(np.log(size + 2) * smoothed_variance(edge, size))
    return np.where(np.abs(inside - edge) <= margin, edge, inside)


def smoothed_variance(rate: Floats, size: Array) -> Floats:
    """The variance of a sample rate, kept away from zero by half a row on each side."""
    smoothed = (rate * size + 0.5) / (size + 1)
    return np.asarray(smoothed * (1 - smoothed) / size)


def _likeliest_window(counts: Counts, window: Window) -> Floats:
    """The lower edge, for each stratum, at which the binomial log-likelihood stops rising."""
    rate = counts.rate
    size = counts.size

    def is_falling(low: Floats) -> Bools:
        low = low[counts.stratum]
        fitted = np.clip(rate, low, window.highest_allowed(low))
        weight = np.where(rate < low, size, size / window.min_ratio)
        variance = np.maximum(fitted * (1 - fitted), np.sqrt(TINY))
        return counts.stratum_sum(weight * (fitted - rate) / variance) > 0

    lowest = counts.stratum_min(rate)
    needed = window.lowest_allowed(counts.stratum_max(rate))
    # Where the rates already fit, any covering window is as likely; take the central one.
    central = np.clip((lowest + needed) / 2, 0, window.lowest_allowed(np.ones(1)))
    if (needed <= lowest).all():
        return np.asarray(central)
    n_steps = (needed - lowest).max() * size.max() / _PRECISION
    halvings = int(np.log2(1 + n_steps)) + 1
    return np.where(needed <= lowest, central, bisect(is_falling, lowest, needed, halvings)[0])
