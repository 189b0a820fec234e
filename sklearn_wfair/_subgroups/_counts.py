"""Weighted or clustered subgroups, restated as counts of independent people.

One effective size cannot serve when rows with and without the event have different weights, so the
two outcomes are kept apart. An outcome's mass S has about the variance ``S * unit``, where ``unit``
is ``sum(w^2) / sum(w)``. ``S / unit`` is then treated as a Poisson count. Clusters multiply both
units by the *design effect*: the variance of the subgroup's rate less the rest's, over what it
would be among independent people.

Each of these is taken from a model, and raised to the subgroup's own estimate if that is larger.
An estimate alone is often far too small, just where a small subgroup looks extreme.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sklearn_wfair._subgroups._cluster_totals import ClusterTotals
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair._typing import TINY, Bools, Floats, Ints

# Shared clusters can cancel most of a variance, but an estimate of "nearly all" is not trusted.
_LEAST_DESIGN_EFFECT = 0.25
# A difference of two sums that is this small beside them is rounding, and stands for zero.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class OutcomeCounts:
    """For some sets of rows: each outcome's ``mass``, and the mass of one effective person.

    Both have shape (sets, 2): without the event, and with it.
    """

    mass: Floats
    unit: Floats

    @classmethod
    def concatenate(cls, parts: Sequence["OutcomeCounts"]) -> "OutcomeCounts":
        mass = np.concatenate([part.mass for part in parts])
        return cls(mass, np.concatenate([part.unit for part in parts]))

    def take(self, sets: Ints | Bools) -> "OutcomeCounts":
        return OutcomeCounts(self.mass[sets], self.unit[sets])

    @property
    def total(self) -> Floats:
        return self.mass[:, 0] + self.mass[:, 1]

    @property
    def rate(self) -> Floats:
        return self.mass[:, 1] / np.maximum(self.total, TINY)

    @property
    def effective(self) -> Floats:
        return self.mass / self.unit

    @property
    def odds_factor(self) -> Floats:
        """The odds of the event in the effective counts, over its true odds."""
        return self.unit[:, 0] / self.unit[:, 1]

    def variance_at(self, rate: Floats) -> Floats:
        """The variance of :attr:`rate`, if this is the true rate."""
        unit = rate * self.unit[:, 0] + (1 - rate) * self.unit[:, 1]
        return rate * (1 - rate) * unit / np.maximum(self.total, TINY)


def inside_and_rest(family: SubgroupFamily, by_profile: Floats) -> tuple[Floats, Floats]:
    """Sums over each subgroup's profiles, and over all the others."""
    whole = by_profile.sum(axis=0)
    inside = family.members @ by_profile
    rest = whole - inside
    return inside, np.where(rest > _ROUNDING * whole, rest, 0)


def count_subgroups(rows: ScanRows, family: SubgroupFamily) -> tuple[OutcomeCounts, OutcomeCounts]:
    """The counts of each subgroup, and of its rest."""
    design = rows.design
    masses = inside_and_rest(family, family.by_outcome(design.mass, rows.event))
    squares = masses
    units = [np.ones_like(mass) for mass in masses]
    if rows.expected_weight is not None:
        assert design.mass is not None
        assert design.weight is not None
        squares = inside_and_rest(
            family, family.by_outcome(design.mass * design.weight, rows.event)
        )
        expected_squares = inside_and_rest(
            family, family.spread(design.mass).T @ rows.expected_weight
        )
        units = list(map(_unit, masses, squares, expected_squares))

    inside, rest = map(OutcomeCounts, masses, units)
    if design.clusters is None:
        return inside, rest
    effect = _design_effect(rows, family, inside, rest, squares)[:, None]
    return (
        OutcomeCounts(inside.mass, inside.unit * effect),
        OutcomeCounts(rest.mass, rest.unit * effect),
    )


