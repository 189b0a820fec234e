"""Running a subgroup search on rows that have been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import Window
from sklearn_wfair._inference import FEWEST_CLUSTERS, FEWEST_EFFECTIVE_CLUSTERS
from sklearn_wfair._inputs import RowInputs, column_names, plain_name
from sklearn_wfair._measure import Outputs
from sklearn_wfair._subgroups._conditions import Attribute
from sklearn_wfair._subgroups._conjunctions import Conjunctions, SearchSpace
from sklearn_wfair._subgroups._main_effects import fit_single_conditions
from sklearn_wfair._subgroups._null import NullScores
from sklearn_wfair._subgroups._rows import ScanRows
from sklearn_wfair._subgroups._scan import RateLimit, ScanFinding, SubgroupScan
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import Bools, Ints, Table
from sklearn_wfair.criteria import RateCriterion, confusion_codes
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

_COLUMN_TYPES = {
    "conditions": object,
    "n": int,
    "rate": float,
    "rest_rate": float,
    "pvalue": float,
    "criterion": object,
    "measure": object,
    "pos_label": object,
    "threshold": object,
    "is_explained": bool,
    "expected_rate": float,
    "base_rate": float,
    "rest_base_rate": float,
    "breaks_requirement": bool,
    "requirement": object,
}


@dataclass(frozen=True)
class SearchedRequirement:
    """A requirement's limit, as it applies to subgroups. ``reference`` is a group's name."""

    window: Window
    side: str
    reference: Any
    reference_rows: Bools | None = field(compare=False)


@dataclass(frozen=True)
class SearchTarget:
    """One criterion on one set of decisions, and the requirements that use it."""

    criterion: RateCriterion
    outputs: Outputs
    requirements: list[SearchedRequirement] = field(default_factory=list)


@dataclass(frozen=True)
class SearchFindings:
    pvalue: float
    table: Table
    n_candidates: int
    caveats: list[Caveat]


@dataclass(frozen=True)
class _ScanOfMeasure:
    """The scan of one rate, such as the true positive rate, on the ``rows`` that it counts."""

    measure: str
    rows: Ints
    conjunctions: list[Conjunctions]
    scan: SubgroupScan


def read_attributes(raw: RowInputs, banded: RowInputs) -> list[Attribute]:
    attributes = []
    names = column_names(banded.sensitive)
    for text, column, unbanded in zip(names, banded.sensitive, raw.sensitive, strict=True):
        name = text if column.name is None else column.name
        numbers = None if column is unbanded else unbanded
        attributes.append(Attribute.read(name, column, numbers, raw.design.counts))
    return attributes


@dataclass(frozen=True)
class SubgroupSearcher:
    """``is_searched`` marks the rows that take part."""

    space: SearchSpace
    inputs: RowInputs
    is_searched: Bools
    n_resamples: int

    def search(self, targets: Sequence[SearchTarget], alpha: float, seed: int) -> SearchFindings:
        """One search for each target. They share ``alpha`` equally."""
        self.space.refuse_too_many(self.inputs.design.n_people(self.is_searched))
        rng = np.random.default_rng(seed)
        level = alpha / len(targets)
        pvalues = []
        findings = []
        n_candidates = 0
        fewest_clusters = np.inf
        for target in targets:
            measures = self._scan_measures(target)
            if not measures:
                continue
            scans = [each.scan for each in measures]
            null = NullScores.draw(scans, self.n_resamples, rng)
            pvalues.append(min(null.pvalues(scan.scores).min() for scan in scans))
            n_candidates += sum(len(scan.scores) for scan in scans)
            fewest_clusters = min(fewest_clusters, *map(_effective_clusters, scans))
            for each in measures:
                findings += self._findings(target, each, null, level)

        # The sort is stable, so that a finding stays ahead of those that depend on it.
        findings.sort(key=lambda row: (row["pvalue"], -row["score"]))
        table: Table = {
            name: np.fromiter((row[name] for row in findings), dtype, len(findings))
            for name, dtype in _COLUMN_TYPES.items()
        }
        table["pvalue"] = np.minimum(table["pvalue"] * len(targets), 1)
        if not pvalues:
            text = (
                f"No subgroup has {self.space.min_size:,} rows and leaves any out, so none was "
                "searched."
            )
            return SearchFindings(np.nan, table, 0, [Caveat(text, UndefinedFairnessWarning)])
        pvalue = min(float(min(pvalues)) * len(targets), 1.0)
        return SearchFindings(pvalue, table, n_candidates, self._caveats(level, fewest_clusters))

    def _scan_measures(self, target: SearchTarget) -> list[_ScanOfMeasure]:
        """A scan for each of the criterion's rates that has any subgroup."""
        labels = self.inputs.labels
        design = self.inputs.design
        criterion = target.criterion
        positive = None
        is_usable = self.is_searched
        if labels and criterion.needs_labels:
            positive = labels.equal_to(target.outputs.pos_label)
            is_usable = is_usable & ~labels.missing
        if design.mass is not None:
            is_usable = is_usable & (design.mass > 0)
        code = confusion_codes(target.outputs.selected, criterion.positive_rows(positive))

        scans = []
        for measure, counted in criterion.conditions.items():
            rows = np.flatnonzero(is_usable & counted.mask[code])
            if not len(rows):
                continue
            own_design = design.take(rows)
            of_values, codes = self.space.of_values(rows, own_design.counts)
            listed = [of_values, *self.space.of_ranges(rows, own_design.counts)]
            listed = [each for each in listed if each.family.n_subgroups]
            if not listed:
                continue
            event = criterion.event.mask[code[rows]]
            scan_rows = ScanRows.read(event, own_design, of_values.family, codes)
            scan = SubgroupScan(scan_rows, [each.family for each in listed])
            scans.append(_ScanOfMeasure(measure, rows, listed, scan))
        return scans

    def _findings(
        self, target: SearchTarget, scanned: _ScanOfMeasure, null: NullScores, level: float
    ) -> list[dict[str, Any]]:
        requirements = []
        limits = []
        for each in target.requirements:
            reference = None if each.reference_rows is None else each.reference_rows[scanned.rows]
            # A reference that has none of these rows, or all of them, gives no comparison.
            if reference is None or (reference.any() and not reference.all()):
                requirements.append(each)
                limits.append(RateLimit(each.window, each.side, reference))
        describe = partial(
            self._describe, target=target, scanned=scanned, requirements=requirements
        )
        findings = scanned.scan.findings(null.pvalues, level, limits)
        return map_over_rows(describe, findings, len(self.is_searched))

    def _describe(
        self,
        finding: ScanFinding,
        target: SearchTarget,
        scanned: _ScanOfMeasure,
        requirements: list[SearchedRequirement],
    ) -> dict[str, Any]:
        """A finding's row of the table."""
        conjunctions = scanned.conjunctions[finding.family]
        conditions = conjunctions.conditions(finding.subgroup)
        holds = [condition.holds for condition in conditions]
        is_explained = True
        expected_rate = finding.rate
        if len(conditions) > 1:
            among_counted = [each[scanned.rows] for each in holds]
            is_explained, expected_rate = fit_single_conditions(scanned.scan.rows, among_counted)

        broken = None
        if finding.broken_limit is not None:
            requirement = requirements[finding.broken_limit]
            window = requirement.window
            broken = {
                **window.as_options(),
                "reference": requirement.reference,
                "compared_rate": finding.compared_rate,
            }
        is_member = np.logical_and.reduce(holds)
        return {
            "conditions": {condition.name: condition.value for condition in conditions},
            "n": conjunctions.n_people[finding.subgroup],
            "rate": finding.rate,
            "rest_rate": finding.rest_rate,
            "score": finding.score,
            "pvalue": finding.pvalue,
            "criterion": target.criterion.name,
            "measure": scanned.measure,
            "pos_label": target.outputs.pos_label,
            "threshold": target.outputs.threshold,
            "is_explained": is_explained,
            "expected_rate": expected_rate,
            "base_rate": self._base_rate(is_member, target.outputs.pos_label),
            "rest_base_rate": self._base_rate(~is_member, target.outputs.pos_label),
            "breaks_requirement": broken is not None,
            "requirement": broken,
        }

    def _base_rate(self, rows: Bools, pos_label: Any) -> float:
        """The share of these rows whose true class is ``pos_label``, whatever the criterion."""
        labels = self.inputs.labels
        if labels is None:
            return np.nan
        mass = self.inputs.design.mass
        rows = rows & self.is_searched & ~labels.missing
        events = rows & labels.equal_to(pos_label)
        total = np.count_nonzero(rows) if mass is None else mass @ rows
        if not total:
            return np.nan
        return float((np.count_nonzero(events) if mass is None else mass @ events) / total)

    def _caveats(self, level: float, fewest_effective_clusters: float) -> list[Caveat]:
        design = self.inputs.design
        reasons = []
        if level < 1 / (self.n_resamples + 1):
            reasons.append(
                f"{self.n_resamples} null tables are too few for any finding to be significant"
            )
        if design.clusters is not None and len(design.cluster_sizes) < FEWEST_CLUSTERS:
            reasons.append(f"there are fewer than {FEWEST_CLUSTERS} clusters")
        elif fewest_effective_clusters < FEWEST_EFFECTIVE_CLUSTERS:
            reasons.append("a few clusters dominate the rows")
        caveats = [
            Caveat(f"The subgroup search says little, because {reason}.", FairnessWarning)
            for reason in reasons
        ]
        return caveats + self._range_notes()

    def _range_notes(self) -> list[Caveat]:
        attributes = self.space.attributes
        numeric = [plain_name(each.name) for each in attributes if each.fine_ranges is not None]
        if not numeric:
            return []
        is_paired = self.space.can_pair_ranges and len(attributes) > 1
        how = "alone and beside one other condition" if is_paired else "each alone"
        return [
            Caveat(f"The subgroup search also tried one-sided ranges of {listing(numeric)}, {how}.")
        ]


def _effective_clusters(scan: SubgroupScan) -> float:
    """The number of equally large clusters that would share the mass as evenly."""
    design = scan.rows.design
    if design.clusters is None:
        return np.inf
    mass = np.bincount(design.clusters, design.mass).astype(np.float64)
    return float(mass.sum() ** 2 / (mass @ mass))
