"""The plot of a repair."""

import textwrap
from typing import Any, Self, TypeAlias

import numpy as np

from sklearn_wfair._rendering import (
    ACCENT,
    ALERT,
    INK,
    PALE,
    Panel,
    Summary,
    as_text,
    display_name,
    draw_panels,
    finish,
    height_for,
    label_rows,
    number,
    printable,
    rows_of,
    wrap_label,
)
from sklearn_wfair._repair._format import (
    RepairedGroup,
    RepairedRequirement,
    StoredRepair,
    StoredRule,
    attribute_name,
    cost_measure,
    measure_of,
    open_repair,
    short_name,
)
from sklearn_wfair._repair._points import points_table
from sklearn_wfair._repair._score_format import SCORE_FORMAT, StoredScoreRepair, open_score_repair

AnyRepair: TypeAlias = StoredRepair | StoredScoreRepair

_MOST_ROWS = 30
_MOST_FEATURES = 15
# The panels that need no table, and that a user's three axes get.
_N_BASIC_PANELS = 3
_MARKERS = "osD^v<>"
_COST_LABELS = {"gain": "Mean gain", "accuracy": "Accuracy", "changed": "Share changed"}


class RepairDisplay:
    """Plots of each group's results before and after a repair, and of what the rule changes.

    The ``plot`` method of a repair or a rule returns one. To draw a stored repair, make one and
    call ``plot``.

    Parameters
    ----------
    repair : dict
        From ``to_dict`` of a fitted repair or its rule, possibly by way of a JSON file.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        The panels drawn: ``"rates"``, ``"changes"``, ``"trade_off"`` and, if columns get any,
        ``"points"``. A repair of scores has no ``"trade_off"``.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, repair: Summary) -> None:
        self._repair = repair

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the plots. The parameters are those of ``FairRule.plot``."""
        repair: AnyRepair
        if self._repair.get("format") == SCORE_FORMAT:
            repair = open_score_repair(self._repair)
            panels = score_repair_panels(repair)
        else:
            repair = open_repair(self._repair)
            panels = repair_panels(repair)
            if ax is not None and np.size(ax) == _N_BASIC_PANELS:
                panels.pop("points", None)
        self.axes_ = draw_panels(panels, ax)
        self.ax_ = self.axes_["rates"]
        self.figure_ = self.ax_.figure
        if repair["warnings"]:
            lines = [
                textwrap.fill(printable(f"Warning: {text}"), 95) for text in repair["warnings"]
            ]
            style = {"x": 0.01, "ha": "left", "fontsize": 8.5, "color": ALERT}
            self.figure_.supxlabel("\n".join(lines), **style, **as_text(*lines))
        return self


def repair_panels(repair: StoredRepair) -> dict[str, Panel]:
    panels = {
        "rates": _rates(repair),
        "changes": _changes(repair),
        "trade_off": _trade_off(repair),
    }
    if repair["rule"] is not None and repair["columns"]["read"]:
        xlabel = "Points of each value or range, for a score at the cut-off"
        panels["points"] = _points(repair["rule"], xlabel)
    return panels


def score_repair_panels(repair: StoredScoreRepair) -> dict[str, Panel]:
    panels = {"rates": _rates(repair), "changes": _changes(repair)}
    if repair["columns"]["read"]:
        scale = {"identity": "score", "log": "log of the score", "logit": "log odds"}[
            repair["link"]
        ]
        panels["points"] = _points(repair["rule"], f"What each value or range adds to the {scale}")
    return panels


def _group_label(repair: AnyRepair, requirement: RepairedRequirement, row: RepairedGroup) -> str:
    """A group's name, after its attribute's if it would not be clear alone."""
    name = display_name(row["group"])
    has_several = len({tuple(each["by"]) for each in repair["requirements"]}) > 1
    attribute = attribute_name(requirement)
    is_code = not isinstance(row["group"], str | list)
    return f"{attribute}: {name}" if attribute and (has_several or is_code) else name


def _rates(repair: AnyRepair) -> Panel:
    requirements = repair["requirements"]
    rows = [(each, row) for each in requirements for row in rows_of(each["groups"])][:_MOST_ROWS]
    rate_names = list(dict.fromkeys(row["rate"] for _, row in rows))
    labels = []
    for requirement, row in rows:
        label = _group_label(repair, requirement, row)
        labels.append(wrap_label(f"{label} ({row['rate']})" if rate_names[1:] else label))
    before = [number(row["before"]) for _, row in rows]
    after = [number(row["after"]) for _, row in rows]
    ends = np.cumsum([len(each["groups"]["n"]) for each in requirements])
    title = f"{'Values' if 'link' in repair else 'Rates'} before and after the repair"
    if not repair["certified"]:
        title += " (not certified)"

    def draw(ax: Any) -> None:
        place = np.arange(len(rows))
        ax.hlines(place, before, after, color=PALE, linewidth=3)
        ax.plot(before, place, "o", mfc="white", mec=INK, label="before", clip_on=False)
        ax.plot(after, place, "D", color=ACCENT, label="after", clip_on=False)
        for end in ends[ends < len(rows)]:
            ax.axhline(end - 0.5, color=PALE, linewidth=0.8)
        label_rows(ax, labels)
        finish(ax, title, rate_names[0].capitalize() if len(rate_names) == 1 else "Rate")

    return Panel("Each group before and after the repair.", height_for(labels), draw)


