"""Each group's adjusted mean, from the partially linear model ``y = theta[group] + f(x) + noise``.

1. Take off the groups' indicators, and off the outcome, what the covariates predict of them. The
   residuals are V and r.
2. Theta is the regression of r on V. Errors of the two predictions then matter only through their
   product. People count by how unpredictable their group is, so most where groups overlap.
3. Add the level: the mean of f under those same weights.

A category with many values is taken out exactly, by comparing people only within each value. If
the covariates form few combinations, that is all, and nothing is fitted.

References
----------
Robinson (1988), "Root-N-consistent semiparametric regression", Econometrica 56. Chernozhukov and
others (2018), "Double/debiased machine learning for treatment and structural parameters",
Econometrics Journal 21.
"""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import Covariate
from sklearn_wfair._measure._adjusted._basis import Basis
from sklearn_wfair._measure._adjusted._learners import CrossFit, FixedEffects
from sklearn_wfair._measure._adjusted._rows import MergedRows
from sklearn_wfair._typing import ROUNDING, TINY, Floats, Ints

# Combinations are few if the smallest group has this many people for each.
_PEOPLE_PER_COMBINATION = 5
# A category with more values than this is taken out exactly.
_MANY_LEVELS = 30
# Covariates give a group away if they leave under this share of its indicator's variance.
_LEAST_UNEXPLAINED = 0.01
_COLLINEAR = 1e-5
# In simulations the learners left a bias of up to a fifth of a standard error. The variance grows
# by this share to cover it, once they have moved the gap by this many standard errors.
_MOST_ADDED_VARIANCE = 0.3
_CLEAR_SHIFT = 0.5
# A person has counterparts where the groups' densities are within this factor of each other.
_DENSITY_FACTOR = 10
# A unit that is nearly its whole stratum leaves only rounding error, which must not be enlarged.
_LARGEST_LEVERAGE = 0.9


@dataclass(frozen=True)
class AdjustedFit:
    """The fit to some rows, whose K groups are numbered from 0.

    ``influence`` has shape (rows, K). ``weight`` is how much each row counts in its own group's
    mean, and ``noise`` is its residual. ``chances`` estimates its chance of each group.
    ``accounts`` has each covariate's part of each group's raw mean, by name. ``unexplained`` is the
    share of the outcome's variance that the covariates leave.
    """

    value: Floats
    influence: Floats
    weight: Floats
    noise: Floats
    chances: Floats
    accounts: dict[str, Floats]
    unexplained: float


def fit_adjusted(
    covariates: list[Covariate], group: Ints, outcome: Floats, design: SampleDesign
) -> AdjustedFit:
    """Groups that the covariates give away get the value NaN."""
    rows = MergedRows.of(covariates, group, outcome, design)
    mass = rows.mass / rows.mass.sum()
    y = outcome[rows.source]
    n_groups = int(group.max()) + 1
    member = np.eye(n_groups)[group[rows.source]]
    absorbed, others = _divide(rows.covariates, float((rows.people @ member).min()))
    strata = FixedEffects(_combinations(absorbed, len(y)), mass)
    learners = CrossFit(Basis.of(others, rows.mass), rows, strata) if others else None
    v, r, by_splines = _residuals(member, y, learners, rows, strata)

    share = mass @ member
    information = (v.T * mass) @ v
    inverse = np.linalg.pinv(information, ROUNDING, hermitian=True)
    is_given_away = np.diag(information) < _LEAST_UNEXPLAINED * share * (1 - share)
    if (
        not is_given_away.any()
        and np.linalg.matrix_rank(information, ROUNDING * information.max()) < n_groups - 1
    ):
        is_given_away[:] = True  # Some sets of groups never meet.

    theta = inverse @ (v.T @ (mass * r))
    noise = r - v @ theta

    # The weight of f is v'v and that of the noise is a row's own residual, so that an error in
    # the chances has no first-order effect on the level either.
    own_v = (v * member).sum(axis=1)
    overlap = (v**2).sum(axis=1)
    total = np.maximum(mass @ overlap, TINY)
    f = y - member @ theta - noise
    level = mass @ (overlap * f + own_v * noise) / total

    # Residuals within a small stratum are too small, as a sample's are by one degree of freedom.
    n_coefficients = learners.n_coefficients if learners else 0
    leverage = mass / rows.people / strata.total + n_coefficients / rows.n_units
    scaled_noise = noise / np.sqrt(1 - np.minimum(leverage, _LARGEST_LEVERAGE))
    on_theta = (v @ inverse) * scaled_noise[:, None]
    if learners is not None:
        variance = (mass**2 / rows.people) @ on_theta**2
        on_theta *= _allowance(theta - by_splines, variance)
    level_per_theta = (mass * overlap) @ (member - v) / total + (mass * own_v) @ v / total
    on_level = (overlap * (f - level) + own_v * scaled_noise) / total - on_theta @ level_per_theta
    influence = (on_theta + on_level[:, None]) / rows.mass.sum()

    by_group = (member * mass[:, None] / share).T
    parts = _parts(y - member @ theta, absorbed, others, learners, rows, strata)
    left = mass @ r**2 / np.maximum(mass @ (y - mass @ y) ** 2, TINY)
    return AdjustedFit(
        value=np.where(is_given_away, np.nan, theta + level),
        influence=influence[rows.merged],
        weight=np.abs(own_v)[rows.merged],
        noise=scaled_noise[rows.merged],
        chances=(member - v)[rows.merged],
        accounts={name: by_group @ part for name, part in parts.items()},
        unexplained=float(left),
    )


