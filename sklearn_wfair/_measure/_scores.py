"""The measurement of a criterion on scores: lay out the subgroups, and let it estimate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import ScoredRows, Strata
from sklearn_wfair._inference import BAND_NAMES, BandedRatios, RowsInBands
from sklearn_wfair._inputs import Grouping
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import groups_without_value
from sklearn_wfair._measure._measurement import Measurement, ProjectedSample
from sklearn_wfair._measure._subgroups import ConfusionTable, Subgroups
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.criteria import RATE_CRITERIA, SCORE_CRITERIA, ScoreCriterion
from sklearn_wfair.exceptions import FairnessWarning

# A criterion on scores is about everyone, as this one is.
_EVERYONE = RATE_CRITERIA["demographic_parity"]


@dataclass(frozen=True, eq=False)
class ScoreMeasurement(Measurement):
    @property
    def criterion(self) -> ScoreCriterion:
        return SCORE_CRITERIA[self.check.criterion.name]

    @cached_property
    def _sorted(self) -> tuple[Subgroups, ScoredRows]:
        """The subgroups, whose counted event is a positive outcome, and the rows with a weight."""
        data = self.data
        score = self.complete_outputs.score
        assert score is not None
        outcome = None
        if self.criterion.needs_labels:
            if data.labels is None:
                raise ValueError(
                    f"criterion={self.criterion.name!r} requires y to be passed, but the target y "
                    "is None."
                )
            outcome = data.labels.as_numbers(self.check.pos_label)
        has_event = np.zeros(len(score), dtype=bool) if outcome is None else outcome > 0
        table = ConfusionTable.from_rows(has_event, None, data.groups, data.controls, data.design)
        subgroups, cell = Subgroups.from_table(table, self.check, _EVERYONE)

        mass = data.design.mass
        used = slice(None) if mass is None or mass.all() else mass > 0
        return subgroups, ScoredRows(
            score=score[used].astype(np.float64, copy=False),
            outcome=None if outcome is None else outcome[used],
            is_binary=outcome is not None
            and data.labels is not None
            and data.labels.amounts is None,
            subgroup=cell[used] // 2,
            strata=Strata(subgroups.people.stratum),
            design=data.design if isinstance(used, slice) else data.design.take(used),
            group=subgroups.groups.codes,
        )

    @property
    def scored(self) -> ScoredRows:
        return self._sorted[1]

    @cached_property
    def groups(self) -> ComparedGroups:
        subgroups, rows = self._sorted
        estimates = self.criterion.estimate(rows, self.check.window)
        subgroups = replace(subgroups, has_value=~np.isnan(estimates.value))
        criterion = self.criterion
        return ComparedGroups(
            subgroups, estimates, criterion.higher_is_worse, criterion.has_direction
        )

    def subgroup_and_outcome(self) -> tuple[Ints, Floats]:
        """Give each complete row's subgroup, or one past the last if it has none, and its score."""
        mass = self.data.design.mass
        subgroup = np.full(len(self.data.complete), self.scored.n_subgroups)
        subgroup[slice(None) if mass is None else mass > 0] = self.scored.subgroup
        return subgroup, np.array(self.complete_outputs.score, dtype=np.float64)

    def project(self, distance: Floats | None = None, solver: str | None = None) -> ProjectedSample:
        absent = self.no_projection
        if not self.n_compared:
            return absent
        groups = self.groups
        cost = self.criterion.transport_cost(
            self.scored, groups.subgroups.compared, groups.contrasts
        )
        return replace(absent, cost=cost)

    def influence(self) -> Any:
        if self.criterion.influence is None:
            return None
        rows = self.scored
        mass = self.data.design.mass
        is_used = np.ones(len(rows.score), dtype=bool) if mass is None else mass > 0
        layout = self.criterion.influence(rows)[1], rows.subgroup, np.append(0, np.cumsum(is_used))
        by_subgroup = sparse.csr_array(layout, (len(is_used), rows.n_subgroups))
        return by_subgroup[:, self.groups.subgroups.compared]

    def in_bands(self) -> tuple["ScoreMeasurement", Ints]:
        """Measure the ratio overall and in each band of scores, each as a stratum of its own.

        A row is in several strata, so this also gives the complete row that each of them repeats.
        """
        data = self.data
        subgroups = self.groups.subgroups
        bands = RowsInBands.of(self.scored)
        stratum_names = subgroups.stratum_names()
        names = list(stratum_names[subgroups.people.first])
        part = len(names) + bands.block[bands.member] * len(BAND_NAMES) + bands.band
        for block in range(bands.block.max() + 1):
            own = bands.subgroup[bands.block == block]
            where = [stratum_names[own[0]]] if data.controls else []
            if bands.partner_slot.any():
                where += [str(subgroups.groups.names[at]) for at in subgroups.groups.codes[own]]
            names += [", ".join([band, *where]) for band in BAND_NAMES]
        part = np.append(subgroups.people.stratum[self.scored.subgroup], part)

        n_rows = len(data.complete)
        row = np.arange(n_rows) if data.design.mass is None else np.flatnonzero(data.design.mass)
        row = np.append(row, row[bands.row])
        is_kept = self.check.is_large_enough[data.groups.codes[row]]
        row = row[is_kept]
        controls = Grouping(part[is_kept], names)
        check = replace(
            self.check,
            criterion=SCORE_CRITERIA["mean_calibration_parity"],
            data=replace(data.take(row), controls=controls, control_names=("scores",)),
            options=replace(self.check.options, min_group_size=None),
        )
        return ScoreMeasurement(check, self.complete_outputs.take(row)), row

    def _own_caveats(self) -> list[Caveat]:
        subgroups = self.groups.subgroups
        names = groups_without_value(subgroups)
        if not names:
            return self._about_bands()
        where = " in some strata" if subgroups.controls else ""
        reason = f", because {self.criterion.why_undefined}" if self.criterion.why_undefined else ""
        text = f"There is no {self.criterion.measure} for {names}{where}{reason}."
        return [Caveat(text, FairnessWarning), *self._about_bands()]

    def _about_bands(self) -> list[Caveat]:
        """Say why the gap is wider than the groups' own figures, which are overall."""
        if not self.n_compared or not isinstance(estimates := self.groups.estimates, BandedRatios):
            return []
        gap, ratio = estimates.overall.widest_gap(self.groups.contrasts)
        if not (self.gap > gap or self.ratio < ratio):
            return []
        text = (
            "The gap and the ratio of calibration parity are the worst among low, middle and high "
            "scores. Each group's own figure is for all its scores together."
        )
        return [Caveat(text)]
