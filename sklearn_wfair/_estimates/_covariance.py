"""The sampling covariance of estimates, under any design.

An estimate's error is, to first order, the weighted sum of its people's *influence*. A *unit* is
what was sampled independently: a cluster or, without clusters, a person. If T holds the summed
influence with a row for each unit, the covariance is the sandwich estimate ``T'T``.

References
----------
Binder (1983), "On the variances of asymptotically normal estimators from complex surveys",
International Statistical Review 51.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates._counts import Counts
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._estimates._student import LEAST_DF
from sklearn_wfair._typing import TINY, Array, Bools, Floats, Ints

# A table of clusters by cells is held densely up to this many entries a row, plus a fixed number.
_DENSE_ENTRIES_PER_ROW = 4
_DENSE_ENTRIES = 10**6
# Blocks of about this many entries fit the processor's cache, which is several times quicker.
_BLOCK_ENTRIES = 2**16
# A block's product is a square matrix, which should be small beside the block.
_BLOCK_ROWS_PER_COLUMN = 64
# A sparse table is built from about this many rows at a time, which bounds the memory.
_SPARSE_BLOCK_ROWS = 2**17


@dataclass(frozen=True)
class Estimates:
    """K estimates, their covariance of shape (K, K), and with clusters its degrees of freedom."""

    value: Floats
    covariance: Floats
    df: Floats | None = None

    @classmethod
    def from_influence(cls, value: Floats, influence: Any, design: SampleDesign) -> Self:
        """``influence``, dense or sparse of shape (rows, K), is that of one unit of weight.

        For a weighted mean it is ``(x - mean) / total mass`` on the mean's rows, and 0 elsewhere.
        """
        totals = sum_by_unit(influence, design)
        covariance = sum_of_products(totals)
        if design.clusters is None:
            return cls(value, covariance)
        # The effective number of clusters counts how evenly they share the absolute influence.
        sizes = sum_by_unit(abs(influence), design)
        n_clusters = sizes.sum(axis=0) ** 2 / np.maximum((sizes * sizes).sum(axis=0), TINY)
        df = np.maximum(n_clusters - 1, LEAST_DF)
        # Residuals are taken from the estimate itself, which costs one cluster.
        inflation = np.sqrt((df + 1) / df)
        return cls(value, covariance * np.outer(inflation, inflation), df)

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @cached_property
    def correlation(self) -> Floats:
        return correlation_of(self.covariance)

    def take(self, positions: Ints) -> "Estimates":
        df = None if self.df is None else self.df[positions]
        return Estimates(self.value[positions], self.covariance[np.ix_(positions, positions)], df)


def sum_by_unit(influence: Any, design: SampleDesign) -> Any:
    """The matrix T, for ``influence`` of shape (rows, K). It is sparse if ``influence`` is."""
    n_rows = influence.shape[0]
    if design.clusters is not None:
        mass = np.ones(n_rows) if design.mass is None else design.mass
        membership = sparse.csc_array((mass, design.clusters, np.arange(n_rows + 1)))
        return membership @ influence
    if design.mass is None:
        return influence.astype(np.float64, copy=False)
    # A row's people are independent, so that their variances add up, and not their errors.
    scale = np.ones(n_rows) if design.counts is None else np.sqrt(design.counts)
    if design.weight is not None:
        scale = scale * design.weight
    return influence * scale[:, None]


def sum_of_products(totals: Any) -> Floats:
    """``totals' totals`` as a dense matrix."""
    product = totals.T @ totals
    return np.asarray(product.toarray() if sparse.issparse(product) else product)


def correlation_of(covariance: Floats, negligible: Floats | float = 0.0) -> Floats:
    """The correlation matrix. An estimate with a ``negligible`` variance is uncorrelated."""
    variance = np.diag(covariance)
    error = np.sqrt(np.where(variance > negligible, variance, np.inf))
    correlation: Floats = covariance / np.outer(error, error)
    np.fill_diagonal(correlation, 1)
    return correlation


