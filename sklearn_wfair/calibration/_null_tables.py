"""Tables of selected counts that a fair classifier could have produced."""

import numpy as np
from scipy.special import gammaln

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.projection import Counts, Window, bisect


def enumerate_tables(counts: Counts) -> tuple[Ints, Floats]:
    """Every table of two groups with the observed totals, and its probability.

    The observed table comes first. Others too improbable for a float are left out.
    """
    (first, second), total = counts.size.tolist(), int(counts.selected.sum())
    mean = total * first / (first + second)
    # By Hoeffding's inequality, what lies beyond is under exp(-750).
    reach = np.sqrt(375 * min(first, second, total, first + second - total))
    drawn = np.arange(
        max(0, total - second, int(mean - reach)), min(first, total, int(mean + reach) + 1) + 1
    )
    drawn = np.concatenate([counts.selected[:1], drawn[drawn != counts.selected[0]]])
    tables = np.array([drawn, total - drawn])
    log_odds = -(gammaln(tables + 1) + gammaln(counts.size[:, None] - tables + 1)).sum(axis=0)
    odds = np.exp(log_odds - log_odds.max())
    return tables, odds / odds.sum()


def draw_with_fixed_totals(counts: Counts, n_tables: int, rng: np.random.Generator) -> Ints:
    """Multivariate hypergeometric tables: each stratum's total, dealt out by halving its groups."""
    tables = np.zeros((len(counts.size), n_tables), dtype=np.int64)
    tables[counts.first] = counts.total(counts.selected)[:, None]
    before = np.concatenate([[0], np.cumsum(counts.size)])[:, None]
    start, stop = counts.first, counts.first + counts.n_groups
    while (shared := stop - start > 1).any():
        start, stop = start[shared], stop[shared]
        middle = (start + stop) // 2
        left = rng.hypergeometric(
            before[middle] - before[start], before[stop] - before[middle], tables[start]
        )
        tables[middle] = tables[start] - left
        tables[start] = left
        start, stop = np.concatenate([start, middle]), np.concatenate([middle, stop])
    return tables


def boundary_rates(counts: Counts, window: Window) -> Floats:
    """True rates under which the null only just holds, as near to the data as possible.

    These are the most likely rates within one window, except that a group that could well lie
    on an edge is put there: leaving it inside would understate the noise.
    """
    rate, size = counts.rate, counts.size
    low = _likeliest_window(counts, window)[counts.stratum]
    top = np.minimum(window.top(low), 1)
    inside = np.clip(rate, low, top)
    edge = np.where(inside - low < top - inside, low, top)
    margin = np.sqrt(np.log(size + 2) * smoothed_variance(edge, size))
    return np.where(np.abs(inside - edge) <= margin, edge, inside)


def smoothed_variance(rate: Floats, size: Ints) -> Floats:
    """The variance of a sample rate, kept away from zero by half a row on each side."""
    smoothed = (rate * size + 0.5) / (size + 1)
    return smoothed * (1 - smoothed) / size


def _likeliest_window(counts: Counts, window: Window) -> Floats:
    rate, size = counts.rate, counts.size

    def is_past(low: Floats) -> Bools:
        low = low[counts.stratum]
        fitted = np.clip(rate, low, window.top(low))
        pace = np.where(rate < low, size, size / window.min_ratio)
        variance = np.maximum(fitted * (1 - fitted), 1e-200)
        return counts.total(pace * (fitted - rate) / variance) > 0

    lowest, needed = counts.lowest(rate), window.bottom(counts.highest(rate))
    # Where the rates already fit, any covering window is as likely; take the central one.
    central = np.clip((lowest + needed) / 2, 0, window.bottom(np.ones(1)))
    return np.where(needed <= lowest, central, bisect(is_past, lowest, needed, 40)[0])
