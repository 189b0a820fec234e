"""Selection rates and impact ratios, laid out as in bias audits under Local Law 144."""

from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import MAX_GROUPS, Column, RowInputs, column_names, means_unknown
from sklearn_wfair._measure import Check, Measurement, Subgroups, measure
from sklearn_wfair._review._tables import NAME_COLUMNS, identity_of
from sklearn_wfair._typing import ROUNDING, Bools, Table, as_column, as_table

_COLUMNS = (
    *("pos_label", "threshold", "selects_low", "grouping", "category", "n_assessed", "n_selected"),
    *("rate", "impact_ratio", "excluded", "n_unknown", "outside_limit", "shown_outside"),
)
_NO_PROBABILITIES = Caveat(
    "The table of selection rates and impact ratios counts people, so it leaves out attributes "
    "that are known only as probabilities."
)


def make_hiring_table(tests: list[Measurement], inputs: RowInputs) -> tuple[Table, list[Caveat]]:
    """Rows for each attribute, each two attributes, and any intersection that is tested.

    There is a block of them for each decision and threshold that demographic parity is tested for.
    """
    tested = [test for test in tests if test.check.criterion.name == "demographic_parity"]
    blocks: dict[tuple[Any, Any], list[Measurement]] = {}
    for test in tested:
        blocks.setdefault((test.check.pos_label, test.outputs.threshold), []).append(test)

    known = replace(
        inputs, sensitive=list(map(_without_unknown, inputs.sensitive)), controls=[], covariates=[]
    )
    groupings = _groupings(tested, known) if tested else []
    rows = []
    for block, by in product(blocks.values(), groupings):
        first = block[0]
        data = known.prepare(as_groups=True, needs_labels=False, nan_policy="omit", by=by)
        limit = _limit_for(by, block)
        check = replace(
            first.check, data=data, window=limit or Window(), reference=None, side="both"
        )
        groups = measure(check, first.outputs).groups
        if groups is None:
            continue
        judged = None if limit is None else groups.subgroups
        if limit is None and (with_reference := _against_references(check, by, block)):
            compared = measure(with_reference, first.outputs).groups
            judged = None if compared is None else compared.subgroups
        shared = identity_of(first) | {
            "grouping": check.grouping,
            "n_unknown": data.design.n_people(~data.complete),
        }
        alpha = check.options.alpha / (len(groupings) * len(blocks))
        rows += [shared | row for row in _categories(groups.subgroups, judged, alpha)]

    has_probabilities = tested and len(inputs.definite_columns) < len(inputs.sensitive)
    return as_table(rows, _COLUMNS, NAME_COLUMNS), [_NO_PROBABILITIES] if has_probabilities else []


def unknown_counts(inputs: RowInputs) -> tuple[dict[str, int], int]:
    """The number of people whose category is unknown: for each attribute, and for any of them."""
    missing = [_without_unknown(column).missing for column in inputs.sensitive]
    counts = map(inputs.design.n_people, missing)
    by_attribute = dict(zip(column_names(inputs.sensitive), counts, strict=True))
    return by_attribute, inputs.design.n_people(np.logical_or.reduce(missing))


def _without_unknown(column: Column) -> Column:
    """The column with answers such as "Decline to state" as missing."""
    if column.codes is None:
        return column
    return replace(
        column, stored=as_column([None if means_unknown(v) else v for v in column.stored])
    )


def _groupings(tested: list[Measurement], inputs: RowInputs) -> list[tuple[int, ...]]:
    n_values = {
        position: len(column.factorize(len(column.stored))[1])
        for position, column in enumerate(inputs.sensitive)
        if column.is_definite
    }
    usual = [by for size in (1, 2) for by in combinations(n_values, size)]
    groupings = {by: by for by in usual if np.prod([n_values[at] for at in by]) <= MAX_GROUPS}
    for test in tested:
        by = test.check.by
        if not test.check.data.has_probabilities:
            groupings.setdefault(tuple(sorted(by)), by)
    return list(groupings.values())


def _limit_for(by: tuple[int, ...], block: list[Measurement]) -> Window | None:
    """The limit that a grouping's categories are held to, if there is one.

    It is that of the first requirement on any of its attributes that compares all groups with each
    other over all rows.
    """
    for check in (test.check for test in block):
        is_about_highest = check.reference is None and not (
            check.data.controls or check.data.covariates
        )
        if is_about_highest and check.has_limit and set(check.by) & set(by):
            return check.window
    return None


def _against_references(
    check: Check, by: tuple[int, ...], block: list[Measurement]
) -> Check | None:
    """The check against a grouping's control group, if each of its attributes has one.

    The control group of an intersection is that of the attributes' own control groups.
    """
    by_attribute: dict[int, tuple[Check, Any]] = {}
    for own in (test.check for test in block):
        if own.reference is None or not own.has_limit or own.data.controls or own.data.covariates:
            continue
        parts = own.reference if len(own.by) > 1 else [own.reference]
        for at, name in zip(own.by, parts, strict=True):
            by_attribute.setdefault(at, (own, name))
    if not set(by) <= by_attribute.keys():
        return None
    first = by_attribute[by[0]][0]
    names = tuple(by_attribute[at][1] for at in by)
    reference = names if len(names) > 1 else names[0]
    groups = check.data.group_names
    if reference not in groups or not check.is_large_enough[groups.index(reference)]:
        return None
    return replace(check, window=first.window, reference=reference, side=first.side)


def _categories(
    subgroups: Subgroups, judged: Subgroups | None, alpha: float
) -> list[dict[str, Any]]:
    """``judged`` has the same categories with the contrasts that a limit covers, if any does."""
    rate = subgroups.mass.rate
    included = subgroups.is_large_enough[subgroups.groups.codes]
    highest = rate[included].max(initial=0)
    is_outside, is_shown = np.zeros((2, len(rate)), dtype=bool)
    if judged is not None:
        is_outside, is_shown = _outside(judged, alpha)
    return [
        {
            "category": subgroups.groups.names[code],
            "n_assessed": int(subgroups.people.size[at]),
            "n_selected": int(subgroups.people.events[at]),
            "rate": rate[at],
            "impact_ratio": rate[at] / highest if included[at] and highest else np.nan,
            "excluded": not included[at],
            "outside_limit": bool(is_outside[at]),
            "shown_outside": bool(is_shown[at]),
        }
        for at, code in enumerate(subgroups.groups.codes)
    ]


def _outside(subgroups: Subgroups, alpha: float) -> tuple[Bools, Bools]:
    """Which categories break the limit, and which do so by more than chance explains.

    Of a pair that breaks it, that is the lower one, unless the lower one is the control group.
    """
    contrasts = subgroups.contrasts
    rates = subgroups.rates
    observed = subgroups.mass.rate[subgroups.compared]
    is_reference = subgroups.groups.codes[subgroups.compared] == subgroups.reference
    is_outside, is_shown = np.zeros((2, len(subgroups.people.size)), dtype=bool)
    for high, low in contrasts.batches():
        breaks = contrasts.window.excess(observed[high], observed[low]) > ROUNDING
        high, low = high[breaks], low[breaks]
        if not len(high):
            continue
        marked = subgroups.compared[np.where(is_reference[low], high, low)]
        is_outside[marked] = True
        is_shown[marked[rates.is_shown_beyond(contrasts, high, low, alpha)]] = True
    return is_outside, is_shown
