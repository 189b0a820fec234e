"""What a comparison leaves out, and whether enough remains to support a verdict."""

import numpy as np

from sklearn_wfair._audit._subgroups import Subgroups
from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._typing import Bools
from sklearn_wfair.calibration import cluster_dependence
from sklearn_wfair.exceptions import FairnessWarning

# A variance from fewer clusters than this, or from fewer of equal weight, cannot be relied on.
FEWEST_CLUSTERS, _FEWEST_EFFECTIVE_CLUSTERS = 8, 4


def few_rows_compared(n_compared: int, n_counted: int) -> list[Caveat]:
    """A warning if most rows have nobody to be compared with."""
    text = (
        f"Only {n_compared:,} of the {n_counted:,} rows that the criterion counts have anyone to "
        "be compared with under the same control value, so the test says little about the rest. "
        "Bin the control features into a few bands, as with pandas.qcut."
    )
    return [Caveat(text, FairnessWarning)] if 2 * n_compared < n_counted else []


def too_few_clusters(where: str) -> Caveat:
    text = (
        f"There are too few clusters {where} to estimate the sampling error well (fewer than "
        f"{FEWEST_CLUSTERS}, or a few hold most of the rows). The test has little power, and "
        'cannot say "satisfied".'
    )
    return Caveat(text, FairnessWarning)


def has_too_few_clusters(subgroups: Subgroups) -> Bools:
    """For each subgroup, whether it is compared on too few clusters."""
    few, clusters = (
        np.zeros(len(subgroups.condition), bool),
        cluster_dependence(subgroups.effective),
    )
    if clusters is not None:
        few[subgroups.compared] = (
            (clusters.n_clusters < FEWEST_CLUSTERS)
            | (clusters.effective_clusters < _FEWEST_EFFECTIVE_CLUSTERS)
        )[subgroups.compared]
    return few


def cluster_caveats(subgroups: Subgroups) -> list[Caveat]:
    groups = np.unique(subgroups.groups.codes[has_too_few_clusters(subgroups)])
    names = listing([plain_name(subgroups.groups.names[group]) for group in groups])
    within = " within a stratum" if subgroups.controls else ""
    return [too_few_clusters(f"of {names}{within}")] if len(groups) else []


def omission_caveats(subgroups: Subgroups) -> list[Caveat]:
    """Notes that name the groups which are too small, or have no rows in some stratum."""
    caveats = []
    if excluded := subgroups.excluded_groups:
        names = listing([plain_name(name) for name in excluded], 25)
        caveats.append(Caveat(f"Not compared, for being smaller than min_group_size: {names}."))
    names_of_groups, n_conditions = subgroups.groups.names, len(subgroups.condition_names)
    absent = np.ones((len(subgroups.control_names), n_conditions, len(names_of_groups)), dtype=bool)
    absent[subgroups.control_codes, subgroups.condition, subgroups.groups.codes] = False
    described = []
    for group in np.flatnonzero(absent.any(axis=(0, 1)) & subgroups.is_large_enough):
        strata = np.argwhere(absent[:, :, group])
        where = subgroups.stratum_name(*strata[0]) if len(strata) == 1 else f"{len(strata)} strata"
        described.append(f"{plain_name(names_of_groups[group])} ({where})")
    if described:
        text = (
            f"Left out of a stratum for having no rows, and so no rate: {listing(described, 25)}."
        )
        caveats.append(Caveat(text))
    return caveats


def obstacles_to_satisfied(subgroups: Subgroups) -> list[Caveat]:
    """Notes on the groups whose gaps cannot be shown to be within a tolerance."""
    shape = len(subgroups.condition_names), len(subgroups.groups.names)
    series, size, compared = subgroups.series, subgroups.people.size, subgroups.compared
    n_rows = np.bincount(series, size, shape[0] * shape[1]).reshape(shape)
    n_compared = np.bincount(series[compared], size[compared], n_rows.size).reshape(shape)
    caveats: list[Caveat] = []
    for reason, applies in (
        ("without a rate for {}", n_rows == 0),
        ("while most rows of {} have no other group beside them", 2 * n_compared < n_rows),
    ):
        groups = np.flatnonzero(applies.any(axis=0) & subgroups.is_large_enough)
        # A group that lacks a rate leaves another without a partner; only the cause is named.
        if len(groups) and not caveats:
            names = listing([plain_name(subgroups.groups.names[group]) for group in groups])
            text = f"The gaps cannot be shown to be within tolerance {reason.format(names)}."
            caveats.append(Caveat(text))
    return caveats


def obstacles_to_certifying(subgroups: Subgroups) -> list[Caveat]:
    """Why no decision rule could be shown to be within a tolerance on these rows."""
    obstacles = cluster_caveats(subgroups) + obstacles_to_satisfied(subgroups)
    if not len(subgroups.compared):
        obstacles.append(Caveat("Fewer than two groups are large enough to be compared."))
    return obstacles
