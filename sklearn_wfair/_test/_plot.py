"""The plots of a test's result. Shape and shade tell their marks apart, not colour."""

from typing import Any, Self

import numpy as np

from sklearn_wfair._estimates import Window
from sklearn_wfair._rendering import (
    ACCENT,
    ALERT,
    INK,
    PALE,
    Panel,
    Summary,
    decimal,
    display_name,
    draw_panels,
    finish,
    height_for,
    label_rows,
    number,
    numbers,
    rows_of,
    wrap_label,
)
from sklearn_wfair._test import _wording
from sklearn_wfair._test._adjustment import stored_adjustment
from sklearn_wfair._test._format import StoredResult, open_result
from sklearn_wfair._test._known_rows import has_known
from sklearn_wfair._test._selection_curves import detail_panels
from sklearn_wfair._test._text_tables import group_rows
from sklearn_wfair.criteria import SCORE_CRITERIA

_MOST_RATES = 36
_MOST_HISTOGRAMS = 16
_DRAWN_COLUMNS = (
    *("rate", "ci_low", "ci_high", "fair_rate"),
    *("weighted_rate", "weighted_ci_low", "weighted_ci_high"),
)
# Inches between two groups' rows, and the share of that by which a second estimate lies lower.
_PITCH = 0.26
_OFFSET = 0.22


