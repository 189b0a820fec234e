"""The tables that describe a test's groups, alone and against a reference."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, ruled_out
from sklearn_wfair._inference import Verdict, holm
from sklearn_wfair._measure import ComparedGroups, Subgroups, is_by_value
from sklearn_wfair._test._audit import Audit
from sklearn_wfair._test._group_verdicts import (
    GroupVerdicts,
    WholeTest,
    group_verdicts,
    pair_verdicts,
)
from sklearn_wfair._typing import Floats, Ints, Table

BY_GROUP_COLUMNS = (
    *("stratum", "group", "n", "n_selected", "rate", "ci_low", "ci_high", "fair_rate"),
    *("n_effective", "compared", "verdict", "fails_against"),
)
# A pair's p-value, computed again, must still sort just before its own copy in the family.
_JUST_UNDER = 1 - 1e-9


@dataclass(frozen=True)
class AuditTables:
    """``verdict`` is the audit's after any correction for ``n_tests`` tests."""

    audit: Audit
    verdict: Verdict
    n_tests: int = 1

    @cached_property
    def verdicts(self) -> GroupVerdicts:
        return group_verdicts(self._groups, self._whole)

    @property
    def default_reference(self) -> Any:
        """The requirement's reference, or else the best-off group."""
        named = self.audit.options["reference"]
        return self._groups.best_off if named is None else [named]

    def by_group(self) -> Table:
        if self.audit.groups is None:
            return {name: np.empty(0) for name in BY_GROUP_COLUMNS}
        fair_rate = self.audit.projected.fair_rate
        return by_group(self._groups, self.verdicts, fair_rate, self.audit.alpha)

    def beyond_by_group(self) -> Table:
        """For each row of :meth:`by_group`: its ``own_verdict``, and the rows that it needs."""
        subgroups = self._groups.subgroups
        table = {}
        for name, values in {
            "own_verdict": self.verdicts.own_verdict,
            **self.verdicts.rows_needed,
        }.items():
            table[name] = np.full(len(subgroups.condition), np.nan, dtype=values.dtype)
            table[name][subgroups.compared] = values
        return table

    def pairwise(self, reference: Any) -> tuple[Table, list[Caveat]]:
        return pairwise(self._groups, self.verdicts, reference, self._whole)

    @property
    def _groups(self) -> ComparedGroups:
        if self.audit.groups is None:
            raise ValueError("pairwise() needs groups and a rate criterion; this result has none.")
        return self.audit.groups

    @property
    def _whole(self) -> WholeTest:
        may_satisfy = ruled_out(self.audit.caveats) < RulesOut.GROUP_APPROVAL
        return WholeTest(self.audit.alpha, self.verdict, may_satisfy, self.n_tests)


def by_group(
    groups: ComparedGroups, verdicts: GroupVerdicts, fair_rate: Floats, alpha: float
) -> Table:
    subgroups = groups.subgroups
    estimates = groups.all_estimates
    compared = subgroups.compared
    everyone = np.arange(len(estimates.value))
    low, high = estimates.intervals(alpha)

    verdict = np.full(len(everyone), "not compared", dtype=object)
    verdict[compared] = verdicts.verdict
    fails_against = np.full(len(everyone), None, dtype=object)
    for failing in np.flatnonzero(verdicts.fails_against >= 0):
        partner = compared[verdicts.fails_against[failing]]
        fails_against[compared[failing]] = subgroups.groups.names[subgroups.groups.codes[partner]]

    table = _identify(subgroups, everyone) | {
        "n": np.rint(subgroups.people.size).astype(np.int64),
        "n_selected": np.rint(subgroups.people.events).astype(np.int64),
        "rate": estimates.value.copy(),
        "ci_low": low,
        "ci_high": high,
        "fair_rate": fair_rate.copy(),
        "n_effective": estimates.size.copy(),
        "compared": np.isin(everyone, compared),
        "verdict": verdict,
        "fails_against": fails_against,
    }
    return table | estimates.extra_columns(alpha) | copy.deepcopy(groups.columns)


def pairwise(
    groups: ComparedGroups, verdicts: GroupVerdicts, reference: Any, whole: WholeTest
) -> tuple[Table, list[Caveat]]:
    """Compare subgroups with their references, correcting for the family of comparisons.

    A reference chosen for its value could have been any group, so then the family is all pairs.
    Intervals are at Bonferroni's level, and p-values have Holm's adjustment.
    """
    subgroups = groups.subgroups
    estimates = groups.estimates
    contrasts = groups.contrasts
    group, base, caveats = groups.against(reference)

    # In the order that ``pairs`` uses, so that a pair has the very same p-value in both.
    pvalues = estimates.equality_pvalues(np.minimum(group, base), np.maximum(group, base))
    family = pvalues
    if is_by_value(reference) and contrasts.reference is None:
        family = groups.equality_pvalues
    elif is_by_value(reference):
        every_pair = [estimates.equality_pvalues(*pair) for pair in contrasts.strata.pairs()]
        family = np.concatenate([np.empty(0), *every_pair])
    level = whole.alpha / max(len(family), 1)

    if is_by_value(reference) and reference == groups.best_off and contrasts.reference is None:
        # The best-off group stands for all: its rate may be high by chance, and its group tiny.
        judged = {"verdict": verdicts.verdict, **verdicts.rows_needed}
        judged = {name: column[group] for name, column in judged.items()}
    else:
        judged = pair_verdicts(groups, group, base, whole)

    names = subgroups.groups.name_array()
    table = _identify(subgroups, subgroups.compared[group])
    table["reference"] = names[subgroups.groups.codes[subgroups.compared[base]]]
    table |= estimates.pair_intervals(group, base, level)
    table["pvalue"] = holm(family, pvalues * _JUST_UNDER)
    table["detectable_gap"] = estimates.detectable_gaps(group, base, level)
    return table | judged, caveats


def _identify(subgroups: Subgroups, chosen: Ints) -> Table:
    table = {"stratum": subgroups.stratum_names()[chosen]}
    if subgroups.controls:
        table["control"] = subgroups.controls.name_array()[subgroups.controls.codes[chosen]]
    return table | {"group": subgroups.groups.name_array()[subgroups.groups.codes[chosen]]}
