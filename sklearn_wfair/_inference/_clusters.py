"""What clusters do to an estimate's precision: design effects, correlations, degrees of freedom.

Rates, means and estimates from probabilities all come here, so that one gap has one standard error.
Let cluster u hold a share B of a subgroup's rows, and let T be their summed influence on its
estimate. For a rate q that is ``A - B q``, where A is the share that also has the event.

1. The residual is ``E = T / sqrt(1 - B)``, and ``E'E`` estimates the covariance.
2. The *design effect* is that variance over the one that independent rows would have.
3. An estimate from few clusters may be too small by chance, as may one from a subgroup that met
   none of the large clusters. So it is raised toward what all subgroups together imply.
4. The degrees of freedom count how evenly the clusters are expected to share the variance.

References
----------
Kish (1965), Survey Sampling. Bell and McCaffrey (2002), Survey Methodology 28. Satterthwaite
(1946), Biometrics Bulletin 2.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import (
    LEAST_DF,
    Counts,
    SampleDesign,
    cell_totals,
    correlation_of,
    sum_by_unit,
    sum_of_products,
)
from sklearn_wfair._inference._group_estimates import FEWEST_CLUSTERS, FEWEST_EFFECTIVE_CLUSTERS
from sklearn_wfair._typing import ROUNDING, TINY, Bools, Floats, Ints

# Dependence is held in matrices with a row and a column for every subgroup.
MAX_CLUSTERED_SUBGROUPS = 2_000
# The weight, in degrees of freedom, of what all subgroups together imply.
_PRIOR_DF = 30
# A variance under this share of one person's, over the squared size, is what rounding leaves of a
# zero.
_NEGLIGIBLE_VARIANCE = 1e-18
# Satterthwaite's number of clusters is too cautious by about this factor where sizes vary only
# mildly. There, the effective number of clusters holds the level in simulations.
_MILD_VARIATION = 1.2
# The powers of the clusters' shares that are added up, from the zeroth.
_N_POWERS = 5
# A cluster that is nearly its whole subgroup leaves only rounding error, which must not be
# enlarged.
_LEAST_REMAINDER = 0.1


@dataclass(frozen=True)
class ClusterDependence:
    """How subgroups depend on each other through the clusters that they share.

    The matrices have shape (subgroups, subgroups). ``correlation`` is that of the rates.
    ``overlap`` is ``B'B``, whose diagonal is one over the effective numbers of clusters.
    For rates, ``null_covariance`` takes its residuals from the stratum's pooled rate.
    """

    n_clusters: Ints
    df: Floats
    correlation: Floats
    overlap: Floats
    null_covariance: Floats

    def take(self, subgroups: Ints) -> "ClusterDependence":
        both = np.ix_(subgroups, subgroups)
        return ClusterDependence(
            self.n_clusters[subgroups],
            self.df[subgroups],
            self.correlation[both],
            self.overlap[both],
            self.null_covariance[both],
        )

    @property
    def effective_clusters(self) -> Floats:
        return 1 / np.diag(self.overlap)

    @property
    def are_too_few(self) -> Bools:
        too_few = self.n_clusters < FEWEST_CLUSTERS
        return too_few | (self.effective_clusters < FEWEST_EFFECTIVE_CLUSTERS)

    def shared(self, left: Ints, right: Ints) -> Floats:
        """From 0, if two subgroups have no cluster in common, to 1, if they have all alike."""
        clusters = self.effective_clusters
        return np.asarray(self.overlap[left, right] * np.sqrt(clusters[left] * clusters[right]))


@dataclass(frozen=True)
class _ClusterSums:
    """Sums over clusters. ``powers[k]`` is each subgroup's sum of ``B ** k``."""

    covariance: Floats
    overlap: Floats
    null_covariance: Floats
    powers: Floats


def design_effects(
    weighted: Counts,
    sampled: Counts,
    unit: Floats,
    squares: Floats,
    cell: Ints,
    design: SampleDesign,
) -> tuple[Floats, ClusterDependence]:
    """Each subgroup's design effect, and the subgroups' dependence.

    ``sampled`` is ``weighted`` in units of ``unit``. That and ``squares``, the sums of squared
    weights, have a column for each outcome.
    """
    sums = _add_up_clusters(weighted, sampled, unit, cell, design)
    share = sampled.rate
    row_squares = squares / (unit * sampled.size[:, None]) ** 2
    of_rows = row_squares.sum(axis=1)

    independent = row_squares[:, 0] * share**2 + row_squares[:, 1] * (1 - share) ** 2
    n_in_rarer_outcome = np.minimum(sampled.events, sampled.size - sampled.events)
    return _moderated(sums, share * (1 - share), independent, of_rows, n_in_rarer_outcome)


