"""What a scan works on: rows, and subgroups of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import (
    Estimates,
    SampleDesign,
    df_discount,
    intracluster_correlation,
    scale_odds,
)
from sklearn_wfair._subgroups._weights import weights_by_outcome
from sklearn_wfair._typing import TINY, Bools, Floats, Ints

# The level at which few clusters are allowed for. Smaller ones cost power, and were not needed.
_STUDENT_LEVEL = 0.02


@dataclass(frozen=True)
class SubgroupFamily:
    """Each row's ``profile``, and each subgroup's profiles as a row of the sparse ``members``.

    ``has_cutoff`` says that these subgroups depend on a cut-off that the scan itself chooses.
    """

    profile: Ints
    members: Any
    has_cutoff: bool = False

    @classmethod
    def of_parts(cls, part: Ints, n_parts: int) -> Self:
        """One subgroup for each part of a partition."""
        return cls(part, sparse.eye_array(n_parts, format="csr"))

    @property
    def n_subgroups(self) -> int:
        return int(self.members.shape[0])

    @property
    def n_profiles(self) -> int:
        return int(self.members.shape[1])

    def by_profile(self, values: Floats | Ints | None) -> Floats:
        """The sum of the rows' values in each profile. None counts the rows."""
        return np.bincount(self.profile, values, self.n_profiles).astype(np.float64)

    def by_outcome(self, values: Floats | Ints | None, event: Bools) -> Floats:
        """The same sums with shape (profiles, 2): without the event, and with it."""
        sums = np.bincount(2 * self.profile + event, values, 2 * self.n_profiles)
        return sums.reshape(-1, 2).astype(np.float64)

    def spread(self, values: Floats) -> Any:
        """A sparse matrix of shape (rows, profiles), with each row's value under its profile."""
        n_rows = len(self.profile)
        entries = values, self.profile, np.arange(n_rows + 1)
        return sparse.csr_array(entries, (n_rows, self.n_profiles))

    def rows_of(self, subgroup: int) -> Bools:
        is_member = np.zeros(self.n_profiles, dtype=bool)
        is_member[self.members[[subgroup]].indices] = True
        return is_member[self.profile]


@dataclass(frozen=True)
class ScanRows:
    """The rows among which one rate is compared. Each has a positive mass.

    With weights, ``expected_weight`` of shape (rows, 2) is what each row would weigh without the
    event, and with it.
    """

    event: Bools
    design: SampleDesign
    expected_weight: Floats | None

    @classmethod
    def read(
        cls, event: Bools, design: SampleDesign, family: SubgroupFamily, values: list[Ints]
    ) -> Self:
        """``values`` holds, for each attribute, its code in each profile of ``family``."""
        design = design.normalized()
        if design.weight is None:
            return cls(event, design, None)
        return cls(event, design, weights_by_outcome(event, design, family.profile, values))

    @cached_property
    def people(self) -> Floats:
        counts = self.design.counts
        return np.ones(len(self.event)) if counts is None else counts.astype(np.float64)

    @cached_property
    def correlation(self) -> float:
        """The correlation of two sampled people's events in one cluster."""
        return intracluster_correlation(self.event, self.people, self.design.clusters)

    @cached_property
    def null_rate(self) -> float:
        """The share of sampled people with the event, for null tables.

        Where sampling by outcome differs between subgroups, so does that share. The one nearest
        to a half then stands for all, since scores get largest there.
        """
        sampled = float(np.average(self.event, weights=self.people))
        if self.expected_weight is None:
            return sampled
        odds_factor = self.expected_weight[:, 0] / self.expected_weight[:, 1]
        if np.allclose(odds_factor, odds_factor[0]):
            return sampled
        overall = np.asarray(np.average(self.event, weights=self.design.mass))
        shares = scale_odds(overall, odds_factor)
        return float(np.clip(0.5, min(shares.min(), sampled), max(shares.max(), sampled)))

    @cached_property
    def design_effect(self) -> float:
        """What clusters multiply the whole rate's variance by, allowing for their being few."""
        design = self.design
        rate = np.average(self.event, weights=design.mass)
        influence = (self.event - rate)[:, None]
        value = np.array([rate])
        clustered = Estimates.from_influence(value, influence, design)
        independent = Estimates.from_influence(value, influence, replace(design, clusters=None))
        effect = clustered.covariance[0] / np.maximum(independent.covariance[0], TINY)
        return float((effect / df_discount(clustered.df, _STUDENT_LEVEL))[0])

    @cached_property
    def outcome_free_design(self) -> SampleDesign:
        """The design with each weight moved halfway to what the other outcome would have given."""
        design = self.design
        if design.weight is None or self.expected_weight is None:
            return design
        factor = np.sqrt(self.expected_weight[:, 0] / self.expected_weight[:, 1])
        weight = np.where(self.event, design.weight * factor, design.weight / factor)
        return SampleDesign(design.counts, weight, design.clusters)
