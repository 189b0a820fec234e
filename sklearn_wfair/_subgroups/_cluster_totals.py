"""Sandwich variances for all subgroups of a family, from the totals of each cluster."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import SampleDesign, sum_of_products
from sklearn_wfair._subgroups._rows import SubgroupFamily
from sklearn_wfair._typing import Bools, Floats, Ints

# Entries of a table of subgroups by clusters or cells that are held at once. It bounds the memory.
_BLOCK_ENTRIES = 2**21
# Up to this many cells, their dense matrix of products is the quicker way to every variance.
_FEW_CELLS = 1000


class ClusterTotals:
    """The mass of each cluster in each *cell*: a profile of the family, with one outcome."""

    def __init__(self, family: SubgroupFamily, design: SampleDesign, event: Bools) -> None:
        assert design.clusters is not None
        self.family = family
        self.design = design
        mass = np.ones(len(event)) if design.mass is None else design.mass
        cell = family.profile + family.n_profiles * event
        shape = int(design.clusters.max()) + 1, 2 * family.n_profiles
        self._totals = sparse.csr_array((mass, (design.clusters, cell)), shape)

    def variance(self, own_factor: Floats, rest_factor: Floats) -> Floats:
        """For each subgroup, the variance of an estimate that sets it against its rest.

        A unit of mass has the influence ``own_factor`` within the subgroup, and ``rest_factor``
        outside. Both have shape (subgroups, 2) for the two outcomes, or (subgroups, 1) for either.
        """
        shape = self.family.n_subgroups, 2
        rest = np.broadcast_to(rest_factor, shape)
        change = own_factor - rest
        n_clusters, n_cells = self._totals.shape
        has_few_cells = n_cells <= min(_FEW_CELLS, n_clusters)
        add_up = self._by_cells if has_few_cells else self._by_clusters
        return np.asarray(np.maximum(add_up(rest, change), 0))

    @cached_property
    def _products(self) -> Floats:
        return sum_of_products(self._totals)

    def _by_cells(self, rest: Floats, change: Floats) -> Floats:
        """Compute ``a' T' T a``, for the totals T and each subgroup's influence a of every cell."""
        variance = np.empty(len(rest))
        for block in _blocks(np.full(len(rest), len(self._products))):
            is_inside = self.family.members[block].toarray()[:, None, :]
            influence = rest[block, :, None] + change[block, :, None] * is_inside
            influence = influence.reshape(len(block), len(self._products))
            variance[block] = (influence @ self._products * influence).sum(axis=1)
        return variance

    def _by_clusters(self, rest: Floats, change: Floats) -> Floats:
        """A cluster's total is that with all its rows outside, plus a sparse correction."""
        by_cell = self._totals.T.tocsr()
        without, with_event = by_cell[: self.family.n_profiles], by_cell[self.family.n_profiles :]
        whole = np.column_stack([without.sum(axis=0), with_event.sum(axis=0)])
        variance: Floats = (rest @ sum_of_products(whole) * rest).sum(axis=1)
        n_entries = np.diff(without.indptr) + np.diff(with_event.indptr)
        for block in _blocks(self.family.members @ n_entries):
            members = self.family.members[block]
            correction = sparse.diags_array(change[block, 0]) @ members @ without
            correction += sparse.diags_array(change[block, 1]) @ members @ with_event
            cross_term = (correction @ whole * rest[block]).sum(axis=1)
            correction.data **= 2
            variance[block] += 2 * cross_term + correction.sum(axis=1)
        return variance


def _blocks(n_entries: Any) -> Iterator[Ints]:
    """Runs of subgroups whose entries fit in memory together."""
    starts = np.flatnonzero(np.diff(np.cumsum(n_entries) // _BLOCK_ENTRIES)) + 1
    yield from np.split(np.arange(len(n_entries)), starts)
