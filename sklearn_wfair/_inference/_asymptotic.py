"""The paper's calibration: the limits in its Theorems 1 and 2.

``counts`` is the number of people in each row, or None for one each.

``Sigma`` is the covariance of the sample moments. ``S`` is the density of rows at the decision
boundary times the mean of ``phi phi'`` there, and is the curvature of the projection's dual.

Under the null, the statistic tends to ``V' S^-1 V / 2``, where V is normal with covariance
``Sigma``. That is a sum of chi-square variables, weighted by half the eigenvalues of
``S^-1 Sigma``. For inequalities it is at most the maximum of ``g'V - g'Sg / 2`` over ``g >= 0``.
Strata are independent, so the limit is a sum of one term for each.

References
----------
Silverman (1986), Density Estimation for Statistics and Data Analysis, section 3.4.
Si, Murthy, Blanchet and Nguyen (2021), "Testing group fairness via optimal transport projections",
ICML.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Counts, Window, quantile_with_counts
from sklearn_wfair._inference._group_estimates import NULL_LEVELS, SMALLEST_PVALUE, PValue
from sklearn_wfair._inference._weighted_chi2 import weighted_chi2_sf
from sklearn_wfair._typing import TINY, Bools, Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

# Ties are harmless while distinct scores lie much closer together than a repair moves rows.
_FEWEST_DISTINCT_SHARE = 0.5
_LARGEST_TIED_SHARE = 0.1
# A fair model's noise moves about this many times the square root of the number of people.
_MOVED_PER_ROOT = 4
# Silverman's rule: the bandwidth shrinks as N to this power, from 0.9 times a robust spread, for
# which the interquartile range of a normal distribution is 1.34 standard deviations.
_BANDWIDTH_POWER = -0.2
_SILVERMAN_FACTOR = 0.9
_NORMAL_IQR = 1.34
# In bandwidths: how far "near" reaches, and beyond where the kernel is zero as a float.
_NEAR = 2
_FAR = 100
# A singular value under this share of the largest marks a moment that repeats others.
_REDUNDANT = 1e-9
# S is singular if its eigenvalues span more than this, or a diagonal entry all but vanishes.
_SINGULAR = 1e-12
_VANISHING = 1e-100
# A density estimated from fewer rows than this earns a warning.
_FEW_ROWS = 10
_DRAWS_TO_PLOT = 1000


@dataclass(frozen=True)
class BoundaryKernel:
    """``K(d / h) / h`` for each row, and which rows lie within two bandwidths of the boundary."""

    weight: Floats
    near: Bools
    is_tied: bool

    @classmethod
    def from_rows(
        cls, distance: Floats, selected: Bools, bandwidth: str | float, counts: Ints | None = None
    ) -> Self:
        signed = np.where(selected, distance, -distance)
        n_people = len(signed) if counts is None else int(counts.sum())
        if isinstance(bandwidth, str):
            scale = 1.0 if bandwidth == "paper" else _spread(signed, counts)
            bandwidth = scale * n_people**_BANDWIDTH_POWER
        near = distance <= _NEAR * bandwidth
        standardised = np.minimum(distance, _FAR * bandwidth) / bandwidth
        weight = np.exp(-(standardised**2) / 2) / (np.sqrt(2 * np.pi) * bandwidth)
        return cls(weight, near, _is_tied(signed, distance, counts, n_people))


def _spread(signed: Floats, counts: Ints | None) -> float:
    """Silverman's robust scale of the finite values, or 1 if they have none."""
    finite = np.isfinite(signed) if counts is None else np.isfinite(signed) & (counts > 0)
    if not finite.any():
        return 1.0
    signed = signed[finite]
    counts = None if counts is None else counts[finite]
    low, high = quantile_with_counts(signed, [0.25, 0.75], counts)
    variance = np.average((signed - np.average(signed, weights=counts)) ** 2, weights=counts)
    scales = [scale for scale in (np.sqrt(variance), (high - low) / _NORMAL_IQR) if scale > 0]
    return _SILVERMAN_FACTOR * float(min(scales, default=1.0))


