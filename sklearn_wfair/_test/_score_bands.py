"""What calibration parity adds to a report: its bands, and any shared miscalibration."""

from typing import Literal, TypedDict

from sklearn_wfair._rendering import (
    Columns,
    Number,
    TextTable,
    display_name,
    interval,
    number,
    rows_of,
    spec_for,
)
from sklearn_wfair._test._format import StoredResult, compared_rows, details_of_kind

# Outcomes beyond these multiples of the predictions are worth saying beside any verdict.
_WELL_CALIBRATED = (0.8, 1.25)
_CRITERIA = ("calibration_parity", "mean_calibration_parity")


class BandRow(TypedDict):
    """``group`` and ``other`` are positions among the compared rows of ``by_group``."""

    group: int
    other: int
    scores: Literal["all", "low", "middle", "high"]
    lowest_score: Number
    highest_score: Number
    value: float
    other_value: float
    n: int
    n_other: int


class ScoreBands(TypedDict):
    """``clearest`` is the row of the table with the strongest evidence of a breach."""

    kind: Literal["score bands"]
    table: Columns[BandRow]
    clearest: int


def stored_bands(result: StoredResult) -> ScoreBands | None:
    """None for other criteria, and for results of releases that tested the overall ratio alone."""
    bands = details_of_kind(result, "score bands", ScoreBands)
    if bands is None:
        return None
    positions = {*bands["table"]["group"], *bands["table"]["other"]}
    is_whole = positions <= set(range(len(compared_rows(result))))
    if not (is_whole and 0 <= bands["clearest"] < len(bands["table"]["group"])):
        raise ValueError("The stored result is damaged: its bands do not match its groups.")
    return bands


def clearest_band(result: StoredResult) -> BandRow | None:
    """Find the band with the clearest breach; None if that is in the overall ratio."""
    bands = stored_bands(result)
    row = None if bands is None else rows_of(bands["table"])[bands["clearest"]]
    return None if row is None or row["scores"] == "all" else row


def band_in_words(row: BandRow) -> str:
    if row["scores"] == "all":
        return "all"
    ends = [number(row["lowest_score"]), number(row["highest_score"])]
    return f"{row['scores']} ({interval(ends[0], ends[1], spec_for(ends))})"


def band_tables(result: StoredResult) -> list[TextTable]:
    bands = stored_bands(result)
    if bands is None:
        return []
    groups = compared_rows(result)
    rows = rows_of(bands["table"])
    columns = {
        "group": [display_name(groups[row["group"]]["group"]) for row in rows],
        "against": [display_name(groups[row["other"]]["group"]) for row in rows],
        "scores": list(map(band_in_words, rows)),
        "observed / expected": [f"{row['value']:.3f} and {row['other_value']:.3f}" for row in rows],
        "rows": [f"{row['n']:,} and {row['n_other']:,}" for row in rows],
    }
    if result["control_features"]:
        columns = {"stratum": [groups[row["group"]]["stratum"] for row in rows]} | columns
    return [TextTable.of_columns(columns, len(columns) - 2)]


def shared_miscalibration(result: StoredResult) -> str:
    """Write a sentence, after a space, if every group's predictions are clearly off one way."""
    rows = compared_rows(result)
    if result["options"]["criterion"] not in _CRITERIA or not rows:
        return ""
    least, most = _WELL_CALIBRATED
    are_high = all(number(row["rate"]) < least and number(row["ci_high"]) < 1 for row in rows)
    are_low = all(number(row["rate"]) > most and number(row["ci_low"]) > 1 for row in rows)
    if not (are_high or are_low):
        return ""
    ratios = sorted(number(row["rate"]) for row in rows)
    span = " to ".join(dict.fromkeys(f"{ratio:.2f}" for ratio in (ratios[0], ratios[-1])))
    return (
        f" The predictions are too {'high' if are_high else 'low'} in every group: outcomes are "
        f"{span} times what was predicted. The test only compares the groups with each other."
    )
