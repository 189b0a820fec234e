"""What a comparison leaves out, and whether enough remains to support a verdict."""

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inference import FEWEST_CLUSTERS, GroupRates
from sklearn_wfair._inputs import AuditData, ModelOutputs, plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._findings import Coverage, Findings, ProjectedSample
from sklearn_wfair._measure._missing import selection_caveats, share_complete
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair._typing import Array, Ints
from sklearn_wfair.exceptions import FairnessWarning

# A verdict must rest on at least this share of the people that it is about.
_MOST = 0.5
_MOST_NAMES = 25


def measure_coverage(
    outputs: ModelOutputs, data: AuditData, options: Options, findings: Findings
) -> Coverage:
    """``outputs`` and ``data`` hold all rows, the incomplete ones too."""
    groups = findings.groups
    complete = share_complete(outputs, data, options.criterion)
    share = complete * findings.share_compared
    unmeasured = selection_caveats(outputs, data, options.criterion)
    if share < _MOST:
        unmeasured.append(_minority(share, complete, findings, data))

    constant = _constant_caveats(outputs, data, options, groups)
    obstacles = unmeasured + ([] if options.allow_constant else constant)
    is_sound = not obstacles
    if groups is not None:
        obstacles += _cluster_caveats(groups)
        if options.can_be_satisfied:
            obstacles += _groups_not_compared(groups.subgroups)
    return Coverage(share, not unmeasured, tuple(obstacles), is_sound, tuple(constant))


def rate_coverage(
    outputs: ModelOutputs, data: AuditData, options: Options, subgroups: Subgroups
) -> Coverage:
    """The same for a caller that has counted the complete rows, and needs no p-value."""
    if not len(subgroups.compared):
        reason = Caveat("Fewer than two groups are large enough to be compared.", FairnessWarning)
        return Coverage(obstacles=(reason,))
    findings = Findings(
        projected=ProjectedSample.absent(0),
        caveats=(),
        n_compared=int(subgroups.people.size[subgroups.compared].sum()),
        share_compared=compared_share(subgroups),
        groups=ComparedGroups(subgroups, GroupRates(subgroups.effective)),
    )
    return measure_coverage(outputs, data, options, findings)


def compared_share(subgroups: Subgroups) -> float:
    """The share of the counted people who are compared, under the condition where it is least."""
    mass = subgroups.mass.size
    compared = subgroups.compared
    counted = np.bincount(subgroups.condition, mass)
    covered = np.bincount(subgroups.condition[compared], mass[compared], len(counted))
    return float((covered[counted > 0] / counted[counted > 0]).min(initial=1))


def too_few_clusters(where: str) -> Caveat:
    text = (
        f"There are too few clusters {where} to estimate the sampling error well (fewer than "
        f"{FEWEST_CLUSTERS}, or a few hold most of the rows). The test has little power, and "
        'cannot say "satisfied".'
    )
    return Caveat(text, FairnessWarning)


def omission_caveats(subgroups: Subgroups) -> list[Caveat]:
    """Notes that name the groups which are too small, or have no rows in some stratum."""
    caveats = []
    if excluded := subgroups.excluded_groups:
        names = listing([plain_name(name) for name in excluded], _MOST_NAMES)
        caveats.append(Caveat(f"Not compared, for being smaller than min_group_size: {names}."))
    group_names = subgroups.groups.names
    shape = len(subgroups.control_names), len(subgroups.condition_names), len(group_names)
    absent = np.ones(shape, dtype=bool)
    absent[subgroups.control_codes, subgroups.condition, subgroups.groups.codes] = False
    described = []
    for group in np.flatnonzero(absent.any(axis=(0, 1)) & subgroups.is_large_enough):
        strata = np.argwhere(absent[:, :, group])
        where = subgroups.stratum_name(*strata[0]) if len(strata) == 1 else f"{len(strata)} strata"
        described.append(f"{plain_name(group_names[group])} ({where})")
    if described:
        names = listing(described, _MOST_NAMES)
        caveats.append(
            Caveat(f"Left out of a stratum for having no rows, and so no rate: {names}.")
        )
    return caveats


