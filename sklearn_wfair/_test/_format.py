"""The stored form of one test's result: its current version, and migrations from earlier ones."""

from collections import Counter
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

from sklearn_wfair._inference import Verdict
from sklearn_wfair._rendering import (
    Columns,
    Name,
    Number,
    Probability,
    StoredCutoff,
    Summary,
    checked,
    number,
    rows_of,
    store,
    stored_version,
)
from sklearn_wfair.criteria import STORED_NAMES

FORMAT_VERSION = 4

Details = TypeVar("Details")

GroupVerdict: TypeAlias = Verdict | Literal["reference", "not compared"]


class _GroupRowV1(TypedDict):
    stratum: str
    group: Name
    n: int
    n_selected: int
    rate: Number
    ci_low: Number
    ci_high: Number
    fair_rate: Number


class _GroupRowV2(_GroupRowV1):
    n_effective: Number
    compared: bool


class GroupRow(_GroupRowV2):
    verdict: GroupVerdict
    fails_against: Name
    # Only where groups are known as probabilities.
    weighted_rate: NotRequired[Number]
    weighted_ci_low: NotRequired[Number]
    weighted_ci_high: NotRequired[Number]
    information: NotRequired[Number]
    # Only with some known groups beside the probabilities.
    n_known: NotRequired[int]
    known_share: NotRequired[Number]
    mean_probability: NotRequired[Number]
    worth_known: NotRequired[Number]
    # Only with covariates.
    unadjusted_rate: NotRequired[Number]
    unadjusted_ci_low: NotRequired[Number]
    unadjusted_ci_high: NotRequired[Number]
    share_comparable: NotRequired[Number]


class PairLimits(TypedDict):
    difference: Number
    difference_low: Number
    difference_high: Number
    ratio: Number
    ratio_low: Number
    ratio_high: Number


class _PairRowV1(PairLimits):
    stratum: str
    group: Name
    reference: Name
    pvalue: Probability | None
    detectable_gap: Number


class _PairRowV2(_PairRowV1):
    verdict: GroupVerdict
    rows_needed: Number


class PairRow(_PairRowV2):
    rows_needed_low: Number
    rows_needed_high: Number


class MomentRow(TypedDict):
    stratum: str
    moment: int
    n: int
    value: Number


class _OptionsV1(TypedDict):
    criterion: str
    tolerance: float
    min_ratio: Probability | None
    alpha: Probability
    calibration: str
    cost: str
    pos_label: Name
    upper_bound: Any


class StoredOptions(_OptionsV1):
    reference: Name
    side: Literal["both", "below", "above"]
    decision_name: NotRequired[str]  # Never stored: a review adds it for its reports.


class Histogram(TypedDict):
    edges: list[Any]
    group: list[Name]
    rows: list[Any]
    moved: list[Any]


class Design(TypedDict):
    kish_size: Number
    n_clusters: int | None


class _InEveryVersion(TypedDict):
    verdict: Verdict
    pvalue: Probability | None
    equivalence_pvalue: Probability | None
    statistic: Number
    distance: Number
    gap: Number
    ratio: Number
    rows_flipped: Number
    reject: bool
    exact: bool
    pvalue_is_bound: bool
    n_samples: int
    n_omitted: int
    notes: list[str]
    sensitive_features: list[str]
    control_features: list[str]
    moments: Columns[MomentRow]
    null_quantiles: list[Number]
    histogram: Histogram
    versions: dict[str, str]


class _ResultV1(_InEveryVersion):
    by_group: Columns[_GroupRowV1]
    pairwise: Columns[_PairRowV1] | None
    options: _OptionsV1


class _SinceV2(_InEveryVersion):
    n_compared: int
    excluded_groups: list[Name]
    design: Design


class _ResultV2(_SinceV2):
    by_group: Columns[_GroupRowV2]
    pairwise: Columns[_PairRowV2] | None
    options: _OptionsV1


class _ResultV3(_SinceV2):
    """``obstacles`` are the notes that rule out "satisfied". ``details`` is the criterion's own."""

    by_group: Columns[GroupRow]
    pairwise: Columns[PairRow] | None
    options: StoredOptions
    share_covered: Probability | None
    obstacles: list[str]
    details: dict[str, Any] | None


class StoredResult(_ResultV3):
    """``cutoff`` is None for a model's own decisions."""

    cutoff: StoredCutoff | None


def store_result(fields: Summary) -> dict[str, Any]:
    return store(fields, FORMAT_VERSION)


