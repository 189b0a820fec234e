"""The sampling error of one smooth estimate for each subgroup, under any design.

A *unit* is a cluster or, without clusters, a person. Its *total* is its people's weighted influence
on one subgroup's estimate. An estimate is drawn toward its own units, so each total is divided by
``sqrt(1 - leverage)``. For a mean this gives the usual ``n - 1``, and for an AUC DeLong's variance.

References
----------
Bell and McCaffrey (2002), Survey Methodology 28.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import ScoredRows, sum_by_unit
from sklearn_wfair._inference._clusters import ClusterDependence, clustered_error
from sklearn_wfair._inference._group_estimates import FEWEST_EFFECTIVE_CLUSTERS
from sklearn_wfair._typing import TINY, Array, Floats, Ints

# A unit that is nearly its whole subgroup leaves only rounding error, which must not be enlarged.
_LARGEST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Influence:
    """Each subgroup's ``value``, and for one unit of each row's weight its ``influence`` on that
    value and its ``leverage``, the share of the value that it decides."""

    value: Floats
    influence: Floats
    leverage: Floats


@dataclass(frozen=True)
class SharedClusters:
    """``coskewness`` sums the squares of the first subgroup's totals times the second's totals."""

    dependence: ClusterDependence
    coskewness: Floats

    def take(self, subgroups: Ints) -> "SharedClusters":
        both = np.ix_(subgroups, subgroups)
        return SharedClusters(self.dependence.take(subgroups), self.coskewness[both])

    def third_cumulant(self, high: Ints, low: Ints, ratio: Floats | float) -> Floats:
        """That of ``ratio * value[high] - value[low]``."""
        sums = self.coskewness
        own = ratio**3 * sums[high, high] - sums[low, low]
        return np.asarray(own - 3 * ratio**2 * sums[high, low] + 3 * ratio * sums[low, high])


@dataclass(frozen=True)
class SamplingError:
    """For each subgroup, the sums of its units' totals to the second, third and fourth power.

    ``n_units`` is the effective number of units, and ``size`` the number of independent, equally
    weighted people that would be as precise. With clusters, ``least_variance`` is the variance
    that this size implies.
    """

    variance: Floats
    third: Floats
    fourth: Floats
    n_units: Floats
    size: Floats
    clusters: SharedClusters | None
    least_variance: Floats


def sampling_error(estimate: Influence, rows: ScoredRows) -> SamplingError:
    design = rows.design
    n_subgroups = rows.n_subgroups

    # List the units, which are people or clusters, with the total and the leverage of each.
    if design.clusters is None:
        total = _times(estimate.influence, design.weight)
        leverage = _times(estimate.leverage, design.weight)
    else:
        table = _cluster_table(estimate, rows)
        total = table.data.real
        leverage = table.data.imag
    total = total / np.sqrt(1 - np.minimum(leverage, _LARGEST_LEVERAGE))

    def add_up(values: Floats) -> Floats:
        if design.clusters is None:
            return rows.subgroup_sum(_times(values, design.counts))
        return np.asarray(np.bincount(table.indices, values, n_subgroups), np.float64)

    square = total * total
    variance = add_up(square)
    n_units = np.maximum(add_up(leverage) ** 2 / np.maximum(add_up(leverage**2), TINY), 1)

    third = add_up(square * total)
    fourth = add_up(square * square)
    if design.clusters is None:
        size = _effective_size(estimate, rows, variance, n_units)
        return SamplingError(variance, third, fourth, n_units, size, None, variance)

    def as_table(values: Floats) -> sparse.csr_array:
        return sparse.csr_array((values, table.indices, table.indptr), table.shape)

    found = clustered_error(
        _by_row(estimate.influence, rows), _by_row(estimate.leverage, rows), design
    )
    clusters = SharedClusters(found.dependence, (as_table(square).T @ as_table(total)).toarray())
    size = np.clip(found.size, 1, rows.subgroup_people)
    least_variance = found.spread / np.maximum(found.size - 1, 1)
    return SamplingError(variance, third, fourth, n_units, size, clusters, least_variance)


def _by_row(values: Array, rows: ScoredRows) -> sparse.csr_array:
    """Each row's value in the column of its subgroup."""
    layout = values, rows.subgroup, np.arange(len(values) + 1)
    return sparse.csr_array(layout, (len(values), rows.n_subgroups))


def _times(values: Floats, factor: Array | None) -> Floats:
    return values if factor is None else values * factor


def _cluster_table(estimate: Influence, rows: ScoredRows) -> sparse.csr_array:
    """Clusters by subgroups, with totals as the real part and leverages as the imaginary part.

    One complex table adds up both, and gives them the same stored entries.
    """
    by_row = _by_row(estimate.influence + 1j * estimate.leverage, rows)
    return sparse.csr_array(sum_by_unit(by_row, rows.design))


def _effective_size(
    estimate: Influence, rows: ScoredRows, variance: Floats, n_units: Floats
) -> Floats:
    people = rows.subgroup_people
    if rows.design.is_simple:
        return people
    of_one_person = rows.subgroup_mass * rows.subgroup_sum(rows.mass * estimate.influence**2)
    has_variance = (variance > 0) & (n_units >= FEWEST_EFFECTIVE_CLUSTERS)
    size = np.divide(of_one_person, variance, out=n_units.copy(), where=has_variance)
    return np.clip(size, 1, people)
