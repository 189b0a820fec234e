"""The default calibration of moment criteria: each sample moment over its standard error.

It uses the decisions but not the distances, so it needs no density at the decision boundary and
holds for trees and tied scores.

1. Each moment of each stratum gets a t statistic. Its variance is the larger of two estimates:
   the sandwich estimate from the rows' influence, and the variance if decisions were independent
   of the moment function. The first is too small when a rare group has no selected row, and the
   second when the decisions vary most where the moment function is large.
2. With several strata, each moment is also summed over them, so that small departures in one
   direction add up.
3. Simes' rule combines the p-values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sklearn_wfair._estimates import LEAST_DF, SampleDesign, intracluster_correlation, t_to_normal
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, PValue
from sklearn_wfair._inference._verdicts import simes
from sklearn_wfair._typing import TINY, Bools, Floats, Ints


@dataclass(frozen=True)
class MomentEstimate:
    """One stratum's m moments minus their bound, and what their variance is estimated from.

    ``rows`` are the stratum's n positions. ``phi`` and ``influence`` have shape (n, m).
    """

    rows: Ints
    excess: Floats
    phi: Floats
    influence: Floats


def studentized_pvalue(
    strata: Sequence[MomentEstimate], selected: Bools, design: SampleDesign, *, one_sided: bool
) -> PValue:
    people = np.ones(len(selected)) if design.counts is None else design.counts.astype(np.float64)
    weight = np.ones(len(selected)) if design.weight is None else design.weight
    correlation = intracluster_correlation(selected, people, design.clusters)

    def tails(rows: Ints, total: Floats, sandwich: Floats, independent: Floats) -> Floats:
        clusters = None if design.clusters is None else design.clusters[rows]
        variance, df = _variance(sandwich, independent, people[rows], clusters, correlation)
        t = np.divide(total, np.sqrt(variance), out=np.zeros_like(total), where=variance > 0)
        z = t_to_normal(t, df)
        return np.asarray(ndtr(-z) if one_sided else 2 * ndtr(-np.abs(z)))[variance > 0]

    # Each stratum on its own, and then their sums.
    parts = [_contributions(each, selected, people, weight) for each in strata]
    value = simes(np.concatenate([tails(*part) for part in parts]))
    if len(parts) > 1:
        rows, totals, sandwich, independent = zip(*parts, strict=True)
        stacked = np.concatenate(sandwich), np.concatenate(independent)
        summed = tails(np.concatenate(rows), np.sum(totals, axis=0), *stacked)
        value = simes(np.array([value, simes(summed)]))
    return PValue(max(value, SMALLEST_PVALUE))


def _contributions(
    stratum: MomentEstimate, selected: Bools, people: Floats, weight: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """The stratum's rows, its weighted total, and each person's term in the two variances."""
    rows = stratum.rows
    mass = people[rows] * weight[rows]
    counted = stratum.phi != 0

    # Under independence, a decision varies as its rate among the rows that the moment counts says.
    rate = (mass * selected[rows]) @ counted / np.maximum(mass @ counted, TINY)
    n_people = people[rows] @ counted
    spread = np.sqrt(np.maximum(rate * (1 - rate), 0) * n_people / np.maximum(n_people - 1, 1))
    weights = weight[rows, None]
    total = mass.sum() * stratum.excess
    return rows, total, weights * stratum.influence, weights * stratum.phi * spread


def _variance(
    sandwich: Floats, independent: Floats, people: Floats, clusters: Ints | None, correlation: float
) -> tuple[Floats, Floats | None]:
    """The variance of each moment's total, and with clusters its degrees of freedom."""
    if clusters is None:
        return np.maximum(people @ sandwich**2, people @ independent**2), None
    cluster = np.unique(clusters, return_inverse=True)[1]

    def by_cluster(values: Floats) -> Floats:
        return np.column_stack([np.bincount(cluster, people * column) for column in values.T])

    n_clusters = cluster.max() + 1
    robust = np.square(by_cluster(sandwich)).sum(axis=0) * n_clusters / max(n_clusters - 1, 1)
    # Each cluster's variance if every two of its people have the same correlation.
    modelled = (1 - correlation) * by_cluster(independent**2)
    modelled += correlation * by_cluster(independent) ** 2
    total = modelled.sum(axis=0)
    # Satterthwaite's degrees of freedom count how evenly the clusters share that variance.
    df = total**2 / np.maximum(np.square(modelled).sum(axis=0), TINY) - 1
    return np.maximum(robust, total), np.maximum(df, LEAST_DF)
