"""The stored form of a repair: its rule, its certificate and its figures."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from sklearn_wfair._rendering import (
    Columns,
    Name,
    Number,
    Probability,
    Summary,
    altered_error,
    checked,
    display_name,
    seal,
    sha256_of,
    store,
    stored_version,
    unseal,
)
from sklearn_wfair.criteria import GROUP_CRITERIA, RATE_CRITERIA

_FORMAT = "repair"
_VERSION = 2
# These hold what a rule decides by, and names. Other figures are rounded.
_EXACT = ("rule", "other_rules", "pos_label", "cutoff_before", "alpha")
_SEALED_IN_VERSION_1 = ("rule", "pos_label", "score", "certified", "alpha")


class StoredTerm(TypedDict):
    """``values`` holds the edges, the categories, or each group's value of each feature.

    ``points`` are in units of ``10**-decimals``, and ``slopes`` in millionths.
    """

    kind: Literal["ranges", "categories", "groups"]
    features: list[str]
    values: list[Any]
    points: list[int]
    slopes: list[int]
    usual_shares: NotRequired[list[float]]


class StoredBands(TypedDict):
    edges: list[float]
    names: list[str]


class StoredRule(TypedDict):
    cutoff: float
    inclusive: bool
    decimals: int
    terms: list[StoredTerm]
    typical: NotRequired[list[float] | None]
    columns: list[str]
    columns_have_names: bool
    sensitive_columns: list[str]
    sensitive_columns_have_names: bool
    sensitive_columns_are_in_X: bool
    sensitive_columns_unlike_X: list[str]
    bands: NotRequired[dict[str, StoredBands]]
    allows_missing_group: bool


class RepairedGroup(TypedDict):
    """``gain`` and ``lose`` are the shares whose decision, or score, goes up and down."""

    rate: str
    group: Name
    n: int
    compared: bool
    before: Number
    after: Number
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
    change_low: NotRequired[Number]
    change_high: NotRequired[Number]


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
    monotone: NotRequired[dict[str, int]]
    revealing_read: list[str]
    left_out: Columns[LeftOut]
    model_reads: list[str] | None


class Driver(TypedDict):
    requirement: int
    group: Name
    n: int


class StoredTier(TypedDict):
    alpha_used: Number
    was_searched: bool
    n_rows: int
    pos_label: Name
    cutoff_before: float
    changed: float
    volume: Volume
    accuracy: Worth
    gain: Gain | None
    requirements: list[RepairedRequirement]
    driver: Driver | None
    trade_off: list[TradeOffPoint]


class Certificate(TypedDict):
    """What the repairs of decisions and of scores both store."""

    checksum: str
    is_probability: bool
    certified: bool
    alpha: Probability
    random_state: Any
    columns: ColumnUse
    notes: list[str]
    warnings: list[str]
    versions: dict[str, str]


class StoredRepair(StoredTier, Certificate):
    """The first tier's figures, and the rest. ``rule`` is None if it runs a ``group_estimator``."""

    rule: StoredRule | None
    other_rules: list[StoredRule]
    other_tiers: list[StoredTier]
    tier_ranks: list[int]
    score: Literal["predict_proba", "decision_function", "predict", "y_score"]


def store_repair(figures: Summary, rules: Sequence[Summary | None]) -> dict[str, Any]:
    stored = store({"rule": rules[0], "other_rules": rules[1:], **figures}, _VERSION, _FORMAT)
    return seal(stored, _EXACT)


def open_repair(summary: Any) -> StoredRepair:
    is_latest = stored_version(summary, "FairRule", _VERSION, _FORMAT) > 1
    repair = checked(unseal(summary) if is_latest else _from_version_1(summary), StoredRepair)
    for tier in [repair, *repair["other_tiers"]]:
        n_requirements = len(tier["requirements"])
        are_known = all(each["criterion"] in RATE_CRITERIA for each in tier["requirements"])
        if not n_requirements or not are_known:
            raise _damaged("its 'requirements' are empty or unknown")
        if any({len(p["gap"]), len(p["ratio"])} != {n_requirements} for p in tier["trade_off"]):
            raise _damaged("its 'trade_off' does not match its requirements")
    return repair


def rules_of(repair: StoredRepair) -> list[StoredRule]:
    """Each tier's rule; none if it runs a ``group_estimator``."""
    return [] if repair["rule"] is None else [repair["rule"], *repair["other_rules"]]


def _from_version_1(stored: Summary) -> Summary:
    contents = _canonical([stored.get(key) for key in _SEALED_IN_VERSION_1])
    if stored.get("checksum") != sha256_of(contents):
        raise altered_error()
    one_tier = {"other_rules": [], "other_tiers": [], "tier_ranks": [0], "driver": None}
    return {**stored, **one_tier, "is_probability": stored["score"] == "predict_proba"}


def _damaged(reason: str) -> ValueError:
    return ValueError(f"The stored result is damaged: {reason}.")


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
    title = GROUP_CRITERIA[requirement["criterion"]].title
    return f"{title} by {by}" if by else title


def cost_measure(repair: StoredTier) -> Literal["gain", "accuracy", "changed"]:
    if repair["gain"] is not None:
        return "gain"
    return "changed" if repair["accuracy"]["after"] is None else "accuracy"