@dataclass(frozen=True)
class ClusteredError:
    """``size`` independent people, whose values have the variance ``spread``, are as precise."""

    effect: Floats
    size: Floats
    spread: Floats
    dependence: ClusterDependence


def clustered_error(influence: Any, leverage: Any, design: SampleDesign) -> ClusteredError:
    """The same for any K estimates. Both matrices, dense or sparse, have shape (rows, K).

    ``leverage`` is proportional to the share of each estimate that a unit of a row's weight holds.
    """
    _refuse_too_many(influence.shape[1])
    mass = np.ones(influence.shape[0]) if design.mass is None else design.mass
    weight = 1 if design.weight is None else design.weight
    leverage = leverage * (1 / np.maximum(mass @ leverage, TINY))
    share = sparse.csr_array(sum_by_unit(leverage, design))
    totals = sparse.coo_array(sum_by_unit(influence, design))
    if totals.nnz:
        totals.data /= np.sqrt(np.maximum(1 - share[totals.row, totals.col], _LEAST_REMAINDER))
    powers = [np.bincount(share.indices, share.data**k, share.shape[1]) for k in range(_N_POWERS)]
    covariance = sum_of_products(totals.tocsr())
    overlap = sum_of_products(share) + TINY * np.eye(len(covariance))
    sums = _ClusterSums(covariance, overlap, covariance, np.maximum(powers, ROUNDING))

    squares = influence * influence
    squared_leverage = leverage * leverage
    spread = (mass @ squares) / np.maximum(mass @ squared_leverage, TINY)
    independent = (mass * weight) @ squares
    of_rows = np.maximum((mass * weight) @ squared_leverage, ROUNDING)
    # The number of equal residuals that give these sums: that of the events, if they are rare.
    n_carrying = (mass @ squares) ** 2 / np.maximum(mass @ (squares * squares), TINY)
    effect, dependence = _moderated(sums, spread, independent, of_rows, n_carrying)
    size = _size_if_independent(spread, independent, of_rows) / effect
    return ClusteredError(effect, size, spread, dependence)


def _size_if_independent(spread: Floats, independent: Floats, of_rows: Floats) -> Floats:
    """The degree of freedom that the residuals lost is added back."""
    return np.asarray(
        1 + spread * np.maximum(1 - of_rows, ROUNDING) / np.maximum(independent, TINY)
    )


def _moderated(
    sums: _ClusterSums, spread: Floats, independent: Floats, of_rows: Floats, n_carrying: Floats
) -> tuple[Floats, ClusterDependence]:
    """Steps 2 to 4. ``independent`` and ``of_rows`` add up the rows' squared T and squared B."""
    # The design effect as observed, and if all of a cluster's people had the same outcome.
    largest = np.maximum(sums.powers[2] / of_rows, 1)
    is_observed = (spread > 0) & (sums.powers[2] < 1 - ROUNDING)
    size_if_independent = _size_if_independent(spread, independent, of_rows)
    observed = size_if_independent / (1 + spread / np.maximum(np.diag(sums.covariance), TINY))
    observed = np.where(is_observed, observed, largest)

    # One intracluster correlation for all: a design effect runs from 1 to the largest with it.
    informative = is_observed & (largest > 1 + ROUNDING)
    icc = _common_correlation(observed, largest, informative, sums.powers)
    powers = _with_pooled_spread(sums.powers)
    common = 1 + icc * (np.maximum(powers[2] / of_rows, 1) - 1)
    df = _degrees_of_freedom(sums.powers, powers, of_rows, icc)
    # A rare outcome says no more about the variance than it has rows.
    evidence = np.minimum(df, n_carrying)
    moderated = (evidence * observed + _PRIOR_DF * common) / (evidence + _PRIOR_DF)

    correlation = correlation_of(sums.covariance, _NEGLIGIBLE_VARIANCE * spread * of_rows**2)
    # A difference of two rates keeps the variance of about one person, however alike they are.
    correlation *= 1 - np.sqrt(np.outer(of_rows, of_rows))
    np.fill_diagonal(correlation, 1)
    n_clusters = np.rint(sums.powers[0]).astype(np.intp)
    dependence = ClusterDependence(n_clusters, df, correlation, sums.overlap, sums.null_covariance)
    return np.maximum(observed, moderated), dependence


