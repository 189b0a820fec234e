"""The plot of a review: every group against its reference, with the required limit."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from sklearn_wfair.report import _canvas, _wording
from sklearn_wfair.report._canvas import ACCENT, ALERT, INK, PALE, Panel
from sklearn_wfair.report._formatting import display_name
from sklearn_wfair.report._review_format import open_review
from sklearn_wfair.report._review_wording import ViewOfTest, views_of_tests
from sklearn_wfair.report._stored import Summary, number, numbers

_MOST_PANELS, _MOST_ROWS = 8, 30


class ReviewDisplay:
    """Plots of a review. ``FairnessReview.plot`` makes and draws one.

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
        """Draw; the parameters are those of ``FairnessReview.plot``."""
        panels = review_panels(views_of_tests(open_review(self.summary)))
        if not panels:
            raise ValueError("This review compares no groups, so it has nothing to plot.")
        self.axes_ = _canvas.draw_panels(panels, ax)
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


def _panel(views: list[ViewOfTest]) -> Panel:
    min_ratio, tolerance = views[0].row["min_ratio"], views[0].row["tolerance"]
    measure = "ratio" if min_ratio else "difference"
    rows = [row for view in views for row in view.groups if row["reference"] is not None]
    total = len(rows)
    ranked = sorted(
        range(total), key=lambda at: (rows[at]["verdict"] != "violated", -rows[at]["n"])
    )
    rows = [rows[at] for at in sorted(ranked[:_MOST_ROWS])]
    stratified = len({row["stratum"] for row in rows}) > 1
    labels = [
        _canvas.wrap_label(display_name(row["group"]) + f" ({row['stratum']})" * stratified)
        for row in rows
    ]
    value, low, high = (
        numbers([row[measure + end] for row in rows]) for end in ("", "_low", "_high")
    )
    limits = [min_ratio] if min_ratio else [-tolerance]
    if (value > (1 if min_ratio else 0)).any():
        limits.append(1 / min_ratio if min_ratio else tolerance)
    right = max(np.nanmax(value[np.isfinite(value)], initial=0), *limits, number(bool(min_ratio)))

    def draw(ax: Any) -> None:
        place, verdict = np.arange(len(rows)), np.array([row["verdict"] for row in rows])
        ax.hlines(place, low, np.minimum(high, right + 0.5), color=PALE, linewidth=3)
        for status, label, style in (
            ("violated", "fails", {"marker": "X", "color": ALERT, "ms": 9}),
            ("satisfied", "meets it", {"marker": "o", "color": ACCENT}),
            ("inconclusive", "cannot tell", {"marker": "o", "mfc": "white", "mec": INK}),
            ("reference", "reference", {"marker": "|", "color": INK, "ms": 10, "mew": 2}),
        ):
            if (at := verdict == status).any():
                ax.plot(value[at], place[at], ls="none", label=label, clip_on=False, **style)
        for position, limit in enumerate(limits):
            label = f"required: {min_ratio:g}" if min_ratio else f"allowed: {tolerance:g}"
            ax.axvline(limit, color=INK, ls="--", linewidth=1, label=None if position else label)
        for row, (above, below) in enumerate(pairwise(rows)):
            if above["test"] != below["test"]:
                ax.axhline(row + 0.5, color=PALE, linewidth=0.8)
        _canvas.label_rows(ax, labels)
        criterion = _wording.rate_criterion(views[0].result)
        assert criterion is not None
        how = "over" if min_ratio else "minus"
        xlabel = f"{' or '.join(criterion.conditions).capitalize()}\n{how} the reference group's"
        _canvas.finish(ax, views[0].requirement.replace(" (", "\n(", 1), xlabel)

    some = f" It shows {len(rows)} of {total:,} groups." if total > len(rows) else ""
    description = (
        f"{views[0].requirement}: each group against its reference. The bar is the range that the "
        "data allow, and the dashed line is the requirement. Verdicts also allow for the number "
        f"of tests, so a bar can lie beyond the line without a failure being shown.{some}"
    )
    return Panel(description, 0.7 + _canvas.height_for(labels, 0.22), draw)
