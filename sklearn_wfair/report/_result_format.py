"""The stored form of one test's result: its current version, and the migration from version 1."""

from collections import Counter
from typing import Any

from sklearn_wfair.criteria import RATE_CRITERIA
from sklearn_wfair.report._stored import (
    VERDICTS,
    Summary,
    anything,
    check_fields,
    is_a,
    is_number,
    is_probability,
    list_of,
    number,
    one_of,
    records,
    store,
    stored_version,
    table_of,
)

FORMAT_VERSION = 2

_PAIRWISE = table_of(
    stratum=is_a(str),
    group=anything,
    reference=anything,
    pvalue=is_probability,
    detectable_gap=is_number,
    **{
        measure + limit: is_number
        for measure in ("difference", "ratio")
        for limit in ("", "_low", "_high")
    },
)
_SINCE_VERSION_1 = {
    "verdict": one_of(VERDICTS),
    **dict.fromkeys(("pvalue", "equivalence_pvalue"), is_probability),
    **dict.fromkeys(("statistic", "distance", "gap", "ratio", "rows_flipped"), is_number),
    **dict.fromkeys(("reject", "exact", "pvalue_is_bound"), is_a(bool)),
    **dict.fromkeys(("n_samples", "n_omitted"), is_a(int)),
    **dict.fromkeys(("notes", "sensitive_features", "control_features"), list_of(is_a(str))),
    "by_group": table_of(
        stratum=is_a(str),
        group=anything,
        n=is_a(int),
        n_selected=is_a(int),
        **dict.fromkeys(("rate", "ci_low", "ci_high", "fair_rate"), is_number),
    ),
    "moments": table_of(stratum=is_a(str), moment=is_a(int), n=is_a(int), value=is_number),
    "pairwise": lambda table: table is None or _PAIRWISE(table),
    "options": {
        "criterion": one_of([*RATE_CRITERIA, "zero_covariance", "moment"]),
        **dict.fromkeys(("tolerance", "min_ratio"), is_probability),
        "alpha": is_a(float),
        **dict.fromkeys(("calibration", "cost"), is_a(str)),
        **dict.fromkeys(("pos_label", "upper_bound"), anything),
    },
    "null_quantiles": list_of(is_number),
    "histogram": dict.fromkeys(("edges", "group", "rows", "moved"), is_a(list)),
    "versions": is_a(dict),
}
_SINCE_VERSION_2 = {
    "n_compared": is_a(int),
    "excluded_groups": is_a(list),
    "design": {"kish_size": is_number, "n_clusters": is_number},
    "by_group": table_of(n_effective=is_number, compared=is_a(bool)),
    "pairwise": lambda table: (
        table is None or table_of(verdict=one_of(VERDICTS), rows_needed=is_number)(table)
    ),
}


def store_result(fields: Summary) -> dict[str, Any]:
    return store(fields, FORMAT_VERSION)


def open_result(summary: Any) -> Summary:
    """A stored result of any version, checked and in the current format. It is not changed."""
    found = stored_version(summary, "FairnessTestResult", FORMAT_VERSION)
    check_fields(summary, _SINCE_VERSION_1)
    if found == 1:
        summary = _from_version_1(summary)
    check_fields(summary, _SINCE_VERSION_2)
    verdict, alpha = summary["verdict"], summary["options"]["alpha"]
    is_supported = (verdict == "undefined") == (summary["pvalue"] is None) and (
        verdict != "satisfied" or number(summary["equivalence_pvalue"]) <= alpha
    )
    if not is_supported or summary["reject"] != (verdict == "violated"):
        raise ValueError(f"The stored result is damaged: its figures do not give {verdict!r}.")
    opened: Summary = summary
    return opened


def _from_version_1(old: Summary) -> Summary:
    """Version 1 had no weights, clusters or excluded groups, and no verdict for each pair."""
    by_group, pairwise = old["by_group"], old["pairwise"]
    n_groups = Counter(by_group["stratum"])
    compared = [n_groups[stratum] > 1 for stratum in by_group["stratum"]]
    sizes = [n for n, is_compared in zip(by_group["n"], compared, strict=True) if is_compared]
    sizes += [row["n"] for row in records(old["moments"]) if row["moment"] == 0]
    if pairwise is not None:
        verdicts = [_verdict_from_intervals(old, row) for row in records(pairwise)]
        pairwise = {**pairwise, "verdict": verdicts, "rows_needed": [None] * len(verdicts)}
    return {
        **old,
        "format_version": FORMAT_VERSION,
        "n_compared": sum(sizes),
        "excluded_groups": [],
        "design": {"kish_size": None, "n_clusters": None},
        "by_group": {**by_group, "n_effective": by_group["n"], "compared": compared},
        "pairwise": pairwise,
        "options": {**old["options"], "min_group_size": None},
    }


def _verdict_from_intervals(old: Summary, pair: dict[str, Any]) -> str:
    options = old["options"]
    if old["verdict"] != "violated":
        return "satisfied" if old["verdict"] == "satisfied" else "inconclusive"
    if options["min_ratio"]:
        is_outside = number(pair["ratio_high"]) < options["min_ratio"]
    else:
        is_outside = number(pair["difference_high"]) < -options["tolerance"]
    return "violated" if is_outside or len(old["pairwise"]["group"]) == 1 else "inconclusive"
