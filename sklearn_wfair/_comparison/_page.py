"""The record of a comparison, for a reader who is not a statistician."""

import math
from typing import Any

import numpy as np

from sklearn_wfair._comparison._format import (
    Change,
    DisparityRow,
    GroupChange,
    PairRegression,
    StoredComparison,
    open_comparison,
)
from sklearn_wfair._comparison._plot import trade_off_panel
from sklearn_wfair._comparison._views import (
    METRIC_NAMES,
    ChallengerView,
    RequirementView,
    challenger_views,
    requirement_views,
)
from sklearn_wfair._rendering import (
    Document,
    Section,
    Summary,
    TextTable,
    capitalized,
    decimal,
    display_name,
    in_words,
    number,
    printable,
    rows_of,
)
from sklearn_wfair.criteria import GROUP_CRITERIA, LOSSES

# Beyond these, the tables alone speak of each challenger, and a requirement gets no plot.
_MOST_SENTENCES = 8
_MOST_PANELS = 12
_SMALLEST_IN_THREE_DECIMALS = 0.0005


def comparison_document(summary: Summary) -> Document:
    stored = open_comparison(summary)
    views = requirement_views(stored)
    challengers = challenger_views(stored)
    headline, finding, tone = _headline(stored, challengers)
    notable = sorted(challengers, key=_importance)
    sections = [_models_section(stored, challengers)]
    sections += [
        _requirement_section(stored, view, test < _MOST_PANELS) for test, view in enumerate(views)
    ]
    sections += [_groups_section(view) for view in views]
    bands = [
        f"{name} was cut into the bands {in_words(own)}." for name, own in stored["bands"].items()
    ]
    return Document(
        title="Comparison of models",
        headline=headline,
        finding=finding,
        tone=tone,
        scope=_scope(stored, len(challengers)),
        sentences=[_sentence(stored, each, views) for each in notable[:_MOST_SENTENCES]],
        sections=[*sections, _method_section(stored)],
        notes=[*stored["notes"], *bands],
        options=stored["options"],
        versions=stored["versions"],
    )


def _importance(challenger: ChallengerView) -> tuple[bool, bool, float]:
    """Alternatives first, then those that came close, and among each the best performers."""
    loss = -float(np.nan_to_num(challenger.improvement))
    return not challenger.is_alternative, not challenger.is_worth_retesting, loss


def regression_message(summary: Summary) -> str:
    """Why the gate fails; empty if it passes."""
    stored = open_comparison(summary)
    lines = []
    for view in requirement_views(stored):
        for row in view.rows:
            name = display_name(row["model"])
            if row["verdict"] == "less fair":
                lines.append(f"{name} is less fair on {_with_figures(view, row)}.")
            elif not row["is_tested"]:
                lines.append(f"{name} could not be compared on {view.name}.")
    max_loss = stored["options"]["max_loss"]
    metric = METRIC_NAMES[stored["options"]["metric"]]
    lines += [
        f"{each.name} is shown to lose more than max_loss={max_loss:g} of {metric} "
        f"({_signed(each.performance['change'])})."
        for each in challenger_views(stored)
        if each.is_worse and max_loss > 0
    ]
    if not lines:
        return ""
    heading = f"Against the baseline, {display_name(stored['baseline'])}:"
    notes = [] if all(stored["table"]["is_tested"]) else stored["notes"]
    return "\n- ".join(map(printable, [heading, *lines, *notes]))


