"""The stored form of a repair: its rule, its certificate and its figures."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from sklearn_wfair._rendering import (
    Columns,
    Name,
    Number,
    Probability,
    Summary,
    checked,
    display_name,
    store,
    stored_version,
)
from sklearn_wfair.criteria import RATE_CRITERIA

_FORMAT = "repair"
_VERSION = 2
# The checksum covers what a rule decides by, and what is claimed for it.
_SEALED = ("rule", "pos_label", "score", "certified", "alpha")
# Beyond its values, a term has an entry for missing, and a column's has one more.
_EXTRA_ENTRIES = {"ranges": 2, "categories": 2, "groups": 1}


class StoredTerm(TypedDict):
    """``values`` holds the edges, the categories, or each group's value of each feature.

    ``points`` are in units of ``10**-decimals``, and ``slopes`` in millionths.
    """

    kind: Literal["ranges", "categories", "groups"]
    features: list[str]
    values: list[Any]
    points: list[int]
    slopes: list[int]


class StoredBands(TypedDict):
    edges: list[float]
    names: list[str]


class StoredRule(TypedDict):
    cutoff: float
    inclusive: bool
    decimals: int
    terms: list[StoredTerm]
    columns: list[str]
    columns_have_names: bool
    sensitive_columns: list[str]
    sensitive_columns_have_names: bool
    sensitive_columns_are_in_X: bool
    sensitive_columns_unlike_X: list[str]
    bands: NotRequired[dict[str, StoredBands]]
    allows_missing_group: bool


class RepairedGroup(TypedDict):
    rate: str
    group: Name
    n: int
    compared: bool
    before: float
    after: float
    gain: float
    lose: float


class Gap(TypedDict):
    gap: Number
    ratio: Number


class RepairedRequirement(TypedDict):
    criterion: str
    tolerance: float
    min_ratio: float | None
    reference: Name
    side: Literal["both", "below", "above"]
    pos_label: Name
    by: list[str]
    before: Gap
    after: Gap
    groups: Columns[RepairedGroup]


class Worth(TypedDict):
    before: Number
    after: Number
    constant: Number


class Gain(Worth):
    matrix: list[list[float]]


class Volume(TypedDict):
    before: float
    after: float
    budget: float | None


class TradeOffPoint(TypedDict):
    strength: float
    accuracy: Number
    gain: Number
    changed: float
    volume: float
    gap: list[float]
    ratio: list[float]


class LeftOut(TypedDict):
    feature: str
    reason: str


class ColumnUse(TypedDict):
    """``model_reads`` is None if there was no model to ask."""

    uses_group_estimator: bool
    groups_read: list[str]
    read: list[str]
    revealing_read: list[str]
    left_out: Columns[LeftOut]
    model_reads: list[str] | None


class StoredRepair(TypedDict):
    """``rule`` is None if it runs a ``group_estimator``."""

    rule: StoredRule | None
    checksum: str
    pos_label: Name
    score: Literal["predict_proba", "decision_function", "predict", "y_score"]
    certified: bool
    alpha: Probability
    alpha_used: Number
    was_searched: bool
    random_state: int
    n_rows: int
    cutoff_before: float
    changed: float
    volume: Volume
    accuracy: Worth
    gain: Gain | None
    requirements: list[RepairedRequirement]
    trade_off: list[TradeOffPoint]
    columns: ColumnUse
    notes: list[str]
    warnings: list[str]
    versions: dict[str, str]


def store_repair(figures: Summary, rule: Summary | None) -> dict[str, Any]:
    stored = store({"rule": rule, **figures}, _VERSION, _FORMAT)
    return stored | {"checksum": _checksum(stored)}


def open_repair(summary: Any) -> StoredRepair:
    stored_version(summary, "FairRule", _VERSION, _FORMAT)
    repair = checked(summary, StoredRepair)
    if repair["checksum"] != _checksum(summary):
        raise _damaged("its rule or certificate does not match its checksum, so it was altered")
    n_requirements = len(repair["requirements"])
    are_known = all(each["criterion"] in RATE_CRITERIA for each in repair["requirements"])
    if not n_requirements or not are_known:
        raise _damaged("its 'requirements' are empty or unknown")
    if any({len(p["gap"]), len(p["ratio"])} != {n_requirements} for p in repair["trade_off"]):
        raise _damaged("its 'trade_off' does not match its requirements")
    for term in repair["rule"]["terms"] if repair["rule"] else []:
        n_entries = len(term["values"]) + _EXTRA_ENTRIES[term["kind"]]
        if {len(term["points"]), len(term["slopes"])} != {n_entries}:
            raise _damaged(f"the points of {term['features']} do not match their values")
    return repair


def _damaged(reason: str) -> ValueError:
    return ValueError(f"The stored result is damaged: {reason}.")


def _checksum(stored: Summary) -> str:
    """It catches accidents and hand edits. It is no signature: anyone can compute a new one."""
    sealed = _canonical([stored[key] for key in _SEALED])
    return hashlib.sha256(json.dumps(sealed, sort_keys=True, default=repr).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    """Other JSON libraries write 2.0 as 2, which must not count as a change."""
    if isinstance(value, Mapping):
        return {str(key): _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def measure_of(requirement: RepairedRequirement) -> Literal["ratio", "gap"]:
    return "ratio" if requirement["min_ratio"] else "gap"


def attribute_name(requirement: RepairedRequirement) -> str:
    """Empty for the only attribute, if it has no name of its own."""
    by = " and ".join(map(display_name, requirement["by"]))
    return "" if by.startswith("sensitive_") and "[" not in by else by


def short_name(requirement: RepairedRequirement) -> str:
    by = attribute_name(requirement)
    title = RATE_CRITERIA[requirement["criterion"]].title
    return f"{title} by {by}" if by else title


def cost_measure(repair: StoredRepair) -> Literal["gain", "accuracy", "changed"]:
    if repair["gain"] is not None:
        return "gain"
    return "changed" if repair["accuracy"]["after"] is None else "accuracy"
