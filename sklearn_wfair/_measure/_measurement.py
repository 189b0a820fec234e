"""One model under one check: the groups, their estimates, and every caveat about them.

A feature asks a measurement for what it needs. It never drops a row, forms a group or judges
coverage itself, so that a caveat reaches every feature.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, ruled_out
from sklearn_wfair._inference import PValue
from sklearn_wfair._inputs import AuditData, plain_name
from sklearn_wfair._measure._check import Check
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import (
    MOST_PEOPLE,
    cluster_caveats,
    compared_share,
    groups_not_compared,
    minority_caveat,
    nothing_to_compare,
    omission_caveats,
    one_side_caveats,
    undefined,
)
from sklearn_wfair._measure._missing import (
    filled_label_caveats,
    omitted_rows_note,
    selection_caveats,
    share_complete,
)
from sklearn_wfair._measure._outputs import Outputs
from sklearn_wfair._measure._trivial import TRIVIAL_CODES, constant_caveats, limit_caveats
from sklearn_wfair._typing import Bools, Floats, Ints, Table
from sklearn_wfair.criteria import confusion_codes, rate_criterion

MOMENT_COLUMNS = ("stratum", "moment", "n", "value")


@dataclass(frozen=True)
class ProjectedSample:
    """The nearest fair sample: the share of each row that flips, and the total cost.

    The shares are NaN if there is none or none was sought. ``fair_rate`` is each subgroup's rate
    afterwards. ``row_group`` is each row's group, or -1 for a row that cannot be of use.
    """

    flip_share: Floats
    cost: float
    exact: bool = True
    fair_rate: Floats = field(default_factory=lambda: np.empty(0))
    row_group: Ints | None = None

    @classmethod
    def absent(cls, n_rows: int, n_subgroups: int = 0, cost: float = np.nan) -> "ProjectedSample":
        # A view of one number, so that an absent projection takes no memory.
        shares = np.broadcast_to(np.nan, n_rows)
        return cls(shares, cost, fair_rate=np.full(n_subgroups, np.nan))


@dataclass(frozen=True)
class Members:
    """The complete ``rows`` that may be of one group, in one value of any controls.

    ``loading`` is proportional to what a unit of each one's weight adds to the group's mean. It is
    1 where the group is recorded, and may be negative where it is estimated. ``chance`` never is.
    """

    rows: Ints
    loading: Floats
    chance: Floats


@dataclass(frozen=True, eq=False)
class Measurement:
    """This class measures no rows. Each kind of criterion has a subclass that does.

    ``outputs`` are those of all the check's rows, the incomplete ones too. ``doubts`` finds the
    caveats that are costly to look for, and is called only before a model is approved.
    """

    check: Check
    outputs: Outputs
    doubts: Callable[[], list[Caveat]] = list

    @property
    def data(self) -> AuditData:
        """The complete rows."""
        return self.check.data.completed

    @cached_property
    def complete_outputs(self) -> Outputs:
        complete = self.check.data.complete
        return self.outputs if complete.all() else self.outputs.take(complete)

    @cached_property
    def groups(self) -> ComparedGroups | None:
        """None for a criterion that compares no groups, or if there are no rows."""
        return None

    @property
    def moments(self) -> Table:
        return {name: np.empty(0) for name in MOMENT_COLUMNS}

    @cached_property
    def n_compared(self) -> int:
        """How many people took part in a comparison."""
        if self.groups is None:
            return 0
        subgroups = self.groups.subgroups
        return round(float(subgroups.people.size[subgroups.compared].sum()))

    @cached_property
    def gap_and_ratio(self) -> tuple[float, float]:
        return (np.nan, np.nan) if self.groups is None else self.groups.widest_gap()

    @property
    def gap(self) -> float:
        return self.gap_and_ratio[0]

    @property
    def ratio(self) -> float:
        return self.gap_and_ratio[1]

    @property
    def unadjusted_gap(self) -> float:
        return self.gap

    @property
    def share_comparable(self) -> float:
        """The lowest share of a group that has counterparts; NaN without covariates."""
        return np.nan

    @cached_property
    def share_covered(self) -> float:
        """The share, by weight, of the people the criterion is about who could be compared."""
        return self._share_complete * self._share_compared if self.n_compared else 0.0

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        check = self.check
        found = [*self.outputs.caveats, *check.data.caveats]
        found += omitted_rows_note(check.data, check.criterion)
        if not self.n_compared:
            found.append(self._why_undefined())
        if self.groups is not None:
            found += omission_caveats(self.groups.subgroups)
        found += self._own_caveats()
        if self.n_compared:
            found += self._coverage_caveats()
        return tuple(dict.fromkeys(found))

    def has_caveat(self, code: str) -> bool:
        return any(caveat.code == code for caveat in self.caveats)

    @property
    def obstacles(self) -> list[Caveat]:
        """The caveats that rule out "satisfied", "certified" and "fairer"."""
        return [caveat for caveat in self.caveats if caveat.rules_out]

    @property
    def is_tested(self) -> bool:
        """Whether the comparison means anything. No gate passes without it."""
        return ruled_out(self.caveats) < RulesOut.GATES

    @property
    def is_representative(self) -> bool:
        """Whether the rows stand for the people, even if the model is of no use on them."""
        about_rows = (caveat for caveat in self.caveats if caveat.code not in TRIVIAL_CODES)
        return ruled_out(about_rows) < RulesOut.GATES

    def project(self, distance: Floats | None = None, solver: str | None = None) -> ProjectedSample:
        """The nearest fair sample, under the outputs' distances or others for the complete rows."""
        return self.no_projection

    @property
    def no_projection(self) -> ProjectedSample:
        n_subgroups = 0 if self.groups is None else len(self.groups.subgroups.condition)
        return ProjectedSample.absent(len(self.data.complete), n_subgroups)

    def pvalue(self, projected: ProjectedSample) -> PValue:
        """The p-value of the null that the requirement is met. Somebody must be compared."""
        assert self.groups is not None
        options = self.check.options
        rng = np.random.default_rng(options.seed)
        return self.groups.estimates.pvalue(self.groups.contrasts, options.n_resamples, rng)

    def least_plausible_pvalue(self) -> float:
        """A quick lower bound on `pvalue`, which is 0 where there is no quick one."""
        return 0.0

    def influence(self) -> Any:
        """The effect of a unit of each complete row's weight on each compared subgroup's value.

        It is a matrix of shape (rows, subgroups), dense or sparse, or None if there is none.
        """
        return None

    def loadings(self) -> Any:
        """Give what a unit of each complete row's weight and event adds to each compared rate."""
        raise NotImplementedError

    def second_estimate(self) -> tuple[Floats, Floats] | None:
        """Give the values and influence of another estimate, if a finding must hold under both."""
        return None

    def members(self, subgroup: int) -> Members:
        assert self.groups is not None
        subgroups = self.groups.subgroups
        n_groups = len(subgroups.groups.names)
        key = int(subgroups.control_codes[subgroup]) * n_groups + int(
            subgroups.groups.codes[subgroup]
        )
        order, sorted_key = self._rows_by_group
        start, stop = sorted_key.searchsorted([key, key + 1])
        ones = np.ones(stop - start)
        return Members(order[start:stop], ones, ones)

    @cached_property
    def codes(self) -> Ints:
        """Each complete row's confusion code; 0 under a criterion on scores."""
        if self.check.criterion.needs_scores:
            return np.zeros(len(self.data.complete), dtype=np.intp)
        return confusion_codes(self.complete_outputs.selected, positive_rows(self.check))

    @cached_property
    def _rows_by_group(self) -> tuple[Ints, Ints]:
        data = self.data
        key = data.groups.codes.astype(np.intp)
        if data.controls:
            key += data.controls.codes.astype(np.intp) * len(data.group_names)
        order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
        return order, key[order]

    @cached_property
    def _share_complete(self) -> float:
        return share_complete(self.outputs, self.check.data, self.check.criterion)

    @cached_property
    def _share_compared(self) -> float:
        assert self.groups is not None
        return compared_share(self.groups.subgroups)

    def _own_caveats(self) -> list[Caveat]:
        """What only this kind of measurement has to say."""
        return []

    def _coverage_caveats(self) -> list[Caveat]:
        check = self.check
        groups = self.groups
        found = selection_caveats(self.outputs, check.data, check.criterion)
        found += filled_label_caveats(self.outputs, check.data, check.criterion)
        if self.share_covered < MOST_PEOPLE:
            subgroups = groups.subgroups if groups else None
            shares = self.share_covered, self._share_complete
            found.append(minority_caveat(*shares, self.n_compared, subgroups, check.data))
        constant = constant_caveats(check, self.outputs)
        if groups is None:
            return found + constant
        found += constant or limit_caveats(check, groups)
        found += cluster_caveats(groups) + groups_not_compared(groups.subgroups)
        found += one_side_caveats(groups, check.options.alpha)
        names = [plain_name(name) for name in groups.subgroups.compared_names]
        about_estimates = groups.estimates.caveats(groups.contrasts, names)
        if check.data.has_probabilities:
            # That advice counts a group's rows, but here it is the known rows that are too few.
            about_estimates = [each for each in about_estimates if each.code != "rows_if_alike"]
        return about_estimates + found

    def _why_undefined(self) -> Caveat:
        if self.groups is not None:
            return nothing_to_compare(self.groups.subgroups)
        data = self.check.data
        criterion = self.check.criterion
        labels = data.labels if criterion.needs_labels else None
        if labels and labels.missing.all():
            return undefined(f"No row has a label, and {criterion.title} needs them.")
        if data.controls and (data.controls.codes < 0).all():
            return undefined("No row has a known control value.")
        if data.complete.any():
            return undefined("The criterion counts none of the rows that have a weight.")
        if labels and labels.missing.any():
            return undefined("No row has both a known group and a label.")
        return undefined("No row has a known group.")


def positive_rows(check: Check) -> Bools | None:
    """Which complete rows are truly positive, if a rate criterion needs to know."""
    criterion = rate_criterion(check.criterion, "Counting decisions")
    labels = check.data.completed.labels if criterion.needs_labels else None
    return criterion.positive_rows(labels.equal_to(check.pos_label) if labels else None)