def _headline(stored: StoredComparison, challengers: list[ChallengerView]) -> tuple[str, str, str]:
    baseline = display_name(stored["baseline"])
    alternatives = [display_name(name) for name in stored["alternatives"]]
    less_fair = [each.name for each in challengers if each.has("less fair")]
    regressions = (
        f" Shown to be less fair on some requirement: {in_words(less_fair)}." if less_fair else ""
    )
    if close := [display_name(name) for name in stored["worth_retesting"]]:
        regressions = (
            " Worth testing on new rows, as an alternative only before allowing for the number of "
            f"challengers: {in_words(close)}.{regressions}"
        )
    if alternatives:
        several = len(alternatives) > 1
        finding = (
            f"{in_words(alternatives)} {'are' if several else 'is'} shown to be fairer than "
            f"{baseline} and no worse. Fairer does not mean that a requirement is met.{regressions}"
        )
        return (
            (f"{len(alternatives)} alternatives found" if several else "An alternative found"),
            finding,
            "satisfied",
        )
    if not any(stored["table"]["is_tested"]):
        finding = (
            f"That says nothing about which is fairer. The notes give the reason.{regressions}"
        )
        return "The models could not be compared", finding, ""
    finding = (
        f"No challenger qualifies as both fairer than {baseline} and no worse. That does not show "
        f"that the models are alike, or that no alternative exists.{regressions}"
    )
    return "No alternative shown", finding, "violated" if less_fair else ""


def _scope(stored: StoredComparison, n_challengers: int) -> str:
    who = "1 challenger" if n_challengers == 1 else f"{n_challengers} challengers"
    rows = f"{stored['n_people']:,} {'weighted rows' if stored['is_weighted'] else 'rows'}"
    if stored["n_clusters"] is not None:
        rows += f" in {stored['n_clusters']:,} clusters"
    scope = f"{who} against the baseline, {display_name(stored['baseline'])}, on the same {rows}."
    label = display_name(stored["pos_label"])
    threshold = stored["threshold"]
    if stored["selection_rate"] is not None:
        scope += (
            f" Every model's cut-off was moved so that {stored['selection_rate']:.1%} get the "
            f"decision {label}, unless it was repaired at a cut-off."
        )
    elif threshold is not None:
        level = "its median" if threshold == "median" else f"{threshold:g}"
        decides = f"gives the decision {label} where its score for that"
        if stored["options"]["metric"] in LOSSES:
            decides = "selects where its prediction"
        scope += f" Each model {decides} is above {level}."
    elif stored["performance"]["selection_rate"][0] is not None:
        scope += " Each model decides at its own cut-off."
    if names := list(map(display_name, stored["covariates"])):
        scope += (
            f" Gaps are adjusted for {in_words(names, len(names))}; the notes give the raw ones."
        )
    metric = stored["options"]["metric"]
    lower = "; lower is better" if metric in LOSSES else ""
    return f"{scope} Performance is {METRIC_NAMES[metric]}{lower}."


def _with_figures(view: RequirementView, row: DisparityRow) -> str:
    """The worst pair's figures if a pair regressed, since the widest gap may hide that."""
    for pair in view.regressions:
        if pair["model"] == row["model"]:
            figures = f"{view.measure} {decimal(pair['before'])} to {decimal(pair['after'])}"
            return f"{view.name} ({_pair_name(pair)}: {figures})"
    figures = f"{view.measure} {decimal(view.baseline_value)} to {decimal(view.value(row))}"
    return f"{view.name} ({figures})"


def _pair_name(pair: PairRegression) -> str:
    where = "" if pair["stratum"] == "all" else f", {pair['stratum']}"
    return f"{display_name(pair['group'])} against {display_name(pair['other_group'])}{where}"


def _sentence(
    stored: StoredComparison, challenger: ChallengerView, views: list[RequirementView]
) -> str:
    phrases: dict[str, list[str]] = {}
    for view, row in zip(views, challenger.rows, strict=True):
        if row["verdict"] != "inconclusive":
            phrases.setdefault(f"{row['verdict']} on", []).append(_with_figures(view, row))
        elif row["is_tested"]:
            phrases.setdefault("too uncertain to call on", []).append(view.name)
        else:
            phrases.setdefault("could not be compared on", []).append(view.name)
    sentence = (
        f"{challenger.name}: "
        + "; ".join(f"{start} {in_words(names, 3)}" for start, names in phrases.items())
        + "."
    )
    if any(row["levels_down"] for row in challenger.rows):
        sentence += " In this sample, a gap shrank because the better-off group lost."
    if challenger.looks_trained:
        sentence += " It looks trained on these rows."
    performance = challenger.performance
    if performance["value"] is None:
        return sentence
    metric = METRIC_NAMES[stored["options"]["metric"]]
    change = _signed(performance["change"])
    return f"{sentence} Its {metric} changes by {change}: {_standing(challenger)}."


