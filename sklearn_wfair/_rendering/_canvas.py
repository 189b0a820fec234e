"""matplotlib, imported late, and users' names drawn as the text they are."""

import importlib
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from sklearn_wfair._rendering._formatting import printable

INK, ACCENT, PALE, ALERT = "#1b1f24", "#0b5cad", "#c3c9d1", "#b3261e"
WIDTH = 7.0
_LABEL_WIDTH = 26
_LABEL_LINES = 3
MOST_LINES = 8
_COLOURS = ("#0b5cad", "#c2570c", "#1b1f24", "#15803d", "#7e22ce", "#0e7490", "#be185d", "#6b7280")
_DASHES = ("solid", "dashed", "dashdot", "dotted")
MARKS = ("o", "s", "^", "D", "v", "P", "X", "*")


@dataclass(frozen=True)
class Panel:
    """One plot: what it shows, its height in inches, and a function that draws it on axes."""

    description: str
    height: float
    draw: Callable[[Any], None]


def import_matplotlib(module: str) -> Any:
    try:
        return importlib.import_module(f"matplotlib.{module}")
    except ImportError as error:
        raise ImportError(
            "Plots and HTML reports need matplotlib: pip install matplotlib"
        ) from error


def new_axes(heights: Sequence[float], n_columns: int = 1) -> list[Any]:
    """A pyplot figure with rows of these heights, in inches."""
    _, axes = import_matplotlib("pyplot").subplots(
        len(heights),
        n_columns,
        figsize=(max(WIDTH, 3.2 * n_columns), sum(heights)),
        height_ratios=heights,
        layout="constrained",
        squeeze=False,
    )
    return list(axes.ravel())


def given_axes(ax: Any, needed: int) -> list[Any]:
    axes = list(np.ravel(ax))
    if len(axes) != needed:
        raise ValueError(f"ax must hold {needed} Axes, one for each panel; got {len(axes)}.")
    return axes


def draw_panels(panels: dict[str, Panel], ax: Any) -> dict[str, Any]:
    """Draw on a new figure, on axes for each panel, or only the first panel on a single one."""
    names = list(panels)[:1] if ax is not None and np.size(ax) == 1 else list(panels)
    heights = [panels[name].height for name in names]
    axes = new_axes(heights) if ax is None else given_axes(ax, len(names))
    for name, panel_axes in zip(names, axes, strict=True):
        panels[name].draw(panel_axes)
    return dict(zip(names, axes, strict=True))


def wrap_label(name: str) -> str:
    """Wrap a long name. If it must be cut, keep its end too: that is often what tells it apart."""
    name = printable(name)
    if len(name) <= _LABEL_WIDTH:
        return name
    lines = textwrap.wrap(name, _LABEL_WIDTH)
    if len(lines) > _LABEL_LINES:
        lines = [*lines[: _LABEL_LINES - 1], "…" + name[1 - _LABEL_WIDTH :]]
    return "\n".join(lines)


def height_for(labels: Sequence[str], least_pitch: float = 0.26) -> float:
    """Inches for these rows, such that no two neighbouring labels touch."""
    lines = max(("\n".join(pair).count("\n") / 2 + 0.5 for pair in pairwise(labels)), default=1)
    return 1.3 + max(len(labels), 2) * max(least_pitch, 0.18 * lines + 0.06)


def as_text(*texts: str) -> dict[str, Any]:
    """Text properties under which these strings appear as written, in a font that has them."""
    families = list(import_matplotlib("font_manager").FontProperties().get_family())
    beyond_latin = sorted({char for text in texts for char in text if ord(char) > 0x24F})
    fallbacks = dict.fromkeys(filter(None, map(_family_with, beyond_latin)))
    return {"parse_math": False, "usetex": False, "fontfamily": [*families, *fallbacks]}


def label_rows(ax: Any, labels: Sequence[str]) -> None:
    """Name rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), labels, fontsize=9, **as_text(*labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def finish(ax: Any, title: str, xlabel: str, *, legend: bool = True) -> None:
    # The legend sits between the title and the data, where it can hide neither.
    n_columns = 4 if ax.figure.get_figwidth() >= WIDTH else 2
    n_lines = -(-len(ax.get_legend_handles_labels()[1]) // n_columns) if legend else 0
    ax.set_title(title, loc="left", fontsize=11, pad=8 + 14 * n_lines, **as_text(title))
    ax.set_xlabel(xlabel, **as_text(xlabel))
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=n_columns,
            frameon=False,
            fontsize=8.5,
            borderaxespad=0,
            borderpad=0.2,
            columnspacing=1,
            handletextpad=0.4,
        )


@cache
def _family_with(char: str) -> str | None:
    fonts = import_matplotlib("font_manager")
    if fonts.get_font(fonts.findfont(fonts.FontProperties())).get_char_index(ord(char)):
        return None
    for font in sorted(
        fonts.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)
    ):
        usable = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if usable and fonts.get_font(font.fname).get_char_index(ord(char)):
            return str(font.name)
    return None


def line_style(position: int) -> dict[str, Any]:
    return {"color": _COLOURS[position], "linestyle": _DASHES[position % len(_DASHES)]}


def legend_beside(ax: Any, handles: list[Any], labels: list[str]) -> None:
    """A legend to the right of the data. Users' names in it stay text, whatever they start with."""
    placeholders = ["label"] * len(labels)
    legend = ax.legend(
        handles, placeholders, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=wrap_label(label), **as_text(label))
