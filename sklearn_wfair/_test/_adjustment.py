"""What a report says of people who are alike: an adjusted gap, or a gap over many strata."""

from collections import defaultdict
from itertools import combinations
from typing import Literal, TypedDict

import numpy as np

from sklearn_wfair._rendering import (
    Columns,
    Number,
    Section,
    TextTable,
    capitalized,
    decimal,
    display_name,
    in_words,
    interval,
    number,
    rows_of,
    spec_for,
)
from sklearn_wfair._test._format import GroupRow, StoredResult, compared_rows, details_of_kind
from sklearn_wfair._typing import Floats
from sklearn_wfair.criteria import MomentCriterion, criterion_named, is_mean

_MOST_NAMED = 12
_MOST_GAPS = 6
# With fewer people than this, a stratum's own gap is mostly noise.
FEWEST_IN_CELL = 30


class AdjustedGap(TypedDict):
    """``group`` less ``other``, which are positions among the compared rows of ``by_group``."""

    group: int
    other: int
    raw: Number
    raw_low: Number
    raw_high: Number
    adjusted: Number
    adjusted_low: Number
    adjusted_high: Number
    accounts: list[float]


class Adjustment(TypedDict):
    kind: Literal["adjusted"]
    covariates: list[str]
    unadjusted_gap: Number
    table: Columns[AdjustedGap]


def stored_adjustment(result: StoredResult) -> Adjustment | None:
    return details_of_kind(result, "adjusted", Adjustment)


def adjusted_for(result: StoredResult) -> str:
    """Write a sentence, after a space, on what the gaps are adjusted for."""
    adjustment = stored_adjustment(result)
    if adjustment is None:
        return ""
    names = in_words(list(map(display_name, adjustment["covariates"])), _MOST_NAMED)
    return (
        f" The figures are adjusted for {names}; without that, the widest gap is "
        f"{decimal(adjustment['unadjusted_gap'])}."
    )


def adjustment_sections(result: StoredResult, name: str = "") -> list[Section]:
    """Show the raw gap, what each covariate accounts for, and the adjusted gap that is left."""
    adjustment = stored_adjustment(result)
    if adjustment is None:
        return []
    groups = compared_rows(result)
    gaps = sorted(rows_of(adjustment["table"]), key=lambda gap: -abs(number(gap["adjusted"])))
    sections: list[Section] = []
    for gap in gaps[:_MOST_GAPS]:
        own, other = groups[gap["group"]], groups[gap["other"]]
        where = "" if own["stratum"] == "all" else f" ({own['stratum']})"
        pair = f"{display_name(own['group'])} minus {display_name(other['group'])}"
        heading = f"From the raw to the adjusted gap: {pair}{where}"
        parts = sorted(
            zip(adjustment["covariates"], gap["accounts"], strict=True),
            key=lambda part: -abs(part[1]),
        )
        rest = number(gap["raw"]) - number(gap["adjusted"]) - sum(gap["accounts"])
        rows = [
            ["raw gap", decimal(gap["raw"]), interval(gap["raw_low"], gap["raw_high"])],
            *(
                [f"accounted for by {display_name(name)}", decimal(part), ""]
                for name, part in parts
            ),
            ["by the covariates jointly", decimal(rest), ""],
            [
                "adjusted gap",
                decimal(gap["adjusted"]),
                interval(gap["adjusted_low"], gap["adjusted_high"]),
            ],
        ]
        shares = [
            f"{number(row.get('share_comparable')):.0%} of {display_name(row['group'])}"
            for row in (own, other)
        ]
        text = f"{capitalized(in_words(shares))} have counterparts; any others carry little weight."
        level = f"{100 * (1 - result['options']['alpha']):.6g}% interval"
        aside = (
            "Choosing covariates is a legal and causal judgement: adjusting for something that is "
            "itself unfair hides that unfairness."
        )
        table = TextTable(["", "difference", level], rows, n_names=1)
        sections.append(
            Section(
                heading,
                [f"{name}. {text}" if name else text],
                [table],
                aside="" if sections else aside,
            )
        )
    return sections


def over_all_strata(result: StoredResult) -> str:
    """Say which group is furthest behind when the strata are pooled, as Mantel and Haenszel do."""
    criterion = criterion_named(result["options"]["criterion"])
    if not result["control_features"] or isinstance(criterion, type) or not is_mean(criterion):
        return ""
    assert not isinstance(criterion, MomentCriterion)
    strata: dict[str, list[GroupRow]] = {}
    for row in compared_rows(result):
        strata.setdefault(row["stratum"], []).append(row)

    # For each measure and two groups: the sum of the strata's weights, and each one's weighted sum.
    sums: dict[tuple[str, str, str], Floats] = defaultdict(lambda: np.zeros(3))
    for stratum, rows in strata.items():
        total = sum(row["n"] for row in rows)
        for first, second in combinations(rows, 2):
            key = (
                criterion.measure_in(stratum),
                display_name(first["group"]),
                display_name(second["group"]),
            )
            weight = first["n"] * second["n"] / total
            sums[key] += weight * np.array([1, number(first["rate"]), number(second["rate"])])
    if len(strata) < 2:
        return ""
    (measure, *names), (weight, *totals) = max(
        sums.items(), key=lambda item: abs(item[1][1] - item[1][2]) / np.sqrt(item[1][0])
    )
    (low, behind), (high, ahead) = sorted(zip(np.array(totals) / weight, names, strict=True))
    spec = spec_for([low, high])
    ratio = f", or {low / high:.2f} times as high" if low >= 0 and high > 0 else ""
    return (
        f"Over all strata, the {measure} of {behind} is {low:,{spec}}, against {high:,{spec}} for "
        f"{ahead}{ratio}. To test that one gap, pass the control features as covariates."
    )
