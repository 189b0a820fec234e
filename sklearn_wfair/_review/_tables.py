"""A review's tables of its tests, and of each test's groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inference import JointVerdict
from sklearn_wfair._measure import Audit
from sklearn_wfair._rendering import records
from sklearn_wfair._review._tests import ReviewTest
from sklearn_wfair._test import AuditTables
from sklearn_wfair._typing import Array, Table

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
_OBJECTS = {
    "pos_label",
    "threshold",
    "group",
    "reference",
    "fails_against",
    "category",
    "min_ratio",
}


def as_table(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> Table:
    """Rows as columns. A row that lacks a column has NaN there."""

    def column(name: str) -> Array:
        values = [row.get(name, np.nan) for row in rows]
        if name in _OBJECTS or any(isinstance(value, str) for value in values):
            return np.fromiter(values, object, len(rows))
        return np.array(values)

    return {name: column(name) for name in columns}


def table_of_tests(tests: list[ReviewTest], audits: list[Audit], joint: JointVerdict) -> Table:
    rows = []
    for number, (test, audit) in enumerate(zip(tests, audits, strict=True)):
        limits = {
            key: audit.options[key] for key in ("tolerance", "min_ratio", "reference", "side")
        }
        figures = {
            "gap": audit.gap,
            "ratio": audit.ratio,
            "pvalue": joint.pvalues[number],
            "verdict": joint.verdicts[number],
            "is_tested": audit.is_tested,
            "share_covered": audit.coverage.share,
        }
        rows.append(test.identity() | limits | figures)
    return as_table(rows, list(rows[0]))


def group_table(
    tests: list[ReviewTest], audits: list[Audit], joint: JointVerdict, references: list[Any]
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
        identity = {"test": number} | test.identity()
        rows += [identity | row for row in _beside_references(groups, _records(pairs))]
    columns = [*_IDENTITY, *_OF_GROUP, *_OF_PAIR, *_OF_VERDICT]
    if any(test.check.data.has_probabilities for test in tests):
        columns += _OF_PROBABILITIES
    return as_table(rows, columns), caveats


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