def modelled_design_effect(totals: ClusterTotals, correlation: float) -> Floats:
    """The design effect if any two people in a cluster have this correlation."""
    family = totals.family
    design = totals.design
    mass = design.mass
    squares = mass if design.weight is None or mass is None else mass * design.weight
    size, rest_size = np.maximum(inside_and_rest(family, family.by_profile(mass)), TINY)
    own_squares, rest_squares = inside_and_rest(family, family.by_profile(squares))
    if_independent = own_squares / size**2 + rest_squares / rest_size**2
    # If a cluster's people were identical, each would add the same residual.
    if_identical = totals.variance(1 / size[:, None], -1 / rest_size[:, None])
    effect = 1 - correlation + correlation * if_identical / if_independent
    return np.asarray(np.maximum(effect, _LEAST_DESIGN_EFFECT))


def _unit(mass: Floats, squares: Floats, expected_squares: Floats) -> Floats:
    """The modelled units, both raised if the rows' own weights give their rate more variance."""
    total = np.maximum(mass.sum(axis=1, keepdims=True), TINY)
    modelled = np.maximum(expected_squares / total, TINY)
    # An outcome's residual is the other outcome's share.
    squared_residual = (mass[:, ::-1] / total) ** 2
    own_variance = (squares * squared_residual).sum(axis=1)
    modelled_variance = (mass * modelled * squared_residual).sum(axis=1)
    excess = np.maximum(own_variance / np.maximum(modelled_variance, TINY), 1)
    # As in the audit, a size that comes from a variance is one person larger than it implies.
    size = np.maximum((mass / modelled).sum(axis=1), 1)
    excess = np.maximum(size / (size / excess + 1), 1)
    return np.asarray(modelled * excess[:, None])


def _design_effect(
    rows: ScanRows,
    family: SubgroupFamily,
    inside: OutcomeCounts,
    rest: OutcomeCounts,
    squares: tuple[Floats, Floats],
) -> Floats:
    design = rows.design
    totals = outcome_free = unweighted = ClusterTotals(family, design, rows.event)
    if design.weight is not None:
        outcome_free = ClusterTotals(family, rows.outcome_free_design, rows.event)
        unweighted = ClusterTotals(family, replace(design, weight=None), rows.event)
    modelled = modelled_design_effect(outcome_free, rows.correlation)
    # A subgroup that happens to hold none of the large clusters could have held some.
    could_have = 1 + (rows.design_effect - 1) * _membership_correlation(unweighted)
    modelled = np.maximum(modelled, could_have)

    # The influence of a unit of mass on the difference in rates, for each side and outcome.
    outcomes = np.array([0.0, 1.0])
    own_influence = (outcomes - inside.rate[:, None]) / inside.total[:, None]
    rest_influence = (rest.rate[:, None] - outcomes) / rest.total[:, None]
    clustered = totals.variance(own_influence, rest_influence)
    independent = (squares[0] * own_influence**2 + squares[1] * rest_influence**2).sum(axis=1)

    # Add the variance that the model misses. A rate near 0 or 1 shows next to none, so the
    # addition is measured against the variance under the null where that is larger.
    pooled = (inside.mass[:, 1] + rest.mass[:, 1]) / (inside.total + rest.total)
    under_null = inside.variance_at(pooled) + rest.variance_at(pooled)
    missed = np.maximum(clustered - modelled * independent, 0)
    return np.asarray(modelled + missed / np.maximum(np.maximum(independent, under_null), TINY))


def _membership_correlation(unweighted: ClusterTotals) -> Floats:
    """1 if a subgroup takes whole clusters, and about 0 if it takes people regardless of them."""
    family = unweighted.family
    design = unweighted.design
    assert design.clusters is not None
    people = np.ones(len(family.profile)) if design.counts is None else design.counts

    # Count the ordered pairs of two people in one cluster, by where they belong.
    n_mates = np.bincount(design.clusters, people)[design.clusters] - 1
    first_inside, first_outside = inside_and_rest(family, family.by_profile(people * n_mates))
    inside = np.ones((family.n_subgroups, 1))
    squared_sizes = unweighted.variance(inside, np.zeros_like(inside))
    both_inside = squared_sizes - family.members @ family.by_profile(people)
    split = first_inside - both_inside

    # On each side, the chance that another person of one's cluster is on the other side.
    leaves_inside = split / np.maximum(first_inside, 1)
    leaves_outside = split / np.maximum(first_outside, 1)
    return np.asarray(1 - leaves_inside - leaves_outside)
