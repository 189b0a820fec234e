"""The measurement of a rate criterion where an attribute is known only as probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import Counts
from sklearn_wfair._inference import explained_shares, proxy_rates
from sklearn_wfair._inputs import Grouping, Memberships, plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import groups_without_value
from sklearn_wfair._measure._measurement import Measurement
from sklearn_wfair._measure._references import find_group
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair._typing import Array, Floats, Ints
from sklearn_wfair.criteria import rate_criterion
from sklearn_wfair.exceptions import FairnessWarning

# Each subgroup has a column of influence with an entry for every row.
MAX_PROXY_SUBGROUPS = 120
# Probabilities that explain less than this of every group's membership are next to constant.
_LEAST_INFORMATION = 0.002
# Under this, the smallest eigenvalue of the scaled P'P means that some columns repeat others.
_COLLINEAR = 1e-8
# In that eigenvalue's vector, the columns with at least this share of the largest entry are named.
_INVOLVED = 0.1
_NO_PROJECTION = Caveat(
    "With groups known only as probabilities, no row has a definite group, so there is no "
    "projection: no statistic, and no nearest fair data."
)
_INTERSECTED = Caveat(
    "In an intersection, the probabilities must be right within each value of the other attribute. "
    "They are not if it says something more about the group, and then sizes and rates are off."
)


@dataclass(frozen=True, eq=False)
class ProbabilityMeasurement(Measurement):
    @cached_property
    def groups(self) -> ComparedGroups | None:
        check = self.check
        data = self.data
        criterion = rate_criterion(check.criterion, "GroupProbabilities")
        memberships = data.sensitive
        assert isinstance(memberships, Memberships)
        design = data.design
        n_rows, n_uncertain = memberships.probabilities.shape
        people = np.ones(n_rows) if design.counts is None else design.counts
        mass = np.ones(n_rows) if design.mass is None else design.mass

        # A group that nobody can belong to has no rate, and would make the regression singular.
        present = np.flatnonzero(mass @ memberships.probabilities > 0)
        probabilities = memberships.probabilities
        if len(present) < n_uncertain:
            probabilities = probabilities[:, present]
        _refuse_uninformative(probabilities, design.mass, memberships, present)

        # A part is one of the criterion's conditions, within one group of any definite attribute.
        code = self.codes
        has_event = criterion.event.mask[code]
        blocks = memberships.blocks
        n_subgroups = len(criterion.conditions) * len(blocks) * len(present)
        if n_subgroups > MAX_PROXY_SUBGROUPS:
            raise ValueError(
                f"The groups form {n_subgroups:,} combinations; with GroupProbabilities, at most "
                f"{MAX_PROXY_SUBGROUPS} can be compared. Merge some groups."
            )
        parts = []
        conditions = []
        group_codes = []
        for condition, rows in enumerate(criterion.conditions.values()):
            for block, in_block in enumerate(blocks):
                counted = rows.mask[code] & in_block
                if mass @ counted > 0:
                    parts.append((counted, counted & has_event))
                    conditions += [condition] * len(present)
                    group_codes += list(block * n_uncertain + present)
        if not parts:
            return None

        estimates = proxy_rates(probabilities, parts, design)
        stratum = np.unique(conditions, return_inverse=True)[1]

        def expected(amount: Array) -> Counts:
            size = np.concatenate([(amount * counted) @ probabilities for counted, _ in parts])
            events = np.concatenate([(amount * event) @ probabilities for _, event in parts])
            return Counts(stratum, size, events)

        names = memberships.names
        expected_people = expected(people)
        label = plain_name(check.pos_label)
        subgroups = Subgroups(
            people=expected_people,
            mass=expected_people if design.weight is None else expected(mass),
            effective=expected_people,
            groups=Grouping(np.array(group_codes), names),
            controls=None,
            condition=np.array(conditions),
            condition_names=[
                rows.stratum.format(label=label) for rows in criterion.conditions.values()
            ],
            control_names=[""],
            is_large_enough=check.is_large_enough,
            has_value=~np.isnan(estimates.regression.value + estimates.weighted.value),
            window=check.window,
            reference=None if check.reference is None else find_group([check.reference], names),
            side=check.side,
        )
        return ComparedGroups(subgroups, estimates, criterion.higher_is_worse)

    def _own_caveats(self) -> list[Caveat]:
        if self.groups is None:
            return []
        caveats = [_NO_PROJECTION]
        if names := groups_without_value(self.groups.subgroups):
            text = (
                f"There is no regression rate for {names}: the probabilities say too little about "
                "which of the counted rows belong there."
            )
            caveats.append(Caveat(text, FairnessWarning))
        assert isinstance(self.data.sensitive, Memberships)
        return caveats if self.data.sensitive.definite is None else [*caveats, _INTERSECTED]


def _refuse_uninformative(
    probabilities: Floats, mass: Floats | None, memberships: Memberships, present: Ints
) -> None:
    if len(present) < 2:
        return
    by_mass = probabilities if mass is None else probabilities * mass[:, None]
    gram = by_mass.T @ probabilities
    information = explained_shares(gram)
    if information.max() < _LEAST_INFORMATION:
        raise ValueError(
            "The group probabilities barely vary between rows, so they cannot separate the groups: "
            f"they explain at most {information.max():.2%} of who belongs to any. Use "
            "probabilities from each person's own name or address."
        )
    scale = np.sqrt(np.diag(gram))
    eigenvalues, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    if eigenvalues[0] < _COLLINEAR:
        involved = np.abs(vectors[:, 0]) >= _INVOLVED * np.abs(vectors[:, 0]).max()
        names = listing([plain_name(memberships.names[at]) for at in present[involved]])
        raise ValueError(
            f"The group probabilities cannot separate {names}: one of them barely varies, or "
            "varies only with the others. Merge such groups into one column."
        )
