"""Each group's adjusted mean, from the partially linear model ``y = theta[group] + f(x) + noise``.

1. Predict the groups' indicators from the covariates. The residuals are V.
2. Predict the outcome, less a first estimate of theta. The residuals are r.
3. Correct theta by the regression of r on V. Errors of the two predictions then matter only through
   their product. People count by how unpredictable their group is, so most where groups overlap.
4. Add the level: the mean of f under those same weights.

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
# A person has counterparts where the groups' densities are within this factor of each other.
_DENSITY_FACTOR = 10
# A unit that is nearly its whole stratum leaves only rounding error, which must not be enlarged.
_LARGEST_LEVERAGE = 0.9


@dataclass(frozen=True)
class AdjustedFit:
    """The fit to some rows, whose K groups are numbered from 0.

    ``influence`` has shape (rows, K). ``weight`` is how much each row counts in its own group's
    mean, and ``noise`` is its residual. ``chances`` estimates its chance of each group. ``accounts``
    has each covariate's part of each group's raw mean, by name. ``unexplained`` is the share of the
    outcome's variance that the covariates leave.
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
    residual = strata.within if learners is None else learners.residual

    # 1. With two groups, one's residual is the other's negated.
    v = np.column_stack([residual(column) for column in member.T[: 1 if n_groups == 2 else None]])
    v = np.column_stack([v, -v]) if n_groups == 2 else v - v.mean(axis=1, keepdims=True)
    share = mass @ member
    information = (v.T * mass) @ v
    inverse = np.linalg.pinv(information, ROUNDING, hermitian=True)
    is_given_away = np.diag(information) < _LEAST_UNEXPLAINED * share * (1 - share)
    if (
        not is_given_away.any()
        and np.linalg.matrix_rank(information, ROUNDING * information.max()) < n_groups - 1
    ):
        is_given_away[:] = True  # Some sets of groups never meet.

    # 2 and 3.
    theta = inverse @ (v.T @ (mass * (strata.within(y) - (learners.ridge(y) if learners else 0))))
    r = residual(y - member @ theta)
    correction = inverse @ (v.T @ (mass * r))
    theta += correction
    noise = r - v @ correction

    # 4. The weight of f is v'v and that of the noise is a row's own residual, so that an error in
    # the chances has no first-order effect on the level either.
    own_v = (v * member).sum(axis=1)
    overlap = (v**2).sum(axis=1)
    total = np.maximum(mass @ overlap, TINY)
    f = y - member @ theta - noise
    level = mass @ (overlap * f + own_v * noise) / total

    # Residuals within a small stratum are too small, as a sample's are by one degree of freedom.
    leverage = np.minimum(mass / rows.people / strata.total, _LARGEST_LEVERAGE)
    scaled_noise = noise / np.sqrt(1 - leverage)
    on_theta = (v @ inverse) * scaled_noise[:, None]
    level_per_theta = (mass * overlap) @ (member - v) / total + (mass * own_v) @ v / total
    on_level = (overlap * (f - level) + own_v * scaled_noise) / total - on_theta @ level_per_theta
    influence = (on_theta + on_level[:, None]) / rows.mass.sum()

    by_group = (member * mass[:, None] / share).T
    parts = _parts(y - member @ theta, absorbed, others, learners, rows, strata)
    left = mass @ (noise + v @ theta) ** 2 / np.maximum(mass @ (y - mass @ y) ** 2, TINY)
    return AdjustedFit(
        value=np.where(is_given_away, np.nan, theta + level),
        influence=influence[rows.merged],
        weight=np.abs(own_v)[rows.merged],
        noise=scaled_noise[rows.merged],
        chances=(member - v)[rows.merged],
        accounts={name: by_group @ part for name, part in parts.items()},
        unexplained=float(left),
    )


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
    """Divide the target's fit among the covariates (Gelbach, 2016, Journal of Labor Economics 34)."""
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
