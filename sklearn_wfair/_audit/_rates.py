"""Audit a rate criterion: count, project, calibrate."""

from dataclasses import replace

import numpy as np

from sklearn_wfair import calibration
from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._options import Options
from sklearn_wfair._result import Findings
from sklearn_wfair._subgroups import Subgroups
from sklearn_wfair._typing import Bools, Floats
from sklearn_wfair.exceptions import UndefinedFairnessWarning
from sklearn_wfair.projection import (
    CostCurves,
    Counts,
    RepairCost,
    solve_by_blocks,
    solve_by_sorting,
)


def audit_rates(
    subgroups: Subgroups, selected: Bools, distance: Floats, options: Options
) -> tuple[Findings, list[Caveat]]:
    counts, window = subgroups.counts, options.window
    caveats = subgroups.absences()
    if not subgroups.is_compared.any():
        text = "No stratum has rows from two groups, so there is nothing to compare."
        return Findings(
            np.full(len(distance), np.nan),
            subgroups=subgroups,
            fair_rate=np.full(len(counts.size), np.nan),
        ), [Caveat(text, UndefinedFairnessWarning), *caveats]

    curves = CostCurves.from_rows(subgroups.cell, distance, counts)
    cost = RepairCost(counts, curves, window)
    if cost.infeasible.any():
        statistic, flips = np.inf, np.full(len(counts.size), np.nan)
        flip_mass = np.full(len(distance), np.nan)
    else:
        low = (solve_by_sorting if options.solver == "sort" else solve_by_blocks)(cost)
        statistic, flips = float(cost.value(low).sum()), cost.flips(low)[:, 0]
        flip_mass = curves.flip_mass(subgroups.cell, distance, flips)

    rng = np.random.default_rng(options.seed)
    if options.calibration == "conditional":
        pvalue = calibration.conditional_pvalue(counts, curves, window, options.n_resamples, rng)
    elif flips.any():
        kernel = calibration.BoundaryKernel.from_rows(distance, selected, options.bandwidth)
        limits = calibration.rate_limits(counts, window, subgroups.cell >> 1, kernel)
        pvalue = calibration.asymptotic_pvalue(
            statistic, limits, kernel, one_sided=False, n_resamples=options.n_resamples, rng=rng
        )
    else:
        pvalue = calibration.PValue(1.0)

    gap, ratio = _widest_gap(counts)
    fair_rate = (counts.selected + flips) / counts.size
    findings = Findings(
        flip_mass, statistic, pvalue, gap=gap, ratio=ratio, subgroups=subgroups, fair_rate=fair_rate
    )
    if window.is_point:
        return findings, caveats
    if unseen := subgroups.never_compared():
        text = (
            f"The gaps cannot be shown to be within tolerance without a rate for {listing(unseen)}."
        )
        return replace(findings, equivalence_pvalue=1.0), [*caveats, Caveat(text)]
    equivalence = calibration.equivalence_pvalue(counts, window)
    return replace(findings, equivalence_pvalue=equivalence), caveats


def _widest_gap(counts: Counts) -> tuple[float, float]:
    highest, lowest = counts.highest(counts.rate), counts.lowest(counts.rate)
    has_ratio = (highest > 0) & (counts.n_groups > 1)
    ratio = (lowest[has_ratio] / highest[has_ratio]).min() if has_ratio.any() else np.nan
    return float((highest - lowest).max()), float(ratio)
