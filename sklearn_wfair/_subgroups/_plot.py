"""The plot of a subgroup search."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from sklearn_wfair._rendering import (
    ACCENT,
    INK,
    PALE,
    Panel,
    Summary,
    display_name,
    draw_panels,
    finish,
    height_for,
    label_rows,
    wrap_label,
)


class SubgroupDisplay:
    """A plot of the rate of each subgroup that was found, beside the rate of everyone else.

    ``SubgroupSearch.plot`` returns one.

    Parameters
    ----------
    table : dict of arrays
        A search's ``table``.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    ax_ : matplotlib Axes
        The axes drawn on.
    """

    def __init__(self, table: Summary) -> None:
        self.table = table

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = draw_panels({"findings": subgroup_panel(self.table)}, ax)["findings"]
        self.figure_ = self.ax_.figure
        return self


def subgroup_panel(table: Summary) -> Panel:
    labels = [
        "\n".join(map(wrap_label, conditions_in_words(conditions)))
        for conditions in table["conditions"]
    ]
    title = "Subgroups that differ from the rest" if labels else "No subgroup was found"

    def draw(ax: Any) -> None:
        place = np.arange(len(labels))
        rate = list(table["rate"])
        rest = list(table["rest_rate"])
        ax.hlines(place, rate, rest, color=PALE, linewidth=3)
        ax.plot(rate, place, "D", color=ACCENT, label="subgroup", clip_on=False)
        ax.plot(rest, place, "o", mfc="white", mec=INK, label="everyone else", clip_on=False)
        label_rows(ax, labels)
        measures = " or ".join(dict.fromkeys(table["measure"])).capitalize()
        finish(ax, title, measures)

    # The first label is counted twice, so that a single tall one gets its room too.
    return Panel(title, height_for([*labels, *labels[:1]]), draw)


def conditions_in_words(conditions: Mapping[Any, Any]) -> list[str]:
    return [
        f"{display_name(column)} " + ("is missing" if value is None else f"= {display_name(value)}")
        for column, value in conditions.items()
    ]
