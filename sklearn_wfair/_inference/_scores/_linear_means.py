"""Groups' means to which every row contributes, as where groups are estimated.

The rows that two groups share correlate their means, just as shared clusters do. So the tests for
plain means apply, with their guards for a variance that rests on few rows.
"""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._estimates import Estimates, SampleDesign, Strata, sum_by_unit
from sklearn_wfair._inference._clusters import ClusterDependence, clustered_error
from sklearn_wfair._inference._scores._means import (
    FOR_AMOUNTS,
    FOR_EVENTS,
    GroupMeans,
    PooledResiduals,
    carrying_units,
    guarded_means,
)
from sklearn_wfair._inference._scores._sampling_error import SamplingError, SharedClusters
from sklearn_wfair._typing import TINY, Floats


@dataclass(frozen=True)
class _Layout:
    strata: Strata
    subgroup_people: Floats
    group: None = None


def linear_means(
    value: Floats,
    loading: Floats,
    influence: Floats,
    outcome: Floats,
    strata: Strata,
    design: SampleDesign,
    *,
    are_events: bool,
) -> GroupMeans:
    """A unit of a row's weight adds ``loading`` times its ``outcome`` to each of the K means.

    ``loading`` and ``influence`` have shape (rows, K).
    """
    copies = np.ones(len(outcome)) if design.counts is None else design.counts
    weight = np.ones((len(outcome), 1)) if design.weight is None else design.weight[:, None]
    squared = (loading * weight) ** 2
    of_rows = np.maximum(copies @ squared, TINY)
    # How many equally weighted people would carry a mean as these loadings do.
    n_units = np.maximum(carrying_units(of_rows, copies @ squared**2), 1)

    estimates = Estimates.from_influence(value, influence, design)
    variance = np.diag(estimates.covariance) * n_units / np.maximum(n_units - 1, 1)
    overlap = np.eye(len(value)) / len(outcome)
    many = np.full(len(value), len(outcome))
    dependence = ClusterDependence(
        many, n_units, estimates.correlation, overlap, estimates.covariance
    )
    totals = influence * weight
    if design.clusters is not None:
        found = clustered_error(influence, loading**2, design)
        dependence = found.dependence
        variance = found.effect * (copies @ totals**2) * n_units / np.maximum(n_units - 1, 1)
        of_rows = of_rows * found.effect
        totals = sum_by_unit(influence, design)
    times = copies[:, None] if design.clusters is None else 1
    coskewness = (times * totals**2).T @ totals
    error = SamplingError(
        variance=variance,
        third=np.diag(coskewness),
        fourth=(times * totals**4).sum(axis=0),
        n_units=n_units,
        size=1 / of_rows,
        clusters=SharedClusters(dependence, coskewness),
        least_variance=variance,
    )

    # What each mean's variance and skewness would be if its people were like everyone counted.
    is_counted = np.array(
        [(loading[:, strata.stratum == at] != 0).any(axis=1) for at in range(len(strata.first))]
    )
    share = is_counted * (copies * weight[:, 0])
    share = share / np.maximum(share.sum(axis=1, keepdims=True), TINY)
    deviation = outcome - (share @ outcome)[:, None]
    second, third, fourth = ((share * deviation**k).sum(axis=1)[strata.stratum] for k in (2, 3, 4))
    slope = (
        third
        / np.maximum(second, TINY)
        * (copies @ (squared * loading * weight))
        / np.maximum(copies @ squared, TINY)
    )
    pooled = PooledResiduals(
        second * of_rows, slope, slope, n_units * carrying_units(second, fourth)
    )
    guard = FOR_EVENTS if are_events else FOR_AMOUNTS
    layout = _Layout(strata, np.maximum(1 / of_rows, 1))
    return guarded_means(
        value,
        error,
        pooled,
        layout,
        floor=-np.inf,
        guard=guard,
        shared_skewness=guard.hidden_skewness,
    )