def _minority(share: float, complete: float, findings: Findings, data: AuditData) -> Caveat:
    subgroups = findings.groups.subgroups if findings.groups else None
    causes = []
    if complete < 1:
        causes.append(f"{1 - complete:.0%} lack a group, control value or label.")
    if subgroups and subgroups.excluded_groups:
        causes.append("Groups under min_group_size are left out.")
    if subgroups and not subgroups.has_value.all():
        causes.append("Some groups have no value.")
    if data.controls and findings.share_compared < 1:
        n_counted = round(subgroups.people.size.sum()) if subgroups else None
        causes.append(
            f"Only {findings.n_compared:,} of the "
            f"{n_counted or data.design.n_people(data.complete):,} rows that the criterion counts "
            "have anyone to be compared with under the same control value. Bin the control "
            "features into a few bands, as with pandas.qcut."
        )
    text = (
        f"The test covers {np.floor(1000 * share) / 10:g}% of the people that the criterion is "
        'about, so it says little about the rest and cannot say "satisfied". '
    )
    return Caveat(
        text + (" ".join(causes) or "The others have no group beside them."), FairnessWarning
    )


def _names(subgroups: Subgroups, groups: Ints) -> str:
    return listing([plain_name(subgroups.groups.names[group]) for group in groups])


def _cluster_caveats(groups: ComparedGroups) -> list[Caveat]:
    subgroups = groups.subgroups
    affected = subgroups.compared[groups.estimates.has_too_few_clusters()]
    if not len(affected):
        return []
    names = _names(subgroups, np.unique(subgroups.groups.codes[affected]))
    within = " within a stratum" if subgroups.controls else ""
    return [too_few_clusters(f"of {names}{within}")]


def _groups_not_compared(subgroups: Subgroups) -> list[Caveat]:
    """A note on the groups whose gaps cannot be shown to be within a tolerance."""
    shape = len(subgroups.condition_names), len(subgroups.groups.names)
    series = subgroups.series
    size = subgroups.people.size
    compared = subgroups.compared

    def by_series(which: Ints) -> Array:
        return np.bincount(series[which], size[which], shape[0] * shape[1]).reshape(shape)

    n_rows = by_series(np.arange(len(size)))
    n_measured = by_series(np.flatnonzero(subgroups.has_value))
    # A group that lacks a value leaves another without a partner, so only the first cause is named.
    for reason, applies in (
        ("without a rate for {}", n_rows == 0),
        ("without a value for {}", n_measured < _MOST * n_rows),
        (
            "while most rows of {} have no other group beside them",
            by_series(compared) < _MOST * n_rows,
        ),
    ):
        groups = np.flatnonzero(applies.any(axis=0) & subgroups.is_large_enough)
        if len(groups):
            names = _names(subgroups, groups)
            return [
                Caveat(f"The gaps cannot be shown to be within tolerance {reason.format(names)}.")
            ]
    return []


def _constant_caveats(
    outputs: ModelOutputs, data: AuditData, options: Options, groups: ComparedGroups | None
) -> list[Caveat]:
    """A warning if the model tells none of the compared groups' people apart."""
    # Rows without a label count too: labels may be missing because of the decision.
    rows = (
        np.ones(len(data.complete), dtype=bool)
        if data.design.mass is None
        else data.design.mass > 0
    )
    is_everyone = True
    if groups is not None and (groups.subgroups.excluded_groups or not data.complete.all()):
        # The last entry is for the code -1, of a missing group.
        is_compared = np.append(groups.subgroups.is_large_enough, False)[data.likeliest_groups]
        is_everyone = bool(is_compared[rows].all())
        rows &= is_compared
    values = outputs.score if options.criterion.needs_scores else outputs.selected
    assert values is not None
    values = values if rows.all() else values[rows]
    if not len(values) or values.min() != values.max():
        return []
    if options.criterion.needs_scores:
        what = "score"
    else:
        what = "decision (selected)" if values[0] else "decision (not selected)"
    whose = "" if is_everyone else " of the compared groups"
    withheld = "" if options.allow_constant else ', so the test does not say "satisfied"'
    text = (
        f"Every row{whose} gets the same {what}. Such a model treats groups alike only because it "
        f"tells nobody apart{withheld}. Check the threshold, and whether the model is of use."
    )
    return [Caveat(text, FairnessWarning)]
