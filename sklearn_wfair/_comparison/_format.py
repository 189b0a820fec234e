"""The stored format of a comparison."""

from typing import Any, Literal, TypedDict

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
from sklearn_wfair.criteria import GROUP_CRITERIA

FORMAT = "comparison"
FORMAT_VERSION = 2


class Change(TypedDict):
    model: Name
    change: Number
    change_low: Number
    change_high: Number


class DisparityRow(Change):
    test: int
    grouping: str
    criterion: str
    pos_label: Name
    tolerance: float
    min_ratio: float | None
    reference: Name
    side: Literal["both", "below", "above"]
    gap: Number
    ratio: Number
    baseline_gap: Number
    baseline_ratio: Number
    pvalue: Number
    verdict: Literal["fairer", "less fair", "inconclusive"]
    is_tested: bool
    levels_down: bool


class PerformanceChange(Change):
    value: Number
    no_worse: bool
    selection_rate: Number


class GroupChange(Change):
    test: int
    stratum: str
    group: Name
    n: int
    baseline_rate: Number
    rate: Number


class PairRegression(TypedDict):
    model: Name
    test: int
    stratum: str
    group: Name
    other_group: Name
    before: Number
    after: Number


class ComparisonOptions(TypedDict):
    metric: Literal[
        "accuracy",
        "balanced_accuracy",
        "auc",
        "gain",
        "mean_absolute_error",
        "mean_squared_error",
        "poisson_deviance",
    ]
    max_loss: float
    alpha: Probability


class StoredComparison(TypedDict):
    baseline: Name
    alternatives: list[Name]
    table: Columns[DisparityRow]
    performance: Columns[PerformanceChange]
    groups: Columns[GroupChange]
    regressions: Columns[PairRegression]
    bands: dict[str, list[str]]
    notes: list[str]
    n_people: int
    n_clusters: int | None
    is_weighted: bool
    pos_label: Name
    selection_rate: float | None
    threshold: float | Literal["median"] | None
    covariates: list[str]
    looks_trained: list[Name]
    worth_retesting: list[Name]
    descriptions: list[str | None]
    options: ComparisonOptions
    versions: dict[str, str]


def store_comparison(fields: Summary) -> dict[str, Any]:
    return store(fields, FORMAT_VERSION, FORMAT)


def open_comparison(summary: Any) -> StoredComparison:
    if stored_version(summary, "FairnessComparison", FORMAT_VERSION, FORMAT) == 1:
        # Version 1 took no threshold, tested no single pairs and described no model.
        no_rows: dict[str, list[Any]] = {name: [] for name in PairRegression.__annotations__}
        added: dict[str, Any] = {"regressions": no_rows, "threshold": None, "covariates": []}
        summary = {**summary, **added, "worth_retesting": [], "descriptions": []}
    stored = checked(summary, StoredComparison)
    table = stored["table"]
    challengers = stored["performance"]["model"][1:]
    n_tests = len(set(table["test"]))
    is_whole = (
        n_tests > 0
        and table["model"] == [name for name in challengers for _ in range(n_tests)]
        and table["test"] == list(range(n_tests)) * len(challengers)
        and set(stored["regressions"]["test"]) <= set(table["test"])
        and len(stored["descriptions"]) in (0, 1 + len(challengers))
        and all(name in GROUP_CRITERIA for name in table["criterion"])
    )
    if not is_whole:
        raise ValueError("The stored result is damaged: its tables do not fit each other.")
    return stored
