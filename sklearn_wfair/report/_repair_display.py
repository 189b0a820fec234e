"""The plot of a repair."""

import math
import textwrap
from typing import Any, Self

import numpy as np

from sklearn_wfair.report import _canvas
from sklearn_wfair.report._canvas import ACCENT, ALERT, INK, PALE, Panel
from sklearn_wfair.report._formatting import display_name, printable
from sklearn_wfair.report._repair_text import measure_of, short_name
from sklearn_wfair.report._stored import Summary, records

_MOST_ROWS = 30


class RepairDisplay:
    """Plots of a repair. ``FairThresholdClassifier.plot`` makes and draws one.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        The panels drawn: ``"rates"``, ``"changes"`` and ``"trade_off"``.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, repair: Summary) -> None:
        self._repair = repair

    def plot(self, *, ax: Any = None) -> Self:
        """Draw; the parameters are those of ``FairThresholdClassifier.plot``."""
        repair = self._repair
        panels = {
            "rates": _rates(repair),
            "changes": _changes(repair),
            "trade_off": _trade_off(repair),
        }
        self.axes_ = _canvas.draw_panels(panels, ax)
        self.ax_ = self.axes_["rates"]
        self.figure_ = self.ax_.figure
        if repair["warnings"]:
            lines = [
                textwrap.fill(printable(f"Warning: {text}"), 95) for text in repair["warnings"]
            ]
            style = {"x": 0.01, "ha": "left", "fontsize": 8.5, "color": ALERT}
            self.figure_.supxlabel("\n".join(lines), **style, **_canvas.as_text(*lines))
        return self


def _rates(repair: Summary) -> Panel:
    rows = [row for each in repair["requirements"] for row in records(each["groups"])][:_MOST_ROWS]
    rate_names = list(dict.fromkeys(row["rate"] for row in rows))
    labels = [
        _canvas.wrap_label(display_name(row["group"]) + f" ({row['rate']})" * (len(rate_names) > 1))
        for row in rows
    ]
    before, after = ([row[when] for row in rows] for when in ("before", "after"))
    ends = np.cumsum([len(each["groups"]["n"]) for each in repair["requirements"]])

    def draw(ax: Any) -> None:
        place = np.arange(len(rows))
        ax.hlines(place, before, after, color=PALE, linewidth=3)
        ax.plot(before, place, "o", mfc="white", mec=INK, label="before", clip_on=False)
        ax.plot(after, place, "D", color=ACCENT, label="after", clip_on=False)
        for end in ends[ends < len(rows)]:
            ax.axhline(end - 0.5, color=PALE, linewidth=0.8)
        _canvas.label_rows(ax, labels)
        xlabel = rate_names[0].capitalize() if len(rate_names) == 1 else "Rate"
        _canvas.finish(ax, "Rates before and after the repair", xlabel)

    return Panel("Each group's rate before and after.", _canvas.height_for(labels), draw)


def _changes(repair: Summary) -> Panel:
    label = repair["requirements"][0]["pos_label"]
    by_group = {
        (each["by"], str(row["group"])): (
            row["group"],
            *shares[:: 1 if each["pos_label"] == label else -1],
        )
        for each in repair["requirements"]
        for row in records(each["groups"])
        for shares in [(row["gain"], row["lose"])]
    }
    rows = list(by_group.values())[:_MOST_ROWS]
    labels = [_canvas.wrap_label(display_name(row[0])) for row in rows]

    def draw(ax: Any) -> None:
        place = np.arange(len(rows))
        ax.barh(place, [-100 * row[2] for row in rows], 0.6, color=INK, label="← lose it")
        ax.barh(place, [100 * row[1] for row in rows], 0.6, color=ACCENT, label="gain it →")
        ax.axvline(0, color=INK, linewidth=0.8)
        ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}%")
        _canvas.label_rows(ax, labels)
        _canvas.finish(ax, f"Who gains the decision {display_name(label)}", "Share of the group")

    return Panel("Who gains and who loses.", _canvas.height_for(labels), draw)


def _trade_off(repair: Summary) -> Panel:
    points, requirements = repair["trade_off"], repair["requirements"]
    key = "changed" if math.isnan(repair["accuracy"]["after"]) else "accuracy"
    measures = list(dict.fromkeys(map(measure_of, requirements)))

    def draw(ax: Any) -> None:
        height = [point[key] for point in points]
        for number, each in enumerate(requirements):
            limit = [point[measure_of(each)][number] for point in points]
            name = f"{number + 1}" if len(requirements) > 1 else "weaker and stronger rules"
            style = {"marker": "osD^v<>"[number % 7], "ms": 4, "color": ACCENT, "linewidth": 1}
            ax.plot(limit, height, label=_canvas.wrap_label(name), **style)
            required = each["min_ratio"] or each["tolerance"]
            ax.axvline(
                required, color=INK, ls="--", linewidth=1, label=None if number else "required"
            )
            chosen = [at for at, point in enumerate(points) if point["strength"] == 1]
            ring = {"ms": 12, "mfc": "none", "mec": INK, "label": None if number else "this rule"}
            ax.plot(np.take(limit, chosen), np.take(height, chosen), "o", **ring)
        ax.set_ylabel("Accuracy" if key == "accuracy" else "Share changed")
        xlabel = f"{' or '.join(measures).capitalize()} that can be certified"
        if len(requirements) > 1:
            names = "; ".join(f"{n}: {short_name(each)}" for n, each in enumerate(requirements, 1))
            xlabel += "\n" + textwrap.fill(names, 70)
        _canvas.finish(ax, "The trade-off as the tolerance varies", xlabel)

    return Panel("Accuracy against the tolerance.", 3.0 + 0.2 * len(requirements), draw)
