"""The stored forms of an explanation: its own, and its part of a review."""

from typing import Any, NotRequired, TypedDict

from sklearn_wfair._rendering import (
    Columns,
    Name,
    Number,
    Probability,
    StoredCutoff,
    Summary,
    checked,
    store,
    stored_version,
)
from sklearn_wfair.criteria import GROUP_CRITERIA, GroupCriterion

FORMAT = "gap_explanation"
FORMAT_VERSION = 2


class StoredContribution(TypedDict):
    stratum: str
    group: Name
    feature: str
    contribution: float
    std_error: float
    sampling_error: NotRequired[float]


class StoredGap(TypedDict):
    stratum: str
    group: Name
    reference: Name
    rate: float
    reference_rate: float
    gap: float
    gap_low: Number
    gap_high: Number
    pvalue: Number


class StoredExplanation(TypedDict):
    table: Columns[StoredContribution]
    gaps: Columns[StoredGap]
    criterion: str
    pos_label: Name
    alpha: Probability
    notes: list[str]
    cutoff: StoredCutoff | None
    versions: dict[str, str]


class ReviewExplanation(TypedDict):
    """One gap of the review's ``test``. Version 1 has no ``may_be_noise`` or ``sampling_error``."""

    test: int
    reference: Name
    may_be_noise: NotRequired[bool]
    table: Columns[StoredContribution]


def store_explanation(fields: Summary) -> dict[str, Any]:
    return store(fields, FORMAT_VERSION, FORMAT)


def open_explanation(stored: Any) -> StoredExplanation:
    if stored_version(stored, "GapExplanation", FORMAT_VERSION, FORMAT) == 1:
        stored = {**stored, "cutoff": None}
    return checked(stored, StoredExplanation)


def explained_criterion(name: str) -> GroupCriterion:
    if name not in GROUP_CRITERIA:
        raise ValueError(f"The stored result is damaged: 'criterion' holds {name!r}.")
    return GROUP_CRITERIA[name]
