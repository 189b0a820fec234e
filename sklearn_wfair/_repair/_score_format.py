"""The stored form of a repair of scores."""

from typing import Any, TypedDict

import numpy as np

from sklearn_wfair._rendering import (
    Name,
    Number,
    Summary,
    checked,
    display_name,
    seal,
    store,
    stored_version,
    unseal,
)
from sklearn_wfair._repair._format import Certificate, RepairedRequirement, StoredRule
from sklearn_wfair._repair._points import points_table
from sklearn_wfair._repair._table import (
    Link,
    PiecewiseLinear,
    ScoreTransform,
    read_scorecard,
    write_scorecard,
)
from sklearn_wfair._typing import Table

SCORE_FORMAT = "score_repair"
_VERSION = 1
_EXACT = ("rule", "offset", "maps", "pos_label", "alpha")


class StoredMap(TypedDict):
    before: list[float]
    after: list[float]


class BeforeAndAfter(TypedDict):
    before: Number
    after: Number


class StoredPerformance(BeforeAndAfter):
    name: str
    change_low: Number
    change_high: Number


class GroupMean(BeforeAndAfter):
    by: str
    group: Name


class WatchedGap(BeforeAndAfter):
    by: str
    criterion: str


class StoredScoreRepair(Certificate):
    """``maps`` are by the entries of the rule's last term, with None for scores that stay."""

    rule: StoredRule
    link: Link
    offset: float
    maps: list[StoredMap | None]
    alpha_used: Number
    was_searched: bool
    n_rows: int
    pos_label: Name
    mean: BeforeAndAfter
    mean_change: float
    performance: list[StoredPerformance]
    requirements: list[RepairedRequirement]
    means: list[GroupMean]
    watched: list[WatchedGap]
    is_sampled: bool


def store_score_repair(transform: ScoreTransform, figures: Summary) -> dict[str, Any]:
    rule = {
        "rule": write_scorecard(transform.card),
        "link": transform.link,
        "offset": transform.offset,
        "maps": [own and vars(own) for own in transform.maps],
    }
    return seal(store({**rule, **figures}, _VERSION, SCORE_FORMAT), _EXACT)


def open_score_repair(summary: Any) -> StoredScoreRepair:
    stored_version(summary, "FairScoreRule", _VERSION, SCORE_FORMAT)
    return checked(unseal(summary), StoredScoreRepair)


def read_transform(repair: StoredScoreRepair) -> ScoreTransform:
    maps = tuple(
        own and PiecewiseLinear(np.array(own["before"], float), np.array(own["after"], float))
        for own in repair["maps"]
    )
    return ScoreTransform(
        repair["link"], read_scorecard(repair["rule"]), float(repair["offset"]), maps
    )


def factor_table(repair: StoredScoreRepair) -> Table:
    """List the entries that get points. Under a link, each has its ``factor`` too."""
    rule = repair["rule"].copy()
    rule["terms"] = rule["terms"][:-1] if repair["maps"] else rule["terms"]
    table = points_table(rule)
    return table if repair["link"] == "identity" else table | {"factor": np.exp(table["points"])}


def map_table(repair: StoredScoreRepair) -> Table | None:
    if not repair["maps"]:
        return None
    groups = repair["rule"]["terms"][-1]["values"]
    rows = [
        (display_name(group), *knot)
        for group, own in zip(groups, repair["maps"], strict=False)
        if own is not None
        for knot in zip(own["before"], own["after"], strict=True)
    ]
    return dict(
        zip(("group", "score", "repaired"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