def _changes(repair: AnyRepair) -> Panel:
    shares = {}
    for requirement in repair["requirements"]:
        for row in rows_of(requirement["groups"]):
            # Gaining the other decision is losing this one.
            is_same = requirement["pos_label"] == repair["pos_label"]
            both = (row["gain"], row["lose"]) if is_same else (row["lose"], row["gain"])
            shares[_group_label(repair, requirement, row)] = both
    labels = [wrap_label(label) for label in shares][:_MOST_ROWS]
    gain, lose = 100 * np.reshape(list(shares.values())[:_MOST_ROWS], (-1, 2)).T
    title = f"Who gains the decision {display_name(repair['pos_label'])}"
    up, down = "gain it", "lose it"
    if "link" in repair:
        title, up, down = "Whose score rises and falls", "rises", "falls"

    def draw(ax: Any) -> None:
        place = np.arange(len(labels))
        ax.barh(place, -lose, 0.6, color=INK, label=f"← {down}")
        ax.barh(place, gain, 0.6, color=ACCENT, label=f"{up} →")
        ax.axvline(0, color=INK, linewidth=0.8)
        ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}%")
        label_rows(ax, labels)
        finish(ax, title, "Share of the group")

    return Panel(f"{title}.", height_for(labels), draw)


def _trade_off(repair: StoredRepair) -> Panel:
    points = repair["trade_off"]
    requirements = repair["requirements"]
    key = cost_measure(repair)
    heights = np.array([number(point[key]) for point in points])
    is_chosen = np.array([point["strength"] == 1 for point in points], dtype=bool)
    measures = " or ".join(dict.fromkeys(map(measure_of, requirements)))
    xlabel = f"{measures.capitalize()} that can be certified"
    if len(requirements) > 1:
        names = "; ".join(f"{n}: {short_name(each)}" for n, each in enumerate(requirements, 1))
        xlabel += "\n" + textwrap.fill(printable(names), 70)

    def draw(ax: Any) -> None:
        for position, requirement in enumerate(requirements):
            is_first = position == 0
            limits = np.array([point[measure_of(requirement)][position] for point in points])
            name = f"{position + 1}" if len(requirements) > 1 else "weaker and stronger rules"
            marker = _MARKERS[position % len(_MARKERS)]
            ax.plot(limits, heights, label=name, marker=marker, ms=4, color=ACCENT, linewidth=1)
            required = requirement["min_ratio"] or requirement["tolerance"]
            label = "required" if is_first else None
            ax.axvline(required, color=INK, ls="--", linewidth=1, label=label)
            ring = {"ms": 12, "mfc": "none", "mec": INK, "label": "this rule" if is_first else None}
            ax.plot(limits[is_chosen], heights[is_chosen], "o", **ring)
        ax.set_ylabel(_COST_LABELS[key])
        title = "The cost of other tolerances" if points else "No points, so no trade-off"
        finish(ax, title, xlabel)

    return Panel("The cost of other tolerances.", 3.0 + 0.2 * len(requirements), draw)


def _points(rule: StoredRule, xlabel: str) -> Panel:
    table = points_table(rule)
    # Points that are multiplied by the score are shown as they count at the cut-off.
    at_cutoff = table["points"] + rule["cutoff"] * table["points_per_score"]
    by_feature = {name: at_cutoff[table["feature"] == name] for name in table["feature"]}
    shown = sorted(by_feature, key=lambda name: -np.ptp(by_feature[name]))[:_MOST_FEATURES]
    labels = [wrap_label(display_name(name)) for name in shown]

    def draw(ax: Any) -> None:
        for place, name in enumerate(shown):
            points = by_feature[name]
            ax.hlines(place, points.min(), points.max(), color=PALE, linewidth=3)
            ax.plot(points, np.full(len(points), place), "o", ms=4, color=ACCENT)
        ax.axvline(0, color=INK, linewidth=0.8)
        label_rows(ax, labels)
        finish(ax, "The columns that move the score most", xlabel, legend=False)

    return Panel("The spread of each column's points.", height_for(labels), draw)
