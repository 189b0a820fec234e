"""The hand-over report of a repair."""

from dataclasses import replace
from typing import Any

from sklearn_wfair._rendering import (
    Document,
    Number,
    Panel,
    Section,
    Summary,
    TextTable,
    decimal,
    display_name,
    in_words,
    limit_in_words,
    rows_of,
)
from sklearn_wfair._repair._format import (
    Certificate,
    RepairedRequirement,
    StoredRepair,
    StoredRule,
    StoredTier,
    measure_of,
    open_repair,
    rules_of,
    short_name,
)
from sklearn_wfair._repair._plot import repair_panels
from sklearn_wfair._repair._points import in_full, points_table
from sklearn_wfair.criteria import SCORE_CRITERIA

_COUNT_EVERYONE = ("demographic_parity", "mean_score_parity", "score_parity")
# Groups that are known as probabilities have expected sizes, which add up only to within this.
_ROUNDING_SHARE = 0.01
# Sentences name at most this many columns.
_MOST_NAMES = 100
# With fewer rows than this, a rate of one half has a standard error of over 0.02.
_FEW_ROWS = 600
_SCORES = {
    "predict_proba": "the model's probability of {label}",
    "decision_function": "the model's decision function, signed so that it rises toward {label}",
    "predict": "0.75 where the model decides {label}, and otherwise 0.25",
    "y_score": "the given score of {label}",
}
_MAY_BE_UNLAWFUL = "which may be unlawful in some settings"


def repair_document(summary: Summary) -> Document:
    repair = open_repair(summary)
    panels = repair_panels(repair)
    rules = rules_of(repair)
    sections = [
        _effects([panels["rates"], panels["changes"]]),
        *map(requirement_section, repair["requirements"]),
        columns_section(repair),
        *_trade_off(repair, panels["trade_off"]),
        certificate_section(repair, repair["alpha_used"], repair["was_searched"]),
        _rule(repair, repair, repair["rule"], [panels["points"]] if "points" in panels else []),
    ]
    for number, tier in enumerate(repair["other_tiers"], start=1):
        own = [
            *map(requirement_section, tier["requirements"]),
            _rule(repair, tier, rules[number], []),
        ]
        sections.append(Section(f"Tier {number}", _costs(tier)))
        sections += [replace(section, is_subsection=True) for section in own]
    options = {} if repair["gain"] is None else {"gain": str(repair["gain"]["matrix"])}
    return certified_document(
        repair, _lead(repair), [*_tiers(repair), *_costs(repair)], sections, options
    )


def certified_document(
    repair: Certificate,
    lead: tuple[str, str],
    sentences: list[str],
    sections: list[Section],
    options: dict[str, str],
) -> Document:
    """Lay out any repair. ``lead`` is the headline and finding that it has if it is certified."""
    if not repair["certified"]:
        lead = "Not certified", "This rule may break the requirements on new data."
    warnings = [f"Warning: {text}" for text in repair["warnings"]]
    settings = {"alpha": repair["alpha"], "random_state": repair["random_state"], **options}
    return Document(
        title="Certified repair" if repair["certified"] else "Not certified: the nearest repair",
        headline=lead[0],
        finding=lead[1],
        tone="satisfied" if repair["certified"] else "violated",
        sentences=[*what_is_read(repair), *sentences],
        warnings=warnings,
        sections=sections,
        notes=[note for note in repair["notes"] if note not in repair["warnings"]],
        options=settings | {"checksum": repair["checksum"]},
        versions=repair["versions"],
    )


def _has_points(repair: StoredRepair) -> bool:
    return repair["rule"] is None or bool(repair["rule"]["terms"])


def _lead(repair: StoredRepair) -> tuple[str, str]:
    subject = "the repaired model"
    if not _has_points(repair):
        assert repair["rule"] is not None
        is_unchanged = repair["rule"]["cutoff"] == repair["cutoff_before"]
        subject = "the model, left unchanged," if is_unchanged else "the model, at a new cut-off,"
    every_tier = " in every tier" if repair["other_tiers"] else ""
    finding = (
        f"With {100 * (1 - repair['alpha']):.6g}% confidence, {subject} meets every requirement"
        f"{every_tier} on data like the {repair['n_rows']:,} calibration rows."
    )
    return with_uncovered(finding, repair)


def _n_grouped(requirement: RepairedRequirement, repair: Any) -> int:
    """How many people have a group. Only a criterion that counts everyone shows that."""
    if requirement["criterion"] not in _COUNT_EVERYONE:
        return int(repair["n_rows"])
    return int(sum(requirement["groups"]["n"]))


def with_uncovered(finding: str, repair: Any) -> tuple[str, str]:
    """The headline and finding of a certificate, with the groups that it leaves out."""
    n_without_group = max(
        repair["n_rows"] - _n_grouped(each, repair) for each in repair["requirements"]
    )
    if n_without_group > _ROUNDING_SHARE * repair["n_rows"]:
        finding += f" About {n_without_group:,} of them have no known group, and are not covered."
    rows = [row for each in repair["requirements"] for row in rows_of(each["groups"])]
    left_out = dict.fromkeys(display_name(row["group"]) for row in rows if not row["compared"])
    if not left_out:
        return "Certified", finding
    return (
        f"Certified, but not for {in_words(list(left_out))}",
        f"{finding} Groups under min_group_size are not covered.",
    )


