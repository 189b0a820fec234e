"""A review's tables of its tests, and of each test's groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inference import JointVerdict
from sklearn_wfair._inputs import position_of
from sklearn_wfair._measure import Measurement, group_name, is_by_value, reference_for
from sklearn_wfair._rendering import records
from sklearn_wfair._test import Audit, AuditTables
from sklearn_wfair._typing import Table, as_table

_IDENTITY = ("test", "grouping", "criterion", "pos_label", "threshold")
_OF_GROUP = ("stratum", "group", "n", "n_selected", "rate", "ci_low", "ci_high", "n_effective")
_OF_PAIR = (
    *("reference", "difference", "difference_low", "difference_high"),
    *("ratio", "ratio_low", "ratio_high"),
)
_ROWS_NEEDED = ("rows_needed", "rows_needed_low", "rows_needed_high")
_OF_VERDICT = ("verdict", "fails_against", *_ROWS_NEEDED)
_OF_PROBABILITIES = ("weighted_rate", "weighted_ci_low", "weighted_ci_high", "information")
# These columns hold users' names, or None, which must stay the objects that they are.
NAME_COLUMNS = {
    "pos_label",
    "threshold",
    "group",
    "reference",
    "fails_against",
    "category",
    "min_ratio",
}


def identity_of(test: Measurement) -> dict[str, Any]:
    """The columns that say which test a row of a table belongs to."""
    return {
        "grouping": test.check.grouping,
        "criterion": test.check.criterion.name,
        "pos_label": test.check.pos_label,
        "threshold": test.outputs.threshold,
        "selects_low": test.outputs.selects_low,
    }


def table_of_tests(tests: list[Measurement], audits: list[Audit], joint: JointVerdict) -> Table:
    rows = []
    for number, (test, audit) in enumerate(zip(tests, audits, strict=True)):
        figures = {
            "gap": audit.gap,
            "ratio": audit.ratio,
            "pvalue": joint.pvalues[number],
            "verdict": joint.verdicts[number],
            "is_tested": audit.is_tested,
            "share_covered": audit.share_covered,
        }
        rows.append(identity_of(test) | test.check.limits() | figures)
    return as_table(rows, rows[0], NAME_COLUMNS)


def group_table(
    tests: list[Measurement], audits: list[Audit], joint: JointVerdict, references: list[Any]
) -> tuple[Table, list[Caveat]]:
    """Every group of every test: beside its reference, and with its verdict against all groups."""
    rows = []
    caveats = []
    for number, (test, audit) in enumerate(zip(tests, audits, strict=True)):
        if audit.groups is None:
            continue
        tables = AuditTables(audit, joint.verdicts[number], len(tests))
        reference = tables.default_reference if references[number] is None else references[number]
        pairs, about_reference = tables.pairwise(reference)
        caveats += about_reference
        groups = _records(tables.by_group() | tables.beyond_by_group())
        identity = {"test": number} | identity_of(test)
        rows += [identity | row for row in _beside_references(groups, _records(pairs))]
    columns = [*_IDENTITY, *_OF_GROUP, *_OF_PAIR, *_OF_VERDICT]
    if any(test.check.data.has_probabilities for test in tests):
        columns += _OF_PROBABILITIES
    if any(test.check.data.covariates for test in tests):
        columns += ["unadjusted_rate", "share_comparable"]
    return as_table(rows, columns, NAME_COLUMNS), caveats


def _beside_references(
    groups: list[dict[str, Any]], pairs: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    by_key = {(pair["stratum"], pair["group"]): pair for pair in pairs}
    bases = {(pair["stratum"], pair["reference"]) for pair in pairs}
    rows = []
    for group in groups:
        key = group["stratum"], group["group"]
        row = group | {"reference": None}
        if key in by_key:
            row |= {name: by_key[key][name] for name in _OF_PAIR}
            if row["verdict"] == "reference":  # The best-off group, beside another reference.
                row["verdict"] = group["own_verdict"]
        elif key in bases:
            row |= {"reference": group["group"], "difference": 0.0, "ratio": 1.0}
            if row["verdict"] == "satisfied":
                row["verdict"] = "reference"
        if row["verdict"] != "inconclusive":
            row |= dict.fromkeys(_ROWS_NEEDED, np.nan)
        rows.append(row)
    return rows


def _records(table: Table) -> list[dict[str, Any]]:
    return records({name: column.tolist() for name, column in table.items()})


def shown_references(reference: Any, tests: list[Measurement]) -> list[Any]:
    """The reference that each test's groups are shown beside; None for the test's own default.

    A requirement's reference takes precedence over the review's.
    """
    if reference is None or is_by_value(reference):
        wanted = [reference] * len(tests)
    else:
        wanted = [_named_reference(reference, test) for test in tests]
        columns = {column for test in tests for column in test.check.data.sensitive_names}
        if isinstance(reference, Mapping):
            fits = {str(column) for column in reference} <= columns
        else:
            fits = any(each is not None for each in wanted)
        if not fits:
            raise ValueError(
                'reference must be "highest", "lowest", a group\'s name, or a dict of such names '
                f"by sensitive column; {reference!r} fits no grouping of this review."
            )
    return [
        each if test.check.reference is None else None
        for each, test in zip(wanted, tests, strict=True)
    ]


def _named_reference(reference: Any, test: Measurement) -> list[Any] | None:
    data = test.check.data
    own = reference_for(reference, data.sensitive_names)
    if own is None or not test.check.criterion.compares_groups:
        return None
    name = group_name(own)
    # A name that the user gave for this very column must exist, and the table will say so.
    is_for_column = isinstance(reference, Mapping) and len(data.sensitive_names) == 1
    return [name] if is_for_column or position_of(name, data.group_names) is not None else None
