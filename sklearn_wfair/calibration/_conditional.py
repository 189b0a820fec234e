"""The default calibration: rank the observed table among those a fair classifier would give."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.calibration import _null_tables
from sklearn_wfair.calibration._count_statistics import largest_excess, pearson
from sklearn_wfair.calibration._pvalue import NULL_LEVELS, SMALLEST_PVALUE, PValue
from sklearn_wfair.projection import CostCurves, Counts, RepairCost, Window, least_cost

# Evidence from the cost counts half as much as evidence from the counts. On equal terms, a gap
# that is cheap to repair was found clearly less often than by Pearson's test.
_COST_HANDICAP = 2.0
# A mid-p can be half the exact p-value when few tables are possible. This bounds the discount.
_LARGEST_DISCOUNT = 1.3
# Statistics this close are tied, so that rounding (float32 scores too) cannot reorder tables.
_TIE = 1e-5
# Counts handled at once: bounds memory, and stays in the processor's cache.
_BATCH = 2**15


def conditional_pvalue(
    counts: Counts, curves: CostCurves, window: Window, n_resamples: int, rng: np.random.Generator
) -> PValue:
    order = _informative_subgroups(counts, curves, window)
    if not len(order):
        return PValue(1.0)
    counts, curves = counts.take(order), curves.take(order)

    imbalance: Callable[[Ints], Floats] = partial(pearson, counts)
    enumerated = window.is_point and len(order) == 2
    if enumerated:
        tables, weight = _null_tables.enumerate_tables(counts)
        batches = iter(np.array_split(tables, 1 + tables.size // _BATCH, axis=1))
    else:
        draw = partial(_null_tables.draw_with_fixed_totals, counts, rng=rng)
        if not window.is_point:
            rate = _null_tables.boundary_rates(counts, window)
            variance = _null_tables.smoothed_variance(rate, counts.size)
            imbalance = partial(largest_excess, counts, window, rate, variance)
            draw = partial(_draw_binomial, counts.size, rate, rng=rng)
        weight = np.full(n_resamples + 1, 1 / (n_resamples + 1))
        batches = _observed_then_drawn(counts, draw, n_resamples)

    measured = [
        (least_cost(RepairCost(counts, curves, window, batch)).sum(axis=0), imbalance(batch))
        for batch in batches
    ]
    cost, by_counts = np.concatenate(measured, axis=1)
    floor = SMALLEST_PVALUE if enumerated else weight[0]
    null_quantiles = np.quantile(cost, NULL_LEVELS, weights=weight, method="inverted_cdf")
    if by_counts[0] < 1e-12:
        return PValue(1.0, floor, null_quantiles)

    evidence = np.minimum(_COST_HANDICAP * _mid_p(cost, weight), _mid_p(by_counts, weight))
    stronger = weight[evidence < evidence[0] * (1 - _TIE)].sum()
    as_strong = weight[evidence <= evidence[0] * (1 + _TIE)].sum()
    # A random observed table counts in full, as in any Monte Carlo test.
    mid = (stronger + as_strong + (0 if enumerated else weight[0])) / 2
    value = max(mid, as_strong / _LARGEST_DISCOUNT, floor)
    return PValue(float(min(value, 1.0)), float(floor), null_quantiles)


def _informative_subgroups(counts: Counts, curves: CostCurves, window: Window) -> Ints:
    """The subgroups of strata that could have looked unfair, in an order set by the data alone.

    The order decides which random numbers a group gets, so its name must play no part.
    """
    selected, size = counts.total(counts.selected), counts.total(counts.size)
    varies = (selected > 0) & (selected < size)
    informative = (counts.n_groups > 1) & (varies | (not window.is_point))
    far = curves.cumulative[curves.start + curves.movable].sum(axis=1)
    of_stratum = [np.arange(len(size)), counts.highest(far), selected, size]
    keys = [far, counts.selected, counts.size, *(key[counts.stratum] for key in of_stratum)]
    order = np.lexsort(keys)
    return order[informative[counts.stratum[order]]]


def _draw_binomial(size: Ints, rate: Floats, n_tables: int, rng: np.random.Generator) -> Ints:
    return rng.binomial(size[:, None], rate[:, None], (len(size), n_tables))


def _observed_then_drawn(
    counts: Counts, draw: Callable[[int], Ints], n_tables: int
) -> Iterator[Ints]:
    yield counts.selected[:, None]
    step = max(16, _BATCH // len(counts.size))
    for done in range(0, n_tables, step):
        yield draw(min(step, n_tables - done))


def _mid_p(statistic: Floats, weight: Floats) -> Floats:
    """For each table, the weight of those with a larger statistic, plus half that of its ties."""
    order = np.argsort(-statistic)
    # Summing from the extreme end keeps tiny tails accurate.
    descending, tail = -statistic[order], np.concatenate([[0], np.cumsum(weight[order])])
    larger = tail[descending.searchsorted(descending * (1 + _TIE), "left")]
    as_large = tail[descending.searchsorted(descending * (1 - _TIE), "right")]
    mid_p = np.empty_like(weight)
    mid_p[order] = (larger + as_large) / 2
    return mid_p
