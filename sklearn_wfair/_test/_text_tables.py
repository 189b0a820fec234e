"""A result's tables as formatted text."""

import math
from collections.abc import Sequence
from typing import TypedDict

from sklearn_wfair._rendering import (
    Number,
    TextTable,
    decimal,
    display_name,
    interval,
    number,
    roughly,
    rows_of,
    spec_for,
)
from sklearn_wfair._test import _wording
from sklearn_wfair._test._adjustment import stored_adjustment
from sklearn_wfair._test._format import GroupRow, StoredResult
from sklearn_wfair._test._known_rows import has_known

# More rows than this are out of anyone's reach.
_VERY_MANY = 1e7
# Fewer rows than this say too little about a group to tell how many it needs.
_FEWEST_TO_EXTRAPOLATE = 10


class RowsNeeded(TypedDict):
    rows_needed: Number
    rows_needed_low: Number
    rows_needed_high: Number


def group_rows(result: StoredResult, most: int | None = None) -> list[GroupRow]:
    """Rows of ``by_group``: at most those that fail or weigh most in a gap, in their own order."""
    rows = rows_of(result["by_group"])
    if most is None or len(rows) <= most:
        return rows
    totals: dict[str, tuple[float, int]] = {}
    for row in rows:
        if row["rate"] is not None:
            total, size = totals.get(row["stratum"], (0.0, 0))
            totals[row["stratum"]] = total + row["n"] * number(row["rate"]), size + row["n"]

    def importance(position: int) -> tuple[bool, float]:
        row = rows[position]
        if row["rate"] is None:
            return False, 0.0
        total, size = totals[row["stratum"]]
        departure = number(row["rate"]) - total / max(size, 1)
        return row["verdict"] == "violated", row["n"] * departure**2

    kept = sorted(range(len(rows)), key=importance, reverse=True)[:most]
    return [rows[position] for position in sorted(kept)]


def main_table(
    result: StoredResult, most: int | None = None, *, on_page: bool = False
) -> TextTable:
    """The groups' values or, for a moment criterion, the moments."""
    criterion = _wording.group_criterion(result)
    if criterion is None:
        return _moment_table(result, most)
    rows = group_rows(result, most)
    level = f"{_wording.confidence(result)} interval"
    spec = spec_for([row["rate"] for row in rows]) if criterion.is_unbounded else ".3f"
    values = [decimal(row["rate"], spec) for row in rows]
    intervals = [interval(row["ci_low"], row["ci_high"], spec) for row in rows]
    columns = {"group": [display_name(row["group"]) for row in rows]}
    rate_criterion = _wording.rate_criterion_of(result)
    if _wording.has_probabilities(result):
        columns["expected rows"] = [f"{row['n']:,}" for row in rows]
        columns |= {"regression": values, level: intervals}
        columns["weighted"] = [decimal(row.get("weighted_rate")) for row in rows]
        columns["its interval"] = [
            interval(row.get("weighted_ci_low"), row.get("weighted_ci_high")) for row in rows
        ]
    elif has_known(result):
        columns["expected rows"] = [f"{row['n']:,}" for row in rows]
        columns |= {
            criterion.measures[0] if criterion.needs_scores else "rate": values,
            level: intervals,
        }
    elif stored_adjustment(result):
        columns["rows"] = [f"{row['n']:,}" for row in rows]
        columns["raw"] = [decimal(row.get("unadjusted_rate"), spec) for row in rows]
        columns |= {"adjusted": values, level: intervals}
        columns["with counterparts"] = [decimal(row.get("share_comparable"), ".0%") for row in rows]
    elif rate_criterion is None:
        columns["rows"] = [f"{row['n']:,}" for row in rows]
        columns |= {criterion.measures[0]: values, level: intervals}
    else:
        columns["rows"] = [f"{row['n']:,}" for row in rows]
        columns[rate_criterion.event.heading] = [f"{row['n_selected']:,}" for row in rows]
        is_weighted = result["design"]["kish_size"] is not None
        columns |= {"weighted rate" if is_weighted else "rate": values, level: intervals}
        columns["after repair"] = [decimal(row["fair_rate"]) for row in rows]
    if _wording.sample_design(result) and "information" not in result["by_group"]:
        columns["effective rows"] = [decimal(row["n_effective"], ",.0f") for row in rows]
    columns["verdict"] = [row["verdict"] for row in rows]
    if on_page:  # A phone shows only the first columns without scrolling.
        columns = {name: columns[name] for name in ("group", "verdict", *columns)}
    strata = [row["stratum"] for row in rows]
    return _with_strata(columns, strata, 1, len(result["by_group"]["n"]))