def _add_up_clusters(
    weighted: Counts, sampled: Counts, unit: Floats, cell: Ints, design: SampleDesign
) -> _ClusterSums:
    n_subgroups = len(weighted.size)
    _refuse_too_many(n_subgroups)
    covariance, overlap, null_covariance = np.zeros((3, n_subgroups, n_subgroups))
    powers = np.zeros((_N_POWERS, n_subgroups))
    per_other, per_event = (1 / (unit * sampled.size[:, None])).T
    for block in cell_totals(cell, n_subgroups, design):
        at = block.subgroup
        event_share = block.events * per_event[at]
        share = event_share + (block.mass - block.events) * per_other[at]
        residual = event_share - share * sampled.rate[at]
        residual /= np.sqrt(np.maximum(1 - share, ROUNDING))
        covariance += block.products(residual)
        overlap += block.products(share)
        from_pooled = block.events - block.mass * weighted.pooled_rate[at]
        null_covariance += block.products(from_pooled)
        squared = share * share
        powers[0] += block.column_products(np.sign(share), np.sign(share), n_subgroups)
        powers[3] += block.column_products(squared, share, n_subgroups)
        powers[4] += block.column_products(squared, squared, n_subgroups)
    powers[1] = 1
    powers[2] = np.diag(overlap)
    null_covariance /= np.outer(weighted.size, weighted.size)
    return _ClusterSums(covariance, overlap, null_covariance, powers)


def _common_correlation(
    observed: Floats, largest: Floats, informative: Bools, powers: Floats
) -> float:
    """The subgroups' mean intracluster correlation, each weighted by its precision."""
    if not informative.any():
        return 0.0
    span = largest[informative] - 1
    own = ((observed[informative] - 1) / span).clip(0, 1)
    df = np.maximum(1 / powers[2, informative] - 1, LEAST_DF)
    # A design effect's relative variance is 2 / df, so that the precision depends on the answer.
    first_guess = np.average(own, weights=df * span / largest[informative])
    precision = df * (span / (1 + first_guess * span)) ** 2
    return float(np.average(own, weights=precision))


def _with_pooled_spread(powers: Floats) -> Floats:
    """The sums of powers, if each subgroup's cluster sizes varied as much as all subgroups' do."""
    n_clusters = powers[0]
    # With sizes relative to the subgroup's mean, the sum of B ** k is this times their mean power.
    if_equal = n_clusters ** (1 - np.arange(_N_POWERS))[:, None]
    pooled = (powers / if_equal) @ n_clusters / n_clusters.sum()
    return np.asarray(np.maximum(powers, pooled[:, None] * if_equal))


def _degrees_of_freedom(own: Floats, pooled: Floats, of_rows: Floats, icc: float) -> Floats:
    """Satterthwaite's, if a cluster's variance is ``(1 - icc) B of_rows + icc B^2``."""
    linear = (1 - icc) * of_rows

    def n_contributing(powers: Floats) -> Floats:
        total = linear + icc * powers[2]
        squares = linear**2 * powers[2] + 2 * linear * icc * powers[3] + icc**2 * powers[4]
        return np.asarray(total**2 / squares)

    n_clusters = np.minimum(n_contributing(own), n_contributing(pooled))
    n_clusters = np.minimum(n_clusters * _MILD_VARIATION, 1 / own[2])
    return np.asarray(np.maximum(n_clusters - 1, LEAST_DF))


def _refuse_too_many(n_subgroups: int) -> None:
    if n_subgroups > MAX_CLUSTERED_SUBGROUPS:
        raise ValueError(
            f"The groups and control values form {n_subgroups:,} combinations; with clusters, at "
            f"most {MAX_CLUSTERED_SUBGROUPS:,} can be compared. Bin them more coarsely."
        )
