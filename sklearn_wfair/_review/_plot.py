"""The plot of a review: every group against its reference, with the required limit."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from sklearn_wfair._rendering import (
    ACCENT,
    ALERT,
    INK,
    PALE,
    Number,
    Panel,
    Summary,
    draw_panels,
    finish,
    height_for,
    label_rows,
    numbers,
    wrap_label,
)
from sklearn_wfair._review._format import ReviewGroupRow, TestRow, open_review
from sklearn_wfair._review._wording import ViewOfTest, views_of_tests
from sklearn_wfair._test import group_criterion, group_in_sentence, has_probabilities
from sklearn_wfair._typing import Floats
from sklearn_wfair.criteria import SCORE_CRITERIA

_MOST_PANELS = 8
_MOST_ROWS = 30
_BEYOND_LARGEST_RATIO = 0.5
# Shape and shade tell the verdicts apart, not colour alone.
_MARKS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("violated", "fails", {"marker": "X", "color": ALERT, "ms": 9}),
    ("satisfied", "meets it", {"marker": "o", "color": ACCENT}),
    ("inconclusive", "cannot tell", {"marker": "o", "mfc": "white", "mec": INK}),
    ("reference", "reference", {"marker": "|", "color": INK, "ms": 10, "mew": 2}),
)


class ReviewDisplay:
    """A plot of each group against its reference group, for each requirement of a review.

    ``FairnessReview.plot`` returns one. To draw a stored review, make one and call ``plot``.

    Parameters
    ----------
    summary : dict
        From ``FairnessReview.to_dict``, possibly by way of a JSON file.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        A panel for each requirement, up to eight of them, with those that fail first.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the plot. The parameters are those of ``FairnessReview.plot``."""
        panels = review_panels(views_of_tests(open_review(self.summary)))
        if not panels:
            raise ValueError("This review compares no groups, so it has nothing to plot.")
        self.axes_ = draw_panels(panels, ax)
        self.ax_ = next(iter(self.axes_.values()))
        self.figure_ = self.ax_.figure
        return self


def review_panels(views: list[ViewOfTest]) -> dict[str, Panel]:
    by_requirement: dict[str, list[ViewOfTest]] = {}
    for view in views:
        if any(row["reference"] is not None for row in view.groups):
            by_requirement.setdefault(view.requirement, []).append(view)
    passes = {
        name: all(view.row["verdict"] != "violated" for view in own)
        for name, own in by_requirement.items()
    }
    return {
        name: _panel(by_requirement[name])
        for name in sorted(passes, key=passes.__getitem__)[:_MOST_PANELS]
    }


def against_reference(row: ReviewGroupRow, measure: str) -> tuple[Number, Number, Number]:
    """A group's ratio or difference, with its lower and upper limit."""
    if measure == "ratio":
        return row["ratio"], row["ratio_low"], row["ratio_high"]
    return row["difference"], row["difference_low"], row["difference_high"]


def _limits(test: TestRow, value: Floats) -> list[float]:
    """The requirement's lines: on each side that it limits, if any group lies there."""
    ratio = test["min_ratio"]
    lower, equal, upper = (
        (ratio, 1, 1 / ratio) if ratio else (-test["tolerance"], 0, test["tolerance"])
    )
    if test["side"] != "both":
        return [lower if test["side"] == "below" else upper]
    if not (value > equal).any():
        return [lower]
    return [lower, upper] if (value < equal).any() else [upper]


def _panel(views: list[ViewOfTest]) -> Panel:
    test = views[0].row
    min_ratio = test["min_ratio"]
    every = [(view, row) for view in views for row in view.groups if row["reference"] is not None]

    def priority(at: int) -> tuple[bool, int]:
        row = every[at][1]
        return row["verdict"] != "violated", -row["n"]

    shown = [every[at] for at in sorted(sorted(range(len(every)), key=priority)[:_MOST_ROWS])]
    rows = [row for _, row in shown]
    is_stratified = len({row["stratum"] for row in rows}) > 1
    labels = []
    for view, row in shown:
        name = group_in_sentence(view.result, row["group"])
        labels.append(wrap_label(f"{name} ({row['stratum']})" if is_stratified else name))
    figures = [against_reference(row, "ratio" if min_ratio else "difference") for row in rows]
    value, low, high = (numbers(column) for column in zip(*figures, strict=True))
    limits = _limits(test, value)
    if min_ratio:
        # A ratio's upper limit can be infinite, so bars end a little past everything else.
        high = np.minimum(high, max(*value[np.isfinite(value)], *limits, 1) + _BEYOND_LARGEST_RATIO)
    criterion = group_criterion(views[0].result)
    assert criterion is not None
    measures = " or ".join(criterion.measures)
    if criterion.needs_scores and SCORE_CRITERIA[criterion.name].curve:
        measures = "at the widest cut-off, the selection rate"

    def draw(ax: Any) -> None:
        place = np.arange(len(rows))
        verdict = np.array([row["verdict"] for row in rows])
        ax.hlines(place, low, high, color=PALE, linewidth=3)
        for status, label, style in _MARKS:
            if (at := verdict == status).any():
                ax.plot(value[at], place[at], ls="none", label=label, clip_on=False, **style)
        label = f"required: {min_ratio:g}" if min_ratio else f"allowed: {test['tolerance']:g}"
        for position, limit in enumerate(limits):
            ax.axvline(limit, color=INK, ls="--", linewidth=1, label=None if position else label)
        for position, (above, below) in enumerate(pairwise(rows)):
            if above["test"] != below["test"]:
                ax.axhline(position + 0.5, color=PALE, linewidth=0.8)
        label_rows(ax, labels)
        how = "over" if min_ratio else "minus"
        xlabel = f"{measures[0].upper()}{measures[1:]}\n{how} the reference group's"
        finish(ax, views[0].requirement.replace(" (", "\n(", 1), xlabel)

    description = (
        f"{views[0].requirement}: each group against its reference. The bar is the range that the "
        "data allow, and the dashed line is the requirement. Verdicts also allow for the number "
        "of tests, so a bar can lie beyond the line without a failure being shown. Meeting the "
        "requirement is a one-sided test, so a group that meets it can have a bar that just "
        "crosses the line."
    )
    if any(has_probabilities(view.result) for view in views):
        description += " Groups given as probabilities are drawn at their regression estimate."
    if len(every) > len(rows):
        description += f" It shows {len(rows)} of {len(every):,} groups."
    return Panel(description, 0.7 + height_for(labels, 0.22), draw)
