"""The stored form of a review, which has a version of its own."""

from collections.abc import Mapping
from typing import Any

from sklearn_wfair.report._result_format import open_result
from sklearn_wfair.report._stored import (
    VERDICTS,
    Summary,
    anything,
    check_fields,
    is_a,
    is_number,
    is_probability,
    list_of,
    one_of,
    store,
    stored_version,
    table_of,
)

FORMAT, FORMAT_VERSION = "review", 1

_DECISION = {"grouping": is_a(str), "pos_label": anything, "threshold": is_number}
_FIELDS = {
    "verdict": one_of(VERDICTS),
    "table": table_of(
        **_DECISION,
        **dict.fromkeys(("tolerance", "min_ratio", "pvalue"), is_probability),
        criterion=is_a(str),
        gap=is_number,
        ratio=is_number,
        verdict=one_of(VERDICTS),
        is_tested=is_a(bool),
    ),
    "groups": table_of(
        **dict.fromkeys(("test", "n", "n_selected"), is_a(int)),
        **dict.fromkeys(("group", "reference"), anything),
        **dict.fromkeys(("rate", "n_effective", "rows_needed"), is_number),
        **{m + end: is_number for m in ("difference", "ratio") for end in ("", "_low", "_high")},
        stratum=is_a(str),
        verdict=one_of([*VERDICTS, "reference", "not compared"]),
    ),
    "hiring_table": table_of(
        **_DECISION,
        **dict.fromkeys(("n_assessed", "n_selected"), is_a(int)),
        **dict.fromkeys(("rate", "impact_ratio"), is_number),
        category=anything,
        excluded=is_a(bool),
    ),
    **dict.fromkeys(("unknown", "bands", "versions"), is_a(dict)),
    "notes": list_of(is_a(str)),
    **dict.fromkeys(("subgroups", "explanation"), lambda part: part is None or type(part) is dict),
    "options": {"alpha": is_a(float)},
    "results": list_of(is_a(dict)),
}
_OPTIONAL_PARTS = {
    "subgroups": {
        "pvalue": is_probability,
        "n_candidates": is_a(int),
        "table": table_of(
            **dict.fromkeys(("rate", "rest_rate", "pvalue"), is_number),
            conditions=is_a(dict),
            n=is_a(int),
            measure=is_a(str),
            pos_label=anything,
        ),
    },
    "explanation": {
        "test": is_a(int),
        "reference": anything,
        "table": table_of(
            stratum=is_a(str),
            group=anything,
            feature=anything,
            contribution=is_number,
            std_error=is_number,
        ),
    },
}


def store_review(fields: Summary, results: list[dict[str, Any]]) -> dict[str, Any]:
    return {"format": FORMAT} | store(fields, FORMAT_VERSION) | {"results": results}


def is_review(summary: Any) -> bool:
    return isinstance(summary, Mapping) and summary.get("format") == FORMAT


def open_review(review: Any) -> Summary:
    """A stored review, checked, with its results in their current format."""
    stored_version(review if is_review(review) else None, "FairnessReview", FORMAT_VERSION)
    check_fields(review, _FIELDS)
    check_fields(
        review, {k: rules for k, rules in _OPTIONAL_PARTS.items() if review[k] is not None}
    )
    verdicts, n_tests = set(review["table"]["verdict"]), len(review["table"]["verdict"])
    is_supported = ("violated" in verdicts) == (review["verdict"] == "violated") and (
        verdicts == {"satisfied"}
    ) == (review["verdict"] == "satisfied")
    is_complete = 0 < n_tests == len(review["results"])
    if not (is_supported and is_complete and set(review["groups"]["test"]) <= set(range(n_tests))):
        raise ValueError("The stored review is damaged: its tests do not match its verdict.")
    return {**review, "results": [open_result(result) for result in review["results"]]}
