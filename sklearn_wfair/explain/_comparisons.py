"""Which group is compared with which reference, on which rows, and by what outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._audit import RateRows
from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import AuditData, Grouping, plain_name
from sklearn_wfair._typing import Floats, Ints


@dataclass(frozen=True)
class Comparison:
    """One gap: ``reference_rate - rate``.

    ``value`` gives an outcome for each of the four confusion codes. Its mean over
    ``reference_rows`` minus its mean over ``rows`` is the gap.
    """

    stratum: str
    group: int
    reference: int
    rate: float
    reference_rate: float
    rows: Ints
    reference_rows: Ints
    value: Floats


def plan_comparisons(
    counted: RateRows, data: AuditData, code: Ints, mass: Floats, reference: Any
) -> tuple[list[Comparison], list[Caveat]]:
    """Every compared group against the reference of its stratum. ``code`` is by row."""
    assert isinstance(data.sensitive, Grouping)
    subgroups, criterion = counted.subgroups, counted.criterion
    named = _named_reference(reference, data.sensitive.names)
    rate, group, strata = subgroups.mass.rate, subgroups.groups.codes, subgroups.stratum_names()
    conditions = [each.mask for each in criterion.conditions.values()]

    n_groups = len(data.sensitive.names)
    key = data.sensitive.codes + (data.controls.codes * np.intp(n_groups) if data.controls else 0)
    order = np.argsort(key, kind="stable")
    sorted_key = key[order]

    def rows_of(subgroup: int) -> Ints:
        """The rows that could be in the subgroup's denominator, under either decision."""
        wanted = subgroups.control_codes[subgroup] * n_groups + group[subgroup]
        rows = order[slice(*np.searchsorted(sorted_key, [wanted, wanted + 1]))]
        has_class = conditions[subgroups.condition[subgroup]].reshape(2, 2).any(axis=1)
        return np.asarray(rows[has_class[code[rows] >> 1] & (mass[rows] > 0)])

    comparisons, skipped = [], []
    compared = subgroups.compared
    for members in np.split(
        compared, np.flatnonzero(np.diff(subgroups.mass.stratum[compared])) + 1
    ):
        if len(members) == 0:
            continue
        if named is None:
            base = members[(np.argmax if reference == "highest" else np.argmin)(rate[members])]
        elif named in group[members]:
            base = members[group[members] == named][0]
        else:
            skipped.append(strata[members[0]])
            continue
        condition, base_rows = conditions[subgroups.condition[base]], rows_of(base)
        for member in members[members != base]:
            rows = rows_of(member)
            # A rate is N / D, the mean of (counted and event) over the mean of (counted). With r
            # and D midway between the two sides, the difference of the rates is exactly the
            # difference of (N - r * counted) / D. For most criteria every row is counted.
            shares = [np.average(condition[code[at]], weights=mass[at]) for at in (rows, base_rows)]
            midway = (rate[member] + rate[base]) / 2
            value = condition * (criterion.event.mask - midway) / np.mean(shares)
            comparisons.append(
                Comparison(
                    stratum=strata[member],
                    group=int(group[member]),
                    reference=int(group[base]),
                    rate=float(rate[member]),
                    reference_rate=float(rate[base]),
                    rows=rows,
                    reference_rows=base_rows,
                    value=value,
                )
            )
    text = f"Not explained, since the reference group is not compared there: {listing(skipped)}."
    return comparisons, [Caveat(text)] if skipped else []


def _named_reference(reference: Any, names: list[Any]) -> int | None:
    """The code of the group that ``reference`` names; None if it is chosen by its rate."""
    if isinstance(reference, str) and reference in ("highest", "lowest"):
        return None
    name = tuple(reference) if isinstance(reference, list | np.ndarray) else reference
    if name not in names:
        raise ValueError(
            f'reference must be "highest", "lowest" or one of the groups '
            f"{listing([plain_name(each) for each in names])}; got {reference!r}."
        )
    return names.index(name)
