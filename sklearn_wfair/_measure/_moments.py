"""The measurement of a moment criterion, one control stratum at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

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
from sklearn_wfair._inputs import AuditData
from sklearn_wfair._measure._coverage import too_few_clusters, undefined
from sklearn_wfair._measure._measurement import Measurement, ProjectedSample
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import Outputs
from sklearn_wfair._measure._subgroups import control_names
from sklearn_wfair._projection import project_moments
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.criteria import MomentCriterion, SampleMoments, row_statistics

# A moment under this share of its terms' mean size is zero but for rounding.
_ROUNDING = 1e-13
_WHY_UNDEFINED = (
    "the moment is zero or not finite, as when a group is empty or an attribute constant"
)


@dataclass(frozen=True)
class _Stratum:
    name: str
    rows: Ints
    n_people: int
    moments: SampleMoments


@dataclass(frozen=True, eq=False)
class MomentMeasurement(Measurement):
    @property
    def criterion(self) -> MomentCriterion:
        assert isinstance(self.check.criterion, MomentCriterion)
        return self.check.criterion

    @cached_property
    def _mass(self) -> Floats:
        mass = self.data.design.mass
        return np.ones(len(self.data.complete)) if mass is None else mass

    @cached_property
    def _all_strata(self) -> list[_Stratum]:
        return _strata(self.criterion, self.complete_outputs, self.data, self._mass)

    @cached_property
    def _defined(self) -> list[_Stratum]:
        return [stratum for stratum in self._all_strata if stratum.moments.is_defined]

    @cached_property
    def _values(self) -> Floats:
        """The sample's moments, with a row for each stratum."""
        selected = self.complete_outputs.selected
        return np.array([each.moments.value(selected[each.rows]) for each in self._defined])

    @property
    def _bound(self) -> Floats | None:
        return _bound(self.criterion, self._values.shape[1])

    @property
    def _excess(self) -> Floats:
        return self._values if self._bound is None else self._values - self._bound

    @property
    def moments(self) -> Table:
        return _moment_table(self._defined, self._values) if self._defined else super().moments

    @cached_property
    def n_compared(self) -> int:
        return sum(stratum.n_people for stratum in self._defined)

    @cached_property
    def gap_and_ratio(self) -> tuple[float, float]:
        if not self._defined:
            return np.nan, np.nan
        miss = np.abs(self._excess) if self._bound is None else self._excess
        return float(miss.max(initial=0)), np.nan

    def project(self, distance: Floats | None = None, solver: str | None = None) -> ProjectedSample:
        if not self._defined:
            return self.no_projection
        outputs = self.complete_outputs
        outputs = outputs if distance is None else replace(outputs, distance=distance)
        return _project(self._defined, outputs, self._mass, self._bound)

    def pvalue(self, projected: ProjectedSample) -> PValue:
        outputs = self.complete_outputs
        design = self.data.design
        if self.check.calibration != "asymptotic":
            return _studentized_pvalue(self._defined, self._excess, outputs, design, self._bound)
        return _asymptotic_pvalue(
            self._defined, projected, outputs, self._mass, design, self.check.options, self._bound
        )

    @cached_property
    def _share_compared(self) -> float:
        if len(self._defined) == len(self._all_strata):
            return 1.0
        return float(sum(self._mass[each.rows].sum() for each in self._defined) / self._mass.sum())

    def _own_caveats(self) -> list[Caveat]:
        if not self._defined:
            return []
        caveats = []
        if skipped := [each.name for each in self._all_strata if not each.moments.is_defined]:
            caveats.append(Caveat(f"Left out because {_WHY_UNDEFINED}: {listing(skipped)}."))
        design = self.data.design
        if design.clusters is not None and len(design.cluster_sizes) < FEWEST_CLUSTERS:
            caveats.append(too_few_clusters("in all"))
        return caveats

    def _why_undefined(self) -> Caveat:
        return undefined(f"There is nothing to compare: {_WHY_UNDEFINED}.")


def _strata(
    criterion: MomentCriterion, outputs: Outputs, data: AuditData, mass: Floats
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
    strata: list[_Stratum], outputs: Outputs, mass: Floats, bound: Floats | None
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
    outputs: Outputs,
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
    outputs: Outputs,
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