def _residuals(
    member: Floats, y: Floats, learners: CrossFit | None, rows: MergedRows, strata: FixedEffects
) -> tuple[Floats, Floats, Floats]:
    """Give V and r, and a first theta from the splines alone."""
    residuals = np.column_stack([strata.within(column) for column in (*member.T, y)])
    if learners is None:
        return residuals[:, :-1], residuals[:, -1], np.zeros(member.shape[1])
    # With two groups, one's chance says all about the other's.
    # It is taken to be that of the first row, so that the groups' names do not matter.
    modelled = np.flatnonzero(member[0]) if member.shape[1] == 2 else np.arange(member.shape[1])
    predicted = member[:, modelled]
    first = learners.beyond_splines(residuals)
    v = first[:, modelled]
    weighted = v.T * strata.mass
    first_theta = np.zeros(member.shape[1])
    first_theta[modelled] = np.linalg.lstsq(weighted @ v, weighted @ first[:, -1], _COLLINEAR)[0]
    r = learners.residual(y - member @ first_theta, is_outcome=True)
    v = np.zeros(member.shape)
    v[:, modelled] = np.column_stack([learners.residual(d, is_outcome=False) for d in predicted.T])
    v = (v - v.mean(axis=1, keepdims=True)) * member.shape[1] / len(modelled)
    return v, r + v @ first_theta, first_theta - first_theta.mean()


def _allowance(shift: Floats, variance: Floats) -> float:
    """Widen the error where the learners moved the gap, since they never find quite all of it."""
    in_errors = np.mean(shift**2 / np.maximum(variance, TINY))
    return float(np.sqrt(1 + _MOST_ADDED_VARIANCE * min(in_errors / _CLEAR_SHIFT**2, 1)))


def _divide(
    covariates: list[Covariate], smallest_group: float
) -> tuple[list[Covariate], list[Covariate]]:
    """Say which covariates are taken out exactly, and which the learners get."""
    most = smallest_group / _PEOPLE_PER_COMBINATION
    n_levels = [np.count_nonzero(np.bincount(each.codes + 1)) for each in covariates]
    is_one_category = len(covariates) == 1 and covariates[0].is_category
    n_rows = len(covariates[0].codes)
    if is_one_category or (
        max(n_levels) <= most and _combinations(covariates, n_rows).max() < most
    ):
        return covariates, []
    widest = int(
        np.argmax([n * each.is_category for n, each in zip(n_levels, covariates, strict=True)])
    )
    if not covariates[widest].is_category or n_levels[widest] <= _MANY_LEVELS:
        return [], covariates
    others = [each for at, each in enumerate(covariates) if at != widest or each.is_number]
    return [covariates[widest]], others


def _combinations(covariates: list[Covariate], n_rows: int) -> Ints:
    code = np.zeros(n_rows, dtype=np.intp)
    for each in covariates:
        code = np.unique(code * (len(each.levels) + 1) + each.codes + 1, return_inverse=True)[1]
    return code


def _parts(
    target: Floats,
    absorbed: list[Covariate],
    others: list[Covariate],
    learners: CrossFit | None,
    rows: MergedRows,
    strata: FixedEffects,
) -> dict[str, Floats]:
    """Divide the target's fit among the covariates (Gelbach, 2016, J. Labor Economics 34)."""
    if len(absorbed) > 1:
        everyone = FixedEffects(np.zeros(len(target), dtype=np.intp), strata.mass)
        return _parts(
            target,
            [],
            absorbed,
            CrossFit(Basis.of(absorbed, rows.mass), rows, everyone),
            rows,
            everyone,
        )
    parts = {}
    if learners is not None:
        parts = dict(zip((each.name for each in others), learners.parts(target).T, strict=True))
    for each in absorbed:
        rest = target - sum(parts.values())
        parts[each.name] = parts.get(each.name, 0) + rest - strata.within(rest)
    return parts


def share_with_counterparts(chances: Floats, group: Ints, mass: Floats, base: int) -> Floats:
    """Give each group's share who have counterparts among all the others, and in the ``base``."""
    share = np.bincount(group, mass) / mass.sum()
    own = chances[np.arange(len(group)), group].clip(0, 1)
    density = own / share[group]
    has_others = density <= _DENSITY_FACTOR * (1 - own) / (1 - share[group])
    has_base = (group == base) | (density <= _DENSITY_FACTOR * chances[:, base] / share[base])
    return np.asarray(np.bincount(group, mass * (has_others & has_base)) / np.bincount(group, mass))
