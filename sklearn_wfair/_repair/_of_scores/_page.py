"""The hand-over report of a repair of scores."""

import numpy as np

from sklearn_wfair._rendering import (
    Document,
    Panel,
    Section,
    Summary,
    TextTable,
    decimal,
    display_name,
    interval,
    numbers,
    spec_for,
)
from sklearn_wfair._repair._page import (
    amount,
    certificate_section,
    certified_document,
    columns_section,
    requirement_section,
    with_uncovered,
)
from sklearn_wfair._repair._plot import score_repair_panels
from sklearn_wfair._repair._points import in_full
from sklearn_wfair._repair._score_format import (
    StoredScoreRepair,
    factor_table,
    map_table,
    open_score_repair,
)
from sklearn_wfair._typing import TINY
from sklearn_wfair.criteria import criterion_named

_FORMULAS = {
    "identity": "its score, plus {offset}, plus its points from each feature",
    "log": "its score{power}, times {offset}, times its factor from each feature",
    "logit": (
        "found from its odds, which are score / (1 - score). The new odds are the old "
        "ones{power}, times {offset}, times its factor from each feature"
    ),
}
# A page shows every so many of a map's knots. The stored rule has them all.
_KNOT_STEP = 10


def score_repair_document(summary: Summary) -> Document:
    repair = open_score_repair(summary)
    panels = score_repair_panels(repair)
    subject = "the repaired scores" if repair["rule"]["terms"] else "the scores, left unchanged,"
    finding = (
        f"With {100 * (1 - repair['alpha']):.6g}% confidence, {subject} meet every requirement on "
        f"data like the {repair['n_rows']:,} calibration rows."
    )
    sections = [
        _means(repair, [panels["rates"], panels["changes"]]),
        *map(requirement_section, repair["requirements"]),
        _other_criteria(repair),
        *([] if repair["columns"]["groups_read"] else [columns_section(repair)]),
        certificate_section(repair, repair["alpha_used"], repair["was_searched"]),
        *_rule(repair, [panels["points"]] if "points" in panels else []),
    ]
    lead = with_uncovered(finding, repair)
    return certified_document(repair, lead, _costs(repair), sections, {})


def _costs(repair: StoredScoreRepair) -> list[str]:
    mean = repair["mean"]
    sentences = [
        f"The mean score goes from {amount(mean['before'], ',.4g')} to "
        f"{amount(mean['after'], ',.4g')}. A score moves by "
        f"{amount(repair['mean_change'], ',.3g')} on average."
    ]
    for row in repair["performance"]:
        before = decimal(row["before"], ".4f")
        text = f"{row['name']} goes from {before} to {decimal(row['after'], '.4f')}"
        if row["change_low"] is not None:
            change = interval(row["change_low"], row["change_high"], ".4f")
            text += f" (on new people, a change of {change}, with 95% confidence)"
        sentences.append(f"{text}.")
    return sentences


def _means(repair: StoredScoreRepair, panels: list[Panel]) -> Section:
    rows = repair["means"]
    before, after = (numbers([row[end] for row in rows]) for end in ("before", "after"))
    spec = spec_for([*before, *after])
    change = [f"{each:+{spec}}" for each in after - before]
    if repair["link"] != "identity":
        change = [f"{each:+.1%}" for each in after / np.maximum(before, TINY) - 1]
    columns = {
        "attribute": [display_name(row["by"]) for row in rows],
        "group": [display_name(row["group"]) for row in rows],
        "mean score before": [decimal(each, spec) for each in before],
        "after": [decimal(each, spec) for each in after],
        "change": change,
    }
    return Section(
        "Who gets higher and lower scores", tables=[TextTable.of_columns(columns, 2)], panels=panels
    )


def _other_criteria(repair: StoredScoreRepair) -> Section:
    rows = repair["watched"]
    columns = {
        "attribute": [display_name(row["by"]) for row in rows],
        "criterion": [criterion_named(row["criterion"]).title for row in rows],
        "gap before": [decimal(row["before"]) for row in rows],
        "after": [decimal(row["after"]) for row in rows],
    }
    text = (
        "The widest gap under each criterion, required or not. Only the requirements are certified."
    )
    if repair["is_sampled"]:
        text += " The other criteria, and any AUC, are from an even sample of the rows."
    return Section(
        "What the repair does to each criterion", [text], [TextTable.of_columns(columns, 2)]
    )


def _rule(repair: StoredScoreRepair, panels: list[Panel]) -> list[Section]:
    sections = []
    table = factor_table(repair)
    if len(table["points"]):
        has_slopes = bool(table["points_per_score"].any())
        shown = {
            "feature": [display_name(name) for name in table["feature"]],
            "value or range": list(table["value"]),
        }
        if "factor" in table:
            shown["factor"] = [f"{factor:.6g}" for factor in table["factor"]]
        else:
            shown["points"] = [
                f"{each:+.{repair['rule']['decimals']}f}" for each in table["points"]
            ]
        if has_slopes:
            shown["slope"] = [f"{slope:+.6f}" for slope in table["points_per_score"]]
        offset = (
            f"{np.exp(repair['offset']):.6g}" if "factor" in table else in_full(repair["offset"])
        )
        power = " to the power of one plus its slopes" if has_slopes else ""
        formula = _FORMULAS[repair["link"]].format(offset=offset, power=power)
        text = f"A row's repaired score is {formula}."
        sections.append(
            Section("The rule", [text], [TextTable.of_columns(shown, 2)], panels=panels)
        )
    if maps := map_table(repair):
        place = np.concatenate([np.arange(len(own["before"])) for own in repair["maps"] if own])
        kept = place % _KNOT_STEP == 1
        shown = {"group": list(maps["group"][kept])}
        shown |= {
            name: [f"{each:.5g}" for each in maps[name][kept]] for name in ("score", "repaired")
        }
        text = (
            "Each group's scores go through a rising, piecewise linear map, so their order within "
            "the group is kept. These are some of its knots; the rule's maps has them all."
        )
        sections.append(Section("The maps", [text], [TextTable.of_columns(shown, 1)]))
    return sections