def _tiers(repair: StoredRepair) -> list[str]:
    if not repair["other_tiers"]:
        return []
    tiers = [repair, *repair["other_tiers"]]
    shares = [f"{tier['volume']['after']:.1%} in tier {at}" for at, tier in enumerate(tiers)]
    return [
        f"There are {len(tiers)} tiers, which select {in_words(shares, len(shares))}. Whoever "
        "passes a stricter one passes the others. Tier 0 comes first, and the others follow it."
    ]


def _costs(repair: StoredTier) -> list[str]:
    volume = repair["volume"]
    budget = "" if volume["budget"] is None else f", for a budget of {volume['budget']:.1%}"
    sentences = [
        f"{repair['changed']:.1%} of decisions change. The share that gets the decision "
        f"{display_name(repair['pos_label'])} goes from {volume['before']:.1%} to "
        f"{volume['after']:.1%}{budget}."
    ]
    for name, worth, spec in (
        ("The mean gain per row", repair["gain"], ",.4g"),
        ("Accuracy", repair["accuracy"], ".3f"),
    ):
        if worth is not None and worth["after"] is not None:
            change = ""
            if worth.get("change_low") is not None:
                low, high = (amount(worth.get(end), spec) for end in ("change_low", "change_high"))
                change = (
                    f" (on new people, a change of between {low} and {high}, with 95% confidence)"
                )
            sentences.append(
                f"{name} goes from {amount(worth['before'], spec)} to "
                f"{amount(worth['after'], spec)}{change}; one decision for everyone scores "
                f"{amount(worth['constant'], spec)}."
            )
    if driver := repair["driver"]:
        text = (
            "The cost is driven mostly by "
            f"{short_name(repair['requirements'][driver['requirement']])}, for the group "
            f"{display_name(driver['group'])} ({driver['n']:,} rows)."
        )
        if driver["n"] < _FEW_ROWS:
            text += (
                " So few rows need a wide margin, and another sample could give a rule of quite "
                "another cost. More rows, or proxy_rows, would steady it."
            )
        sentences.append(text)
    return sentences


def amount(value: object, spec: str) -> str:
    """A sum of money is written out, where ``spec`` would give it an exponent."""
    text = decimal(value, spec)
    return decimal(value, ",.0f") if "e+" in text else text


def _names(names: list[str]) -> str:
    return in_words([display_name(name) for name in names], _MOST_NAMES)


def what_is_read(repair: Certificate) -> list[str]:
    columns = repair["columns"]
    sentences = []
    if columns["read"] and not columns["uses_group_estimator"]:
        to_groups = "each group, and to " if columns["groups_read"] else ""
        sentences.append(f"Points go to {to_groups}{_names(columns['read'])}.")
    for direction, verb in ((1, "lowers"), (-1, "raises")):
        if names := [n for n, own in columns.get("monotone", {}).items() if own == direction]:
            sentences.append(f"A rise in {_names(names)} never {verb} anyone's points.")
    if columns["uses_group_estimator"]:
        sentences.append(
            f"The adjustment estimates each row's group from all of X, {_MAY_BE_UNLAWFUL}."
        )
    elif columns["groups_read"]:
        groups = _names(columns["groups_read"])
        sentences.append(f"The adjustment uses each row's group ({groups}), {_MAY_BE_UNLAWFUL}.")
    elif columns["read"] and not columns["revealing_read"]:
        sentences.append(
            "The adjustment reads no group, and no column that was found to reveal one. Its "
            f"points still act through proxies for the groups, {_MAY_BE_UNLAWFUL}."
        )
    if columns["revealing_read"]:
        sentences.append(
            f"The adjustment reads {_names(columns['revealing_read'])}, from which a group can be "
            f"told, {_MAY_BE_UNLAWFUL}."
        )
    if columns["model_reads"]:
        sentences.append(
            f"The model itself reads {_names(columns['model_reads'])}, from which a group can be "
            "told, so results depend on that whatever the adjustment does."
        )
    return sentences


def _effects(panels: list[Panel]) -> Section:
    text = (
        'All figures are from the calibration rows. "Gain" and "lose" are the shares of a group '
        "that newly get a requirement's decision, and that no longer do."
    )
    return Section("Who is affected", [text], panels=panels)


