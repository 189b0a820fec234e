"""Audit a moment criterion, one control stratum at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_wfair import calibration
from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._options import Options
from sklearn_wfair._result import Findings
from sklearn_wfair._typing import Bools, Floats, Ints, Table
from sklearn_wfair.criteria import MomentCriterion, row_influence, row_moments
from sklearn_wfair.exceptions import UndefinedFairnessWarning
from sklearn_wfair.projection import project_moments


@dataclass(frozen=True)
class _Stratum:
    name: str
    rows: Ints
    phi: Floats

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self.phi).all() and self.phi.any())


def audit_moments(
    criterion: MomentCriterion,
    statistics: Floats,
    strata: list[tuple[str, Ints]],
    selected: Bools,
    distance: Floats,
    options: Options,
) -> tuple[Findings, list[Caveat]]:
    every = list(_with_moments(criterion, statistics, strata))
    defined = [stratum for stratum in every if stratum.is_defined]
    reason = "the moment is zero or not finite, as when a group is empty or an attribute constant"
    if not defined:
        caveat = Caveat(f"There is nothing to compare: {reason}.", UndefinedFairnessWarning)
        return Findings(np.full(len(distance), np.nan)), [caveat]
    skipped = [stratum.name for stratum in every if not stratum.is_defined]
    caveats = [Caveat(f"Left out because {reason}: {listing(skipped)}.")] if skipped else []

    bound = _bound(criterion, defined[0].phi.shape[1])
    flip_mass = np.zeros(len(distance))
    for stratum in defined:
        rows = stratum.rows
        mass = project_moments(stratum.phi, selected[rows], distance[rows], bound)
        if mass is None:
            flip_mass[:], statistic = np.nan, np.inf
            break
        flip_mass[rows] = mass
    else:
        statistic = float(flip_mass[flip_mass > 0] @ distance[flip_mass > 0])

    pvalue = calibration.PValue(1.0)
    if flip_mass.any():
        kernel = calibration.BoundaryKernel.from_rows(distance, selected, options.bandwidth)
        limits = (
            calibration.moment_limit(
                each.phi,
                row_influence(criterion, statistics[each.rows], each.phi, selected[each.rows]),
                kernel.weight[each.rows],
                kernel.near[each.rows],
            )
            for each in defined
        )
        pvalue = calibration.asymptotic_pvalue(
            statistic,
            limits,
            kernel,
            one_sided=bound is not None,
            n_resamples=options.n_resamples,
            rng=np.random.default_rng(options.seed),
        )

    values = np.array([selected[each.rows] @ each.phi / len(each.rows) for each in defined])
    gap = (np.abs(values) if bound is None else values - bound).max(initial=0)
    table = _moment_table(defined, values)
    return Findings(flip_mass, statistic, pvalue, gap=float(gap), moments=table), caveats


def _with_moments(
    criterion: MomentCriterion, statistics: Floats, strata: list[tuple[str, Ints]]
) -> Iterator[_Stratum]:
    for name, rows in strata:
        if len(rows):
            own = statistics[rows]
            yield _Stratum(name, rows, row_moments(criterion, own, own.mean(axis=0)))


def _bound(criterion: MomentCriterion, n_moments: int) -> Floats | None:
    if criterion.upper_bound is None:
        return None
    bound = np.asarray(criterion.upper_bound, dtype=np.float64)
    if bound.ndim and len(bound) != n_moments:
        raise ValueError(f"upper_bound has {len(bound)} values for {n_moments} moment(s).")
    return np.broadcast_to(bound, n_moments)


def _moment_table(strata: list[_Stratum], values: Floats) -> Table:
    stratum, moment = np.indices(values.shape).reshape(2, -1)
    return {
        "stratum": np.array([each.name for each in strata], dtype=object)[stratum],
        "moment": moment,
        "n": np.array([len(each.rows) for each in strata])[stratum],
        "value": values.ravel(),
    }