def _moment_table(result: StoredResult, most: int | None) -> TextTable:
    moments = rows_of(result["moments"])
    rows = moments[:most]
    columns = {
        "moment": [str(row["moment"]) for row in rows],
        "rows": [f"{row['n']:,}" for row in rows],
        "value": [decimal(row["value"], ".4g") for row in rows],
    }
    return _with_strata(columns, [row["stratum"] for row in rows], 1, len(moments))


def pairwise_table(result: StoredResult) -> TextTable:
    rows = rows_of(result["pairwise"])
    criterion = _wording.group_criterion(result)
    columns = {
        "group": [display_name(row["group"]) for row in rows],
        "reference": [display_name(row["reference"]) for row in rows],
        "difference": [decimal(row["difference"]) for row in rows],
        "interval": [interval(row["difference_low"], row["difference_high"]) for row in rows],
    }
    if criterion is not None and criterion.allows_ratio:
        columns["ratio"] = [decimal(row["ratio"]) for row in rows]
        columns["its interval"] = [interval(row["ratio_low"], row["ratio_high"]) for row in rows]
    columns["p-value"] = [decimal(row["pvalue"], ".3g") for row in rows]
    columns["detectable gap"] = [
        "none" if row["detectable_gap"] is None else decimal(row["detectable_gap"]) for row in rows
    ]
    n_held = {(row["stratum"], str(row["group"])): row["n"] for row in group_rows(result)}
    columns["rows to settle"] = [
        rows_to_settle(row, n_held.get((row["stratum"], str(row["group"])), 0)) for row in rows
    ]
    return _with_strata(columns, [row["stratum"] for row in rows], 2, len(rows))


def rows_to_settle(row: RowsNeeded, n_held: int) -> str:
    """How many rows would give a verdict, or nothing if that cannot be told."""
    if row["rows_needed"] is None:
        return ""
    if row["rows_needed_low"] is None:  # The first releases stored no range.
        needed = number(row["rows_needed"])
        return f"about {roughly(needed)}" if needed < _VERY_MANY else "very many"
    low = number(row["rows_needed_low"])
    high = number(row["rows_needed_high"])
    if n_held < _FEWEST_TO_EXTRAPOLATE:
        return ""
    if math.isinf(low):
        return "very many"
    # One end of the range alone would be taken for the estimate.
    needed = number(row["rows_needed"])
    likely = f"perhaps {roughly(needed)}" if needed < _VERY_MANY else "probably very many"
    if low > n_held:
        if high < _VERY_MANY:
            return f"{roughly(low)} to {roughly(high)}"
        return f"at least {roughly(low)} and {likely}"
    # The low end is of no use, since that many rows have just failed to settle it.
    parts = [likely] if needed > n_held else []
    if high < _VERY_MANY:
        parts.append(f"up to {roughly(high)}")
    return " and ".join(parts)


def _with_strata(
    columns: dict[str, list[str]], strata: Sequence[str], n_names: int, total: int
) -> TextTable:
    if len(set(strata)) > 1 or total > len(strata):
        columns = {"stratum": [display_name(stratum) for stratum in strata]} | columns
        n_names += 1
    return TextTable.of_columns(columns, n_names, total - len(strata))
