"""The default p-value of a rate criterion, from counts. No per-row array is needed."""

from dataclasses import replace

import numpy as np

from sklearn_wfair._typing import Ints
from sklearn_wfair.calibration._conditional import conditional_pvalue
from sklearn_wfair.calibration._design_based import design_based_pvalue
from sklearn_wfair.calibration._effective_counts import EffectiveCounts
from sklearn_wfair.calibration._pooled_excess import MAX_SERIES, pooled_excess_pvalue
from sklearn_wfair.calibration._pvalue import PValue
from sklearn_wfair.projection import CostCurves, Counts, Window

# The share of the level that goes to the directional test, for equal rates and for a tolerance.
_DIRECTIONAL_SHARE = {True: 0.5, False: 0.2}


def rate_pvalue(
    counts: Counts,
    window: Window,
    n_resamples: int,
    rng: np.random.Generator,
    curves: CostCurves | None = None,
    series: Ints | None = None,
) -> PValue:
    """The p-value of the null that each stratum's rates share a window.

    ``counts`` are of people, or effective ones. For people, ``curves`` adds the cost of the repair
    to the evidence. ``series`` gives subgroups the same number if they are one group and condition
    under different control values, so that gaps in one direction can add up.
    """
    if isinstance(counts, EffectiveCounts):
        pvalue = design_based_pvalue(counts, window, n_resamples, rng)
    else:
        pvalue = conditional_pvalue(counts, window, n_resamples, rng, curves, series)
        if window.is_point:
            return pvalue  # Its null tables have been ranked by direction already.
    if series is None:
        return pvalue
    n_strata = np.bincount(series[counts.n_groups[counts.stratum] > 1])
    if n_strata.max() < 2 or np.count_nonzero(n_strata) > MAX_SERIES:
        return pvalue

    # A weighted version of Simes' rule for two tests.
    directional, share = (
        pooled_excess_pvalue(counts, window, series),
        _DIRECTIONAL_SHARE[window.is_point],
    )
    value = min(pvalue.value / (1 - share), directional / share, max(pvalue.value, directional))
    at_floor = pvalue.value <= pvalue.floor and value >= pvalue.value
    return replace(pvalue, value=value, floor=value if at_floor else min(pvalue.floor, value / 2))