def _standing(challenger: ChallengerView) -> str:
    if challenger.performance["no_worse"]:
        return "no worse"
    return "worse" if challenger.is_worse else "could be worse"


def _signed(change: Any) -> str:
    if change is None:
        return "n/a"
    is_tiny = 0 < abs(number(change)) < _SMALLEST_IN_THREE_DECIMALS
    return format(number(change), "+.1e" if is_tiny else "+.3f")


def _range(row: Change) -> str:
    if row["change_low"] is None:
        return "n/a"
    return f"{_signed(row['change_low'])} to {_signed(row['change_high'])}"


def _percent(share: Any) -> str:
    return decimal(share, ".1%")


def _models_section(stored: StoredComparison, challengers: list[ChallengerView]) -> Section:
    metric = METRIC_NAMES[stored["options"]["metric"]]
    baseline = rows_of(stored["performance"])[0]
    rows = [
        [
            "",
            display_name(baseline["model"]),
            _percent(baseline["selection_rate"]),
            decimal(baseline["value"]),
            "",
            "",
            "baseline",
        ]
    ]
    for position, each in enumerate(challengers, start=1):
        own = each.performance
        standing = "alternative" if each.is_alternative else _standing(each)
        rows.append(
            [
                str(position),
                each.name,
                _percent(own["selection_rate"]),
                decimal(own["value"]),
                _signed(own["change"]),
                _range(own),
                standing,
            ]
        )
    header = ["", "model", "selected", metric, "change", "range", "standing"]
    max_loss = stored["options"]["max_loss"]
    meaning = f"to lose at most {max_loss:g} of" if max_loss else "to lose no"
    if stored["options"]["metric"] in LOSSES:
        meaning = f"to add at most {max_loss:g} to the" if max_loss else "to add nothing to the"
    paragraph = f'"No worse" means shown {meaning} {metric}.'
    if baseline["selection_rate"] is None:
        at = header.index("selected")
        for row in (header, *rows):
            del row[at]
    else:
        decision = display_name(stored["pos_label"])
        paragraph += f' "Selected" is the share that gets the decision {decision}.'
    tables = [TextTable(header, rows, n_names=2)]
    if any(stored["descriptions"]):
        names = map(display_name, stored["performance"]["model"])
        described = [printable(text or "") for text in stored["descriptions"]]
        tables.append(TextTable.of_columns({"model": list(names), "parameters": described}, 2))
    return Section("Every model tried", [paragraph], tables)


def _requirement_section(
    stored: StoredComparison, view: RequirementView, has_plot: bool
) -> Section:
    rows = [
        [display_name(stored["baseline"]), decimal(view.baseline_value), "", "", "", "baseline"]
    ]
    for row in view.rows:
        pvalue = number(row["pvalue"])
        shown = "<0.001" if pvalue < 0.001 else decimal(pvalue)
        verdict: str = row["verdict"]
        if verdict == "inconclusive" and not row["is_tested"]:
            verdict = "not compared"
        rows.append(
            [
                display_name(row["model"]),
                decimal(view.value(row)),
                _signed(row["change"]),
                _range(row),
                shown,
                verdict,
            ]
        )
    measures = " or ".join(view.criterion.measures)
    if view.on_ratio:
        paragraph = f"The smallest ratio of two groups' {measures}; higher is fairer."
        paragraph += f" The requirement is at least {view.limit:g}."
    else:
        paragraph = f"The widest gap in {measures} between two groups; lower is fairer."
        paragraph += f" The requirement is at most {view.limit:g}." if view.limit else ""
    table = TextTable(
        ["model", view.measure, "change", "range", "p-value", "verdict"], rows, n_names=1
    )
    panels = [trade_off_panel(stored, view)] if has_plot else []
    if not view.regressions:
        return Section(capitalized(view.name), [paragraph], [table], panels=panels)

    pairs = {
        "model": [display_name(pair["model"]) for pair in view.regressions],
        "pair that got worse": [_pair_name(pair) for pair in view.regressions],
        f"{view.measure} before": [decimal(pair["before"]) for pair in view.regressions],
        "after": [decimal(pair["after"]) for pair in view.regressions],
    }
    paragraph += (
        " A model is also less fair if any pair of groups is shown to get worse and ends outside "
        "the limit."
    )
    tables = [table, TextTable.of_columns(pairs, n_names=2)]
    return Section(capitalized(view.name), [paragraph], tables, panels=panels)


