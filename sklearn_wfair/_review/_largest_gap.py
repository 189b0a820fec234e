"""What carries a review's largest gap."""

from collections import Counter
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._explain import explain_gap
from sklearn_wfair._inputs import Grouping, take_rows
from sklearn_wfair._measure import complete_rows, count_rows
from sklearn_wfair._review._tests import ReviewTest
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Ints, Table

# Enough to rank the features. explain_gap's default gives smaller errors.
_N_PAIRS = 1000
_FIGURES = ("feature", "contribution", "std_error", "sampling_error")


def explain_largest_gap(
    estimator: Any, X: Any, tests: list[ReviewTest], groups: Table
) -> tuple[dict[str, Any] | None, list[Caveat]]:
    """Explain the most serious gap in rates, from the review's table of ``groups``."""
    explainable = [
        row
        for row, test in enumerate(groups["test"])
        if _can_be_explained(tests[test])
        and (_is_violated(groups, row) or abs(float(groups["difference"][row])) > 0)
    ]
    if not explainable:
        return None, []
    if needs_groups(estimator):
        text = "The classifier needs groups to predict. Use explain_gap to see what carries a gap."
        return None, [Caveat(text)]
    row = max(explainable, key=lambda row: _seriousness(groups, row))
    test = tests[groups["test"][row]]
    stratum = groups["stratum"][row]
    group = groups["group"][row]
    # A group can fail against another than the reference that the table shows.
    is_violated = _is_violated(groups, row)
    reference = groups["fails_against" if is_violated else "reference"][row]

    data = test.check.data
    options = test.check.options
    rows, condition = _rows_and_condition(test, stratum, group, reference)
    is_group = data.groups.codes[rows] == data.group_names.index(group)
    design = data.design.take(rows)
    try:
        found = explain_gap(
            estimator,
            take_rows(X, rows),
            data.labels.values[rows] if data.labels and options.criterion.needs_labels else None,
            sensitive_features=np.where(is_group, "group", "reference"),
            counts=design.counts,
            survey_weight=design.weight,
            clusters=design.clusters,
            criterion=options.criterion.name,
            reference="reference",
            pos_label=test.outputs.pos_label,
            n_pairs=_N_PAIRS,
            alpha=options.alpha,
            random_state=options.seed,
        )
    except ValueError as error:
        return None, [Caveat(f"The largest gap could not be explained: {error}")]

    # The gap was picked among all those of the review, so its p-value is corrected for them.
    (pvalue,) = found.gaps["pvalue"][found.gaps["stratum"] == condition]
    is_clear = pvalue * _n_pairs_of_groups(groups, explainable) <= options.alpha
    is_own = found.table["stratum"] == condition
    table: dict[str, Any] = {name: found.table[name][is_own] for name in _FIGURES}
    table["stratum"] = [stratum] * is_own.sum()
    table["group"] = [group] * is_own.sum()
    explanation = {
        "test": groups["test"][row],
        "reference": reference,
        "may_be_noise": not (is_clear or is_violated),
        "table": table,
    }
    return explanation, []


def _can_be_explained(test: ReviewTest) -> bool:
    """Rows can be paired only for a rate, and only if each one's group is known."""
    is_rate = test.check.options.criterion.kind == "rate"
    return is_rate and isinstance(test.check.data.sensitive, Grouping)


def _is_violated(groups: Table, row: int) -> bool:
    return groups["verdict"][row] == "violated" and groups["fails_against"][row] is not None


def _seriousness(groups: Table, row: int) -> tuple[bool, float]:
    """Violations come first, and then the gap that is sure to be widest.

    By the observed gap alone, the tiniest groups would always win.
    """
    low = float(groups["difference_low"][row])
    high = float(groups["difference_high"][row])
    least_width = float(np.nan_to_num(max(low, -high), nan=-np.inf))
    return _is_violated(groups, row), least_width


def _n_pairs_of_groups(groups: Table, rows: list[int]) -> int:
    """How many pairs there are among these rows' groups and their references."""
    n_others = Counter((groups["test"][row], groups["stratum"][row]) for row in rows)
    return sum(count * (count + 1) // 2 for count in n_others.values())


def _rows_and_condition(
    test: ReviewTest, stratum: str, group: Any, reference: Any
) -> tuple[Ints, str]:
    """The two groups' rows with the stratum's control value, and its name without that value."""
    data = test.check.data
    subgroups = count_rows(*complete_rows(test.outputs, data), test.check.options).subgroups
    subgroup = subgroups.stratum_names().tolist().index(stratum)
    codes = [data.group_names.index(name) for name in (group, reference)]
    is_wanted = data.complete & np.isin(data.groups.codes, codes)
    if data.controls:
        is_wanted &= data.controls.codes == subgroups.control_codes[subgroup]
    condition = subgroups.condition_names[subgroups.condition[subgroup]]
    return np.flatnonzero(is_wanted), condition or "all"
