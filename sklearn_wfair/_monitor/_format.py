"""The stored format of a monitor, which is also its whole state.

A test's ``counts`` hold a flattened table for each period, and ``returning`` the part of each that
counts returning people. ``unused`` lists the skipped periods whose labels could not be used.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from sklearn_wfair._rendering import (
    Name,
    Number,
    Probability,
    Summary,
    altered_error,
    checked,
    number,
    seal,
    sha256_of,
    store,
    stored_version,
    unseal,
)

FORMAT = "monitor"
FORMAT_VERSION = 2
# The checksum of version 1 covers this many digits of a float.
_CHECKED_DIGITS = 10


class StoredLimits(TypedDict):
    criterion: str
    tolerance: float
    min_ratio: float | None
    pos_label: Name
    reference: Name
    side: Literal["both", "below", "above"]


class StoredRequirement(StoredLimits):
    by: Name
    references: dict[str, Name]


class StoredTest(StoredLimits):
    columns: list[str]
    decision: Name
    groups: list[Name]
    counts: list[list[int]]
    returning: list[list[int] | None]
    unused: list[int]
    last_compared: int | None
    log10_evidence: list[Number]  # That of the strongest group, for each period tested.


class StoredAlarm(TypedDict):
    """All are positions."""

    test: int
    period: int
    condition: int
    group: int
    reference: int
    since: int


class StoredCorrection(TypedDict):
    period: Name
    n_before: int
    n_after: int
    withdrawn: list[str]


class MonitorOptions(TypedDict):
    alpha: Probability
    horizon: int | None
    min_group_size: float | None
    nan_policy: str


class StoredMonitor(TypedDict):
    verdict: Literal["violated", "inconclusive"]
    requirements: list[StoredRequirement]
    options: MonitorOptions
    bands: dict[str, list[float]]
    classes: list[Name]
    periods: list[Name]
    labels: list[Literal["given", "awaited", "skipped"]]
    tests: list[StoredTest]
    alarms: list[StoredAlarm]
    empty: list[Name]
    corrections: list[StoredCorrection]
    blind_spots: list[str]
    notes: list[str]
    checksum: str
    versions: dict[str, str]


def store_monitor(fields: Summary) -> dict[str, Any]:
    """A changed count would still be a valid one, so only a checksum can reveal it."""
    return seal(store(fields, FORMAT_VERSION, FORMAT), exact=fields)


def open_monitor(summary: Any) -> StoredMonitor:
    is_latest = stored_version(summary, "FairnessMonitor", FORMAT_VERSION, FORMAT) > 1
    return checked(unseal(summary) if is_latest else _from_version_1(summary), StoredMonitor)


def _from_version_1(stored: Summary) -> Summary:
    added: dict[str, list[Any]] = {"empty": [], "corrections": [], "blind_spots": []}
    keys = StoredMonitor.__required_keys__ - {"checksum", "versions", *added}
    if stored.get("checksum") != sha256_of(_normalized({key: stored.get(key) for key in keys})):
        raise altered_error()
    tests = []
    for test in stored["tests"]:
        tested = [at for at, value in enumerate(test["log10_evidence"]) if number(value) > -np.inf]
        unknown = {"returning": [None] * len(test["counts"]), "unused": []}
        tests.append({**test, **unknown, "last_compared": max(tested, default=None)})
    return {**stored, **added, "tests": tests}


def _normalized(value: Any) -> Any:
    """Without what a database may change: the order of keys, and how a number is written."""
    if isinstance(value, list):
        return [item if type(item) is int else _normalized(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _normalized(item) for key, item in value.items()}
    if isinstance(value, float):
        return int(value) if value.is_integer() else f"{value:.{_CHECKED_DIGITS}g}"
    return value
