"""The stored form of a subgroup search."""

from collections.abc import Mapping
from typing import Any, TypedDict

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

FORMAT = "subgroup_search"
FORMAT_VERSION = 1


class BrokenRequirement(TypedDict):
    tolerance: float
    min_ratio: float | None
    reference: Name
    compared_rate: float


class _FirstFinding(TypedDict):
    """What a version 1 review stored of each finding."""

    conditions: dict[str, Name]
    n: int
    rate: float
    rest_rate: float
    pvalue: Probability
    criterion: str
    measure: str
    pos_label: Name


class StoredFinding(_FirstFinding):
    threshold: Number
    is_explained: bool | None  # None if the release that stored it did not check.
    expected_rate: float | None
    base_rate: float | None
    rest_base_rate: float | None
    breaks_requirement: bool
    requirement: BrokenRequirement | None


class _Search(TypedDict):
    pvalue: float | None
    n_candidates: int
    alpha: Probability
    notes: list[str]


class _FirstSearch(_Search):
    table: Columns[_FirstFinding]


class StoredSubgroupSearch(_Search):
    table: Columns[StoredFinding]
    versions: dict[str, str]


def store_subgroup_search(fields: Summary) -> dict[str, Any]:
    return store(fields, FORMAT_VERSION, FORMAT)


def open_subgroup_search(stored: Any) -> StoredSubgroupSearch:
    stored_version(stored, "SubgroupSearch", FORMAT_VERSION, FORMAT)
    return checked(stored, StoredSubgroupSearch)


def open_subgroups_of_review(stored: Any) -> StoredSubgroupSearch | None:
    """The ``subgroups`` part of a review of any version. That of version 1 names no format."""
    if stored is None:
        return None
    if isinstance(stored, Mapping) and "format" in stored:
        return open_subgroup_search(stored)
    first = checked(stored, _FirstSearch)
    n_findings = len(first["table"]["n"])
    table = {name: [None] * n_findings for name in StoredFinding.__annotations__}
    upgraded = {**table, "breaks_requirement": [False] * n_findings, **first["table"]}
    return checked({**first, "table": upgraded, "versions": {}}, StoredSubgroupSearch)
