"""The default calibration: rank the observed table among those a fair classifier would give."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.calibration import _null_tables
from sklearn_wfair.calibration._count_statistics import largest_excess, pearson
from sklearn_wfair.calibration._pvalue import NULL_LEVELS, SMALLEST_PVALUE, PValue
from sklearn_wfair.projection import CostCurves, Counts, RepairCost, Window, least_cost

# Evidence from the cost counts a third as much as evidence from the counts. On equal terms, a gap
# that is cheap to repair was found clearly less often than by Pearson's test.
_COST_HANDICAP = 3.0
# A mid-p can be half the exact p-value when few tables are possible. This bounds the discount.
_LARGEST_DISCOUNT = 1.3
# Statistics this close are tied, so that rounding (float32 scores too) cannot reorder tables.
_TIE = 1e-5
# Counts handled at once: bounds memory, and stays in the processor's cache.
_BATCH = 2**15
_COUNTS_ALONE = Caveat(
    "With this many small groups or strata, the p-value rests on the counts alone, not on the "
    "cost of the repair."
)


def conditional_pvalue(
    counts: Counts, curves: CostCurves, window: Window, n_resamples: int, rng: np.random.Generator
) -> PValue:
    order = _informative_subgroups(counts, curves, window)
    if not len(order):
        return PValue(1.0)
    counts, curves = counts.take(order), curves.take(order)
    null = _null_distribution(counts, window, n_resamples, rng)

    uses_cost = _curves_are_reliable(counts)
    imbalances, costs = [], []
    for tables in null.batches:
        imbalances.append(null.imbalance(tables))
        if uses_cost:
            costs.append(least_cost(RepairCost(counts, curves, window, tables)).sum(axis=0))
    imbalance = np.concatenate(imbalances)
    evidence = _mid_p(imbalance, null.weight)
    pvalue = PValue(1.0, max(null.observed_draw, SMALLEST_PVALUE), caveats=(_COUNTS_ALONE,))
    if uses_cost:
        cost = np.concatenate(costs)
        evidence = np.minimum(evidence, _COST_HANDICAP * _mid_p(cost, null.weight))
        quantiles = np.quantile(cost, NULL_LEVELS, weights=null.weight, method="inverted_cdf")
        pvalue = PValue(1.0, pvalue.floor, quantiles)
    if imbalance[0] < 1e-12:
        return pvalue

    stronger = null.weight[evidence < evidence[0] * (1 - _TIE)].sum()
    as_strong = null.weight[evidence <= evidence[0] * (1 + _TIE)].sum()
    mid = (stronger + as_strong + null.observed_draw) / 2
    # Rounded, so that a sum of equal weights lands exactly on alpha when it should.
    value = float(f"{max(mid, as_strong / _LARGEST_DISCOUNT):.12g}")
    at_floor = value <= pvalue.floor * (1 + 1e-9)
    return replace(pvalue, value=pvalue.floor if at_floor else min(value, 1.0))


@dataclass(frozen=True)
class _Null:
    """Tables, the observed one first, with their weights and a measure of their imbalance.

    ``observed_draw`` is the weight of the observed table among random ones, where it counts in
    full, as in any Monte Carlo test. It is zero when the tables are enumerated.
    """

    batches: Iterable[Ints]
    weight: Floats
    imbalance: Callable[[Ints], Floats]
    observed_draw: float


def _null_distribution(
    counts: Counts, window: Window, n_resamples: int, rng: np.random.Generator
) -> _Null:
    imbalance = partial(pearson, counts)
    if window.is_point and len(counts.size) == 2:
        tables, weight = _null_tables.enumerate_tables(counts)
        batches = np.array_split(tables, 1 + tables.size // _BATCH, axis=1)
        return _Null(batches, weight, imbalance, 0.0)
    draw = partial(_null_tables.draw_with_fixed_totals, counts, rng=rng)
    if not window.is_point:
        rate = _null_tables.boundary_rates(counts, window)
        imbalance = partial(largest_excess, counts, window, rate)
        draw = partial(_draw_binomial, counts.size, rate, rng=rng)
    share = 1 / (n_resamples + 1)
    drawn = _observed_then_drawn(counts, draw, n_resamples)
    return _Null(drawn, np.full(n_resamples + 1, share), imbalance, share)


def _curves_are_reliable(counts: Counts) -> bool:
    """Whether the costs of null tables can be trusted.

    A curve stretched from a few rows misprices other tables a little. Over many subgroups the
    errors add up while the noise grows only as a root, until fair models look unfair.
    """
    variance = counts.size * counts.pooled_rate * (1 - counts.pooled_rate)
    return bool(np.sum(np.maximum(variance, 1) ** -0.5) <= 2 * np.sqrt(len(variance)))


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
