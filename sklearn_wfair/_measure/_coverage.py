"""Whom a comparison leaves out, and whether what remains can support a verdict."""

from dataclasses import replace

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._inference import FEWEST_CLUSTERS
from sklearn_wfair._inputs import AuditData, plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair._typing import Array, Ints
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

# A verdict must rest on at least this share of the people that it is about.
MOST_PEOPLE = 0.5
_MOST_NAMES = 25
NO_APPROVAL = "no finding of fairness can rest on it"


def compared_share(subgroups: Subgroups) -> float:
    """The share of the counted people who are compared, under the condition where it is least."""
    mass = subgroups.mass.size
    compared = subgroups.compared
    counted = np.bincount(subgroups.condition, mass)
    covered = np.bincount(subgroups.condition[compared], mass[compared], len(counted))
    return float((covered[counted > 0] / counted[counted > 0]).min(initial=1))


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


def minority_caveat(
    share: float,
    complete_share: float,
    n_compared: int,
    subgroups: Subgroups | None,
    data: AuditData,
) -> Caveat:
    """Say why only this ``share`` of the people could be compared."""
    causes = []
    if complete_share < 1:
        causes.append(f"{1 - complete_share:.0%} lack a group, control value or label.")
    if subgroups and subgroups.excluded_groups:
        causes.append("Groups under min_group_size are left out.")
    if subgroups and not subgroups.has_value.all():
        causes.append("Some groups have no value.")
    if data.controls and share < complete_share:
        n_counted = round(subgroups.people.size.sum()) if subgroups else None
        causes.append(
            f"Only {n_compared:,} of the {n_counted or data.design.n_people(data.complete):,} rows "
            "that the criterion counts have anyone to be compared with under the same control "
            "value. Pass them as covariates instead, or bin them into a few bands."
        )
    text = (
        f"The test covers {np.floor(1000 * share) / 10:g}% of the people that the criterion is "
        f"about, so it says little about the rest and {NO_APPROVAL}. "
    )
    text += " ".join(causes) or "The others have no group beside them."
    return Caveat(text, FairnessWarning, "minority", RulesOut.GATES)


def too_few_clusters(where: str) -> Caveat:
    text = (
        f"There are too few clusters {where} to estimate the sampling error well (fewer than "
        f"{FEWEST_CLUSTERS}, or a few hold most of the rows). The test has little power, and "
        f"{NO_APPROVAL}."
    )
    return Caveat(text, FairnessWarning, "few_clusters", RulesOut.APPROVAL)


def cluster_caveats(groups: ComparedGroups) -> list[Caveat]:
    subgroups = groups.subgroups
    affected = subgroups.compared[groups.estimates.has_too_few_clusters()]
    if not len(affected):
        return []
    names = names_of(subgroups, np.unique(subgroups.groups.codes[affected]))
    within = " within a stratum" if subgroups.controls else ""
    return [too_few_clusters(f"of {names}{within}")]


def names_of(subgroups: Subgroups, groups: Ints) -> str:
    return listing([plain_name(subgroups.groups.names[group]) for group in groups])


def groups_not_compared(subgroups: Subgroups) -> list[Caveat]:
    """A note on the groups whose gaps cannot be shown to be small."""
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
        ("without a value for {}", n_measured < MOST_PEOPLE * n_rows),
        (
            "while most rows of {} have no other group beside them",
            by_series(compared) < MOST_PEOPLE * n_rows,
        ),
    ):
        groups = np.flatnonzero(applies.any(axis=0) & subgroups.is_large_enough)
        if len(groups):
            names = names_of(subgroups, groups)
            text = f"The gaps cannot be shown to be small {reason.format(names)}."
            return [Caveat(text, None, "group_not_compared", RulesOut.APPROVAL)]
    return []


def groups_without_value(subgroups: Subgroups) -> str:
    """The names of the groups that are large enough, but lack a value in some stratum."""
    lacking = subgroups.groups.codes[~subgroups.has_value]
    return names_of(subgroups, np.unique(lacking[subgroups.is_large_enough[lacking]]))


def nothing_to_compare(subgroups: Subgroups) -> Caveat:
    partners = "two groups" if subgroups.reference is None else "the reference and another group"
    has = "rows from" if subgroups.has_value.all() else "a value for"
    text = f"No stratum has {has} {partners}, so there is nothing to compare."
    if subgroups.controls:
        text += " Bin the control features more coarsely."
    return undefined(text)


def undefined(text: str) -> Caveat:
    return Caveat(text, UndefinedFairnessWarning, "nothing_to_compare", RulesOut.GATES)


def one_side_caveats(groups: ComparedGroups, alpha: float) -> list[Caveat]:
    """Warn if a limit on errors covers only lower rates, while some group's is clearly too high."""
    contrasts = groups.contrasts
    if not groups.higher_is_worse or contrasts.side != "below":
        return []
    high, low = replace(contrasts, side="above").listed()
    is_shown = groups.estimates.is_shown_beyond(contrasts, high, low, alpha)
    names = dict.fromkeys(plain_name(groups.subgroups.compared_names[at]) for at in high[is_shown])
    if not names:
        return []
    text = (
        'side="below" limits only groups with fewer errors than the reference. '
        f"{listing([*names])} had more errors, by more than the limit, and the verdict ignores "
        'that. If errors are the harm, use side="above".'
    )
    return [Caveat(text, FairnessWarning, "other_side")]
