"""Selection rates and impact ratios, laid out as in bias audits under Local Law 144."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtr

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Window
from sklearn_wfair._inference import Claim
from sklearn_wfair._inputs import MAX_GROUPS, RowInputs, column_names
from sklearn_wfair._measure import Options, Subgroups, complete_rows, count_rows
from sklearn_wfair._review._tables import as_table
from sklearn_wfair._review._tests import ReviewTest
from sklearn_wfair._typing import ROUNDING, Bools, Table

_COLUMNS = (
    *("pos_label", "threshold", "selects_low", "grouping", "category", "n_assessed", "n_selected"),
    *("rate", "impact_ratio", "excluded", "n_unknown", "outside_limit", "shown_outside"),
)
_NO_PROBABILITIES = Caveat(
    "The table of selection rates and impact ratios counts people, so it leaves out attributes "
    "that are known only as probabilities."
)


def make_hiring_table(tests: list[ReviewTest], inputs: RowInputs) -> tuple[Table, list[Caveat]]:
    """Rows for each attribute, each two attributes, and any intersection that is tested.

    There is a block of them for each decision and threshold that demographic parity is tested for.
    """
    tested = [test for test in tests if test.check.options.criterion.name == "demographic_parity"]
    if not tested:
        return as_table([], _COLUMNS), []
    blocks: dict[tuple[Any, Any], list[ReviewTest]] = {}
    for test in tested:
        blocks.setdefault((test.outputs.pos_label, test.threshold), []).append(test)
    groupings = _groupings(tested, inputs)
    without_controls = replace(inputs, controls=[])

    rows = []
    for block in blocks.values():
        first = block[0]
        for by in groupings:
            options = _options_for(by, block, len(groupings) * len(blocks))
            data = options.prepare(without_controls, by)
            subgroups = count_rows(*complete_rows(first.outputs, data), options).subgroups
            shared = first.identity() | {
                "grouping": " / ".join(data.sensitive_names),
                "n_unknown": data.design.n_people(~data.complete),
            }
            rows += [shared | row for row in _categories(subgroups, options)]
    has_probabilities = len(inputs.definite_columns) < len(inputs.sensitive)
    return as_table(rows, _COLUMNS), [_NO_PROBABILITIES] if has_probabilities else []


def unknown_counts(inputs: RowInputs) -> tuple[dict[str, int], int]:
    """The number of people whose value is missing: for each attribute, and for any of them."""
    missing = [column.missing for column in inputs.sensitive]
    counts = map(inputs.design.n_people, missing)
    by_attribute = dict(zip(column_names(inputs.sensitive), counts, strict=True))
    return by_attribute, inputs.design.n_people(np.logical_or.reduce(missing))


def _groupings(tested: list[ReviewTest], inputs: RowInputs) -> list[tuple[int, ...]]:
    n_values = {
        position: len(column.factorize(len(column.stored))[1])
        for position, column in enumerate(inputs.sensitive)
        if column.is_definite
    }
    usual = [by for size in (1, 2) for by in combinations(n_values, size)]
    groupings = {by: by for by in usual if np.prod([n_values[at] for at in by]) <= MAX_GROUPS}
    for test in tested:
        by = test.check.by
        if by is not None and not test.check.data.has_probabilities:
            groupings.setdefault(tuple(sorted(by)), by)
    return list(groupings.values())


def _options_for(by: tuple[int, ...], block: list[ReviewTest], n_tables: int) -> Options:
    """The limit that a grouping's categories are held to, at that table's share of alpha.

    It is the limit of the first requirement on any of its attributes that compares all groups
    with each other over all rows. Without one, nothing is marked.
    """
    window = Window(tolerance=1.0)
    for test in reversed(block):
        options = test.check.options
        is_about_highest = options.reference is None and not test.check.data.controls
        if is_about_highest and not options.window.is_point and set(test.check.by or ()) & set(by):
            window = options.window
    options = block[0].check.options
    return replace(
        options,
        window=window,
        reference=None,
        side="both",
        nan_policy="omit",
        alpha=options.alpha / n_tables,
    )


def _categories(subgroups: Subgroups, options: Options) -> list[dict[str, Any]]:
    rate = subgroups.mass.rate
    included = subgroups.is_large_enough[subgroups.groups.codes]
    highest = rate[included].max(initial=0)
    is_outside = included & (options.window.excess(np.asarray(highest), rate) > ROUNDING)
    is_shown = _shown_outside(subgroups, options.alpha) if is_outside.any() else is_outside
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


def _shown_outside(subgroups: Subgroups, alpha: float) -> Bools:
    """Which categories lie too far under some other, by more than chance explains."""
    contrasts = subgroups.contrasts
    rates = subgroups.rates
    is_shown = np.zeros(len(subgroups.people.size), dtype=bool)
    for high, low in contrasts.batches():
        pvalues = ndtr(-rates.excess_z(contrasts.window, high, low, Claim.BEYOND))
        is_shown[subgroups.compared[low[pvalues <= alpha / contrasts.n_pairs]]] = True
    return is_shown
