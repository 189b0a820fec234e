"""The sentences and number formats that every kind of report shares."""

import math
from typing import Any

from sklearn_wfair.report._summary import Summary, number

_TITLES = {
    "demographic_parity": "demographic parity",
    "equal_opportunity": "equal opportunity",
    "predictive_equality": "predictive equality",
    "equalized_odds": "equalized odds",
    "zero_covariance": "zero covariance",
    "moment": "a custom moment condition",
}
_AMONG = {
    "demographic_parity": "",
    "equal_opportunity": " among rows whose true class is {label}",
    "predictive_equality": " among rows whose true class is not {label}",
    "equalized_odds": " among rows of each true class",
}


def display_name(name: Any) -> str:
    """A user's name as it is, quoted only where it would otherwise be misread."""
    if isinstance(name, list | tuple):
        return " / ".join(repr(part) if " / " in str(part) else display_name(part) for part in name)
    text = str(name)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def decimal(stored: Any, spec: str = ".3f") -> str:
    value = number(stored)
    return "n/a" if math.isnan(value) else "infinite" if math.isinf(value) else f"{value:{spec}}"


def interval(low: Any, high: Any) -> str:
    return f"{decimal(low)} to {decimal(high)}"


def confidence(summary: Summary) -> str:
    return f"{100 * (1 - summary['options']['alpha']):.6g}%"


def pvalue(summary: Summary) -> str:
    if summary["pvalue"] is None:
        return "no p-value"
    return f"p {'≤' if summary['pvalue_is_bound'] else '='} {_probability(summary, 'pvalue')}"


def _probability(summary: Summary, key: str) -> str:
    """Three digits, or as many as it takes to stay on the same side of alpha."""
    value, alpha = summary[key], summary["options"]["alpha"]
    texts = (f"{value:.{digits}g}" for digits in range(3, 18))
    return next(text for text in texts if (float(text) <= alpha) == (value <= alpha))


def title(summary: Summary) -> str:
    by = " and ".join(map(display_name, summary["sensitive_features"]))
    named = by and not by.startswith("sensitive_")
    criterion = _TITLES[summary["options"]["criterion"]]
    return f"Wasserstein fairness test of {criterion}" + (f" by {by}" if named else "")


def null_hypothesis(summary: Summary) -> str:
    options = summary["options"]
    label = display_name(options["pos_label"])
    if options["criterion"] == "zero_covariance":
        claim = f"Getting the decision {label} is uncorrelated with the sensitive attribute"
    elif options["criterion"] == "moment":
        bound = "0" if options["upper_bound"] is None else f"at most {options['upper_bound']}"
        claim = f"The moment, counted on rows with the decision {label}, has a mean of {bound}"
    else:
        among = _AMONG[options["criterion"]].format(label=label)
        if options["tolerance"]:
            how = f"at rates that differ by at most {options['tolerance']:g}"
        elif options["min_ratio"]:
            how = f"at no less than {options['min_ratio']:g} times the highest group's rate"
        else:
            how = "at the same rate"
        claim = f"All groups get the decision {label} {how}{among}"
    controls = " and ".join(map(display_name, summary["control_features"]))
    return claim + (f", within each value of {controls}." if controls else ".")


def verdict(summary: Summary) -> str:
    """What the verdict does and does not mean."""
    if summary["verdict"] == "undefined":
        return "The test could not be carried out, which says nothing about fairness."
    evidence = f"{pvalue(summary)}, alpha = {summary['options']['alpha']:g}"
    if summary["verdict"] == "violated":
        return f"The departure from the null hypothesis is more than chance explains ({evidence})."
    unproven = f"No violation was detected ({evidence})"
    if summary["equivalence_pvalue"] is None:
        return f"{unproven}. That does not show that the model is fair."
    within = f"equivalence p = {_probability(summary, 'equivalence_pvalue')}"
    if summary["verdict"] == "satisfied":
        return (
            f"Every gap is shown to be within the tolerance ({within}). This covers only this "
            "criterion, these groups and data like these."
        )
    return f"{unproven}, but nor are the gaps shown to be within the tolerance ({within})."


def findings(summary: Summary) -> list[tuple[str, str]]:
    """Headed sentences: the null hypothesis, the sample, the gap and the repair."""
    omitted = f"; {summary['n_omitted']:,} left out" if summary["n_omitted"] else ""
    counted = sum(summary["by_group"]["n"])
    some = (
        f", of which the criterion counts {counted:,}" if 0 < counted < summary["n_samples"] else ""
    )
    facts = [
        ("Null hypothesis", null_hypothesis(summary)),
        ("Rows", f"{summary['n_samples']:,} audited{some}{omitted}."),
    ]
    if summary["gap"] is not None and summary["pairwise"] is not None:
        gap = f"{decimal(summary['gap'])}; the smallest ratio is {decimal(summary['ratio'])}."
        facts.append(("Widest observed gap", gap))
    if summary["statistic"] is not None:
        facts.append(("Cheapest repair", _repair(summary)))
    return facts


def _repair(summary: Summary) -> str:
    if summary["rows_flipped"] is None:
        return "None exists." if summary["exact"] else "None was found."
    if summary["rows_flipped"] == 0:
        return "None is needed: the sample meets the criterion."
    flipped = decimal(summary["rows_flipped"], ",.1f" if summary["rows_flipped"] >= 1 else ".2g")
    bound = "" if summary["exact"] else "at most "
    kind = "the statistic" if summary["exact"] else "the statistic, an upper bound"
    return (
        f"Flip {flipped} decisions, for a total distance of {bound}"
        f"{decimal(summary['statistic'], '.4g')} ({kind}; cost: {summary['options']['cost']})."
    )
