"""The rows of an adjustment in a canonical form, and their folds.

Identical rows are merged, and all are sorted by a hash of their covariates. The folds, and so the
result, then depend on no seed, and on no order of rows or columns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import (
    Covariate,
    combined,
    hash_totals,
    rounded_bits,
    row_hashes,
    scrambled,
    with_rounded_weights,
)
from sklearn_wfair._typing import Floats, Ints

# Small samples get more folds, so that each learner sees most of them.
_MANY_ROWS = 20_000
_FOLDS_FOR_FEW = 4
_FOLDS_FOR_MANY = 2


@dataclass(frozen=True)
class MergedRows:
    """``source`` has one of the given rows for each merged one, and ``merged`` the reverse."""

    source: Ints
    merged: Ints
    covariates: list[Covariate]
    people: Ints
    mass: Floats
    clusters: Ints | None

    @classmethod
    def of(
        cls, covariates: list[Covariate], group: Ints, outcome: Floats, design: SampleDesign
    ) -> Self:
        design = with_rounded_weights(design)
        people = np.ones(len(group), np.int64) if design.counts is None else design.counts
        times = people.astype(np.uint64)
        digests = [int((scrambled(each.bits) * times).sum()) for each in covariates]
        covariates = [
            covariates[at] for at in np.argsort(np.array(digests, np.uint64), kind="stable")
        ]
        alike = row_hashes(each.bits for each in covariates)

        # Everything else only orders the rows that have the same covariates.
        rest = combined(
            rounded_bits(outcome), hash_totals(group, alike * times, int(group.max()) + 1)[group]
        )
        if design.weight is not None:
            rest = combined(rest, rounded_bits(design.weight))
        clusters = design.clusters
        if clusters is not None:
            content = hash_totals(clusters, combined(alike, rest) * times, int(clusters.max()) + 1)
            present = np.unique(clusters)
            content[present] = np.argsort(np.argsort(content[present], kind="stable"))
            clusters = content[clusters].astype(np.intp)
            rest = combined(rest, clusters)
        order = np.lexsort([rest, alike])
        differs = (
            (np.diff(alike[order]) != 0)
            | (np.diff(rest[order]) != 0)
            | (np.diff(group[order]) != 0)
        )
        is_first = np.append(True, differs)
        merged = np.empty(len(order), dtype=np.intp)
        merged[order] = np.cumsum(is_first) - 1
        source = order[is_first]
        return cls(
            source=source,
            merged=merged,
            covariates=[each.take(source) for each in covariates],
            people=np.bincount(merged, people).astype(np.int64),
            mass=np.bincount(merged, design.mass).astype(np.float64),
            clusters=None if clusters is None else clusters[source],
        )

    @property
    def n_units(self) -> float:
        """Count the clusters or, without any, Kish's effective number of people."""
        if self.clusters is None:
            return float(self.mass.sum() ** 2 / (self.mass**2 / self.people).sum())
        return float(self.clusters.max() + 1)

    @cached_property
    def fold_shares(self) -> Floats:
        """Give the share of each row's people in each fold, with shape (folds, rows).

        People are dealt to the folds in turn, and clusters as wholes.
        """
        n_folds = _FOLDS_FOR_FEW if self.people.sum() < _MANY_ROWS else _FOLDS_FOR_MANY
        fold = np.arange(n_folds)[:, None]
        if self.clusters is not None:
            return np.asarray(self.clusters % n_folds == fold, dtype=np.float64)
        end = np.cumsum(self.people)
        dealt = [(edge - fold + n_folds - 1) // n_folds for edge in (end - self.people, end)]
        return np.asarray((dealt[1] - dealt[0]) / self.people)
