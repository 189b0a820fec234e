"""A review's section on how well the scores predict in each group, and its stored form."""

import math
from typing import Any, NotRequired, TypedDict

from sklearn_wfair._rendering import (
    MARKS,
    MOST_LINES,
    PALE,
    Columns,
    Name,
    Number,
    Panel,
    Section,
    TextTable,
    decimal,
    display_name,
    finish,
    legend_beside,
    line_style,
    number,
    numbers,
    printable,
    wrap_label,
)

# Each table has few enough measures to fit a page, with their intervals.
_CLASSIFIER_TABLES = (
    {"prevalence": "prevalence", "auc": "AUC", "brier": "Brier score"},
    {
        "observed_over_expected": "observed / expected",
        "calibration_slope": "calibration slope",
        "net_benefit": "net benefit",
    },
)
_REGRESSOR_TABLES = (
    {"mean_outcome": "mean outcome", "mean_prediction": "mean prediction"},
    {"observed_over_expected": "observed / expected", "mean_absolute_error": "mean absolute error"},
)
_HEADING = "Performance by group"
_HEIGHT = 3.8
# Amounts are shown to about this many digits.
_DIGITS = 4


class PerformanceRow(TypedDict):
    """A classifier has the first six measures. A regressor has the last three, and the ratio."""

    grouping: str
    group: Name
    n: int
    prevalence: NotRequired[Number]
    prevalence_low: NotRequired[Number]
    prevalence_high: NotRequired[Number]
    auc: NotRequired[Number]
    auc_low: NotRequired[Number]
    auc_high: NotRequired[Number]
    observed_over_expected: NotRequired[Number]
    observed_over_expected_low: NotRequired[Number]
    observed_over_expected_high: NotRequired[Number]
    calibration_slope: NotRequired[Number]
    calibration_slope_low: NotRequired[Number]
    calibration_slope_high: NotRequired[Number]
    brier: NotRequired[Number]
    brier_low: NotRequired[Number]
    brier_high: NotRequired[Number]
    net_benefit: NotRequired[Number]
    net_benefit_low: NotRequired[Number]
    net_benefit_high: NotRequired[Number]
    mean_outcome: NotRequired[Number]
    mean_outcome_low: NotRequired[Number]
    mean_outcome_high: NotRequired[Number]
    mean_prediction: NotRequired[Number]
    mean_prediction_low: NotRequired[Number]
    mean_prediction_high: NotRequired[Number]
    mean_absolute_error: NotRequired[Number]
    mean_absolute_error_low: NotRequired[Number]
    mean_absolute_error_high: NotRequired[Number]


class CalibrationPoint(TypedDict):
    predicted: float
    observed: float
    observed_low: Number
    observed_high: Number


class GroupCurve(TypedDict):
    group: Name
    points: Columns[CalibrationPoint]


class AttributeCurves(TypedDict):
    """The curves of the largest of an attribute's ``n_groups`` groups."""

    grouping: str
    n_groups: int
    curves: list[GroupCurve]


class CalibrationCurves(TypedDict):
    """``threshold`` is the probability of the class ``event`` at which net benefit is stated."""

    event: NotRequired[Name]
    threshold: Number
    attributes: list[AttributeCurves]


class StoredPerformance(TypedDict):
    table: Columns[PerformanceRow]
    curves: CalibrationCurves | None


def performance_sections(
    table: Columns[PerformanceRow] | None, curves: CalibrationCurves | None, alpha: float
) -> list[Section]:
    """The table and the calibration curves. A classifier without probabilities has neither."""
    if table is None or not table["n"]:
        return []
    intervals = (
        f"Each {100 * (1 - alpha):.6g}% interval is for that figure alone. These figures describe "
        "the groups, over all rows with an outcome, and are no part of the verdict."
    )
    if "mean_outcome" in table:
        meaning = (
            "Observed over expected is the mean outcome over the mean prediction. Above 1, the "
            "model predicts too little for that group."
        )
        tables = [_text_table(table, measures) for measures in _REGRESSOR_TABLES]
        return [Section(_HEADING, [meaning, intervals], tables)]
    if curves is None:
        return []
    meaning = (
        "The AUC says how well the score ranks people within a group. A calibrated score has an "
        "observed-to-expected ratio and a slope of 1: a higher ratio means that it predicts too "
        "few events, and a lower slope that it is too extreme. A lower Brier score is better."
    )
    if "event" in curves:
        meaning = f"The event is the outcome {display_name(curves['event'])}. {meaning}"
    paragraphs = [meaning + _net_benefit(number(curves["threshold"])), intervals]
    headers = {"net_benefit": f"net benefit at {number(curves['threshold']):.3g}"}
    tables = [
        _text_table(table, {name: headers.get(name, header) for name, header in measures.items()})
        for measures in _CLASSIFIER_TABLES
    ]
    panels = [_calibration(attribute, alpha) for attribute in curves["attributes"]]
    return [Section(_HEADING, paragraphs, tables, panels=panels)]


