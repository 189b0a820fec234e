"""The three plots of a result. Shape and shade tell their marks apart, not colour."""

from typing import Any

import numpy as np

from sklearn_wfair.report import _canvas, _wording
from sklearn_wfair.report._canvas import ACCENT, ALERT, INK, PALE, Panel
from sklearn_wfair.report._formatting import decimal, display_name
from sklearn_wfair.report._stored import Summary, number, numbers, records
from sklearn_wfair.report._tables import group_rows

_MOST_RATES, _MOST_HISTOGRAMS = 36, 16


def panels(summary: Summary) -> dict[str, Panel]:
    """The panels that this result has something to show in."""
    made = {"rates": _rates(summary), "null": _null(summary), "scores": _scores(summary)}
    return {kind: panel for kind, panel in made.items() if panel}


def _rates(summary: Summary) -> Panel | None:
    rows, total = group_rows(summary, _MOST_RATES), len(summary["by_group"]["n"])
    criterion = _wording.rate_criterion(summary)
    if not rows or criterion is None:
        return None
    stratified = len(set(summary["by_group"]["stratum"])) > 1
    labels = [
        _canvas.wrap_label(display_name(row["group"]) + stratified * f" ({row['stratum']})")
        for row in rows
    ]
    rate, low, high, fair = (
        numbers([row[key] for row in rows]) for key in ("rate", "ci_low", "ci_high", "fair_rate")
    )
    fails = np.array([row["status"] == "violated" for row in rows])
    limit_name, limits = _lowest_allowed(summary)

    def draw(ax: Any) -> None:
        place = np.arange(len(rows))
        ax.hlines(place, low, high, color=ACCENT, label=f"{_wording.confidence(summary)} interval")
        ax.plot(rate, place, "o", color=ACCENT, label="rate", clip_on=False)
        ax.plot(fair, place, "D", mfc="none", mec=INK, ms=8, label="after repair", clip_on=False)
        if fails.any():
            ax.plot(
                rate[fails], place[fails], "X", color=ALERT, ms=10, label="fails", clip_on=False
            )
        if limits:
            limit = [limits.get(row["stratum"], np.nan) for row in rows]
            ax.vlines(limit, place - 0.5, place + 0.5, INK, "dashed", linewidth=1, label=limit_name)
        for row in range(1, len(rows)):
            if rows[row]["stratum"] != rows[row - 1]["stratum"]:
                ax.axhline(row - 0.5, color=PALE, linewidth=0.8)
        ax.set_xlim(np.clip(ax.get_xlim(), 0, 1))
        ax.grid(axis="x", color=PALE, linewidth=0.4)
        _canvas.label_rows(ax, labels)
        some = f" ({len(rows)} most extreme of {total:,})" if total > len(rows) else ""
        rates = " or ".join(criterion.conditions).capitalize()
        xlabel = f"{rates}\nfor the decision {_wording.decision(summary)}"
        _canvas.finish(ax, f"Rates by group{some}", xlabel)

    description = "Each group's rate and interval, beside its rate after the cheapest repair."
    return Panel(description, 0.5 + _canvas.height_for(labels), draw)


def _lowest_allowed(summary: Summary) -> tuple[str, dict[str, float]]:
    """A label for the lowest rate that the tolerance allows, and that rate in each stratum."""
    tolerance, ratio = summary["options"]["tolerance"], summary["options"]["min_ratio"]
    limits: dict[str, float] = {}
    for row in records(summary["by_group"]):
        if row["compared"] and (tolerance or ratio):
            limit = (row["rate"] - tolerance) * (ratio or 1)
            limits[row["stratum"]] = max(limit, limits.get(row["stratum"], 0))
    return f"{ratio:g} of highest" if ratio else f"{tolerance:g} under highest", limits


def _null(summary: Summary) -> Panel | None:
    null, statistic = numbers(summary["null_quantiles"]), number(summary["statistic"])
    finite = null[np.isfinite(null)]
    if not len(finite):
        return None
    typical = finite.max() or (statistic if 0 < statistic < np.inf else 1.0)
    # Drawn to scale, a far-out statistic would squeeze the distribution into one bar.
    on_scale = statistic <= 3 * typical
    has_scores = _wording.has_scores(summary)
    unit = f"{'Total distance of' if has_scores else 'Decisions changed by'} the cheapest repair"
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
        _canvas.finish(ax, title, unit)

    description = "The cost of the repair, against what it costs when the null hypothesis holds."
    if summary["options"]["calibration"] == "conditional":
        description += " The p-value also weighs the counts, so it is not an area in this plot."
    return Panel(description, 2.6, draw)


def _scores(summary: Summary) -> Panel | None:
    histogram = summary["histogram"]
    rows, moved = np.array(histogram["rows"]), np.array(histogram["moved"])
    if not rows.sum() or not _wording.has_scores(summary):
        return None
    present = np.flatnonzero(rows.sum(axis=1))
    shown = np.sort(present[np.argsort(-moved[present].sum(axis=1))[:_MOST_HISTOGRAMS]])
    labels = [_canvas.wrap_label(display_name(histogram["group"][group])) for group in shown]

    def draw(ax: Any) -> None:
        for place, group in enumerate(shown):
            base, scale = place + 0.4, 0.85 / rows[group].max()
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
        _canvas.label_rows(ax, labels)
        some = (
            f" ({len(shown)} most moved of {len(present):,})" if len(present) > len(shown) else ""
        )
        xlabel = f"← not selected | selected →\nDistance (cost: {summary['options']['cost']})"
        _canvas.finish(ax, f"Scores by group{some}", xlabel)

    description = (
        "How far each group's rows lie from the decision boundary, with those that the repair "
        "moves in black. Each group has its own vertical scale; the outer bars hold the rest."
    )
    return Panel(description, 0.2 + _canvas.height_for(labels, 0.5), draw)
