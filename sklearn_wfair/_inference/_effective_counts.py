"""Effective counts: weighted or clustered rows, restated as independent people.

1. Divide each subgroup's weight with, and without, the event by that outcome's unit weight
   (``_unit_weights``). The two results behave like a binomial sample, whose odds are the true odds
   times a known factor.
2. With clusters, divide both by the subgroup's design effect (``_clusters``).

If rows were sampled by their outcome, one effective size cannot serve both outcomes. A weighted
total S of rows that arrive independently has the variance ``w S``, where the *unit weight* w is
``sum(weight^2) / sum(weight)``. So ``S / w`` behaves like a Poisson count.

A small subgroup may have met none of the heavy rows that it could have, or no row of an outcome at
all. Its unit weight is therefore raised toward that of the same outcome in all subgroups.
"""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._estimates import Counts, SampleDesign, welch_df
from sklearn_wfair._inference._clusters import ClusterDependence, design_effects
from sklearn_wfair._typing import TINY, Array, Floats, Ints

# A cell with fewer effective rows than this takes the common unit weight in full. With more, the
# absence of heavy rows is evidence, and its own counts for more and more.
_ROWS_TO_TRUST = 10


@dataclass(frozen=True)
class EffectiveCounts(Counts):
    """The weighted rates, with the sizes of independent samples that would be as precise.

    Those sizes hold at the observed rates alone, so tests and intervals use :attr:`sampled`.
    ``mass`` is each subgroup's total weight, and ``kish`` Kish's size from the weights alone.
    ``caution`` is the factor by which raising a small subgroup's unit weights raised its variance.
    """

    binomial: Counts
    unit_odds: Floats
    mass: Floats
    kish: Floats
    caution: Floats
    clusters: ClusterDependence | None

    @property
    def sampled(self) -> Counts:
        return self.binomial

    @property
    def odds_factor(self) -> Floats:
        return self.unit_odds

    def take(self, subgroups: Ints) -> "EffectiveCounts":
        plain = super().take(subgroups)
        return EffectiveCounts(
            plain.stratum,
            plain.size,
            plain.events,
            self.binomial.take(subgroups),
            self.unit_odds[subgroups],
            self.mass[subgroups],
            self.kish[subgroups],
            self.caution[subgroups],
            self.clusters and self.clusters.take(subgroups),
        )


def effective_counts(weighted: Counts, cell: Ints, design: SampleDesign) -> EffectiveCounts:
    """``cell`` is ``2 * subgroup + event`` for each row, or twice the number of subgroups."""
    n_subgroups = len(weighted.size)
    mass = np.column_stack([weighted.size - weighted.events, weighted.events]).astype(np.float64)
    squares = mass
    unit = as_observed = np.ones_like(mass)
    if design.weight is not None:
        assert design.mass is not None
        squares = _sum_by_cell(cell, design.mass * design.weight, n_subgroups)
        mass = np.where(squares > 0, mass, 0)  # The subtraction above may leave a rounding error.
        unit, as_observed = unit_weights(mass, squares)
    rows = mass / unit
    sampled = Counts(weighted.stratum, rows.sum(axis=1), rows[:, 1])

    clusters = None
    if design.clusters is not None:
        effect, clusters = design_effects(weighted, sampled, unit, squares, cell, design)
        sampled = Counts(weighted.stratum, sampled.size / effect, sampled.events / effect)

    odds_factor = unit[:, 0] / unit[:, 1]
    size = equivalent_size(sampled.size, odds_factor, weighted.rate)
    kish = weighted.size**2 / squares.sum(axis=1)
    # A rate's variance weighs each outcome's unit weight by the other outcome's share.
    other_share = np.column_stack([weighted.pooled_rate, 1 - weighted.pooled_rate])
    caution = (unit * other_share).sum(axis=1) / (as_observed * other_share).sum(axis=1)
    return EffectiveCounts(
        stratum=weighted.stratum,
        size=size,
        events=size * weighted.rate,
        binomial=sampled,
        unit_odds=odds_factor,
        mass=weighted.size,
        kish=kish,
        caution=caution,
        clusters=clusters,
    )


def equivalent_size(sampled_size: Array, odds_factor: Floats, rate: Floats) -> Floats:
    """The size of a plain sample whose rate is as precise, if ``rate`` is true (delta method)."""
    return np.asarray(sampled_size * odds_factor / (1 + rate * (odds_factor - 1)) ** 2)


def size_at(counts: Counts, which: Ints | slice, rate: Floats) -> Array:
    """The effective sizes of these subgroups, if their true rates are ``rate``."""
    if not depends_on_outcome(counts):
        return counts.size[which]
    return equivalent_size(counts.sampled.size[which], counts.odds_factor[which], rate)


def depends_on_outcome(counts: Counts) -> bool:
    """Whether rows with and without the event have different unit weights."""
    return isinstance(counts, EffectiveCounts) and bool((counts.odds_factor != 1).any())


def _sum_by_cell(cell: Ints, values: Floats, n_subgroups: int) -> Array:
    return np.bincount(cell, values, 2 * n_subgroups)[: 2 * n_subgroups].reshape(-1, 2)


def cluster_dependence(counts: Counts) -> ClusterDependence | None:
    return counts.clusters if isinstance(counts, EffectiveCounts) else None


def pair_correlation(counts: Counts, left: Ints, right: Ints) -> Floats | float:
    clusters = cluster_dependence(counts)
    return 0.0 if clusters is None else clusters.correlation[left, right]


def pair_df(counts: Counts, left: Ints, right: Ints) -> Floats | None:
    """The degrees of freedom of two rates' difference; None without clusters."""
    clusters = cluster_dependence(counts)
    if clusters is None:
        return None
    share = counts.size[right] / (counts.size[left] + counts.size[right])
    return welch_df(share, clusters.df[left], clusters.df[right], clusters.shared(left, right))


def unit_weights(mass: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """The raised unit weights, and those that are raised only in a cell without rows.

    All arrays have shape (subgroups, 2). ``mass`` and ``squares`` add up weights and their squares.
    """
    own = squares / np.maximum(mass, TINY)
    n_effective = mass / np.maximum(own, TINY)

    # 1. Put all subgroups' weights on one scale. Oversampling a group must not cost the others.
    scale = _subgroup_scales(own, n_effective)[:, None]

    # 2. Find each outcome's unit weight over all subgroups, or the other's if it never occurs.
    pooled_mass = (mass / scale).sum(axis=0)
    pooled = (squares / scale**2).sum(axis=0) / np.maximum(pooled_mass, TINY)
    common = scale * np.where(pooled_mass > 0, pooled, pooled[::-1])

    # 3. Raise each cell's own toward that, by less the more rows it has.
    doubt = np.minimum(_ROWS_TO_TRUST * common / np.maximum(mass, common), 1)
    raised = own + doubt * np.maximum(common - own, 0)
    return raised, np.where(mass > 0, own, common)


def _subgroup_scales(own: Floats, n_effective: Floats) -> Floats:
    """Fit ``log(own) = subgroup + outcome`` by weighted least squares, and give the first part."""
    log_own = np.log(np.where(n_effective > 0, own, 1))

    # Only subgroups with both outcomes say how the outcomes' weights differ.
    precision = n_effective.prod(axis=1) / n_effective.sum(axis=1)
    if precision.any():
        difference = np.average(log_own[:, 1] - log_own[:, 0], weights=precision)
    else:
        difference = 0.0
    without_outcome = log_own - [0, difference]
    return np.asarray(np.exp(np.average(without_outcome, axis=1, weights=n_effective)))
