"""Ridge regression on one-hot bins, whose coefficients can serve as points.

References
----------
Golub, Heath and Wahba (1979), "Generalized cross-validation as a method for choosing a good ridge
parameter", Technometrics 21.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Floats, Ints

# The penalties that are tried, each as a number of rows that pull every bin toward the mean.
_PENALTIES = np.geomspace(1, 3000, 15)
# Counting each fitted parameter this many times guards against too small a penalty.
_COST_OF_A_PARAMETER = 1.2


def one_hot(entries: list[Ints], sizes: list[int], n_rows: int) -> Any:
    """A sparse matrix with a column for each entry of each term."""
    firsts = np.cumsum(sizes, dtype=np.intp) - np.array(sizes, dtype=np.intp)
    columns = np.array(entries, dtype=np.intp).reshape(len(sizes), n_rows).T + firsts
    starts = len(sizes) * np.arange(n_rows + 1)
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (n_rows, sum(sizes)))


def ridge(design: Any, targets: Floats, mass: Floats, people: Floats) -> tuple[Floats, Floats]:
    """The coefficients, of shape (entries, targets), and the intercepts.

    Each term's coefficients average to zero over its entries that have rows, and the others get
    zero. One penalty serves all targets, so that probabilities that add up to 1 still do.
    """
    mass = mass / mass.sum()
    n_effective = 1 / (mass**2 / people).sum()
    share = mass @ design
    mean = mass @ targets
    centred = targets - mean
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

    coefficients = axes @ (along_axes / (variances + penalty)[:, None])
    coefficients[share == 0] = 0
    return coefficients, mean - share @ coefficients