def _effect(view: RequirementView, row: GroupChange) -> str:
    rises = number(row["change_low"]) > 0
    if not rises and not number(row["change_high"]) < 0:
        return "n/a" if math.isnan(number(row["change_low"])) else "unclear"
    if not view.criterion.has_direction:  # A higher price, say, is good for nobody in particular.
        return "rises" if rises else "falls"
    return "gains" if rises != view.criterion.higher_is_worse else "loses"


def favourable_side(criterion: str, pos_label: str) -> str:
    """What is counted as a gain under a criterion on decisions."""
    if GROUP_CRITERIA[criterion].higher_is_worse:
        return "A lower rate of errors is taken as a gain."
    return f"The decision {pos_label} is taken as the favourable one."


def _groups_section(view: RequirementView) -> Section:
    columns = {
        "model": [display_name(row["model"]) for row in view.groups],
        "group": [display_name(row["group"]) for row in view.groups],
    }
    if len({row["stratum"] for row in view.groups}) > 1:
        columns["stratum"] = [row["stratum"] for row in view.groups]
    n_names = len(columns)
    columns |= {
        "n": [f"{row['n']:,}" for row in view.groups],
        "before": [decimal(row["baseline_rate"]) for row in view.groups],
        "after": [decimal(row["rate"]) for row in view.groups],
        "range of change": [_range(row) for row in view.groups],
        "effect": [_effect(view, row) for row in view.groups],
    }
    measures = " or ".join(view.criterion.measures)
    paragraph = f"Each group's {measures}, under the baseline and under each challenger."
    if not view.criterion.needs_scores:
        label = display_name(view.rows[0]["pos_label"])
        paragraph += f" {favourable_side(view.criterion.name, label)}"
    return Section(
        f"Who gains and loses: {view.name}", [paragraph], [TextTable.of_columns(columns, n_names)]
    )


def _method_section(stored: StoredComparison) -> Section:
    alpha = stored["options"]["alpha"]
    units = "Rows" if stored["n_clusters"] is None else "Clusters"
    paragraphs = [
        "All models are measured on the same rows, so only the rows on which they differ add to "
        "the uncertainty of a change. A challenger is fairer if some pair of groups is shown to be "
        "further apart under the baseline than every pair is under the challenger.",
        f'The chance of any false "fairer" is at most about {alpha:.3g}, over all challengers and '
        'requirements together. So are the chances of any false "less fair" and of any false "no '
        'worse". Each end of a range has that same protection, except in the tables of groups, '
        f'whose ranges are {1 - alpha:.3g} confidence intervals, each by itself. "Inconclusive" '
        "means that the data cannot tell, and not that there is no difference.",
        "An alternative is no worse, is fairer on some requirement, and is not shown to be less "
        "fair on any.",
        f"{units} are taken to be independent, and unseen when the models were trained, repaired "
        "or chosen. The record covers only the models listed. It shows neither a cause nor "
        "compliance with any law.",
    ]
    return Section("Method", paragraphs, page_only=True)
