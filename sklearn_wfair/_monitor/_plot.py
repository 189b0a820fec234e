"""The plots of a monitor: each group's rate over time, and the evidence."""

import textwrap
from typing import Any, Self

import numpy as np

from sklearn_wfair._monitor._format import open_monitor
from sklearn_wfair._monitor._views import MonitoredView, monitored_views
from sklearn_wfair._rendering import (
    ACCENT,
    ALERT,
    INK,
    Panel,
    Summary,
    as_text,
    draw_panels,
    finish,
    printable,
    wrap_label,
)

_MOST_TESTS = 4
# More points than this would show little but noise, so neighbouring periods are pooled.
_MOST_POINTS = 80
_N_TICKS = 4
_TITLE_WIDTH = 48
# Each line differs in colour and in marker, so that none depends on colour alone.
_LINES = (
    (ACCENT, "o"),
    ("#d55e00", "s"),
    ("#007a5a", "^"),
    ("#a8508a", "D"),
    ("#b07d00", "v"),
    ("#3d9bd1", "P"),
    (INK, "x"),
    ("#7a7f87", "*"),
)
# The evidence is drawn between these powers of ten below 1 and above the alarm level.
_DECADES_BELOW = 4
_DECADES_ABOVE = 3


class MonitorDisplay:
    """Plots of each group's rate over time, and of the evidence for an alarm.

    ``FairnessMonitor.plot`` returns one. To draw a stored monitor, make one and call ``plot``.

    Parameters
    ----------
    summary : dict
        From ``FairnessMonitor.to_dict``, possibly by way of a JSON file.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        The rates and the evidence of up to four requirements, those with alarms first.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the plots. The parameters are those of ``FairnessMonitor.plot``."""
        stored = open_monitor(self.summary)
        views = [view for view in monitored_views(stored) if view.periods]
        if not views:
            raise ValueError("This monitor has tested no period yet, so it has nothing to plot.")
        panels: dict[str, Panel] = {}
        for view in views[:_MOST_TESTS]:
            panels |= monitor_panels(view, stored["options"]["alpha"])
        self.axes_ = draw_panels(panels, ax)
        self.ax_ = next(iter(self.axes_.values()))
        self.figure_ = self.ax_.figure
        return self


def monitor_panels(view: MonitoredView, alpha: float) -> dict[str, Panel]:
    panels = {
        f"{view.name}: {measure}": _rates_panel(view, condition)
        for condition, measure in enumerate(view.criterion.measures)
    }
    return panels | {f"{view.name}: evidence": _evidence_panel(view, alpha)}


def _rates_panel(view: MonitoredView, condition: int) -> Panel:
    measure = view.criterion.measures[condition]
    n_periods = len(view.periods)
    n_pooled = -(-n_periods // _MOST_POINTS)
    starts = np.arange(0, n_periods, n_pooled)
    middles = (starts + np.minimum(starts + n_pooled, n_periods) - 1) / 2
    size, events = (np.add.reduceat(each[:, condition], starts) for each in view.counts)
    rates = np.where(size > 0, events / np.maximum(size, 1), np.nan)

    # Groups that an alarm concerns are always drawn, and then the largest.
    concerned = {group for alarm in view.alarms for group in (alarm["group"], alarm["reference"])}
    ranked = sorted(
        range(len(view.groups)), key=lambda group: (group not in concerned, -size[:, group].sum())
    )
    drawn = sorted(ranked[: len(_LINES)])
    labels = [wrap_label(view.groups[group]) for group in drawn]

    title = textwrap.fill(f"{printable(view.name)}: {measure}", _TITLE_WIDTH)

    def draw(ax: Any) -> None:
        lines = [
            ax.plot(middles, rates[:, group], color=colour, marker=marker, ms=3, linewidth=1.2)[0]
            for group, (colour, marker) in zip(drawn, _LINES, strict=False)
        ]
        _mark_first_alarm(ax, view)
        _label_periods(ax, view.periods)
        finish(ax, title, "", legend=False)
        # Given outright, since matplotlib would drop a label that begins with an underscore.
        legend = ax.legend(
            lines,
            ["group"] * len(lines),
            loc="upper center",
            bbox_to_anchor=(0.5, -0.12),
            ncols=3,
            frameon=False,
            fontsize=8.5,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **as_text(label))

    description = f"Each group's {measure} over time."
    if n_pooled > 1:
        description += f" Each point pools {n_pooled:,} periods."
    if len(drawn) < len(view.groups):
        description += f" It shows {len(drawn)} of {len(view.groups)} groups."
    if view.alarms:
        description += (
            " The shading runs from the estimated start of the breach on. The line is the alarm."
        )
    return Panel(description, 3.4 + 0.2 * (len(drawn) // 3), draw)


def _evidence_panel(view: MonitoredView, alpha: float) -> Panel:
    level = -np.log10(alpha)
    top = np.ceil(level) + _DECADES_ABOVE
    evidence = view.log10_evidence.clip(-_DECADES_BELOW, top)

    def draw(ax: Any) -> None:
        marker = "o" if len(evidence) <= _MOST_POINTS else ""
        ax.plot(evidence, color=INK, linewidth=1.2, marker=marker, ms=3, label="evidence")
        ax.axhline(level, color=ALERT, ls="--", linewidth=1, label=f"alarm level: {1 / alpha:.4g}")
        _mark_first_alarm(ax, view)
        _label_periods(ax, view.periods)
        powers = np.arange(-_DECADES_BELOW, top + 1, np.ceil((top + _DECADES_BELOW) / 5))
        ax.set_yticks(powers, [f"{10**power:g}" for power in powers])
        ax.set_ylim(-_DECADES_BELOW - 0.3, top + 0.3)
        finish(ax, "Evidence of a breach", "Period")

    description = (
        "The evidence of a breach, for the group with the most, on a logarithmic scale that is cut "
        "off at both ends. An alarm is raised when it first reaches the dashed line. Low evidence "
        "does not show that the requirement is met."
    )
    return Panel(description, 2.8, draw)


def _mark_first_alarm(ax: Any, view: MonitoredView) -> None:
    for alarm in view.alarms[:1]:
        ax.axvspan(
            alarm["since"] - 0.5, len(view.periods) - 0.5, color=ALERT, alpha=0.1, linewidth=0
        )
        ax.axvline(alarm["period"], color=ALERT, linewidth=1, label="first alarm")


def _label_periods(ax: Any, periods: list[str]) -> None:
    ticks = np.unique(np.linspace(0, len(periods) - 1, _N_TICKS).round().astype(int))
    labels = [wrap_label(periods[tick]) for tick in ticks]
    ax.set_xticks(ticks, labels, fontsize=8.5, **as_text(*labels))
    ax.set_xlim(-0.5, len(periods) - 0.5)
