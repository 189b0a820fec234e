"""Audit a moment criterion, one control stratum at a time."""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import (
    FEWEST_CLUSTERS,
    BoundaryKernel,
    MomentEstimate,
    PValue,
    asymptotic_pvalue,
    moment_limit,
    studentized_pvalue,
)
from sklearn_wfair._inputs import AuditData, ModelOutputs
from sklearn_wfair._measure._coverage import too_few_clusters
from sklearn_wfair._measure._findings import Findings, ProjectedSample
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._subgroups import control_names
from sklearn_wfair._projection import project_moments
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.criteria import MomentCriterion, SampleMoments, row_statistics
from sklearn_wfair.exceptions import UndefinedFairnessWarning

# A moment under this share of its terms' mean size is zero but for rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class _Stratum:
    name: str
    rows: Ints
    n_people: int
    moments: SampleMoments


def audit_moments(outputs: ModelOutputs, data: AuditData, options: Options) -> Findings:
    criterion = options.criterion
    selected = outputs.selected
    design = data.design
    assert isinstance(criterion, MomentCriterion)
    mass = np.ones(len(selected)) if design.mass is None else design.mass
    every = _strata(criterion, outputs, data, mass)
    strata = [stratum for stratum in every if stratum.moments.is_defined]
    reason = "the moment is zero or not finite, as when a group is empty or an attribute constant"
    projected = ProjectedSample.absent(len(selected))
    if not strata:
        text = f"There is nothing to compare: {reason}."
        return Findings(projected, (Caveat(text, UndefinedFairnessWarning),))

    skipped = [stratum.name for stratum in every if not stratum.moments.is_defined]
    caveats = [Caveat(f"Left out because {reason}: {listing(skipped)}.")] if skipped else []
    n_compared = sum(stratum.n_people for stratum in strata)
    mass_compared = sum(mass[stratum.rows].sum() for stratum in strata)
    if design.clusters is not None and len(design.cluster_sizes) < FEWEST_CLUSTERS:
        caveats.append(too_few_clusters("in all"))

    bound = _bound(criterion, strata[0].moments.phi.shape[1])
    values = np.array([each.moments.value(selected[each.rows]) for each in strata])
    excess = values if bound is None else values - bound
    if options.needs_projection:
        projected = _project(strata, outputs, mass, bound)
    if options.calibration == "asymptotic":
        pvalue = _asymptotic_pvalue(strata, projected, outputs, mass, design, options, bound)
    else:
        pvalue = _studentized_pvalue(strata, excess, outputs, design, bound)
    return Findings(
        projected=projected,
        caveats=tuple(caveats),
        pvalue=pvalue,
        gap=float((np.abs(excess) if bound is None else excess).max(initial=0)),
        n_compared=n_compared,
        share_compared=1.0 if not skipped else float(mass_compared / mass.sum()),
        moments=_moment_table(strata, values),
    )


def _strata(
    criterion: MomentCriterion, outputs: ModelOutputs, data: AuditData, mass: Floats
) -> list[_Stratum]:
    """The control values that have rows, each with its own means and moments."""
    assert isinstance(data.sensitive, np.ndarray)
    used = np.flatnonzero(mass)
    labels = data.labels if criterion.needs_labels else None
    positive = labels.equal_to(outputs.pos_label)[used] if labels else None
    statistics = row_statistics(criterion, positive, data.sensitive[used])
    control = data.controls.codes[used] if data.controls else np.zeros(len(used), dtype=np.intp)
    names = control_names(data)
    ends = np.cumsum(np.bincount(control, minlength=len(names)))
    strata = []
    for name, own in zip(
        names, np.split(np.argsort(control, kind="stable"), ends[:-1]), strict=True
    ):
        if len(own):
            rows = used[own]
            counts = data.design.counts
            n_people = len(rows) if counts is None else int(counts[rows].sum())
            moments = SampleMoments(criterion, statistics[own], mass[rows])
            strata.append(_Stratum(name or "all", rows, n_people, moments))
    return strata


def _bound(criterion: MomentCriterion, n_moments: int) -> Floats | None:
    if criterion.upper_bound is None:
        return None
    bound = np.asarray(criterion.upper_bound, dtype=np.float64)
    if bound.ndim and len(bound) != n_moments:
        raise ValueError(f"upper_bound has {len(bound)} values for {n_moments} moment(s).")
    return np.broadcast_to(bound, n_moments)


def _project(
    strata: list[_Stratum], outputs: ModelOutputs, mass: Floats, bound: Floats | None
) -> ProjectedSample:
    shares = np.zeros(len(mass))
    for stratum in strata:
        own = outputs.take(stratum.rows)
        found = project_moments(
            stratum.moments.phi, own.selected, own.distance, bound, mass[stratum.rows]
        )
        if found is None:
            return ProjectedSample.absent(len(mass), cost=np.inf)
        shares[stratum.rows] = found
    flipped = shares > 0
    return ProjectedSample(shares, float((shares * mass)[flipped] @ outputs.distance[flipped]))


def _studentized_pvalue(
    strata: list[_Stratum],
    excess: Floats,
    outputs: ModelOutputs,
    design: SampleDesign,
    bound: Floats | None,
) -> PValue:
    estimates = [
        MomentEstimate(
            each.rows, own, each.moments.phi, each.moments.influence(outputs.selected[each.rows])
        )
        for each, own in zip(strata, excess, strict=True)
    ]
    rounding = _ROUNDING * np.array([np.abs(each.phi).mean(axis=0) for each in estimates])
    if ((np.abs(excess) if bound is None else excess) <= rounding).all():
        return PValue(1.0)
    return studentized_pvalue(estimates, outputs.selected, design, one_sided=bound is not None)


def _asymptotic_pvalue(
    strata: list[_Stratum],
    projected: ProjectedSample,
    outputs: ModelOutputs,
    people: Floats,
    design: SampleDesign,
    options: Options,
    bound: Floats | None,
) -> PValue:
    if not projected.flip_share.any():
        return PValue(1.0)
    kernel = BoundaryKernel.from_rows(
        outputs.distance, outputs.selected, options.bandwidth, design.counts
    )
    limits = (
        moment_limit(
            each.moments.phi,
            each.moments.influence(outputs.selected[each.rows]),
            kernel.weight[each.rows],
            kernel.near[each.rows],
            people[each.rows],
        )
        for each in strata
    )
    return asymptotic_pvalue(
        projected.cost,
        limits,
        kernel,
        one_sided=bound is not None,
        n_resamples=options.n_resamples,
        rng=np.random.default_rng(options.seed),
    )


def _moment_table(strata: list[_Stratum], values: Floats) -> Table:
    stratum, moment = np.indices(values.shape).reshape(2, -1)
    return {
        "stratum": np.array([each.name for each in strata], dtype=object)[stratum],
        "moment": moment,
        "n": np.array([each.n_people for each in strata])[stratum],
        "value": values.ravel(),
    }