def requirement_section(requirement: RepairedRequirement) -> Section:
    measure = measure_of(requirement)
    on_scores = requirement["criterion"] in SCORE_CRITERIA
    limit = limit_in_words(requirement, "values" if on_scores else "rates")
    of_decision = "" if on_scores else f" for the decision {display_name(requirement['pos_label'])}"
    text = (
        f"Required{of_decision}: {limit}. The "
        f"{measure} on the calibration rows goes from {decimal(requirement['before'][measure])} to "
        f"{decimal(requirement['after'][measure])}."
    )
    rows = [
        [
            display_name(row["group"]) + ("" if row["compared"] else " (not covered)"),
            row["rate"],
            f"{row['n']:,}",
            decimal(row["before"]),
            decimal(row["after"]),
            f"{row['gain']:.1%}",
            f"{row['lose']:.1%}",
        ]
        for row in rows_of(requirement["groups"])
    ]
    header = ["group", "rate", "rows", "before", "after", "gain", "lose"]
    if on_scores:
        header = ["group", "value", "rows", "before", "after", "score rises", "score falls"]
    name = short_name(requirement)
    return Section(name[0].upper() + name[1:], [text], [TextTable(header, rows, 2)])


def columns_section(repair: Certificate) -> Section:
    columns = repair["columns"]
    paragraphs = [f"The adjustment reads {_names(columns['read']) or 'no column of X'}."]
    by_reason: dict[str, list[str]] = {}
    for row in rows_of(columns["left_out"]):
        by_reason.setdefault(row["reason"], []).append(row["feature"])
    paragraphs += [f"Left out: {_names(names)} ({reason})." for reason, names in by_reason.items()]
    if columns["model_reads"] is None:
        paragraphs.append("What the model behind the scores reads could not be checked.")
    return Section("Columns", paragraphs)


def _rule(
    repair: StoredRepair, tier: StoredTier, rule: StoredRule | None, panels: list[Panel]
) -> Section:
    if rule is None:
        text = "The rule runs a group_estimator, so it has no table and cannot be exported."
        return Section("The rule", [text])
    label = display_name(repair["pos_label"])
    table = points_table(rule)
    has_slopes = bool(table["points_per_score"].any())
    total = "its score"
    if rule["terms"]:
        total = "its score plus its points from each feature"
    if has_slopes:
        total += ", plus its score times its points per score,"
    comparison = "is at least" if rule["inclusive"] else "is above"
    text = (
        f"A row gets the decision {label} if {total} {comparison} {in_full(rule['cutoff'])}. The "
        f"score is {_SCORES[repair['score']].format(label=label)}. Before the repair, the cut-off "
        f"was {in_full(tier['cutoff_before'])}."
    )
    if repair["other_tiers"]:
        text += " A row that passes a stricter tier passes this one too."
    shown = {
        "feature": [display_name(name) for name in table["feature"]],
        "value or range": list(table["value"]),
        "points": [f"{points:+.{rule['decimals']}f}" for points in table["points"]],
    }
    if has_slopes:
        shown["points per score"] = [f"{slope:+.6f}" for slope in table["points_per_score"]]
    elif [term["kind"] for term in rule["terms"]] == ["groups"]:
        shown["threshold"] = [decimal(rule["cutoff"] - points) for points in table["points"]]
    tables = [TextTable.of_columns(shown, 2)] if rule["terms"] else []
    return Section("The rule", [text], tables, panels=panels)


def _trade_off(repair: StoredRepair, panel: Panel) -> list[Section]:
    points = repair["trade_off"]
    if not points:
        return []
    columns = {
        "strength": [f"{point['strength']:.0%}" for point in points],
        "changed": [f"{point['changed']:.1%}" for point in points],
        "volume": [f"{point['volume']:.1%}" for point in points],
    }
    if repair["accuracy"]["after"] is not None:
        columns["accuracy"] = [decimal(point["accuracy"]) for point in points]
    if repair["gain"] is not None:
        columns["mean gain"] = [amount(point["gain"], ",.4g") for point in points]
    requirements = repair["requirements"]
    for position, requirement in enumerate(requirements):
        measure = measure_of(requirement)
        heading = f"certified {measure}" + (f" {position + 1}" if len(requirements) > 1 else "")
        columns[heading] = [decimal(point[measure][position]) for point in points]
    order = ", one requirement at a time in the order above" if len(requirements) > 1 else ""
    text = (
        "Weaker and stronger versions of this rule, and the limit that each could be certified "
        f"for{order}. That limit allows for sampling error, so it is less good than the figure "
        "that the same rule reaches on the calibration rows. To use another, fit again with it."
    )
    tables = [TextTable.of_columns(columns, 0)]
    return [Section("The cost of other tolerances", [text], tables, panels=[panel])]


def certificate_section(repair: Certificate, alpha_used: Number, was_searched: bool) -> Section:
    heading = "What the certificate does and does not say"
    if not repair["certified"]:
        return Section(heading, ["There is none. The first warning says why."])
    level = decimal(alpha_used, ".3g")
    how = (
        f"No search chose this rule, and it passed the audit's own test at a level of {level}."
        if not was_searched
        else f"A search chose this rule, and allowed a chance of {level} that it breaks any limit. "
        "The same rows chose and certified it, so that chance is measured in simulations, not "
        "proved."
    )
    return Section(
        heading,
        [
            "It says that the rule's true values meet the requirements above, for people like the "
            f"calibration rows and for this model's scores. {how}",
            "It does not say that the rule complies with any law, that it is fair to each person, "
            "or that other criteria or groups are served. It lapses when the model or the people "
            "change, and is void if the model was trained on the calibration rows.",
        ],
    )
