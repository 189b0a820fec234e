"""The default calibration: rank the observed table among those that a fair classifier would give.

1. List or draw null tables (``_null_tables``).
2. Rank all tables by each of several statistics: their imbalance, the cost of repairing them, and
   with control strata the Cochran-Mantel-Haenszel statistic. A rank is a mid-p value.
3. A table's evidence is its smallest weighted rank.
4. The p-value is the observed table's own rank by that evidence, so combining costs no accuracy.

References
----------
Lancaster (1961), "Significance tests in discrete distributions", JASA 56. Westfall and Young
(1993), Resampling-Based Multiple Testing.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Counts, Window
from sklearn_wfair._inference import _null_tables
from sklearn_wfair._inference._count_statistics import largest_excess, mantel_haenszel, pearson
from sklearn_wfair._inference._group_estimates import NULL_LEVELS, SMALLEST_PVALUE, PValue
from sklearn_wfair._progress import progress_bar
from sklearn_wfair._projection import CostCurves, RepairCost, least_cost
from sklearn_wfair._typing import ROUNDING, Floats, Ints

# Ranks by cost are multiplied by this. On equal terms, a gap that is cheap to repair is found
# clearly less often than by Pearson's test.
_COST_FACTOR = 3.0
# A mid-p can be half the exact p-value when few tables are possible. This bounds the discount.
_LARGEST_DISCOUNT = 1.3
# Statistics this close are tied, so that rounding (float32 scores too) cannot reorder tables.
_TIE = 1e-5
# Counts handled at once: bounds memory, and stays in the processor's cache.
_BATCH = 2**15
# Beyond this many subgroups, repairing every null table would take minutes.
_MOST_SUBGROUPS_WITH_COST = 2_000
# From this many strata and drawn counts, recombining pools is quicker and loses no power.
_MANY_STRATA = 50
_MANY_DRAWS = 10**7
# No batch is smaller than this, however many subgroups there are.
_FEWEST_TABLES_A_BATCH = 16
# The summed error of the stretched curves may be this many times the noise of the statistic.
_MOST_CURVE_ERROR = 2
# A p-value is rounded to this many digits, so that a sum of equal weights lands exactly on alpha.
_DIGITS = 12
_COUNTS_ALONE = Caveat(
    "With this many small groups or strata, the p-value rests on the counts alone, not on the "
    "cost of the repair."
)


def conditional_pvalue(
    counts: Counts,
    window: Window,
    n_resamples: int,
    rng: np.random.Generator,
    curves: CostCurves | None = None,
    series: Ints | None = None,
    describe_null: bool = True,
) -> PValue:
    """The p-value for integer counts. It uses costs if given ``curves``.

    ``series`` numbers each subgroup's group and condition, if there are control strata. Without
    ``describe_null``, work that cannot change the p-value is skipped.
    """
    order = _informative_subgroups(counts, curves, window)
    if not len(order):
        return PValue(1.0)
    counts = counts.take(order)
    null = null_distribution(counts, window, n_resamples, rng)
    pvalue = PValue(1.0, floor=max(null.observed_weight, SMALLEST_PVALUE))
    uses_cost = curves is not None and _costs_are_reliable(counts)
    if curves is not None and not uses_cost:
        pvalue = replace(pvalue, caveats=(_COUNTS_ALONE,))
    is_balanced = null.imbalance(counts.events[:, None])[0] < ROUNDING
    if is_balanced and not (describe_null and uses_cost):
        return pvalue

    # Compute each statistic on every table. The observed table is the first.
    if len(counts.size) == 2 and null.observed_weight:
        null = _without_repeats(null)
    rankings = {"imbalance": (null.imbalance, 1.0)}
    if curves is not None and uses_cost:
        rankings["cost"] = partial(_repair_costs, counts, curves.take(order), window), _COST_FACTOR
    if series is not None and window.is_point and np.bincount(series[order]).max() > 1:
        rankings["direction"] = mantel_haenszel(counts, series[order]), 1.0
    statistics = [statistic for statistic, _ in rankings.values()]
    by_batch = [[statistic(tables) for statistic in statistics] for tables in null.batches]
    values = dict(zip(rankings, np.hstack(by_batch), strict=True))

    # Keep the cost's null distribution for the plot.
    if curves is not None and uses_cost and describe_null:
        quantiles = np.quantile(
            values["cost"], NULL_LEVELS, weights=null.weight, method="inverted_cdf"
        )
        with np.errstate(over="ignore"):
            pvalue = replace(pvalue, null_quantiles=quantiles * curves.unit)
    if is_balanced:
        return pvalue

    # A table's evidence is its smallest weighted rank.
    ranks = [factor * _mid_p(values[name], null.weight) for name, (_, factor) in rankings.items()]
    evidence = np.min(ranks, axis=0)

    # Rank the observed table by that evidence.
    stronger = null.weight[evidence < evidence[0] * (1 - _TIE)].sum()
    as_strong = null.weight[evidence <= evidence[0] * (1 + _TIE)].sum()
    mid_p = (stronger + as_strong + null.observed_weight) / 2
    value = float(f"{max(mid_p, as_strong / _LARGEST_DISCOUNT):.{_DIGITS}g}")
    is_at_floor = value <= pvalue.floor * (1 + _TIE)
    return replace(pvalue, value=pvalue.floor if is_at_floor else min(value, 1.0))


@dataclass(frozen=True)
class NullDistribution:
    """Tables in batches, the observed one first, with their weights and a measure of imbalance.

    ``observed_weight`` is the weight of the observed table among random ones, where it counts in
    full, as in any Monte Carlo test. It is zero when the tables are enumerated.
    """

    batches: Iterable[Ints]
    weight: Floats
    imbalance: Callable[[Ints], Floats]
    observed_weight: float


def null_distribution(
    counts: Counts, window: Window, n_resamples: int, rng: np.random.Generator
) -> NullDistribution:
    """Binomial tables under a tolerance. Otherwise those with the observed totals: all, if few."""
    imbalance = partial(pearson, counts)
    draw: Callable[[int], Ints]
    if not window.is_point:
        rate = _null_tables.boundary_rates(counts, window)
        imbalance = partial(largest_excess, counts, window, rate)
        draw = partial(_draw_binomial, counts.size, rate, rng=rng)
    elif len(counts.size) == 2:
        tables, weight = _null_tables.enumerate_tables(counts)
        return NullDistribution([tables], weight, imbalance, 0.0)
    elif len(counts.first) >= _MANY_STRATA and len(counts.size) * n_resamples >= _MANY_DRAWS:
        draw = _null_tables.recombining_sampler(counts, rng)
    else:
        draw = partial(_null_tables.draw_with_fixed_totals, counts, rng=rng)
    share = 1 / (n_resamples + 1)
    drawn = _observed_then_drawn(counts, draw, n_resamples)
    return NullDistribution(drawn, np.full(n_resamples + 1, share), imbalance, share)


def _without_repeats(null: NullDistribution) -> NullDistribution:
    """Merge equal tables of two subgroups, where most drawn ones repeat another."""
    observed, drawn = np.hsplit(np.hstack(list(null.batches)), [1])
    least = drawn.min(axis=1, keepdims=True)
    first, second = drawn - least
    width = second.max() + 1
    key, n_repeats = np.unique(first * width + second, return_counts=True)
    tables = np.hstack([observed, least + np.divmod(key, width)])
    return replace(null, batches=[tables], weight=null.observed_weight * np.append(1, n_repeats))


def _repair_costs(counts: Counts, curves: CostCurves, window: Window, tables: Ints) -> Floats:
    """A table whose rates all fit in the window costs nothing, and needs no search."""
    rate = tables / counts.size[:, None]
    is_outside = (window.excess(counts.stratum_max(rate), counts.stratum_min(rate)) > 0).any(axis=0)
    costs = np.zeros(len(is_outside))
    if is_outside.any():
        # Indexing would store the result by columns, which slows every later step.
        outside = RepairCost(counts, curves, window, tables.compress(is_outside, axis=1))
        costs[is_outside] = least_cost(outside).sum(axis=0)
    return costs


def _costs_are_reliable(counts: Counts) -> bool:
    """Whether the costs of null tables can be trusted, and found in reasonable time.

    A curve stretched from a few rows misprices other tables a little. Over many subgroups the
    errors add up while the noise grows only as a root, until fair models look unfair.
    """
    variance = counts.size * counts.pooled_rate * (1 - counts.pooled_rate)
    curve_error = np.sum(1 / np.sqrt(np.maximum(variance, 1)))
    is_accurate = curve_error <= _MOST_CURVE_ERROR * np.sqrt(len(variance))
    return bool(is_accurate) and len(variance) <= _MOST_SUBGROUPS_WITH_COST


def _informative_subgroups(counts: Counts, curves: CostCurves | None, window: Window) -> Ints:
    """The subgroups of strata that could have looked unfair, in an order set by the data alone.

    The order decides which random numbers a group gets, so its name must play no part.
    """
    events = counts.stratum_sum(counts.events)
    size = counts.stratum_sum(counts.size)
    varies = (events > 0) & (events < size)
    informative = (counts.n_groups > 1) & (varies | (not window.is_point))
    total_cost = np.zeros(len(counts.size))
    if curves is not None:
        total_cost = curves.cumulative[curves.start + curves.n_movable].sum(axis=1)
    # The last key sorts first, so strata stay together and are ordered before their subgroups.
    of_stratum = [np.arange(len(size)), counts.stratum_max(total_cost), events, size]
    keys = [total_cost, counts.events, counts.size, *(key[counts.stratum] for key in of_stratum)]
    order = np.lexsort(keys)
    return order[informative[counts.stratum[order]]]


def _draw_binomial(size: Ints, rate: Floats, n_tables: int, rng: np.random.Generator) -> Ints:
    return rng.binomial(size[:, None], rate[:, None], (len(size), n_tables))


def _observed_then_drawn(
    counts: Counts, draw: Callable[[int], Ints], n_tables: int
) -> Iterator[Ints]:
    step = max(_FEWEST_TABLES_A_BATCH, _BATCH // len(counts.size))
    starts: Iterable[int] = range(0, n_tables, step)
    if len(counts.size) * n_tables >= _MANY_DRAWS:
        starts = progress_bar("Null tables", "batch", items=starts)
    for done in starts:
        tables = draw(min(step, n_tables - done))
        yield tables if done else np.column_stack([counts.events, tables])


def _mid_p(statistic: Floats, weight: Floats) -> Floats:
    """For each table, the weight of those with a larger statistic, plus half that of its ties."""
    order = np.argsort(-statistic)
    # Summing from the extreme end keeps tiny tails accurate.
    descending = -statistic[order]
    tail = np.concatenate([[0], np.cumsum(weight[order])])
    larger = tail[descending.searchsorted(descending * (1 + _TIE), "left")]
    as_large = tail[descending.searchsorted(descending * (1 - _TIE), "right")]
    mid_p = np.empty_like(weight)
    mid_p[order] = (larger + as_large) / 2
    return mid_p