def _is_tied(signed: Floats, distance: Floats, counts: Ints | None, n_people: int) -> bool:
    """Whether the people whom a fair model's noise would move repeat values."""
    n_nearest = min(n_people, int(_MOVED_PER_ROOT * np.sqrt(n_people)))
    if counts is None:
        rows = np.argpartition(distance, n_nearest - 1)[:n_nearest]
        people = np.ones(n_nearest)
    else:
        rows = np.argsort(distance)
        people = np.diff(np.minimum(np.cumsum(counts[rows]), n_nearest), prepend=0)
    used = np.isfinite(signed[rows]) & (people > 0)
    repeats = np.bincount(np.unique(signed[rows[used]], return_inverse=True)[1], people[used])
    return bool(
        len(repeats) < _FEWEST_DISTINCT_SHARE * repeats.sum()
        or repeats.max(initial=0) > max(2, _LARGEST_TIED_SHARE * n_nearest)
    )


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


def moment_limit(
    phi: Floats, influence: Floats, weight: Floats, near: Bools, people: Floats
) -> Limit:
    """The limit for n rows and m moments.

    ``phi`` and the centred ``influence`` have shape (n, m). Each row has a kernel ``weight``, is
    ``near`` the boundary or not, and stands for some ``people``.
    """
    unit = np.abs(phi).max(axis=0)
    unit[unit == 0] = 1
    # The singular vectors give a basis of the moments in which none is redundant.
    _, spread, axes = np.linalg.svd(phi / unit * np.sqrt(people)[:, None], full_matrices=False)
    kept = spread > _REDUNDANT * spread[0]
    to_basis = axes[kept].T / spread[kept] / unit[:, None]
    phi = phi @ to_basis
    influence = influence @ to_basis
    share = people / people.sum()
    return Limit(
        covariance=(influence.T * share) @ influence,
        curvature=(phi.T * (weight * share)) @ phi,
        directions=spread[kept, None] * axes[kept],
        rows_near_boundary=_effective_rows(phi[near], people[near]),
    )


def _effective_rows(phi: Floats, people: Floats) -> float:
    """One over the largest leverage: about ``k``, if some direction rests on ``k`` people."""
    if len(phi) < phi.shape[1]:
        return len(phi)
    basis, spread, _ = np.linalg.svd(phi * np.sqrt(people)[:, None], full_matrices=False)
    leverage = (basis**2).sum(axis=1) / people
    return float(1 / leverage.max()) if spread[-1] > _REDUNDANT * spread[0] else 0.0


def rate_limits(
    counts: Counts, window: Window, subgroup: Ints, kernel: BoundaryKernel, people: Ints | None
) -> Iterator[Limit]:
    """The same matrices for a rate criterion, whose moments are differences between groups."""
    n_subgroups = len(counts.size)
    each = 1 if people is None else people
    density = np.bincount(subgroup, kernel.weight * each, n_subgroups)[:n_subgroups]
    density = density / np.square(counts.size, dtype=np.float64)
    near = np.bincount(subgroup, kernel.near * each, n_subgroups)[:n_subgroups]
    variance = counts.rate * (1 - counts.rate) / counts.size
    # Rates can drift together without leaving the null: by equal amounts under a tolerance,
    # but in proportion under a ratio. The contrasts must be blind to that drift.
    highest = counts.stratum_max(counts.rate)[counts.stratum]
    drift = np.clip(counts.rate / np.where(highest > 0, highest, 1), window.min_ratio, 1)
    for first, width in zip(counts.first, counts.n_groups, strict=True):
        members = first + np.argsort(density[first : first + width])
        if width > 1 and counts.events[members].sum() not in (0, counts.size[members].sum()):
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