def _net_benefit(threshold: float) -> str:
    if not 0 <= threshold < 1:
        return ""
    return (
        f" Net benefit is the share of true positives less {threshold / (1 - threshold):.3g} times "
        f"the share of false positives, which is what a threshold of {threshold:.3g} implies."
    )


def _text_table(table: Columns[PerformanceRow], measures: dict[str, str]) -> TextTable:
    columns = {
        "attribute": [printable(name) for name in table["grouping"]],
        "group": [display_name(name) for name in table["group"]],
        "n": [f"{n:,}" for n in table["n"]],
    }
    for name, header in measures.items():
        keys = [name, f"{name}_low", f"{name}_high"]
        if not all(key in table for key in keys):
            raise ValueError(f"The stored result is damaged: its performance lacks {name!r}.")
        spec = _amount_format(table[name]) if name.startswith("mean_") else ".3f"
        entries = zip(*(table[key] for key in keys), strict=True)
        columns[header] = [_with_interval(value, low, high, spec) for value, low, high in entries]
    return TextTable.of_columns(columns, 2)


def _amount_format(column: list[Any]) -> str:
    """One number of decimals for a whole column, which suits its largest amount."""
    sizes = [abs(value) for value in numbers(column) if math.isfinite(value) and value != 0]
    n_whole_digits = math.floor(math.log10(max(sizes, default=1))) + 1
    return f",.{max(_DIGITS - n_whole_digits, 0)}f"


def _with_interval(value: Any, low: Any, high: Any, spec: str) -> str:
    if value is None:
        return "n/a"
    if not (math.isfinite(number(low)) and math.isfinite(number(high))):
        return f"{decimal(value, spec)} (no limits)"
    return f"{decimal(value, spec)} ({decimal(low, spec)} to {decimal(high, spec)})"


def _calibration(attribute: AttributeCurves, alpha: float) -> Panel:
    curves = attribute["curves"][:MOST_LINES]
    title = f"Calibration by {wrap_label(attribute['grouping'])}"
    if len(curves) < attribute["n_groups"]:
        title += f" ({len(curves)} largest of {attribute['n_groups']:,} groups)"

    def draw(ax: Any) -> None:
        handles = []
        largest = 0.0
        for position, curve in enumerate(curves):
            points = {name: numbers(column) for name, column in curve["points"].items()}
            style = line_style(position)
            limits = points["observed_low"], points["observed_high"]
            ax.vlines(points["predicted"], *limits, color=style["color"], linewidth=0.8, alpha=0.5)
            marks = {"marker": MARKS[position], "markersize": 4.5, "clip_on": False}
            handles += ax.plot(points["predicted"], points["observed"], **style, **marks)
            largest = max(largest, *points["predicted"], *points["observed"])
        # Rare events would otherwise fill one corner of the plot.
        edge = min(1.2 * largest, 1) or 1
        handles += ax.plot([0, edge], [0, edge], color=PALE, zorder=0)
        ax.set_xlim(0, edge)
        ax.set_ylim(0, edge)
        ax.set_ylabel("Observed share with the event")
        finish(ax, title, "Mean predicted probability", legend=False)
        names = [display_name(curve["group"]) for curve in curves]
        legend_beside(ax, handles, [*names, "calibrated"])

    description = (
        "The share with the event against the mean prediction, in up to ten bins of each group's "
        f"scores, with {100 * (1 - alpha):.6g}% intervals. Above the diagonal, the score predicts "
        "too few events."
    )
    return Panel(description, _HEIGHT, draw)