@dataclass(frozen=True)
class UnitTotals:
    """Some clusters' ``mass`` in each subgroup, and the part of it that has the event.

    Entries of both belong to the ``subgroup`` that broadcasts with them. ``products`` takes an
    array like them, and gives the sum over clusters of each two subgroups' product.
    """

    subgroup: Ints
    mass: Array
    events: Array
    products: Callable[[Floats], Floats]

    def column_products(self, left: Floats, right: Floats, n_subgroups: int) -> Floats:
        """The sum over clusters of ``left * right``, for each subgroup."""
        if left.ndim == 2:
            return np.asarray(np.diag(left.T @ right))
        return np.asarray(np.bincount(self.subgroup, left * right, n_subgroups), dtype=np.float64)


def cell_totals(cell: Ints, n_subgroups: int, design: SampleDesign) -> Iterator[UnitTotals]:
    """:func:`sum_by_unit` for rates, in blocks of clusters and without a matrix of rows.

    ``cell`` is ``2 * subgroup + event`` for each row, or twice the number of subgroups if unused.
    """
    assert design.clusters is not None
    n_codes = int(design.clusters.max()) + 1
    width = 2 * n_subgroups + 1
    if n_codes * width <= _DENSE_ENTRIES_PER_ROW * len(cell) + _DENSE_ENTRIES:
        key = design.clusters.astype(np.intp) * width + cell
        table = np.bincount(key, design.mass, n_codes * width).reshape(n_codes, width)
        block_size = max(_BLOCK_ENTRIES, _BLOCK_ROWS_PER_COLUMN * width**2)
        for block in np.array_split(table, 1 + table.size // block_size):
            others = block[:, :-1:2]
            events = block[:, 1::2]
            yield UnitTotals(np.arange(n_subgroups), others + events, events, sum_of_products)
        return

    n_blocks = 1 + len(cell) // _SPARSE_BLOCK_ROWS
    is_used = cell < 2 * n_subgroups
    block_of_row = (design.clusters % n_blocks).astype(np.min_scalar_type(n_blocks))
    for number in range(n_blocks):
        rows = np.flatnonzero(is_used & (block_of_row == number))
        mass = np.ones(len(rows)) if design.mass is None else design.mass[rows]
        yield _sparse_totals(cell[rows], mass, design.clusters[rows], (n_codes, n_subgroups))


def _sparse_totals(cell: Ints, mass: Array, clusters: Ints, shape: tuple[int, int]) -> UnitTotals:
    subgroup, event = np.divmod(cell, 2)
    # One complex table adds up both sums, and gives them the same stored entries.
    sums = sparse.csr_array((mass + 1j * mass * event, (clusters, subgroup)), shape)

    def products(values: Floats) -> Floats:
        return sum_of_products(sparse.csr_array((values, sums.indices, sums.indptr), shape))

    return UnitTotals(sums.indices, sums.data.real, sums.data.imag, products)


def intracluster_correlation(selected: Bools, people: Floats, clusters: Ints | None) -> float:
    """The correlation of two decisions in one cluster, from the products of their residuals."""
    if clusters is None:
        return 0.0
    residual = selected - np.average(selected, weights=people)
    squares = people @ residual**2
    # Squaring a cluster's total gives its people's squares, and the products of each two.
    products = np.square(np.bincount(clusters, people * residual)).sum() - squares
    sizes = np.bincount(clusters, people)
    if_identical = squares / people.sum() * (sizes @ (sizes - 1))
    return float(np.clip(products / if_identical, 0, 1)) if if_identical > 0 else 0.0


def rate_influence(cell: Ints, mass: Counts) -> Any:
    """The sparse influence, of shape (rows, rates), of rows in cells ``2 * subgroup + event``.

    A row whose cell lies beyond the subgroups has none.
    """
    is_used = cell < 2 * len(mass.size)
    subgroup, event = np.divmod(cell[is_used].astype(np.intp), 2)
    influence = (event - mass.rate[subgroup]) / mass.size[subgroup]
    layout = influence, subgroup, np.append(0, np.cumsum(is_used))
    return sparse.csr_array(layout, (len(cell), len(mass.size)))