def asymptotic_pvalue(
    statistic: float,
    limits: Iterable[Limit],
    kernel: BoundaryKernel,
    *,
    one_sided: bool,
    n_resamples: int,
    rng: np.random.Generator,
) -> PValue:
    """Theorem 1's tail or, when ``one_sided``, Theorem 2's bound on it.

    The sample must need some repair, so a statistic of zero means rows tied on the boundary.
    """
    # Bring each stratum's limit into coordinates in which S is the identity.
    variances = [np.empty(0)]
    cones = []
    fewest = np.inf
    for limit in limits:
        whitened = _whiten(limit)
        if whitened is None:
            return PValue(np.nan, caveats=(_SINGULAR_CURVATURE,))
        variances.append(whitened[0])
        cones.append(whitened[1])
        fewest = min(fewest, limit.rows_near_boundary)
    weights = np.concatenate(variances) / 2
    value = weighted_chi2_sf(statistic, weights)
    floor = SMALLEST_PVALUE

    if not one_sided:
        draws = np.zeros(_DRAWS_TO_PLOT)
        for weight in weights:
            draws += weight * rng.chisquare(1, _DRAWS_TO_PLOT)
    else:
        draws = np.zeros(n_resamples)
        for variance, cone in zip(variances[1:], cones, strict=True):
            draws += _draw_cone_limit(variance, cone, n_resamples, rng)
        simulated = (1 + np.sum(draws >= statistic)) / (1 + n_resamples)
        if [cone.shape for cone in cones] == [(1, 1)]:
            # With a single inequality, the limit is zero half of the time and else Theorem 1's.
            value = value / 2 if statistic > 0 else 1.0
        elif simulated < value:
            # Theorem 1's tail is an upper bound too, and reaches further than a simulation.
            value = float(simulated)
            floor = 1 / (1 + n_resamples)
    caveats = _broken_assumptions(kernel.is_tied or statistic == 0, fewest, weights)
    return PValue(max(value, floor), floor, np.quantile(draws, NULL_LEVELS), caveats)


def _whiten(limit: Limit) -> tuple[Floats, Floats] | None:
    """The eigenvalues of ``S^-1 Sigma``, and the moments' directions along its eigenvectors."""
    unit = np.sqrt(np.diag(limit.curvature))
    if not (unit > _VANISHING * np.sqrt(np.diag(limit.covariance).max())).all():
        return None
    curvature, axes = np.linalg.eigh(limit.curvature / np.outer(unit, unit))
    if curvature[0] <= _SINGULAR * curvature[-1]:
        return None
    # Whiten by S, then rotate so that Sigma is diagonal.
    whitening = axes / np.sqrt(curvature) / unit[:, None]
    variance, rotation = np.linalg.eigh(whitening.T @ limit.covariance @ whitening)
    cone = rotation.T @ (axes * np.sqrt(curvature)).T @ (unit[:, None] * limit.directions)
    return np.maximum(variance, 0), cone


def _draw_cone_limit(
    variance: Floats, cone: Floats, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Draws of ``max(g @ V - g @ S @ g / 2)`` over ``g >= 0``: half a squared projection."""
    points = rng.standard_normal((n_draws, len(variance))) * np.sqrt(variance)
    cone = cone / np.linalg.norm(cone, axis=0).clip(TINY)
    if cone.shape[1] == 1:
        projected = np.maximum(points @ cone, 0)
    else:
        projected = np.array([cone @ nnls(cone, point)[0] for point in points])
    halved: Floats = (projected**2).sum(axis=1) / 2
    return halved


_SINGULAR_CURVATURE = Caveat(
    "The asymptotic calibration has no p-value here: its matrix S is singular, because too few "
    "rows lie near the decision boundary.",
    UndefinedFairnessWarning,
)


def _broken_assumptions(is_tied: bool, fewest_near: float, weights: Floats) -> tuple[Caveat, ...]:
    reasons = {
        "many scores near the decision boundary are tied": is_tied,
        f"few rows lie near the decision boundary (under {_FEW_ROWS} for some group or "
        "moment)": fewest_near < _FEW_ROWS,
        "the decisions show no sampling variation": len(weights) > 0 and not weights.any(),
    }
    return tuple(
        Caveat(
            f"The asymptotic p-value may be far off, because {reason}. The default "
            "calibration does not have this weakness.",
            FairnessWarning,
        )
        for reason, holds in reasons.items()
        if holds
    )
