"""The tables that describe a rate criterion's groups, alone and against a reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair import calibration
from sklearn_wfair._audit._coverage import has_too_few_clusters
from sklearn_wfair._audit._subgroups import Subgroups
from sklearn_wfair._caveats import Caveat, listing, warn_about
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.exceptions import FairnessWarning
from sklearn_wfair.projection import Counts, Window

BY_GROUP_COLUMNS = (
    *("stratum", "group", "n", "n_selected", "rate", "ci_low", "ci_high", "fair_rate"),
    *("n_effective", "compared"),
)


@dataclass(frozen=True)
class Evidence:
    """What the whole test showed, which limits what may be said of one group.

    ``n_tests`` is the number of tests among which the level ``alpha`` is shared.
    """

    window: Window
    alpha: float
    verdict: str
    n_tests: int = 1


def by_group(subgroups: Subgroups, fair_rate: Floats, alpha: float) -> Table:
    low, high = calibration.rate_intervals(subgroups.effective, alpha)
    everyone = np.arange(len(low))
    return _identify(subgroups, everyone) | {
        "n": subgroups.people.size.copy(),
        "n_selected": subgroups.people.events.copy(),
        "rate": subgroups.mass.rate.copy(),
        "ci_low": low,
        "ci_high": high,
        "fair_rate": fair_rate.copy(),
        "n_effective": subgroups.effective.size.astype(np.float64),
        "compared": np.isin(everyone, subgroups.compared),
    }


def pairwise(subgroups: Subgroups, reference: Any, evidence: Evidence) -> Table:
    compared = subgroups.compared
    counts = subgroups.effective.take(compared)
    by_rate = isinstance(reference, str) and reference in ("highest", "lowest")
    bases = _extreme(counts, reference) if by_rate else _named(subgroups, counts, reference)
    group, base = _against(counts, bases)
    n_pairs = max(counts.n_pairs if by_rate else len(group), 1)
    return (
        _identify(subgroups, compared[group])
        | {"reference": subgroups.groups.name_array()[subgroups.groups.codes[compared[base]]]}
        | calibration.compare_pairs(counts, group, base, evidence.alpha, chosen_from_data=by_rate)
        | _verdicts(subgroups, counts, group, base, n_pairs, evidence)
    )


def plausible_extremes(subgroups: Subgroups, alpha: float) -> tuple[float, float]:
    """The widest gap and the smallest ratio that simultaneous intervals still allow."""
    counts = subgroups.effective.take(subgroups.compared)
    under, highest = _against(counts, _extreme(counts, "highest"))
    over, lowest = _against(counts, _extreme(counts, "lowest"))
    low, high = np.concatenate([under, lowest]), np.concatenate([highest, over])
    table = calibration.pair_intervals(counts, low, high, alpha / max(counts.n_pairs, 1))
    return float(-table["difference_low"].min(initial=0)), float(table["ratio_low"].min(initial=1))


def _verdicts(
    subgroups: Subgroups, counts: Counts, group: Ints, base: Ints, n_pairs: int, evidence: Evidence
) -> Table:
    """Each pair's own verdict, and for an inconclusive one the rows that would settle it."""
    window, level = evidence.window, evidence.alpha / (n_pairs * evidence.n_tests)
    beyond, within = calibration.window_pvalues(counts, window, group, base)
    # With a single pair, the whole test is the test of that pair.
    violated = (evidence.verdict == "violated") & ((beyond <= level) | (counts.n_pairs == 1))
    few_clusters = has_too_few_clusters(subgroups)[subgroups.compared]
    # Unless the whole test shows it, a pair is held to the level of its simultaneous interval.
    strict = evidence.alpha / (2 * n_pairs) if n_pairs > 1 else evidence.alpha
    satisfied = (
        ((within <= strict) | (evidence.verdict == "satisfied"))
        & ~few_clusters[group]
        & ~few_clusters[base]
    )
    growth = calibration.growth_to_settle(counts, window, group, base, (level, strict))
    # The normal approximation can ask for fewer rows than have just failed to settle it.
    needed = np.ceil(subgroups.people.size[subgroups.compared[group]] * np.maximum(growth, 1.5))
    verdict = np.select([violated, satisfied], ["violated", "satisfied"], "inconclusive")
    return {
        "verdict": verdict.astype(object),
        "rows_needed": np.where(violated | satisfied, np.nan, needed),
    }


def _against(counts: Counts, bases: Ints) -> tuple[Ints, Ints]:
    """Every other subgroup, beside its stratum's reference. A base of -1 means none."""
    base = bases[counts.stratum]
    group = np.flatnonzero((base >= 0) & (base != np.arange(len(base))))
    return group, base[group]


def _extreme(counts: Counts, which: str) -> Ints:
    """Each stratum's subgroup with the highest or lowest rate; the largest, among ties."""
    rate = counts.rate * (-1 if which == "highest" else 1)
    return np.lexsort([-counts.size, rate, counts.stratum])[counts.first]


def _named(subgroups: Subgroups, counts: Counts, reference: Any) -> Ints:
    """Each stratum's subgroup of that group, or -1."""
    names = subgroups.groups.names
    if isinstance(reference, list | tuple):
        reference = reference[0] if len(reference) == 1 else tuple(reference)
    if reference not in names:
        raise ValueError(
            f'reference must be "highest", "lowest" or one of the groups '
            f"{listing([plain_name(name) for name in names])}; got {reference!r}."
        )
    if reference in subgroups.excluded_groups:
        raise ValueError(f"The reference {plain_name(reference)} is smaller than min_group_size.")
    own = np.flatnonzero(subgroups.groups.codes[subgroups.compared] == names.index(reference))
    bases = np.full(len(counts.first), -1)
    bases[counts.stratum[own]] = own
    if lacking := np.sum(bases < 0):
        text = f"The reference {plain_name(reference)} has no rows in {lacking} of the strata."
        warn_about([Caveat(text, FairnessWarning)])
    return bases


def _identify(subgroups: Subgroups, chosen: Ints) -> Table:
    table = {"stratum": subgroups.stratum_names()[chosen]}
    if subgroups.controls:
        table["control"] = subgroups.controls.name_array()[subgroups.controls.codes[chosen]]
    return table | {"group": subgroups.groups.name_array()[subgroups.groups.codes[chosen]]}
