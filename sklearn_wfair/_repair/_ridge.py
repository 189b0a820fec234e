"""Ridge regression on one-hot bins, whose coefficients can serve as points.

The same rows can fit it and certify a rule, if each row is judged by the fit that leaves it out.
That fit needs no refitting: it is ``fitted - residual * h / (1 - h)`` for the row's leverage h.

References
----------
Golub, Heath and Wahba (1979), "Generalized cross-validation as a method for choosing a good ridge
parameter", Technometrics 21.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._typing import ROUNDING, Floats, Ints

# The penalties that are tried, each as a number of rows that pull every bin toward the mean.
_PENALTIES = np.geomspace(1, 3000, 57)
# Counting each fitted parameter this many times guards against too small a penalty.
_COST_OF_A_PARAMETER = 1.2
# Rows are made dense in blocks of about this many entries.
_BLOCK_ENTRIES = 2**20
# A unit that decides a coefficient alone has a leverage of 1. This keeps its correction finite.
_DAMPING = 1e-6


@dataclass(frozen=True)
class OneHot:
    """A matrix with a column for each entry of each term. ``entries`` has each row's, by term."""

    entries: list[Ints]
    sizes: list[int]
    n_rows: int

    @property
    def firsts(self) -> Ints:
        return np.cumsum([0, *self.sizes], dtype=np.intp)[:-1]

    def take(self, rows: Ints) -> "OneHot":
        return OneHot([each[rows] for each in self.entries], self.sizes, len(rows))

    def beside(self, other: "OneHot") -> "OneHot":
        return OneHot(self.entries + other.entries, self.sizes + other.sizes, self.n_rows)

    def __matmul__(self, by_entry: Floats) -> Floats:
        total = np.zeros((self.n_rows, *by_entry.shape[1:]))
        for first, entries in zip(self.firsts, self.entries, strict=True):
            total += by_entry[first:].take(entries, axis=0)
        return total

    def as_sparse(self) -> Any:
        n_terms = len(self.sizes)
        columns = np.array(self.entries, np.int32).reshape(n_terms, self.n_rows).T + self.firsts
        layout = np.ones(columns.size), columns.ravel(), n_terms * np.arange(self.n_rows + 1)
        return sparse.csr_array(layout, (self.n_rows, sum(self.sizes)))


@dataclass(frozen=True)
class Ridge:
    """A fit of ``targets``, of shape (rows, T). ``mass`` adds up to 1, and ``share`` is by entry.

    ``root @ root.T`` is the inverse of the penalised covariance of the entries. Each term's
    coefficients average to zero over its entries that have rows, and the others are zero.
    """

    design: Any
    targets: Floats
    mass: Floats
    share: Floats
    root: Floats

    @classmethod
    def fit(cls, design: Any, targets: Floats, mass: Floats, people: Floats) -> Self:
        """One penalty serves all targets, so that probabilities that add up to 1 still do."""
        mass = mass / mass.sum()
        n_effective = 1 / (mass**2 / people).sum()
        share = mass @ design
        centred = targets - mass @ targets
        weighted = sparse.csr_array(design * mass[:, None])
        covariance = (design.T @ weighted).toarray() - np.outer(share, share)
        variances, axes = np.linalg.eigh(covariance)
        variances = np.maximum(variances, 0)
        along_axes = axes.T @ (weighted.T @ centred)

        # Generalised cross-validation, with each target's error as a share of its variance.
        variance = mass @ centred**2
        importance = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)
        penalties = _PENALTIES[:, None] / n_effective
        explained = (variances + 2 * penalties) / (variances + penalties) ** 2
        error = variance @ importance - explained @ (along_axes**2 @ importance)
        n_parameters = (variances / (variances + penalties)).sum(axis=1)
        freedom = 1 - _COST_OF_A_PARAMETER * n_parameters / n_effective
        expected_error = np.full(len(error), np.inf)
        np.divide(error, freedom**2, out=expected_error, where=freedom > 0)
        # Of equally good penalties, the largest is taken.
        penalty = penalties[::-1][expected_error[::-1].argmin()]
        return cls(design, targets, mass, share, axes / np.sqrt(variances + penalty))

    @cached_property
    def coefficients(self) -> Floats:
        """Shape (entries, T)."""
        centred = self.targets - self.mass @ self.targets
        moments = self.design.T @ (self.mass[:, None] * centred)
        coefficients = self.root @ (self.root.T @ moments)
        return np.where(np.abs(coefficients) > ROUNDING**1.5, coefficients, 0)

    @property
    def intercepts(self) -> Floats:
        return np.asarray(self.mass @ self.targets - self.share @ self.coefficients)

    def with_equalities(self, constraints: Floats) -> "Ridge":
        """The best fit for which ``constraints @ coefficients`` is zero."""
        return replace(self, root=self.root @ null_space(constraints @ self.root))

    def left_out_changes(self, n_rows: int, design: SampleDesign) -> Floats:
        """How the first rows' fitted values change if their person, or cluster, is left out."""
        residuals = self.targets - self.design @ self.coefficients - self.intercepts
        changes = np.empty((n_rows, residuals.shape[1]))
        clusters = np.arange(n_rows) if design.clusters is None else design.clusters
        mass = self.mass[:n_rows]
        if design.clusters is None and design.counts is not None:
            mass = mass / np.maximum(design.counts, 1)

        # Clusters of one size are solved together. Shapes are (clusters, rows, ...).
        order = np.argsort(clusters, kind="stable")
        size_of_row = np.bincount(clusters)[clusters[order]]
        for size in np.unique(size_of_row):
            members = order[size_of_row == size].reshape(-1, size)
            n_blocks = 1 + members.size * self.root.shape[1] // _BLOCK_ENTRIES
            for rows in np.array_split(members, min(n_blocks, len(members))):
                whitened = self.design[rows.ravel()] @ self.root - self.share @ self.root
                basis = np.column_stack([np.ones(rows.size), whitened]).reshape(*rows.shape, -1)
                changes[rows] = _block_changes(basis, mass[rows], residuals[rows])
        return changes


def _block_changes(basis: Floats, mass: Floats, residuals: Floats) -> Floats:
    """``-H (I - H)^-1 residuals`` for each block's hat matrix ``H = basis basis' mass``."""
    weighted = (basis * mass[..., None]).swapaxes(1, 2)
    identity = (1 + _DAMPING) * np.eye(min(basis.shape[1:]))
    if basis.shape[1] > basis.shape[2]:
        # The same by Woodbury's identity, which needs the smaller matrix.
        return -basis @ np.linalg.solve(identity - weighted @ basis, weighted @ residuals)
    hat = basis @ weighted
    if hat.shape[1] == 1:
        return -hat * residuals / (identity - hat)
    return -hat @ np.linalg.solve(identity - hat, residuals)
