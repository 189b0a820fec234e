"""Audit a rate criterion where an attribute is known only as probabilities."""

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import Counts
from sklearn_wfair._inference import explained_shares, proxy_rates
from sklearn_wfair._inputs import AuditData, Grouping, Memberships, ModelOutputs, plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._findings import Findings, ProjectedSample
from sklearn_wfair._measure._group_findings import group_findings, nothing_to_compare
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._reference import find_group
from sklearn_wfair._measure._subgroups import Subgroups, is_large_enough
from sklearn_wfair._typing import Array, Bools, Floats, Ints
from sklearn_wfair.criteria import confusion_codes, rate_criterion
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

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


def audit_proxy_rates(outputs: ModelOutputs, data: AuditData, options: Options) -> Findings:
    criterion = rate_criterion(options.criterion, "GroupProbabilities")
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
    positive = (
        data.labels.equal_to(outputs.pos_label) if data.labels and criterion.needs_labels else None
    )
    code = confusion_codes(outputs.selected, criterion.positive_rows(positive))
    has_event = criterion.event.mask[code]
    blocks = _definite_blocks(memberships)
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
        reason = Caveat("The criterion counts none of the rows.", UndefinedFairnessWarning)
        return Findings(ProjectedSample.absent(n_rows), (reason,))

    estimates = proxy_rates(probabilities, parts, design)
    stratum = np.unique(conditions, return_inverse=True)[1]

    def expected(amount: Array) -> Counts:
        size = np.concatenate([(amount * counted) @ probabilities for counted, _ in parts])
        events = np.concatenate([(amount * event) @ probabilities for _, event in parts])
        return Counts(stratum, size, events)

    names = memberships.names
    group_sizes = np.concatenate([(people * rows) @ memberships.probabilities for rows in blocks])
    expected_people = expected(people)
    label = plain_name(outputs.pos_label)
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
        is_large_enough=is_large_enough(group_sizes, options.min_group_size),
        has_value=~np.isnan(estimates.regression.value + estimates.weighted.value),
        window=options.window,
        reference=None if options.reference is None else find_group([options.reference], names),
        side=options.side,
    )
    groups = ComparedGroups(subgroups, estimates, criterion.higher_is_worse)
    projected = ProjectedSample.absent(n_rows, len(stratum))
    caveats = [_NO_PROJECTION, *_without_rate(subgroups)]
    if memberships.definite is not None:
        caveats.append(_INTERSECTED)
    if not len(subgroups.compared):
        return nothing_to_compare(groups, projected, *caveats)
    rng = np.random.default_rng(options.seed)
    pvalue = groups.estimates.pvalue(groups.contrasts, options.n_resamples, rng)
    return group_findings(groups, projected, pvalue, *caveats)


def _definite_blocks(memberships: Memberships) -> list[Bools]:
    """The rows of each definite group, or all rows if there is no definite attribute."""
    definite = memberships.definite
    if definite is None:
        return [np.ones(len(memberships.probabilities), dtype=bool)]
    return [definite.codes == code for code in range(len(definite.names))]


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


def _without_rate(subgroups: Subgroups) -> list[Caveat]:
    lacking = subgroups.groups.codes[~subgroups.has_value]
    lacking = np.unique(lacking[subgroups.is_large_enough[lacking]])
    if not len(lacking):
        return []
    names = listing([plain_name(subgroups.groups.names[code]) for code in lacking])
    text = (
        f"There is no regression rate for {names}: the probabilities say too little about which "
        "of the counted rows belong there."
    )
    return [Caveat(text, FairnessWarning)]