class FairnessTestDisplay:
    """Plots of a fairness test, such as each group's rate with its interval.

    ``FairnessTestResult.plot`` returns one. To draw a stored result, make one and call ``plot``.

    Parameters
    ----------
    summary : dict
        From ``FairnessTestResult.to_dict``, possibly by way of a JSON file.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        The panels drawn, by kind.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    def plot(self, kind: str = "all", *, ax: Any = None) -> Self:
        """Draw the plots. The parameters are those of ``FairnessTestResult.plot``."""
        if kind not in ("all", "rates", "null", "scores", "cutoffs"):
            raise ValueError(
                f'kind must be "all", "rates", "null", "scores" or "cutoffs"; got {kind!r}.'
            )
        available = panels(open_result(self.summary))
        kinds = [name for name in available if kind in ("all", name)]
        if not kinds:
            raise ValueError(
                f"This result has nothing to plot for kind={kind!r}; it has {list(available)}."
            )
        self.axes_ = draw_panels({name: available[name] for name in kinds}, ax)
        self.ax_ = self.axes_[kinds[0]]
        self.figure_ = self.ax_.figure
        return self


def panels(summary: StoredResult) -> dict[str, Panel]:
    """The panels that this result has something to show in."""
    made = {"rates": _rates(summary), "null": _null(summary), "scores": _scores(summary)}
    return detail_panels(summary) | {kind: panel for kind, panel in made.items() if panel}


def _rates(summary: StoredResult) -> Panel | None:
    rows = group_rows(summary, _MOST_RATES)
    total = len(summary["by_group"]["n"])
    criterion = _wording.group_criterion(summary)
    if not rows or criterion is None:
        return None
    is_stratified = len(set(summary["by_group"]["stratum"])) > 1
    names = [display_name(row["group"]) for row in rows]
    if is_stratified:
        names = [f"{name} ({row['stratum']})" for name, row in zip(names, rows, strict=True)]
    labels = [wrap_label(name) for name in names]
    rate, low, high, fair, weighted, weighted_low, weighted_high = (
        numbers([row.get(key) for row in rows]) for key in _DRAWN_COLUMNS
    )
    fails = np.array([row["verdict"] == "violated" for row in rows])
    limits = _allowed_values(summary)
    has_probabilities = _wording.has_probabilities(summary)
    is_adjusted = "unadjusted_rate" in summary["by_group"]
    measures = " or ".join(criterion.measures)
    xlabel = measures[0].upper() + measures[1:]
    if not criterion.needs_scores:
        xlabel += f"\nfor the decision {_wording.decision(summary)}"

    def draw(ax: Any) -> None:
        place = np.arange(len(rows))
        ax.hlines(place, low, high, color=ACCENT, label=f"{_wording.confidence(summary)} interval")
        name = "regression" if has_probabilities else "value" if criterion.needs_scores else "rate"
        ax.plot(
            rate, place, "o", color=ACCENT, label="adjusted" if is_adjusted else name, clip_on=False
        )
        if is_adjusted:
            raw = numbers([row.get("unadjusted_rate") for row in rows])
            ax.plot(raw, place, "s", mfc="white", mec=INK, ms=5, label="raw", clip_on=False)
        if has_probabilities:
            ax.hlines(place + _OFFSET, weighted_low, weighted_high, color=INK, linewidth=1)
            ax.plot(weighted, place + _OFFSET, "s", mfc="white", mec=INK, ms=5, label="weighted")
        if not np.isnan(fair).all():
            ax.plot(
                fair, place, "D", mfc="none", mec=INK, ms=8, label="after repair", clip_on=False
            )
        if fails.any():
            ax.plot(
                rate[fails], place[fails], "X", color=ALERT, ms=10, label="fails", clip_on=False
            )
        for label, by_stratum in limits.items():
            limit = [by_stratum.get(row["stratum"], np.nan) for row in rows]
            ax.vlines(limit, place - 0.5, place + 0.5, INK, "dashed", linewidth=1, label=label)
        for row in range(1, len(rows)):
            if rows[row]["stratum"] != rows[row - 1]["stratum"]:
                ax.axhline(row - 0.5, color=PALE, linewidth=0.8)
        if not (criterion.needs_scores or has_probabilities):
            ax.set_xlim(np.clip(ax.get_xlim(), 0, 1))
        ax.grid(axis="x", color=PALE, linewidth=0.4)
        label_rows(ax, labels)
        some = f" ({len(rows)} most extreme of {total:,})" if total > len(rows) else ""
        finish(ax, f"{'Values' if criterion.needs_scores else 'Rates'} by group{some}", xlabel)

    description = f"Each group's {measures} and its interval"
    if has_probabilities:
        description += ", by both estimates. Any dashed line is the limit for the regression"
    elif criterion.name == "calibration_parity":
        description += ", over all its scores. A group can also fail in one band of scores"
    elif not np.isnan(fair).all():
        description = "Each group's rate and interval, beside its rate after the cheapest repair"
    pitch = 2 * _OFFSET if has_probabilities else _PITCH
    return Panel(f"{description}.", 0.5 + height_for(labels, pitch), draw)


def _allowed_values(summary: StoredResult) -> dict[str, dict[str, float]]:
    """For each limit that the requirement sets: a label, and its value in each stratum."""
    options = summary["options"]
    window = Window.of(options["tolerance"], options["min_ratio"])
    criterion = SCORE_CRITERIA.get(options["criterion"])
    if window.is_point or (criterion and criterion.curve):
        return {}
    base: dict[str, float] = {}
    for row in rows_of(summary["by_group"]):
        if row["compared"] and options["reference"] in (None, row["group"]):
            base[row["stratum"]] = max(number(row["rate"]), base.get(row["stratum"], -np.inf))
    values = np.array(list(base.values()))
    name = "highest" if options["reference"] is None else "reference"
    ratio = options["min_ratio"]
    limits = {}
    if options["side"] != "above":
        label = f"{ratio:g} of {name}" if ratio else f"{window.tolerance:g} under {name}"
        limits[label] = dict(zip(base, window.lowest_allowed(values), strict=True))
    if options["side"] != "below" and options["reference"] is not None:
        label = f"{1 / ratio:.3g} of {name}" if ratio else f"{window.tolerance:g} over {name}"
        limits[label] = dict(zip(base, window.highest_allowed(values), strict=True))
    return limits


def _null(summary: StoredResult) -> Panel | None:
    null = numbers(summary["null_quantiles"])
    statistic = number(summary["statistic"])
    finite = null[np.isfinite(null)]
    if not len(finite):
        return None
    typical = finite.max() or (statistic if 0 < statistic < np.inf else 1.0)
    # Drawn to scale, a far-out statistic would squeeze the distribution into one bar.
    on_scale = statistic <= 3 * typical
    has_distances = _wording.has_distances(summary)
    unit = f"{'Total distance of' if has_distances else 'Decisions changed by'} the cheapest repair"
    right = 1.15 * max(typical, statistic if on_scale else 0)

    def draw(ax: Any) -> None:
        share = np.full(len(finite), 1 / len(null))
        ax.hist(
            finite, bins=30, range=(0, right), weights=share, color=PALE, label="under the null"
        )
        label = f"observed: {decimal(statistic, '.4g')}"
        if on_scale:
            ax.axvline(statistic, color=INK, linewidth=2, label=label, clip_on=False)
        else:
            where = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            ax.plot(
                [right], [0.5], ">", color=INK, ms=10, label=f"{label} (off the scale)", **where
            )
        ax.set_xlim(0, right)
        ax.set_ylabel("Probability")
        title = f"The statistic against chance ({_wording.pvalue(summary)})"
        finish(ax, title, unit)

    description = "The cost of the repair, against what it costs when the null hypothesis holds."
    if summary["options"]["calibration"] == "conditional":
        description += " The p-value also weighs the counts, so it is not an area in this plot."
    return Panel(description, 2.6, draw)


def _scores(summary: StoredResult) -> Panel | None:
    histogram = summary["histogram"]
    rows = np.array(histogram["rows"])
    moved = np.array(histogram["moved"])
    if (
        not rows.sum()
        or stored_adjustment(summary)
        or has_known(summary)
        or not _wording.has_distances(summary)
        or _wording.has_probabilities(summary)
    ):
        return None
    present = np.flatnonzero(rows.sum(axis=1))
    shown = np.sort(present[np.argsort(-moved[present].sum(axis=1))[:_MOST_HISTOGRAMS]])
    labels = [wrap_label(display_name(histogram["group"][group])) for group in shown]

    def draw(ax: Any) -> None:
        for place, group in enumerate(shown):
            base = place + 0.4
            scale = 0.85 / rows[group].max()
            for counts, colour, label in ((rows, PALE, "rows"), (moved, INK, "moved rows")):
                ax.stairs(
                    base - counts[group] * scale,
                    histogram["edges"],
                    baseline=base,
                    fill=True,
                    color=colour,
                    linewidth=0,
                    label=None if place else label,
                )
        ax.axvline(0, color=ACCENT, linestyle="--", linewidth=1, label="boundary")
        label_rows(ax, labels)
        some = (
            f" ({len(shown)} most moved of {len(present):,})" if len(present) > len(shown) else ""
        )
        xlabel = f"← not selected | selected →\nDistance (cost: {summary['options']['cost']})"
        finish(ax, f"Scores by group{some}", xlabel)

    description = (
        "How far each group's rows lie from the decision boundary, with those that the repair "
        "moves in black. Each group has its own vertical scale; the outer bars hold the rest."
    )
    return Panel(description, 0.2 + height_for(labels, 0.5), draw)