def open_result(summary: Any) -> StoredResult:
    """A stored result of any version, checked and in the current format. It is not changed."""
    found = stored_version(summary, "FairnessTestResult", FORMAT_VERSION)
    if found == 1:
        summary = _from_version_1(checked(summary, _ResultV1))
    if found <= 2:
        summary = _from_version_2(checked(summary, _ResultV2))
    if found <= 3:  # These did not state a cut-off.
        summary = {**summary, "format_version": FORMAT_VERSION, "cutoff": None}
    result = checked(summary, StoredResult)
    if result["options"]["criterion"] not in STORED_NAMES:
        name = result["options"]["criterion"]
        raise ValueError(f"The stored result is damaged: 'options.criterion' holds {name!r}.")
    if not _figures_give_verdict(result):
        raise ValueError(
            f"The stored result is damaged: its figures do not give {result['verdict']!r}."
        )
    return result


def details_of_kind(result: StoredResult, kind: str, schema: type[Details]) -> Details | None:
    details = result["details"]
    return checked(details, schema) if details and details.get("kind") == kind else None


def compared_rows(result: StoredResult) -> list[GroupRow]:
    return [row for row in rows_of(result["by_group"]) if row["compared"]]


def _figures_give_verdict(result: StoredResult) -> bool:
    verdict = result["verdict"]
    if (verdict == "undefined") != (result["pvalue"] is None):
        return False
    if result["reject"] != (verdict == "violated"):
        return False
    is_shown = number(result["equivalence_pvalue"]) <= result["options"]["alpha"]
    return verdict != "satisfied" or is_shown


def _from_version_1(old: _ResultV1) -> dict[str, Any]:
    """Version 1 had no weights, clusters or excluded groups, and no verdict for each pair."""
    by_group = old["by_group"]
    n_groups = Counter(by_group["stratum"])
    compared = [n_groups[stratum] > 1 for stratum in by_group["stratum"]]
    sizes = [n for n, is_compared in zip(by_group["n"], compared, strict=True) if is_compared]
    sizes += [row["n"] for row in rows_of(old["moments"]) if row["moment"] == 0]
    pairwise = None
    if old["pairwise"] is not None:
        pairs = rows_of(old["pairwise"])
        verdicts = [_verdict_from_intervals(old, pair, len(pairs)) for pair in pairs]
        pairwise = {**old["pairwise"], "verdict": verdicts, "rows_needed": [None] * len(pairs)}
    return {
        **old,
        "n_compared": sum(sizes),
        "excluded_groups": [],
        "design": {"kish_size": None, "n_clusters": None},
        "by_group": {**by_group, "n_effective": by_group["n"], "compared": compared},
        "pairwise": pairwise,
        "options": {**old["options"], "min_group_size": None},
    }


def _verdict_from_intervals(old: _ResultV1, pair: _PairRowV1, n_pairs: int) -> Verdict:
    options = old["options"]
    if old["verdict"] != "violated":
        return "satisfied" if old["verdict"] == "satisfied" else "inconclusive"
    if options["min_ratio"]:
        is_outside = number(pair["ratio_high"]) < options["min_ratio"]
    else:
        is_outside = number(pair["difference_high"]) < -options["tolerance"]
    return "violated" if is_outside or n_pairs == 1 else "inconclusive"


def _from_version_2(old: _ResultV2) -> dict[str, Any]:
    """Version 2 judged each group against the highest rate alone, and stated no coverage."""
    pairs = {(pair["stratum"], str(pair["group"])): pair for pair in rows_of(old["pairwise"])}
    verdicts = []
    fails_against = []
    for row in rows_of(old["by_group"]):
        pair = pairs.get((row["stratum"], str(row["group"])))
        without_pair = "reference" if row["compared"] else "not compared"
        verdicts.append(pair["verdict"] if pair else without_pair)
        fails_against.append(pair["reference"] if pair and pair["verdict"] == "violated" else None)
    pairwise = None
    if old["pairwise"] is not None:
        unknown = [None] * len(old["pairwise"]["group"])
        pairwise = {**old["pairwise"], "rows_needed_low": unknown, "rows_needed_high": unknown}
    return {
        **old,
        "by_group": {**old["by_group"], "verdict": verdicts, "fails_against": fails_against},
        "pairwise": pairwise,
        "options": {**old["options"], "reference": None, "side": "both"},
        "share_covered": None,
        "obstacles": [],
        "details": None,
    }
