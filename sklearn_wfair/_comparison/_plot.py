"""The plot of a comparison: performance against disparity."""

from typing import Any, Self

import numpy as np

from sklearn_wfair._comparison._format import StoredComparison, open_comparison
from sklearn_wfair._comparison._views import (
    METRIC_NAMES,
    RequirementView,
    challenger_views,
    requirement_views,
)
from sklearn_wfair._rendering import (
    ACCENT,
    ALERT,
    INK,
    PALE,
    Panel,
    Summary,
    as_text,
    capitalized,
    display_name,
    draw_panels,
    finish,
    height_for,
    label_rows,
    number,
    numbers,
    wrap_label,
)
from sklearn_wfair._typing import TINY, Bools, Floats
from sklearn_wfair.criteria import better_sign

_MOST_PANELS = 8
_HEIGHT = 4.0
# With more challengers than this, their names would hide each other, and they are numbered.
_MOST_NAMED = 6
_STYLES: dict[str, dict[str, Any]] = {
    "fairer": {"marker": "o", "color": ACCENT},
    "less fair": {"marker": "X", "color": ALERT, "ms": 9},
    "inconclusive": {"marker": "o", "mfc": "white", "mec": INK},
}
# Where a label goes, in points: on the side away from the nearest other model.
_ABOVE = (6, 5)
_BELOW = (6, -12)


class ComparisonDisplay:
    """A plot of each compared model's performance against its gap or ratio.

    ``FairnessComparison.plot`` returns one. To draw a stored comparison, make one and call
    ``plot``.

    Parameters
    ----------
    summary : dict
        From ``FairnessComparison.to_dict``, possibly by way of a JSON file.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        A panel for each requirement and grouping, up to eight of them.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the plot. The parameters are those of ``FairnessComparison.plot``."""
        stored = open_comparison(self.summary)
        views = requirement_views(stored)[:_MOST_PANELS]
        self.axes_ = draw_panels({view.name: trade_off_panel(stored, view) for view in views}, ax)
        self.ax_ = next(iter(self.axes_.values()))
        self.figure_ = self.ax_.figure
        return self


def _is_above_its_neighbour(x: Floats, y: Floats) -> Bools:
    """Whether each point lies above the nearest other one. Of two level points, the first does."""
    points = np.nan_to_num(np.column_stack([x, y]))
    points /= np.maximum(np.ptp(points, axis=0), TINY)
    distance = np.linalg.norm(points[:, None] - points, axis=-1)
    np.fill_diagonal(distance, np.inf)
    neighbour = distance.argmin(axis=1)
    is_first = np.arange(len(y)) < neighbour
    return np.asarray(np.where(y == y[neighbour], is_first, y > y[neighbour]))


def trade_off_panel(stored: StoredComparison, view: RequirementView) -> Panel:
    """Each model's disparity against its performance or, without labels, in a row of its own."""
    challengers = challenger_views(stored)
    metric = METRIC_NAMES[stored["options"]["metric"]]
    start = number(stored["performance"]["value"][0])
    has_performance = not np.isnan(start)
    names = [display_name(stored["baseline"]), *(each.name for each in challengers)]
    names = [wrap_label(name) for name in names]
    is_numbered = has_performance and len(challengers) > _MOST_NAMED

    x = np.array([view.baseline_value, *map(view.value, view.rows)])
    x_low = view.baseline_value + numbers([row["change_low"] for row in view.rows])
    x_high = view.baseline_value + numbers([row["change_high"] for row in view.rows])
    y = (
        numbers(stored["performance"]["value"])
        if has_performance
        else np.arange(len(x), dtype=float)
    )
    verdicts = np.array([row["verdict"] for row in view.rows])

    def draw_performance(ax: Any) -> None:
        y_low = start + numbers(stored["performance"]["change_low"][1:])
        y_high = start + numbers(stored["performance"]["change_high"][1:])
        ax.vlines(x[1:], y_low, y_high, color=PALE, linewidth=2)
        sign = better_sign(stored["options"]["metric"])
        label = f"no worse in {metric} {'above' if sign > 0 else 'below'}"
        limit = start - sign * stored["options"]["max_loss"]
        ax.axhline(limit, color=INK, ls="-.", linewidth=1, label=label)
        ax.set_ylabel(capitalized(metric))
        ax.margins(x=0.15, y=0.1)
        for model, is_above in enumerate(_is_above_its_neighbour(x, y)):
            label = str(model) if is_numbered and model else names[model]
            ax.annotate(
                label,
                (x[model], y[model]),
                xytext=_ABOVE if is_above else _BELOW,
                textcoords="offset points",
                fontsize=8.5,
                **as_text(label),
            )

    def draw(ax: Any) -> None:
        ax.hlines(y[1:], x_low, x_high, color=PALE, linewidth=2)
        if not np.isnan(view.baseline_value):
            label = f"baseline's {view.measure}"
            ax.axvline(view.baseline_value, color=INK, ls=":", linewidth=1, label=label)
        if view.limit:
            ax.axvline(
                view.limit, color=ALERT, ls="--", linewidth=1, label=f"limit, {view.limit:g}"
            )
        if has_performance:
            draw_performance(ax)
        else:
            label_rows(ax, names)
        ax.plot(x[:1], y[:1], ls="none", marker="s", color=INK, label="baseline")
        for verdict, style in _STYLES.items():
            if (at := verdicts == verdict).any():
                ax.plot(x[1:][at], y[1:][at], ls="none", label=verdict, **style)
        better = "higher" if view.on_ratio else "lower"
        worst = "Smallest ratio" if view.on_ratio else "Widest gap"
        finish(ax, capitalized(view.name), f"{worst} between groups ({better} is fairer)")

    description = (
        f"{capitalized(view.name)}. Bars are the range that the data allow for each change from "
        "the baseline. A challenger is fairer or less fair if its bar clears the upright "
        "dotted line"
    )
    description += (
        f", and no worse in {metric} if its other bar clears the level one."
        if has_performance
        else "."
    )
    if is_numbered:
        description += " Challengers are numbered as in the table of models."
    return Panel(description, _HEIGHT if has_performance else height_for(names), draw)
