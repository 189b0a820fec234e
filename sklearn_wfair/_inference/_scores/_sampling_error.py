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

from sklearn_wfair._estimates import ScoredRows, correlation_of, sum_by_unit, sum_of_products
from sklearn_wfair._inference._group_estimates import FEWEST_CLUSTERS, FEWEST_EFFECTIVE_CLUSTERS
from sklearn_wfair._typing import TINY, Array, Bools, Floats, Ints

# Dependence is held in matrices with a row and a column for every subgroup.
_MAX_CLUSTERED_SUBGROUPS = 2_000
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
    """How the subgroups' estimates depend on each other. Matrices are subgroups by subgroups.

    ``overlap`` runs from 0, for no cluster in common, to 1, for all clusters alike.
    ``coskewness`` sums the squares of the first subgroup's totals times the second's totals.
    """

    correlation: Floats
    overlap: Floats
    coskewness: Floats
    are_too_few: Bools

    def take(self, subgroups: Ints) -> "SharedClusters":
        both = np.ix_(subgroups, subgroups)
        return SharedClusters(
            self.correlation[both],
            self.overlap[both],
            self.coskewness[both],
            self.are_too_few[subgroups],
        )

    def third_cumulant(self, high: Ints, low: Ints, ratio: Floats | float) -> Floats:
        """That of ``ratio * value[high] - value[low]``."""
        sums = self.coskewness
        own = ratio**3 * sums[high, high] - sums[low, low]
        return np.asarray(own - 3 * ratio**2 * sums[high, low] + 3 * ratio * sums[low, high])


@dataclass(frozen=True)
class SamplingError:
    """For each subgroup, the sums of its units' totals to the second, third and fourth power.

    ``n_units`` is the effective number of units, and ``size`` the number of independent, equally
    weighted people that would be as precise.
    """

    variance: Floats
    third: Floats
    fourth: Floats
    n_units: Floats
    size: Floats
    clusters: SharedClusters | None


def sampling_error(estimate: Influence, rows: ScoredRows) -> SamplingError:
    design = rows.design
    n_subgroups = rows.n_subgroups

    # List the units: the subgroup, total and leverage of each, and how many there are like it.
    if design.clusters is None:
        subgroup = rows.subgroup
        copies = design.counts
        total = _times(estimate.influence, design.weight)
        leverage = _times(estimate.leverage, design.weight)
    else:
        table = _cluster_table(estimate, rows)
        subgroup = table.indices
        copies = None
        total = table.data.real
        leverage = table.data.imag
    total = total / np.sqrt(1 - np.minimum(leverage, _LARGEST_LEVERAGE))

    def add_up(values: Floats) -> Floats:
        return np.asarray(np.bincount(subgroup, _times(values, copies), n_subgroups), np.float64)

    square = total * total
    variance = add_up(square)
    n_units = np.maximum(add_up(leverage) ** 2 / np.maximum(add_up(leverage**2), TINY), 1)

    clusters = None
    if design.clusters is not None:

        def as_table(values: Floats) -> sparse.csr_array:
            return sparse.csr_array((values, table.indices, table.indptr), table.shape)

        # A difference of two estimates keeps the variance of about one unit, however alike.
        correlation = correlation_of(sum_of_products(as_table(total)))
        correlation *= 1 - np.outer(n_units + 1, n_units + 1) ** -0.5
        overlap = correlation_of(sum_of_products(as_table(leverage)))
        coskewness = (as_table(square).T @ as_table(total)).toarray()
        too_few = np.bincount(subgroup, minlength=n_subgroups) < FEWEST_CLUSTERS
        too_few |= n_units < FEWEST_EFFECTIVE_CLUSTERS
        clusters = SharedClusters(correlation, overlap, coskewness, too_few)

    return SamplingError(
        variance=variance,
        third=add_up(square * total),
        fourth=add_up(square * square),
        n_units=n_units,
        size=_effective_size(estimate, rows, variance, n_units),
        clusters=clusters,
    )


def _times(values: Floats, factor: Array | None) -> Floats:
    return values if factor is None else values * factor


def _cluster_table(estimate: Influence, rows: ScoredRows) -> sparse.csr_array:
    """Clusters by subgroups, with totals as the real part and leverages as the imaginary part.

    One complex table adds up both, and gives them the same stored entries.
    """
    if rows.n_subgroups > _MAX_CLUSTERED_SUBGROUPS:
        raise ValueError(
            f"The groups and control values form {rows.n_subgroups:,} combinations; with clusters, "
            f"at most {_MAX_CLUSTERED_SUBGROUPS:,} can be compared. Bin them more coarsely."
        )
    n_rows = len(rows.score)
    layout = (estimate.influence + 1j * estimate.leverage, rows.subgroup, np.arange(n_rows + 1))
    by_row = sparse.csr_array(layout, (n_rows, rows.n_subgroups))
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
