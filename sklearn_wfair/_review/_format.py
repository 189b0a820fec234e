"""The stored form of a review: its current version, and the migrations from earlier ones."""

from typing import Any, NotRequired, TypedDict, cast

from sklearn_wfair._explain import ReviewExplanation
from sklearn_wfair._inference import Verdict, overall_verdict
from sklearn_wfair._rendering import (
    Columns,
    Name,
    Number,
    Probability,
    Summary,
    checked,
    store,
    stored_version,
)
from sklearn_wfair._review._performance_page import StoredPerformance
from sklearn_wfair._subgroups import StoredSubgroupSearch, open_subgroups_of_review
from sklearn_wfair._test import GroupVerdict, PairLimits, StoredResult, open_result

FORMAT = "review"
FORMAT_VERSION = 2


class _OfDecision(TypedDict):
    grouping: str
    pos_label: Name
    threshold: Number


class _TestRowV1(_OfDecision):
    criterion: str
    tolerance: float
    min_ratio: Probability | None
    gap: Number
    ratio: Number
    pvalue: Probability | None
    verdict: Verdict
    is_tested: bool


class TestRow(_TestRowV1):
    selects_low: bool
    reference: Name
    side: str
    share_covered: Probability | None


class _GroupRowV1(PairLimits):
    test: int
    stratum: str
    group: Name
    n: int
    n_selected: int
    rate: Number
    n_effective: Number
    reference: Name
    verdict: GroupVerdict
    rows_needed: Number


class ReviewGroupRow(_GroupRowV1):
    fails_against: Name
    rows_needed_low: Number
    rows_needed_high: Number
    ci_low: NotRequired[Number]
    ci_high: NotRequired[Number]
    weighted_rate: NotRequired[Number]
    weighted_ci_low: NotRequired[Number]
    weighted_ci_high: NotRequired[Number]


class _HiringRowV1(_OfDecision):
    category: Name
    n_assessed: int
    n_selected: int
    rate: Number
    impact_ratio: Number
    excluded: bool


class HiringRow(_HiringRowV1):
    selects_low: bool
    n_unknown: int | None
    outside_limit: bool
    shown_outside: bool


class DecisionName(TypedDict):
    label: Name
    name: str


class ReviewOptions(TypedDict):
    alpha: Probability
    min_group_size: NotRequired[Number]


class _InEveryVersion(TypedDict):
    verdict: Verdict
    unknown: dict[str, int]
    bands: dict[str, list[str]]
    notes: list[str]
    explanation: ReviewExplanation | None
    options: ReviewOptions
    versions: dict[str, str]


class _ReviewV1(_InEveryVersion):
    table: Columns[_TestRowV1]
    groups: Columns[_GroupRowV1]
    hiring_table: Columns[_HiringRowV1]
    subgroups: dict[str, Any] | None
    results: list[dict[str, Any]]


class _SinceV2(_InEveryVersion):
    table: Columns[TestRow]
    groups: Columns[ReviewGroupRow]
    hiring_table: Columns[HiringRow]
    n_unknown: int | None
    decision_names: list[DecisionName]
    performance: StoredPerformance | None


class _ReviewV2(_SinceV2):
    subgroups: dict[str, Any] | None
    results: list[dict[str, Any]]


class StoredReview(_SinceV2):
    """An opened review, whose results are in their current format."""

    subgroups: StoredSubgroupSearch | None
    results: list[StoredResult]


def store_review(fields: Summary, results: list[dict[str, Any]]) -> dict[str, Any]:
    return store(fields, FORMAT_VERSION, FORMAT) | {"results": results}


def open_review(summary: Any) -> StoredReview:
    """A stored review of any version, checked and in the current format. It is not changed."""
    if stored_version(summary, "FairnessReview", FORMAT_VERSION, FORMAT) == 1:
        summary = _from_version_1(checked(summary, _ReviewV1))
    review = checked(summary, _ReviewV2)
    if not _tests_give_verdict(review):
        raise ValueError("The stored review is damaged: its tests do not match its verdict.")
    results = [open_result(result) for result in review["results"]]
    subgroups = open_subgroups_of_review(review["subgroups"])
    return cast(StoredReview, {**review, "subgroups": subgroups, "results": results})


def _tests_give_verdict(review: _ReviewV2) -> bool:
    verdicts = review["table"]["verdict"]
    n_tests = len(verdicts)
    if not 0 < n_tests == len(review["results"]):
        return False
    if not set(review["groups"]["test"]) <= set(range(n_tests)):
        return False
    return overall_verdict(verdicts) == review["verdict"]


def _from_version_1(old: _ReviewV1) -> dict[str, Any]:
    """Version 1 judged each group against its shown reference alone, and stated no coverage."""

    def with_columns(table: Summary, **constants: Any) -> dict[str, Any]:
        n_rows = len(next(iter(table.values())))
        return {**table, **{name: [value] * n_rows for name, value in constants.items()}}

    groups = with_columns(old["groups"], rows_needed_low=None, rows_needed_high=None)
    groups["fails_against"] = [
        reference if verdict == "violated" else None
        for reference, verdict in zip(groups["reference"], groups["verdict"], strict=True)
    ]
    return {
        **old,
        "format_version": FORMAT_VERSION,
        "table": with_columns(
            old["table"], selects_low=False, reference=None, side="both", share_covered=None
        ),
        "groups": groups,
        "hiring_table": with_columns(
            old["hiring_table"],
            selects_low=False,
            n_unknown=None,
            outside_limit=False,
            shown_outside=False,
        ),
        "n_unknown": None,
        "decision_names": [],
        "performance": None,
    }
