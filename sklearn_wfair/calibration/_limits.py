"""Estimates of the two matrices in the paper's limit theorems."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.calibration._kernel import BoundaryKernel
from sklearn_wfair.projection import Counts, Window


@dataclass(frozen=True)
class Limit:
    """One stratum's ``Sigma`` and ``S``, and the fewest rows near the boundary behind ``S``.

    Both are in a basis without redundant moments. The columns of ``directions`` are the
    original moments in that basis.
    """

    covariance: Floats
    curvature: Floats
    directions: Floats
    rows_near_boundary: float


def moment_limit(phi: Floats, influence: Floats, weight: Floats, near: Bools) -> Limit:
    """The limit from each row's moments, its influence on their mean, and its kernel weight."""
    unit = np.abs(phi).max(axis=0)
    unit[unit == 0] = 1
    _, spread, axes = np.linalg.svd(phi / unit, full_matrices=False)
    kept = spread > 1e-9 * spread[0]
    to_basis = axes[kept].T / spread[kept] / unit[:, None]
    phi, influence = phi @ to_basis, influence @ to_basis
    centred = influence - influence.mean(axis=0)
    return Limit(
        covariance=centred.T @ centred / len(phi),
        curvature=(phi.T * weight) @ phi / len(phi),
        directions=spread[kept, None] * axes[kept],
        rows_near_boundary=_effective_rows(phi[near]),
    )


def _effective_rows(phi: Floats) -> float:
    """One over the largest leverage: about ``k``, if some direction rests on ``k`` rows."""
    if len(phi) <= phi.shape[1]:
        return len(phi)
    basis, spread, _ = np.linalg.svd(phi, full_matrices=False)
    return float(1 / (basis**2).sum(axis=1).max()) if spread[-1] > 1e-9 * spread[0] else 0.0


def rate_limits(
    counts: Counts, window: Window, subgroup: Ints, kernel: BoundaryKernel
) -> Iterator[Limit]:
    """The same matrices for a rate criterion, from sums over subgroups."""
    n_subgroups = len(counts.size)
    density = np.bincount(subgroup, kernel.weight, n_subgroups)[:n_subgroups] / counts.size**2
    near = np.bincount(subgroup, kernel.near, n_subgroups)[:n_subgroups]
    variance = counts.rate * (1 - counts.rate) / counts.size
    # Rates can drift together without leaving the null: by equal amounts under a tolerance,
    # but in proportion under a ratio. The contrasts must be blind to that drift.
    highest = counts.highest(counts.rate)[counts.stratum]
    drift = np.clip(counts.rate / np.where(highest > 0, highest, 1), window.min_ratio, 1)
    for first, width in zip(counts.first, counts.n_groups, strict=True):
        members = first + np.argsort(density[first : first + width])
        if width > 1 and counts.selected[members].sum() not in (0, counts.size[members].sum()):
            yield Limit(
                covariance=_against_first(variance[members] / drift[members] ** 2),
                curvature=_against_first(density[members] / drift[members] ** 2),
                directions=np.empty((width - 1, 0)),
                rows_near_boundary=float(near[members].min()),
            )


def _against_first(variance: Floats) -> Floats:
    """The covariance of independent variables' differences from the first of them."""
    covariance: Floats = np.diag(variance[1:]) + variance[0]
    return covariance
