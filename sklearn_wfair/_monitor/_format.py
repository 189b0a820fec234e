"""The stored format of a monitor, which is also its whole state.

A test's ``counts`` hold a flattened table for each period. It has a first row for the people
without a group, and then a row for each group that had appeared by then. Its columns count those
not selected and selected. For a criterion that needs labels, that pair comes three times: for the
negative, the positive and the unlabelled.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from sklearn_wfair._rendering import (
    Name,
    Number,
    Probability,
    Summary,
    checked,
    store,
    stored_version,
)
from sklearn_wfair._typing import Ints
from sklearn_wfair.criteria import RateCriterion

FORMAT = "monitor"
FORMAT_VERSION = 1
# Some stores keep only about this many digits of a float.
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
    log10_evidence: list[Number]  # That of the strongest group, for each period tested.


class StoredAlarm(TypedDict):
    """All are positions."""

    test: int
    period: int
    condition: int
    group: int
    reference: int
    since: int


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
    notes: list[str]
    checksum: str
    versions: dict[str, str]


def store_monitor(fields: Summary) -> dict[str, Any]:
    stored = store(fields, FORMAT_VERSION, FORMAT)
    return stored | {"checksum": _checksum(stored)}


def open_monitor(summary: Any) -> StoredMonitor:
    stored_version(summary, "FairnessMonitor", FORMAT_VERSION, FORMAT)
    stored = checked(summary, StoredMonitor)
    if stored["checksum"] != _checksum(stored):
        raise ValueError(
            "The stored monitor is damaged: its contents do not match its checksum. Restore an "
            "earlier copy, or replay the log in a new monitor."
        )
    return stored


def table_width(criterion: RateCriterion) -> int:
    return 6 if criterion.needs_labels else 2


def rate_counts(tables: Ints, criterion: RateCriterion) -> tuple[Ints, Ints]:
    """Sizes and events by period, condition and group, from tables without their first row."""
    # The first four columns are the confusion codes. Without labels, everyone counts as negative.
    confusion = tables[..., :4]
    counted = np.array([rows.mask for rows in criterion.conditions.values()])
    with_event = counted & criterion.event.mask
    size = confusion @ counted.T[: confusion.shape[-1]]
    events = confusion @ with_event.T[: confusion.shape[-1]]
    return size.swapaxes(1, 2), events.swapaxes(1, 2)


def _checksum(stored: Summary) -> str:
    """A changed count would still be a valid one, so only this can reveal it."""
    keys = StoredMonitor.__required_keys__ - {"checksum", "versions"}
    contents = _normalized({key: stored[key] for key in keys})
    return hashlib.sha256(json.dumps(contents, sort_keys=True, default=str).encode()).hexdigest()


def _normalized(value: Any) -> Any:
    """Without what a database may change: the order of keys, and how a number is written."""
    if isinstance(value, list):
        return [item if type(item) is int else _normalized(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _normalized(item) for key, item in value.items()}
    if isinstance(value, float):
        return int(value) if value.is_integer() else f"{value:.{_CHECKED_DIGITS}g}"
    return value
